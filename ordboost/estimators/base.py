"""What the estimators share: the parameters, and `fit`."""

import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from ordboost.boosting.backend import Backend, WorkerLost
from ordboost.boosting.local import LocalBackend, LocalMembers
from ordboost.boosting.loop import Control
from ordboost.cuda import gpu_members
from ordboost.dataset import Roles, read_dataset, read_rows
from ordboost.dataset.arguments import warn_if_reordered
from ordboost.estimators.explaining import ExplainingMixin
from ordboost.estimators.monitor import Monitor, Scores, harder
from ordboost.estimators.parameters import check_parameters
from ordboost.estimators.requests import recorded, request_of, roles_of, seed_of
from ordboost.explain.baseline import tallies
from ordboost.explain.giveaways import warn_of_leakage
from ordboost.frames import Source, open_source
from ordboost.planning.budget import share_of
from ordboost.planning.conformal import with_intervals
from ordboost.planning.fitting import Fit, fit_model
from ordboost.planning.request import FitRequest
from ordboost.planning.sides import deciding_field, second_side, two_sided
from ordboost.planning.survival import with_noise_scale
from ordboost.planning.totals import TotalsOf, balanced, local_totals
from ordboost.planning.warm import WarmBackend, needs_more_trees
from ordboost.threads import thread_count

_FIRST_SHARE = 0.4  # of a time limit, where a second side is to follow
_SCALE_SHARE = 0.25  # of it, for a survival model's scale: as much as a pilot gets


@dataclass(kw_only=True, repr=False, eq=False)
class OrdBoost(ExplainingMixin, BaseEstimator):
    """A subclass that adds parameters is a dataclass too, declared the same way."""

    task: ClassVar[str]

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
    interaction_constraints: Any = None
    eval_metric: Any = None
    early_stopping_rounds: int | None = None
    column_types: dict[Any, str] | None = None
    time_column: str | int | None = None
    group_column: str | int | None = None
    offset_column: str | int | None = None
    time_limit: float | None = None
    device: str = "cpu"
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
        check_parameters(self.get_params(deep=False), self.task)
        with self._backend(X, y, sample_weight, eval_set, seed := seed_of(self)) as backend:
            self._fit(backend, request_of(self, backend.dataset, seed), callbacks, started)
        return self

    @contextmanager
    def _backend(self, X: Any, y: Any, sample_weight: Any, eval_set: Any, seed: int) -> Iterator[Backend]:
        """Nothing but the back end may hold the dataset, or its columns would outlive their use."""
        earlier, n_threads = getattr(self, "model_", None) if self.warm_start else None, thread_count(self.n_jobs)
        members_type = gpu_members() if self.device == "cuda" else LocalMembers
        read = partial(read_dataset, X, y, roles_of(self), sample_weight, eval_set, n_threads=n_threads)
        if earlier is None:
            yield LocalBackend(read(max_bins=self.max_bins), n_threads, members_type)
        else:
            max_bins = self.max_bins or earlier.record.settings["max_bins"]
            read = partial(read, max_bins=max_bins, schema=earlier.schema, classes=earlier.classes)
            yield WarmBackend(read(), n_threads, members_type, earlier)

    def _fit(self, backend: Backend, request: FitRequest, callbacks: Any, started: float) -> None:
        has_eval_set = backend.dataset.has_eval_set
        if isinstance(backend, WarmBackend) and not needs_more_trees(backend.earlier, backend.dataset, request):
            return
        if self.eval_metric is not None and not has_eval_set and not request.stops_early:
            warnings.warn("eval_metric has no rows to measure: add eval_set or early_stopping_rounds.", stacklevel=3)
        # Setting the members up passes over the rows once more, but does less than reading them did.
        deadline = started + (self.time_limit or np.inf) - (time.monotonic() - started) / 2
        counted, quiet = tallies(backend.dataset), Control(thread_count(self.n_jobs), deadline)
        request = with_noise_scale(request, backend.dataset, share_of(quiet, _SCALE_SHARE))
        field = None if isinstance(backend, WarmBackend) else deciding_field(backend.dataset, request)
        fit, scores = self._watched(backend, request, callbacks, deadline, 1 if field is None else _FIRST_SHARE)
        if field is not None and not (fit.run.stopped_by or fit.run.is_stand_in):
            fit, scores = self._with_second_side(fit, scores, backend, field, request, deadline)
        self.model_ = recorded(fit, self, request, scores, backend, counted)
        _ = self.model_.sides  # laid out now, so that the first prediction is as quick as the rest
        if fit.run.stopped_by is not None:
            raise fit.run.stopped_by
        if fit.run.out_of_time and not fit.run.n_trees:
            warnings.warn(f"time_limit={self.time_limit} ran out before the first tree.", stacklevel=3)
        elif not self.model_.forest.depths.any():
            warnings.warn("The model is a constant: the fit found no split that predicts the target.", stacklevel=3)
        for note in winsor.notes if (winsor := fit.run.plan.objective.winsor) else ():
            warnings.warn(note, stacklevel=3)
        warn_of_leakage(fit)

    def _watched(
        self, backend: Backend, request: FitRequest, callbacks: Any, deadline: float, share: float
    ) -> tuple[Fit, Scores]:
        """One fit with its intervals, in a share of the time that is left."""
        monitor = Monitor(request.loss, backend.dataset.classes, self.eval_metric, callbacks, self.verbose)
        control = share_of(monitor.control(thread_count(self.n_jobs), deadline), share)
        with closing(monitor):
            own = share_of(control, 1 if not request.intervals else 0.75 if request.stops_early else 0.4)
            fit = backend.fit(request, own) if isinstance(backend, WarmBackend) else fit_model(backend, request, own)
            fit = balanced(fit, self._totals_of(backend))
            fit = with_intervals(fit, request, control) if request.intervals else fit
        return fit, monitor.scores(fit.run, backend.earlier.forest.n_stages if isinstance(backend, WarmBackend) else 0)

    def _totals_of(self, backend: Backend) -> TotalsOf:
        return local_totals(backend.dataset, thread_count(self.n_jobs))

    def _with_second_side(
        self, fit: Fit, scores: Scores, backend: Backend, field: int, request: FitRequest, deadline: float
    ) -> tuple[Fit, Scores]:
        """If that second fit is cut short, the first stands alone."""
        try:
            side = second_side(backend, field)
            second, second_scores = self._watched(side.backend, request, None, deadline, 1)
            fit.run.stopped_by = second.run.stopped_by
        except (KeyboardInterrupt, WorkerLost) as interruption:
            fit.run.stopped_by = interruption
        if fit.run.stopped_by or (second.run.out_of_time and not second.run.n_trees):
            return fit, scores
        if side.is_for_new_rows:
            return replace(fit, model=two_sided(fit, second, side.gate)), harder(scores, second_scores)
        return replace(fit, model=two_sided(second, fit, side.gate)), harder(second_scores, scores)

    @property
    def _scoring_roles(self) -> Roles:
        return Roles(self.task, event_column=self._model.record.roles.get("event_column"))

    def _named_target(self, X: Any, y: Any, sample_weight: Any) -> tuple[Source, Any, Any]:
        """The arguments of `score`, with names of columns replaced by their values."""
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        rows = read_rows(open_source(X).without_empty_records(), y, sample_weight, self._scoring_roles)
        if rows.classes is not None and (known := self._model.classes) is not None:
            with suppress(ValueError):  # a class that the model lacks stays as it is, and counts as a miss
                rows = rows.with_classes(known, "The data")
        return rows.source, rows.given_targets(), rows.targets.weights
