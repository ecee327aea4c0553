"""Measures of predictions: each loss's own, the usual ones, scikit-learn's scorers, and plain functions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, roc_auc_score

from ordboost.boosting.problem import Problem
from ordboost.boosting.ranking import RankingLoss, ndcg
from ordboost.frames.detection import suggest
from ordboost.model.predictions import decide

# Each loss's own metric: its name, and its value given the mean loss.
_OWN: dict[str, tuple[str, Callable[[float], float]]] = {
    "log_loss": ("log_loss", float),
    "squared_error": ("rmse", lambda loss: (2 * loss) ** 0.5),
    "absolute_error": ("mae", lambda loss: 2 * loss),
    "huber": ("huber", float),
    "quantile": ("pinball", float),
    "poisson": ("poisson_deviance", lambda loss: 2 * loss),
    "gamma": ("gamma_deviance", lambda loss: 2 * loss),
    "tweedie": ("tweedie_deviance", lambda loss: 2 * loss),
    "lambdamart": ("ndcg@10", lambda loss: 1 - loss),
    "custom": ("custom_loss", float),
}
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
    measure: Callable[[np.ndarray, np.ndarray], float]  # of some of a problem's rows, and the responses for them
    higher_is_better: bool = False


def own_metric(problem: Problem) -> Metric:
    """The loss in the form in which it is usually quoted."""
    name, quoted = _OWN[problem.loss.name]

    def measure(rows: np.ndarray, responses: np.ndarray) -> float:
        return quoted(problem.mean_loss(rows, _raw_scores(responses, problem.loss.link)))

    return Metric(name, measure, higher_is_better=isinstance(problem.loss, RankingLoss))


def quoted_loss(problem: Problem, mean_loss: float) -> dict[str, float]:
    """A mean loss as the loss's own metric, by name."""
    name, quoted = _OWN[problem.loss.name]
    return {name: quoted(mean_loss)}


def _raw_scores(responses: np.ndarray, link: str) -> np.ndarray:
    if link in ("binary", "multilabel"):
        chances = np.clip(responses[:, -1:] if link == "binary" else responses, 1e-15, 1 - 1e-15)
        return np.log(chances / (1 - chances))
    if link in ("softmax", "exp"):
        return np.log(np.maximum(responses, 1e-15 if link == "softmax" else 1e-300))
    return responses


def find_metrics(wanted: Any, problem: Problem, classes: np.ndarray | None) -> list[Metric]:
    """`wanted` is None for the loss's own metric, or one or a list of names, scorers and functions."""
    if wanted is None:
        return [own_metric(problem)]
    metrics = [_find(one, problem, classes) for one in (wanted if isinstance(wanted, list | tuple) else [wanted])]
    if len({metric.name for metric in metrics}) < len(metrics):
        raise ValueError(f"Two metrics have the same name: {[metric.name for metric in metrics]}.")
    return metrics


def _find(wanted: Any, problem: Problem, classes: np.ndarray | None) -> Metric:
    if isinstance(wanted, str):
        return _by_name(wanted, problem, classes)
    if hasattr(wanted, "_score_func"):  # made by make_scorer or get_scorer
        name = ("neg_" if wanted._sign < 0 else "") + getattr(wanted._score_func, "__name__", "score")
        return Metric(name, partial(_score, wanted, 1, problem, classes), True)
    return Metric(getattr(wanted, "__name__", "metric"), partial(_call, wanted, problem, classes))


def _by_name(name: str, problem: Problem, classes: np.ndarray | None) -> Metric:
    own, loss = own_metric(problem), problem.loss
    if name == own.name:
        return own
    if found := re.fullmatch(r"ndcg(?:@([1-9]\d{0,8}))?", name):
        if problem.groups is None or classes is not None or loss.n_outputs > 1:
            raise ValueError(f"The metric {name!r} needs group_column and one numeric target.")
        return Metric(name, partial(_ndcg, int(found[1] or len(problem)), problem), True)
    usual, unfit = (_FOR_VALUES, _FOR_CLASSES) if classes is None else (_FOR_CLASSES, _FOR_VALUES)
    if name in unfit or loss.link == "sorted":
        raise ValueError(f"The metric {name!r} does not apply to a model with the loss {loss.name!r}.")
    if name == "auc" and loss.link == "softmax":
        return Metric(name, partial(_mean_auc, problem), True)
    codes = None if classes is None else np.arange(len(classes))  # so the second class is positive, whatever its label
    if name in usual:
        sign = -1 if usual[name].startswith("neg_") else 1
        return Metric(name, partial(_score, get_scorer(usual[name]), sign, problem, codes), sign > 0)
    if name in get_scorer_names():
        return Metric(name, partial(_score, get_scorer(name), 1, problem, codes), True)
    known = list(dict.fromkeys([own.name, *usual]))
    raise ValueError(
        f"There is no metric {name!r}.{suggest(name, [*known, *get_scorer_names()])} "
        f"Use {', '.join(known)}, or the name of a scikit-learn scorer."
    )


def _truth(problem: Problem, classes: np.ndarray | None, rows: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """The rows' targets as the user gave them, and their weights as a keyword argument."""
    targets = problem.targets[rows] if classes is None else classes[problem.targets[rows]]
    weights = {} if problem.weights is None else {"sample_weight": problem.weights[rows]}
    return targets[:, 0] if targets.shape[1] == 1 else targets, weights


def _call(
    function: Callable[..., float],
    problem: Problem,
    classes: np.ndarray | None,
    rows: np.ndarray,
    responses: np.ndarray,
) -> float:
    truth, weights = _truth(problem, classes, rows)
    is_vector = responses.shape[1] == 1 or problem.loss.link == "binary"
    return float(function(truth, responses[:, -1] if is_vector else responses, **weights))


def _mean_auc(problem: Problem, rows: np.ndarray, responses: np.ndarray) -> float:
    """Each class against the rest, over the classes that these rows have."""
    codes, weights = _truth(problem, None, rows)
    return float(np.mean([roc_auc_score(codes == code, responses[:, code], **weights) for code in np.unique(codes)]))


def _ndcg(cutoff: int, problem: Problem, rows: np.ndarray, responses: np.ndarray) -> float:
    assert problem.groups is not None
    weights = None if problem.weights is None else problem.weights[rows]
    return ndcg(problem.targets[rows, 0], responses[:, 0], problem.groups[rows], cutoff, weights)


def _score(
    scorer: Any, sign: int, problem: Problem, classes: np.ndarray | None, rows: np.ndarray, responses: np.ndarray
) -> float:
    truth, weights = _truth(problem, classes, rows)
    stand_in = _Values() if classes is None else _Chances(problem.loss.link, classes, problem.loss.n_outputs)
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
            return [np.column_stack([1 - chances, chances]) for chances in responses.T]
        return responses
