"""Level effects: a shrunken score for each level of a key, added to the trees.

Target statistics reach the trees as bytes, which puts a floor under their precision. Effects have none. They are
fitted as leaves are: each of the four models has its own, from its own rows, so no label reaches its tail residual.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ordboost.boosting.drift import DriftSolver
from ordboost.boosting.member import Member
from ordboost.dataset.targets import Total
from ordboost.features.definitions import EFFECT, Feature, Key, Statistic
from ordboost.features.encoding import CellEncoder, KeyEncoder
from ordboost.features.specs import EffectSpec, FeatureSpec
from ordboost.kernels.effects import add_steps, sum_levels
from ordboost.kernels.state import MODELS
from ordboost.model.forest import Forest

FIRST_SWEEPS, LATER_SWEEPS = 8, 2  # over the keys: from nothing, and from where they were
_ZERO, _STEPS = 128, 126  # a digit of an effect is a bin within so many steps of the bin for zero
_RESOLUTION = 1e-3  # of the errors' spread: what the last digit must resolve
_FLOOR = 0.3  # of a typical error. Lower, one row that is fitted exactly would hold its level's effect in place
_MOST_DIGITS = 3  # the precision of float32


class Effects(NamedTuple):
    """One key's, as the saved model has them."""

    values: np.ndarray  # (the key's cells, outputs), in the kernels' units
    weights: np.ndarray  # (levels): of their rows
    noise: np.ndarray  # (outputs): the spread of what is left, in the same units


class EffectFitter:
    """One key's effects in one member, by ridge regression with a penalty that the data sets (empirical Bayes)."""

    def __init__(self, member: Member, spec: FeatureSpec, encoder: KeyEncoder | CellEncoder, total: Total) -> None:
        self.member, self.codes, self.total = (
            member,
            encoder.codes[member.order.rows].astype(np.int32, copy=False),
            total,
        )
        self.seen, self.values = encoder.seen, np.zeros((len(encoder.cells), member.growth.rows.width))
        self.floors = np.full(member.growth.rows.width, _FLOOR, np.float32)
        self.penalty, self.drift = np.ones(member.growth.rows.width), None
        if isinstance(spec, EffectSpec) and spec.n_periods and isinstance(encoder, CellEncoder):
            self.drift = DriftSolver(spec, encoder.key.radices[-1], member.growth.rows.width)

    def step(self) -> Effects:
        member, loss, rows = self.member, self.member.objective.loss, self.member.growth.rows
        member.refresh_derivatives()
        sums = np.zeros((5, *self.values.shape))
        sum_levels(rows, member.scratch(), self.codes, self.floors, sums)
        gradients, hessians, squares, weights, counts = self.total(sums)
        pulls, curvature = gradients + hessians * self.values, hessians.sum(axis=0) + 1e-30
        dispersion = squares.sum(axis=0) / curvature
        if self.drift is None:
            self.penalty, dispersion = _penalty(self.penalty, pulls, hessians, dispersion, counts.sum(axis=0))
            best = pulls / (hessians + self.penalty)
        else:
            best = self.drift.solve(pulls, hessians, dispersion * (np.arange(rows.width) < loss.n_outputs * MODELS))
        steps = np.clip(best - self.values, -loss.max_step, loss.max_step).astype(np.float32)
        add_steps(self.codes, steps, rows.scores)
        self.values += steps
        noise = np.sqrt(dispersion * weights.sum(axis=0) / curvature)
        self.floors[:] = np.maximum(_FLOOR * noise, 1e-6)
        saved = slice(member.growth.leaves.saved_model, loss.n_outputs * MODELS, MODELS)
        return Effects(self.values[self.seen, saved].astype(np.float32), weights[self.seen, saved.start], noise[saved])


def _penalty(
    penalty: np.ndarray, pulls: np.ndarray, hessians: np.ndarray, dispersion: np.ndarray, n_rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The noise's variance over the effects', a few steps nearer to MacKay's fixed point; and the former."""
    # From a huge penalty the way back is slow, and effects that other terms hid at first would stay shrunk to nothing.
    penalty = np.minimum(penalty, 10 * hessians.max(axis=0) + 1e-9)
    for _ in range(3):
        n_fitted = (hessians / (hessians + penalty)).sum(axis=0)
        noise = dispersion * n_rows / np.maximum(n_rows - n_fitted, 1)
        spread = ((pulls / (hessians + penalty)) ** 2).sum(axis=0) / (n_fitted + 1e-30)
        penalty = np.clip(noise / (spread + 1e-30), 1e-9, 1e9)
    return penalty, noise


def effect_stumps(
    key: Key, members: Sequence[tuple[Effects, float]], scale: np.ndarray, features: dict[Feature, int]
) -> list[Forest]:
    """The members' weighted effects, as trees that any reader of a model already knows.

    An effect is written in a few digits. Each digit is a table of bins, and a stump whose slope is that digit's worth.
    """
    values = sum(effects.values.astype(np.float64) * weight for effects, weight in members) * scale
    first, stumps = members[0][0], []
    weights = first.weights
    for output, rest in enumerate(values.T):
        for _ in range(_MOST_DIGITS):
            if (largest := np.abs(rest).max(initial=0)) <= _RESOLUTION * first.noise[output] * scale[output]:
                break
            digits = np.round(rest / largest * _STEPS)
            rest, sides = rest - digits * largest / _STEPS, (digits > 0).astype(int)
            feature = Statistic(key, EFFECT, np.append(digits + _ZERO, _ZERO).astype(np.uint8))
            covers, slope = np.bincount(sides, weights, 2), largest / _STEPS * (np.arange(len(scale)) == output)
            centres = np.bincount(sides, weights * digits, 2) / np.maximum(covers, 1e-30)
            split = (features.setdefault(feature, len(features)), _ZERO + 1, 255)
            stumps.append(Forest.stump(0, split, covers, np.zeros((2, len(scale))), (_ZERO, [slope, slope], centres)))
    return stumps
