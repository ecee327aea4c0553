"""The columns that steer a fit (targets, weights, offsets, times, groups), read on a shard in terms that all share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ordboost.boosting.problem import Problem, Units
from ordboost.dask.order import Dealer
from ordboost.dask.partitions import Partitions
from ordboost.dask.statistics import SharedSignal, renumbered
from ordboost.dask.team import Team
from ordboost.estimators.base import OrdBoost
from ordboost.estimators.inputs import Rows
from ordboost.estimators.task import Task, with_classes
from ordboost.features.statistics import Signal
from ordboost.frames import read_groups, read_numbers, read_order
from ordboost.frames.cells import Cells
from ordboost.frames.sources import PandasSource
from ordboost.limits import MAX_OUTPUTS


@dataclass(frozen=True)
class Brief:
    """What the client asks for."""

    estimator: OrdBoost  # the local kind, which knows how to read and check rows
    targets: list[str]
    weight: str | None
    has_eval_set: bool
    seed: int
    seconds_left: float

    @property
    def y(self) -> str | list[str]:
        return self.targets[0] if len(self.targets) == 1 else self.targets

    def read(self, source: Partitions, roles: dict[str, str]) -> Rows:
        y = self.y if len(self.targets) == 1 else source.to_arrow(self.targets)
        return self.estimator._read_rows(source, y, self.weight, roles)


@dataclass(frozen=True)
class Terms:
    """The task as the root read it on the sample: its loss, classes, start and priors hold for all rows."""

    task: Task  # without its table
    times: pd.DataFrame | None  # the sample's time column

    @classmethod
    def of(cls, task: Task, sample: pd.DataFrame) -> "Terms":
        name = task.roles.get("time_column")
        times = None if name is None else sample.iloc[:, [PandasSource(sample).positions[name]]]
        return cls(replace(task, sources=[]), times)


@dataclass(frozen=True)
class Outcomes:
    targets: np.ndarray
    weights: np.ndarray | None
    offsets: np.ndarray | None

    @classmethod
    def of(cls, problem: Problem, rows: np.ndarray | slice = slice(None)) -> "Outcomes":
        weights, offsets = (None if own is None else own[rows] for own in (problem.weights, problem.offsets))
        return cls(problem.targets[rows], weights, offsets)


def extended(sample: Problem, more: list[Outcomes]) -> Problem:
    """The sample's problem with more rows behind it. Its units and priors stay those of the sample alone."""
    parts = [vars(outcomes) for outcomes in (Outcomes.of(sample), *more)]
    present = [name for name, values in parts[0].items() if values is not None]
    longer: dict[str, Any] = {name: np.concatenate([part[name] for part in parts]) for name in present}
    return replace(sample, **longer)


@dataclass(frozen=True, kw_only=True)
class ShardProblem(Problem):
    shared_units: Units
    shared_signal: SharedSignal

    @cached_property
    def units(self) -> Units:
        return self.shared_units

    @cached_property
    def signal(self) -> Signal:
        return self.shared_signal


@dataclass(frozen=True)
class Steering:
    problem: ShardProblem
    dealer: Dealer

    @classmethod
    def read(cls, team: Team, brief: Brief, terms: Terms, parts: list[Partitions]) -> "Steering":
        sample, n_learning = terms.task.problem, parts[0].n_rows
        rows = _reweighted(team, brief, [_read(brief, terms.task, part) for part in parts])
        whole = extended(sample, [Outcomes(own.targets, own.weights, _as_column(own.offsets)) for own in rows])
        if n_learning and terms.task.classes is None:
            brief.estimator._loss_for(whole, rows[0])  # refuses values that the loss cannot take
        own, signal = Outcomes.of(whole, slice(len(sample), None)), whole.signal
        shared = SharedSignal(signal.targets[len(sample) :], n_learning, signal.priors, signal.counted, team)
        problem = ShardProblem(
            sample.loss,
            own.targets,
            n_learning,
            own.weights,
            own.offsets,
            shared_units=whole.units,
            shared_signal=shared,
        )
        return cls(problem, _dealer(team, terms, parts[0]))


def with_weight(source: Partitions, name: str | None) -> Partitions:
    """Without the rows of zero weight."""
    if name is None or not source.n_rows:
        return source
    kept = [read_numbers(piece.column(name), name, "weight") != 0 for piece in source.pieces]
    return Partitions([f if own.all() else f[own] for f, own in zip(source.frames, kept, strict=True)], source.meta)


def first_of_each_class(brief: Brief, source: Partitions) -> np.ndarray:
    if not source.n_rows or not is_classifier(brief.estimator):
        return np.zeros(0, np.int64)
    firsts = np.flatnonzero(~pd.Index(brief.read(source, {}).targets[:, 0]).duplicated())
    return firsts[: MAX_OUTPUTS + 1]  # enough for the root to refuse


def _read(brief: Brief, task: Task, source: Partitions) -> Rows:
    if not source.n_rows:
        none = Outcomes.of(task.problem, slice(0))
        return Rows(source, task.target_names, none.targets, task.classes, none.weights, none.offsets)
    roles = {role: name for role, name in task.roles.items() if role == "offset_column"}
    return with_classes(brief.read(source, roles), task.classes, "eval_set")


def _as_column(values: np.ndarray | None) -> np.ndarray | None:
    return None if values is None else values.reshape(-1, 1)


def _reweighted(team: Team, brief: Brief, parts: list[Rows]) -> list[Rows]:
    """Apply class weights, and give the weights a mean of 1 over all shards' learning rows."""
    learning = parts[0]
    if learning.classes is not None and learning.targets.shape[1] == 1:
        totals = team.total(np.bincount(learning.targets[:, 0], learning.weights, len(learning.classes)))
        census = replace(learning, targets=np.arange(len(totals))[:, None], weights=totals)
        parts = brief.estimator._reweighted([census, *parts])[1:]
    if (weights := parts[0].weights) is None:
        return parts
    top = team.agree(weights.max(initial=0), max)  # so that the sum cannot overflow
    total, count = team.total(np.array([(weights / top).sum(), len(weights)]))
    return [replace(part, weights=np.maximum(part.weights / top * (count / total), 1e-20)) for part in parts]


def _dealer(team: Team, terms: Terms, learning: Partitions) -> Dealer:
    dealer, roles = Dealer(learning.n_rows), terms.task.roles
    if terms.times is not None:
        name, n_sampled = roles["time_column"], len(terms.times)
        columns = [frame.iloc[:, [learning.positions[name]]] for frame in learning.frames]
        ranks = read_order(Partitions([terms.times, *columns], terms.times).column(name), name)
        dealer = replace(dealer, times=np.sort(ranks[:n_sampled]).searchsorted(ranks[n_sampled:]) / n_sampled)
    if "group_column" in roles:
        name = roles["group_column"]
        column = learning.column(name)
        names = np.array(Cells(name, column).distinct_names().to_pylist(), object)
        codes, names = renumbered(team, read_groups(column, name), names)
        dealer = replace(dealer, groups=codes, n_groups=len(names))
    return dealer
