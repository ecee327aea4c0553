"""Parquet and Feather files, and folders of them, read a column or a batch at a time."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ordboost.frames.buffers import TEXT, from_strings
from ordboost.frames.lazy import lazy
from ordboost.frames.raw import Raw
from ordboost.frames.sources import Source, TableSource

PARQUET_MAGIC, FEATHER_MAGIC = b"PAR1", b"ARRO"
_ROW_LABELS = re.compile(r"__index_level_\d+__|__null_dask_index__")  # the unnamed index of a saved frame


def magic_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in Arrow's errors."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {path}: {' '.join(str(error).split())}") from error


class FileSource(Source):
    """A table on disk. Subclasses read whole columns, and stream pieces of any size."""

    untyped: Mapping[str, str] = {}

    @abstractmethod
    def read(self, columns: list[str]) -> pa.Table: ...

    @abstractmethod
    def stream(self, rows: int, columns: list[str]) -> Iterable[pa.Table]: ...

    def _column(self, position: int) -> Raw:
        return TableSource(self.read([self.names[position]]), self.untyped)._column(0)

    def to_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        return self.read(self._chosen(columns)).replace_schema_metadata()

    def batches(self, rows: int, columns: Sequence[str] | None = None) -> Iterator[Source]:
        held: list[pa.Table] = []
        n_held = 0
        for piece in self.stream(rows, self._chosen(columns) or self.names[:1]):
            held.append(piece)
            n_held += piece.num_rows
            while n_held >= rows:
                table = pa.concat_tables(held)
                yield TableSource(table[:rows], self.untyped)
                held, n_held = [table[rows:]], n_held - rows
        if n_held:
            yield TableSource(pa.concat_tables(held), self.untyped)


class _TypedFile(FileSource):
    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path = path
        self.schema = pa.schema([field for field in schema if not _ROW_LABELS.fullmatch(field.name)])
        self.names = self.schema.names


class ParquetFile(_TypedFile):
    def __init__(self, path: Path) -> None:
        with reading(path), pq.ParquetFile(path) as file:
            self.metadata = file.metadata
            super().__init__(path, file.schema_arrow)

    @property
    def n_rows(self) -> int:
        return self.metadata.num_rows

    def read(self, columns: list[str]) -> pa.Table:
        with reading(self.path), pq.ParquetFile(self.path, metadata=self.metadata) as file:
            return file.read(columns, use_threads=False).select(columns)

    def stream(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        options = {"metadata": self.metadata, "buffer_size": 2**18, "pre_buffer": False}
        with reading(self.path), pq.ParquetFile(self.path, **options) as file:
            for batch in file.iter_batches(rows, columns=columns, use_threads=False):
                yield pa.Table.from_batches([batch]).select(columns)


class FeatherFile(_TypedFile):
    def __init__(self, path: Path) -> None:
        with reading(path), pa.OSFile(str(path)) as file:
            self.stored_schema = pa.ipc.open_file(file).schema
        super().__init__(path, self.stored_schema)

    @property
    def n_rows(self) -> int:
        return self._n_rows

    @lazy
    def _n_rows(self) -> int:
        return sum(piece.num_rows for piece in self.stream(0, self.names[:1]))

    def read(self, columns: list[str]) -> pa.Table:
        empty = pa.Table.from_batches([], self.schema).select(columns)
        return pa.concat_tables(list(self.stream(0, columns)) or [empty])

    def stream(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        included = [self.stored_schema.get_field_index(name) for name in columns]
        options = pa.ipc.IpcReadOptions(included_fields=included, use_threads=False)
        with reading(self.path), pa.OSFile(str(self.path)) as file:
            reader = pa.ipc.open_file(file, options=options)
            for number in range(reader.num_record_batches):
                yield pa.Table.from_batches([reader.get_batch(number)]).select(columns)


class Folder(FileSource):
    """The files under a folder, in the natural order of their paths. Folders named key=value become columns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        found = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
        shown = [file for file in found if not any(_is_bookkeeping(part) for part in file.parts)]
        self.parts = [(_open_part(path / file), _partition(file)) for file in sorted(shown, key=_natural_order)]
        if not self.parts:
            raise ValueError(f"The folder {path} has no parquet or Feather files.")
        files = [file for file, _ in self.parts]
        for file in files:
            if odd := set(file.names) ^ set(files[0].names):
                raise ValueError(f"Only one of {files[0].path} and {file.path} has the column {min(odd)!r}.")
        with reading(path):
            stored = pa.unify_schemas([file.schema for file in files], promote_options="permissive")
        self.untyped = {key: "" for _, keys in self.parts for key in keys if key not in stored.names}
        self.schema = pa.schema([*(field.with_nullable(True) for field in stored), *((k, TEXT) for k in self.untyped)])
        self.names = self.schema.names

    @property
    def n_rows(self) -> int:
        return sum(file.n_rows for file, _ in self.parts)

    def read(self, columns: list[str]) -> pa.Table:
        pieces = [self._complete(file.read(self._stored(columns)), keys, columns) for file, keys in self.parts]
        return pa.concat_tables(pieces)

    def stream(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        for file, keys in self.parts:
            for piece in file.stream(rows, self._stored(columns)):
                yield self._complete(piece, keys, columns)

    def _stored(self, columns: list[str]) -> list[str]:
        return [name for name in columns if name not in self.untyped] or self.names[:1]

    def _complete(self, piece: pa.Table, keys: Mapping[str, str], columns: list[str]) -> pa.Table:
        """Add the partition's columns, and give the others the types that all files share."""

        def column(name: str) -> pa.Array:
            if name not in self.untyped:
                return piece[name].cast(self.schema.field(name).type)
            if keys.get(name) in (None, "__HIVE_DEFAULT_PARTITION__"):
                return pa.nulls(piece.num_rows, TEXT)
            return pa.repeat(from_strings([keys[name]])[0], piece.num_rows)

        with reading(self.path):
            return pa.Table.from_arrays(list(map(column, columns)), names=columns)


def _is_bookkeeping(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _open_part(path: Path) -> _TypedFile:
    return FeatherFile(path) if magic_of(path) == FEATHER_MAGIC else ParquetFile(path)


def _partition(file: Path) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in file.parts[:-1] if "=" in folder)
    return {unquote(key): unquote(value) for key, value in pairs}


def _natural_order(file: Path) -> list[str | int]:
    return [int(piece) if n % 2 else piece for n, piece in enumerate(re.split(r"([0-9]+)", file.as_posix()))]
