"""Pass the SHAP value of a cross or a weighted sum on to its columns, by what each of them did.

The kernel divides it evenly. Then each column gains its own part of the feature's main effect, less the mean of those
parts, so the total stays as it is. Where the effect is a straight line, a column is left with just its own term.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ordboost.explain.players import alike_trees
from ordboost.features.bins import to_bins
from ordboost.features.definitions import Binned
from ordboost.features.operations import number_of
from ordboost.features.table import dense_numbers
from ordboost.model.model import Model

_BINS = np.arange(256)


def main_effects(model: Model) -> dict[Binned, np.ndarray]:
    """What each bin of each derived number adds to the scores, up to a constant: (bins, outputs)."""
    derived = {
        index: own
        for index, own in enumerate(model.features)
        if isinstance(own, Binned) and own.operation and not np.isnan(own.centres).any()
    }
    if not derived:
        return {}
    forest, rows = model.forest, np.full(len(model.features) + 1, len(derived))
    rows[list(derived)] = range(len(derived))
    jumps = np.zeros((len(derived) + 1, len(_BINS) + 1, len(model.bias)))  # from one bin to the next
    for trees, leaves, covers, means in alike_trees(model):
        shares = covers / np.maximum(covers.sum(axis=1, keepdims=True), 1e-300)
        slopes, sloped = np.einsum("tl,tlo->to", shares, forest.slopes[leaves]), rows[forest.slope_features[trees]]
        lines = np.zeros((len(jumps), 1, len(model.bias)))
        np.add.at(lines[:, 0], sloped, slopes)
        jumps[:, 2:] += lines
        np.add.at(jumps[:, 1], sloped, slopes * (1 - forest.slope_origins[trees, None]))  # bin 0 is at the origin
        means = means - slopes[:, None] * forest.centres[leaves][..., None]
        for level in range(forest.depths[trees[0]]):
            feature, low, high = forest.splits[forest.first_splits[trees] + level].T
            step = _inside_less_outside(level, covers, means)
            np.add.at(jumps, (rows[feature], low), step)
            np.add.at(jumps, (rows[feature], high + 1), -step)
    return dict(zip(derived.values(), jumps.cumsum(axis=1), strict=False))


def _inside_less_outside(level: int, covers: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each tree's mean difference between two leaves that this level alone tells apart."""
    shape = (len(covers), -1, 2, 1 << level)
    pairs = means.reshape(*shape, means.shape[2])
    with np.errstate(divide="ignore"):
        weights = 1 / (1 / covers.reshape(shape)).sum(axis=2)  # 0 where either is empty
    total = np.einsum("tab,tabo->to", weights, pairs[:, :, 1] - pairs[:, :, 0])
    return total / np.maximum(weights.sum(axis=(1, 2)), 1e-300)[:, None]


def pass_on(model: Model, effects: Mapping[Binned, np.ndarray], values: Mapping[int, Any], out: np.ndarray) -> None:
    """Correct the even shares in `out`, which is (rows, input columns, outputs), given those rows' fields."""
    for feature, effect in effects.items():
        owners = np.array([model.schema.fields[field].column for field in feature.fields])
        columns, parts = np.unique(owners), []
        for column in columns:
            operands = [
                dense_numbers(values[field]) if owner == column else np.full(len(out), centre)
                for field, owner, centre in zip(feature.fields, owners, feature.centres, strict=True)
            ]
            parts.append(effect.take(to_bins(number_of(feature, operands), feature.borders), axis=0))
        mean = np.mean(parts, axis=0)
        for column, part in zip(columns, parts, strict=True):
            out[:, column] += part - mean
