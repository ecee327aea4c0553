"""A table with its targets, before any feature is read."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordboost.dataset.arguments import Columns, Roles, names_in, target_columns
from ordboost.dataset.targets import Targets, Total, unchanged
from ordboost.frames import Source, read_groups, read_labels, read_numbers, read_order, read_weights
from ordboost.frames.targets import offset_roles, read_censored, read_offsets, read_where_given
from ordboost.limits import check_class_counts, check_not_continuous, check_targets


@dataclass(frozen=True)
class Rows:
    source: Source
    targets: Targets
    target_names: list[str]
    classes: np.ndarray | None

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: np.ndarray) -> Rows:
        return replace(self, source=self.source.take(rows), targets=self.targets[rows])

    def given_targets(self) -> np.ndarray:
        """The targets as a user would pass them."""
        return as_given(self.targets.values, self.classes)

    def without_weightless(self) -> Rows:
        weights = self.targets.weights
        return self if weights is None or weights.all() else self.take(np.flatnonzero(weights))

    def with_classes(self, classes: np.ndarray | None, origin: str) -> Rows:
        """Number the labels as in `classes`."""
        if classes is None or self.classes is None:
            return self
        if len(self.target_names) > 1:  # labels of 0 and 1, in whichever type
            return replace(self, classes=classes)
        exact = {label: place for place, label in enumerate(classes.tolist())}
        trimmed = {_trimmed(label): place for label, place in exact.items()}
        places = [exact.get(label, trimmed.get(_trimmed(label), -1)) for label in self.classes.tolist()]
        values = np.array(places, np.int32)[self.targets.values]
        if (values < 0).any():
            label = self.classes[self.targets.values[values < 0][:1]].tolist()[0]
            raise ValueError(f"{origin} has the class {label!r}, which the model was not trained on.")
        return replace(self, classes=classes, targets=replace(self.targets, values=values))


def as_given(values: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Labels in place of their numbers, and a single target as a vector. Labels with gaps stay 0, 1 and NaN."""
    values = values if classes is None or values.dtype.kind == "f" else classes[values]
    return values[:, 0] if values.shape[1] == 1 else values


def _trimmed(label: object) -> object:
    return label.strip() if isinstance(label, str) else label


def read_rows(source: Source, y: Any, sample_weight: Any, roles: Roles) -> Rows:
    """`roles` gives its columns by name."""
    columns, weights = target_columns(y, source), None
    check_targets(len(columns))
    if roles.task == "classification" and getattr(y, "shape", ())[1:] == (1,):
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. It is read as one target."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
    values, classes = _read_classes(columns) if roles.task == "classification" else (_read_values(columns), None)
    if len(values) != source.n_rows:
        raise ValueError(f"The target has {len(values):,} values, but the data has {source.n_rows:,} rows.")
    if named := names_in(sample_weight, source)[:1]:
        weights = read_weights(source.column(named[0]), named[0], source.n_rows)
    elif sample_weight is not None:
        weights = read_weights(sample_weight, "sample_weight", source.n_rows)
    if (event := roles.event_column) is not None:
        if len(columns) > 1:
            raise ValueError(f"event_column needs a single target, but there are {len(columns)}.")
        events = source.column(source.spelling_of(event))
        values = read_censored(values[:, 0], next(iter(columns)), events, event)[:, None]
    added = [
        read_offsets(source.column(source.spelling_of(name)), name, role)
        for name, role in offset_roles(roles.offset_column, roles.exposure_column).items()
    ]
    offsets, time, group = sum(added[1:], added[0]) if added else None, roles.time_column, roles.group_column
    times = None if time is None else read_order(source.column(time), time)
    groups = None if group is None else read_groups(source.column(source.spelling_of(group)), group)
    return Rows(source, Targets(values, weights, offsets, times, groups), list(columns), classes)


def _read_values(columns: Columns) -> np.ndarray:
    if len(columns) == 1:
        [(name, column)] = columns.items()
        return read_numbers(column, name)[:, None]
    return np.column_stack([read_where_given(column, name, read_numbers) for name, column in columns.items()])


