"""From a batch's fields to the matrix of bins that the trees read."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ordboost.features.definitions import (
    POOLINGS,
    Binned,
    Feature,
    Key,
    Level,
    Projection,
    Statistic,
    WordStatistic,
    projections_alike,
    statistics_by_key,
)
from ordboost.features.linear import project
from ordboost.features.operations import program_for
from ordboost.frames import SparseNumbers, Vectors, Words
from ordboost.kernels.binning import bin_numbers, operate, search_tables
from ordboost.kernels.evaluator import BLOCK
from ordboost.kernels.lookup import index_keys, look_up
from ordboost.kernels.simd import aligned_zeros
from ordboost.kernels.statistics import pool_words

_DIRECT_CELLS = 1 << 14  # a key with no more possible values than this, or few more than it has, needs no hashing


class Binner:
    """The matrix has the numbers and projections first, then the levels, the statistics key by key, and the words."""

    def __init__(self, features: Sequence[Feature]) -> None:
        by_key = statistics_by_key(features)
        parts = list(dict.fromkeys(part for key in by_key for part in key.parts))
        binned_parts = [part for part in parts if isinstance(part, Binned)]
        binned = list(dict.fromkeys([*binned_parts, *(f for f in features if isinstance(f, Binned))]))
        levels = {feature.field: feature for feature in features if isinstance(feature, Level)}
        self._texts = [feature for feature in features if isinstance(feature, WordStatistic)]
        self._projections = projections_alike(features)
        projections = [own for group, _ in self._projections for own in group]
        ordered: list[Feature] = [*binned, *projections, *levels.values(), *chain(*by_key.values()), *self._texts]
        row_of = {feature: row for row, feature in enumerate(ordered)}
        self.rows = np.array([row_of[levels[f.field] if isinstance(f, Level) else f] for f in features], np.int64)
        self._n_rows, self._n_binned_parts = len(ordered), len(binned_parts)

        self._numbers = list(dict.fromkeys(field for feature in binned for field in feature.fields))
        self._codes = list(dict.fromkeys([*levels, *(p for p in parts if isinstance(p, int))]))
        self._lists = list(dict.fromkeys([own.field for own in self._texts] + [own.field for own in projections]))
        self.fields = (*self._numbers, *self._codes, *self._lists)
        self._n_levels, self._first_statistic = len(levels), len(binned) + len(projections) + len(levels)
        self._lay_out_numbers(binned, projections)
        self._lay_out_keys(by_key, {part: row for row, part in enumerate([*self._codes, *binned_parts])})

    def _lay_out_numbers(self, binned: list[Binned], projections: list[Projection]) -> None:
        place = {field: row for row, field in enumerate(self._numbers)}
        derived = {own: row for row, own in enumerate((own for own in binned if own.operation), len(place))}
        self._program, self._first_projection = program_for(list(derived), place), len(place) + len(derived)
        self._n_derived = len(derived) + len(projections)
        sources = [derived.get(own, place[own.fields[0]]) for own in binned]
        sources += range(self._first_projection, len(place) + self._n_derived)
        self._sources = np.array(sources, np.int64)
        self._borders = search_tables([own.borders for own in binned] + [own.borders for own in projections])

    def _lay_out_keys(self, by_key: dict[Key, list[Statistic]], digit_rows: dict[Any, int]) -> None:
        layout, parts = [np.array([0, 0, 0, self._first_statistic])], []
        slots, tables = [np.zeros((0, 2), np.int64)], [np.zeros(0, np.uint8)]
        for key, statistics in by_key.items():
            own_slots, table = _index(key, np.column_stack([statistic.bins for statistic in statistics]))
            parts += [(digit_rows[part], radix) for part, radix in zip(key.parts, key.radices, strict=True)]
            slots.append(own_slots)
            tables.append(table.ravel())
            layout.append(layout[-1] + (len(key.parts), len(own_slots), table.size, len(statistics)))
        self._lookup = (
            np.array(layout, np.int64),
            np.array(parts, np.int64).reshape(-1, 2),
            np.concatenate(slots),
            np.concatenate(tables),
        )

    def bins(self, values: Mapping[int, Any], start: int, stop: int) -> np.ndarray:
        """Bin rows [start, stop) of the fields' values: uint8 (rows of the matrix, rows padded to 64 or to blocks)."""
        numbers = np.empty((len(self._numbers) + self._n_derived, stop - start))
        for row, field in enumerate(self._numbers):
            numbers[row] = _cut(values[field], start, stop)
        digits = np.empty((len(self._codes) + self._n_binned_parts, stop - start), np.int32)
        for row, field in enumerate(self._codes):
            digits[row] = values[field][start:stop]
        return self._bin(numbers, digits, {field: values[field].cut(start, stop) for field in self._lists})

    def bins_of_record(self, values: list[Any]) -> np.ndarray:
        """Bin one row, given as plain values in the order of `fields`."""
        first_code, first_list = len(self._numbers), len(self._numbers) + len(self._codes)
        numbers = np.array(values[:first_code] + [0.0] * self._n_derived, np.float64)[:, None]
        digits = np.array(values[first_code:first_list] + [0] * self._n_binned_parts, np.int32)[:, None]
        lists = dict(zip(self._lists, map(_as_one_row, values[first_list:]), strict=True)) if self._lists else {}
        return self._bin(numbers, digits, lists)

    def _bin(self, numbers: np.ndarray, digits: np.ndarray, lists: dict[int, Any]) -> np.ndarray:
        size = numbers.shape[1]
        if size > 64:
            bins = aligned_zeros((self._n_rows, -(-size // BLOCK) * BLOCK), np.uint8)
        else:
            bins = np.zeros((self._n_rows, 64 if size else 0), np.uint8)
        if len(self._program[0]):
            operate(*self._program, numbers)
        row = self._first_projection
        for (first, *others), weights in self._projections:
            numbers[row : row + 1 + len(others)] = project(lists[first.field], weights, first.centre, first.damped).T
            row += 1 + len(others)
        if len(numbers):
            bin_numbers(numbers, self._sources, self._borders, bins)
        if len(digits):
            look_up(digits, *self._lookup, np.empty(size, np.int64), bins, self._n_levels, self._n_binned_parts)
        for row, feature in enumerate(self._texts, self._n_rows - len(self._texts)):
            starts, ids = lists[feature.field]
            pooled = np.empty((len(POOLINGS), size), np.uint8)
            pool_words(starts, feature.scores.take(ids), pooled)
            bins[row, :size] = pooled[POOLINGS.index(feature.pooling)]
        return bins


def _as_one_row(own: list[int] | np.ndarray) -> Words | Vectors:
    return Words(np.array([0, len(own)]), np.array(own, np.int32)) if isinstance(own, list) else Vectors(own[None])


def _cut(numbers: np.ndarray | SparseNumbers, start: int, stop: int) -> np.ndarray:
    if not isinstance(numbers, SparseNumbers):
        return numbers[start:stop]
    own = slice(*numbers.rows.searchsorted((start, stop)))
    return SparseNumbers(numbers.rows[own] - start, numbers.values[own], stop - start).dense()


def _index(key: Key, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a key's hash slots and table; or no slots, and a table with a row for every possible value."""
    size = math.prod(key.radices)
    if size <= max(_DIRECT_CELLS, 8 * len(key.cells)):
        direct = np.repeat(table[-1:], size, axis=0)
        direct[key.cells] = table[:-1]
        return np.zeros((0, 2), np.int64), direct
    slots = np.empty((2 << len(key.cells).bit_length(), 2), np.int64)
    slots[:] = -1, len(key.cells)
    index_keys(np.array(key.cells, np.int64), slots)
    return slots, table
