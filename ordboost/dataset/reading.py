"""From the arguments of a fit to a dataset."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordboost.dataset.arguments import Roles, input_names, split_eval_set, warn_if_reordered
from ordboost.dataset.columns import read_table
from ordboost.dataset.rows import Rows, learnable, read_rows, weighted
from ordboost.dataset.targets import Targets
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

    @property
    def n_learning(self) -> int:
        return self.table.sources[0].n_rows

    @property
    def learning(self) -> Targets:
        return self.targets[: self.n_learning]

    def take(self, rows: np.ndarray) -> "Dataset":
        """Some of the learning rows, in ascending order."""
        return replace(self, table=self.table.take(rows), targets=self.targets[rows])


def default_max_bins(n_rows: int) -> int:
    """Few rows cannot tell fine bins apart."""
    return 32 if n_rows < 2000 else 64 if n_rows < 10_000 else 128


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
) -> Dataset:
    """Read what `fit` takes. An earlier fit's `schema` and `classes` take the place of detection."""
    warn_if_reordered(X, y=y, sample_weight=sample_weight)
    source = open_source(X).without_empty_records()
    names = input_names(source, y, sample_weight)
    roles = roles.resolved(names)
    rows = read_rows(source, y, sample_weight, roles).without_weightless()
    rows = learnable(rows, roles.task) if classes is None else rows.with_classes(classes, "The target")
    if rows.targets.times is not None:
        check_blocks("time_column", roles.time_column, rows.targets.times)
    elif rows.targets.groups is not None:
        check_blocks("group_column", roles.group_column, rows.targets.groups)
    parts = [rows]
    if eval_set is not None:
        parts.append(_read_eval_set(*split_eval_set(eval_set, y, sample_weight, source), roles, rows))
    targets = Targets.join(weighted([part.targets for part in parts], roles.class_weight, rows.classes))
    max_bins = max_bins or default_max_bins(len(rows))
    table = read_table([part.source for part in parts], names, roles, max_bins, n_threads, schema)
    return Dataset(table, targets, rows.target_names, rows.classes, roles, max_bins, len(rows), len(parts) > 1)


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
