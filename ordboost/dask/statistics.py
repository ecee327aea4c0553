"""Target statistics over all shards. A row sees the merged sums of earlier blocks, and nothing of its own block.

Earlier rows of its own block and shard would not do: where partitions are sorted by target, they give the label away.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordboost.dask.order import SharedOrder
from ordboost.dask.team import Team
from ordboost.features.order import Order
from ordboost.features.statistics import Measures, Signal
from ordboost.kernels.statistics import add_targets

Tally = tuple[np.ndarray, np.ndarray]  # distinct levels, and the sums of their rows' targets


@dataclass(frozen=True)
class SharedSignal(Signal):
    """Every method is a call that all shards make together."""

    team: Team

    def ordered(
        self, measures: Measures, codes: np.ndarray, n_levels: int, targets: np.ndarray, order: Order
    ) -> np.ndarray:
        assert isinstance(order, SharedOrder)
        blocks = [slice(*ends) for ends in itertools.pairwise(order.edges.tolist())]
        tallies = self.team.agree(
            [_tally(codes[block], targets[block], n_levels) for block in blocks],
            lambda shards: [_merged(block, n_levels) for block in zip(*shards, strict=True)],
        )
        bins, history = np.empty((len(measures), len(codes)), np.uint8), self.empty_sums(n_levels)
        for block, (levels, sums) in zip(blocks, tallies, strict=True):
            bins[:, block] = measures.of_codes(codes[block], history)
            add_targets(levels, sums, history)
        bins[:, order.n_training :] = measures.of_codes(codes[order.n_training :], history)
        return bins

    def agreed(self, codes: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return renumbered(self.team, codes, cells)

    def counts(self, codes: np.ndarray, n_levels: int) -> np.ndarray:
        return self.team.total(super().counts(codes, n_levels))

    def sums(self, codes: np.ndarray, n_levels: int, rows: np.ndarray | None = None) -> np.ndarray:
        return self.team.total(super().sums(codes, n_levels, rows))


def renumbered(team: Team, codes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn codes into this shard's distinct `values` into codes into all shards' values. Return both."""
    union = team.agree(values, lambda shards: pd.unique(np.concatenate(shards)))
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
