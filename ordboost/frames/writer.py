"""Stream a table to a file that appears only when it is complete."""

from contextlib import ExitStack
from types import TracebackType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from ordboost.files import atomic_write
from ordboost.frames.buffers import TEXT, converted, from_numpy, from_strings, matches, plain_type, whole
from ordboost.locations import PathOrAddress, locate

SUFFIXES = (".parquet", ".pq", ".feather", ".arrow", ".csv", ".tsv")


class TableWriter:
    """A context manager that writes batches as parquet, Feather, CSV or TSV, as the suffix of `path` says."""

    def __init__(self, path: PathOrAddress) -> None:
        self.path = locate(path)
        self.suffix = self.path.suffix.lower()
        if self.suffix not in SUFFIXES:
            raise ValueError(
                f"Cannot tell the format of {self.path} from its name. End it with one of {', '.join(SUFFIXES)}."
            )
        self._stack = ExitStack()
        self._writer: Any = None

    def __enter__(self) -> TableWriter:
        self._file = self._stack.enter_context(atomic_write(self.path))
        return self

    def write(self, batch: pa.Table | pa.RecordBatch) -> None:
        """Append rows. The first batch, which may be empty, fixes the columns and their types."""
        columns = list(map(_plain, batch.columns))
        names = batch.schema.names
        if self.suffix in (".csv", ".tsv"):
            columns = list(map(_for_spreadsheets, columns, names, strict=True))
            names = _defused(from_strings(names)).to_pylist()
        table = pa.Table.from_arrays(columns, names=names)
        if self._writer is None:
            self._schema = table.schema
            self._writer = self._stack.enter_context(self._open(table.schema))
        self._writer.write_table(table if table.schema == self._schema else table.cast(self._schema))

    def _open(self, schema: pa.Schema) -> Any:
        if self.suffix in (".parquet", ".pq"):
            return pq.ParquetWriter(self._file, schema)
        if self.suffix in (".feather", ".arrow"):
            return pa.ipc.new_file(self._file, schema)
        options = pyarrow.csv.WriteOptions(delimiter="\t" if self.suffix == ".tsv" else ",")
        return pyarrow.csv.CSVWriter(self._file, schema, write_options=options)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is None and self._writer is None:
            with self._stack:
                self.write(pa.Table.from_arrays([], names=[]))
        self._stack.__exit__(kind, error, trace)


def _plain(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Undo encodings that not every format can hold, such as a dictionary that changes between batches."""
    is_encoded = pa.types.is_dictionary(column.type) or pa.types.is_string_view(column.type)
    return converted(column, plain_type(column.type)) if is_encoded else column


def _for_spreadsheets(column: pa.Array | pa.ChunkedArray, name: str) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    try:
        return _defused(whole(column.cast(TEXT)))
    except pa.ArrowException:
        raise ValueError(f"Column {name!r} has the type {column.type}, which CSV cannot hold. Write parquet.") from None


def _defused(strings: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Signed numbers are left alone."""
    risky = matches(strings, r"(?:\s*[-=+@]|[\t\r]).*") & ~matches(strings, r"[+-](?:\d+[.,]?\d*|\.\d+)(?:e[+-]?\d+)?")
    if not risky.any():
        return strings
    return pc.if_else(from_numpy(risky), pc.utf8_replace_slice(strings, 0, 0, "'"), strings)
