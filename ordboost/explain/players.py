"""Which of the user's columns each question of a forest is about."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ordboost.model.model import Model

_CELLS_AT_ONCE = 1 << 20


class Players(NamedTuple):
    """A player is a set of columns. All features made from just those columns belong to it."""

    columns: list[tuple[int, ...]]
    of_splits: np.ndarray
    of_slopes: np.ndarray  # for each tree, or -1


def players_of(model: Model) -> Players:
    numbers: dict[tuple[int, ...], int] = {}
    sets = [tuple(sorted({model.schema.fields[field].column for field in own.fields})) for own in model.features]
    of_features = np.array([*(numbers.setdefault(columns, len(numbers)) for columns in sets), -1], np.int64)
    return Players(list(numbers), of_features[model.forest.splits[:, 0]], of_features[model.forest.slope_features])


def input_names(model: Model) -> list[str]:
    return [column.name for column in model.schema.columns]


def leaf_means(model: Model, leaves: slice | np.ndarray) -> np.ndarray:
    """What each leaf adds to its training rows on average: float64 (leaves, outputs)."""
    forest = model.forest
    return forest.values[leaves] + forest.slopes[leaves] * forest.centres[leaves, None].astype(np.float64)


def alike_trees(model: Model) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield trees of one depth, with their leaves and covers (trees, leaves) and means (trees, leaves, outputs)."""
    forest = model.forest
    for depth in np.unique(forest.depths[forest.depths > 0]).tolist():
        alike, step = np.flatnonzero(forest.depths == depth), max(1, _CELLS_AT_ONCE // (len(model.bias) << depth))
        for trees in np.split(alike, range(step, len(alike), step)):
            leaves = forest.first_leaves[trees, None] + np.arange(1 << depth)
            means = leaf_means(model, leaves.ravel()).reshape(*leaves.shape, -1)
            yield trees, leaves, forest.covers[leaves].astype(np.float64), means
