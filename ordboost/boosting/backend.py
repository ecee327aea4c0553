"""Where the rows are. The fit's sequence and the boosting loop see no more of them than this."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ordboost.boosting.effects import Effects
from ordboost.boosting.plan import FitPlan
from ordboost.dataset import Dataset, Targets
from ordboost.features.definitions import Feature
from ordboost.features.specs import FeatureSpec
from ordboost.kernels import state

Statistics = dict[FeatureSpec, list[Feature]]  # what each spec's columns learnt from all the learning rows


class WorkerLost(ConnectionError):
    """Some of the rows are out of reach, so no more trees can be grown. Those grown so far are whole."""


class Members(Protocol):
    """A plan's members, set up on the rows."""

    statistics: Statistics
    scored: dict[int, Targets]  # of each fold's scored rows
    scored_rows: dict[int, np.ndarray]  # their numbers in the back end's dataset, where it holds them
    cells_a_tree: int  # a rough measure of the work in one tree of every member

    def grow(self, rounds: Sequence[state.Trees]) -> Sequence[state.Trees]:
        """Grow a round of trees for each member, as drawn, and return them."""

    def fit_effects(self, n_sweeps: int) -> list[list[Effects]]:
        """Fit each member's level effects again, a key at a time, and return them."""

    def scores(self) -> list[np.ndarray]:
        """The raw scores of each member's scored rows."""


class Backend(Protocol):
    dataset: Dataset  # what a plan is made from: all the rows, or a sample of them
    n_local_rows: int  # the most learning rows in one process, which set the pace

    def traffic(self) -> dict[str, float] | None:
        """What has passed between workers, if there are any."""

    def by_time(self, date: int) -> tuple[Backend, float]:
        """The same rows with the column of this field for their time column, and the last instant that is not later."""

    def ungrouped(self) -> Backend:
        """The same rows, without the groups that were found in them."""

    def start(self, plan: FitPlan) -> Members: ...
