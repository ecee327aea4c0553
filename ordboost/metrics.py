"""Measures of predictions: each loss's own, the usual ones, scikit-learn's scorers, and plain functions."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, roc_auc_score, roc_curve

from ordboost.boosting.losses import Loss
from ordboost.boosting.losses.classification import Logistic
from ordboost.boosting.losses.ranking import ndcg
from ordboost.boosting.losses.survival import concordance
from ordboost.dataset import Targets
from ordboost.dataset.rows import as_given
from ordboost.frames.suggestions import suggest
from ordboost.limits import MAX_ROWS
from ordboost.model.predictions import decide

_FOR_CLASSES = {
    "log_loss": "neg_log_loss",
    "auc": "roc_auc",
    "accuracy": "accuracy",
    "brier": "neg_brier_score",
}
_FOR_VALUES = {
    "rmse": "neg_root_mean_squared_error",
    "mse": "neg_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "r2": "r2",
    "poisson_deviance": "neg_mean_poisson_deviance",
    "gamma_deviance": "neg_mean_gamma_deviance",
}


@dataclass(frozen=True)
class Metric:
    name: str
    measure: Callable[[Targets, np.ndarray], float]  # of some rows, and the responses for them
    higher_is_better: bool = False


def own_metric(loss: Loss) -> Metric:
    """The loss in the form in which it is usually quoted."""

    def measure(targets: Targets, responses: np.ndarray) -> float:
        return loss.quoted(loss.mean(targets, _raw_scores(responses, loss.link)))

    return Metric(loss.metric, measure, higher_is_better=loss.quoted(1) < loss.quoted(0))


def usual_metrics(loss: Loss) -> list[str]:
    return list(dict.fromkeys([loss.metric, *loss.other_metrics]))


def _raw_scores(responses: np.ndarray, link: str) -> np.ndarray:
    if link in ("binary", "multilabel"):
        chances = np.clip(responses[:, -1:] if link == "binary" else responses, 1e-15, 1 - 1e-15)
        return np.log(chances / (1 - chances))
    if link in ("softmax", "exp"):
        return np.log(np.maximum(responses, 1e-15 if link == "softmax" else 1e-300))
    return responses


def find_metrics(wanted: Any, loss: Loss, classes: np.ndarray | None) -> list[Metric]:
    """`wanted` is None for the loss's own metric, or one or a list of names, scorers and functions."""
    if wanted is None:
        return [own_metric(loss)]
    metrics = [_find(one, loss, classes) for one in (wanted if isinstance(wanted, list | tuple) else [wanted])]
    if len({metric.name for metric in metrics}) < len(metrics):
        raise ValueError(f"Two metrics have the same name: {[metric.name for metric in metrics]}.")
    return metrics


def _find(wanted: Any, loss: Loss, classes: np.ndarray | None) -> Metric:
    if isinstance(wanted, str):
        return _by_name(wanted, loss, classes)
    if hasattr(wanted, "_score_func"):  # made by make_scorer or get_scorer
        if loss.is_censored:
            raise ValueError("A scikit-learn scorer cannot tell censored times from events. Use 'concordance'.")
        name = ("neg_" if wanted._sign < 0 else "") + getattr(wanted._score_func, "__name__", "score")
        return Metric(name, partial(_score, wanted, 1, loss, classes), True)
    return Metric(getattr(wanted, "__name__", "metric"), partial(_call, wanted, loss, classes))


def _by_name(name: str, loss: Loss, classes: np.ndarray | None) -> Metric:
    own = own_metric(loss)
    if name == own.name:
        return own
    if loss.is_censored != (name == "concordance"):
        raise ValueError(f"The metric {name!r} does not apply to a model with the loss {loss.name!r}.")
    if loss.is_censored:
        return Metric(name, concordance, True)
    if found := re.fullmatch(r"ndcg(?:@([1-9]\d{0,8}))?", name):
        if classes is not None or loss.n_outputs > 1:
            raise ValueError(f"The metric {name!r} needs one numeric target.")
        return Metric(name, partial(_ndcg, int(found[1] or MAX_ROWS)), True)
    usual, unfit = (_FOR_VALUES, _FOR_CLASSES) if classes is None else (_FOR_CLASSES, _FOR_VALUES)
    if name in unfit or loss.link == "sorted":
        raise ValueError(f"The metric {name!r} does not apply to a model with the loss {loss.name!r}.")
    if name == "auc" and loss.link == "softmax":
        return Metric(name, _mean_auc, True)
    if name == "ks":
        if loss.link != "binary":
            raise ValueError("The metric 'ks' needs two classes.")
        return Metric(name, _ks, True)
    codes = None if classes is None else np.arange(len(classes))  # so the second class is positive, whatever its label
    if name in usual:
        sign = -1 if usual[name].startswith("neg_") else 1
        return Metric(name, partial(_score, get_scorer(usual[name]), sign, loss, codes), sign > 0)
    if name in get_scorer_names():
        return Metric(name, partial(_score, get_scorer(name), 1, loss, codes), True)
    known = list(dict.fromkeys([own.name, *usual]))
    raise ValueError(
        f"There is no metric {name!r}.{suggest(name, [*known, *get_scorer_names()])} "
        f"Use {', '.join(known)}, or the name of a scikit-learn scorer."
    )


