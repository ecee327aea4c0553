"""The reading of a table, decided once in fit and replayed in predict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from ordboost.frames.buffers import TEXT
from ordboost.frames.cells import sorted_levels
from ordboost.frames.fields import NUMBER_KINDS, Column, Field, Values, encode
from ordboost.frames.lazy import lazy
from ordboost.frames.records import Scalar, cell_reader
from ordboost.frames.state import pack_schema, unpack_schema
from ordboost.frames.suggestions import suggest

if TYPE_CHECKING:
    import pandas as pd

    from ordboost.frames.sources import Source

RecordReader = Callable[[Mapping[str, Any]], list[Scalar]]


@dataclass(frozen=True)
class Schema:
    """The columns of the training table and the fields made from them.

    If `named` is false the table had no column names, and later tables are matched by position.
    """

    columns: tuple[Column, ...]
    fields: tuple[Field, ...]
    named: bool = True

    @classmethod
    def of(cls, detected: Iterable[Sequence[Any]], named: bool = True) -> Schema:
        """Assemble the results of `detect_column` in column order. Only the column and its fields are used."""
        results = list(detected)
        return cls(tuple(result[0] for result in results), tuple(f for result in results for f in result[1]), named)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self.columns, self.fields, self.named)  # without caches

    @lazy
    def fields_of(self) -> tuple[tuple[int, ...], ...]:
        """For each column, the indices of its fields."""
        groups: list[list[int]] = [[] for _ in self.columns]
        for index, field in enumerate(self.fields):
            groups[field.column].append(index)
        return tuple(map(tuple, groups))

    @lazy
    def _needed(self) -> tuple[int, ...]:
        return tuple(index for index, fields in enumerate(self.fields_of) if fields)

    def match(self, source: Source) -> dict[int, str]:
        """Return the source's name for each column that has fields, refusing a source that lacks one."""
        names = {index: self.columns[index].name for index in self._needed}
        absent = [name for name in names.values() if name not in source.positions]
        if source.labelled and absent:  # a CSV header is trimmed, and a frame's may not be
            trimmed = {name.strip(): name for name in source.names}
            names = {
                i: name if name in source.positions else trimmed.get(name.strip(), name) for i, name in names.items()
            }
            absent = [name for name in names.values() if name not in source.positions]
        if source.labelled and not absent:
            return names
        if self.named and source.named:
            raise _missing_columns(absent, source.names)
        if len(source.names) != len(self.columns):
            raise ValueError(
                f"X has {len(source.names)} features, but ordboost is expecting {len(self.columns)} features as input."
            )
        return {index: source.names[index] for index in self._needed}

    def needed_columns(self, source: Source) -> list[str]:
        """Return the columns of `source` that `read` requires: what to pass to `Source.batches`."""
        names = self.match(source)
        by_name = source.labelled and all(
            self.columns[index].name.strip() == name.strip() for index, name in names.items()
        )
        return list(names.values()) if by_name else list(source.names)

    def read(self, source: Source, fields: Sequence[int] | None = None) -> dict[int, Values]:
        """Return the values of the wanted fields (all by default), by field index."""
        wanted = None if fields is None else set(fields)
        values: dict[int, Values] = {}
        for index, name in self.match(source).items():
            values.update(self._read(index, name, source, wanted))
        return values

    def read_column(self, source: Source, column: int, fields: Iterable[int] | None = None) -> dict[int, Values]:
        """Do what `read` does, for one column."""
        names = self._matches.get(source) or self._matches.setdefault(source, self.match(source))
        if column not in names:
            return {}
        return self._read(column, names[column], source, None if fields is None else set(fields))

    @lazy
    def _matches(self) -> WeakKeyDictionary[Source, dict[int, str]]:
        return WeakKeyDictionary()

    def _read(self, index: int, name: str, source: Source, wanted: set[int] | None) -> dict[int, Values]:
        column = self.columns[index]
        chosen = [field for field in self.fields_of[index] if wanted is None or field in wanted]
        if not chosen and column.kind not in NUMBER_KINDS:
            return {}
        encoded = encode(column, [self.fields[field] for field in chosen], source.column(name))
        return dict(zip(chosen, encoded, strict=True))

    @lazy
    def _record_readers(self) -> dict[tuple[int, ...], RecordReader]:
        return {}

    def read_record(self, record: Mapping[str, Any], fields: Sequence[int]) -> list[Scalar]:
        """Return what `read` would give for one row, as plain Python values in the order of `fields`."""
        key = tuple(fields)
        reader = self._record_readers.get(key) or self._record_readers.setdefault(key, self._record_reader(key))
        return reader(record)

    def _record_reader(self, fields: tuple[int, ...]) -> RecordReader:
        wanted = set(fields)
        readers, produced = [], []
        for index in self._needed:
            column, chosen = self.columns[index], [field for field in self.fields_of[index] if field in wanted]
            if chosen or column.kind in NUMBER_KINDS:
                readers.append((column.name, cell_reader(column, [self.fields[field] for field in chosen])))
                produced += chosen
        place = {field: position for position, field in enumerate(produced)}
        order = None if produced == list(fields) else [place[field] for field in fields]
        needed = {self.columns[index].name for index in self._needed}

        def read(record: Mapping[str, Any]) -> list[Scalar]:
            if type(record) is not dict or not record.keys() >= needed:
                record = self._checked_record(record, needed)
            values: list[Scalar] = []
            for name, read_cell in readers:
                values += read_cell(record[name])
            return values if order is None else [values[position] for position in order]

        return read

    def _checked_record(self, record: Any, needed: set[str]) -> dict[str, Any]:
        if not hasattr(record, "items"):
            raise TypeError(f"A record must map column names to values, got {type(record).__name__}.")
        cells = {str(key): cell for key, cell in record.items()}
        if absent := [column.name for column in self.columns if column.name in needed and column.name not in cells]:
            raise _missing_columns(absent, list(cells))
        return cells

    def describe(self) -> pd.DataFrame:
        """Return a table of each column's name, its kind, and the reason for that."""
        import pandas as pd

        return pd.DataFrame([(c.name, c.kind, c.reason) for c in self.columns], columns=["column", "kind", "reason"])

    def without_levels(self, unused_fields: Iterable[int]) -> Schema:
        """Drop the levels of fields that will not be read again. Indices and `n_levels` stay as they are."""
        unused = set(unused_fields)
        fields = (replace(field, levels=None) if i in unused else field for i, field in enumerate(self.fields))
        return replace(self, fields=tuple(fields))

    def with_levels(self, levels: Mapping[int, Iterable[pa.Array]]) -> Schema:
        """Give each field in `levels` the union of the listed level sets, in canonical order."""
        fields = list(self.fields)
        for index, sets in levels.items():
            merged = sorted_levels(pa.concat_arrays([names.cast(TEXT) for names in sets]))
            fields[index] = replace(fields[index], levels=merged, n_levels=len(merged))
        return replace(self, fields=tuple(fields))

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return a JSON-able description, and the arrays that hold the levels."""
        return pack_schema(self.columns, self.fields, self.named)

    @classmethod
    def from_state(cls, state: Any, arrays: Mapping[str, np.ndarray], version: int = 2) -> Schema:
        """Rebuild a schema from untrusted input, raising ValueError if anything in it is amiss."""
        return cls(*unpack_schema(state, arrays))


def _missing_columns(absent: list[str], present: list[str]) -> ValueError:
    listed = ", ".join(map(repr, absent[:10])) + (f" and {len(absent) - 10} more" if len(absent) > 10 else "")
    noun = "columns" if len(absent) > 1 else "column"
    return ValueError(f"The data lacks the {noun} {listed}, which the model needs.{suggest(absent[0], present)}")
