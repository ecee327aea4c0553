"""A linear model learnt in one pass by assumed-density filtering: each weight has a mean and a variance.

A rare term's weight is still uncertain and moves far, a common one's hardly moves, and so one pass does about as well
as a converged fit.
"""

import math
from typing import NamedTuple

import numpy as np

from ordboost.kernels.jit import inlined, kernel
from ordboost.kernels.simd import add_to, add_up, load, splat

LANES = 16


class Design(NamedTuple):
    """The model's inputs: sets of terms, or vectors. The arrays of the other kind are empty."""

    starts: np.ndarray  # int64
    ids: np.ndarray  # int32
    scales: np.ndarray  # float32: the value that all of a row's terms have
    vectors: np.ndarray  # float32 (rows, a multiple of LANES)


@inlined
def _predict(design: Design, row: int, means: np.ndarray, variances: np.ndarray) -> tuple[float, float]:
    """The mean and the variance of a row's score."""
    width = design.vectors.shape[1]
    if width:
        mean_lanes = variance_lanes = splat(np.float32(0), LANES)
        for at in range(0, width, LANES):
            inputs = load(design.vectors, row * width + at, LANES)
            mean_lanes += inputs * load(means, at, LANES)
            variance_lanes += inputs * inputs * load(variances, at, LANES)
        return np.float64(add_up(mean_lanes)), np.float64(add_up(variance_lanes))
    mean = variance = np.float32(0)
    for term in design.ids[design.starts[row] : design.starts[row + 1]]:
        mean += means[np.uint32(term)]
        variance += variances[np.uint32(term)]
    scale = np.float64(design.scales[row])
    return mean * scale, variance * scale * scale


@inlined
def _update(
    design: Design, row: int, gradient: float, hessian: float, means: np.ndarray, variances: np.ndarray
) -> None:
    width = design.vectors.shape[1]
    if width:
        for at in range(0, width, LANES):
            gains = load(design.vectors, row * width + at, LANES) * load(variances, at, LANES)
            add_to(means, at, gains * np.float32(gradient))
            add_to(variances, at, gains * gains * np.float32(-hessian))
        return
    scale = design.scales[row]
    step, shrink = np.float32(gradient * scale), np.float32(hessian * scale * scale)
    for term in design.ids[design.starts[row] : design.starts[row + 1]]:
        variance = variances[np.uint32(term)]
        means[np.uint32(term)] += variance * step
        variances[np.uint32(term)] = variance - variance * variance * shrink


@inlined
def _derivatives(target: float, mean: float, variance: float, is_logistic: bool) -> tuple[float, float]:
    """Of the target's log likelihood, averaged over what is unknown of the score. A number has noise of variance 1."""
    if not is_logistic:
        return (target - mean) / (1 + variance), 1 / (1 + variance)
    flattening = 1 / math.sqrt(1 + variance * math.pi / 8)  # MacKay's approximation
    chance = 1 / (1 + math.exp(-mean * flattening))
    return (target - chance) * flattening, chance * (1 - chance) * flattening**2


@kernel
def ordered_scores(
    design: Design,
    rows: np.ndarray,
    opens_block: np.ndarray,
    targets: np.ndarray,
    intercept: float,
    is_logistic: bool,
    means: np.ndarray,
    variances: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score `rows` in turn, less the intercept. The model learns a block only once all its rows have been scored.

    `targets` has (weight, target) for the rows that it learns, which are the first.
    """
    learnt, mean, variance = 0, 0.0, 0.0
    for place in range(len(rows) + 1):
        if place >= len(targets) or opens_block[place]:
            stop = min(place, len(targets))
            for earlier in range(learnt, stop):
                if stop - learnt > 1:  # or else this is the row that was just scored
                    mean, variance = _predict(design, rows[earlier], means, variances)
                gradient, hessian = _derivatives(targets[earlier, 1], intercept + mean, variance, is_logistic)
                # As if the row came so many times: however heavy it is, it cannot overshoot its target.
                repeats = targets[earlier, 0] / (1 + (targets[earlier, 0] - 1) * variance * hessian)
                _update(design, rows[earlier], repeats * gradient, repeats * hessian, means, variances)
            learnt = stop
        if place < len(rows):
            mean, variance = _predict(design, rows[place], means, variances)
            scores[place] = mean
