"""Target statistics over all shards. A row sees the merged sums of earlier spans, and nothing of its own span.

Earlier rows of its own span and shard would not do: where partitions are sorted by target, they give the label away.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordboost.dask.allreduce import AllReduce
from ordboost.features.linear import Learner
from ordboost.features.order import Order
from ordboost.features.statistics import Grids, StatisticTargets, sums_by_word
from ordboost.frames import Words
from ordboost.kernels.online import Design
from ordboost.kernels.statistics import add_targets

Tally = tuple[np.ndarray, np.ndarray]  # distinct levels, and the sums of their rows' targets
Lesson = tuple[Design, np.ndarray, np.ndarray]  # rows for a linear model to learn, their targets, and a label for each
_MOST_INPUTS = 1 << 26  # that every worker gets: 256 MB, a million short texts or 80,000 vectors of 768 numbers


@dataclass(frozen=True)
class SharedStatisticTargets(StatisticTargets):
    """Every method is a call that all shards make together."""

    workers: AllReduce

    def ordered(self, grids: Grids, codes: np.ndarray, n_levels: int, values: np.ndarray, order: Order) -> np.ndarray:
        tallies = [_tally(codes[span], values[span], n_levels) for span in _spans(order)]
        return self._by_spans(order, tallies, n_levels, lambda span, history: grids.of_codes(codes[span], history))

    def ordered_words(self, grids: Grids, words: Words, n_words: int, order: Order) -> np.ndarray:
        def bins_of(span: slice, history: np.ndarray) -> np.ndarray:
            return grids.pooled(words, order.rows[span], self.values[:0], order.opens_block, history)

        every_word = np.arange(n_words)
        sums = (sums_by_word(words, n_words, order.rows[span], self.values) for span in _spans(order))
        return self._by_spans(order, [_met(every_word, own) for own in sums], n_words, bins_of)

    def _by_spans(
        self, order: Order, tallies: list[Tally], n_levels: int, bins_of: Callable[[slice, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        tallies = self.workers.reduce(
            tallies, lambda shards: [_merged(span, n_levels) for span in zip(*shards, strict=True)]
        )
        bins, history = [], self.empty_sums(n_levels)
        for span, (levels, sums) in zip(_spans(order), tallies, strict=True):
            bins.append(bins_of(span, history))
            add_targets(levels, sums, history)
        return np.hstack([*bins, bins_of(slice(order.n_training, None), history)])

    def ordered_scores(self, learner: Learner, design: Design, order: Order) -> np.ndarray:
        spans, rng = _spans(order), np.random.default_rng(0)
        numbers = np.repeat(np.arange(len(spans)), np.diff(order.spans))
        taught, values, numbers = self._gathered(design, order.rows[: order.n_training], numbers)
        scores, state = [], learner.start()
        for number, span in enumerate([*spans, slice(order.n_training, None)]):
            scores.append(learner.run(state, design, order.rows[span], values[:0]))
            rows = rng.permutation(np.flatnonzero(numbers == number))
            learner.run(state, taught, rows, values[rows])
        return np.hstack(scores)

    def learnt_weights(self, learner: Learner, design: Design) -> np.ndarray:
        rows = np.arange(self.n_learning)
        taught, values, _ = self._gathered(design, rows, rows)
        return StatisticTargets(values, len(values)).learnt_weights(learner, taught)

    def _gathered(self, design: Design, rows: np.ndarray, labels: np.ndarray) -> Lesson:
        """These rows of every shard, or a random sample of them, with their targets and `labels`.

        A model that learns row by row cannot be merged from shards' own, which may each have met only one class.
        """
        [n_inputs] = self.workers.total(np.array([len(design.ids) + design.vectors.size]))
        drawn = np.random.default_rng(self.workers.rank).random(len(rows)) * n_inputs <= _MOST_INPUTS
        return self.workers.reduce((_taken(design, rows[drawn]), self.values[rows[drawn]], labels[drawn]), _joined)

    def drawn(self, rows: np.ndarray, most: int) -> np.ndarray:
        return super().drawn(rows, most * len(rows) // max(self.workers.total(np.array([len(rows)]))[0], 1))

    def joined(self, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        return self.workers.reduce(arrays, lambda shards: tuple(map(np.concatenate, zip(*shards, strict=True))))

    def anywhere(self, holds: bool) -> bool:
        return self.workers.reduce(holds, any)

    def renumbered(self, codes: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return renumbered(self.workers, codes, cells)

    def counts(self, codes: np.ndarray, n_levels: int) -> np.ndarray:
        return self.workers.total(super().counts(codes, n_levels))

    def sums(self, codes: np.ndarray, n_levels: int) -> np.ndarray:
        return self.workers.total(super().sums(codes, n_levels))

    def word_sums(self, words: Words, n_words: int) -> np.ndarray:
        return self.workers.total(super().word_sums(words, n_words))


def _spans(order: Order) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(order.spans)]


def _taken(design: Design, rows: np.ndarray) -> Design:
    if design.vectors.shape[1]:
        return design._replace(vectors=design.vectors[rows])
    return Design(*Words(design.starts, design.ids).take(rows), design.scales[rows], design.vectors)


def _joined(lessons: list[Lesson]) -> Lesson:
    designs, values, labels = zip(*lessons, strict=True)
    words = Words.join([Words(own.starts, own.ids) for own in designs])
    scales, vectors = np.concatenate([own.scales for own in designs]), np.concatenate([own.vectors for own in designs])
    return Design(*words, scales, vectors), np.concatenate(values), np.concatenate(labels)


def renumbered(workers: AllReduce, codes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn codes into this shard's distinct `values` into codes into all shards' values. Return both."""
    union = workers.reduce(values, lambda shards: pd.unique(np.concatenate(shards)))
    return pd.Index(union).get_indexer(pd.Index(values)).astype(np.min_scalar_type(len(union))).take(codes), union


def _tally(codes: np.ndarray, targets: np.ndarray, n_levels: int) -> Tally:
    """Only the levels that occur, so that a tally is never longer than its rows."""
    codes, levels = (codes, np.arange(n_levels)) if n_levels <= 4 * len(codes) else pd.factorize(codes)
    sums = np.zeros((len(levels), targets.shape[1]))
    add_targets(codes.astype(np.int32, copy=False), targets, sums)
    return _met(levels, sums)


def _met(levels: np.ndarray, sums: np.ndarray) -> Tally:
    met = np.flatnonzero(sums[:, 0])
    return levels.take(met).astype(np.int32), sums.take(met, axis=0).astype(np.float32)


def _merged(tallies: tuple[Tally, ...], n_levels: int) -> Tally:
    levels, sums = map(np.concatenate, zip(*tallies, strict=True))
    return _tally(levels, sums, n_levels)
