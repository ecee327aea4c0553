"""Measure a fitted model on labelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from ordboost.boosting.losses import Loss, choose_loss
from ordboost.cli.estimator import target_of
from ordboost.dataset import Roles, Rows, read_rows
from ordboost.dataset.rows import weighted
from ordboost.estimators.requests import rows_and_loss
from ordboost.frames import Source
from ordboost.metrics import find_metrics, judges_labels, usual_metrics
from ordboost.model.predictions import decide, intervals

_AT_A_THRESHOLD = ("precision", "recall", "f1")


def usual_metrics_for(estimator: Any, source: Source, y: Any) -> list[str]:
    return usual_metrics(rows_and_loss(estimator, source, y)[1])


def labelled_rows(estimator: Any, source: Source, targets: Sequence[str], sample_weight: str | None) -> Rows:
    model = estimator.model_
    trained_on = list(map(source.spelling_of, model.record.targets))
    if not source.n_rows:
        raise ValueError("The data has no rows to score.")
    if not targets and not set(trained_on) <= set(source.names):
        raise ValueError(
            f"The data lacks the target {', '.join(map(repr, trained_on))}. Name its column with --target."
        )
    if targets and len(set(targets)) != len(trained_on):
        raise ValueError(f"The model predicts {len(trained_on)} target(s), not {len(set(targets))}.")
    roles = Roles(estimator.task, **model.record.roles)
    roles = replace(roles, time_column=None, group_column=roles.group_column if estimator.task == "ranking" else None)
    rows = read_rows(source, target_of(targets or trained_on), sample_weight, roles).without_weightless()
    return replace(rows, targets=weighted([rows.targets])[0]).with_classes(model.classes, "The data")


def scores(
    estimator: Any, rows: Rows, names: Sequence[str], threshold: float | None, coverage: float | None
) -> dict[str, float]:
    model, loss = estimator.model_, loss_of(estimator, rows)
    if not names:
        names = [
            *usual_metrics(loss),
            *(_AT_A_THRESHOLD if threshold is not None and model.link == "binary" else ()),
        ]
    # Labels are given as numbers, so that f1 and its like take the second class for the positive one.
    codes = None if model.classes is None else np.arange(len(model.classes))
    metrics = find_metrics(list(dict.fromkeys(names)), loss, codes)
    responses = model.respond(model.raw_scores(rows.source, estimator.n_jobs))
    decisions = responses if threshold is None else _certain(decide(responses, model.link, codes, threshold))
    if threshold is not None and not any(map(_judges_labels, names)):
        raise ValueError("--threshold changes none of these metrics. Add one such as accuracy or f1.")
    found = {
        own.name: own.measure(rows.targets, decisions if _judges_labels(own.name) else responses) for own in metrics
    }
    if coverage is not None:
        lower, upper = intervals(model, rows.source, responses, coverage, estimator.n_jobs).T
        inside = (lower <= rows.targets.values[:, 0]) & (rows.targets.values[:, 0] <= upper)
        found["interval_coverage"] = float(np.average(inside, weights=rows.targets.weights))
        found["interval_width"] = float(np.average(upper - lower, weights=rows.targets.weights))
    return found


def loss_of(estimator: Any, rows: Rows) -> Loss:
    """The loss that the fit settled on."""
    return choose_loss(estimator.task, estimator.get_params() | estimator.settings_, rows)


def _judges_labels(name: str) -> bool:
    return name in get_scorer_names() and judges_labels(get_scorer(name))


def _certain(decided: np.ndarray) -> np.ndarray:
    """Probabilities of 0 and 1 that stand for the decisions."""
    return np.eye(2)[decided] if decided.ndim == 1 else decided.astype(float)
