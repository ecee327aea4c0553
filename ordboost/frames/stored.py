"""Tables in storage, read a few columns or a batch of rows at a time."""

import threading
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from ordboost.frames.lazy import lazy
from ordboost.frames.raw import Raw
from ordboost.frames.sources import Source, TableSource, structs_in
from ordboost.locations import Location

# Opening a file takes time in proportion to its columns, or a round trip to a server. Beside decoding this much,
# that time is small, and a fit still holds little more than one column of a long table.
BAND_BYTES = 2**24
REMOTE_BUFFER = 2**22  # an object store sends about this much in the time that it takes to answer at all


@contextmanager
def reading(location: Location) -> Iterator[None]:
    """Name the file in Arrow's errors."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {location}: {' '.join(str(error).split())}") from error


class FileSource(Source):
    """Subclasses read whole columns, and stream tables of any length. Both have the types that `schema` gives."""

    location: Location
    schema: pa.Schema

    @lazy
    def untyped(self) -> Mapping[str, str]:
        """The decimal mark of each column that the format gives no type."""
        return {}

    @abstractmethod
    def read(self, columns: list[str]) -> pa.Table: ...

    @abstractmethod
    def stream(self, rows: int, columns: list[str]) -> Iterable[pa.Table]: ...

    def pieces(self) -> list[FileSource]:
        """Consecutive runs of rows, each of which another process can read by itself."""
        return [self]

    def row_labels(self) -> Any:
        """The unnamed pandas index that was saved with the rows, or None."""
        return None

    @property
    def n_bytes(self) -> int:
        return self.location.size

    def __getstate__(self) -> dict[str, Any]:
        """A copy leaves behind all that was read."""
        kind = type(self)
        return {name: value for name, value in vars(self).items() if not isinstance(getattr(kind, name, None), lazy)}

    @lazy
    def _band_width(self) -> int:
        n_columns = len(self.names)
        return max(1, BAND_BYTES * n_columns // max(self.n_bytes, 8 * self.n_rows * n_columns, 1))

    @lazy
    def _band_of_thread(self) -> dict[int, _Band]:
        return {}

    def _column(self, position: int) -> Raw:
        name, width = self.names[position], self._band_width
        if width == 1:
            return TableSource(self.read([name]), self.untyped).column(name)
        start = position - position % width
        band = next((band for band in list(self._band_of_thread.values()) if band.start == start), _Band(start))
        self._band_of_thread[threading.get_ident()] = band
        with band.lock:
            if band.columns is None:
                names = [own for own in self.names[start : start + width] if own not in self._repeated]
                band.columns = TableSource(self.read(names), self.untyped)
        return band.columns.column(name)

    def _likely_structs(self) -> list[str]:
        return structs_in(self.schema)

    def _stored(self, names: list[str]) -> pa.Table:
        return self.read(names).replace_schema_metadata()

    def batches(self, rows: int, columns: Sequence[str] | None = None) -> Iterator[Source]:
        held: list[pa.Table] = []
        n_held = 0
        for table in self.stream(rows, self._chosen(columns) or self.names[:1]):
            held.append(table)
            n_held += table.num_rows
            while n_held >= rows:
                joined = pa.concat_tables(held)
                yield TableSource(joined[:rows], self.untyped)
                held, n_held = [joined[rows:]], n_held - rows
        if n_held:
            yield TableSource(pa.concat_tables(held), self.untyped)

    def no_rows(self, columns: list[str]) -> pa.Table:
        return pa.Table.from_batches([], self.schema).select(columns)


class _Band:
    """Neighbouring columns that are read together, by the first thread to want one of them."""

    def __init__(self, start: int) -> None:
        self.start, self.lock = start, threading.Lock()
        self.columns: TableSource | None = None
