"""A forest laid out for the evaluator kernels."""

import numpy as np

from ordboost.frames.lazy import lazy
from ordboost.kernels.evaluator import (
    BLOCK,
    MOST_PACKED,
    MOST_PAGED,
    RUN,
    TREES_A_SUBTOTAL,
    TREES_AT_ONCE,
    VECTOR_LINE,
    VECTOR_ROWS,
    VECTOR_RUN,
    Leaves,
    one_output,
    paged_splits,
    signed_splits,
    sum_row,
    sum_trees,
    sum_vector_trees,
)
from ordboost.kernels.simd import aligned_empty, aligned_zeros
from ordboost.model.forest import Forest

_Z_A_PASS = 1 << 16  # inputs x rows of one pass over the trees, so that they stay in the cache
_FEWEST_ROWS_A_PASS = 2048  # since each pass reads all the leaves again


class _Trees:
    """Some of an evaluator's trees, as the kernels take them."""

    def __init__(self, trees: np.ndarray, splits: np.ndarray, leaves: Leaves) -> None:
        keys = np.where(trees[:, 3] < 0, -1, trees[:, 3] * 256 + trees[:, 4])
        keys, input_of = np.unique(np.append(keys, -1), return_inverse=True)
        self.inputs, self.splits, self.leaves = np.column_stack(np.divmod(keys, 256)), splits, leaves
        self.trees = np.column_stack([trees[:, :3], input_of[:-1]]).astype(np.int32)

    @lazy
    def paged_splits(self) -> np.ndarray:
        return paged_splits(self.trees, self.splits)

    @lazy
    def last_leaves(self) -> np.ndarray:
        return np.pad((1 << self.trees[:, 1]) - 1, (0, -len(self.trees) % TREES_AT_ONCE)).astype(np.uint16)


class Evaluator:
    def __init__(self, forest: Forest, rows: np.ndarray) -> None:
        """`rows` gives each feature's row in the matrix of bins."""
        self.n_outputs = forest.values.shape[1]
        step = 1 if self.n_outputs == 1 else 8 if self.n_outputs <= 8 else 16
        self._lanes, self._width = (0,) * step, _round_up(self.n_outputs, step)
        self._leaf_type = np.uint8 if forest.depths.max(initial=0) <= 8 else np.uint16
        slope_rows = np.append(rows, -1)[forest.slope_features]
        self.trees = np.column_stack(
            [forest.first_splits[:-1], forest.depths, forest.first_leaves[:-1], slope_rows, forest.slope_origins]
        ).astype(np.int64)
        self.splits = signed_splits(rows[forest.splits[:, 0]], forest.splits[:, 1], forest.splits[:, 2])
        if self.n_outputs == 1:
            self._leaves = one_output(forest.values[:, 0], forest.slopes[:, 0])
        else:
            self._share_leaves(forest)
        self._whole = self._parts(self.trees)

    def _share_leaves(self, forest: Forest) -> None:
        """They can take gigabytes, so only the last subtotal's are copied and padded: a vector would overrun those."""
        values, slopes = (read_only(own).ravel() for own in (forest.values, forest.slopes))
        starts, spare = forest.first_leaves[::TREES_A_SUBTOTAL], np.zeros(len(self._lanes), np.float32)
        self._first_copied = starts[starts <= len(forest.values) - len(spare)].max(initial=0)
        ends = [read_only(np.append(own[self._first_copied * self.n_outputs :], spare)) for own in (values, slopes)]
        self._leaves, self._copied_leaves = (values, slopes, self.n_outputs), (ends[0], ends[1], self.n_outputs)

    def _parts(self, trees: np.ndarray) -> list[_Trees]:
        if self.n_outputs == 1:
            return [_Trees(trees, self.splits, self._leaves)]
        is_copied = trees[:, 2] >= self._first_copied
        copied = trees[is_copied] - [0, 0, self._first_copied, 0, 0]
        parts = ((trees[~is_copied], self._leaves), (copied, self._copied_leaves))
        return [_Trees(own, self.splits, leaves) for own, leaves in parts if len(own)]

    def sum(self, bins: np.ndarray, n_rows: int, trees: slice | np.ndarray | None = None) -> np.ndarray:
        """What some trees, or all, add up to: float32 (rows, outputs)."""
        if n_rows == 1 and trees is None and len(bins) <= MOST_PAGED:
            return self._sum_row(bins)
        parts = self._whole if trees is None else self._parts(self.trees[trees])
        if self.n_outputs == 1:
            return self._sum_one_output(_padded(bins, BLOCK), n_rows, parts[0])
        return self._sum_outputs(_padded(bins, 64), n_rows, parts)

    def _sum_one_output(self, bins: np.ndarray, n_rows: int, own: _Trees) -> np.ndarray:
        out = aligned_zeros(_round_up(n_rows, 64))
        step = _round_up(max(_FEWEST_ROWS_A_PASS, _Z_A_PASS // len(own.inputs)), BLOCK)
        leaves, size = aligned_empty(RUN * BLOCK, self._leaf_type), min(step, len(out))
        space = leaves, aligned_empty(len(own.inputs) * size), aligned_zeros(size)
        for start in range(0, n_rows, step):
            sum_trees(bins, start, own.trees, own.inputs, self.splits, own.leaves, space, out[start : start + step])
        return out[:n_rows, None]

    def _sum_outputs(self, bins: np.ndarray, n_rows: int, parts: list[_Trees]) -> np.ndarray:
        out = aligned_zeros((n_rows, self._width))
        lines = aligned_empty(VECTOR_RUN * VECTOR_LINE, np.uint16), aligned_empty(VECTOR_RUN * VECTOR_LINE)
        packed = aligned_empty((VECTOR_RUN, MOST_PACKED, 2, len(self._lanes)))
        for start in range(0, n_rows, VECTOR_ROWS):
            rows = out[start : start + VECTOR_ROWS]
            space = *lines, packed, aligned_zeros(rows.shape)
            for own in parts:
                sum_vector_trees(bins, start, own.trees, own.inputs, self.splits, own.leaves, self._lanes, space, rows)
        return out[:, : self.n_outputs]

    def _sum_row(self, bins: np.ndarray) -> np.ndarray:
        out = np.zeros((1, self._width), np.float32)
        for own in self._whole:
            leaves, z = own.last_leaves.copy(), np.empty(len(own.inputs), np.float32)
            sum_row(bins, own.trees, own.inputs, own.paged_splits, own.leaves, self._lanes, leaves, z, out)
        return out[:, : self.n_outputs]


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step


def read_only(array: np.ndarray) -> np.ndarray:
    """One compiled version then serves fitted and loaded models."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _padded(bins: np.ndarray, step: int) -> np.ndarray:
    if bins.shape[1] % step == 0:
        return bins
    padded = aligned_zeros((len(bins), _round_up(bins.shape[1], step)), np.uint8)
    padded[:, : bins.shape[1]] = bins
    return padded
