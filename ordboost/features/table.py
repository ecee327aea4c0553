"""A table's fields in their compact form: a byte for each number, a code for each level."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ordboost.features.bins import to_bins
from ordboost.features.definitions import Binned, Part
from ordboost.features.operations import number_of
from ordboost.features.specs import BundleSpec, ColumnSpec
from ordboost.frames import Schema, Source, SparseNumbers, Values, Vectors, Words
from ordboost.threads import run_all

_MOST_ROWS_REMEMBERED = 1 << 19  # more than any pilot has, and a column of so many numbers is only 4 MB


class SparseBins(NamedTuple):
    """The rows that are off a number's usual bin, and their bins."""

    usual: int
    rows: np.ndarray
    bins: np.ndarray


Compact = np.ndarray | SparseBins | Words | Vectors


@dataclass(frozen=True)
class Table:
    """The rows of `sources` one after another. Whatever is not in `stored` is read from them when it is asked for."""

    schema: Schema
    sources: Sequence[Source]
    binning: Mapping[int, ColumnSpec] = field(default_factory=dict)  # of each number field that can be split
    stored: Mapping[Part, Compact] = field(default_factory=dict)
    bundles: dict[BundleSpec, np.ndarray] = field(default_factory=dict)  # the bins of those found in these rows
    _operands: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return sum(source.n_rows for source in self.sources)

    def take(self, rows: np.ndarray) -> Table:
        """Some rows of the first source, in ascending order, with the same bins and codes."""
        places = places_among(rows, self.n_rows)

        def taken(values: Compact) -> Compact:
            if not isinstance(values, SparseBins):
                return values.take(rows)
            moved = places.take(values.rows)
            return SparseBins(values.usual, moved[moved >= 0], values.bins[moved >= 0])

        bundled = {member.feature for spec in self.bundles for member in spec.members}  # seldom asked for alone
        stored = {part: taken(values) for part, values in self.stored.items() if part not in bundled}
        bundles = {spec: bins.take(rows) for spec, bins in self.bundles.items()}
        return Table(self.schema, [self.sources[0].take(rows)], self.binning, stored, bundles)

    def storing(self, parts: Iterable[Part], n_threads: int = 1) -> Table:
        """The same table with just these parts at hand."""
        parts = list(dict.fromkeys(parts))
        return replace(self, stored=dict(zip(parts, run_all(self.compact, parts, n_threads), strict=True)), bundles={})

    def with_levels(self, more: Sequence[Mapping[int, Any]]) -> Table:
        """Add these levels, by field. The fields that gain any are read again."""
        known = {index: self.schema.fields[index].known_levels for levels in more for index in levels}
        merged = {index: [levels[index] for levels in (known, *more) if index in levels] for index in known}
        stored = {part: values for part, values in self.stored.items() if part not in known}
        return replace(self, schema=self.schema.with_levels(merged), stored=stored)

    def radix(self, part: Part) -> int:
        return part.n_bins if isinstance(part, Binned) else self.schema.fields[part].n_levels + 2

    def compact(self, part: Part) -> Any:
        """A field's codes, terms or vectors, or a number's bins."""
        if part in self.stored:
            return self.stored[part]
        if not isinstance(part, Binned):
            values = self._read(part)
            is_code = isinstance(values, np.ndarray)
            return np.asarray(values, np.min_scalar_type(self.radix(part) - 1)) if is_code else values
        fine = None if part.operation or part.fields[0] not in self.binning else self.binning[part.fields[0]].feature
        if isinstance(fine, Binned) and fine in self.stored and np.isin(part.borders, fine.borders).all():
            coarse = np.concatenate([[0], 1 + np.searchsorted(part.borders, fine.borders), [part.n_bins - 1]])
            return coarse.astype(np.uint8).take(self.digits(fine))
        read = self.numbers if part.operation else self._read
        return to_bins(number_of(part, [dense_numbers(read(own)) for own in part.fields]), part.borders)

    def digits(self, part: Part) -> np.ndarray:
        """A part's code or bin in every row."""
        values = self.compact(part)
        if not isinstance(values, SparseBins):
            return values
        bins = np.full(self.n_rows, values.usual, np.uint8)
        bins[values.rows] = values.bins
        return bins

    def sparse_bins(self, spec: ColumnSpec) -> SparseBins:
        assert isinstance(spec.feature, Binned) and spec.usual_bin is not None
        values = self.compact(spec.feature)
        return values if isinstance(values, SparseBins) else sparse_bins(values, spec.usual_bin)

    def numbers(self, index: int) -> np.ndarray:
        """A number field's values, to be crossed with another's."""
        values = self._operands[index] if index in self._operands else dense_numbers(self._read(index))
        return self._operands.setdefault(index, values) if self.n_rows <= _MOST_ROWS_REMEMBERED else values

    def _read(self, index: int) -> Values:
        column = self.schema.fields[index].column
        return joined([self.schema.read_column(source, column, [index])[index] for source in self.sources])


def places_among(rows: np.ndarray, n_rows: int) -> np.ndarray:
    """For each of a table's rows, its place among these, or -1."""
    places = np.full(n_rows, -1, np.int32)
    places[rows] = np.arange(len(rows))
    return places


def sparse_bins(bins: np.ndarray, usual: int) -> SparseBins:
    rows = np.flatnonzero(bins != usual).astype(np.min_scalar_type(-len(bins)))
    return SparseBins(usual, rows, bins[rows])


def dense_numbers(values: Values) -> np.ndarray:
    return values.dense() if isinstance(values, SparseNumbers) else np.asarray(values)


def joined(parts: Sequence[Values]) -> Values:
    """One field's values in the learning rows, then in any eval_set."""
    if len(parts) == 1:
        return parts[0]
    first, second = parts
    if isinstance(first, Words) and isinstance(second, Words):
        return Words.join([first, second])
    if isinstance(first, Vectors) and isinstance(second, Vectors):
        return Vectors(np.concatenate([first.matrix, second.matrix]))
    if isinstance(first, SparseNumbers) and isinstance(second, SparseNumbers):
        rows = np.concatenate([first.rows, first.n_rows + second.rows])
        return SparseNumbers(rows, np.concatenate([first.values, second.values]), first.n_rows + second.n_rows)
    return np.concatenate([dense_numbers(first), dense_numbers(second)])
