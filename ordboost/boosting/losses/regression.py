"""Means, medians, quantiles, counts and amounts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ordboost.boosting.losses.base import Loss, Units
from ordboost.dataset import Targets
from ordboost.dataset.targets import column_means
from ordboost.kernels import state

_MAX_LOG_OFFSET = 30  # e to this is 1e13: more likely an exposure than its log


class SquaredError(Loss):
    name, metric, kernel = "squared_error", "rmse", state.SQUARED
    most_wild = 0.02
    other_metrics: tuple[str, ...] = ("rmse", "mae", "r2")

    def __init__(self, n_outputs: int = 1) -> None:
        self.n_outputs = n_outputs

    def check(self, targets: Targets, names: Sequence[str]) -> None:
        """Squared errors must neither overflow nor vanish."""
        for name, largest in zip(names, np.fmax.reduce(np.abs(targets.values), initial=0), strict=True):
            if largest and not 1e-100 <= largest <= 1e100:
                raise ValueError(f"The target {name!r} reaches {largest:g}. Rescale it to between 1e-100 and 1e100.")

    def start(self, targets: Targets) -> np.ndarray:
        return column_means(targets.values - targets.offset, targets.weights)

    def units(self, targets: Targets) -> Units:
        bias = self.start(targets)
        spread = self.spread(targets.values - bias - targets.offset, targets.weights)
        return Units(bias, bias, np.where(spread > 0, spread, 1.0))

    def spread(self, errors: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        largest = np.fmax.reduce(np.abs(errors), initial=1e-300)  # so that squaring cannot overflow
        return largest * np.sqrt(column_means((errors / largest) ** 2, weights))

    def of_rows(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return (values - scores) ** 2 / 2

    def quoted(self, mean: float) -> float:
        return (2 * mean) ** 0.5


class _Robust(SquaredError):
    searches_line, most_wild = True, 0.125
    levels: tuple[float, ...] = (0.5,)

    def start(self, targets: Targets) -> np.ndarray:
        quantile = partial(np.nanquantile, q=self.levels, weights=targets.weights, method="inverted_cdf")
        return np.concatenate([quantile(own) for own in (targets.values - targets.offset).T])

    def spread(self, errors: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """A typical error, which outliers cannot move."""
        return np.array([np.median(own[own > 0]) if (own > 0).any() else 0.0 for own in np.abs(errors).T])

    def kernel_parameters(self, units: Units) -> np.ndarray:
        return np.array(self.levels)

    def of_rows(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        levels, errors = np.array(self.levels), values - scores
        return np.maximum(levels * errors, (levels - 1) * errors)

    def quoted(self, mean: float) -> float:
        return mean


class AbsoluteError(_Robust):
    name, metric, kernel = "absolute_error", "mae", state.QUANTILE

    def quoted(self, mean: float) -> float:
        return 2 * mean


class Quantile(_Robust):
    """Several levels of one target, or one level of each target."""

    name, metric, kernel, other_metrics = "quantile", "pinball", state.QUANTILE, ()

    def __init__(self, levels: tuple[float, ...], n_targets: int = 1) -> None:
        if len(levels) > 1 and n_targets > 1:
            raise ValueError("Several quantiles need a single target.")
        self.levels, self.n_outputs = levels, len(levels) * n_targets
        self.most_wild = min(levels[0], 1 - levels[-1]) / 4  # well beyond the outermost quantiles
        self.link = "sorted" if len(levels) > 1 else "identity"

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"quantiles": list(self.levels)}


class Huber(_Robust):
    name, metric, kernel = "huber", "huber", state.HUBER

    def __init__(self, delta: float, n_outputs: int = 1) -> None:
        self.delta, self.n_outputs = delta, n_outputs

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"huber_delta": self.delta}

    def kernel_parameters(self, units: Units) -> np.ndarray:
        return self.delta / units.scale

    def of_rows(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        errors = values - scores
        clipped = np.clip(errors, -self.delta, self.delta)
        return clipped * (errors - clipped / 2)


class Tweedie(SquaredError):
    """Poisson at the power 1, and gamma at 2."""

    link, kernel, max_step, other_metrics = "exp", state.TWEEDIE, 2.0, ("rmse", "mae")
    keeps_total = True

    def __init__(self, power: float, n_outputs: int = 1) -> None:
        self.power, self.n_outputs = power, n_outputs
        self.name = {1.0: "poisson", 2.0: "gamma"}.get(power, "tweedie")
        self.metric = f"{self.name}_deviance"

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | ({"tweedie_power": self.power} if 1 < self.power < 2 else {})

    def check(self, targets: Targets, names: Sequence[str]) -> None:
        super().check(targets, names)
        for name, values in zip(names, targets.values.T, strict=True):
            if (offending := values[values <= 0 if self.power == 2 else values < 0]).size:
                needed = "positive" if self.power == 2 else "zero or more"
                raise ValueError(
                    f"The loss {self.name!r} needs the target {name!r} to be {needed}, but it holds {offending[0]:g}."
                )
        if (largest := np.abs(targets.offset).max(initial=0)) > _MAX_LOG_OFFSET:
            raise ValueError(
                f"The offset column reaches {largest:g}. It is added to the log of the prediction, "
                "so it must hold a log. Give an exposure as it is, as exposure_column."
            )

    def start(self, targets: Targets) -> np.ndarray:
        exposures = np.exp(targets.offset) * np.ones_like(targets.values)
        observed = column_means(targets.values * exposures ** (1 - self.power), targets.weights)
        expected = np.where(np.isnan(targets.values), np.nan, exposures ** (2 - self.power))
        return np.log(np.maximum(observed / column_means(expected, targets.weights), 1e-300))

    def spread(self, errors: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.ones(self.n_outputs)

    def kernel_targets(self, values: np.ndarray, units: Units) -> np.ndarray:
        return values / np.exp(units.centre)

    def kernel_parameters(self, units: Units) -> np.ndarray:
        return np.array([self.power])

    def statistic_targets(self, targets: Targets, units: Units, most: int) -> tuple[np.ndarray, np.ndarray | None]:
        values = targets.values[:, :most]
        if targets.offsets is None:
            return values, None
        exposures = np.exp(targets.offsets)
        return values / exposures, exposures[:, 0]

    def of_rows(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Half the deviance."""
        means, power = np.exp(scores), self.power
        if power == 1:
            return values * np.log(np.where(values > 0, values, 1) / means) - values + means
        if power == 2:
            return np.log(means / values) + values / means - 1
        return (
            values ** (2 - power) / ((1 - power) * (2 - power))
            - values * means ** (1 - power) / (1 - power)
            + means ** (2 - power) / (2 - power)
        )

    def quoted(self, mean: float) -> float:
        return 2 * mean
