"""A loss, with the few numbers that it takes from the learning rows as a whole."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ordboost.boosting.losses import Loss, Units
from ordboost.boosting.losses.base import MAX_STATISTIC_TARGETS
from ordboost.dataset import Targets
from ordboost.dataset.targets import column_means
from ordboost.features.bins import sampled
from ordboost.features.statistics import StatisticTargets

_FENCE = 1.5  # Tukey's, on the middle four fifths of the rows


class Winsor(NamedTuple):
    """Each target is clipped to its range, and then shifted by the share of the mean that it lost."""

    low: np.ndarray
    high: np.ndarray
    shift: np.ndarray
    notes: tuple[str, ...]  # for the user


@dataclass(frozen=True)
class Objective:
    loss: Loss
    units: Units
    bounds: tuple[np.ndarray, np.ndarray] | None  # what the statistics' targets are clipped to, unless they are classes
    mean_exposure: float
    priors: np.ndarray  # the mean of each of the statistics' targets
    winsor: Winsor | None = None

    @classmethod
    def of(
        cls,
        loss: Loss,
        learning: Targets,
        units: Units | None = None,
        winsor: Winsor | None = None,
        most_statistics: int = MAX_STATISTIC_TARGETS,
    ) -> Objective:
        tamed = _tamed(learning, loss, winsor)
        units = units or loss.units(tamed)
        values, exposures = loss.statistic_targets(tamed, units, most_statistics)
        bounds = None if loss.is_classification else _bounds(values, is_robust=loss.searches_line)
        mean_exposure = 1.0 if exposures is None else exposures.mean()
        objective = cls(loss, units, bounds, mean_exposure, np.zeros(values.shape[1]), winsor)
        means = np.nan_to_num(column_means(*objective._shares(learning)), nan=0.5)  # a sample may lack a target
        return replace(objective, priors=np.clip(means, 1e-4, 1 - 1e-4))

    def tamed(self, targets: Targets) -> Targets:
        """The targets as the trees learn them."""
        return _tamed(targets, self.loss, self.winsor)

    def first_scores(self, targets: Targets) -> np.ndarray:
        """The raw scores before any tree: (rows, outputs)."""
        return np.broadcast_to(self.units.bias + targets.offset, (len(targets), self.loss.n_outputs))

    def _shares(self, targets: Targets) -> tuple[np.ndarray, np.ndarray | None]:
        """What the statistics average, within [0, 1], and its weights."""
        shares, exposures = self.loss.statistic_targets(self.tamed(targets), self.units, len(self.priors))
        if self.bounds is not None:
            low, high = self.bounds
            shares = np.clip((shares - low) / np.where(high > low, high - low, 1), 0, 1)
        if exposures is None:
            return shares, targets.weights
        return shares, exposures / self.mean_exposure * (1.0 if targets.weights is None else targets.weights)

    def statistic_targets(self, targets: Targets, n_learning: int | None = None) -> StatisticTargets:
        """All targets share one weight, so a missing one counts as its prior."""
        shares, weights = self._shares(targets)
        if targets.values.shape[1] > 1:
            shares = np.where(np.isnan(shares), self.priors, shares)
        values = np.empty((len(targets), 1 + shares.shape[1]), np.float32)
        values[:, 0] = 1.0 if weights is None else weights
        np.multiply(shares, values[:, :1], out=values[:, 1:], casting="unsafe")
        return StatisticTargets(values, len(targets) if n_learning is None else n_learning)


def _tamed(targets: Targets, loss: Loss, winsor: Winsor | None) -> Targets:
    if winsor is None:
        return targets
    offset = loss.additive_offset(targets)
    return replace(targets, values=(targets.values - offset).clip(winsor.low, winsor.high) + winsor.shift + offset)


def _bounds(values: np.ndarray, is_robust: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each column's range less its extremes, so that an outlier cannot own its level."""
    sample = sampled(values, 100_000)
    sample = np.where(np.isnan(sample).all(axis=0), 0, sample)
    low, high, lower, upper = np.nanquantile(sample, [0.005, 0.995, 0.1, 0.9], axis=0)
    if is_robust:  # a robust loss ignores a contaminated tenth, so its statistics must too
        reach = np.where(upper > lower, _FENCE * (upper - lower), np.inf)
        low, high = np.maximum(low, lower - reach), np.minimum(high, upper + reach)
    flat = low == high
    return np.where(flat, np.nanmin(sample, axis=0), low), np.where(flat, np.nanmax(sample, axis=0), high)
