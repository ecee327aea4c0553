"""Everything that training needs, checked: the tables, the problem and the request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordboost.boosting.losses import Loss
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request
from ordboost.estimators.inputs import Rows
from ordboost.frames import Source
from ordboost.model.model import Model


@dataclass(frozen=True)
class Task:
    sources: list[Source]  # the learning rows, then any eval_set
    names: list[str]  # the input columns
    problem: Problem
    request: Request
    target_names: list[str]
    classes: np.ndarray | None
    roles: dict[str, str]  # the time, group and offset columns, by parameter


def needs_more_trees(earlier: Model, task: Task) -> bool:
    """Refuse a warm start that changes what the earlier trees mean."""
    loss, info, n_trees = task.problem.loss, earlier.info, earlier.forest.n_stages
    pairs = {
        "loss": (info["loss"], loss.name),
        "quantiles": (info.get("quantiles"), list(loss.parameters) if loss.name == "quantile" else None),
        "the outputs": ((earlier.link, len(earlier.bias)), (loss.link, loss.n_outputs)),
        "the time, group and offset columns": (info["roles"], task.roles),
        "monotone_constraints": (info["monotone_signs"], task.request.monotone_constraints),
        "column_types": (info["column_types"], task.request.column_types),
    }
    for name, (before, now) in pairs.items():
        if before != now:
            raise ValueError(f"A warm start cannot change {name}, from {before!r} to {now!r}.")
    if (wanted := task.request.n_estimators) is not None and wanted < n_trees:
        raise ValueError(
            f"In a warm start n_estimators counts the model's {n_trees} trees too, so {wanted} is too few."
        )
    return wanted != n_trees


def with_present_classes(rows: Rows) -> Rows:
    """Forget the classes that only rows of zero weight had."""
    if rows.classes is None or rows.targets.shape[1] > 1:
        return rows
    present = np.bincount(rows.targets[:, 0], minlength=len(rows.classes)) > 0
    if present.sum() < 2:
        raise ValueError(
            f"The target {rows.target_names[0]!r} has only one class, {rows.classes[present].tolist()[0]!r}, "
            "in the rows that have weight. A classifier needs two or more."
        )
    if present.all():
        return rows
    return replace(rows, classes=rows.classes[present], targets=(np.cumsum(present) - 1)[rows.targets])


def with_classes(rows: Rows, classes: np.ndarray | None, origin: str) -> Rows:
    """Number the rows' labels as in `classes`."""
    if classes is None or rows.classes is None:
        return rows
    places = {label: place for place, label in enumerate(classes.tolist())}
    targets = np.array([places.get(label, -1) for label in rows.classes.tolist()], np.int32)[rows.targets]
    if (targets < 0).any():
        label = rows.classes[rows.targets[targets < 0][:1]].tolist()[0]
        raise ValueError(f"{origin} has the class {label!r}, which the model was not trained on.")
    return replace(rows, classes=classes, targets=targets)


def problem_of(parts: Sequence[Rows], loss: Loss) -> Problem:
    """The learning rows and any eval_set's as one problem. Each part's weights get a mean of 1."""
    learning = parts[0]
    if any(part.targets.shape[1] != learning.targets.shape[1] for part in parts):
        raise ValueError(f"eval_set has {parts[1].targets.shape[1]} targets, not {learning.targets.shape[1]}.")
    weighted = any(part.weights is not None for part in parts)
    weights = np.concatenate([_mean_one(part) for part in parts]) if weighted else None
    offsets = [part.offsets[:, None] for part in parts if part.offsets is not None]
    groups = [part.groups for part in parts if part.groups is not None]
    if len(groups) == 2:
        groups[1] = groups[1] + groups[0].max() + 1
    targets = _joined([part.targets for part in parts])
    assert targets is not None
    return Problem(loss, targets, len(learning), weights, _joined(offsets), learning.times, _joined(groups))


def _mean_one(rows: Rows) -> np.ndarray:
    if rows.weights is None:
        return np.ones(len(rows))
    weights = rows.weights / rows.weights.max()  # so that the sum cannot overflow
    return np.maximum(weights / weights.mean(), 1e-20)


def _joined(arrays: list[np.ndarray]) -> np.ndarray | None:
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0] if arrays else None
