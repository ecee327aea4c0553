"""Two classes, many classes, or several labels a row."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning

from ordboost.boosting import losses
from ordboost.boosting.problem import Problem
from ordboost.estimators.base import OrdBoost
from ordboost.estimators.inputs import Columns, Rows
from ordboost.estimators.parameters import FUNCTION, one_of
from ordboost.frames import read_labels
from ordboost.limits import check_class_counts, check_not_continuous


@dataclass(kw_only=True, repr=False, eq=False)
class OrdBoostClassifier(ClassifierMixin, OrdBoost):
    """Ordered gradient boosting for classification, on a raw table and with nothing to tune.

    A target of several 0/1 columns makes it multilabel. `effort` ("fast", "balanced" or "best") trades time for
    accuracy. A parameter left at None is chosen from the data, and `settings_` shows the choice. docs/parameters.md
    describes every parameter and attribute.
    """

    _NAME = "OrdBoostClassifier"
    _LOSSES = one_of("log_loss") | FUNCTION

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
        return self._model.respond(self._raw_scores(X))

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
        return super().score(*self._named_target(X, y, sample_weight))

    def _read_rows(self, source: Any, y: Any, sample_weight: Any, roles: dict[str, str]) -> Rows:
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. It is read as one target."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        return super()._read_rows(source, y, sample_weight, roles)

    def _read_targets(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        read = {name: read_labels(column, name) for name, column in columns.items()}
        for name, (classes, _) in read.items():
            _check_classes(name, classes, multilabel=len(read) > 1)
        if len(read) == 1:
            [(classes, codes)] = read.values()
            return codes[:, None], classes
        labels = np.column_stack([classes[codes] for classes, codes in read.values()])
        return labels.astype(np.int32), np.array([0, 1], labels.dtype)

    def _reweighted(self, parts: list[Rows]) -> list[Rows]:
        if self.class_weight is None:
            return parts
        by_class = _class_weights(self.class_weight, parts[0])
        return [
            replace(part, weights=by_class[part.targets[:, 0]] * (1 if part.weights is None else part.weights))
            for part in parts
        ]

    def _loss_for(self, problem: Problem, learning: Rows) -> losses.Loss:
        assert learning.classes is not None
        if problem.targets.shape[1] > 1:
            return losses.multilabel_log_loss(problem.targets.shape[1])
        check_class_counts(learning.target_names[0], np.bincount(learning.targets[:, 0]))
        if len(learning.classes) > 2 and problem.offsets is not None:
            raise ValueError("offset_column needs two classes: adding one number to every class changes nothing.")
        return losses.log_loss(len(learning.classes))


def _check_classes(name: str, classes: np.ndarray, multilabel: bool) -> None:
    check_not_continuous(name, classes)
    if multilabel and (others := [label for label in classes.tolist() if label not in (0, 1)]):
        raise ValueError(f"Several targets must each hold 0 and 1, or booleans, but {name!r} holds {others[0]!r}.")


def _class_weights(class_weight: Any, learning: Rows) -> np.ndarray:
    assert learning.classes is not None
    if learning.targets.shape[1] > 1:
        raise ValueError("class_weight needs a single target. Weigh the rows with sample_weight.")
    if class_weight == "balanced":
        totals = np.bincount(learning.targets[:, 0], learning.weights, len(learning.classes))
        return 1 / np.where(totals > 0, totals, np.inf)
    labels = learning.classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):  # else a fold merely lacks a rare class
        raise ValueError(f"class_weight names {unknown[0]!r}, which is not among the classes {labels[:20]}.")
    weights = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not weights.all():
        raise ValueError(f"class_weight is zero for {labels[weights.argmin()]!r}. Drop that class's rows instead.")
    return weights
