"""Means, medians, quantiles, counts and amounts, of one target or several."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score

from ordboost.estimators.base import OrdBoost
from ordboost.frames import open_source
from ordboost.model.predictions import intervals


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
        if (levels := self.settings_.get("quantiles")) is None:
            return super().score(source, targets, weights)
        predicted = self.predict(source)
        each = zip(levels, predicted.T if len(levels) > 1 else [predicted], strict=True)
        return float(np.mean([d2_pinball_score(targets, own, sample_weight=weights, alpha=q) for q, own in each]))
