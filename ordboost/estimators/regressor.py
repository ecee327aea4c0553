"""Means, medians, quantiles, counts and amounts, of one target or several."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score, r2_score

from ordboost.boosting.losses.survival import concordance
from ordboost.dataset import Targets
from ordboost.estimators.base import OrdBoost
from ordboost.frames import open_source
from ordboost.metrics import each_target
from ordboost.model.predictions import intervals, survival


@dataclass(kw_only=True, repr=False, eq=False)
class OrdBoostRegressor(RegressorMixin, OrdBoost):
    """Ordered gradient boosting for regression, on a raw table and with nothing to tune.

    The target may have several columns. `effort` ("fast", "balanced" or "best") trades time for accuracy. A parameter
    left at None is chosen from the data, and `settings_` shows the choice. docs/parameters.md describes every
    parameter and attribute.
    """

    task = "regression"

    loss: Any = "squared_error"
    quantiles: Any = None
    huber_delta: float | None = None
    tweedie_power: float | None = None
    aft_scale: float | None = None
    intervals: bool = False
    exposure_column: str | int | None = None
    event_column: str | int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self.intervals and self.loss != "aft"
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie", "aft")
        return tags

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """The ends of an interval that holds the target in this share of new rows: (rows, 2)."""
        model, source = self._model, open_source(X)
        return intervals(model, source, model.respond(self._raw_scores(source)), coverage, self.n_jobs)

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """The chance that the event has not come by each of these times: (rows, times)."""
        return survival(self._model, self._raw_scores(X), times)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², its analogue for quantiles, or concordance. `y` and `sample_weight` may be names of columns."""
        source, values, weights = self._named_target(X, y, sample_weight)
        targets, predicted = Targets(values.reshape(len(values), -1), weights), self.predict(source)
        if self.settings_["loss"] == "aft":
            return concordance(targets, predicted)
        levels = self.settings_.get("quantiles") or []
        measures = [partial(d2_pinball_score, alpha=level) for level in levels] or [r2_score]
        by_measure = np.split(predicted.reshape(len(values), -1), len(measures), axis=1)
        if by_measure[0].shape != targets.values.shape:
            raise ValueError(f"The model predicts {by_measure[0].shape[1]} target(s), not {targets.values.shape[1]}.")
        scores = [
            measure(own.values, its_predictions, sample_weight=own.weights)
            for measure, responses in zip(measures, by_measure, strict=True)
            for own, its_predictions in each_target(targets, responses)
        ]
        return float(np.mean(scores))
