"""Target statistics over all shards. A row sees the merged sums of earlier spans, and nothing of its own span.

Earlier rows of its own span and shard would not do: where partitions are sorted by target, they give the label away.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordboost.dask.allreduce import AllReduce
from ordboost.features.order import Order
from ordboost.features.statistics import Grids, StatisticTargets
from ordboost.kernels.statistics import add_targets

Tally = tuple[np.ndarray, np.ndarray]  # distinct levels, and the sums of their rows' targets


@dataclass(frozen=True)
class SharedStatisticTargets(StatisticTargets):
    """Every method is a call that all shards make together."""

    workers: AllReduce

    def ordered(self, grids: Grids, codes: np.ndarray, n_levels: int, values: np.ndarray, order: Order) -> np.ndarray:
        spans = [slice(*ends) for ends in itertools.pairwise(order.spans)]
        tallies = self.workers.reduce(
            [_tally(codes[span], values[span], n_levels) for span in spans],
            lambda shards: [_merged(span, n_levels) for span in zip(*shards, strict=True)],
        )
        bins, history = np.empty((len(grids), len(codes)), np.uint8), self.empty_sums(n_levels)
        for span, (levels, sums) in zip(spans, tallies, strict=True):
            bins[:, span] = grids.of_codes(codes[span], history)
            add_targets(levels, sums, history)
        bins[:, order.n_training :] = grids.of_codes(codes[order.n_training :], history)
        return bins

    def renumbered(self, codes: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return renumbered(self.workers, codes, cells)

    def counts(self, codes: np.ndarray, n_levels: int) -> np.ndarray:
        return self.workers.total(super().counts(codes, n_levels))

    def sums(self, codes: np.ndarray, n_levels: int, rows: np.ndarray | None = None) -> np.ndarray:
        return self.workers.total(super().sums(codes, n_levels, rows))


def renumbered(workers: AllReduce, codes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn codes into this shard's distinct `values` into codes into all shards' values. Return both."""
    union = workers.reduce(values, lambda shards: pd.unique(np.concatenate(shards)))
    return pd.Index(union).get_indexer(pd.Index(values)).astype(np.min_scalar_type(len(union))).take(codes), union


def _tally(codes: np.ndarray, targets: np.ndarray, n_levels: int) -> Tally:
    """Only the levels that occur, so that a tally is never longer than its rows."""
    codes, levels = (codes, np.arange(n_levels)) if n_levels <= 4 * len(codes) else pd.factorize(codes)
    sums = np.zeros((len(levels), targets.shape[1]))
    add_targets(codes.astype(np.int32, copy=False), targets, sums)
    met = np.flatnonzero(sums[:, 0])
    return levels.take(met).astype(np.int32), sums.take(met, axis=0).astype(np.float32)


def _merged(tallies: tuple[Tally, ...], n_levels: int) -> Tally:
    levels, sums = map(np.concatenate, zip(*tallies, strict=True))
    return _tally(levels, sums, n_levels)
