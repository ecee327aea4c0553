"""From an estimator's parameters to the values that a fit takes, and from the fit to the model's record."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ordboost.boosting.backend import Backend
from ordboost.boosting.losses import Loss, choose_loss
from ordboost.dataset import Dataset, Roles, Rows, read_rows
from ordboost.dataset.arguments import input_names
from ordboost.dataset.rows import learnable, weighted
from ordboost.estimators.monitor import Scores
from ordboost.estimators.parameters import check_parameters, to_plain
from ordboost.explain.baseline import Tallies, with_baseline
from ordboost.frames import Source
from ordboost.model.model import Model
from ordboost.model.record import FitRecord
from ordboost.planning.fitting import Fit
from ordboost.planning.marks import row_marks
from ordboost.planning.request import FitRequest
from ordboost.planning.warm import WarmBackend
from ordboost.threads import thread_count


def roles_of(estimator: Any) -> Roles:
    given: dict[str, Any] = {field.name: getattr(estimator, field.name, None) for field in fields(Roles)}
    return Roles(**given)


def seed_of(estimator: Any) -> int:
    seed = estimator.random_state
    return int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(1 << 30))


def request_of(estimator: Any, dataset: Dataset, seed: int) -> FitRequest:
    params = estimator.get_params(deep=False)
    if params["loss"] == "aft" and params["warm_start"] and hasattr(estimator, "model_"):
        params["aft_scale"] = params["aft_scale"] or estimator.settings_.get("aft_scale")
    loss = choose_loss(estimator.task, params, dataset)
    if params.get("intervals") and loss.n_outputs > 1:
        raise ValueError("intervals=True needs a single target and at most one quantile.")
    asked = {field.name: to_plain(params[field.name]) for field in fields(FitRequest) if field.name in params}
    return replace(FitRequest(**asked), loss=loss, random_state=seed)


def rows_and_loss(estimator: Any, source: Source, y: Any, sample_weight: Any = None) -> tuple[Rows, Loss]:
    """All the rows with their targets, and the loss that a fit would use. Refuses what no fit could learn from."""
    check_parameters(params := estimator.get_params(deep=False), estimator.task)
    names = input_names(source, y, sample_weight, estimator.column_types)
    rows = read_rows(source, y, sample_weight, roles_of(estimator).resolved(names))
    learnable(rows.without_weightless(), estimator.task)
    return rows, choose_loss(estimator.task, params, replace(rows, targets=weighted([rows.targets])[0]))


def recorded(
    fit: Fit, estimator: Any, request: FitRequest, scores: Scores, backend: Backend, counted: Tallies
) -> Model:
    """The model, with all that the estimator can be rebuilt from."""
    model, run, dataset, params = fit.model, fit.run, backend.dataset, estimator.get_params(deep=False)
    del params["device"]  # so that a loaded model warm-starts on any machine
    first, roles, marks = run.plan.members[0], dataset.roles, None
    warm, n_threads = backend if isinstance(backend, WarmBackend) else None, thread_count(estimator.n_jobs)
    try:
        if not run.stopped_by and (earlier := warm.earlier.record.row_marks if warm else []) is not None:
            marks = [*earlier, row_marks(model, dataset, earlier, n_threads)]
    except KeyboardInterrupt as interruption:
        run.stopped_by = interruption
    settings: dict[str, Any] = {"n_estimators": model.forest.n_stages, "n_members": fit.n_members}
    settings |= {"learning_rate": max(member.settings.learning_rate for member in run.plan.members)}
    settings = {name: value for name, value in vars(first.settings).items() if name in params} | settings
    settings |= {"max_bins": dataset.max_bins, "colsample": first.n_drawn / max(first.n_columns, 1) or 1.0}
    held_out, curves, _ = scores
    if warm and not warm.overlap.is_proven_new and not dataset.has_eval_set:
        held_out, curves = None, {}  # the earlier trees may have chosen their splits on those rows
    record = FitRecord(
        task=roles.task,
        params=to_plain(params),
        settings=to_plain(settings | request.loss.settings | {"random_state": request.random_state}),
        targets=dataset.target_names,
        roles=roles.columns,
        column_types=roles.column_types,
        monotone_signs=roles.monotone_constraints,
        interaction_sets=roles.interaction_constraints,
        n_rows=dataset.n_all_rows,
        held_out=held_out,
        curves=curves,
        row_marks=marks,
        traffic=backend.traffic(),
    )
    outputs = list(map(str, record.settings["quantiles"])) if model.link == "sorted" else dataset.target_names
    model = replace(model, offset_column=roles.offset_column, exposure_column=roles.exposure_column)
    model = replace(model, classes=dataset.classes, outputs=outputs, record=record)
    try:
        random_scores = run.best_scores if run.plan.validation.hold_out in ("rows", "groups") else None
        return model if run.stopped_by else with_baseline(model, dataset, counted, random_scores, n_threads)
    except KeyboardInterrupt as interruption:
        run.stopped_by = interruption
        return model
