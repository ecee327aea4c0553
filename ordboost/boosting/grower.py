"""How an oblivious tree is grown: the steps in order, and what each tree of a round may use.

The steps are the same wherever the rows are. `kernels.steps.perform` carries them out on rows in memory.
"""

import numpy as np

from ordboost.boosting.losses import Loss
from ordboost.boosting.plan import MemberPlan
from ordboost.boosting.workspace import cell_size, padded_outputs
from ordboost.kernels import state
from ordboost.kernels.histograms import slot_tasks_at, stripes_at
from ordboost.kernels.state import GROUP, MODELS, MOMENTS, PHASES
from ordboost.kernels.steps import (
    ADVANCE,
    CHOOSE,
    FILL,
    FINISH,
    MERGE,
    ROUTE,
    SAMPLE,
    SCORE,
    SLOPE,
    SOLVE,
    SUM,
    TOTAL,
    TRIALS,
)

_MEMORY = 0.99  # how much of a column's credit outlasts a tree
_LEAST_CHANCE = 0.3  # credit that even an unused column has, as a share of the mean

Step = tuple[int, int]  # what to do, and at which level or trial


def split_steps(depth: int) -> list[Step]:
    steps = []
    for level in range(depth):
        steps += [(ROUTE if level else SAMPLE, level), (FILL, level), (MERGE, level), (SCORE, level), (CHOOSE, level)]
    return [*steps, (SLOPE, 0)]


def leaf_steps(loss: Loss) -> list[Step]:
    trials = range(TRIALS + 1 if loss.searches_line else 1)
    return [*((step, trial) for trial in trials for step in (SUM, TOTAL, SOLVE)), (FINISH, 0), (ADVANCE, 0)]


def schedule(growth: state.Growth, steps: list[Step], trees: range) -> np.ndarray:
    """The steps for each of these trees of the round, with their tasks numbered."""
    drawn, groups, chunks = len(growth.sample.sizes), len(growth.sample.bins), len(growth.rows.chunks)
    tasks = {SAMPLE: drawn, ROUTE: drawn, SCORE: groups, SUM: chunks, TOTAL: MOMENTS + 1, ADVANCE: chunks}

    def n_tasks(step: int, level: int) -> int:
        if step not in (FILL, MERGE):
            return tasks.get(step, 1)
        n_stripes = stripes_at.py_func(level, len(growth.search.sums))
        return groups * slot_tasks_at.py_func(level) * (n_stripes if step == FILL else n_stripes > 1)

    by_tree = np.empty((len(trees), len(steps), 5), np.int64)
    by_tree[:] = [(step, 0, level, n_tasks(step, level), 0) for step, level in steps]
    by_tree[:, :, 1] = np.array(trees)[:, None]
    lines = by_tree.reshape(-1, 5)
    lines[:, 4] = np.cumsum(lines[:, 3])
    lines[:, 3] = lines[:, 4] - lines[:, 3]
    return lines


class TreeSampler:
    """Draws each tree's columns, seed and projection."""

    def __init__(self, member: MemberPlan, loss: Loss) -> None:
        self.n_offered, self.settings, self.loss = np.diff(member.thinned.first), member.settings, loss
        self.n_drawn, self.n_groups, self.rng = member.n_drawn, member.n_groups, np.random.default_rng(member.seed)
        self.uses = np.zeros(member.n_columns)  # recent splits on each column

    def draw(self, n_trees: int) -> state.Trees:
        depth, outputs = self.settings.max_depth, self.loss.n_outputs
        columns, phases = self._columns(n_trees), self.rng.integers(PHASES, size=n_trees)
        sizes = np.add.reduceat(self.n_offered[phases[:, None], columns], np.arange(0, self.n_drawn, GROUP), axis=1)
        entries = np.zeros((n_trees, self.n_groups + 1), np.int64)
        entries[:, 1:] = np.cumsum(sizes // 8 * 8 + 8, axis=1)  # the total comes first, and the scan takes 8 at once
        return state.Trees(
            seeds=self.rng.integers(1 << 62, size=n_trees, dtype=np.uint64),
            phases=phases,
            columns=columns,
            entries=entries,
            directions=self._directions(n_trees),
            depths=np.zeros(n_trees, np.int64),
            splits=np.zeros((n_trees, depth, 4), np.int64),
            gains=np.zeros((n_trees, depth)),
            slope_columns=np.full(n_trees, -1),
            values=np.zeros((n_trees, 1 << depth, outputs), np.float32),
            slopes=np.zeros((n_trees, 1 << depth, outputs), np.float32),
            covers=np.zeros((n_trees, 1 << depth, 2), np.float32),
        )

    def learn_from(self, parts: list[state.Trees]) -> None:
        """Take in a whole round, however it was cut up to be grown."""
        used = np.concatenate([own.splits[np.arange(own.splits.shape[1]) < own.depths[:, None]][:, 0] for own in parts])
        n_trees = sum(len(own.depths) for own in parts)
        self.uses = self.uses * _MEMORY**n_trees + np.bincount(used, minlength=len(self.uses))

    def _columns(self, n_trees: int) -> np.ndarray:
        if self.n_drawn == len(self.uses):
            return np.tile(np.arange(self.n_drawn), (n_trees, 1))
        waits = self.rng.standard_exponential((n_trees, len(self.uses)))  # the first to arrive are a weighted draw
        waits /= self.uses + _LEAST_CHANCE * self.uses.mean() + 1e-3
        return np.sort(np.argpartition(waits, self.n_drawn, axis=1)[:, : self.n_drawn], axis=1)

    def _directions(self, n_trees: int) -> np.ndarray:
        """Random orthogonal directions among the outputs, on which splits are scored."""
        outputs, n_directions = self.loss.n_outputs, cell_size(self.loss) // 8
        directions = np.zeros((n_trees, n_directions, padded_outputs(self.loss), MODELS), np.float32)
        if outputs > 1:
            drawn = self.rng.standard_normal((n_trees, outputs, n_directions))
            if self.loss.is_shift_invariant:
                drawn -= drawn.mean(axis=1, keepdims=True)
            basis = np.linalg.qr(drawn)[0].transpose(0, 2, 1)
            directions[:, : basis.shape[1], :outputs] = basis[..., None] * np.sqrt(outputs)
        return directions.reshape(n_trees, n_directions, padded_outputs(self.loss) * MODELS)
