"""Means, medians, quantiles, counts and amounts, of one target or several."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score

from ordboost.boosting import losses
from ordboost.boosting.budget import share_of
from ordboost.boosting.conformal import add_intervals
from ordboost.boosting.loop import Control
from ordboost.boosting.problem import Problem
from ordboost.boosting.training import Fitted
from ordboost.estimators.base import OrdBoost
from ordboost.estimators.inputs import Rows
from ordboost.estimators.parameters import FUNCTION, one_of
from ordboost.estimators.task import Task
from ordboost.frames import open_source
from ordboost.model.predictions import intervals

_MAX_LOG_OFFSET = 30


@dataclass(kw_only=True, repr=False, eq=False)
class OrdBoostRegressor(RegressorMixin, OrdBoost):
    """Ordered gradient boosting for regression, on a raw table and with nothing to tune.

    The target may have several columns. `effort` ("fast", "balanced" or "best") trades time for accuracy. A parameter
    left at None is chosen from the data, and `settings_` shows the choice. docs/parameters.md describes every
    parameter and attribute.
    """

    _NAME = "OrdBoostRegressor"
    _LOSSES = one_of("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie") | FUNCTION

    loss: Any = "squared_error"
    quantiles: Any = None
    huber_delta: float | None = None
    tweedie_power: float | None = None
    intervals: bool = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self.intervals
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """The ends of an interval that holds the target in this share of new rows: (rows, 2)."""
        model, source = self._model, open_source(X)
        return intervals(model, source, model.respond(self._raw_scores(source)), coverage, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for quantiles its analogue for the pinball loss. `y` and `sample_weight` may be names of columns."""
        source, targets, weights = self._named_target(X, y, sample_weight)
        if self._model.info["loss"] != "quantile":
            return super().score(source, targets, weights)
        levels, predicted = self._model.info["quantiles"], self.predict(source)
        each = zip(levels, predicted.T if len(levels) > 1 else [predicted], strict=True)
        return float(np.mean([d2_pinball_score(targets, own, sample_weight=weights, alpha=q) for q, own in each]))

    def _train(self, task: Task, control: Control) -> Fitted:
        if not self.intervals:
            return super()._train(task, control)
        if task.problem.loss.n_outputs > 1:
            raise ValueError("intervals=True needs a single target and at most one quantile.")
        fitted = super()._train(task, share_of(control, 0.75 if task.request.stops_early else 0.4))
        return add_intervals(fitted, task.sources, task.names, task.problem, task.request, control)

    def _loss_for(self, problem: Problem, learning: Rows) -> losses.Loss:
        n_targets = problem.targets.shape[1]
        _check_magnitudes(problem, learning)
        if self.loss == "absolute_error":
            return losses.absolute_error(n_targets)
        if self.loss == "huber":
            return losses.huber(float(self.huber_delta or _usual_delta(learning)), n_targets)
        if self.loss == "quantile":
            levels = tuple(np.atleast_1d(0.5 if self.quantiles is None else self.quantiles).tolist())
            if len(levels) > 1 and n_targets > 1:
                raise ValueError("Several quantiles need a single target.")
            return losses.quantile(levels, n_targets)
        if self.loss in ("poisson", "gamma", "tweedie"):
            power = {"poisson": 1.0, "gamma": 2.0, "tweedie": float(self.tweedie_power or 1.5)}[self.loss]
            _check_amounts(problem, learning, self.loss, power)
            return losses.tweedie(power, n_targets)
        return losses.squared_error(n_targets)


def _usual_delta(learning: Rows) -> float:
    """A robust standard deviation of the target."""
    values = learning.targets if learning.offsets is None else learning.targets - learning.offsets[:, None]
    deviations = np.abs(values - np.median(values, axis=0))
    return float(1.4826 * np.median(deviations) or deviations.mean() or 1.0)


def _check_magnitudes(problem: Problem, learning: Rows) -> None:
    """Squared errors must neither overflow nor vanish."""
    for name, largest in zip(learning.target_names, np.abs(problem.targets).max(axis=0), strict=True):
        if largest and not 1e-100 <= largest <= 1e100:
            raise ValueError(f"The target {name!r} reaches {largest:g}. Rescale it to between 1e-100 and 1e100.")


def _check_amounts(problem: Problem, learning: Rows, loss: str, power: float) -> None:
    for name, values in zip(learning.target_names, problem.targets.T, strict=True):
        if (offending := values[values <= 0 if power == 2 else values < 0]).size:
            needed = "positive" if power == 2 else "zero or more"
            raise ValueError(
                f"The loss {loss!r} needs the target {name!r} to be {needed}, but it holds {offending[0]:g}."
            )
        if not values[: problem.n_learning].any():
            raise ValueError(f"The loss {loss!r} needs a positive value in the target {name!r}, which is all zero.")
    if problem.offsets is not None and np.abs(problem.offsets).max() > _MAX_LOG_OFFSET:
        raise ValueError(
            f"The offset column reaches {np.abs(problem.offsets).max():g}. It is added to the log of the prediction, "
            "so it must hold the log of the exposure."
        )
