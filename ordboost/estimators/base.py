"""What the estimators share: the parameters, and the steps of a fit."""

import time
import warnings
from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from ordboost.boosting.custom import custom_loss
from ordboost.boosting.loop import Control
from ordboost.boosting.losses import Loss, squared_error
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request
from ordboost.boosting.training import Fitted, train
from ordboost.boosting.warm import row_marks, train_further
from ordboost.estimators import inputs
from ordboost.estimators.explaining import ExplainingMixin
from ordboost.estimators.inputs import Columns, Rows
from ordboost.estimators.monitor import Monitor
from ordboost.estimators.parameters import Allowed, check_parameters, to_plain
from ordboost.estimators.task import Task, needs_more_trees, problem_of, with_classes, with_present_classes
from ordboost.explain.giveaways import giveaways, warn_of_giveaways
from ordboost.frames import (
    Source,
    check_column_types,
    check_not_empty,
    open_source,
    read_groups,
    read_numbers,
    read_order,
    read_weights,
)
from ordboost.limits import check_blocks, check_targets
from ordboost.model.model import Model
from ordboost.threads import thread_count

_ROLES = ("time_column", "group_column", "offset_column")
_NOT_FEATURES = ("group_column", "offset_column")


@dataclass(kw_only=True, repr=False, eq=False)
class OrdBoost(ExplainingMixin, BaseEstimator):
    """A subclass that adds parameters is a dataclass too, declared the same way."""

    _NAME: ClassVar[str]  # the estimator that a saved model loads as
    _LOSSES: ClassVar[Allowed]

    effort: str = "balanced"
    loss: Any = None
    boosting: str = "ordered"
    n_estimators: int | None = None
    learning_rate: float | None = None
    max_depth: int | None = None
    n_members: int | None = None
    linear_leaves: bool | None = None
    warm_start: bool = False
    reg_lambda: float | None = None
    reg_alpha: float = 0.0
    min_split_gain: float = 0.0
    subsample: float | None = None
    colsample: float | None = None
    max_bins: int | None = None
    monotone_constraints: Any = None
    eval_metric: Any = None
    early_stopping_rounds: int | None = None
    column_types: dict[Any, str] | None = None
    time_column: str | int | None = None
    group_column: str | int | None = None
    offset_column: str | int | None = None
    time_limit: float | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: bool = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, eval_set: Any = None, callbacks: Any = None
    ) -> Self:
        """Fit on a frame, an array, an Arrow stream or a path.

        `y` and `sample_weight` are values or names of columns of `X`. `eval_set` is (X, y), (X, y, sample_weight) or,
        where `y` is a name, a table. Each callback gets a `Progress` after every tree, and stops the fit by returning
        True. Ctrl-C leaves the best model so far in place, and is then raised again.
        """
        started = time.monotonic()
        self._check_parameters()
        task = self._prepare(X, y, sample_weight, eval_set)
        if self._earlier is not None and not needs_more_trees(self._earlier, task):
            return self
        if self.eval_metric is not None and eval_set is None and not task.request.stops_early:
            warnings.warn("eval_metric has no rows to measure: add eval_set or early_stopping_rounds.", stacklevel=2)
        with closing(Monitor(task.problem, task.classes, self.eval_metric, callbacks, self.verbose)) as monitor:
            every_tree = eval_set is not None or self.early_stopping_rounds is not None
            control = monitor.control(thread_count(self.n_jobs), started + (self.time_limit or np.inf), every_tree)
            fitted = self._train(task, control)
        earlier_trees = fitted.model.forest.n_stages - fitted.run.trees_kept
        self._adopt(fitted.model, task, monitor.facts(fitted.run, earlier_trees))
        if fitted.run.stopped_by is not None:
            raise fitted.run.stopped_by
        if fitted.run.out_of_time and not fitted.run.n_trees:
            warnings.warn(f"time_limit={self.time_limit} ran out before the first tree.", stacklevel=2)
        warn_of_giveaways(giveaways(fitted))
        return self

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), self._LOSSES)

    @property
    def _earlier(self) -> Model | None:
        """The model that a warm start adds to."""
        return getattr(self, "model_", None) if self.warm_start else None

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None) -> Task:
        source = open_source(X)
        names, roles = self._inputs(source, y, sample_weight)
        rows = self._read_rows(source, y, sample_weight, roles)
        if self._earlier is None or rows.classes is None:
            parts = [self._learning_rows(rows)]
        else:
            parts = [with_classes(rows.weighty(), self._earlier.classes, "The target")]
        role, labels = ("group_column", parts[0].groups) if parts[0].times is None else ("time_column", parts[0].times)
        if labels is not None:
            check_blocks(role, roles[role], labels)
        if eval_set is not None:
            table, *rest = inputs.split_eval_set(eval_set, y, sample_weight, source)
            parts.append(self._held_out_rows(open_source(table), *rest, roles=roles, learning=parts[0]))
        sources, problem = [part.source for part in parts], self._problem(self._reweighted(parts))
        return Task(sources, names, problem, self._request(names, roles), rows.target_names, parts[0].classes, roles)

    def _inputs(self, source: Source, y: Any, sample_weight: Any) -> tuple[list[str], dict[str, str]]:
        """The input columns, and those among them that have a role."""
        taken = {*inputs.names_in(y, source), sample_weight if isinstance(sample_weight, str) else None}
        names = [name for name in source.names if name not in taken]
        check_not_empty(source.n_rows, len(names))
        keys = {role: getattr(self, role) for role in _ROLES}
        return names, {role: inputs.column_name(key, names, role) for role, key in keys.items() if key is not None}

    def _problem(self, parts: list[Rows]) -> Problem:
        problem = problem_of(parts, squared_error())
        problem = replace(problem, loss=self._loss_for(problem, parts[0]))
        return replace(problem, loss=custom_loss(self.loss, problem)) if callable(self.loss) else problem

    def _read_rows(self, source: Source, y: Any, sample_weight: Any, roles: dict[str, str]) -> Rows:
        """Read the columns that steer a fit."""
        columns = inputs.target_columns(y, source)
        check_targets(len(columns))
        targets, classes = self._read_targets(columns)
        if len(targets) != source.n_rows:
            raise ValueError(f"The target has {len(targets):,} values, but the data has {source.n_rows:,} rows.")
        weights = None
        if isinstance(sample_weight, str):
            weights = read_weights(source.column(sample_weight), sample_weight, source.n_rows)
        elif sample_weight is not None:
            weights = read_weights(sample_weight, "sample_weight", source.n_rows)
        offsets, times, groups = (roles.get(role) for role in ("offset_column", "time_column", "group_column"))
        return Rows(
            source,
            list(columns),
            targets,
            classes,
            weights,
            offsets=None if offsets is None else read_numbers(source.column(offsets), offsets, "offset column"),
            times=None if times is None else read_order(source.column(times), times),
            groups=None if groups is None else read_groups(source.column(groups), groups),
        )

    def _learning_rows(self, rows: Rows) -> Rows:
        return with_present_classes(rows.weighty())

    def _held_out_rows(self, source: Source, y: Any, weights: Any, *, roles: dict[str, str], learning: Rows) -> Rows:
        check_not_empty(source.n_rows, len(source.names))
        if not (source.named and learning.source.named) and len(source.names) != len(learning.source.names):
            raise ValueError(f"eval_set has {len(source.names)} columns, not {len(learning.source.names)}.")
        roles = {role: name for role, name in roles.items() if role in _NOT_FEATURES}
        return with_classes(self._read_rows(source, y, weights, roles).weighty(), learning.classes, "eval_set")

    def _read_targets(self, columns: Columns) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the targets as (rows, targets), and the classes if there are any."""
        values = [read_numbers(column, name) for name, column in columns.items()]
        return values[0][:, None] if len(values) == 1 else np.column_stack(values), None

    def _reweighted(self, parts: list[Rows]) -> list[Rows]:
        return parts

    def _loss_for(self, problem: Problem, learning: Rows) -> Loss:
        """The built-in loss for these rows. With a custom loss, the usual one."""
        raise NotImplementedError

    def _request(self, names: list[str], roles: dict[str, str]) -> Request:
        kinds = {
            roles[role]: "ignore" for role in _NOT_FEATURES if role in roles and roles[role] != roles.get("time_column")
        }
        kinds |= check_column_types(self.column_types, names)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(1 << 30)
        asked = {field.name: to_plain(getattr(self, field.name, field.default)) for field in fields(Request)}
        signs = inputs.monotone_signs(self.monotone_constraints, names, kinds)
        return replace(Request(**asked), column_types=kinds, monotone_constraints=signs, random_state=int(seed))

    def _train(self, task: Task, control: Control) -> Fitted:
        arguments = (task.sources, task.names, task.problem, task.request, control)
        fitted = train(*arguments) if self._earlier is None else train_further(self._earlier, *arguments)
        try:  # a model without marks is taken to have met any rows
            if fitted.run.stopped_by is None:
                fitted.model.info["row_marks"] = row_marks(fitted.model, task.sources[0], task.problem)
        except KeyboardInterrupt as interruption:
            fitted.run.stopped_by = interruption
        return fitted

    def _adopt(self, model: Model, task: Task, facts: dict[str, Any]) -> None:
        """Complete the model with all that the estimator can be rebuilt from."""
        loss = task.problem.loss
        info = model.info | facts
        info |= {"estimator": self._NAME, "params": self.get_params(deep=False), "loss": loss.name}
        info |= {"targets": task.target_names, "n_rows": task.problem.n_learning, "roles": task.roles}
        info |= {"monotone_signs": task.request.monotone_constraints, "column_types": task.request.column_types}
        info["chosen"] = info["chosen"] | {"loss": loss.name, "random_state": task.request.random_state}
        if loss.name == "quantile":
            info["quantiles"] = info["chosen"]["quantiles"] = loss.parameters
        elif loss.name in ("huber", "tweedie"):
            info["chosen"]["huber_delta" if loss.name == "huber" else "tweedie_power"] = loss.parameters[0]
        reasons = {name: f"the {role.replace('_', ' ')}" for role, name in task.roles.items()}
        columns = tuple(
            replace(column, reason=reasons[column.name])
            if column.kind == "ignore" and column.name in reasons
            else column
            for column in model.schema.columns
        )
        self.model_ = replace(
            model,
            schema=replace(model.schema, columns=columns),
            classes=task.classes,
            offset_column=task.roles.get("offset_column"),
            info=to_plain(info),
        )
        _ = self.model_.evaluator  # laid out now, so that the first prediction is as quick as the rest

    def _named_target(self, X: Any, y: Any, sample_weight: Any) -> tuple[Source, Any, Any]:
        """The arguments of `score`, with names of columns replaced by their values."""
        rows = self._read_rows(open_source(X), y, sample_weight, {})
        return rows.source, rows.given_targets(), rows.weights
