"""Choose columns by backward elimination on held-out rows."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import sem
from sklearn.base import clone

from ordboost.frames import Source
from ordboost.frames.raw import Raw, take_rows
from ordboost.metrics import Metric
from ordboost.validation import Folds

_PROOF = 2.0  # standard errors by which shuffling a column must worsen the score, for it to count as useful
# Standard errors by which a drop may seem to worsen the best score. Unproven columns go more readily.
_LEEWAY_WITH_PROOF, _LEEWAY_WITHOUT = 1.0, 2.0
_SHUFFLED_ROWS, _MOST_SHUFFLES = 2000, 5  # a smaller fold is shuffled several times, so that luck counts for less


@dataclass(frozen=True)
class Selection:
    columns: list[Any]  # those kept, in the table's order, with any that have a role
    scores: pd.Series  # how much shuffling each column worsens the held-out score while all are there; highest first
    steps: pd.DataFrame  # a row for each set of columns that was tried
    estimator: Any  # fitted on all rows, with the other columns ignored


class _Trial(NamedTuple):
    kept: list[str]
    metric: Metric
    badness: np.ndarray  # each fold's score, signed so that lower is better
    harm: pd.DataFrame  # a row for each fold: how much shuffling each column adds to that


class _Shuffled(Source):
    """A table in which one column's cells have changed rows."""

    def __init__(self, columns: dict[str, Raw], like: Source, name: str | None, order: np.ndarray) -> None:
        self.columns, self.like, self.name, self.order = columns, like, name, order
        self.names, self.named, self.labelled = like.names, like.named, like.labelled

    @property
    def n_rows(self) -> int:
        return len(self.order)

    def _column(self, position: int) -> Raw:
        return self.column(self.names[position])

    def column(self, name: str) -> Raw:
        """It may be a struct's field, which has no position."""
        if name not in self.columns:
            self.columns[name] = self.like.column(name)
        return take_rows(self.columns[name], self.order) if name == self.name else self.columns[name]


def select_columns(estimator: Any, X: Any, y: Any, *, cv: Any = 5, sample_weight: Any = None) -> Selection:
    """Drop the columns that held-out rows can do without, and fit a copy of `estimator` on the rest.

    Rows are split as in `cross_validate`, and judged by the estimator's `eval_metric`. Each round drops the columns
    whose shuffling harms least, and is undone if the score gets worse by more than chance.
    """
    folds = Folds(estimator, X, y, cv, sample_weight)
    if len(folds.splits) < 2:
        raise ValueError("select_columns needs two folds or more, to tell a worse score from chance.")
    with_role = list(folds.roles.columns.values())
    free = [name for name in folds.names if name not in with_role and folds.roles.column_types.get(name) != "ignore"]
    first = current = best = _trial(folds, estimator, free)
    steps, most = [_step(first, [], True)], len(free)
    while (most := min(most, len(current.kept) // 2)) > 0:
        harm = current.harm.mean().sort_values(kind="stable")
        unproven = harm.index[harm <= _PROOF * current.harm.sem()[harm.index]]
        dropped = list(unproven[:most] if len(unproven) else harm.index[: min(most, 1 + len(harm) // 10)])
        trial = _trial(folds, estimator, [name for name in current.kept if name not in dropped])
        worse, leeway = trial.badness - best.badness, _LEEWAY_WITHOUT if len(unproven) else _LEEWAY_WITH_PROOF
        is_useless = harm[dropped].max() <= 0  # then any change in the score is the luck of the fit
        stands = bool(is_useless or worse.mean() <= leeway * sem(worse))
        steps.append(_step(trial, dropped, stands))
        if stands:
            current, best = trial, trial if worse.mean() < 0 else best
        else:
            most = len(dropped) // 2
    labels = _labels(X, folds.rows.source)
    return Selection(
        [labels.get(name, name) for name in folds.names if name in current.kept or name in with_role],
        first.harm.mean().sort_values(ascending=False, kind="stable").rename(labels).rename(first.metric.name),
        pd.DataFrame(steps),
        folds.fitted(_keeping(current.kept, estimator, folds), folds.rows),
    )


def _labels(X: Any, source: Source) -> dict[str, Any]:
    """What indexes `X` in place of each name: a frame's own label, or an array's position."""
    labels = X.columns if isinstance(X, pd.DataFrame) else source.names if source.labelled else range(len(source.names))
    return dict(zip(source.names, labels, strict=True))


def _keeping(kept: list[str], estimator: Any, folds: Folds) -> Any:
    """A copy that ignores the other columns, and no longer constrains them."""
    roles, stays = folds.roles, {*kept, *folds.roles.columns.values()}
    params: dict[str, Any] = {
        "column_types": roles.column_types | {name: "ignore" for name in folds.names if name not in stays},
        "monotone_constraints": {name: sign for name, sign in roles.monotone_constraints.items() if name in stays},
    }
    params = {name: value or None for name, value in params.items()}
    if (sets := roles.interaction_constraints) is not None:
        params["interaction_constraints"] = [[name for name in own if name in stays] for own in sets]
    return clone(estimator).set_params(**params)


def _trial(folds: Folds, estimator: Any, kept: list[str]) -> _Trial:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the last fit gives those that still hold
        each = [_judged(folds, fitted, test, kept) for fitted, test in folds.fits(_keeping(kept, estimator, folds))]
    metrics, badness, harm = zip(*each, strict=True)
    if not np.isfinite(badness).all():
        raise ValueError(f"The metric {metrics[0].name!r} cannot be measured on every fold. Use fewer folds.")
    return _Trial(kept, metrics[0], np.array(badness), pd.DataFrame(harm, columns=kept))


def _judged(folds: Folds, fitted: Any, test: np.ndarray, kept: list[str]) -> tuple[Metric, float, list[float]]:
    metric, targets, rng = folds.metrics_of(fitted)[0], folds.targets[test], np.random.default_rng(0)
    source, columns = folds.rows.source.take(test), dict[str, Raw]()
    orders = [rng.permutation(len(test)) for _ in range(min(-(-_SHUFFLED_ROWS // len(test)), _MOST_SHUFFLES))]

    def badness(name: str | None, order: np.ndarray) -> float:
        score = metric.measure(targets, folds.responses(fitted, _Shuffled(columns, source, name, order)))
        return -score if metric.higher_is_better else score

    usual, shares = badness(None, orders[0]), dict(zip(folds.names, fitted.feature_importances_, strict=True))
    harm = [float(np.mean([badness(name, own) - usual for own in orders])) if shares[name] else 0.0 for name in kept]
    return metric, usual, harm


def _step(trial: _Trial, dropped: list[str], stands: bool) -> dict[str, Any]:
    score = trial.badness.mean() * (-1 if trial.metric.higher_is_better else 1)
    return {"columns": len(trial.kept), trial.metric.name: score, "accepted": stands, "dropped": dropped}
