"""Cross-validation that respects classes, groups and time."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import check_random_state

from ordboost.dataset import Roles, Rows
from ordboost.dataset.arguments import input_names, names_in, warn_if_reordered
from ordboost.dataset.reading import dataset_of
from ordboost.dataset.rows import weighted
from ordboost.estimators.base import OrdBoost
from ordboost.estimators.parameters import ALLOWED
from ordboost.estimators.requests import roles_of, rows_and_loss
from ordboost.frames import Source, open_source
from ordboost.metrics import Metric, find_metrics
from ordboost.model.predictions import decide
from ordboost.threads import thread_count

Split = tuple[np.ndarray, np.ndarray]
_LOTS = 1_000  # of found groups, since scikit-learn deals groups out one at a time; enough for folds of even size


@dataclass(frozen=True)
class CrossValidation:
    scheme: str  # how the rows were split
    scores: pd.DataFrame  # a row for each fold, and a column for each metric
    curves: pd.DataFrame  # `fold`, `trees`, and the metrics on the rows that each fit held out for itself
    folds: np.ndarray  # the fold that tested each row, or -1
    responses: np.ndarray  # out-of-fold probabilities or values, (rows, outputs); NaN where the fold is -1
    estimators: list[Any]
    classes: np.ndarray | None

    @property
    def predictions(self) -> np.ndarray:
        """Out-of-fold labels or values, shaped as `predict` gives them. Untested rows hold None or NaN."""
        decided = decide(self.responses, self.estimators[0].model_.link, self.classes)
        if self.classes is not None and (self.folds < 0).any():
            decided = decided.astype(object)
            decided[self.folds < 0] = None
        return decided

    def __repr__(self) -> str:
        means = (f"{name} {own.mean():.5g} ± {own.std():.2g}" for name, own in self.scores.items())
        return f"CrossValidation({len(self.scores)} folds, {self.scheme}: {', '.join(means)})"


class Folds:
    """A table's rows, split as an estimator would hold them out."""

    def __init__(self, estimator: Any, X: Any, y: Any, cv: Any, sample_weight: Any, metrics: Any = None) -> None:
        if not isinstance(estimator, OrdBoost):
            raise TypeError(f"The estimator must be one of ordboost's, got {type(estimator).__name__}.")
        estimator, source = clone(estimator), open_source(X).without_empty_records()
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        rows, self.loss = rows_and_loss(estimator, source, y, sample_weight)
        self._y, self._sample_weight, self._metrics = y, sample_weight, metrics or estimator.eval_metric
        find_metrics(self._metrics, self.loss, rows.classes)  # a misspelt name must not wait for a fit
        [self.targets] = weighted([rows.targets])
        self.names = input_names(source, y, sample_weight, estimator.column_types)
        self.roles = roles_of(estimator).resolved(self.names)
        if isinstance(cv, int | np.integer) and rows.targets.times is None and rows.targets.groups is None:
            rows = _with_found_groups(rows, self.names, self.roles, thread_count(estimator.n_jobs))
        self.rows, (self.scheme, self.splits) = rows, _splits(cv, rows, estimator.random_state)
        if not self.splits:
            raise ValueError("cv gave no folds.")

    def fitted(self, estimator: Any, rows: Rows) -> Any:
        """A copy, fitted on some of the rows."""
        target = self._y
        if not names_in(target, self.rows.source):
            target = np.abs(rows.given_targets()) if self.loss.is_censored else rows.given_targets()
        weights = self._sample_weight if names_in(self._sample_weight, rows.source) else rows.targets.weights
        return clone(estimator).fit(rows.source, target, weights)

    def fits(self, estimator: Any) -> Iterator[tuple[Any, np.ndarray]]:
        """Each fold's fitted copy, and its test rows."""
        return ((self.fitted(estimator, self.rows.take(training)), test) for training, test in self.splits)

    def metrics_of(self, fitted: Any) -> list[Metric]:
        return find_metrics(self._metrics, self.loss.as_fitted(fitted.settings_), self.rows.classes)

    def responses(self, fitted: Any, source: Source) -> np.ndarray:
        """A class that the fold never met gets a probability of zero."""
        model, classes = fitted.model_, self.rows.classes
        responses = model.respond(model.raw_scores(source, fitted.n_jobs))
        if classes is None or len(classes) == len(model.classes):
            return responses
        every = np.zeros((len(responses), len(classes)))
        every[:, np.isin(classes, model.classes)] = responses
        return every


