"""Target statistics: shrunken means of the target by level, on a coarse grid."""

from dataclasses import dataclass

import numpy as np

from ordboost.features.definitions import POOLINGS
from ordboost.features.linear import Learner
from ordboost.features.order import Order
from ordboost.frames import Words
from ordboost.kernels.online import Design
from ordboost.kernels.statistics import GRID_STEPS, add_targets, ordered_bins, ordered_word_bins

COUNT_BINS = 24
_MOST_PASSES, _ROWS_OF_PASSES = 4, 400_000  # their mean is 0.5% better than one pass, and less so on many rows
_NO_BLOCKS = np.zeros(0, np.bool_)


@dataclass(frozen=True)
class Grids:
    """Some ways to turn a level's sums of weight and weighted targets into a bin."""

    priors: np.ndarray  # float64 (grids, 3): target, prior, the prior's weight
    bins: np.ndarray  # uint8 (grids, GRID_STEPS)

    def __len__(self) -> int:
        return len(self.priors)

    def ordered(
        self, codes: np.ndarray, targets: np.ndarray, opens_block: np.ndarray, n_learning: int, sums: np.ndarray
    ) -> np.ndarray:
        """Each row's bins from earlier blocks alone, on top of `sums`, which is used up."""
        bins = np.empty((len(self), len(codes)), np.uint8)
        ordered_bins(codes, targets, opens_block, n_learning, self.priors, self.bins, sums, bins)
        return bins

    def pooled(
        self, words: Words, rows: np.ndarray, targets: np.ndarray, opens_block: np.ndarray, sums: np.ndarray
    ) -> np.ndarray:
        """The bins of these rows, for each grid and pooling. `sums` takes in the first, which have `targets`."""
        bins = np.empty((len(self) * len(POOLINGS), len(rows)), np.uint8)
        ordered_word_bins(*words, rows.astype(np.int32), opens_block, targets, self.priors, self.bins, sums, bins)
        return bins

    def of_codes(self, codes: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Each row's bins from `sums` alone."""
        return self.ordered(codes, np.zeros((0, 0), np.float32), _NO_BLOCKS, 0, sums)

    def of_levels(self, sums: np.ndarray) -> np.ndarray:
        return self.of_codes(np.arange(len(sums), dtype=np.int32), sums)


def _grid(steps: int) -> np.ndarray:
    """Bins from 1, narrower towards 0 and 1 just as a mean's standard error is, so rare classes keep their detail."""
    means = (np.arange(GRID_STEPS) + 0.5) / GRID_STEPS
    return (1 + np.arcsin(np.sqrt(means)) / (np.pi / 2) * steps).astype(np.uint8)


def level_grids(priors: np.ndarray) -> Grids:
    """One target gets a low and a high prior, whose gap shows how rare a level is. Several get one each."""
    if len(priors) == 1:
        odds = priors[0] / (1 - priors[0]) * np.exp([-1.5, 1.5])
        table = [(0, prior, 1.0) for prior in odds / (1 + odds)]
    else:
        table = [(target, prior, 2.0) for target, prior in enumerate(priors)]
    return Grids(np.array(table, np.float64), np.tile(_grid(30), (len(table), 1)))


def word_grids(priors: np.ndarray) -> Grids:
    """Signed scores, zero at the prior, so that a word with no history says nothing."""
    grid = _grid(40).astype(np.int8)
    bins = grid - grid[(priors * GRID_STEPS).astype(int), None]
    return Grids(np.array([(target, prior, 4.0) for target, prior in enumerate(priors)]), bins.view(np.uint8))


def sums_by_word(words: Words, n_words: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums, no_grids = np.zeros((n_words, values.shape[1])), Grids(np.zeros((0, 3)), np.zeros((0, 0), np.uint8))
    no_grids.pooled(words, rows, values[rows], np.zeros(len(rows), np.bool_), sums)
    return sums


def count_bins(counts: np.ndarray) -> np.ndarray:
    return np.minimum(1 + 2 * np.log2(np.maximum(counts, 0) + 1), COUNT_BINS - 1).astype(np.uint8)


@dataclass(frozen=True)
class StatisticTargets:
    """What the statistics average. Rows past `n_learning`, an eval_set's, never count."""

    values: np.ndarray  # float32 (rows, 1 + targets): the weight, then the weighted targets, each within [0, 1]
    n_learning: int

    def empty_sums(self, n_levels: int) -> np.ndarray:
        return np.zeros((n_levels, self.values.shape[1]))

    def ordered(self, grids: Grids, codes: np.ndarray, n_levels: int, values: np.ndarray, order: Order) -> np.ndarray:
        """Each place's bins from earlier blocks alone. `codes` and `values` are in the order already."""
        return grids.ordered(codes, values, order.opens_block, order.n_training, self.empty_sums(n_levels))

    def ordered_words(self, grids: Grids, words: Words, n_words: int, order: Order) -> np.ndarray:
        """Each place's pooled bins from earlier blocks alone."""
        values = self.values[order.rows[: order.n_training]]
        return grids.pooled(words, order.rows, values, order.opens_block, self.empty_sums(n_words))

    def word_sums(self, words: Words, n_words: int) -> np.ndarray:
        return sums_by_word(words, n_words, np.arange(self.n_learning), self.values)

    def ordered_scores(self, learner: Learner, design: Design, order: Order) -> np.ndarray:
        """Each place's scores from earlier blocks alone: (targets, places)."""
        values = self.values[order.rows[: order.n_training]]
        return learner.run(learner.start(), design, order.rows, values, order.opens_block)

    def learnt_weights(self, learner: Learner, design: Design) -> np.ndarray:
        """The mean of a few passes over all learning rows: (targets, inputs)."""
        rng, passes = np.random.default_rng(0), []
        for _ in range(np.clip(_ROWS_OF_PASSES // self.n_learning, 1, _MOST_PASSES)):
            state, rows = learner.start(), rng.permutation(self.n_learning)
            learner.run(state, design, rows, self.values[rows])
            passes.append(state[:, 0])
        return np.mean(passes, axis=0)

    def drawn(self, rows: np.ndarray, most: int) -> np.ndarray:
        """This place's part of a random sample of about so many rows at most."""
        return rows[np.random.default_rng(0).random(len(rows)) * len(rows) <= most]

    def joined(self, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each array with its like from any other place that has rows."""
        return arrays

    def anywhere(self, holds: bool) -> bool:
        """Whether something holds here, or in any other place that has rows."""
        return holds

    def renumbered(self, codes: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A key's codes and cells, numbered alike wherever there are rows. Here, these are all the rows."""
        return codes, cells

    def counts(self, codes: np.ndarray, n_levels: int) -> np.ndarray:
        counts = np.zeros(n_levels, np.int64)
        np.add.at(counts, codes[: self.n_learning], 1)  # bincount would first widen every code to 64 bits
        return counts

    def sums(self, codes: np.ndarray, n_levels: int) -> np.ndarray:
        """Sums by level over all learning rows."""
        sums = self.empty_sums(n_levels)
        add_targets(codes[: self.n_learning].astype(np.int32), self.values, sums)
        return sums