def _truth(classes: np.ndarray | None, targets: Targets) -> tuple[np.ndarray, dict[str, Any]]:
    """The targets as the user gave them, and their weights as a keyword argument."""
    return as_given(targets.values, classes), {} if targets.weights is None else {"sample_weight": targets.weights}


def _call(
    function: Callable[..., float], loss: Loss, classes: np.ndarray | None, targets: Targets, responses: np.ndarray
) -> float:
    truth, weights = _truth(classes, targets)
    is_vector = responses.shape[1] == 1 or loss.link == "binary"
    return float(function(truth, responses[:, -1] if is_vector else responses, **weights))


def _mean_auc(targets: Targets, responses: np.ndarray) -> float:
    """Each class against the rest, over the classes that these rows have."""
    codes, weights = _truth(None, targets)
    return float(np.mean([roc_auc_score(codes == code, responses[:, code], **weights) for code in np.unique(codes)]))


def _ks(targets: Targets, responses: np.ndarray) -> float:
    """Kolmogorov and Smirnov's: the widest gap between the two classes' distributions of the score."""
    false, true, _ = roc_curve(targets.values[:, 0], responses[:, 1], sample_weight=targets.weights)
    return float(np.abs(true - false).max())


def _ndcg(cutoff: int, targets: Targets, responses: np.ndarray) -> float:
    if targets.groups is None:
        raise ValueError("The metric 'ndcg' needs group_column.")
    return ndcg(targets, responses[:, 0], cutoff)


def judges_labels(scorer: Any) -> bool:
    return bool(scorer._response_method == "predict")


def each_target(targets: Targets, responses: np.ndarray, is_labels: bool = False) -> Iterator[tuple[Targets, Any]]:
    """Each target that any row has, on those rows, with its responses."""
    for column, is_known in enumerate(~np.isnan(targets.values).T):
        if is_known.any():
            values = targets.values[is_known, column, None].astype(int if is_labels else float)
            yield replace(targets[is_known], values=values), responses[is_known, column, None]


def _chances(second: np.ndarray) -> np.ndarray:
    return np.hstack([1 - second, second])


def _score(
    scorer: Any, sign: int, loss: Loss, classes: np.ndarray | None, targets: Targets, responses: np.ndarray
) -> float:
    if targets.values.shape[1] > 1 and (missing := np.isnan(targets.values)).any():
        if classes is None or not judges_labels(scorer):
            alone = loss if classes is None else Logistic()
            each = [
                _score(scorer, sign, alone, classes, own, predicted if classes is None else _chances(predicted))
                for own, predicted in each_target(targets, responses, is_labels=classes is not None)
            ]
            return float(np.mean(each))
        # A true negative changes no precision or recall, and spoils no row's accuracy.
        targets, responses = replace(targets, values=np.nan_to_num(targets.values).astype(int)), responses * ~missing
    truth, weights = _truth(classes, targets)
    stand_in = _Values() if classes is None else _Chances(loss.link, classes, loss.n_outputs)
    with config_context(enable_metadata_routing=False):
        return sign * float(scorer(stand_in, responses, truth, **weights))


class _Values(RegressorMixin, BaseEstimator):
    """A scorer wants an estimator and its input. The input of these stand-ins is the responses."""

    def predict(self, responses: np.ndarray) -> np.ndarray:
        return decide(responses, "identity", None)


class _Chances(ClassifierMixin, BaseEstimator):
    def __init__(self, link: str, labels: np.ndarray, n_outputs: int) -> None:
        self.link, self.labels, self.n_outputs = link, labels, n_outputs

    @property
    def classes_(self) -> Any:
        return [np.arange(2)] * self.n_outputs if self.link == "multilabel" else self.labels

    def predict(self, responses: np.ndarray) -> np.ndarray:
        return decide(responses, self.link, self.labels)

    def predict_proba(self, responses: np.ndarray) -> Any:
        if self.link == "multilabel":  # a list, or two labels would be taken for two classes
            return [_chances(own[:, None]) for own in responses.T]
        return responses
