"""Conformal intervals. A second model predicts the size of the held-out errors; their ratios to it set the width."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ordboost.boosting import losses
from ordboost.boosting.budget import share_of
from ordboost.boosting.loop import Control, Run
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request
from ordboost.boosting.training import Fitted, train
from ordboost.frames import Source

_MAX_ROWS = 50_000  # that the spread is learnt from
_MAX_SCORES = 9_999
_SPREAD = Request(effort="fast", learning_rate=0.12, max_depth=4, n_members=5, linear_leaves=False, reg_lambda=10.0)


def add_intervals(
    fitted: Fitted,
    sources: Sequence[Source],
    names: Sequence[str],
    problem: Problem,
    request: Request,
    control: Control,
) -> Fitted:
    """Give a fitted model its intervals. After Ctrl-C it stays as it is."""
    if fitted.run.stopped_by is not None:
        return fitted
    quiet = Control(control.n_threads, control.deadline)
    try:
        if len(fitted.run.judged_rows):
            run = fitted.run
            scores = run.last_scores if run.settings.patience is None else run.best_scores
        else:
            run = _finished(train(sources, names, problem, _held_out_twin(fitted, request), share_of(quiet, 0.7))).run
            scores = run.last_scores
        if scores is None or len(scores) < 2:
            raise ValueError("intervals=True needs more rows, groups or timestamps: too few can be held out.")
        errors = problem.targets[run.judged_rows, 0] - fitted.model.respond(scores)[:, 0]
        return _calibrated(fitted, sources, names, problem, run, errors, request, quiet)
    except KeyboardInterrupt as interruption:
        fitted.run.stopped_by = interruption
        return fitted


def _finished(fitted: Fitted) -> Fitted:
    if fitted.run.stopped_by is not None:
        raise fitted.run.stopped_by
    return fitted


def _held_out_twin(fitted: Fitted, request: Request) -> Request:
    """The same trees again, but with rows held out."""
    n_trees, settings = max(fitted.model.forest.n_stages, 1), fitted.run.settings
    same = {name: getattr(settings, name) for name in ("learning_rate", "max_depth", "linear_leaves", "reg_lambda")}
    return replace(
        request, n_estimators=n_trees, early_stopping_rounds=n_trees, n_members=request.n_members or 4, **same
    )


def _calibrated(
    fitted: Fitted,
    sources: Sequence[Source],
    names: Sequence[str],
    problem: Problem,
    run: Run,
    errors: np.ndarray,
    request: Request,
    control: Control,
) -> Fitted:
    places = np.random.default_rng(request.random_state).permutation(len(errors))[:_MAX_ROWS]
    places = places[np.argsort(run.judged_rows[places])]
    rows, errors = run.judged_rows[places], errors[places]
    source = sources[1].take(rows - problem.n_learning) if rows[0] >= problem.n_learning else sources[0].take(rows)
    sizes = np.abs(errors) + (np.abs(errors).mean() or 1.0) * 1e-3  # the gamma loss cannot take a zero
    weights = None if problem.weights is None else problem.weights[rows] / problem.weights[rows].mean()
    groups = None if problem.groups is None or np.ptp(problem.groups[rows]) == 0 else problem.groups[rows]
    sizing = Problem(losses.tweedie(2.0), sizes[:, None], len(rows), weights, groups=groups)
    smooth = replace(_SPREAD, random_state=request.random_state)
    spread = _finished(train([source], names, sizing, smooth, control, fitted.table.schema))
    assert spread.run.best_scores is not None
    judged = spread.run.judged_rows
    ratios = errors[judged] / np.exp(spread.run.best_scores[:, 0])
    model = replace(
        fitted.model,
        spread=replace(spread.model, info={}),
        conformal_scores=_order_statistics(ratios, None if weights is None else weights[judged]),
    )
    return replace(fitted, model=model)


def _order_statistics(ratios: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The ratios in order. Many or weighted ones give way to as many evenly spaced quantiles as they are worth."""
    worth = len(ratios) if weights is None else int(weights.sum() ** 2 / (weights**2).sum())
    levels = np.linspace(0, 1, max(min(worth, _MAX_SCORES), 1) + 2)[1:-1]
    return np.quantile(ratios, levels, weights=weights, method="inverted_cdf")
