"""Encode a spec on rows: the one way in which a fit, a warm start and a Dask worker get their byte columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ordboost.features.bins import to_bins
from ordboost.features.definitions import (
    EFFECT,
    POOLINGS,
    Binned,
    Feature,
    Key,
    Level,
    Part,
    Projection,
    Statistic,
    WordStatistic,
    projections_alike,
)
from ordboost.features.linear import project
from ordboost.features.oblique import MOST_ROWS, learn_sums
from ordboost.features.operations import number_of
from ordboost.features.order import Order
from ordboost.features.specs import (
    SCORE_BORDERS,
    BundleSpec,
    ColumnSpec,
    EffectSpec,
    FeatureSpec,
    FixedSpec,
    KeySpec,
    LinearSpec,
    ObliqueSpec,
    WordSpec,
)
from ordboost.features.statistics import StatisticTargets, count_bins
from ordboost.features.table import Table
from ordboost.frames import Vectors, Words
from ordboost.frames.lazy import lazy
from ordboost.kernels.binning import take_bins


def encoder_for(spec: FeatureSpec, table: Table, targets: StatisticTargets) -> Encoder:
    if isinstance(spec, KeySpec):
        return KeyEncoder(spec, table, targets)
    if isinstance(spec, EffectSpec):
        return CellEncoder(spec, table, targets)
    if isinstance(spec, WordSpec):
        return WordEncoder(spec, table, targets)
    if isinstance(spec, LinearSpec):
        return LinearEncoder(spec, table, targets)
    if isinstance(spec, FixedSpec):
        return FixedEncoder(spec, table)
    if isinstance(spec, ObliqueSpec):
        return ObliqueEncoder(spec, table, targets)
    if isinstance(spec, ColumnSpec):
        digits = table.digits(*parts_of(spec))
        return Encoder(digits if digits.dtype == np.uint8 else digits.clip(max=255).astype(np.uint8))
    if spec in table.bundles:
        return Encoder(table.bundles[spec])
    bins = np.zeros(table.n_rows, np.uint8)
    for member, places in zip(spec.members, spec.places, strict=True):
        values = table.sparse_bins(member)
        bins[values.rows] = places[values.bins]
    return Encoder(bins)


def parts_of(spec: FeatureSpec) -> tuple[Part, ...]:
    """What encoding the spec asks of a table."""
    if isinstance(spec, BundleSpec):
        return tuple(part for member in spec.members for part in parts_of(member))
    if isinstance(spec, ObliqueSpec):
        return ()  # but its numbers, which no table stores
    if isinstance(spec, ColumnSpec):
        return spec.fields if isinstance(spec.feature, Level) else (spec.feature,)
    return spec.parts if isinstance(spec, KeySpec | EffectSpec) else spec.fields


class Encoder:
    """A spec on some rows. This one serves a column that is the same in any order."""

    def __init__(self, codes: np.ndarray) -> None:
        self.codes = codes

    def fill(self, order: Order, values: np.ndarray, out: np.ndarray) -> None:
        """Write the spec's columns for `order`, given the statistics' targets in that order."""
        take_bins(self.codes, order.rows, out[0])

    def statistics(self) -> list[Feature]:
        """Each column as a fitted model holds it, learnt from all the learning rows; none if the spec says it all."""
        return []


def dense_codes(digits: list[np.ndarray], radices: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of digits from zero. Return each row's code, and each code's key number."""
    size = int(np.prod(radices))
    if len(digits) == 1:
        return digits[0], np.arange(size)
    numbers = digits[0].astype(np.int64)
    for digit, radix in zip(digits[1:], radices[1:], strict=True):
        numbers *= radix
        numbers += digit
    codes, cells = (numbers, np.arange(size)) if size <= len(numbers) else pd.factorize(numbers)
    return codes.astype(np.min_scalar_type(len(cells))), cells


class KeyEncoder(Encoder):
    def __init__(self, spec: KeySpec, table: Table, targets: StatisticTargets) -> None:
        self.spec, self.targets, self.radices = spec, targets, tuple(map(table.radix, spec.parts))
        self.codes, self.cells = targets.renumbered(*dense_codes(list(map(table.digits, spec.parts)), self.radices))
        self.counts = targets.counts(self.codes, len(self.cells))

    def fill(self, order: Order, values: np.ndarray, out: np.ndarray) -> None:
        grids, codes = self.spec.grids, self.codes[order.rows].astype(np.int32, copy=False)
        out[: len(grids)] = self.targets.ordered(grids, codes, len(self.cells), values, order)
        if self.spec.counted:  # a new row does not count itself, so neither does a learning row
            take_bins(count_bins(self.counts - 1), codes, out[-1])
            if self.targets.n_learning < len(self.codes):
                outside = order.rows >= self.targets.n_learning
                out[-1, outside] = count_bins(self.counts[codes[outside]])

    @lazy
    def seen(self) -> np.ndarray:
        """The codes that learning rows have, in the order of their cells."""
        seen = np.flatnonzero(self.counts)
        return seen[np.argsort(self.cells[seen])]

    def statistics(self) -> list[Feature]:
        sums, seen = self.targets.sums(self.codes, len(self.cells)), self.seen
        key = Key(self.spec.parts, self.radices, self.cells[seen])
        tables = list(self.spec.grids.of_levels(np.vstack([sums[seen], self.targets.empty_sums(1)])))
        if self.spec.counted:
            tables.append(count_bins(np.append(self.counts[seen], 0)))
        return [Statistic(key, measure, table) for measure, table in enumerate(tables)]


