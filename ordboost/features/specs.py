"""What a feature is, apart from any rows. A spec stands for one or more byte columns, and the splits that they offer.

Specs compare by identity, so members that share a spec share the work of encoding it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from ordboost.features.definitions import POOLINGS, Binned, Feature, Level, Part, Projection, fields_of
from ordboost.features.linear import Learner
from ordboost.features.oblique import N_BORDERS, N_DIRECTIONS
from ordboost.features.statistics import COUNT_BINS, Grids, level_grids, word_grids

SCORE_BORDERS = np.linspace(-8, 8, 126)  # evenly spaced, so that a linear leaf is linear in the score
Question = tuple[Feature, int, int]  # a split as the fitted model holds it: is the feature's bin within [low, high]?


@dataclass(frozen=True)
class Splits:
    """Each candidate asks whether the bin is within [low, high]."""

    low: np.ndarray
    high: np.ndarray
    n_bins: int
    sign: int = 0  # a monotone constraint on the column
    sloped: bool = False
    has_missing: bool = False
    is_ordinal: bool = False  # neighbouring bins are alike

    def signs(self) -> np.ndarray:
        """Which way the rows inside must lie. A range from bin 1 holds the low values, and any other the high ones."""
        if not self.sign:
            return np.zeros(len(self.low))
        present = (self.low == 1) & (self.high == self.n_bins - 1)
        return np.where(present, 0, np.where(self.low == 1, -self.sign, self.sign))


@cache
def thresholds(n_bins: int, gap_bin: int = 1, sign: int = 0) -> tuple[Splits]:
    """Every border. Each question is about the side that `gap_bin` is not on, so a gap goes where that bin does.

    With bin 0, which is that of gaps in training, they may go to either side, or alone.
    """
    above, up_to = np.arange(max(gap_bin, 1) + 1, n_bins), np.arange(1, gap_bin or n_bins)
    low, high = np.append(above, np.ones_like(up_to)), np.append(np.full_like(above, n_bins - 1), up_to)
    return (Splits(low, high, n_bins, sign, sloped=n_bins > 8 and not sign, has_missing=not gap_bin, is_ordinal=True),)


@dataclass(frozen=True, eq=False)
class ColumnSpec:
    """A column that owes nothing to the labels: a binned number or cross, or the codes of few levels."""

    feature: Binned | Level
    splits: tuple[Splits, ...]
    usual_bin: int | None = None  # of a sparse number: the bin that most rows are in

    @property
    def fields(self) -> tuple[int, ...]:
        return self.feature.fields


@dataclass(frozen=True, eq=False)
class BundleSpec:
    """Sparse numbers in one column. Bin 0 means that all are on their usual bins; each one's other bins follow."""

    members: tuple[ColumnSpec, ...]
    places: tuple[np.ndarray, ...]  # for each member, the bundle's bin for each of its own
    questions: Mapping[tuple[int, int], Question]
    splits: tuple[Splits, ...]


@dataclass(frozen=True, eq=False)
class KeySpec:
    """Ordered target statistics of a level or a combination: a column for each grid, then any count."""

    parts: tuple[Part, ...]
    grids: Grids
    splits: tuple[Splits, ...]

    @classmethod
    def of(cls, parts: tuple[Part, ...], priors: np.ndarray, counted: bool) -> KeySpec:
        grids = level_grids(priors)
        sizes = [int(bins[-1]) + 1 for bins in grids.bins] + [COUNT_BINS] * counted
        return cls(parts, grids, tuple(thresholds(n_bins)[0] for n_bins in sizes))

    @property
    def counted(self) -> bool:
        return len(self.splits) > len(self.grids)

    @property
    def fields(self) -> tuple[int, ...]:
        return fields_of(self.parts)


@dataclass(frozen=True, eq=False)
class WordSpec:
    """Ordered target statistics of each word, pooled over a row's words: a column for each grid and pooling."""

    field: int
    grids: Grids
    splits: tuple[Splits, ...]

    @classmethod
    def of(cls, field: int, priors: np.ndarray) -> WordSpec:
        return cls(field, word_grids(priors), thresholds(64) * (len(priors) * len(POOLINGS)))

    @property
    def fields(self) -> tuple[int, ...]:
        return (self.field,)


@dataclass(frozen=True, eq=False)
class LinearSpec:
    """Ordered scores of a linear model of terms or of a vector: a column for each of the statistics' targets."""

    field: int
    learner: Learner
    splits: tuple[Splits, ...]

    @classmethod
    def of(cls, field: int, learner: Learner) -> LinearSpec:
        return cls(field, learner, thresholds(len(SCORE_BORDERS) + 2) * len(learner.priors))

    @property
    def fields(self) -> tuple[int, ...]:
        return (self.field,)


@dataclass(frozen=True, eq=False)
class FixedSpec:
    """Projections of one field that owe nothing to the labels: a column for each."""

    field: int
    projections: tuple[Projection, ...]
    splits: tuple[Splits, ...]

    @classmethod
    def of(cls, field: int, projections: Sequence[Projection]) -> FixedSpec:
        return cls(field, tuple(projections), tuple(thresholds(own.n_bins)[0] for own in projections))

    @property
    def fields(self) -> tuple[int, ...]:
        return (self.field,)


@dataclass(frozen=True)
class ObliqueSpec:
    """Weighted sums of some numbers, learnt from one member's first body. No tail row's label has a part in them.

    This spec compares by value, and so stays the same from one trial of a member to the next.
    """

    fields: tuple[int, ...]
    seed: int = 0
    splits: tuple[Splits, ...] = field(default=thresholds(N_BORDERS + 2, N_BORDERS // 2) * N_DIRECTIONS, compare=False)


@dataclass(frozen=True, eq=False)
class EffectSpec:
    """A key that offers no column, and only has effects: one for each level and each bin of its last part."""

    parts: tuple[Part, ...]
    n_periods: int = 0  # where the bins are periods through which the effects drift, those of the training span
    splits: tuple[Splits, ...] = ()

    @property
    def fields(self) -> tuple[int, ...]:
        return fields_of(self.parts)


FeatureSpec = ColumnSpec | BundleSpec | KeySpec | WordSpec | LinearSpec | FixedSpec | ObliqueSpec | EffectSpec


def columns_of(specs: Iterable[FeatureSpec]) -> list[tuple[FeatureSpec, int]]:
    """Each byte column's spec, and its place among that spec's columns."""
    return [(spec, place) for spec in specs for place in range(len(spec.splits))]


def fields_asked(spec: FeatureSpec, low: int, high: int) -> tuple[int, ...]:
    """The fields that a split depends on."""
    return spec.questions[low, high][0].fields if isinstance(spec, BundleSpec) else spec.fields
