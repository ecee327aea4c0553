"""The scikit-learn estimators."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from ordboost.boosting import losses
from ordboost.boosting.loop import Control
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request
from ordboost.boosting.training import train
from ordboost.frames import open_source, read_labels, read_numbers
from ordboost.threads import thread_count


class _OrdBoost(BaseEstimator):
    def __init__(
        self,
        *,
        effort: str = "balanced",
        boosting: str = "ordered",
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        max_depth: int | None = None,
        n_members: int | None = None,
        linear_leaves: bool | None = None,
        subsample: float | None = None,
        column_types: dict[str, str] | None = None,
        n_jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any) -> Self:
        source = open_source(X)
        names = [name for name in source.names if not (isinstance(y, str) and name == y)]
        values, classes = source.column(y) if isinstance(y, str) else y, None
        if isinstance(self, ClassifierMixin):
            classes, targets = read_labels(values, "y")
            self.classes_, loss = classes, losses.log_loss(len(classes))
        else:
            targets, loss = read_numbers(values, "y"), losses.squared_error()
        asked = {field.name: getattr(self, field.name, None) for field in fields(Request)}
        request = Request(**{name: value for name, value in asked.items() if value is not None})
        control = Control(thread_count(self.n_jobs))
        model = train([source], names, Problem(loss, targets[:, None], len(targets)), request, control).model
        self.model_ = replace(model, classes=classes)
        return self

    def _respond(self, X: Any) -> np.ndarray:
        return self.model_.respond(self.model_.raw_scores(open_source(X), self.n_jobs))


class OrdBoostClassifier(ClassifierMixin, _OrdBoost):
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._respond(X)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self._respond(X).argmax(axis=1)]


class OrdBoostRegressor(RegressorMixin, _OrdBoost):
    def predict(self, X: Any) -> np.ndarray:
        return self._respond(X)[:, 0]
