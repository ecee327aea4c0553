"""From leaf sums to leaf values: Newton steps, line search, and monotone constraints."""

import math

import numpy as np

from ordboost.kernels.jit import inlined, routine
from ordboost.kernels.state import MODELS, Candidates, Leaves, Trees

_NEAR, _FAR, _NEAR_PULL, _FAR_PULL, _TRIED = range(5)


@inlined
def _shrunk(gradient: float, reg_alpha: float) -> float:
    return gradient - min(max(gradient, -reg_alpha), reg_alpha)


@routine
def newton_step(leaves: Leaves, size: int, n_bins: int) -> None:
    """Fit each leaf's value and, where the slope's column has `n_bins` > 0, its slope around the leaf's centre."""
    gradients, hessians = leaves.sums[0], leaves.sums[1]
    reg_lambda, reg_alpha, limit = leaves.reg_lambda, leaves.reg_alpha, leaves.max_step
    for at in range(size):
        leaves.values[at] = min(max(_shrunk(gradients[at], reg_alpha) / (hessians[at] + reg_lambda), -limit), limit)
        leaves.slopes[at] = 0
    if n_bins:
        gz, hz, hzz = leaves.sums[2], leaves.sums[3], leaves.sums[4]
        ridge, steepest = leaves.slope_lambda * n_bins * n_bins, 2 * limit / n_bins
        for at in range(size):
            centre = hz[at] / (hessians[at] + 1e-12)
            spread = 1.0001 * hzz[at] - centre * hz[at]  # the margin covers the rounding of the sums
            slope = _shrunk(gz[at] - centre * gradients[at], reg_alpha * n_bins) / (spread + ridge)
            slope = min(max(slope, -steepest), steepest)
            leaves.slopes[at] = slope
            leaves.values[at] -= slope * centre


@routine
def search_line(leaves: Leaves, size: int, sloped: bool, trial: int, last: bool) -> None:
    """Rescale each leaf's step, given the gradients at its end (or, at trial 0, at its start).

    The step grows eightfold until it overshoots, then the bracket shrinks around the point where the pull is zero.
    """
    brackets = leaves.brackets
    for at in range(size):
        pull = leaves.values[at] * leaves.sums[0, at] + (leaves.slopes[at] * leaves.sums[2, at] if sloped else 0.0)
        if trial == 0:
            brackets[_NEAR, at], brackets[_NEAR_PULL, at], brackets[_FAR, at], brackets[_TRIED, at] = 0, pull, np.inf, 1
            continue
        tried = brackets[_TRIED, at]
        pull = (pull - leaves.reg_lambda * leaves.values[at] ** 2 - leaves.reg_alpha * abs(leaves.values[at])) / tried
        end = _NEAR if pull > 0 else _FAR
        brackets[end, at], brackets[end + 2, at] = tried, pull
        near, far = brackets[_NEAR, at], brackets[_FAR, at]
        if far == np.inf:
            scale = near if last else 8 * near
        elif last:
            near_pull = max(brackets[_NEAR_PULL, at], 1e-30)
            scale = near + (far - near) * near_pull / (near_pull - brackets[_FAR_PULL, at])
        else:
            scale = math.sqrt(near * far) if near else far / 8
        brackets[_TRIED, at] = scale
        leaves.values[at] *= scale / tried
        leaves.slopes[at] *= scale / tried


@routine
def enforce_monotony(candidates: Candidates, leaves: Leaves, splits: np.ndarray, width: int) -> None:
    """Pool the leaves that are out of order. The last sweep lifts instead, which undoes no earlier level's order."""
    values, hessians = leaves.values, leaves.sums[1]
    for sweep in range(9):
        for level in range(len(splits)):
            sign = candidates.signs[splits[level, 1]]
            if sign == 0:
                continue
            for leaf in range(1 << len(splits)):
                if (leaf >> level & 1) != (sign > 0):
                    continue
                for lane in range(width):
                    upper, lower = leaf * width + lane, (leaf ^ 1 << level) * width + lane
                    if values[upper] < values[lower]:
                        if sweep < 8:
                            share = (hessians[upper] + 1e-9) / (hessians[upper] + hessians[lower] + 2e-9)
                            values[lower] += share * (values[upper] - values[lower])
                        values[upper] = values[lower]


@routine
def record_tree(leaves: Leaves, trees: Trees, tree: int, width: int) -> None:
    """Apply the learning rate, and keep the saved model's leaves."""
    n_leaves, rate = 1 << trees.depths[tree], np.float32(leaves.learning_rate)
    for at in range(n_leaves * width):
        leaves.values[at] *= rate
        leaves.slopes[at] *= rate
    for leaf in range(n_leaves):
        for output in range(trees.values.shape[2]):
            saved = np.uint64(leaf * width + output * MODELS + leaves.saved_model)
            trees.values[tree, leaf, output] = leaves.values[saved]
            trees.slopes[tree, leaf, output] = leaves.slopes[saved]
        trees.covers[tree, leaf, 0] = leaves.covers[2 * leaf]
        trees.covers[tree, leaf, 1] = leaves.covers[2 * leaf + 1]