class CellEncoder(Encoder):
    def __init__(self, spec: EffectSpec, table: Table, targets: StatisticTargets) -> None:
        radices = tuple(map(table.radix, spec.parts))
        self.cells = np.arange(np.prod(radices))
        self.codes = np.ravel_multi_index(list(map(table.digits, spec.parts)), radices).astype(np.int32)
        has_rows = targets.counts(self.codes, len(self.cells)).reshape(-1, radices[-1]).any(axis=1)
        self.seen = np.flatnonzero(has_rows.repeat(radices[-1]))  # a level's later periods have no rows, but effects
        self.key = Key(spec.parts, radices, self.seen)

    def fill(self, order: Order, values: np.ndarray, out: np.ndarray) -> None:
        """There is no column."""

    def statistics(self) -> list[Feature]:
        return [Statistic(self.key, EFFECT, np.zeros(len(self.seen) + 1, np.uint8))]


class WordEncoder(Encoder):
    def __init__(self, spec: WordSpec, table: Table, targets: StatisticTargets) -> None:
        self.spec, self.targets, self.n_words = spec, targets, table.schema.fields[spec.field].n_levels
        self.words = table.compact(spec.field)

    def fill(self, order: Order, values: np.ndarray, out: np.ndarray) -> None:
        out[:] = self.targets.ordered_words(self.spec.grids, self.words, self.n_words, order)

    def statistics(self) -> list[Feature]:
        tables = self.spec.grids.of_levels(self.targets.word_sums(self.words, self.n_words)).view(np.int8)
        return [
            WordStatistic(self.spec.field, measure, pooling, table)
            for measure, table in enumerate(tables)
            for pooling in POOLINGS
        ]


def _projected_bins(projections: Sequence[Projection], rows: Words | Vectors) -> list[np.ndarray]:
    [(_, weights)] = projections_alike(projections)
    numbers = project(rows, weights, projections[0].centre, projections[0].damped)
    return [to_bins(column, own.borders) for column, own in zip(numbers.T, projections, strict=True)]


class LinearEncoder(Encoder):
    def __init__(self, spec: LinearSpec, table: Table, targets: StatisticTargets) -> None:
        self.spec, self.targets, rows = spec, targets, table.compact(spec.field)
        self.design = spec.learner.inputs.design(rows)
        self.evaluated = rows.take(np.arange(targets.n_learning, table.n_rows))

    def fill(self, order: Order, values: np.ndarray, out: np.ndarray) -> None:
        for column, scores in zip(out, self.targets.ordered_scores(self.spec.learner, self.design, order), strict=True):
            column[:] = to_bins(scores, SCORE_BORDERS)
        outside = np.flatnonzero(order.rows >= self.targets.n_learning)
        if self.targets.anywhere(len(outside) > 0):  # an eval_set's score is that of the saved model
            out[:, outside] = _projected_bins(
                self.projections, self.evaluated.take(order.rows[outside] - self.targets.n_learning)
            )

    @lazy
    def projections(self) -> list[Projection]:
        inputs = self.spec.learner.inputs
        return [
            Projection(self.spec.field, measure, inputs.weights(means), inputs.centre, inputs.damped, SCORE_BORDERS)
            for measure, means in enumerate(self.targets.learnt_weights(self.spec.learner, self.design))
        ]

    def statistics(self) -> list[Feature]:
        return list(self.projections)


class FixedEncoder(Encoder):
    def __init__(self, spec: FixedSpec, table: Table) -> None:
        self.spec, self.bins = spec, _projected_bins(spec.projections, table.compact(spec.field))

    def fill(self, order: Order, values: np.ndarray, out: np.ndarray) -> None:
        for bins, column in zip(self.bins, out, strict=True):
            take_bins(bins, order.rows, column)

    def statistics(self) -> list[Feature]:
        return list(self.spec.projections)


class ObliqueEncoder(Encoder):
    def __init__(self, spec: ObliqueSpec, table: Table, targets: StatisticTargets) -> None:
        self.spec, self.table, self.targets, self.sums = spec, table.storing([]), targets, list[Binned]()
        self._learnt_in: Order | None = None

    def fill(self, order: Order, values: np.ndarray, out: np.ndarray) -> None:
        numbers = {field: self.table.numbers(field) for field in self.spec.fields}
        if order is not self._learnt_in:
            rows = self.targets.drawn(order.rows[: order.cuts[0]], MOST_ROWS)
            inputs = np.stack([own[rows] for own in numbers.values()], axis=1, dtype=np.float64)
            inputs, targets = self.targets.joined(inputs, self.targets.values[rows])
            self.sums, self._learnt_in = learn_sums(self.spec.fields, inputs, targets, self.spec.seed), order
        for own, column in zip(self.sums, out, strict=True):
            take_bins(
                to_bins(number_of(own, [numbers[field] for field in own.fields]), own.borders), order.rows, column
            )

    def statistics(self) -> list[Feature]:
        return list(self.sums)
