"""From the arguments of a fit to a dataset."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordboost.dataset.arguments import Roles, input_names, split_eval_set, warn_if_reordered
from ordboost.dataset.columns import read_table
from ordboost.dataset.kinship import find_relation
from ordboost.dataset.relation import Relation, set_apart
from ordboost.dataset.rows import Rows, learnable, read_rows, weighted
from ordboost.dataset.targets import Targets
from ordboost.dataset.ties import TiedSample
from ordboost.features.table import Table
from ordboost.frames import Schema, check_not_empty, open_source
from ordboost.limits import check_blocks


@dataclass(frozen=True)
class Dataset:
    """The learning rows come first. An eval_set's rows follow, and nothing is fitted to them."""

    table: Table
    targets: Targets  # any weights are positive, with a mean of 1
    target_names: list[str]
    classes: np.ndarray | None
    roles: Roles  # resolved
    max_bins: int
    n_all_rows: int  # the learning rows of the whole fit, of which these may be a sample
    has_eval_set: bool = False  # in the whole fit
    found_groups: str = ""  # why `targets.groups` is there although no group column is: what such rows share
    is_distributed: bool = False  # the fit's own rows are elsewhere
    relation: Relation | None = None  # that gave the found groups

    @property
    def n_learning(self) -> int:
        return self.table.sources[0].n_rows

    @property
    def learning(self) -> Targets:
        return self.targets[: self.n_learning]

    def take(self, rows: np.ndarray) -> Dataset:
        """Some of the learning rows, in ascending order."""
        return replace(self, table=self.table.take(rows), targets=self.targets[rows])


def default_max_bins(n_rows: int) -> int:
    """About 32 rows to a bin: fewer cannot tell it from the next. Fine bins cost no time, as trees thin them out."""
    return min(max(n_rows // 32, 32), 255)


def read_dataset(
    X: Any,
    y: Any,
    roles: Roles,
    sample_weight: Any = None,
    eval_set: Any = None,
    *,
    max_bins: int | None = None,
    n_threads: int = 1,
    schema: Schema | None = None,
    classes: np.ndarray | None = None,
    n_all_rows: int | None = None,
) -> Dataset:
    """Read what `fit` takes, or a random sample of its `n_all_rows`.

    An earlier fit's `schema` and `classes` take the place of detection.
    """
    warn_if_reordered(X, y=y, sample_weight=sample_weight)
    source = open_source(X).without_empty_records()
    names = input_names(source, y, sample_weight, roles.column_types)
    roles = roles.resolved(names)
    rows = read_rows(source, y, sample_weight, roles).without_weightless()
    rows = learnable(rows, roles.task) if classes is None else rows.with_classes(classes, "The target")
    if rows.targets.times is not None:
        check_blocks("time_column", roles.time_column, rows.targets.times)
    if rows.targets.groups is not None:
        check_blocks("group_column", roles.group_column, rows.targets.groups)
    if roles.task != "ranking":
        _warn_of_series(rows.targets, roles)
    parts = [rows]
    if eval_set is not None:
        parts.append(_read_eval_set(*split_eval_set(eval_set, y, sample_weight, source), roles, rows))
    return dataset_of(parts, names, roles, max_bins, n_threads, schema, n_all_rows)


def dataset_of(
    parts: Sequence[Rows],
    names: Sequence[str],
    roles: Roles,
    max_bins: int | None = None,
    n_threads: int = 1,
    schema: Schema | None = None,
    n_all_rows: int | None = None,
) -> Dataset:
    """Read these columns of the learning rows and of any eval_set's, and find the rows that belong together."""
    rows = parts[0]
    targets = Targets.join(weighted([part.targets for part in parts], roles.class_weight, rows.classes))
    n_all_rows = n_all_rows or len(rows)
    max_bins = max_bins or default_max_bins(n_all_rows)
    sample = TiedSample(len(rows), len(names), n_all_rows) if targets.groups is None else None
    sources, look_at = [part.source for part in parts], sample.look_at if sample else None
    table = read_table(sources, names, roles, max_bins, n_threads, schema, look_at)
    dataset = Dataset(table, targets, rows.target_names, rows.classes, roles, max_bins, n_all_rows, len(parts) > 1)
    relation = find_relation(sample, table.schema, _filled(rows.targets), rows.classes is not None) if sample else None
    return _grouped(dataset, relation) if relation else dataset


def _filled(targets: Targets) -> Targets:
    """With its median wherever one of several targets is missing."""
    if targets.values.shape[1] == 1 or not (missing := np.isnan(targets.values)).any():
        return targets
    return replace(targets, values=np.where(missing, np.nanmedian(targets.values, axis=0), targets.values))


def _grouped(dataset: Dataset, relation: Relation) -> Dataset:
    """Each row of an eval_set is a new group."""
    table = dataset.table
    hashes = relation.hashes(table.schema, table.sources[0], dataset.targets)
    groups = np.unique(set_apart(hashes, hashes[relation.commonplace]), return_inverse=True)[1]
    n_groups = groups.max() + 1
    targets = replace(dataset.targets, groups=np.append(groups, n_groups + np.arange(table.n_rows - len(groups))))
    return replace(dataset, targets=targets, found_groups=relation.reason(table.schema), relation=relation)


def _warn_of_series(targets: Targets, roles: Roles) -> None:
    """Groups that have a row at most timestamps are the series of a panel."""
    if targets.times is not None and targets.groups is not None:
        n_cells = (int(targets.times.max()) + 1) * (int(targets.groups.max()) + 1)
        if n_cells < 2 * len(targets) and n_cells < 2 * len(np.unique(targets.times << 32 | targets.groups)):
            warnings.warn(
                f"The group_column {roles.group_column!r} looks like the name of a series. A group column is no "
                "feature, so the model cannot tell the series apart. To forecast them, leave group_column unset.",
                stacklevel=2,
            )


def _read_eval_set(X: Any, y: Any, sample_weight: Any, roles: Roles, learning: Rows) -> Rows:
    """Its rows count as later than the learning rows, and its groups as new."""
    warn_if_reordered(X, y=y, sample_weight=sample_weight)
    source, known = open_source(X).without_empty_records(), learning.targets
    check_not_empty(source.n_rows, len(source.names))
    if not (source.named and learning.source.named) and len(source.names) != len(learning.source.names):
        raise ValueError(f"eval_set has {len(source.names)} columns, not {len(learning.source.names)}.")
    rows = read_rows(source, y, sample_weight, replace(roles, time_column=None)).without_weightless()
    if len(rows.target_names) != len(learning.target_names):
        raise ValueError(f"eval_set has {len(rows.target_names)} targets, not {len(learning.target_names)}.")
    rows = rows.with_classes(learning.classes, "eval_set")
    times = None if known.times is None else np.full(len(rows), known.times.max() + 1)
    groups = None if known.groups is None else rows.targets.groups + known.groups.max() + 1
    return replace(rows, targets=replace(rows.targets, times=times, groups=groups))