def _read_classes(columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    if len(columns) == 1:
        [(name, column)] = columns.items()
        check_not_continuous(name, (read := read_labels(column, name))[0])
        return read[1][:, None], read[0]
    labels = np.column_stack([read_where_given(column, name, _read_flags) for name, column in columns.items()])
    if labels.dtype.kind == "f" and np.isnan(labels).any():
        return labels, np.array([0, 1])
    return labels.astype(np.int32), np.array([0, 1], labels.dtype)


def _read_flags(column: Any, name: str) -> np.ndarray:
    classes, codes = read_labels(column, name)
    check_not_continuous(name, classes)
    if others := [label for label in classes.tolist() if label not in (0, 1)]:
        raise ValueError(f"Several targets must each hold 0 and 1, or booleans, but {name!r} holds {others[0]!r}.")
    return classes[codes].astype(type(classes[0])) if classes.dtype == object and len(classes) else classes[codes]


def learnable(rows: Rows, task: str) -> Rows:
    """Forget the classes that none of these rows has, and refuse rows that the task cannot learn from."""
    targets = rows.targets
    if len(rows.target_names) > 1 and (is_empty := np.isnan(targets.values).all(axis=0)).any():
        raise ValueError(f"The target {rows.target_names[is_empty.argmax()]!r} is missing in every row.")
    if task == "ranking":
        if targets.groups is None:
            raise ValueError("A ranker needs group_column: the column that says which rows are ranked together.")
        if targets.times is not None:  # a group is one event, so no cut by time may divide it
            latest = np.zeros(targets.groups.max() + 1, np.int64)
            np.maximum.at(latest, targets.groups, targets.times)
            return replace(rows, targets=replace(targets, times=latest[targets.groups]))
    if rows.classes is None or len(rows.target_names) > 1:
        return rows
    counts = np.bincount(targets.values[:, 0], minlength=len(rows.classes))
    check_class_counts(rows.target_names[0], counts)
    if len(present := rows.classes[counts > 0]) < 2:
        raise ValueError(
            f"The target {rows.target_names[0]!r} has only one class, {present.tolist()[0]!r}, "
            "in the rows that have weight. A classifier needs two or more."
        )
    return rows if counts.all() else rows.with_classes(present, "The target")


def _class_weights(class_weight: Any, learning: Targets, classes: np.ndarray, total: Total) -> np.ndarray:
    if learning.values.shape[1] > 1:
        raise ValueError("class_weight needs a single target. Weigh the rows with sample_weight.")
    labels = classes.tolist()
    if class_weight == "balanced":
        totals = total(np.bincount(learning.values[:, 0], learning.weights, len(labels)))
        return 1 / np.where(totals > 0, totals, np.inf)
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):  # else a fold merely lacks a rare class
        raise ValueError(f"class_weight names {unknown[0]!r}, which is not among the classes {labels[:20]}.")
    weights = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not weights.all():
        raise ValueError(f"class_weight is zero for {labels[weights.argmin()]!r}. Drop that class's rows instead.")
    return weights


def weighted(
    parts: Sequence[Targets], class_weight: Any = None, classes: Any = None, total: Total = unchanged
) -> list[Targets]:
    """Apply the class weights of the first part, and give each part's weights a mean of 1 over all workers."""
    if class_weight is None and all(part.weights is None for part in parts):
        return list(parts)
    by_class = None if class_weight is None else _class_weights(class_weight, parts[0], classes, total)

    def scaled(part: Targets) -> np.ndarray:
        weights = np.ones(len(part)) if part.weights is None else part.weights
        weights = weights if by_class is None else by_class[part.values[:, 0]] * weights
        weights = weights / total(weights.max(initial=0, keepdims=True))  # so that the sum cannot overflow
        summed, count = total(np.array([weights.sum(), len(weights)]))
        return np.maximum(weights / (summed / count), 1e-20)

    return [replace(part, weights=scaled(part)) for part in parts]
