"""Several files as one table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ordboost.frames.buffers import converted, from_numpy
from ordboost.frames.delimited import DelimitedFile, decimal_mark
from ordboost.frames.lazy import lazy
from ordboost.frames.stored import FileSource, reading
from ordboost.locations import Location

_REQUESTS_AT_ONCE = 8  # as many as Arrow's own pool for input and output makes


def each_file[Item, Result](
    location: Location, function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Map over the files at a location: side by side where most of the time goes in waiting for a server."""
    if location.is_local or len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(function, items))


@dataclass(frozen=True)
class Part:
    file: FileSource
    partition: Mapping[str, pa.Scalar]  # the columns that have one value throughout the file, and are not in it
    stored_as: Mapping[str, str] = field(default_factory=dict)  # the columns that have another name in the file
    live: np.ndarray | None = None  # which rows have not been deleted

    def pieces(self) -> list[Part]:
        files = self.file.pieces()
        if self.live is None:
            return [replace(self, file=file) for file in files]
        masks = np.split(self.live, np.cumsum([file.n_rows for file in files[:-1]], dtype=np.int64))
        return [replace(self, file=file, live=live) for file, live in zip(files, masks, strict=True)]

    def stored(self, columns: list[str]) -> list[str]:
        """What to read for these columns: at least one, to count the rows by."""
        names = (self.stored_as.get(name, name) for name in columns if name not in self.partition)
        return [name for name in names if name in self.file.positions] or self.file.names[:1]


class PartedTable(FileSource):
    """A column of `schema` that a part has neither in its file nor in its partition is missing there."""

    def __init__(self, location: Location, parts: list[Part], schema: pa.Schema, keys: Sequence[str] = ()) -> None:
        """`keys` are the columns that are only text in the names of folders."""
        self.location, self.parts, self.schema, self.keys = location, parts, schema, keys
        self.names = schema.names

    @lazy
    def untyped(self) -> Mapping[str, str]:
        files = [part.file for part in self.parts if isinstance(part.file, DelimitedFile)]
        return (dict.fromkeys(self.names, decimal_mark(files)) if files else {}) | dict.fromkeys(self.keys, "")

    @property
    def n_rows(self) -> int:
        return self._n_rows

    @lazy
    def _n_rows(self) -> int:
        return sum(part.file.n_rows if part.live is None else int(part.live.sum()) for part in self.parts)

    @property
    def n_bytes(self) -> int:
        return sum(part.file.n_bytes for part in self.parts)

    def _with(self, parts: list[Part]) -> PartedTable:
        return PartedTable(self.location, parts, self.schema, self.keys)

    def pieces(self) -> list[FileSource]:
        return [self._with([piece]) for part in self.parts for piece in part.pieces()] or [self]

    def row_labels(self) -> Any:
        return self.parts[0].file.row_labels() if len(self.parts) == 1 and self.parts[0].live is None else None

    def without_empty_records(self) -> PartedTable:
        parts = [replace(part, file=part.file.without_empty_records()) for part in self.parts]
        return (
            self if all(new.file is old.file for new, old in zip(parts, self.parts, strict=True)) else self._with(parts)
        )

    def read(self, columns: list[str]) -> pa.Table:
        def read_part(part: Part) -> pa.Table:
            return self._completed(part, part.file.read(part.stored(columns)), 0, columns)

        return pa.concat_tables(each_file(self.location, read_part, self.parts) or [self.no_rows(columns)])

    def stream(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        for part in self.parts:
            start = 0
            for table in part.file.stream(rows, part.stored(columns)):
                yield self._completed(part, table, start, columns)
                start += table.num_rows

    def _completed(self, part: Part, table: pa.Table, start: int, columns: list[str]) -> pa.Table:
        """Turn a part's rows from `start` on into rows of the whole table."""
        stored = dict(zip(table.schema.names, table.columns, strict=True))

        def column(name: str) -> pa.Array | pa.ChunkedArray:
            kind = self.schema.field(name).type
            if name in part.partition:
                return converted(pa.repeat(part.partition[name], table.num_rows), kind)
            values = stored.get(part.stored_as.get(name, name))
            return pa.nulls(table.num_rows, kind) if values is None else converted(values, kind)

        with reading(part.file.location):
            completed = pa.Table.from_arrays(list(map(column, columns)), names=columns)
        if part.live is None or not columns:
            return completed
        return completed.filter(from_numpy(part.live[start : start + table.num_rows]))
