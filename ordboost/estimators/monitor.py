"""Watch a fit: its metrics and curves, the user's callbacks, and the progress bar."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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


class Monitor:
    def __init__(self, loss: Loss, classes: np.ndarray | None, eval_metric: Any, callbacks: Any, verbose: bool) -> None:
        self.loss, self.verbose = loss, verbose
        self.metrics = find_metrics(eval_metric, loss, classes)
        self.callbacks = _checked(callbacks)
        self._by_loss = eval_metric is None
        self._curves: dict[str, list[float]] = {metric.name: [] for metric in self.metrics}
        self._started, self._bar = time.monotonic(), None

    def control(self, n_threads: int, deadline: float, every_tree: bool) -> Control:
        metric = None if self._by_loss else self._measure
        return Control(n_threads, deadline, every_tree or bool(self.callbacks), metric, self._on_round)

    def _measure(self, targets: Targets, raw_scores: np.ndarray) -> float:
        """Record every metric. The first one decides."""
        responses = LINKS[self.loss.link](raw_scores)
        scores = [metric.measure(targets, responses) for metric in self.metrics]
        if not np.isfinite(scores[0]):
            raise ValueError(f"The metric {self.metrics[0].name!r} is {scores[0]} on {len(targets):,} held-out rows.")
        for curve, score in zip(self._curves.values(), scores, strict=True):
            curve.append(score)
        return -scores[0] if self.metrics[0].higher_is_better else scores[0]

    def _scores(self, run: Run, check: int) -> dict[str, float]:
        if self._by_loss or run.is_stand_in:
            return {self.loss.metric: self.loss.quoted(run.losses[check])}
        return {name: curve[check] for name, curve in self._curves.items()}

    def _on_round(self, run: Run) -> bool:
        if not self.verbose and not self.callbacks:
            return False
        scores = self._scores(run, len(run.losses) - 1) if run.losses else {}
        seconds = time.monotonic() - self._started
        progress = Progress(run.n_trees, run.plan.stopping.max_trees, scores, run.best_trees, seconds)
        if self.verbose:
            self._show(progress, stops_early=run.plan.stopping.patience is not None)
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

    def held_out_and_curves(self, run: Run, earlier_trees: int) -> tuple[HeldOut | None, dict[str, list[Any]]]:
        if not run.losses:
            return None, {}
        checks = [self._scores(run, check) for check in range(len(run.losses))]
        curves = {name: [scores[name] for scores in checks] for name in checks[0]}
        kept = -1 if run.plan.stopping.patience is None else run.checked_at.index(run.best_trees)
        name, score = next(iter(checks[kept].items()))
        on = "eval_set" if run.plan.validation.hold_out == "eval_set" else "folds"
        trees = [earlier_trees + count for count in run.checked_at]
        return HeldOut(name, to_plain(score), len(run.scored), on), to_plain({"trees": trees} | curves)


def _checked(callbacks: Any) -> list[Callable[[Progress], Any]]:
    listed = [] if callbacks is None else list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]
    if not all(map(callable, listed)):
        raise TypeError(f"callbacks must be a list of functions, got {callbacks!r}.")
    return listed
