"""The grower's steps on a shard. Steps on rows run everywhere; the root alone chooses splits and leaf values."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from ordboost.boosting.grower import Step
from ordboost.boosting.local import LocalMembers
from ordboost.dask.allreduce import AllReduce
from ordboost.kernels import state
from ordboost.kernels.steps import CHOOSE, FINISH, SCORE, SLOPE, SOLVE

_ON_THE_ROOT = (SCORE, CHOOSE, SLOPE, SOLVE, FINISH)
_PLACES_A_STRIPE = 500_000  # few enough to be summed in float32


class Grower:
    """Grows all members in step, so that one round trip serves a level of each."""

    def __init__(self, workers: AllReduce, local: LocalMembers) -> None:
        self.workers, self.local, self.members = workers, local, local.members
        longest = max((member.steps for member in self.members), key=len)
        runs = itertools.groupby(longest, lambda step: step[0] in _ON_THE_ROOT)
        self.phases = [(on_root, list(steps)) for on_root, steps in runs]
        for member in self.members:
            member.growth = _on_a_worker(member.growth, -(-local.n_threads // len(self.members)))

    def grow(self, rounds: Sequence[state.Trees]) -> None:
        """Grow a round. The root's `rounds` become the trees."""
        for member, trees in zip(self.members, rounds, strict=True):
            member.start_round(trees)
        for tree in range(len(rounds[0].depths)):
            for on_root, steps in self.phases:
                if on_root:
                    self._decide_together(steps, tree)
                else:
                    self._perform(steps, tree)

    def _perform(self, steps: list[Step], tree: int) -> None:
        own_steps = [[step for step in steps if step in member.steps] for member in self.members]
        self.local.perform(own_steps, range(tree, tree + 1), can_abort=False)

    def _decide_together(self, steps: list[Step], tree: int) -> None:
        growths = [member.growth for member in self.members]
        evidence = [sums for growth in growths for sums in _evidence(growth, steps[0], tree)]
        outcomes = [array for growth in growths for array in _outcomes(growth, steps[0], tree)]
        self.workers.sum_and_decide(evidence, partial(self._perform, steps, tree), outcomes)


def _evidence(growth: state.Growth, step: Step, tree: int) -> list[np.ndarray]:
    """Views of the sums that a step reads: the leaves', or the new slots'."""
    if step[0] == SOLVE:
        return [
            growth.leaves.sums[: state.MOMENTS if growth.trees.slope_columns[tree] >= 0 else 2],
            growth.leaves.covers,
        ]
    level = step[1]
    has_ended = growth.trees.depths[tree] < level or level == growth.trees.splits.shape[1]
    if has_ended:  # Dask cannot send an empty view
        return [np.zeros(1)]
    size = growth.trees.entries[tree, -1] * len(growth.sample.lanes)
    return [growth.search.sums[0, (1 << level) >> 1 : 1 << level, :size]]


def _outcomes(growth: state.Growth, step: Step, tree: int) -> list[np.ndarray]:
    """Views of what the root's steps write and the rows' steps then read."""
    if step[0] == SOLVE:
        return [growth.leaves.values, growth.leaves.slopes]
    trees, own = growth.trees, slice(tree, tree + 1)
    return [trees.depths[own], trees.splits[own], trees.slope_columns[own], growth.search.inside_is_smaller]


def _on_a_worker(growth: state.Growth, n_threads: int) -> state.Growth:
    """Each stripe costs a merge. A local fit cuts many to suit any number of threads, but a worker knows its own."""
    sample, search = growth.sample, growth.search
    wanted = max(1, len(sample.rows) // _PLACES_A_STRIPE, 4 * (n_threads - 1) // max(len(sample.bins), 1))
    return growth._replace(search=search._replace(sums=search.sums[:wanted], is_partial=True))
