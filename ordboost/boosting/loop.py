"""Grow a plan's members round by round, until the validation loss stops falling.

The plan alone decides what is drawn for each tree, when effects are fitted and when the loss is checked. So a fit is
the same whether it is watched tree by tree, or not at all.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ordboost.boosting.backend import Backend, Members, Statistics, WorkerLost
from ordboost.boosting.effects import FIRST_SWEEPS, LATER_SWEEPS, Effects
from ordboost.boosting.grower import TreeSampler
from ordboost.boosting.plan import FitPlan
from ordboost.dataset import Targets
from ordboost.kernels import state

_CELLS_A_CHECK = 400_000_000  # about a second of work
_SMALL_GAIN = 1e-5  # of the first loss: a fall that does not restart the patience
_STEEP = 0.2  # a fall of the log of the loss for each tree at a rate of 1. A plain effect not yet learnt gives up to 2


@dataclass
class Run:
    """The members' trees, and how they have fared on the scored rows: those of each fold in turn."""

    plan: FitPlan
    statistics: Statistics
    scored: Targets
    scored_rows: np.ndarray
    judged: Targets  # the first of the scored rows, on which losses are taken
    first_loss: float  # of the constant start
    rounds: list[Sequence[state.Trees]]  # each has the trees of every member
    effects: dict[int, list[list[Effects]]] = field(default_factory=dict)  # of every member, by the tree count then
    n_trees: int = 0  # grown, by each member
    checked_at: list[int] = field(default_factory=list)  # the tree counts at which `losses` were taken
    losses: list[float] = field(default_factory=list)
    best_trees: int = 0
    best_loss: float = np.inf
    best_metric: float = np.inf
    best_scores: np.ndarray | None = None  # raw
    last_scores: np.ndarray | None = None
    shuffled: tuple[Targets, np.ndarray] | None = None  # random rows and their raw scores, where others were held out
    seconds: float = 0.0  # spent on growing and scoring
    out_of_time: bool = False
    stopped_by: BaseException | None = None  # Ctrl-C, or a lost worker
    is_stand_in: bool = False  # a pilot, kept because the fit ended before anything better was grown

    @property
    def trees_kept(self) -> int:
        if self.plan.stopping.patience is None or not self.losses:
            return self.n_trees
        return min(self.n_trees, round(self.best_trees * self.plan.stopping.overshoot))

    @property
    def effects_kept(self) -> list[list[Effects]]:
        """The latest that the trees kept were grown with."""
        return self.effects.get(max((count for count in self.effects if count <= self.trees_kept), default=0), [])


@dataclass(frozen=True)
class Control:
    """How a fit is run and watched."""

    n_threads: int = 1
    deadline: float = np.inf  # on time.monotonic's clock
    metric: Callable[[Targets, np.ndarray], float] | None = None  # decides in the loss's place; lower is better
    on_check: Callable[[Run], None] = lambda run: None
    on_tree: Callable[[Run], bool] | None = None  # True stops the fit


def boost(plan: FitPlan, backend: Backend, control: Control = Control()) -> Run:
    return grow(plan, backend.start(plan), control)


def grow(plan: FitPlan, members: Members, control: Control) -> Run:
    loop = _Loop(plan, members, control)
    try:
        loop.grow()
    except (KeyboardInterrupt, WorkerLost) as interruption:
        loop.run.stopped_by = interruption
    return loop.run


