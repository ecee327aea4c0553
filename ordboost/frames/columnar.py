"""Parquet and Feather files."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ordboost.frames.extensions import decode_extension, pandas_extension
from ordboost.frames.lazy import lazy
from ordboost.frames.stored import REMOTE_BUFFER, FileSource, reading
from ordboost.locations import Location

_ROW_LABELS = re.compile(r"__index_level_\d+__|__null_dask_index__")  # the unnamed index of a saved frame
_LOCAL_BUFFER = 2**18  # small, since each column that is streamed has its own


class _ColumnarFile(FileSource):
    def __init__(self, location: Location, stored: pa.Schema) -> None:
        self.location = location
        fields = [field for field in stored if not _ROW_LABELS.fullmatch(field.name)]
        self.extensions = {field.name: settings for field in fields if (settings := pandas_extension(field))}
        self.categories = _decoded_categories(stored)
        self.schema = self._restored(pa.Table.from_batches([], pa.schema(fields))).schema
        self.names = self.schema.names

    def _restored(self, table: pa.Table) -> pa.Table:
        """Give back the pandas types that the format has no type for."""
        if not (self.extensions or self.categories):
            return table
        columns, names = table.columns, table.schema.names
        for position, name in enumerate(names):
            if name in self.extensions:
                columns[position] = decode_extension(columns[position], self.extensions[name])
            elif name in self.categories:
                columns[position] = columns[position].dictionary_encode()
        return pa.Table.from_arrays(columns, names=names)


def _decoded_categories(stored: pa.Schema) -> set[str]:
    """Parquet keeps a dictionary only for text."""
    if b'"categorical"' not in (stored.metadata or {}).get(b"pandas", b""):
        return set()
    columns = stored.pandas_metadata["columns"]
    names = {column.get("field_name") for column in columns if column["pandas_type"] == "categorical"}
    return {field.name for field in stored if field.name in names and pa.types.is_primitive(field.type)}


class ParquetFile(_ColumnarFile):
    def __init__(self, location: Location) -> None:
        self.location = location
        with self._open(None) as file:
            self.footer = file.metadata
            self.row_groups, self.n_stored = list(range(file.num_row_groups)), file.metadata.num_rows
            super().__init__(location, file.schema_arrow)

    @lazy
    def footer(self) -> pq.FileMetaData:
        with self._open(None) as file:
            return file.metadata

    @contextmanager
    def _open(self, footer: pq.FileMetaData | None, **options: Any) -> Iterator[pq.ParquetFile]:
        options = {"pre_buffer": not self.location.is_local} | options
        with reading(self.location), self.location.open() as file:
            # Spark's timestamps run from the year 1 to 9999, and nanoseconds only from 1677 to 2262.
            yield pq.ParquetFile(file, metadata=footer, coerce_int96_timestamp_unit="us", **options)

    @property
    def n_rows(self) -> int:
        return self.n_stored

    def read(self, columns: list[str]) -> pa.Table:
        if not self.row_groups:
            return self.no_rows(columns)
        with self._open(self.footer) as file:
            return self._restored(file.read_row_groups(self.row_groups, columns, use_threads=False).select(columns))

    def stream(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        buffer_size = _LOCAL_BUFFER if self.location.is_local else REMOTE_BUFFER
        with self._open(self.footer, buffer_size=buffer_size, pre_buffer=False) as file:
            for batch in file.iter_batches(rows, self.row_groups, columns, use_threads=False):
                yield self._restored(pa.Table.from_batches([batch]).select(columns))

    def pieces(self) -> list[FileSource]:
        pieces: list[FileSource] = []
        for number in self.row_groups:
            piece = copy.copy(self)
            piece.row_groups, piece.n_stored = [number], self.footer.row_group(number).num_rows
            pieces.append(piece)
        return pieces or [self]

    def row_labels(self) -> Any:
        with self._open(self.footer) as file:
            saved = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            if not saved or any(label in self.names for label in saved) or not self.row_groups:
                return None
            table = file.read_row_groups(self.row_groups, [], use_threads=False, use_pandas_metadata=True)
        labels = table.to_pandas().index
        return labels.set_names([None] * labels.nlevels) if len(labels) == self.n_rows else None


class FeatherFile(_ColumnarFile):
    def __init__(self, location: Location) -> None:
        with reading(location), location.open() as file:
            self.stored_schema = pa.ipc.open_file(file).schema
        super().__init__(location, self.stored_schema)

    @property
    def n_rows(self) -> int:
        return self._n_rows

    @lazy
    def _n_rows(self) -> int:
        return sum(table.num_rows for table in self.stream(0, self.names[:1]))

    def read(self, columns: list[str]) -> pa.Table:
        return pa.concat_tables(list(self.stream(0, columns)) or [self.no_rows(columns)])

    def stream(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        included = [self.stored_schema.get_field_index(name) for name in columns]
        options = pa.ipc.IpcReadOptions(included_fields=included, use_threads=False)
        with reading(self.location), self.location.open() as file:
            reader = pa.ipc.open_file(file, options=options)
            for number in range(reader.num_record_batches):
                yield self._restored(pa.Table.from_batches([reader.get_batch(number)]).select(columns))
