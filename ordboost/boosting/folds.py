"""Each member's order of the rows, the rows that it holds out, and those that it is scored on.

One rule serves a whole table and a worker's shard of one: only the sizes of blocks are added up over the workers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ordboost.boosting.plan import Blocks, FitPlan, Validation
from ordboost.dataset.targets import Targets, Total, unchanged
from ordboost.features.order import Order
from ordboost.threads import run_all

BODY_SHARES = (0.45, 0.72)  # of the training rows
_ROWS_A_PACK, _MOST_PACKS = 1 << 17, 128  # a pack stays in the cache, and more would be dealt out in crumbs
_FEWEST_SCORED = 500  # of new groups: on fewer rows, the loss is too noisy to stop by


class Fold(NamedTuple):
    order: Order
    scored: np.ndarray | slice  # places among the order's validation rows

    @property
    def scored_rows(self) -> np.ndarray:
        return self.order.rows[self.order.n_training :][self.scored]


class _Sorted(NamedTuple):
    rows: np.ndarray
    blocks: np.ndarray | None  # each row's, ascending; None where every row is one

    def part(self, *pieces: slice) -> _Sorted:
        rows, blocks = (None if own is None else np.concatenate([own[piece] for piece in pieces]) for own in self)
        return _Sorted(np.asarray(rows), blocks)

    def opens_block(self) -> np.ndarray:
        return np.ones(len(self.rows), np.bool_) if self.blocks is None else np.diff(self.blocks, prepend=-1) != 0


@dataclass(frozen=True)
class Splitter:
    """The first `n_learning` rows are ordered. Any others are an eval_set's, and come last."""

    targets: Targets
    n_learning: int
    rng: np.random.Generator
    shared_rng: np.random.Generator  # orders groups, and gives the same numbers on every worker
    total: Total = unchanged
    lots: np.ndarray | None = None  # random groups, which stand in for single rows on a cluster
    span_shares: Sequence[float] = ()
    n_threads: int = 1

    def folds(self, plan: FitPlan) -> list[Fold]:
        rows, validation = np.arange(self.n_learning, dtype=np.int32), plan.validation
        n_evaluated = len(self.targets) - len(rows) if validation.hold_out == "eval_set" else 0
        evaluated = _Sorted(np.arange(len(rows), len(rows) + n_evaluated, dtype=np.int32), None)
        by = plan.members[0].order_by if validation.hold_out in ("eval_set", "nothing") else validation.hold_out
        dealt, folds = self._sorted(rows, by), list[Fold]()
        for member in plan.members:
            start, stop = self._held_out(dealt, validation, member.fold)
            training = dealt.part(slice(start), slice(stop, None))
            if folds or member.order_by != by:
                training = self._sorted(training.rows, member.order_by)
            parts = (training, dealt.part(slice(start, stop)), evaluated)
            cuts = self._cuts(training, (*BODY_SHARES, 1, *self.span_shares))
            opens_block = np.concatenate([part.opens_block() for part in parts])
            order = Order(np.concatenate([part.rows for part in parts]), opens_block, cuts[:3], cuts[3:])
            folds.append(Fold(order, self._new_groups(order) if validation.scored == "new groups" else slice(None)))
        return folds

    def _held_out(self, dealt: _Sorted, validation: Validation, fold: int) -> tuple[int, ...]:
        if validation.hold_out in ("eval_set", "nothing"):
            return 0, 0
        shares = [edge / validation.n_folds for edge in (fold, fold + 1)]
        start, stop = self._cuts(dealt, [1 - shares[1], 1 - shares[0]] if validation.hold_out == "time" else shares)
        return (start, stop) if self.total(np.array([len(dealt.rows) - stop + start])).any() else (0, 0)

    def _sorted(self, rows: np.ndarray, by: Blocks) -> _Sorted:
        rows, blocks = _shuffled(rows, self.rng, self.n_threads), None
        if (groups := self.lots if by == "rows" else self.targets.groups) is not None:
            blocks = self.shared_rng.permutation(len(self.total(np.bincount(groups[rows]))))[groups[rows]]
            rows, blocks = _by_block(rows, blocks)
        if by == "time":  # within a timestamp, a group's rows still stand together
            assert self.targets.times is not None
            rows, blocks = _by_block(rows, self.targets.times[rows])
        return _Sorted(rows, blocks)

    def _cuts(self, rows: _Sorted, shares: Sequence[float]) -> tuple[int, ...]:
        """The edge of a block that is nearest to each share of the rows, and is not an end unless it must be."""
        n_rows = len(rows.rows)
        if rows.blocks is None:
            inner = [max(1, min(round(share * n_rows), n_rows - 1)) for share in shares]
        else:
            sizes = self.total(np.bincount(rows.blocks))
            later = np.flatnonzero(sizes)[1:]
            edges, wanted = (np.cumsum(sizes) - sizes)[later], np.round(np.multiply(shares, sizes.sum()))
            nearest = [later[np.abs(edges - own).argmin()] if len(later) else len(sizes) for own in wanted]
            inner = rows.blocks.searchsorted(nearest).tolist()
        return tuple(int(share) * n_rows if share in (0, 1) else cut for share, cut in zip(shares, inner, strict=True))

    def _new_groups(self, order: Order) -> np.ndarray | slice:
        """The validation rows of groups that training has not met; or all, if those are too few."""
        assert self.targets.groups is not None
        training, held_out = np.split(self.targets.groups[order.rows], [order.n_training])
        new = np.flatnonzero(self.total(np.bincount(training, minlength=held_out.max(initial=0) + 1))[held_out] == 0)
        n_new, n_all = self.total(np.array([len(new), len(held_out)]))
        return new if n_new >= max(n_all / 4, min(_FEWEST_SCORED, n_all)) else slice(None)


def _shuffled(rows: np.ndarray, rng: np.random.Generator, n_threads: int) -> np.ndarray:
    """A long table is shuffled in packs, which are dealt out evenly to as many hands. Each hand is shuffled again."""
    if (n_packs := min(len(rows) // _ROWS_A_PACK, _MOST_PACKS)) < 2:
        return rng.permutation(rows)
    packs, rngs = np.array_split(rows, n_packs), rng.spawn(n_packs)
    dealt = run_all(lambda at: np.array_split(rngs[at].permutation(packs[at]), n_packs), range(n_packs), n_threads)

    def hand(at: int) -> np.ndarray:
        return rngs[at].permutation(np.concatenate([pack[at] for pack in dealt]))

    return np.concatenate(run_all(hand, range(n_packs), n_threads))


def _by_block(rows: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.argsort(blocks, kind="stable")
    return rows[places], blocks[places]


def local_folds(plan: FitPlan, targets: Targets, n_learning: int, n_threads: int = 1) -> list[Fold]:
    rng = np.random.default_rng(plan.seed)
    return Splitter(targets, n_learning, rng, rng, n_threads=n_threads).folds(plan)
