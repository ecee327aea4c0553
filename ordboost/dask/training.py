"""The client's part of a fit: the usual loop and assembly, over members whose rows are on the workers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ordboost.boosting.custom import CustomLoss, custom_loss
from ordboost.boosting.loop import Control, boost
from ordboost.boosting.member import AnyMember, Job
from ordboost.boosting.training import Fitted, finished_model
from ordboost.dask.cluster import Crew
from ordboost.dask.shard import Round, Shard, Start
from ordboost.dask.steering import Brief, extended
from ordboost.estimators.task import Task
from ordboost.kernels import state


class ClusterFit:
    """The task's problem has the sample's targets as its learning rows, and then those of the judged rows."""

    def __init__(self, crew: Crew, brief: Brief) -> None:
        self.crew, self.brief = crew, brief
        starts: list[Start] = crew.call(Shard.start, brief)
        assert starts[0].shared is not None
        terms, self.plan, self.ingredients = starts[0].shared
        self.task = _with_held_out(terms.task, starts)
        self.n_rows = sum(start.n_rows for start in starts)
        self.cells_a_tree = max(start.cells_a_tree for start in starts)
        firsts = np.cumsum([terms.task.problem.n_learning, *(len(start.held_out.targets) for start in starts)])
        judged = zip(
            *([first + rows for rows in s.judged] for first, s in zip(firsts, starts, strict=False)), strict=True
        )
        self.members = [RemoteMember(self, index, np.concatenate(rows)) for index, rows in enumerate(judged)]
        self.last: list[Round] = []
        self.grow(0)
        self._before_trees = self.last

    def grow(self, n_trees: int) -> None:
        self.last = self.crew.call(Shard.grow, [member.planner.plan(n_trees) for member in self.members])

    def train(self, control: Control) -> Fitted:
        run = boost(self.members, self.plan.settings, control)
        model = finished_model(self.plan.table, self.task.problem, run)
        model.info["traffic"] = self._traffic(run.n_trees)
        return Fitted(model, run, self.plan.table)

    def _traffic(self, n_trees: int) -> dict[str, float]:
        """What passed between the last worker and its parent. A tree here is one of every member."""
        before, after = self._before_trees[-1].traffic, self.last[-1].traffic
        return {
            "workers": len(self.last),
            "setup_bytes": before.n_bytes,
            "setup_round_trips": before.round_trips,
            "bytes_per_tree": (after.n_bytes - before.n_bytes) / max(n_trees, 1),
            "round_trips_per_tree": (after.round_trips - before.round_trips) / max(n_trees, 1),
        }


def _with_held_out(task: Task, starts: Sequence[Start]) -> Task:
    problem = replace(extended(task.problem, [start.held_out for start in starts]), times=None, groups=None)
    if isinstance(loss := problem.loss, CustomLoss):  # it keeps each row's start
        problem = replace(problem, loss=custom_loss(loss.function, replace(problem, loss=loss.usual)))
    return replace(task, problem=problem)


class RemoteMember(AnyMember):
    """The members grow together, so the first one's job does the work of all."""

    def __init__(self, fit: ClusterFit, index: int, judged_rows: np.ndarray) -> None:
        super().__init__(fit.task.problem, fit.ingredients, fit.plan.settings, fit.plan.seed + index)
        self.fit, self.index, self.judged_rows = fit, index, judged_rows

    @property
    def cells_a_tree(self) -> int:
        return self.fit.cells_a_tree

    def growing_jobs(self, n_trees: int, n_threads: int) -> list[Job]:
        return [] if self.index else [lambda: self.fit.grow(n_trees)]

    def abort(self) -> None:
        self.fit.crew.called_off.set()

    def keep_round(self) -> None:
        grown: list[state.Trees] | None = self.fit.last[0].trees
        assert grown is not None
        self.rounds.append(grown[self.index])
        self.planner.learn_from(grown[self.index])

    def judged_scores(self) -> np.ndarray:
        return np.concatenate([shard.scores[self.index] for shard in self.fit.last])
