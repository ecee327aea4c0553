"""Two models in one forest. Every tree ends with the question that picks a side, and is zero on the other."""

from dataclasses import replace

import numpy as np

from ordboost.features.definitions import NEW_SIDE, Feature
from ordboost.frames import Schema
from ordboost.model.forest import Forest
from ordboost.model.model import Model

_RARE = (
    1e-6  # the share of the training rows that SHAP takes to be past the gate: next to none, but not an empty branch
)


def gated(usual: Model, new: Model, gate: Feature, schema: Schema) -> Model:
    """Rows in the gate's bin 2 get `new`'s scores. `schema` has the levels of both."""
    features = (*usual.features, *new.features, gate)
    question = (len(features) - 1, NEW_SIDE, NEW_SIDE)
    shift = Forest.stump(0, question, [1, _RARE], [0 * usual.bias, new.bias - usual.bias])
    sides = [
        _on_one_side(usual.forest, question, 0),
        _on_one_side(new.forest.shifted(len(usual.features)), question, 1),
    ]
    model = replace(
        usual, schema=schema, features=features, forest=Forest.interleave([*sides, shift]), gate=question[0]
    )
    return replace(model, members=usual.members + new.members).without_unread_levels()


def _on_one_side(forest: Forest, question: tuple[int, ...], side: int) -> Forest:
    sizes = np.diff(forest.first_leaves)
    before = np.arange(sizes.sum()) + np.repeat(forest.first_leaves[:-1], sizes)
    after = before + np.repeat(sizes, sizes)

    def doubled(leaves: np.ndarray) -> np.ndarray:
        both = np.zeros((2 * len(leaves), *leaves.shape[1:]), leaves.dtype)
        both[after if side else before] = leaves
        return both

    covers = doubled(forest.covers * np.float32(_RARE if side else 1))
    covers[before] = forest.covers
    return replace(
        forest,
        depths=forest.depths + 1,
        splits=np.insert(forest.splits, forest.first_splits[1:], question, axis=0),
        values=doubled(forest.values),
        slopes=doubled(forest.slopes),
        covers=covers,
        centres=doubled(forest.centres),
    )
