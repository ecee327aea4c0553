"""Tables behind one interface, and the tables that live in memory."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ordboost.frames.buffers import whole
from ordboost.frames.extensions import decode_extension, pandas_extension
from ordboost.frames.lazy import lazy
from ordboost.frames.levels import match_headers
from ordboost.frames.raw import Raw, SparseNumbers, Untyped, as_arrow, as_raw, is_missing, take_rows
from ordboost.frames.suggestions import suggest


class Source(ABC):
    """A table whose columns are converted only when they are asked for."""

    names: list[str]
    named = True  # every column has a string for a name
    labelled = True  # the names come from the data, not from the columns' positions

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    @abstractmethod
    def _column(self, position: int) -> Raw: ...

    @lazy
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @lazy
    def _repeated(self) -> set[str]:
        if len(self.positions) == len(self.names):
            return set()
        return {name for name, count in Counter(self.names).items() if count > 1}

    def _position(self, name: str) -> int:
        if name not in self.positions:
            shown = ", ".join(map(repr, self.names[:12])) + (", ..." if len(self.names) > 12 else "")
            raise ValueError(f"The data has no column {name!r}.{suggest(name, self.names) or f' It has {shown}.'}")
        if name in self._repeated:
            raise ValueError(f"The data has more than one column named {name!r}. Rename or drop the duplicates.")
        return self.positions[name]

    def spelling_of(self, name: str) -> str:
        """Return this table's spelling of a name that another table had."""
        return match_headers([name], self.positions).get(name, name)

    def _chosen(self, columns: Sequence[str] | None) -> list[str]:
        """Return the columns once each, having checked that they exist."""
        return [self.names[self._position(name)] for name in dict.fromkeys(self.names if columns is None else columns)]

    def column(self, name: str) -> Raw:
        """Return one whole column, or a struct's field such as "address.city". Threads may call this at once."""
        if name not in self.positions and (struct := self.struct_of(name)):
            fields = self._fields_of(struct)
            if fields is not None:  # in rows that came as dicts, a field that none has is just missing
                return fields[name] if name in fields else pa.nulls(self.n_rows)
        return self._column(self._position(name))

    def struct_of(self, name: str) -> str:
        """The column that `name` could be a field of, or "" if there is none or it is a column itself."""
        while "." in name and name not in self.positions:
            if (name := name.rpartition(".")[0]) in self.positions:
                return name
        return ""

    def names_with_fields(self, whole: Container[str]) -> list[str]:
        """The columns, with each struct that is not to stay `whole` replaced by its fields."""
        structs = {name: self._fields_of(name) for name in self._likely_structs() if name not in whole}
        if clashes := [field for fields in structs.values() for field in fields or () if field in self.positions]:
            raise ValueError(f"The data has both a column and a struct's field named {clashes[0]!r}. Rename one.")
        return [own for name in self.names for own in structs.get(name) or [name]]

    def _likely_structs(self) -> list[str]:
        """As far as can be told without reading any column."""
        return []

    @lazy
    def _structs(self) -> dict[str, dict[str, Raw] | None]:
        return {}

    def _fields_of(self, name: str) -> dict[str, Raw] | None:
        """None for a column that holds something other than structs."""
        if name not in self._structs:
            values = as_arrow(self.column(name))
            is_struct, is_empty = pa.types.is_struct(values.type), values.null_count == len(values)
            self._structs[name] = dict(_fields(name, values)) if is_struct else {} if is_empty else None
        return self._structs[name]

    def without_empty_records(self) -> Self:
        """Return the table to fit or score on: a CSV record with no value in it is kept only for `predict`."""
        return self

    def take(self, rows: Any) -> Source:
        """Return the rows at the given positions."""
        return _TakenRows(self, np.asarray(rows, np.int64))

    def _slice(self, rows: slice) -> Source:
        return self.take(np.arange(*rows.indices(self.n_rows)))

    def batches(self, rows: int, columns: Sequence[str] | None = None) -> Iterator[Source]:
        """Yield consecutive batches of at most `rows` rows that hold at least `columns`; none for an empty table."""
        for start in range(0, self.n_rows, rows):
            yield self if self.n_rows <= rows else self._slice(slice(start, start + rows))

    def to_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Return columns as they are stored, for passing on to an output."""
        if any(map(self.struct_of, columns or ())):
            return Source._stored(self, list(dict.fromkeys(columns or ())))
        return self._stored(self._chosen(columns))

    def _stored(self, names: list[str]) -> pa.Table:
        return pa.Table.from_arrays([as_arrow(self.column(name)) for name in names], names=names)


def _fields(name: str, values: pa.Array) -> Iterator[tuple[str, Raw]]:
    if not pa.types.is_struct(values.type):
        yield name, values
        return
    for field, own in zip(values.type, values.flatten(), strict=True):
        yield from _fields(f"{name}.{field.name}", own)


def structs_in(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if pa.types.is_struct(field.type)]


class _TakenRows(Source):
    def __init__(self, parent: Source, rows: np.ndarray) -> None:
        self.parent, self.rows = parent, rows
        self.names, self.named, self.labelled = parent.names, parent.named, parent.labelled

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    def _column(self, position: int) -> Raw:
        return take_rows(self.parent.column(self.names[position]), self.rows)

    def _likely_structs(self) -> list[str]:
        return self.parent._likely_structs()

    def _fields_of(self, name: str) -> dict[str, Raw] | None:
        fields = self.parent._fields_of(name)
        return fields and {field: take_rows(values, self.rows) for field, values in fields.items()}

    def take(self, rows: Any) -> Source:
        return _TakenRows(self.parent, self.rows[np.asarray(rows, np.int64)])


class TableSource(Source):
    """An Arrow table. `untyped` gives the decimal mark of each column that came from a format without types."""

    def __init__(self, table: pa.Table, untyped: Mapping[str, str] | None = None) -> None:
        self.table, self.untyped = table, untyped or {}
        self.names = table.schema.names

    @property
    def n_rows(self) -> int:
        return self.table.num_rows

    def _column(self, position: int) -> Raw:
        name, values = self.names[position], self.table.column(position)
        if name in self.untyped:
            return Untyped(whole(values), self.untyped[name])
        settings = pandas_extension(self.table.field(position))
        return as_raw(decode_extension(values, settings) if settings else values, name)

    def _likely_structs(self) -> list[str]:
        return structs_in(self.table.schema)

    def _slice(self, rows: slice) -> Source:
        return TableSource(self.table[rows], self.untyped)

    def _stored(self, names: list[str]) -> pa.Table:
        return self.table.select(names).replace_schema_metadata()


class PandasSource(Source):
    def __init__(self, frame: Any) -> None:
        self.frame, labels = frame, frame.columns.tolist()
        self.names = list(map(str, labels))
        self.named = all(isinstance(label, str) for label in labels)
        # Building a Series costs more than reading a small column, but the way round it is not public.
        self.values_at = getattr(frame, "_get_column_array", lambda position: frame.iloc[:, position])
        self.lock = threading.Lock()  # pandas builds its look-up tables lazily, and not safely

    @property
    def n_rows(self) -> int:
        return len(self.frame)

    def _column(self, position: int) -> Raw:
        with self.lock:
            values = self.values_at(position)
        return as_raw(values, self.names[position])

    def _likely_structs(self) -> list[str]:
        """Those whose first value is a dict, as an Arrow struct's is too."""
        nested = [place for place, dtype in enumerate(self.frame.dtypes) if str(dtype).startswith(("object", "struct"))]
        firsts = {place: (cell for cell in self.values_at(place) if not is_missing(cell)) for place in nested}
        return [self.names[place] for place, cells in firsts.items() if isinstance(next(cells, None), Mapping)]

    def _slice(self, rows: slice) -> Source:
        return PandasSource(self.frame.iloc[rows])


class ArraySource(Source):
    """A two-dimensional NumPy array."""

    named = labelled = False

    def __init__(self, array: Any) -> None:
        self.array = array
        self.names = [f"x{position}" for position in range(array.shape[1])]

    @property
    def n_rows(self) -> int:
        return self.array.shape[0]

    def _column(self, position: int) -> Raw:
        return as_raw(self.array[:, position], self.names[position])

    def _slice(self, rows: slice) -> Source:
        return ArraySource(self.array[rows])


class SparseSource(ArraySource):
    """A SciPy sparse matrix, held by columns."""

    def __init__(self, matrix: Any) -> None:
        self.given = matrix
        matrix = matrix.tocsc()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        super().__init__(matrix)

    def _column(self, position: int) -> Raw:
        stored = slice(*self.array.indptr[position : position + 2])
        values = as_raw(self.array.data[stored], self.names[position])
        return SparseNumbers(self.array.indices[stored], np.asarray(values), self.n_rows)

    @lazy
    def _by_rows(self) -> Any:
        return self.given.tocsr()

    def take(self, rows: Any) -> Source:
        return SparseSource(self._by_rows[np.asarray(rows, np.int64)])

    def _slice(self, rows: slice) -> Source:
        return SparseSource(self._by_rows[rows])
