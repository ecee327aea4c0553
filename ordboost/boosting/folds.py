"""Each member's order of the rows, and the rows that it holds out."""

import numpy as np

from ordboost.boosting.problem import Problem
from ordboost.features.order import Order

BODY_SHARES = (0.45, 0.72)  # of the training rows


def fold_count(n_rows: int, n_members: int) -> int:
    """A member holds out one fold: a fifth of a small table, and less of a large one."""
    return max(n_members, 5, min(n_rows // 10_000, 10), n_rows // 100_000)


def member_orders(problem: Problem, n_members: int, hold_out: bool, rng: np.random.Generator) -> list[Order]:
    """Order the learning rows. With `hold_out` a fold comes last; otherwise any eval_set does."""
    rows = np.arange(problem.n_learning, dtype=np.int32)
    n_folds = fold_count(len(rows), n_members)
    dealt = _shuffled(problem, rows, rng)
    dealt_opens = _opens_block(problem, dealt)
    orders = []
    for member in range(n_members):
        if problem.times is not None:  # the latest rows
            start, stop = _cut(dealt_opens, 1 - 1 / n_folds), len(rows)
        else:
            start, stop = (_cut(dealt_opens, fold / n_folds) for fold in (member, member + 1))
        if not hold_out or stop - start == len(rows):
            start = stop = 0
        training = np.concatenate([dealt[:start], dealt[stop:]])
        if member:
            training = _shuffled(problem, training, rng)
        evaluated = np.arange(0 if hold_out else problem.n_learning, 0 if hold_out else len(problem), dtype=rows.dtype)
        parts = (training, dealt[start:stop], evaluated)
        opens = [_opens_block(problem, part, by_time=part is not evaluated) for part in parts]
        first, second = (_cut(opens[0], share) for share in BODY_SHARES)
        orders.append(Order(np.concatenate(parts), np.concatenate(opens), (first, second, len(training))))
    return orders


def judged_places(problem: Problem, order: Order) -> np.ndarray | slice:
    """The validation rows that count. Cut by time, those of groups that training has met do not, unless all are."""
    if problem.times is None or problem.groups is None or len(problem) > problem.n_learning:
        return slice(None)
    new = ~np.isin(problem.groups[order.validation_rows], problem.groups[order.rows[: order.n_training]])
    return np.flatnonzero(new) if new.any() else slice(None)


def _shuffled(problem: Problem, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = rng.permutation(rows)
    if problem.groups is not None:
        groups = problem.groups[rows]
        rows = rows[np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")]
    if problem.times is not None:
        rows = rows[np.argsort(problem.times[rows], kind="stable")]
    return rows


def _opens_block(problem: Problem, rows: np.ndarray, by_time: bool = True) -> np.ndarray:
    """A block is one timestamp, else one group, else one row."""
    opens = np.ones(len(rows), np.bool_)
    labels = problem.times if by_time and problem.times is not None else problem.groups
    if labels is not None:
        opens[1:] = np.diff(labels[rows]) != 0
    return opens


def _cut(opens_block: np.ndarray, share: float) -> int:
    """The edge of a block that is nearest to this share of the rows, and is not an end unless it must be."""
    wanted = round(share * len(opens_block))
    if share in (0, 1) or (0 < wanted < len(opens_block) and opens_block[wanted]):
        return wanted
    edges = np.flatnonzero(opens_block)[1:]
    return int(edges[np.abs(edges - wanted).argmin()]) if len(edges) else len(opens_block)
