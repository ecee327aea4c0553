"""Watch a fit: its metrics and curves, the user's callbacks, and the progress bar."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ordboost.boosting.loop import Control, Run
from ordboost.boosting.losses import Loss
from ordboost.dataset import Targets
from ordboost.estimators.parameters import to_plain
from ordboost.metrics import find_metrics
from ordboost.model.links import LINKS
from ordboost.model.record import HeldOut


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each tree."""

    n_trees: int  # grown in this fit, by each member
    max_trees: int
    scores: dict[str, float]  # on the held-out rows; empty if there are none
    best_trees: int
    seconds: float


class Scores(NamedTuple):
    held_out: HeldOut | None
    curves: dict[str, list[Any]]
    badness: float  # the held-out score, signed so that lower is better


def harder(shuffled: Scores, new: Scores) -> Scores:
    """The score of later rows or new groups in front, where it is the worse. An eval_set's always is in front."""
    if shuffled.held_out is None or new.held_out is None:
        return shuffled
    if shuffled.held_out.on == "eval_set":
        return new if new.held_out.on == "eval_set" else shuffled
    if new.badness <= shuffled.badness:
        return shuffled
    return shuffled._replace(held_out=replace(new.held_out, shuffled_score=shuffled.held_out.score))


class Monitor:
    def __init__(self, loss: Loss, classes: np.ndarray | None, eval_metric: Any, callbacks: Any, verbose: bool) -> None:
        self.loss, self.verbose = loss, verbose
        self.metrics = find_metrics(eval_metric, loss, classes)
        self.callbacks = _checked(callbacks)
        self._by_loss = eval_metric is None
        self._checks: list[dict[str, float]] = []
        self._started, self._bar = time.monotonic(), None

    def control(self, n_threads: int, deadline: float) -> Control:
        metric = None if self._by_loss else self._decide
        return Control(n_threads, deadline, metric, self._on_check, self._on_tree if self.callbacks else None)

    def _measure(self, targets: Targets, raw_scores: Any) -> dict[str, float]:
        raw_scores = raw_scores[: len(targets)]
        if self._by_loss:
            return self._quoted(self.loss.mean(targets, raw_scores))
        responses = LINKS[self.loss.link](raw_scores)
        return {metric.name: metric.measure(targets, responses) for metric in self.metrics}

    def _quoted(self, loss: float) -> dict[str, float]:
        return {self.loss.metric: self.loss.quoted(loss)}

    def _decide(self, targets: Targets, raw_scores: np.ndarray) -> float:
        """Record every metric. The first one decides."""
        self._checks.append(self._measure(targets, raw_scores))
        if not np.isfinite(score := self._checks[-1][self.metrics[0].name]):
            raise ValueError(f"The metric {self.metrics[0].name!r} is {score} on {len(targets):,} held-out rows.")
        return -score if self.metrics[0].higher_is_better else score

    def _on_check(self, run: Run) -> None:
        if len(self._checks) < len(run.losses):
            is_true = run.plan.objective.winsor is None  # else the run's loss is that of tamed targets
            self._checks.append(self._quoted(run.losses[-1]) if is_true else self._measure(run.judged, run.last_scores))
        if self.verbose:
            self._show(self._progress(run), stops_early=run.plan.stopping.patience is not None)

    def _progress(self, run: Run) -> Progress:
        scores = dict(self._checks[-1]) if self._checks else {}
        if run.losses and run.checked_at[-1] < run.n_trees:
            scores = self._measure(run.judged, run.last_scores)
        seconds = time.monotonic() - self._started
        return Progress(run.n_trees, run.plan.stopping.max_trees, scores, run.best_trees, seconds)

    def _on_tree(self, run: Run) -> bool:
        progress = self._progress(run)
        stops = [callback(progress) for callback in self.callbacks]
        return any(stops)

    def _show(self, progress: Progress, stops_early: bool) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(total=progress.max_trees, desc="trees (at most)" if stops_early else "trees", unit="")
        bar: Any = self._bar
        bar.set_postfix_str(", ".join(f"{name} {score:.5g}" for name, score in progress.scores.items()), refresh=False)
        bar.update(progress.n_trees - bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def scores(self, run: Run, earlier_trees: int) -> Scores:
        if not run.losses:
            return Scores(None, {}, 0.0)
        checks = list(map(self._quoted, run.losses)) if run.is_stand_in else self._checks[: len(run.losses)]
        curves = {name: [scores[name] for scores in checks] for name in checks[0]}
        kept = -1 if run.plan.stopping.patience is None else run.checked_at.index(run.best_trees)
        name, score = next(iter(checks[kept].items()))
        on = {"eval_set": "eval_set", "time": "later rows", "groups": "new groups"}.get(
            run.plan.validation.hold_out, "folds"
        )
        trees = [earlier_trees + count for count in run.checked_at]
        is_higher_better = any(own.higher_is_better for own in self.metrics if own.name == name)
        shuffled = to_plain(self._measure(*run.shuffled)[name]) if run.shuffled else None
        held_out = HeldOut(name, to_plain(score), len(run.judged), on, shuffled)
        return Scores(held_out, to_plain({"trees": trees} | curves), -score if is_higher_better else score)


def _checked(callbacks: Any) -> list[Callable[[Progress], Any]]:
    listed = [] if callbacks is None else list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]
    if not all(map(callable, listed)):
        raise TypeError(f"callbacks must be a list of functions, got {callbacks!r}.")
    return listed