def cross_validate(
    estimator: Any, X: Any, y: Any, *, cv: Any = 5, metrics: Any = None, sample_weight: Any = None
) -> CrossValidation:
    """Fit a copy of `estimator` on each fold's training rows, and score it on the rest.

    `cv` is a number of folds, a scikit-learn splitter, or (train, test) pairs of row numbers. A number splits by the
    estimator's `time_column` or `group_column`, or else keeps related rows together as a fit does, and a classifier's
    folds are stratified. `metrics` takes what `eval_metric` does, and defaults to it. No test row has a part in its
    fold's fit, not even in stopping it.
    """
    if not ALLOWED["eval_metric"].accepts(metrics):
        raise ValueError(f"metrics must be {ALLOWED['eval_metric'].words}; got {metrics!r}.")
    split = Folds(estimator, X, y, cv, sample_weight, metrics)
    rows, scheme, responses, scores, estimators = split.rows, split.scheme, None, [], []
    folds = np.full(len(rows), -1)
    for fold, (fitted, test) in enumerate(split.fits(estimator)):
        own = split.responses(fitted, rows.source.take(test))
        if responses is None:
            responses = np.full((len(rows), own.shape[1]), np.nan)
        responses[test], folds[test] = own, fold
        scores.append({metric.name: metric.measure(split.targets[test], own) for metric in split.metrics_of(fitted)})
        estimators.append(fitted)
    assert responses is not None
    curves = pd.concat([pd.DataFrame(own.evals_result_).assign(fold=fold) for fold, own in enumerate(estimators)])
    table = pd.DataFrame(scores).rename_axis("fold")
    return CrossValidation(scheme, table, curves.reset_index(drop=True), folds, responses, estimators, rows.classes)


def _with_found_groups(rows: Rows, names: list[str], roles: Roles, n_threads: int) -> Rows:
    groups = dataset_of([rows], names, replace(roles, class_weight=None), n_threads=n_threads).targets.groups
    return rows if groups is None else replace(rows, targets=replace(rows.targets, groups=groups % _LOTS))


def _splits(cv: Any, rows: Rows, random_state: Any) -> tuple[str, list[Split]]:
    places, is_stratified = np.arange(len(rows)), rows.classes is not None and len(rows.target_names) == 1
    labels, times, groups = rows.targets.values[:, 0], rows.targets.times, rows.targets.groups
    if isinstance(cv, str) or not (isinstance(cv, int | np.integer | Iterable) or hasattr(cv, "split")):
        raise TypeError(f"cv must be a number of folds, a splitter or (train, test) pairs, got {cv!r}.")
    if not isinstance(cv, int | np.integer):
        pairs = cv.split(places[:, None], labels, groups) if hasattr(cv, "split") else cv
        return "as given", [(places[training], places[test]) for training, test in pairs]
    if cv < 2:
        raise ValueError(f"cv must be 2 folds or more, got {cv}.")
    if times is not None:
        return "by time", _by_time(times, groups, int(cv))
    seed = check_random_state(random_state % 2**32 if isinstance(random_state, int) else random_state)
    scheme, splitter = {
        (False, False): ("shuffled", KFold),
        (False, True): ("stratified", StratifiedKFold),
        (True, False): ("grouped", GroupKFold),
        (True, True): ("grouped and stratified", StratifiedGroupKFold),
    }[groups is not None, is_stratified]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return scheme, list(splitter(cv, shuffle=True, random_state=seed).split(places, labels, groups))


def _by_time(times: np.ndarray, groups: np.ndarray | None, n_folds: int) -> list[Split]:
    """Test each period on all earlier ones. Training leaves out the period's groups, unless they are most of it."""
    counts = np.bincount(times)
    if len(counts) <= n_folds:
        raise ValueError(f"{n_folds} folds by time need {n_folds + 1} different times, and there are {len(counts)}.")
    starts = np.cumsum(counts) - counts
    periods = np.searchsorted(np.arange(1, n_folds + 1) * len(times) / (n_folds + 1), starts, "right")
    if len(np.unique(periods)) <= n_folds:  # a few timestamps hold most of the rows
        periods = np.arange(len(counts)) * (n_folds + 1) // len(counts)
    splits = []
    for period in range(1, n_folds + 1):
        earlier, test = periods[times] < period, periods[times] == period
        if groups is not None and (others := earlier & ~np.isin(groups, groups[test])).sum() >= earlier.sum() / 2:
            earlier = others
        splits.append((np.flatnonzero(earlier), np.flatnonzero(test)))
    return splits
