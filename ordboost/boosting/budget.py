"""Spend a time limit well, and keep the best model so far when a fit is cut short."""

import time
from dataclasses import replace
from typing import cast

import numpy as np

from ordboost.boosting.loop import Control, Run
from ordboost.boosting.member import Member
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request, Settings

_PILOT_SHARE = 0.25
# Savings in the order in which they cost least accuracy: the most members, and the highest rate.
_ECONOMIES = ((64, 0.07), (4, 0.07), (4, 0.12), (2, 0.12), (2, 0.25), (1, 0.25), (1, 0.5))


def share_of(control: Control, share: float, less: float = 0.0) -> Control:
    """The same control with a share of the time that is left, less some seconds."""
    now = time.monotonic()
    return replace(control, deadline=now + share * (control.deadline - now) - less)


def pilot_control(control: Control) -> Control:
    """Pilots are not watched by the user, get part of the time, and pass an interruption on."""

    def on_end(run: Run) -> None:
        control.on_end(run)
        if run.stopped_by is not None:
            raise run.stopped_by

    return Control(control.n_threads, share_of(control, _PILOT_SHARE).deadline, on_end=on_end)


def _as_stand_in(pilot: Run, cause: BaseException | None) -> Run:
    taken = pilot.members[0].problem.taken_rows
    rows = pilot.judged_rows if taken is None else taken[pilot.judged_rows]
    return replace(pilot, judged_rows=rows, stopped_by=cause, is_stand_in=True)


class Budget:
    """Remembers the best pilot: it shows how fast trees grow, and it is a model if nothing better gets grown."""

    def __init__(
        self, problem: Problem, request: Request, control: Control, read_seconds: float, may_stand_in: bool
    ) -> None:
        self.problem, self.request, self.may_stand_in = problem, request, may_stand_in
        self.pilot: Run | None = None
        self.is_short = False  # a pilot ran out of time
        # Assembling the model passes over the rows once more, but does less than reading them did.
        self._control = share_of(control, 0.93, less=read_seconds / 2)

    @property
    def control(self) -> Control:
        """Made on demand: stored, it would form a cycle that keeps the pilot's arrays alive after the fit."""
        return replace(self._control, on_end=self._note)

    def _note(self, run: Run) -> None:
        self.is_short |= run.out_of_time
        if run.n_trees and run.losses and (self.pilot is None or run.best_loss < self.pilot.best_loss):
            self.pilot = run

    def affordable(self, settings: Settings) -> Settings:
        """Raise the rate and drop members until the fit should end in time. What the user set stays."""
        seconds, request = self.control.deadline - time.monotonic(), self.request
        if seconds == np.inf or (self.pilot is None and not self.is_short):
            return settings
        trees_a_second, length = self._forecast(settings)
        for members, rate in _ECONOMIES:
            if settings.n_members * length / settings.learning_rate <= trees_a_second * seconds:
                break
            if request.n_members is None:
                settings = replace(settings, n_members=min(settings.n_members, members))
            if request.learning_rate is None and settings.patience and rate > settings.learning_rate:
                patience = max(8, round(settings.patience * settings.learning_rate / rate))
                settings = replace(settings, learning_rate=rate, patience=request.early_stopping_rounds or patience)
        return settings

    def _forecast(self, settings: Settings) -> tuple[float, float]:
        """The trees that a second will give, and the trees x rate that a member will need."""
        pilot, length = self.pilot, settings.n_estimators * settings.learning_rate
        if pilot is None:
            return 0.0, length
        more_rows = self.problem.n_learning / len(cast(Member, pilot.members[0]).order.rows)
        more_work = more_rows * settings.max_depth / pilot.settings.max_depth
        if settings.patience and pilot.n_trees - pilot.best_trees >= (pilot.settings.patience or 0) / 2:
            length = min(length, 1.3 * pilot.best_trees * pilot.settings.learning_rate * np.sqrt(more_rows))
        return pilot.n_trees * len(pilot.members) / (pilot.seconds * more_work + 1e-9), length

    def best_of(self, run: Run) -> Run:
        """The run, or the pilot if the run was cut short before it caught up."""
        asked = (self.request.n_estimators, self.request.learning_rate, self.request.max_depth)
        out_of_time = run.out_of_time and (asked == (None,) * 3 or not run.n_trees)
        if self.pilot is None or not self.may_stand_in or not (run.stopped_by or out_of_time):
            return run
        if run.n_trees and (run.best_scores is None or self._share_left(run) <= self._share_left(self.pilot)):
            return run
        return _as_stand_in(self.pilot, run.stopped_by)

    def stand_in(self, interruption: KeyboardInterrupt) -> Run:
        """The run to keep after Ctrl-C before the real one began. With none, the interruption goes on."""
        if self.pilot is None or not self.may_stand_in:
            raise interruption
        return _as_stand_in(self.pilot, interruption)

    def _share_left(self, run: Run) -> float:
        """The best loss as a share of the first, which compares across different held-out rows."""
        assert run.best_scores is not None
        problem, rows = run.members[0].problem, run.judged_rows
        first = np.broadcast_to(problem.units.raw(problem.kernel_start(rows)), run.best_scores.shape)
        return problem.mean_loss(rows, run.best_scores) / max(problem.mean_loss(rows, first), 1e-300)
