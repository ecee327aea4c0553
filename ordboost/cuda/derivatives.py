"""The formulas of `kernels.derivatives`, a number at a time."""

import math
from typing import cast

import numpy as np
from numba import cuda

from ordboost.cuda.jit import kernel, routine
from ordboost.cuda.state import Growth, Rows
from ordboost.kernels.derivatives import EXPONENT_LIMIT
from ordboost.kernels.state import HUBER, LOG_LOGISTIC, LOGISTIC, MODELS, QUANTILE, SOFTMAX, SQUARED

# A plain constant would widen a whole formula to float64, which is slow on most cards.
ZERO, ONE, _TWO, _LIMIT = (cast(float, np.float32(own)) for own in (0, 1, 2, EXPONENT_LIMIT))


@routine
def _bounded_exp(power: float) -> float:
    return math.exp(min(max(power, -_LIMIT), _LIMIT))


@routine
def _formula(loss: int, parameter: float, target: float, score: float) -> tuple[float, float]:
    if loss == SQUARED:
        return target - score, ONE
    if loss == LOGISTIC:
        odds_against = _bounded_exp(-score)
        probability = ONE / (ONE + odds_against)
        return target - probability, probability * probability * odds_against
    if loss == SOFTMAX:
        probability = _bounded_exp(score)
        return target - probability, probability * (ONE - probability)
    if loss == HUBER:
        return min(max(target - score, -parameter), parameter), ONE
    if loss == QUANTILE:
        return parameter if target > score else parameter - ONE if target < score else ZERO, ONE
    if loss == LOG_LOGISTIC:
        surviving = _bounded_exp(score + parameter - abs(target))
        failed = ONE / (ONE + surviving)
        hessian = failed * failed * surviving
        return (_TWO * failed - ONE, _TWO * hessian) if target > 0 else (failed, hessian)
    observed, expected = target * _bounded_exp((ONE - parameter) * score), _bounded_exp((_TWO - parameter) * score)
    return observed - expected, (parameter - ONE) * observed + (_TWO - parameter) * expected


@routine
def weight_of(rows: Rows, row: int) -> float:
    return rows.weights[row] if rows.weights.size else ONE


@routine
def derive(rows: Rows, row: int, output: int, model: int, change: float) -> tuple[float, float]:
    """The weighted gradient and hessian in steps, once the score has moved by `change`."""
    target, score, weight = rows.targets[row, output], rows.scores[row, output, model] + change, weight_of(rows, row)
    if rows.loss == SOFTMAX:
        score -= rows.log_totals[row, model]
    gradient, hessian = _formula(rows.loss, rows.loss_parameters[output], target, score)
    if math.isnan(target):
        return ZERO, ZERO
    return gradient * weight * rows.steps[0], hessian * weight * rows.steps[1]


@kernel
def normalise(growth: Growth) -> None:
    """A thread for each row and model brings a softmax's denominator up to date."""
    rows, row, model = growth.rows, cuda.grid(1) // MODELS, cuda.grid(1) % MODELS
    if row < len(rows.log_totals):
        top, total = rows.scores[row, 0, model], ZERO
        for output in range(1, rows.n_outputs):
            top = max(top, rows.scores[row, output, model])
        for output in range(rows.n_outputs):
            total += _bounded_exp(rows.scores[row, output, model] - top)
        rows.log_totals[row, model] = top + math.log(total)


@kernel
def measure(growth: Growth, sizes: np.ndarray) -> None:
    """Each thread adds up the sizes of some gradients and hessians: (2, threads)."""
    rows, gradients, hessians = growth.rows, 0.0, 0.0
    for row in range(cuda.grid(1), len(rows.leaves), cuda.gridsize(1)):
        for output in range(rows.n_outputs):
            for model in range(MODELS):
                gradient, hessian = derive(rows, row, output, model, ZERO)
                gradients, hessians = gradients + abs(gradient), hessians + abs(hessian)
    sizes[0, cuda.grid(1)], sizes[1, cuda.grid(1)] = gradients, hessians
