"""Oblivious trees as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ordboost.frames.lazy import lazy


@dataclass(frozen=True, eq=False)
class Forest:
    """Level d of a tree sets bit d of a row's leaf where low <= the feature's bin <= high.

    The leaf adds `value + slope * z` to the raw score. z is the bin of the tree's slope feature less its origin, or 0
    for bin 0. A stage has a tree of each member in turn, whose values include that member's weight. The first
    stage may end in stumps that hold level effects, and the last in stumps that only unseen levels and gaps reach.
    """

    depths: np.ndarray  # int64 (trees)
    stages: np.ndarray  # int64 (trees): the boosting iteration that grew each tree, from 0 and never falling
    slope_features: np.ndarray  # int64 (trees): one of the tree's own features, or -1
    slope_origins: np.ndarray  # int64 (trees)
    splits: np.ndarray  # int64 (levels of all trees, 3): feature, low, high
    values: np.ndarray  # float32 (leaves of all trees, outputs)
    slopes: np.ndarray  # likewise
    covers: np.ndarray  # float32 (leaves of all trees): the weight of the training rows in the leaf
    centres: np.ndarray  # float32 (leaves of all trees): their mean z

    def __len__(self) -> int:
        return len(self.depths)

    @property
    def n_stages(self) -> int:
        return int(self.stages[-1]) + 1 if len(self) else 0

    @lazy
    def first_splits(self) -> np.ndarray:
        """Where each tree starts in `splits`, and where the last ends."""
        return np.concatenate([[0], np.cumsum(self.depths)])

    @lazy
    def first_leaves(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(1 << self.depths)])

    @classmethod
    def stump(cls, stage: int, split: tuple[int, ...], covers: Any, values: Any, linear: Any = None) -> Forest:
        """One tree of one level. `linear` holds the origin, slopes and centres of a term in its own feature."""
        origin, slopes, centres = linear or (0, np.zeros_like(values), [0, 0])
        tree = (np.array([own], np.int64) for own in (1, stage, split[0] if linear else -1, origin, split))
        return cls(*tree, *(np.array(own, np.float32) for own in (values, slopes, covers, centres)))

    @classmethod
    def join(cls, forests: Sequence[Forest]) -> Forest:
        return cls(*(np.concatenate([getattr(forest, field.name) for forest in forests]) for field in fields(cls)))

    @classmethod
    def interleave(cls, members: Sequence[Forest]) -> Forest:
        """One forest, in the order of the trees' stages."""
        whole = cls.join(members)
        return whole.take(np.argsort(whole.stages, kind="stable"))

    def shifted(self, n_features: int, n_stages: int = 0) -> Forest:
        """The same trees behind so many other features and stages."""
        slope_features = np.where(self.slope_features < 0, -1, self.slope_features + n_features)
        splits = self.splits + np.array([n_features, 0, 0])
        return replace(self, stages=self.stages + n_stages, splits=splits, slope_features=slope_features)

    def given(self, feature: int, its_bin: int) -> Forest:
        """The trees for rows with this bin, less any last question about the feature and any tree that is zero."""
        last = np.vstack([self.splits, [-1, 0, 0]])[np.where(self.depths > 0, self.first_splits[1:] - 1, -1)]
        asks, answers = last[:, 0] == feature, (last[:, 1] <= its_bin) & (its_bin <= last[:, 2])
        depths = self.depths - asks
        leaves = ranges(self.first_leaves[:-1] + ((asks & answers) << depths), 1 << depths)
        splits = self.splits[ranges(self.first_splits[:-1], depths)]
        kept = {name: getattr(self, name)[leaves] for name in ("values", "slopes", "covers", "centres")}
        forest = replace(self, depths=depths, splits=splits, **kept)
        is_set = np.append(0, np.cumsum(forest.values.any(axis=1) | forest.slopes.any(axis=1)))
        return forest.take(np.flatnonzero(np.diff(is_set[forest.first_leaves])))

    def take(self, trees: np.ndarray) -> Forest:
        splits, leaves = (
            ranges(firsts[trees], np.diff(firsts)[trees]) for firsts in (self.first_splits, self.first_leaves)
        )
        rows = {"splits": splits, "values": leaves, "slopes": leaves, "covers": leaves, "centres": leaves}
        return Forest(*(getattr(self, own.name).take(rows.get(own.name, trees), axis=0) for own in fields(self)))


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The numbers of these ranges, end to end."""
    return np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
