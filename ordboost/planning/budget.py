"""Spend a time limit well, and keep the best model so far when a fit is cut short."""

import time
from dataclasses import replace

import numpy as np

from ordboost.boosting.loop import Control, Run
from ordboost.planning.automatic import EFFORTS
from ordboost.planning.layout import Ensemble
from ordboost.planning.pilot import Pilot
from ordboost.planning.request import FitRequest

_PILOT_SHARE = 0.25
_GROWING_SHARE = 0.93  # the rest is for assembling the model
_SPARE_SHARE, _MOST_SPARE = 0.4, 3  # of the time, as the forecast is rough; and times the members, past which none gain
# Savings in the order in which they cost least accuracy: the most members, and the highest rate.
_ECONOMIES = ((64, 0.07), (4, 0.07), (4, 0.12), (2, 0.12), (2, 0.25), (1, 0.25), (1, 0.5))


def share_of(control: Control, share: float) -> Control:
    """The same control with a share of the time that is left."""
    now = time.monotonic()
    return replace(control, deadline=now + share * (control.deadline - now))


class Budget:
    """Remembers the pilot: it shows how fast trees grow, and it is a model if nothing better gets grown."""

    def __init__(self, request: FitRequest, control: Control, n_local_rows: int) -> None:
        self.request, self.control, self.n_local_rows = request, share_of(control, _GROWING_SHARE), n_local_rows
        self.pilot: Pilot | None = None

    def pilot_control(self) -> Control:
        """Pilots are not watched by the user, and get part of the time."""
        return Control(self.control.n_threads, share_of(self.control, _PILOT_SHARE).deadline)

    def watch(self, pilot: Pilot) -> None:
        self.pilot = pilot

    @property
    def pilot_run(self) -> Run | None:
        """The best, if it has grown and scored any trees."""
        run = self.pilot.run if self.pilot else None
        return run if run and run.n_trees and run.losses else None

    def affordable(self, ensemble: Ensemble) -> Ensemble:
        """Raise the rate and drop members until the fit should end in time. What the user set stays.

        The highest effort also turns time that would be left over into more members.
        """
        seconds, request = self.control.deadline - time.monotonic(), self.request
        if seconds == np.inf or self.pilot is None or not (self.pilot_run or self.pilot.out_of_time):
            return ensemble
        trees_a_second, length = self._forecast(ensemble, self.n_local_rows / self.pilot.offers.dataset.n_learning)
        n_members, rate, patience = ensemble.n_members, ensemble.settings.learning_rate, ensemble.stopping.patience
        if EFFORTS[request.effort].varies and request.n_members is None:
            in_time = int(_SPARE_SHARE * trees_a_second * seconds * rate / length)
            n_members = int(np.clip(in_time, n_members, _MOST_SPARE * n_members))
        for most_members, highest_rate in _ECONOMIES:
            if n_members * length / rate <= trees_a_second * seconds:
                break
            n_members = request.n_members or min(n_members, most_members)
            if request.learning_rate is None and patience and highest_rate > rate:
                patience = request.early_stopping_rounds or max(8, round(patience * rate / highest_rate))
                rate = highest_rate
        settings, stopping = (
            replace(ensemble.settings, learning_rate=rate),
            replace(ensemble.stopping, patience=patience),
        )
        return replace(ensemble, n_members=n_members, settings=settings, stopping=stopping)

    def _forecast(self, ensemble: Ensemble, more_rows: float) -> tuple[float, float]:
        """The trees that a second will give, and the trees x rate that a member will need."""
        pilot, length = self.pilot_run, ensemble.stopping.max_trees * ensemble.settings.learning_rate
        if pilot is None:
            return 0.0, length
        settings = pilot.plan.members[0].settings
        more_work = more_rows * ensemble.settings.max_depth / settings.max_depth
        if ensemble.stopping.patience and pilot.n_trees - pilot.best_trees >= (pilot.plan.stopping.patience or 0) / 2:
            length = min(length, 1.3 * pilot.best_trees * settings.learning_rate * np.sqrt(more_rows))
        return pilot.n_trees * len(pilot.plan.members) / (pilot.seconds * more_work + 1e-9), length

    def prefers_pilot(self, run: Run) -> bool:
        """Whether the run was cut short before it caught up with the pilot."""
        asked = (self.request.n_estimators, self.request.learning_rate, self.request.max_depth)
        out_of_time = run.out_of_time and (asked == (None,) * 3 or not run.n_trees)
        if self.pilot_run is None or not (run.stopped_by or out_of_time):
            return False
        return not run.n_trees or (run.best_scores is not None and _share_left(run) > _share_left(self.pilot_run))


def _share_left(run: Run) -> float:
    """The best loss as a share of the first, which compares across different held-out rows."""
    return run.best_loss / max(run.first_loss, 1e-300)
