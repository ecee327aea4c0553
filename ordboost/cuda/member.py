"""A member's twin on the GPU. It has a stream of its own, so that members with few rows run side by side."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import cuda

from ordboost.boosting.grower import Step, TreeSampler
from ordboost.boosting.member import Member
from ordboost.cuda import steps
from ordboost.cuda.derivatives import measure
from ordboost.cuda.graphs import Graph
from ordboost.cuda.jit import Launch, launch_all
from ordboost.cuda.leaves import TYPICAL_STEPS
from ordboost.cuda.memory import empty, fetch, send, uploaded
from ordboost.cuda.workspace import growth_of
from ordboost.kernels import state
from ordboost.kernels.state import BLOCK, MODELS

BATCH = 16  # trees between two exchanges with the host, which then cost a few hundredths of the time
_MEASURING_BLOCKS = 256  # enough to keep a card busy for the one pass
_LEAST_SIZE = 1e-9  # of a typical derivative: below it, float32 scores hold only rounding


class GpuMember:
    def __init__(self, host: Member) -> None:
        self.host, self.stream = host, cuda.stream()
        self.batch = TreeSampler(host.plan, host.objective.loss).draw(BATCH)  # only its shapes matter
        self.growth = uploaded(growth_of(host, self.batch), self.stream)
        self._scores = host.growth.rows.scores.reshape(self.growth.rows.scores.shape)
        self._graph: Graph | None = None
        self.send_scores()

    def send_scores(self) -> None:
        """Take over the host's scores, and size the sums' steps to their derivatives."""
        rows, n_blocks = self.growth.rows, min(_MEASURING_BLOCKS, -(-len(self.growth.rows.leaves) // BLOCK))
        send(self._scores, rows.scores, self.stream)
        send(np.ones(2, np.float32), rows.steps, self.stream)
        sizes = empty((2, n_blocks * BLOCK), np.float64)
        measuring = Launch(measure, (n_blocks,), BLOCK, (sizes,))
        launch_all([*steps.after_new_scores(self.growth), measuring], self.stream, self.growth)
        fetch(sizes, measured := np.empty(sizes.shape), self.stream)
        typical = measured.sum(axis=1) / (len(rows.leaves) * rows.n_outputs * MODELS)
        send((TYPICAL_STEPS / np.maximum(typical, _LEAST_SIZE)).astype(np.float32), rows.steps, self.stream)

    def fetch_scores(self, first_row: int = 0) -> None:
        fetch(self.growth.rows.scores[first_row:], self._scores[first_row:], self.stream)

    def send_trees(self, trees: state.Trees) -> None:
        for own, staged, remote in zip(trees, self.batch, self.growth.trees, strict=True):
            staged[: len(own)] = own
            send(staged, remote, self.stream)
        send(np.full(1, -1), self.growth.current, self.stream)

    def fetch_trees(self, trees: state.Trees) -> None:
        for field in state.Trees._fields[state.Trees._fields.index("depths") :]:
            own, staged = getattr(trees, field), getattr(self.batch, field)
            fetch(getattr(self.growth.trees, field), staged, self.stream)
            own[:] = staged[: len(own)]

    def launcher(self, own_steps: list[Step]) -> Callable[[], None]:
        """A function that opens the next tree, and launches these steps for it."""
        is_constrained = self.host.growth.search.constrained
        launches = [launch for step in own_steps for launch in steps.launches(self.growth, step, is_constrained)]
        return partial(launch_all, [steps.opening(self.growth), *launches], self.stream, self.growth)

    def grow_tree(self) -> None:
        """Return without waiting for the GPU."""
        if self._graph is None:
            launch = self.launcher(self.host.steps)
            launch()  # which loads the kernels, as a recording could not
            self._graph = Graph(launch, self.stream)
        else:
            self._graph()
