"""The byte columns of a fit. An ingredient fills its columns for any order of rows, and names what a split means."""

from typing import Protocol

import numpy as np
import pandas as pd

from ordboost.features.candidates import Splits, thresholds
from ordboost.features.definitions import (
    POOLINGS,
    Binned,
    Feature,
    Key,
    Level,
    Part,
    Statistic,
    WordStatistic,
    fields_of,
)
from ordboost.features.order import Order
from ordboost.features.statistics import COUNT_BINS, Signal, count_bins, level_measures, word_measures
from ordboost.frames import Words
from ordboost.frames.lazy import lazy
from ordboost.kernels.binning import take_bins
from ordboost.kernels.statistics import pool_words


class Ingredient(Protocol):
    @property
    def splits(self) -> list[Splits]:
        """What each of its columns offers."""

    def fill(self, order: Order, targets: np.ndarray, out: np.ndarray) -> None:
        """Write the columns for `order`, given the signal's targets in that order."""

    def release(self) -> None:
        """Let go of what only `fill` needs."""

    def question(self, column: int, low: int, high: int) -> tuple[Feature, int, int]:
        """The fitted model's form of a split."""

    def fields_asked(self, low: int, high: int) -> tuple[int, ...]:
        """The fields that a split depends on."""


class Fixed:
    """A column that does not depend on the order: a binned number, or the codes of few levels."""

    def __init__(self, feature: Binned | Level, bins: np.ndarray, splits: Splits) -> None:
        self.feature, self.bins, self.splits = feature, bins, [splits]

    def fill(self, order: Order, targets: np.ndarray, out: np.ndarray) -> None:
        take_bins(self.bins, order.rows, out[0])

    def release(self) -> None:
        del self.bins

    def question(self, column: int, low: int, high: int) -> tuple[Feature, int, int]:
        return self.feature, low, high

    def fields_asked(self, low: int, high: int) -> tuple[int, ...]:
        return self.feature.fields


def key_numbers(digits: list[np.ndarray], radices: tuple[int, ...]) -> np.ndarray:
    numbers = digits[0].astype(np.int64)
    for digit, radix in zip(digits[1:], radices[1:], strict=True):
        numbers *= radix
        numbers += digit
    return numbers


def dense_codes(digits: list[np.ndarray], radices: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of digits from zero. Return each row's code, and each code's key number."""
    size = int(np.prod(radices))
    if len(digits) == 1:
        return digits[0], np.arange(size)
    numbers = key_numbers(digits, radices)
    codes, cells = (numbers, np.arange(size)) if size <= len(numbers) else pd.factorize(numbers)
    return codes.astype(np.min_scalar_type(len(cells))), cells


class KeyStatistics:
    """Ordered statistics, and a count, of a level or a combination."""

    def __init__(self, parts: tuple[Part, ...], radices: tuple[int, ...], digits: list[np.ndarray], signal: Signal):
        self.parts, self.radices, self.signal = parts, radices, signal
        self.fields = fields_of(parts)
        self.codes, self.cells = signal.agreed(*dense_codes(digits, radices))
        self.measures = level_measures(signal.priors)
        self.splits = [thresholds(int(grid[-1]) + 1) for grid in self.measures.grids]
        if signal.counted:
            self.splits.append(thresholds(COUNT_BINS))

    @lazy
    def counts(self) -> np.ndarray:
        return self.signal.counts(self.codes, len(self.cells))

    def sums(self) -> np.ndarray:
        return self.signal.sums(self.codes, len(self.cells))

    def fill(self, order: Order, targets: np.ndarray, out: np.ndarray) -> None:
        codes = self.codes[order.rows].astype(np.int32, copy=False)
        out[: len(self.measures)] = self.signal.ordered(self.measures, codes, len(self.cells), targets, order)
        if self.signal.counted:
            self.fill_counts(order, codes, out[-1])

    def release(self) -> None:
        if self.features:  # worked out while the codes are still here
            del self.codes

    def fill_counts(self, order: Order, codes: np.ndarray, out: np.ndarray) -> None:
        """A new row does not count itself, so neither does a learning row."""
        take_bins(count_bins(self.counts - 1), codes, out)
        if self.signal.n_learning < len(self.codes):
            outside = order.rows >= self.signal.n_learning
            out[outside] = count_bins(self.counts[codes[outside]])

    @lazy
    def features(self) -> list[Statistic]:
        sums = self.sums()
        seen = np.flatnonzero(sums[:, 0])
        seen = seen[np.argsort(self.cells[seen])]
        key = Key(self.parts, self.radices, self.cells[seen])
        tables = list(self.measures.of_levels(np.vstack([sums[seen], self.signal.empty_sums(1)])))
        if self.signal.counted:
            tables.append(count_bins(np.append(self.counts[seen], 0)))
        return [Statistic(key, measure, table) for measure, table in enumerate(tables)]

    def question(self, column: int, low: int, high: int) -> tuple[Feature, int, int]:
        return self.features[column], low, high

    def fields_asked(self, low: int, high: int) -> tuple[int, ...]:
        return self.fields


class WordStatistics:
    """Ordered statistics of each word, pooled over a row's words."""

    def __init__(self, field: int, words: Words, n_words: int, signal: Signal) -> None:
        self.field, self.words, self.n_words, self.signal = field, words, n_words, signal
        self.measures = word_measures(signal.priors)
        self.splits = [thresholds(64)] * (len(self.measures) * len(POOLINGS))

    def sums(self) -> np.ndarray:
        lengths = np.diff(self.words.starts)
        return self.signal.sums(self.words.ids, self.n_words, np.repeat(np.arange(len(lengths)), lengths))

    def fill(self, order: Order, targets: np.ndarray, out: np.ndarray) -> None:
        lengths = np.diff(self.words.starts)[order.rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        places = np.repeat(np.arange(len(lengths)), lengths)
        ids = self.words.ids[np.arange(starts[-1]) + (self.words.starts[order.rows] - starts[:-1])[places]]
        scores = self.signal.ordered(self.measures, ids, self.n_words, targets[places], order.of_items(starts))
        pooled = np.empty((len(POOLINGS), len(lengths)), np.uint8)
        for measure, own in enumerate(scores.view(np.int8)):
            pool_words(starts, own, pooled)
            out[measure * len(POOLINGS) : (measure + 1) * len(POOLINGS)] = pooled

    def release(self) -> None:
        """The words belong to the table."""

    @lazy
    def features(self) -> list[WordStatistic]:
        tables = self.measures.of_levels(self.sums()).view(np.int8)
        return [
            WordStatistic(self.field, measure, pooling, table)
            for measure, table in enumerate(tables)
            for pooling in POOLINGS
        ]

    def question(self, column: int, low: int, high: int) -> tuple[Feature, int, int]:
        return self.features[column], low, high

    def fields_asked(self, low: int, high: int) -> tuple[int, ...]:
        return (self.field,)
