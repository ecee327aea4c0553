"""Grow members round by round, until the validation loss stops falling."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ordboost.boosting.footprint import check_footprint
from ordboost.boosting.member import AnyMember, Job, Member
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Settings
from ordboost.features.ingredients import Ingredient
from ordboost.features.order import Order
from ordboost.kernels import state
from ordboost.threads import column_threads, run_all

_CELLS_A_ROUND = 400_000_000  # about a second of work
_SMALL_GAIN = 1e-5  # of the first loss: a fall that does not restart the patience


class WorkerLost(ConnectionError):
    """Some of the rows are out of reach, so no more trees can be grown. Those grown so far are whole."""


@dataclass
class Run:
    """The members, and how they have fared."""

    members: Sequence[AnyMember]
    settings: Settings
    n_trees: int = 0  # grown, by each member
    checked_at: list[int] = field(default_factory=list)  # the tree counts at which `losses` were taken
    losses: list[float] = field(default_factory=list)
    best_trees: int = 0
    best_loss: float = np.inf
    judged_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    best_scores: np.ndarray | None = None  # raw, of the judged rows
    last_scores: np.ndarray | None = None
    seconds: float = 0.0  # spent on growing and judging
    out_of_time: bool = False
    stopped_by: BaseException | None = None  # Ctrl-C, or a lost worker
    is_stand_in: bool = False  # a pilot, kept because the fit ended before anything better was grown

    @property
    def trees_kept(self) -> int:
        if self.settings.patience is None or not self.losses:
            return self.n_trees
        return min(self.n_trees, round(self.best_trees * self.settings.overshoot))


@dataclass(frozen=True)
class Control:
    n_threads: int = 1
    deadline: float = np.inf  # on time.monotonic's clock
    every_tree: bool = False  # check the validation loss after each tree, not each round
    metric: Callable[[np.ndarray, np.ndarray], float] | None = None  # of rows and their raw scores; lower is better
    on_round: Callable[[Run], bool | None] = lambda run: False  # True stops the fit
    on_end: Callable[[Run], None] = lambda run: None


def start_members(
    problem: Problem,
    ingredients: Sequence[Ingredient],
    orders: Sequence[Order],
    settings: Settings,
    seed: int,
    n_threads: int,
    last_use: bool = False,
) -> list[Member]:
    """On their `last_use`, a lone member's ingredients give up their rows as they fill it, which halves the peak."""
    check_footprint(problem.loss, ingredients, len(orders[0].rows), settings)
    members = [Member(problem, ingredients, order, settings, seed + index) for index, order in enumerate(orders)]
    jobs = [job for member in members for job in member.filling_jobs(release=last_use and len(members) == 1)]
    run_all(_call, jobs, column_threads(n_threads, len(orders[0].rows)))
    return members


def boost(members: Sequence[AnyMember], settings: Settings, control: Control) -> Run:
    run = Run(members, settings)
    shared = all(np.array_equal(member.judged_rows, members[0].judged_rows) for member in members)
    run.judged_rows = members[0].judged_rows if shared else np.concatenate([member.judged_rows for member in members])
    last_gain, seconds_a_tree = 0, members[0].cells_a_tree * len(members) / _CELLS_A_ROUND
    try:
        _judge(run, shared, control)
        while run.n_trees < settings.n_estimators:
            began = time.monotonic()
            n_trees = int(min(_round_size(run, control), (control.deadline - began) / (seconds_a_tree + 1e-9)))
            if n_trees < 1:
                run.out_of_time = True
                break
            _grow_round(members, n_trees, control.n_threads)
            run.n_trees += n_trees
            best_before = run.best_loss
            _judge(run, shared, control)
            seconds_a_tree = (time.monotonic() - began) / n_trees
            run.seconds += seconds_a_tree * n_trees
            if run.losses and run.best_loss < best_before - _least_gain(run, control):
                last_gain = run.n_trees
            if control.on_round(run) or (settings.patience and run.n_trees - last_gain >= settings.patience):
                break
    except (KeyboardInterrupt, WorkerLost) as interruption:
        run.stopped_by = interruption
    control.on_end(run)
    return run


def _least_gain(run: Run, control: Control) -> float:
    return 0.0 if control.every_tree else _SMALL_GAIN * abs(run.losses[0])


def _round_size(run: Run, control: Control) -> int:
    if control.every_tree or run.members[0].problem.loss.kind == state.GIVEN:
        return 1
    affordable = max(1, _CELLS_A_ROUND // (run.members[0].cells_a_tree * len(run.members)))
    wanted = min(max(8, run.n_trees // 8), 64, run.settings.patience or 64)
    return min(wanted, affordable, run.settings.n_estimators - run.n_trees)


def _call(job: Job) -> None:
    job()


def _grow_round(members: Sequence[AnyMember], n_trees: int, n_threads: int) -> None:
    """Every member gets a thread before any gets a second, which joins wherever the first has got to."""
    jobs = [member.growing_jobs(n_trees, n_threads // len(members) + (n_threads > 1)) for member in members]
    queue = [job for rank in itertools.zip_longest(*jobs) for job in rank if job is not None]
    run_all(_call, queue, n_threads, abort=partial(_abort, members))
    for member in members:
        member.keep_round()


def _abort(members: Sequence[AnyMember]) -> None:
    for member in members:
        member.abort()


def _judge(run: Run, shared: bool, control: Control) -> None:
    """Score the members' average where they hold out the same rows, and else each on its own fold."""
    if not len(run.judged_rows):
        return
    each = [member.judged_scores() for member in run.members]
    scores = np.mean(each, axis=0) if shared and len(each) > 1 else np.concatenate(each)
    loss = (control.metric or run.members[0].problem.mean_loss)(run.judged_rows, scores)
    run.last_scores = scores
    run.checked_at.append(run.n_trees)
    run.losses.append(loss)
    if loss < run.best_loss:
        run.best_trees, run.best_loss, run.best_scores = run.n_trees, loss, scores