class _Loop:
    def __init__(self, plan: FitPlan, members: Members, control: Control) -> None:
        self.plan, self.members, self.control, objective = plan, members, control, plan.objective
        self.samplers = [TreeSampler(member, objective.loss) for member in plan.members]
        scored, rows = Targets.join(list(members.scored.values())), np.concatenate(list(members.scored_rows.values()))
        judged = scored[: sum(map(len, list(members.scored.values())[: plan.validation.n_judging]))]
        self.tamed = objective.tamed(judged)
        first_loss = objective.loss.mean(self.tamed, objective.first_scores(judged)) if len(judged) else np.inf
        no_trees = [own.draw(0) for own in self.samplers]
        self.run = Run(plan, members.statistics, scored, rows, judged, first_loss, [no_trees])
        self.last_gain, self.seconds_a_tree = 0, members.cells_a_tree / _CELLS_A_CHECK

    def grow(self) -> None:
        run, stopping, affordable = self.run, self.plan.stopping, max(1, _CELLS_A_CHECK // self.members.cells_a_tree)
        between_checks = 1 if stopping.every_tree else min(affordable, stopping.patience or affordable)
        self._fit_effects(FIRST_SWEEPS)
        self._check()
        while run.n_trees < stopping.max_trees:
            # Columns are drawn by their recent use, which changes more slowly as the fit goes on.
            first, size = run.n_trees, min(max(8, run.n_trees // 8), 64)
            drawn, n_earlier = [sampler.draw(size) for sampler in self.samplers], len(run.rounds)
            while run.n_trees < (end := min(first + size, stopping.max_trees)):
                if not self._grow_until(min(run.n_trees + between_checks, end), drawn, first):
                    self._check()
                    return
                if self._has_settled():
                    return
            for index, sampler in enumerate(self.samplers):
                sampler.learn_from([trees[index] for trees in run.rounds[n_earlier:]])

    def _has_settled(self) -> bool:
        run, stopping = self.run, self.plan.stopping
        if stopping.enough_trees is None or run.n_trees < stopping.enough_trees:
            if stopping.patience is None:
                return False
            return run.n_trees >= max(self.last_gain + stopping.patience, self.last_gain * stopping.overshoot)
        if len(run.losses) < 2:
            return True
        length = (run.checked_at[-1] - run.checked_at[-2]) * self.plan.members[0].settings.learning_rate
        return bool(run.losses[-1] >= run.losses[-2] * np.exp(-_STEEP * length))

    def _grow_until(self, due: int, drawn: list[state.Trees], first: int) -> bool:
        """Grow part of a round that began at `first` trees, up to the next check. Return whether the fit may go on."""
        run, control = self.run, self.control
        one_by_one = control.on_tree is not None or self.plan.objective.loss.derives_in_python
        while run.n_trees < due:
            began = time.monotonic()
            in_time = (control.deadline - began) / (self.seconds_a_tree + 1e-9)
            if (size := int(min(1 if one_by_one else due - run.n_trees, in_time))) < 1:
                run.out_of_time = True
                return False
            part = slice(run.n_trees - first, run.n_trees - first + size)
            run.rounds.append(self.members.grow([state.Trees(*(own[part] for own in trees)) for trees in drawn]))
            run.n_trees += size
            if part.stop == len(drawn[0].depths) and run.n_trees >= 2 * max(run.effects, default=0):
                self._fit_effects(LATER_SWEEPS)  # each time that the trees have doubled
            if run.n_trees == due:
                self._check()
            elif control.on_tree is not None:
                self._score()
            self.seconds_a_tree = (time.monotonic() - began) / size
            run.seconds += self.seconds_a_tree * size
            if control.on_tree is not None and control.on_tree(run):
                return False
        return True

    def _fit_effects(self, n_sweeps: int) -> None:
        if any(member.effects for member in self.plan.members):
            self.run.effects[self.run.n_trees] = self.members.fit_effects(n_sweeps)

    def _score(self) -> np.ndarray:
        each, weights = self.members.scores(), np.array([member.weight for member in self.plan.members])
        folds = [[at for at, own in enumerate(self.plan.members) if own.fold == fold] for fold in self.members.scored]
        means = [np.average([each[at] for at in own], 0, weights[own]) if own[1:] else each[own[0]] for own in folds]
        self.run.last_scores = np.concatenate(means)
        return self.run.last_scores

    def _check(self) -> None:
        """The loss settles ties in the metric, and no metric prefers a constant to trees that lower the loss."""
        run, control = self.run, self.control
        if len(run.judged) and run.n_trees not in run.checked_at[-1:]:
            scores = self._score()
            loss = self.plan.objective.loss.mean(self.tamed, scores[: len(run.judged)])
            metric = 0.0 if control.metric is None else control.metric(run.judged, scores[: len(run.judged)])
            least_gain = 0.0 if self.plan.stopping.every_tree else _SMALL_GAIN * abs(run.first_loss)
            to_beat = run.best_metric if run.best_trees or metric < run.best_metric else metric
            if (metric, loss) < (to_beat, run.best_loss - least_gain):
                self.last_gain = run.n_trees
            if (metric, loss) < (to_beat, run.best_loss) or not run.losses:
                run.best_trees, run.best_metric, run.best_loss, run.best_scores = run.n_trees, metric, loss, scores
            run.checked_at.append(run.n_trees)
            run.losses.append(loss)
        control.on_check(run)
