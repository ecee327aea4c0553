"""A Kalman smoother for levels that drift: a random walk, with a slope that fades."""

import math

import numpy as np

from ordboost.kernels.jit import kernel


@kernel
def smooth(
    observed: np.ndarray, noises: np.ndarray, variances: np.ndarray, damping: float, work: np.ndarray, out: np.ndarray
) -> float:
    """Return twice the negative log likelihood of `observed`, (series, periods). Fill `out`, if it has any rows.

    `noises` has each observation's variance, which is infinite where there is none. `variances` are those of the first
    level, of a period's step, of the slope, and of a shock that lasts one period.
    """
    first, step, tilt, shock = variances
    deviance = 0.0
    for series in range(len(observed)):
        level = slope = covariance = 0.0
        level_variance, slope_variance = first, tilt
        for period in range(observed.shape[1]):
            precision = 1 / (level_variance + shock + noises[series, period])
            error = observed[series, period] - level
            if precision:
                deviance += error * error * precision - math.log(precision)
            surprise = error * precision
            for place, value in enumerate((level, level_variance, covariance, surprise, precision)):
                work[period, place] = value
            level, slope = level + level_variance * surprise, slope + covariance * surprise
            slope_variance -= covariance * covariance * precision
            kept = 1 - level_variance * precision
            level_variance, covariance = level_variance * kept, covariance * kept
            level, slope = level + slope, damping * slope
            level_variance += 2 * covariance + slope_variance + step
            covariance = damping * (covariance + slope_variance)
            slope_variance = damping**2 * slope_variance + (1 - damping**2) * tilt
        level_pull = slope_pull = 0.0  # of all later observations
        for period in range(observed.shape[1] - 1 if len(out) else -1, -1, -1):
            level, level_variance, covariance, surprise, precision = work[period]
            slope_pull = level_pull + damping * slope_pull
            level_pull += surprise - (level_variance * level_pull + covariance * slope_pull) * precision
            out[series, period] = level + level_variance * level_pull + covariance * slope_pull
    return deviance
