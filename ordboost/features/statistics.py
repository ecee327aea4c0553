"""Target statistics: shrunken means of the target by level, on a coarse grid."""

from dataclasses import dataclass

import numpy as np

from ordboost.features.order import Order
from ordboost.kernels.statistics import GRID_STEPS, add_targets, ordered_bins

COUNT_BINS = 24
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

    def renumbered(self, codes: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A key's codes and cells, numbered alike wherever there are rows. Here, these are all the rows."""
        return codes, cells

    def counts(self, codes: np.ndarray, n_levels: int) -> np.ndarray:
        counts = np.zeros(n_levels, np.int64)
        np.add.at(counts, codes[: self.n_learning], 1)  # bincount would first widen every code to 64 bits
        return counts

    def sums(self, codes: np.ndarray, n_levels: int, rows: np.ndarray | None = None) -> np.ndarray:
        """Sums by level over all learning rows; `rows` gives each code's row where a row has several."""
        sums = self.empty_sums(n_levels)
        if rows is None:
            add_targets(codes[: self.n_learning].astype(np.int32), self.values, sums)
        else:
            learning = rows < self.n_learning
            add_targets(codes[learning].astype(np.int32), self.values[rows[learning]], sums)
        return sums
