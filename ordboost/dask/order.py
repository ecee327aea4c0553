"""The order of rows that are spread over shards: a block is a share of every shard, whatever the partitions hold."""

from dataclasses import dataclass, replace

import numpy as np

from ordboost.boosting.folds import BODY_SHARES, fold_count
from ordboost.dask.team import Team
from ordboost.features.order import Order

BLOCKS = 64  # block b ends at the share ((b + 1) / BLOCKS)^2: the earliest, with the least history, are the smallest


@dataclass(frozen=True)
class SharedOrder(Order):
    edges: np.ndarray  # the place where each block starts on this shard, then the end of the training rows

    def of_items(self, starts: np.ndarray) -> Order:
        items = super().of_items(starts)
        assert isinstance(items, SharedOrder)
        return replace(items, edges=starts[self.edges])


@dataclass(frozen=True)
class Dealer:
    """Gives each learning row of a shard a position in [0, 1). Rows that must share a block get the same one."""

    n_rows: int
    times: np.ndarray | None = None  # the share of all rows that are earlier
    groups: np.ndarray | None = None  # numbered alike on all shards
    n_groups: int = 0

    def positions(self, seed: int, draw: int, rank: int) -> np.ndarray:
        if self.times is not None:
            return self.times
        if self.groups is not None:
            return (np.random.default_rng([seed, draw]).permutation(self.n_groups) / self.n_groups)[self.groups]
        return np.random.default_rng([seed, draw, rank]).random(self.n_rows, np.float32)

    def judged(self, team: Team, order: Order) -> np.ndarray | slice:
        """What `folds.judged_places` gives, where a group's rows may be on any shard."""
        if self.times is None or self.groups is None:
            return slice(None)
        met = team.total(np.bincount(self.groups[order.rows[: order.n_training]], minlength=self.n_groups))
        new = np.flatnonzero(met[self.groups[order.validation_rows]] == 0)
        return new if team.total(np.array(len(new))) else slice(None)


def shared_orders(
    team: Team, dealer: Dealer, n_evaluated: int, n_members: int, hold_out: bool, seed: int
) -> list[SharedOrder]:
    """Order this shard's learning rows for each member. A held-out fold comes last, or else the eval_set's rows."""
    n_folds = fold_count(int(team.total(np.array(dealer.n_rows))), n_members)
    dealt = dealer.positions(seed, 0, team.rank)
    orders = []
    for member in range(n_members):
        blocks = (np.sqrt(dealer.positions(seed, 1 + member, team.rank)) * BLOCKS).astype(np.uint8)
        blocks = np.minimum(blocks, BLOCKS - 1)  # a root may round up to 1
        if hold_out:
            held = _latest(team, dealt, n_folds) if dealer.times is not None else _fold(dealt, member, n_folds)
            if team.total(np.array(np.count_nonzero(~held))):
                blocks[held] = BLOCKS
        orders.append(_order(team, np.append(blocks, np.full(n_evaluated, BLOCKS, np.uint8))))
    return orders


def _fold(dealt: np.ndarray, member: int, n_folds: int) -> np.ndarray:
    return (dealt >= member / n_folds) & (dealt < (member + 1) / n_folds)


def _latest(team: Team, times: np.ndarray, n_folds: int) -> np.ndarray:
    """The last fold's worth of rows, or the last moment where that holds more."""
    return times >= min(1 - 1 / n_folds, team.agree(times.max(initial=0), max))


def _order(team: Team, blocks: np.ndarray) -> SharedOrder:
    sizes = np.bincount(blocks, minlength=BLOCKS + 1)[:BLOCKS]
    edges, all_edges = (np.append(0, np.cumsum(own)) for own in (sizes, team.total(sizes)))
    shares = all_edges / all_edges[-1]
    inner = np.where((shares > 0) & (shares < 1), shares, np.inf)
    first, second = (np.abs(inner - share).argmin() if np.isfinite(inner).any() else BLOCKS for share in BODY_SHARES)
    opens_block = np.zeros(len(blocks) + 1, np.bool_)
    opens_block[edges] = True
    rows = np.argsort(blocks, kind="stable")
    return SharedOrder(rows, opens_block[:-1], (int(edges[first]), int(edges[second]), int(edges[-1])), edges)
