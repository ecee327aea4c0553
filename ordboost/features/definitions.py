"""Features as a fitted model holds them. Each gives a row one byte, its bin, from some of the schema's fields."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

OPERATIONS, WEIGHTED_SUM = ("+", "-", "*", "/"), "sum"
POOLINGS = ("sum", "lowest", "highest")
EFFECT, GATE = -1, -2  # in place of a statistic's measure: a digit of the levels' effects, or whether a level is new
USUAL_SIDE, NEW_SIDE = 1, 2  # a gate's bins: for rows like the training rows, and for a later date or a new customer
UNLEARNT = -1  # in place of a projection's measure: its weights owe nothing to the labels


@dataclass(frozen=True, eq=False)
class Binned:
    """A number, or an operation on several: bin 0 where it is missing, else 1 + the number of borders below it."""

    fields: tuple[int, ...]
    borders: np.ndarray  # float64, increasing
    operation: str = ""
    centres: Sequence[float] | np.ndarray = ()  # each operand's usual value, or NaN if it is not known
    weights: Sequence[float] | np.ndarray = ()  # of the operands less their centres, in a sum. A gap adds nothing

    @property
    def n_bins(self) -> int:
        return len(self.borders) + 2


@dataclass(frozen=True, eq=False)
class Level:
    """A code field of few levels: the bin is the code, up to 255."""

    field: int

    @property
    def fields(self) -> tuple[int, ...]:
        return (self.field,)


Part = int | Binned  # a code field, or a coarsely binned number


def fields_of(parts: Sequence[Part]) -> tuple[int, ...]:
    return tuple(field for part in parts for field in (part.fields if isinstance(part, Binned) else (part,)))


@dataclass(frozen=True, eq=False)
class Key:
    """A level or a combination, as one number: the parts' codes or bins are its digits, first part highest."""

    parts: tuple[Part, ...]
    radices: tuple[int, ...]  # n_levels + 2 for a code field, n_bins for a number
    cells: np.ndarray  # int64, increasing: the numbers that have a row in the tables


@dataclass(frozen=True, eq=False)
class Statistic:
    """A binned target statistic or count of a key, over all training rows."""

    key: Key
    measure: int  # which of the fit's statistics it is
    bins: np.ndarray  # uint8: one for each of the key's cells, then one for any other

    @property
    def fields(self) -> tuple[int, ...]:
        return fields_of(self.key.parts)


@dataclass(frozen=True, eq=False)
class WordStatistic:
    """The bin is 32 + the pooled scores of a row's words and a zero, clipped to [-31, 31]."""

    field: int
    measure: int
    pooling: str
    scores: np.ndarray  # int8, one for each word of the vocabulary

    @property
    def fields(self) -> tuple[int, ...]:
        return (self.field,)


@dataclass(frozen=True, eq=False)
class Projection:
    """The sum of the weights of a row's terms, or the weighted sum of its vector less a centre, binned as a number."""

    field: int
    measure: int  # which of the statistics' targets it predicts
    weights: np.ndarray  # float32, one for each term or each number of the vector
    centre: np.ndarray  # float32, and empty for terms. A gap in a vector is at the centre
    damped: bool  # the sum is divided by the square root of the number of terms
    borders: np.ndarray  # float64, increasing

    @property
    def fields(self) -> tuple[int, ...]:
        return (self.field,)

    @property
    def n_bins(self) -> int:
        return len(self.borders) + 2


Feature = Binned | Level | Statistic | WordStatistic | Projection


def projections_alike(features: Iterable[Feature]) -> list[tuple[list[Projection], np.ndarray]]:
    """The projections that can be computed together, each group with its weights as float64 (inputs, projections)."""
    groups: dict[tuple[int, bool, bytes], list[Projection]] = {}
    for feature in features:
        if isinstance(feature, Projection):
            groups.setdefault((feature.field, feature.damped, feature.centre.tobytes()), []).append(feature)
    return [(own, np.stack([one.weights for one in own], axis=1, dtype=np.float64)) for own in groups.values()]


def statistics_by_key(features: Iterable[Feature]) -> dict[Key, list[Statistic]]:
    by_key: dict[Key, list[Statistic]] = {}
    for feature in features:
        if isinstance(feature, Statistic):
            by_key.setdefault(feature.key, []).append(feature)
    return by_key
