"""Pass the SHAP value of a cross or a weighted sum on to its columns, by what each of them did.

The kernel divides it evenly. Then each column gains its own part of the feature's main effect, less the mean of those
parts, so the total stays as it is. Where the effect is a straight line, a column is left with just its own term.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ordboost.explain.players import alike_trees
from ordboost.features.definitions import WEIGHTED_SUM, Binned
from ordboost.model.binner import Binner
from ordboost.model.model import Model

_N_BINS = 256
_CELLS_AT_ONCE = 1 << 18  # parts x rows x outputs, which then stay in the cache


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
    jumps = np.zeros((len(derived) + 1, _N_BINS + 1, len(model.bias)))  # from one bin to the next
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


class Corrections:
    """A *part* is a derived number with all its operands but one at their usual values."""

    def __init__(self, model: Model) -> None:
        effects = main_effects(model)
        self.constants: dict[float, int] = {}  # each stands in as a field of its own, numbered below zero
        parts = [self._part(own, at) for own in effects for at in range(len(own.fields))]
        self.binner, self.effects = Binner(parts), np.array([effects[own] for own in effects for _ in own.fields])
        owners = [model.schema.fields[field].column for own in effects for field in own.fields]
        self.columns, rows = np.unique(np.array(owners, np.int64), return_inverse=True)
        wholes = np.repeat(np.arange(len(effects)), [len(own.fields) for own in effects])
        are_siblings = wholes[:, None] == wholes
        less_the_mean = np.eye(len(parts)) - are_siblings / are_siblings.sum(axis=0)
        # Unlike BLAS, a sparse product adds up in one order for any number of rows.
        self.mixing = csr_array(np.eye(len(self.columns))[:, rows] @ less_the_mean)

    def _part(self, feature: Binned, at: int) -> Binned:
        if feature.operation == WEIGHTED_SUM:  # the other terms are zero
            own = slice(at, at + 1)
            return replace(
                feature, fields=feature.fields[own], centres=feature.centres[own], weights=feature.weights[own]
            )
        other = self.constants.setdefault(feature.centres[1 - at], -1 - len(self.constants))
        return replace(feature, fields=(other, feature.fields[1]) if at else (feature.fields[0], other))

    def add(self, values: Mapping[int, Any], out: np.ndarray) -> None:
        """Correct the even shares in `out`, which is (rows, input columns, outputs), given those rows' fields."""
        n_parts, n_rows, n_outputs = len(self.effects), len(out), out.shape[2]
        if not n_parts:
            return
        values = {**values, **{field: np.full(n_rows, value) for value, field in self.constants.items()}}
        step, firsts = max(64, _CELLS_AT_ONCE // (n_parts * n_outputs)), np.arange(n_parts) * self.effects.shape[1]
        for start in range(0, n_rows, step):
            stop = min(start + step, n_rows)
            bins = self.binner.bins(values, start, stop)[self.binner.rows, : stop - start]
            parts = self.effects.reshape(-1, n_outputs).take(firsts[:, None] + bins, axis=0)
            mixed = self.mixing @ parts.reshape(n_parts, -1)
            out[start:stop, self.columns] += mixed.reshape(-1, *parts.shape[1:]).transpose(1, 0, 2)
