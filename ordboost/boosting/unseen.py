"""Make unseen levels neutral in columns that are split by level.

An unseen level fails every "is it this level?" question, so the trees alone would score it like whichever level they
asked about least. One stump for each such column moves it back to the average.
"""

from collections.abc import Mapping

import numpy as np

from ordboost.model.forest import Forest, ranges


def with_neutral_unseen(forest: Forest, seen: Mapping[int, tuple[int, int]]) -> Forest:
    """`seen` gives the lowest and highest code met in training, for each feature that holds levels."""
    stumps = [_stump(forest, feature, low, high) for feature, (low, high) in seen.items()]
    return Forest.join([forest, *stumps]) if stumps else forest


def _stump(forest: Forest, feature: int, low: int, high: int) -> Forest:
    values = np.zeros((2, forest.values.shape[1]), np.float32)
    values[0] = -_mean_shift(forest, feature)
    return Forest(
        depths=np.array([1]),
        stages=forest.stages[-1:],
        slope_features=np.array([-1]),
        slope_origins=np.array([0]),
        splits=np.array([[feature, low, high]]),
        values=values,
        slopes=np.zeros_like(values),
        covers=np.array([0, forest.covers[: forest.first_leaves[1]].sum()], np.float32),
        centres=np.zeros(2, np.float32),
    )


def _mean_shift(forest: Forest, feature: int) -> np.ndarray:
    """How far the training rows' mean score would move if they all had an unseen level."""
    asked = np.flatnonzero(forest.splits[:, 0] == feature)
    owners = forest.first_splits.searchsorted(asked, "right") - 1
    trees, places = np.unique(owners, return_inverse=True)
    bits = np.bincount(places, 1 << (asked - forest.first_splits[owners])).astype(np.int64)
    sizes, leaves = 1 << forest.depths[trees], ranges(forest.first_leaves, trees)
    moved = leaves - (leaves - np.repeat(forest.first_leaves[trees], sizes) & np.repeat(bits, sizes))
    covers = forest.covers[leaves].astype(np.float64)
    shares = covers / np.repeat(np.add.reduceat(covers, np.cumsum(sizes) - sizes), sizes)
    change = forest.values[moved] - forest.values[leaves]
    change += (forest.slopes[moved] - forest.slopes[leaves]) * forest.centres[leaves, None]
    return np.einsum("l,lo->o", shares, change)
