"""Censored times, by an accelerated failure time model: the log of the time is the score plus logistic noise."""

from typing import Any

import numpy as np
from scipy import optimize

from ordboost.boosting.losses.base import Loss, Units
from ordboost.dataset import Targets
from ordboost.features.bins import sampled
from ordboost.kernels import state
from ordboost.kernels.concordance import count_pairs

_SHIFT = 1024.0  # makes a kernel's target positive, so that its sign is free. float32 still resolves 1e-4 of a scale
_SCALES = (1e-3, 1e2)  # from times known to a thousandth, to times that span any float
_FITTED_ROWS = 50_000  # that give a location and a scale to within about 1%


def _softplus(z: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, z)


def _unlikelihoods(times: np.ndarray, scores: Any, scale: float) -> np.ndarray:
    """The negative log-likelihood of each log time."""
    z, is_event = (np.log(np.abs(times)) - scores) / scale, times > 0
    return _softplus(z) + is_event * (_softplus(-z) + np.log(scale))


def fit_noise(targets: Targets, scores: Any, scale: float | None = None) -> tuple[float, float]:
    """The likeliest location and, unless it is given, scale of the log times about these raw scores."""
    rows = sampled(np.arange(len(targets)), _FITTED_ROWS)
    targets, scores = targets[rows], np.broadcast_to(scores, targets.values.shape)[rows]
    errors = np.log(np.abs(targets.values)) - scores

    def cost(guess: np.ndarray) -> float:
        each = _unlikelihoods(targets.values, scores + guess[0], np.exp(guess[1]))
        return float(np.average(each[:, 0], weights=targets.weights))

    log_scales = np.log(_SCALES if scale is None else (scale, scale))
    first = [np.median(errors), np.clip(np.log(errors.std() + 1e-9), *log_scales)]
    reach = 30  # of the location: with no event at all, it would grow without end
    found = optimize.minimize(cost, first, bounds=[(errors.min() - reach, errors.max() + reach), log_scales]).x
    return float(found[0]), float(np.exp(found[1]))


def concordance(targets: Targets, predicted: np.ndarray) -> float:
    """Harrell's: of the pairs in which one row's event is known to come first, the share predicted in that order."""
    times, is_event = np.abs(targets.values[:, 0]), targets.values[:, 0] > 0
    order = np.lexsort((is_event, -times))  # a row that is censored at an event's time has outlived it
    distinct, ranks = np.unique(predicted.ravel()[order], return_inverse=True)
    weights = np.ones(len(order)) if targets.weights is None else targets.weights[order]
    right, comparable = count_pairs(targets.values[order, 0], ranks, weights, np.zeros(len(distinct) + 1))
    return right / comparable if comparable else np.nan


class AcceleratedFailureTime(Loss):
    """Its targets are times, and negative where the event had not come by then."""

    name, metric, other_metrics, link = "aft", "aft_nll", ("concordance",), "exp"
    kernel, max_step, is_censored = state.LOG_LOGISTIC, 4.0, True

    def __init__(self, overall: tuple[float, float], scale: float | None = None) -> None:
        """`overall` is the log times' location and scale where no feature is known."""
        self.overall, self.scale, self.has_own_scale = overall, float(scale or overall[1]), scale is not None

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"aft_scale": self.scale}

    def as_fitted(self, settings: dict[str, Any]) -> Loss:
        return AcceleratedFailureTime(self.overall, settings["aft_scale"])

    def start(self, targets: Targets) -> np.ndarray:
        return np.array([fit_noise(targets, targets.offset, self.scale)[0]])

    def units(self, targets: Targets) -> Units:
        bias = self.start(targets)
        return Units(bias, bias, np.array([self.scale]))

    def kernel_targets(self, values: np.ndarray, units: Units) -> np.ndarray:
        return np.sign(values) * np.maximum((np.log(np.abs(values)) - units.centre) / units.scale + _SHIFT, 1)

    def kernel_parameters(self, units: Units) -> np.ndarray:
        return np.array([_SHIFT])

    def statistic_targets(self, targets: Targets, units: Units, most: int) -> tuple[np.ndarray, None]:
        """Log times. A censored one counts as what is to be expected of any row that has lasted so long."""
        z = (np.log(np.abs(targets.values)) - targets.offset - self.overall[0]) / self.overall[1]
        bounded = np.minimum(z, 30)
        return z + (targets.values < 0) * (1 + np.exp(bounded)) * _softplus(-bounded), None

    def of_rows(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return _unlikelihoods(values, scores, self.scale)

    def mean(self, targets: Targets, scores: np.ndarray) -> float:
        """Fits compare losses by their ratio, so this is positive. Like a squared error, it grows as scale squared."""
        return float(np.exp(min(2 * super().mean(targets, scores), 700)))

    def quoted(self, mean: float) -> float:
        return float(np.log(max(mean, 1e-300)) / 2)
