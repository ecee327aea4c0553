"""Grow a plan's members round by round, until the validation loss stops falling."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ordboost.boosting.backend import Backend, Members, Statistics, WorkerLost
from ordboost.boosting.grower import TreeSampler
from ordboost.boosting.plan import FitPlan
from ordboost.dataset import Targets
from ordboost.kernels import state

_CELLS_A_ROUND = 400_000_000  # about a second of work
_SMALL_GAIN = 1e-5  # of the first loss: a fall that does not restart the patience


@dataclass
class Run:
    """The members' trees, and how they have fared on the scored rows: those of each fold in turn."""

    plan: FitPlan
    statistics: Statistics
    scored: Targets
    scored_rows: np.ndarray
    rounds: list[Sequence[state.Trees]]  # each has the trees of every member
    n_trees: int = 0  # grown, by each member
    checked_at: list[int] = field(default_factory=list)  # the tree counts at which `losses` were taken
    losses: list[float] = field(default_factory=list)
    best_trees: int = 0
    best_loss: float = np.inf
    best_scores: np.ndarray | None = None  # raw
    last_scores: np.ndarray | None = None
    seconds: float = 0.0  # spent on growing and scoring
    out_of_time: bool = False
    stopped_by: BaseException | None = None  # Ctrl-C, or a lost worker
    is_stand_in: bool = False  # a pilot, kept because the fit ended before anything better was grown

    @property
    def trees_kept(self) -> int:
        if self.plan.stopping.patience is None or not self.losses:
            return self.n_trees
        return min(self.n_trees, round(self.best_trees * self.plan.stopping.overshoot))


@dataclass(frozen=True)
class Control:
    """How a fit is run and watched."""

    n_threads: int = 1
    deadline: float = np.inf  # on time.monotonic's clock
    every_tree: bool = False  # check the validation loss after each tree, not each round
    metric: Callable[[Targets, np.ndarray], float] | None = None  # of rows and their raw scores; lower is better
    on_round: Callable[[Run], bool | None] = lambda run: False  # True stops the fit


def boost(plan: FitPlan, backend: Backend, control: Control = Control()) -> Run:
    return grow(plan, backend.start(plan), control)


def grow(plan: FitPlan, members: Members, control: Control) -> Run:
    stopping = plan.stopping
    folds = [[index for index, own in enumerate(plan.members) if own.fold == fold] for fold in members.scored]
    samplers = [TreeSampler(member, plan.objective.loss) for member in plan.members]
    scored = Targets.join(list(members.scored.values()))
    scored_rows = np.concatenate(list(members.scored_rows.values()))
    run = Run(plan, members.statistics, scored, scored_rows, [[sampler.draw(0) for sampler in samplers]])
    last_gain, seconds_a_tree = 0, members.cells_a_tree / _CELLS_A_ROUND
    try:
        _validate(run, members, folds, control)
        while run.n_trees < stopping.max_trees:
            began = time.monotonic()
            n_trees = int(min(_round_size(run, members, control), (control.deadline - began) / (seconds_a_tree + 1e-9)))
            if n_trees < 1:
                run.out_of_time = True
                break
            run.rounds.append(members.grow([sampler.draw(n_trees) for sampler in samplers]))
            run.n_trees += n_trees
            for sampler, trees in zip(samplers, run.rounds[-1], strict=True):
                sampler.learn_from(trees)
            best_before = run.best_loss
            _validate(run, members, folds, control)
            seconds_a_tree = (time.monotonic() - began) / n_trees
            run.seconds += seconds_a_tree * n_trees
            if run.losses and run.best_loss < best_before - _least_gain(run, control):
                last_gain = run.n_trees
            if control.on_round(run) or (stopping.patience and run.n_trees - last_gain >= stopping.patience):
                break
    except (KeyboardInterrupt, WorkerLost) as interruption:
        run.stopped_by = interruption
    return run


def _least_gain(run: Run, control: Control) -> float:
    return 0.0 if control.every_tree else _SMALL_GAIN * abs(run.losses[0])


def _round_size(run: Run, members: Members, control: Control) -> int:
    if control.every_tree or run.plan.objective.loss.derives_in_python:
        return 1
    stopping, affordable = run.plan.stopping, max(1, _CELLS_A_ROUND // members.cells_a_tree)
    return min(max(8, run.n_trees // 8), 64, stopping.patience or 64, affordable, stopping.max_trees - run.n_trees)


def _validate(run: Run, members: Members, folds: list[list[int]], control: Control) -> None:
    if not len(run.scored):
        return
    each, weights = members.scores(), np.array([member.weight for member in run.plan.members])
    scores = np.concatenate(
        [np.average([each[own] for own in fold], 0, weights[fold]) if fold[1:] else each[fold[0]] for fold in folds]
    )
    loss = (control.metric or run.plan.objective.loss.mean)(run.scored, scores)
    run.last_scores = scores
    run.checked_at.append(run.n_trees)
    run.losses.append(loss)
    if loss < run.best_loss:
        run.best_trees, run.best_loss, run.best_scores = run.n_trees, loss, scores
