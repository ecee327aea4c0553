"""The reading of a table, decided once in fit and replayed in predict."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from ordboost.frames.buffers import TEXT
from ordboost.frames.cells import sorted_levels
from ordboost.frames.fields import NUMBER_KINDS, Column, Field, Values, encode, unseen_names
from ordboost.frames.lazy import lazy
from ordboost.frames.levels import match_headers
from ordboost.frames.raw import is_missing
from ordboost.frames.records import Scalar, cell_reader
from ordboost.frames.state import pack_schema, unpack_schema
from ordboost.frames.suggestions import suggest
from ordboost.threads import column_threads, run_all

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
        names, absent = self._by_name(source.positions)
        if source.labelled and not absent:
            return names
        if self.named and source.named:
            raise _missing_columns(absent, source.names)
        if len(source.names) != len(self.columns):
            raise ValueError(
                f"X has {len(source.names)} features, but ordboost is expecting {len(self.columns)} features as input."
            )
        return {index: source.names[index] for index in self._needed}

    def _by_name(self, given: Collection[str]) -> tuple[dict[int, str], list[str]]:
        """Return the given name of each needed column, and the needed columns that have none."""
        names = {index: self.columns[index].name for index in self._needed}
        absent = [name for name in names.values() if name not in given]
        if absent and self.named:  # an array's x1 is not a frame's X1, which may be its first column
            found = match_headers(dict.fromkeys(own for c in self.columns for own in (c.name, c.within) if own), given)
            found |= {
                column.name: found[column.within] + column.name.removeprefix(column.within)
                for column in self.columns
                if column.within in found and column.name not in found
            }
            names = {index: found.get(name, name) for index, name in names.items()}
            absent = [name for name in absent if name not in found]
        return names, absent

    def needed_columns(self, source: Source) -> list[str]:
        """Return the columns of `source` that `read` requires: what to pass to `Source.batches`."""
        names = self.match(source)
        by_name = source.labelled and not self._by_name(source.positions)[1]
        needed = dict.fromkeys(source.struct_of(name) or name for name in names.values())
        return list(needed if by_name else source.names)

    def fields_behind(self, column: int, wanted: Container[int]) -> list[int]:
        """Return a column's wanted fields, with its code field if words are wanted: they are the matched level's."""
        own = self.fields_of[column]
        chosen = [index for index in own if index in wanted]
        if chosen and self.fields[chosen[-1]].part == "words" and self.columns[column].verbatim:
            return [index for index in own if index in wanted or self.fields[index].levels is not None]
        return chosen

    def read(self, source: Source, fields: Sequence[int] | None = None, n_threads: int = 1) -> dict[int, Values]:
        """Return the values of the wanted fields (all by default), by field index."""
        wanted, n_threads = None if fields is None else set(fields), column_threads(n_threads, source.n_rows)
        columns = run_all(lambda own: self._read(*own, source, wanted), self.match(source).items(), n_threads)
        return {field: values for column in columns for field, values in column.items()}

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
        chosen = self.fields_of[index] if wanted is None else self.fields_behind(index, wanted)
        if not chosen and column.kind not in NUMBER_KINDS:
            return {}
        encoded = encode(column, [self.fields[field] for field in chosen], source.column(name))
        return {field: own for field, own in zip(chosen, encoded, strict=True) if wanted is None or field in wanted}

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
            column, chosen = self.columns[index], self.fields_behind(index, wanted)
            if chosen or column.kind in NUMBER_KINDS:
                readers.append((column.name, cell_reader(column, [self.fields[field] for field in chosen])))
                produced += chosen
        place = {field: position for position, field in enumerate(produced)}
        order = None if produced == list(fields) else [place[field] for field in fields]
        needed = {self.columns[index].name for index in self._needed}

        def read(record: Mapping[str, Any]) -> list[Scalar]:
            if type(record) is not dict or not record.keys() >= needed:
                record = self._checked_record(record)
            values: list[Scalar] = []
            for name, read_cell in readers:
                values += read_cell(record[name])
            return values if order is None else [values[position] for position in order]

        return read

    def _checked_record(self, record: Any) -> dict[str, Any]:
        if not hasattr(record, "items"):
            raise TypeError(f"A record must map column names to values, got {type(record).__name__}.")
        cells = {str(key): cell for key, cell in record.items()}
        names, absent = self._by_name(cells)
        if absent:
            raise _missing_columns(absent, list(cells))
        return {self.columns[index].name: _cell_of(cells, name) for index, name in names.items()}

    def describe(self) -> pd.DataFrame:
        """Return a table of each column's name, its kind, and the reason for that."""
        import pandas as pd

        return pd.DataFrame([(c.name, c.kind, c.reason) for c in self.columns], columns=["column", "kind", "reason"])

    def without_levels(self, unused_fields: Iterable[int]) -> Schema:
        """Drop the levels of fields that will not be read again. Indices and `n_levels` stay as they are."""
        used = set(range(len(self.fields))).difference(unused_fields)
        kept = {index for column in self._needed for index in self.fields_behind(column, used)}
        fields = (f if i in kept or f.levels is None else replace(f, levels=None) for i, f in enumerate(self.fields))
        return replace(self, fields=tuple(fields))

    def unseen_levels(self, source: Source) -> dict[int, pa.Array]:
        """Return, by field, the further levels that training on `source` as well would have found.

        Text in a new spelling is a new level. Fields with nothing new are left out, as are those without levels.
        """
        names, found = self.match(source), {}
        for index, field in enumerate(self.fields):
            if field.form == "code" and field.levels is not None and source.n_rows:
                raw = source.column(names[field.column])
                found[index] = unseen_names(self.columns[field.column], field, raw)
        return {index: levels for index, levels in found.items() if len(levels)}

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
        return cls(*unpack_schema(state, arrays, version))


def _cell_of(record: Mapping[str, Any], name: str) -> Any:
    """A record's cell, or the field of one such as "address.city"."""
    if name in record:
        return record[name]
    for key, cell in record.items():
        if name.startswith(f"{key}.") and not is_missing(cell):
            if not isinstance(cell, Mapping):
                raise ValueError(f"Column {key!r} must hold structs, but it has the value {cell!r:.80}.")
            return _cell_of({str(field): own for field, own in cell.items()}, name.removeprefix(f"{key}."))
    return None


def _missing_columns(absent: list[str], present: list[str]) -> ValueError:
    listed = ", ".join(map(repr, absent[:10])) + (f" and {len(absent) - 10} more" if len(absent) > 10 else "")
    noun = "columns" if len(absent) > 1 else "column"
    return ValueError(f"The data lacks the {noun} {listed}, which the model needs.{suggest(absent[0], present)}")
