"""The training table in its compact form: a byte for each number, a code for each level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ordboost.features.bins import find_borders, to_bins
from ordboost.features.bundles import RARE_SHARE, Sparse, bundle
from ordboost.features.candidates import one_hot, thresholds
from ordboost.features.definitions import Binned, Level, Part, operate
from ordboost.features.ingredients import Fixed, Ingredient, KeyStatistics, WordStatistics
from ordboost.features.rereading import names_for, reread
from ordboost.features.statistics import Signal
from ordboost.frames import Column, Field, Schema, Source, SparseNumbers, Values, Words, detect_column
from ordboost.frames.fields import encode
from ordboost.frames.stored import FileSource
from ordboost.memory import require_memory
from ordboost.threads import column_threads, run_all

_MOST_ONE_HOT, _FEWEST_FOR_STATISTICS = 16, 9  # levels; between the two, a code gets both

Compact = Fixed | Sparse | np.ndarray | Words | None  # None for a field that cannot be used


@dataclass
class Table:
    """The rows of `sources` one after another: the learning rows, then those of any eval_set."""

    schema: Schema
    sources: Sequence[Source]
    fields: list[Compact]
    max_bins: int
    constrained: frozenset[int]  # columns under a monotone constraint, which feed nothing but their own bins
    _coarse: dict[int, Binned] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return sum(source.n_rows for source in self.sources)

    def base_ingredients(self, signal: Signal) -> list[Ingredient]:
        """All that needs no evidence: bins, one-hot levels, and the statistics of certain codes and of words."""
        ingredients: list[Ingredient] = []
        for index, (about, values) in enumerate(zip(self.schema.fields, self.fields, strict=True)):
            if isinstance(values, Fixed):
                ingredients.append(values)
            elif isinstance(values, Words):
                ingredients.append(WordStatistics(index, values, about.n_levels, signal))
            elif isinstance(values, np.ndarray) and not about.tentative:
                if about.n_levels <= _MOST_ONE_HOT:
                    present = np.flatnonzero(np.bincount(values[: signal.n_learning]))
                    ingredients.append(Fixed(Level(index), values, one_hot(present, about.n_levels + 2)))
                if about.n_levels >= _FEWEST_FOR_STATISTICS:
                    ingredients.append(self.statistics((index,), signal))
        for packed in bundle([values for values in self.fields if isinstance(values, Sparse)], self.n_rows):
            alone = packed.members[0]
            shared = len(packed.members) > 1
            ingredients.append(packed if shared else Fixed(alone.feature, alone.dense(self.n_rows), alone.splits))
        return ingredients

    def take(self, rows: np.ndarray) -> "Table":
        """Some learning rows, in ascending order, with the same bins and codes."""
        places = np.full(self.n_rows, -1, np.int32)
        places[rows] = np.arange(len(rows))

        def taken(values: Compact) -> Compact:
            if isinstance(values, Fixed):
                return Fixed(values.feature, values.bins[rows], values.splits[0])
            if isinstance(values, Sparse):
                return values.at(places)
            return None if values is None else values.take(rows)

        return replace(self, sources=[self.sources[0].take(rows)], fields=list(map(taken, self.fields)), _coarse={})

    def release_codes(self) -> None:
        """Leave the codes to the ingredients that were made of them."""
        self.fields = [None if isinstance(values, np.ndarray) else values for values in self.fields]

    def with_codes(self, codes: set[int]) -> "Table":
        """The table with these doubtful codes taken as certain, and their columns no longer taken as numbers."""
        columns = {self.schema.fields[index].column for index in codes}
        about = tuple(replace(own, tentative=False) if own.column in columns else own for own in self.schema.fields)
        fields = [
            None if own.column in columns and own.form == "number" else values
            for own, values in zip(about, self.fields, strict=True)
        ]
        return replace(self, schema=replace(self.schema, fields=about), fields=fields)

    def statistics(self, parts: tuple[Part, ...], signal: Signal) -> KeyStatistics:
        return KeyStatistics(parts, tuple(map(self.radix, parts)), list(map(self.digits, parts)), signal)

    def radix(self, part: Part) -> int:
        return part.n_bins if isinstance(part, Binned) else self.schema.fields[part].n_levels + 2

    def digits(self, part: Part) -> np.ndarray:
        """A part's code or bin in every row."""
        if not isinstance(part, Binned):
            return np.asarray(self.fields[part])
        fine, bins = self._binned(part.fields[0])
        coarse_bins = np.concatenate([[0], 1 + np.searchsorted(part.borders, fine.borders), [part.n_bins - 1]])
        return coarse_bins.astype(np.uint8).take(bins)

    def coarse(self, index: int, n_bins: int) -> Binned:
        """A number in a few bins of about equal share, to take part in combinations."""
        if index not in self._coarse:
            fine, bins = self._binned(index)
            shares = np.cumsum(np.bincount(bins[:: len(bins) // 100_000 + 1], minlength=fine.n_bins)[1:])
            cuts = np.searchsorted(shares, shares[-1] * np.arange(1, n_bins) / n_bins)
            cuts = np.unique(np.minimum(cuts, len(fine.borders) - 1))
            few = len(fine.borders) < n_bins
            self._coarse[index] = Binned((index,), fine.borders if few else fine.borders[cuts])
        return self._coarse[index]

    def _binned(self, index: int) -> tuple[Binned, np.ndarray]:
        values = self.fields[index]
        assert isinstance(values, Fixed | Sparse) and isinstance(values.feature, Binned)
        return values.feature, values.bins if isinstance(values, Fixed) else values.dense(self.n_rows)

    def numbers(self, index: int) -> np.ndarray:
        """A number field's values, read again: only their bins are kept."""
        column = self.schema.fields[index].column
        return dense_numbers(
            _joined([self.schema.read_column(source, column, [index])[index] for source in self.sources])
        )

    def cross(self, operation: str, left: int, right: int) -> Fixed:
        values = operate(operation, (self.numbers(left), self.numbers(right)))
        feature = Binned((left, right), find_borders(values[: self.sources[0].n_rows], self.max_bins), operation)
        return _fixed(feature, to_bins(values, feature.borders))

    def rebuild(self, ingredient: Ingredient, signal: Signal) -> Ingredient:
        """A cross or a combination that was made on some of the rows, made anew on all of them."""
        if isinstance(ingredient, KeyStatistics):
            return self.statistics(ingredient.parts, signal)
        assert isinstance(ingredient, Fixed) and isinstance(ingredient.feature, Binned)
        return self.cross(ingredient.feature.operation, *ingredient.feature.fields)


def read_table(
    sources: Sequence[Source],
    names: Sequence[str],
    kinds: Mapping[str, str],
    signs: Mapping[str, int],
    max_bins: int,
    n_threads: int,
    schema: Schema | None = None,
) -> Table:
    """Detect and compact a column at a time, so that the raw table is never in memory whole. Or follow `schema`."""
    learning, detect = sources[0], detect_column if schema is None else partial(reread, schema)
    names = names if schema is None else names_for(schema, learning)
    if isinstance(learning, FileSource):  # any other table is in memory already, and in a larger form
        n_cells = learning.n_rows * sum(kinds.get(name) != "ignore" for name in names)
        require_memory(n_cells, "Reading this table", "Fit on fewer rows or columns, or with ordboost.dask.")

    def read(index: int) -> tuple[Column, list[Field], list[Compact]]:
        name = names[index]
        column, fields, values = detect(name, learning, index, kinds.get(name))
        for other in sources[1:]:
            raw = other.column(name if other.named else other.names[learning.positions[name]])
            more = encode(column, fields, raw) if fields else []
            values = [_joined(both) for both in zip(values, more, strict=True)]
        sign = signs.get(name, 0)
        if sign and fields and column.kind not in ("numeric", "boolean", "duration", "datetime"):
            raise ValueError(
                f"monotone_constraints names {name!r}, which is read as {column.kind} and so has no order."
            )
        compact = [
            None
            if sign and about.part not in ("value", "trend")
            else _compact(own, about, learning.n_rows, max_bins, sign)
            for about, own in zip(fields, values, strict=True)
        ]
        return column, fields, compact

    results = run_all(read, range(len(names)), column_threads(n_threads, learning.n_rows) if _is_dense(learning) else 1)
    fields = [values for result in results for values in result[2]]
    for index, values in enumerate(fields):  # fields get their numbers only now
        if isinstance(values, Fixed | Sparse) and isinstance(values.feature, Binned):
            values.feature = Binned((index,), values.feature.borders)
    constrained = frozenset(index for index, name in enumerate(names) if signs.get(name))
    return Table(Schema.of(results, (schema or learning).named), sources, fields, max_bins, constrained)


def _is_dense(source: Source) -> bool:
    return source.labelled or not isinstance(source.column(source.names[0]), SparseNumbers)


def _compact(values: Values, about: Field, n_learning: int, max_bins: int, sign: int) -> Compact:
    if isinstance(values, Words):
        return values
    if isinstance(values, np.ndarray) and about.form == "code":
        return values.astype(np.min_scalar_type(about.n_levels + 1))
    if isinstance(values, SparseNumbers) and not sign and len(values.rows) <= RARE_SHARE * values.n_rows:
        if len(values.rows) and values.values.min() == values.values.max() > 0:  # an indicator
            feature = Binned((), np.minimum(values.values[:1], 1e308, dtype=np.float64) / 2)
            return _sparse(feature, 1, values.rows, np.full(len(values.rows), 2, np.uint8))
        stored = values.values[: values.rows.searchsorted(n_learning)]
        feature = Binned((), find_borders(stored, max_bins, zeros=n_learning - len(stored)))
        bins, usual = to_bins(values.values, feature.borders), 1 + int(feature.borders.searchsorted(0))
        return _sparse(feature, usual, values.rows[bins != usual], bins[bins != usual])
    numbers = dense_numbers(values)
    feature = Binned((), find_borders(numbers[:n_learning], max_bins))
    bins = to_bins(numbers, feature.borders)
    glimpse = np.bincount(bins[:: len(bins) // 1000 | 1])
    if not sign and feature.n_bins <= 4 and glimpse.max() >= (1 - RARE_SHARE) * glimpse.sum():
        rows = np.flatnonzero(bins != glimpse.argmax()).astype(np.min_scalar_type(-len(bins)))
        return _sparse(feature, int(glimpse.argmax()), rows, bins[rows])
    return _fixed(feature, bins, sign) if len(feature.borders) or not bins.all() else None


def _fixed(feature: Binned, bins: np.ndarray, sign: int = 0) -> Fixed:
    return Fixed(feature, bins, thresholds(feature.n_bins, not bins.all(), sign))


def _sparse(feature: Binned, usual: int, rows: np.ndarray, bins: np.ndarray) -> Sparse | None:
    splits = thresholds(feature.n_bins, usual == 0 or not bins.all())
    return Sparse(feature, splits, usual, rows, bins) if len(rows) and len(splits.low) else None


def dense_numbers(values: Values) -> np.ndarray:
    return values.dense() if isinstance(values, SparseNumbers) else np.asarray(values)


def _joined(parts: Sequence[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    first, second = parts
    if isinstance(first, Words) and isinstance(second, Words):
        starts = np.concatenate([first.starts, first.starts[-1] + second.starts[1:]])
        return Words(starts, np.concatenate([first.ids, second.ids]))
    if isinstance(first, SparseNumbers) and isinstance(second, SparseNumbers):
        rows = np.concatenate([first.rows, first.n_rows + second.rows])
        return SparseNumbers(rows, np.concatenate([first.values, second.values]), first.n_rows + second.n_rows)
    return np.concatenate([dense_numbers(first), dense_numbers(second)])
