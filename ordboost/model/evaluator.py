"""A forest laid out for the evaluator kernels."""

import numpy as np

from ordboost.kernels.evaluator import BATCH, ONE_ROW, sum_trees, sum_vector_trees
from ordboost.kernels.simd import aligned_zeros
from ordboost.model.forest import Forest

_ROWS_AT_ONCE = 2048


class Evaluator:
    def __init__(self, forest: Forest, rows: np.ndarray) -> None:
        """`rows` gives each feature's row in the matrix of bins."""
        self.n_outputs = forest.values.shape[1]
        step = 1 if self.n_outputs == 1 else 8 if self.n_outputs <= 8 else 32
        self._lanes, self._width = (0,) * step, -(-self.n_outputs // step) * step
        slope_rows = np.append(rows, -1)[forest.slope_features]
        self.trees = np.column_stack(
            [forest.first_splits[:-1], forest.depths, forest.first_leaves[:-1], slope_rows, forest.slope_origins]
        ).astype(np.int64)
        self.splits = np.column_stack([rows[forest.splits[:, 0]], forest.splits[:, 1:]]).astype(np.int32)
        self._values = self._padded(forest.values)
        self._slopes = self._padded(forest.slopes) if (slope_rows >= 0).any() else self._values

    def _padded(self, leaves: np.ndarray) -> np.ndarray:
        padded = aligned_zeros((len(leaves) + 32, self._width))
        padded[: len(leaves), : self.n_outputs] = leaves
        return padded

    def sum(self, bins: np.ndarray, n_rows: int, trees: slice | np.ndarray = slice(None)) -> np.ndarray:
        """What some trees add up to: float32 (rows, outputs). `bins` is padded to a multiple of 64 rows."""
        forest = (self.trees[trees], self.splits, self._values, self._slopes)
        if self.n_outputs == 1:
            out = np.zeros(1 if n_rows == 1 else bins.shape[1], np.float32)
            sum_trees(bins, *forest, ONE_ROW if n_rows == 1 else BATCH, out)
            return out[:n_rows, None]
        out = np.zeros((n_rows, self._width), np.float32)
        space = (np.empty(_ROWS_AT_ONCE, np.uint16), np.empty(_ROWS_AT_ONCE, np.float32))
        subtotals = np.zeros((min(n_rows, _ROWS_AT_ONCE), self._width), np.float32)
        sum_vector_trees(bins, *forest, self._lanes, *space, subtotals, out)
        return out[:, : self.n_outputs]
