"""A member's twin on the GPU. It has a stream of its own, so that members with few rows run side by side."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numba import cuda

from ordboost.boosting.grower import Step, TreeSampler
from ordboost.boosting.member import Member
from ordboost.cuda import steps
from ordboost.cuda.derivatives import measure
from ordboost.cuda.leaves import TYPICAL_STEPS
from ordboost.cuda.memory import empty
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
        self.growth = growth_of(host, self.batch)
        self._scores = host.growth.rows.scores.reshape(self.growth.rows.scores.shape)
        self._grow_tree: Callable[[], None] | None = None
        self.send_scores()

    def send_scores(self) -> None:
        """Take over the host's scores, and size the sums' steps to their derivatives."""
        rows, n_blocks = self.growth.rows, min(_MEASURING_BLOCKS, -(-len(self.growth.rows.leaves) // BLOCK))
        rows.scores.copy_to_device(self._scores, self.stream)
        rows.steps.copy_to_device(np.ones(2, np.float32), self.stream)
        sizes = empty((2, n_blocks * BLOCK), np.float64)
        _launch(self.growth, self.stream, steps.after_new_scores(self.growth))
        _launch(self.growth, self.stream, [steps.Launch(measure, (n_blocks,), BLOCK, (sizes,))])
        self.stream.synchronize()
        typical = sizes.copy_to_host().sum(axis=1) / (len(rows.leaves) * rows.n_outputs * MODELS)
        rows.steps.copy_to_device((TYPICAL_STEPS / np.maximum(typical, _LEAST_SIZE)).astype(np.float32), self.stream)

    def fetch_scores(self, first_row: int = 0) -> None:
        self.growth.rows.scores[first_row:].copy_to_host(self._scores[first_row:], self.stream)
        self.stream.synchronize()

    def send_trees(self, trees: state.Trees) -> None:
        for own, staged, remote in zip(trees, self.batch, self.growth.trees, strict=True):
            staged[: len(own)] = own
            if staged.size:
                remote.copy_to_device(staged, self.stream)
        self.growth.current.copy_to_device(np.full(1, -1), self.stream)

    def fetch_trees(self, trees: state.Trees) -> None:
        for field in state.Trees._fields[state.Trees._fields.index("depths") :]:
            own, staged = getattr(trees, field), getattr(self.batch, field)
            getattr(self.growth.trees, field).copy_to_host(staged, self.stream)
            self.stream.synchronize()
            own[:] = staged[: len(own)]

    def launcher(self, own_steps: list[Step]) -> Callable[[], None]:
        """A function that opens the next tree, and launches these steps for it."""
        is_constrained = self.host.growth.search.constrained
        launches = [launch for step in own_steps for launch in steps.launches(self.growth, step, is_constrained)]
        return partial(_launch, self.growth, self.stream, [steps.opening(self.growth), *launches])

    def grow_tree(self) -> None:
        """Return without waiting for the GPU."""
        if self._grow_tree is not None:
            return self._grow_tree()
        self._grow_tree = self.launcher(self.host.steps)
        self._grow_tree()  # which loads the kernels, as a recording could not
        if not cuda.config.ENABLE_CUDASIM:
            from ordboost.cuda.graphs import Graph

            self._grow_tree = Graph(self._grow_tree, self.stream)
        return None


def _launch(growth: Any, stream: Any, launches: Iterable[steps.Launch]) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # Numba takes every small grid for a mistake
        for kernel, grid, threads, arguments in launches:
            kernel[grid, threads, stream](growth, *arguments)
