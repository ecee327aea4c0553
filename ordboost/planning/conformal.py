"""Conformal intervals. A second model predicts the size of the held-out errors; their ratios to it set the width."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from ordboost.boosting.local import LocalBackend
from ordboost.boosting.loop import Control
from ordboost.boosting.losses.regression import Tweedie
from ordboost.dataset import Dataset, Roles, Targets
from ordboost.dataset.columns import read_table
from ordboost.dataset.reading import default_max_bins
from ordboost.planning.budget import share_of
from ordboost.planning.fitting import Fit, fit_model
from ordboost.planning.request import FitRequest
from ordboost.planning.totals import balanced, local_totals

_MAX_ROWS = 50_000  # that the spread is learnt from
_MAX_SCORES = 9_999
_STRETCHES = 5  # of a backtest: one for each of the spread's folds
_SPREAD = FitRequest(
    Tweedie(2.0), effort="fast", learning_rate=0.12, max_depth=4, n_members=5, linear_leaves=False, reg_lambda=10.0
)


def with_intervals(fit: Fit, request: FitRequest, control: Control) -> Fit:
    """After Ctrl-C the model stays as it is."""
    if fit.run.stopped_by is not None:
        return fit
    quiet = Control(control.n_threads, control.deadline)
    try:
        if len(fit.run.scored):
            scored, is_exact = fit, fit.run.plan.stopping.patience is None
        else:
            twin = _finished(fit.dataset, _held_out_twin(fit, request), share_of(quiet, 0.7))
            scored, is_exact = balanced(twin, local_totals(fit.dataset, control.n_threads)), True
        scores = scored.run.last_scores if is_exact else scored.run.best_scores
        if scores is None or len(scores) < 2:
            raise ValueError("intervals=True needs more rows, groups or timestamps: too few can be held out.")
        errors = scored.run.scored.values[:, 0] - fit.model.respond(scores)[:, 0]
        sizes, errors = _error_sizes(scored, errors, request.random_state)
        spread = _finished(sizes, replace(_SPREAD, random_state=request.random_state), quiet)
    except KeyboardInterrupt as interruption:
        fit.run.stopped_by = interruption
        return fit
    assert spread.run.best_scores is not None
    ratios = errors[spread.run.scored_rows] / np.exp(spread.run.best_scores[:, 0])
    if (stretches := sizes.targets.groups) is not None and _spans_time(scored.run.scored):
        ratios *= _worst_over_usual(np.abs(ratios), stretches[spread.run.scored_rows])
    ordered = _order_statistics(ratios, spread.run.scored.weights)
    return replace(fit, model=replace(fit.model, spread=spread.model, conformal_scores=ordered))


def _spans_time(scored: Targets) -> bool:
    return scored.times is not None and bool(np.ptp(scored.times))


def _worst_over_usual(sizes: np.ndarray, stretches: np.ndarray) -> float:
    """Errors come in spells and grow with the horizon, so a backtest's worst stretch is what later rows must expect."""
    means = np.bincount(stretches, sizes) / np.maximum(np.bincount(stretches), 1)
    return float(means.max() / sizes.mean()) if sizes.any() else 1.0


def _finished(dataset: Dataset, request: FitRequest, control: Control) -> Fit:
    fit = fit_model(LocalBackend(dataset, control.n_threads), request, control)
    if fit.run.stopped_by is not None:
        raise fit.run.stopped_by
    return fit


def _held_out_twin(fit: Fit, request: FitRequest) -> FitRequest:
    """The same trees again, but with rows held out."""
    n_trees, settings = max(fit.model.forest.n_stages, 1), fit.run.plan.members[0].settings
    same = {name: getattr(settings, name) for name in ("learning_rate", "max_depth", "linear_leaves", "reg_lambda")}
    return replace(
        request, n_estimators=n_trees, early_stopping_rounds=n_trees, n_members=request.n_members or 4, **same
    )


def _error_sizes(fit: Fit, errors: np.ndarray, seed: int) -> tuple[Dataset, np.ndarray]:
    """Some of the scored rows with their errors' sizes for a target, and those errors."""
    places = np.random.default_rng(seed).permutation(len(errors))[:_MAX_ROWS]
    places = places[np.argsort(fit.run.scored_rows[places])]
    rows, known, errors = fit.run.scored_rows[places], fit.run.scored[places], errors[places]
    sources, schema, n_learning = fit.dataset.table.sources, fit.run.plan.schema, fit.dataset.n_learning
    source = sources[1].take(rows - n_learning) if rows[0] >= n_learning else sources[0].take(rows)
    sizes = np.abs(errors) + (np.abs(errors).mean() or 1.0) * 1e-3  # the gamma loss cannot take a zero
    weights = None if known.weights is None else known.weights / known.weights.mean()
    groups = None if known.groups is None or np.ptp(known.groups) == 0 else known.groups
    if _spans_time(known):  # held out whole, or the spread would learn each spell of errors by heart
        places = rankdata(known.times, "dense") - 1
        groups = np.unique(_STRETCHES * places // (places.max() + 1), return_inverse=True)[1]
    table = read_table([source], [], Roles(), max_bins := default_max_bins(len(rows)), schema=schema)
    if name := fit.dataset.roles.time_column:  # which days of the backtest went badly says nothing of later ones
        column = [own.name for own in schema.columns].index(name)
        kept = {at: own for at, own in table.binning.items() if schema.fields[at].column != column}
        table = replace(table, binning=kept)
    targets = Targets(sizes[:, None], weights, groups=groups)
    return Dataset(table, targets, ["size"], None, Roles(), max_bins, len(rows)), errors


def _order_statistics(ratios: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The ratios in order. Many or weighted ones give way to as many evenly spaced quantiles as they are worth."""
    worth = len(ratios) if weights is None else int(weights.sum() ** 2 / (weights**2).sum())
    levels = np.linspace(0, 1, max(min(worth, _MAX_SCORES), 1) + 2)[1:-1]
    return np.quantile(ratios, levels, weights=weights, method="inverted_cdf")
