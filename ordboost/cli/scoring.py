"""Measure a fitted model on labelled rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import get_scorer, get_scorer_names

from ordboost.boosting.problem import Problem
from ordboost.cli.estimator import target_of
from ordboost.estimators.inputs import Rows
from ordboost.estimators.task import with_classes
from ordboost.frames import Source
from ordboost.metrics import find_metrics, own_metric
from ordboost.model.predictions import decide, intervals

_USUAL = {
    "binary": ("auc", "accuracy"),
    "softmax": ("accuracy",),
    "multilabel": ("accuracy", "f1_micro"),
    "identity": ("rmse", "mae", "r2"),
    "exp": ("rmse", "mae"),
}
_AT_A_THRESHOLD = ("precision", "recall", "f1")


def usual_metrics(problem: Problem) -> list[str]:
    """The loss's own metric, then those that people quote for such a target."""
    loss = problem.loss
    others = () if loss.name in ("quantile", "lambdamart") else _USUAL[loss.link]
    return list(dict.fromkeys([own_metric(problem).name, *others]))


def usual_metrics_for(estimator: Any, source: Source, y: Any) -> list[str]:
    estimator._check_parameters()
    rows = estimator._read_rows(source, y, None, estimator._inputs(source, y, None)[1])
    return usual_metrics(estimator._problem([estimator._learning_rows(rows)]))


def labelled_rows(estimator: Any, source: Source, targets: Sequence[str], sample_weight: str | None) -> Rows:
    model = estimator.model_
    trained_on = model.info["targets"]
    if not source.n_rows:
        raise ValueError("The data has no rows to score.")
    if not targets and not set(trained_on) <= set(source.names):
        raise ValueError(
            f"The data lacks the target {', '.join(map(repr, trained_on))}. Name its column with --target."
        )
    if targets and len(set(targets)) != len(trained_on):
        raise ValueError(f"The model predicts {len(trained_on)} target(s), not {len(set(targets))}.")
    needed = {"offset_column", "group_column"} if model.info["loss"] == "lambdamart" else {"offset_column"}
    roles = {role: name for role, name in model.info["roles"].items() if role in needed}
    rows = estimator._read_rows(source, target_of(targets or trained_on), sample_weight, roles)
    return with_classes(rows.weighty(), model.classes, "The data")


def scores(
    estimator: Any, rows: Rows, names: Sequence[str], threshold: float | None, coverage: float | None
) -> dict[str, float]:
    model, problem = estimator.model_, as_in_training(estimator)._problem([rows])
    if not names:
        names = [
            *usual_metrics(problem),
            *(_AT_A_THRESHOLD if threshold is not None and model.link == "binary" else ()),
        ]
    # Labels are given as numbers, so that f1 and its like take the second class for the positive one.
    codes = None if model.classes is None else np.arange(len(model.classes))
    metrics = find_metrics(list(dict.fromkeys(names)), problem, codes)
    responses = model.respond(model.raw_scores(rows.source, estimator.n_jobs))
    decisions = responses if threshold is None else _certain(decide(responses, model.link, codes, threshold))
    if threshold is not None and not any(map(_judges_labels, names)):
        raise ValueError("--threshold changes none of these metrics. Add one such as accuracy or f1.")
    every_row = np.arange(len(rows))
    found = {own.name: own.measure(every_row, decisions if _judges_labels(own.name) else responses) for own in metrics}
    if coverage is not None:
        lower, upper = intervals(model, rows.source, responses, coverage, estimator.n_jobs).T
        inside = (lower <= rows.targets[:, 0]) & (rows.targets[:, 0] <= upper)
        found["interval_coverage"] = float(np.average(inside, weights=rows.weights))
        found["interval_width"] = float(np.average(upper - lower, weights=rows.weights))
    return found


def as_in_training(estimator: Any) -> Any:
    """A copy whose loss is the one that the fit settled on, and which weighs no class above another."""
    settled = {name: value for name, value in estimator.settings_.items() if name == "huber_delta"}
    unweighted = {"class_weight": None} if "class_weight" in estimator.get_params() else {}
    return clone(estimator).set_params(**settled, **unweighted)


def _judges_labels(name: str) -> bool:
    return name in get_scorer_names() and get_scorer(name)._response_method == "predict"


def _certain(decided: np.ndarray) -> np.ndarray:
    """Probabilities of 0 and 1 that stand for the decisions."""
    return np.eye(2)[decided] if decided.ndim == 1 else decided.astype(float)
