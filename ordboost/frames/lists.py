"""Columns whose cells are lists: sets of tags, or vectors."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import TEXT, blank_out, contains, from_strings, matches, select, to_numpy
from ordboost.frames.cells import GLIMPSE, Cells, sample_places
from ordboost.frames.raw import Raw, Untyped, as_arrow, is_list, list_array
from ordboost.limits import check_vector_length

_SHORTEST_EMBEDDING = 8  # shorter lists of fractions, such as prices, may have one length by chance
_SPELT_VECTOR = rf"[\[\s]*(?:[-+\d.ena]+[,\s]+){{{_SHORTEST_EMBEDDING - 1},}}[-+\d.ena]+[\]\s]*"


class Vectors(NamedTuple):
    """float32 (rows, length), with NaN for a missing number and throughout a missing vector."""

    matrix: np.ndarray

    def take(self, rows: np.ndarray) -> Vectors:
        return Vectors(self.matrix[rows])

    def cut(self, start: int, stop: int) -> Vectors:
        return Vectors(self.matrix[start:stop])

    def present(self) -> np.ndarray:
        return ~np.isnan(self.matrix).all(axis=1)


def _lengths(lists: pa.Array) -> np.ndarray:
    return to_numpy(pc.list_value_length(lists), 0)


def spelt_items(name: str, lists: pa.Array) -> pa.Array:
    """Every item as text, spelt as a level would be. A missing one is blank."""
    items = Cells(name, lists.flatten())
    return select(pc.coalesce(items.strings, from_strings([""])[0]), items.index)


def joined_items(lists: pa.Array, items: pa.Array, separator: str) -> pa.Array:
    """Each list's `spelt_items` as one string, which is blank for a missing list."""
    return pc.binary_join(list_array(_lengths(lists), items), from_strings([separator])[0]).cast(TEXT)


def usual_length(lists: pa.Array) -> int:
    lengths = _lengths(lists)
    distinct, counts = np.unique(lengths[lengths > 0], return_counts=True)
    return int(distinct[counts.argmax()]) if len(distinct) else 0


def are_vectors(lists: pa.Array) -> bool:
    """Floats of one length are, and so are whole numbers that repeat within most cells, as no set's do.

    Long lists of fractions that mostly have one length are vectors too, so that the others are refused.
    """
    kind, lengths, length = lists.type.value_type, _lengths(lists), usual_length(lists)
    share = (lengths[lengths > 0] == length).mean() if length else 0
    if pa.types.is_floating(kind):
        return share == 1 or (share > 0.5 and length >= _SHORTEST_EMBEDDING)
    if share < 1 or not (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        return False
    ascending = np.sort(to_numpy(lists.flatten(), 0).reshape(-1, length))
    return bool((ascending[:, 1:] == ascending[:, :-1]).any(axis=1).mean() > 0.5)


def spells_vectors(raw: Raw) -> bool:
    """Whether most cells are long lists of fractions of one length that were written out, as in a CSV file."""
    strings = raw.strings if isinstance(raw, Untyped) else raw
    if not isinstance(strings, pa.StringArray | pa.LargeStringArray) or not contains(strings.cast(TEXT), b"."):
        return False
    filled = np.flatnonzero(to_numpy(pc.binary_length(strings), 0))
    if not matches(select(strings, filled[sample_places(len(filled))[:GLIMPSE]]), _SPELT_VECTOR).any():
        return False
    lists = _split_numbers(select(strings, matches(strings, _SPELT_VECTOR) & matches(strings, r".*\d\.\d.*")))
    return bool(2 * np.count_nonzero(_lengths(lists) == usual_length(lists)) > len(filled))


def _split_numbers(strings: pa.Array) -> pa.Array:
    lists = pc.ascii_split_whitespace(pc.replace_substring(pc.ascii_trim(strings, "[], \n"), ",", " "))
    is_filled = to_numpy(pc.binary_length(lists.flatten())) > 0
    lengths = np.diff(np.append(0, np.cumsum(is_filled))[to_numpy(lists.offsets)])
    return list_array(lengths, select(lists.flatten(), is_filled))


def as_lists(name: str, raw: Raw) -> pa.Array:
    """Lists as they are, and text such as "[0.5, 1]" or "0.5 1" as lists of text."""
    cells = as_arrow(raw)
    if is_list(cells):
        return cells
    spelt = Cells(name, cells)
    if (others := spelt.stated & ~matches(spelt.strings, r"\[[^\[]*\]|[^\[]*[, ][^\[]*")).any():
        spelt.refuse(others, "must hold lists of numbers")
    return _split_numbers(select(blank_out(spelt.strings, ~spelt.stated), spelt.index))


def read_vectors(name: str, raw: Raw, length: int) -> Vectors:
    """An empty list is a missing vector, and an infinite number a missing one."""
    check_vector_length(name, length)
    lengths = _lengths(lists := as_lists(name, raw))
    if not lengths.any():
        return Vectors(np.full((len(lists), length), np.nan, np.float32))
    if len(misfits := np.flatnonzero((lengths != length) & (lengths > 0))):
        raise ValueError(
            f"Column {name!r} must hold vectors of {length:,} numbers, but one has {lengths[misfits[0]]:,}."
        )
    numbers = Cells(name, lists.flatten()).numbers()
    with np.errstate(over="ignore"):
        matrix = numbers.values.astype(np.float32, copy=False)
    if numbers.missing is not None or np.isinf(matrix).any():
        matrix = np.where(numbers.absent() | np.isinf(matrix), np.float32(np.nan), matrix)
    matrix = matrix.reshape(-1, length)
    if len(matrix) == len(lists):
        return Vectors(matrix)
    spread = np.full((len(lists), length), np.nan, np.float32)
    spread[lengths > 0] = matrix
    return Vectors(spread)
