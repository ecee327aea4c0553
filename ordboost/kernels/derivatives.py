"""Gradients and hessians of the losses, for all four models at once."""

import numpy as np

from ordboost.kernels.jit import inlined, kernel, routine
from ordboost.kernels.simd import (
    Vector,
    each_four_times,
    exp,
    fold,
    load,
    maximum,
    minimum,
    rotate_four,
    splat,
    store,
    tile,
    where,
)
from ordboost.kernels.state import GIVEN, HUBER, LOG_LOGISTIC, LOGISTIC, MODELS, QUANTILE, SOFTMAX, SQUARED, Rows

EXPONENT_LIMIT = 25.0  # keeps products of small probabilities clear of slow denormal floats


@routine
def derive(rows: Rows, start: int, stop: int, scores: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
    """Write the weighted derivatives of rows [start, stop) at `scores`, which begin at row `start`."""
    width = rows.width
    size = (stop - start) * width
    targets = rows.targets[start * width // MODELS :]
    if rows.loss == GIVEN:
        for at in range(0, size, 16):
            store(gradients, at, load(rows.given[0], start * width + at, 16))
            store(hessians, at, load(rows.given[1], start * width + at, 16))
    elif rows.loss == SOFTMAX:
        _softmax(targets, scores, size, width, gradients, hessians)
    else:
        _elementwise(rows.loss, rows.loss_parameters, targets, scores, size, gradients, hessians)
    if rows.weights.size:
        for row, weight in enumerate(rows.weights[start:stop]):
            for at in range(row * width, (row + 1) * width, len(rows.lanes)):
                store(gradients, at, load(gradients, at, rows.lanes) * weight)
                store(hessians, at, load(hessians, at, rows.lanes) * weight)


@inlined
def _bounded_exp(power: Vector) -> Vector:
    return exp(minimum(maximum(power, -EXPONENT_LIMIT), EXPONENT_LIMIT))


@routine
def _elementwise(
    loss: int,
    parameters: np.ndarray,
    targets: np.ndarray,
    scores: np.ndarray,
    size: int,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    lane = 0
    for at in range(0, size, 16):
        target, score = each_four_times(load(targets, at >> 2, 4)), load(scores, at, 16)
        parameter = load(parameters, lane, 16)
        lane = lane + 16 if lane + 16 < parameters.size else 0
        hessian = splat(np.float32(1), 16)
        if loss == SQUARED:
            gradient = target - score
        elif loss == LOGISTIC:
            odds_against = _bounded_exp(0 - score)
            probability = 1 / (1 + odds_against)
            gradient, hessian = target - probability, probability * probability * odds_against
        elif loss == HUBER:
            gradient = minimum(maximum(target - score, 0 - parameter), parameter)
        elif loss == QUANTILE:
            gradient = where(target > score, parameter, where(target < score, parameter - 1, 0))
        elif loss == LOG_LOGISTIC:  # the target is the log time plus the parameter, and negated if it is censored
            surviving = _bounded_exp(score + parameter - maximum(target, 0 - target))
            failed = 1 / (1 + surviving)
            gradient, hessian = where(target > 0, 2 * failed - 1, failed), failed * failed * surviving
            hessian = where(target > 0, 2 * hessian, hessian)
        else:  # Tweedie, which is Poisson at power 1 and gamma at 2
            observed = target * _bounded_exp((1 - parameter) * score)
            expected = _bounded_exp((2 - parameter) * score)
            gradient, hessian = observed - expected, (parameter - 1) * observed + (2 - parameter) * expected
        is_known = target >= target  # false for NaN
        store(gradients, at, where(is_known, gradient, 0))
        store(hessians, at, where(is_known, hessian, 0))


@routine
def _softmax(
    targets: np.ndarray, scores: np.ndarray, size: int, width: int, gradients: np.ndarray, hessians: np.ndarray
) -> None:
    # Two passes over the block, so that one row's long chain of operations overlaps with the next row's.
    for first in range(0, size, width):
        top = load(scores, first, 16)
        for at in range(first + 16, first + width, 16):
            top = maximum(top, load(scores, at, 16))
        top = maximum(top, rotate_four(top))
        top = maximum(top, rotate_four(rotate_four(top)))
        for at in range(first, first + width, 16):
            store(gradients, at, exp(maximum(load(scores, at, 16) - top, -EXPONENT_LIMIT)))
    for first in range(0, size, width):
        total = load(gradients, first, 16)
        for at in range(first + 16, first + width, 16):
            total += load(gradients, at, 16)
        share = tile(1 / fold(total, 4), 16)
        for at in range(first, first + width, 16):
            probability = load(gradients, at, 16) * share
            store(gradients, at, each_four_times(load(targets, at >> 2, 4)) - probability)
            store(hessians, at, probability * (1 - probability))


@kernel
def derive_rows(rows: Rows, start: int, stop: int, derivatives: np.ndarray) -> None:
    """The gradients and hessians of some rows, for use outside the grower."""
    derive(rows, start, stop, rows.scores[start * rows.width :], derivatives[0], derivatives[1])
