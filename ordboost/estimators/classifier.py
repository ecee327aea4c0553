"""Two classes, many classes, or several labels a row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from ordboost.estimators.base import OrdBoost


@dataclass(kw_only=True, repr=False, eq=False)
class OrdBoostClassifier(ClassifierMixin, OrdBoost):
    """Ordered gradient boosting for classification, on a raw table and with nothing to tune.

    A target of several 0/1 columns makes it multilabel. `effort` ("fast", "balanced" or "best") trades time for
    accuracy. A parameter left at None is chosen from the data, and `settings_` shows the choice. docs/parameters.md
    describes every parameter and attribute.
    """

    task = "classification"

    loss: Any = "log_loss"
    class_weight: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> np.ndarray:
        """The labels in the order of `predict_proba`'s columns; if multilabel, the numbers of the targets."""
        model = self._model
        assert model.classes is not None
        return np.arange(len(model.bias)) if model.link == "multilabel" else model.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities: (rows, classes), or (rows, targets) if multilabel."""
        return self._responses(X)

    def predict_proba_one(self, record: Mapping[str, Any]) -> np.ndarray:
        """The probabilities for one row, given as a dict from column names to cells."""
        model = self._model
        return model.respond(model.raw_score_of(record))[0]

    def decision_function(self, X: Any) -> np.ndarray:
        """Raw scores: the log odds of the second of two classes, or else (rows, classes)."""
        scores = self._raw_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """What `predict_proba` gives after each boosting iteration."""
        return map(self._model.respond, self._staged_scores(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. `y` and `sample_weight` may be names of columns."""
        source, labels, weights = self._named_target(X, y, sample_weight)
        predicted = self.predict(source)
        if labels.ndim == 2 and labels.shape == predicted.shape:  # a label that is missing is no miss
            labels = np.where(np.isnan(labels.astype(float)), predicted, labels).astype(predicted.dtype)
        return float(accuracy_score(labels, predicted, sample_weight=weights))
