"""The back end for a GPU. The rows are read, planned for and encoded as for the local one, and then sent over."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import cuda

from ordboost.boosting.effects import Effects
from ordboost.boosting.local import LocalMembers
from ordboost.cuda import statistics
from ordboost.cuda.jit import Launch, for_each, launch_all
from ordboost.cuda.member import BATCH, GpuMember
from ordboost.cuda.memory import empty, fetch, uploaded
from ordboost.features.order import Order
from ordboost.features.statistics import Grids, StatisticTargets
from ordboost.frames.lazy import lazy
from ordboost.kernels import state

_SPEED_UP = 32  # about what a card gains on one core, so that checks still come about once a second
_MOST_STRIP_SUMS = 1 << 26  # 512 MB


class GpuStatisticTargets(StatisticTargets):
    def ordered(self, grids: Grids, codes: np.ndarray, n_levels: int, values: np.ndarray, order: Order) -> np.ndarray:
        """A strip's rows and the strips are both passed one by one, so there are about as many of each."""
        size = n_levels * values.shape[1]
        edges = _strip_edges(order, max(1, min(4 * int(len(codes) ** 0.5), _MOST_STRIP_SUMS // size)))
        n_strips, stream, bins = len(edges) - 1, cuda.stream(), np.empty((len(grids), len(codes)), np.uint8)
        sums, remote_bins = empty((n_strips * size,), np.float64), empty(bins.shape, bins.dtype)
        strips = *uploaded((edges, codes, values), stream), order.n_training, sums.reshape(n_strips, n_levels, -1)
        tables = uploaded((order.opens_block, grids.priors, grids.bins), stream)
        launches = [
            for_each(statistics.clear_strips, sums.size, (), sums),
            Launch(statistics.sum_strips, (n_strips,), 1, strips),
            for_each(statistics.sum_earlier_strips, size, (), sums.reshape(n_strips, size)),
            Launch(statistics.bin_strips, (n_strips,), 1, (*strips, *tables, remote_bins)),
        ]
        launch_all(launches, stream)
        fetch(remote_bins, bins, stream)
        return bins


def _strip_edges(order: Order, n_strips: int) -> np.ndarray:
    """Each moves on to the start of a block."""
    edges = np.linspace(0, len(order.rows), n_strips + 1).astype(np.int64)
    if not order.opens_block.all():
        starts = np.append(np.flatnonzero(order.opens_block), len(order.rows))
        edges = starts[starts.searchsorted(edges)]
    return np.unique(np.append(0, edges))


class GpuMembers(LocalMembers):
    """The members on the host keep the plan and the level effects. Their scores are fetched when they are needed."""

    averaging = GpuStatisticTargets

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.cells_a_tree = self.cells_a_tree // _SPEED_UP + 1

    @lazy
    def on_gpu(self) -> list[GpuMember]:
        """Made at first use, when the columns are filled and a warm start has set its scores."""
        return list(map(GpuMember, self.members))

    def grow(self, rounds: Sequence[state.Trees]) -> Sequence[state.Trees]:
        for first in range(0, len(rounds[0].depths), BATCH):
            batches = [state.Trees(*(own[first : first + BATCH] for own in trees)) for trees in rounds]
            for member, trees in zip(self.on_gpu, batches, strict=True):
                member.send_trees(trees)
            for _, member in itertools.product(batches[0].depths, self.on_gpu):
                member.grow_tree()
            for member, trees in zip(self.on_gpu, batches, strict=True):
                member.fetch_trees(trees)
        return rounds

    def fit_effects(self, n_sweeps: int) -> list[list[Effects]]:
        for member in self.on_gpu:
            member.fetch_scores()
        effects = super().fit_effects(n_sweeps)
        for member in self.on_gpu:
            member.send_scores()
        return effects

    def scores(self) -> list[np.ndarray]:
        for member in self.on_gpu:
            member.fetch_scores(member.host.order.n_training)
        return super().scores()
