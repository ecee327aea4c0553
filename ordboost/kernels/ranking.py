"""LambdaMART's gradients: a logistic loss on each pair of a group, weighted by what swapping it does to NDCG."""

import numpy as np

from ordboost.kernels.jit import kernel, routine

TOP = 32  # a pair counts when one of its rows ranks this high, so the work grows with a group's size, not its square


@routine
def _sort_by_score(order: np.ndarray, scores: np.ndarray) -> None:
    """Shell sort, best first. It needs no memory."""
    gap = 1
    while gap < len(order) // 30:
        gap = 3 * gap + 1
    while gap:
        for place in range(gap, len(order)):
            row = order[place]
            while place >= gap and scores[order[place - gap]] < scores[row]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = row
        gap //= 3


@kernel
def lambda_gradients(
    starts: np.ndarray,
    gains: np.ndarray,
    scores: np.ndarray,
    discounts: np.ndarray,
    order: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the rows' descent directions and hessians to `out`, (2, rows).

    `gains` are divided by their group's ideal DCG. `order` lists each group's rows in the group's own range, and is
    left sorted. `work` is (4, largest group).
    """
    for group in range(len(starts) - 1):
        ranked = order[starts[group] : starts[group + 1]]
        _sort_by_score(ranked, scores)
        size = len(ranked)
        own_gains, odds, pulls, curves = work[0, :size], work[1, :size], work[2, :size], work[3, :size]
        for rank in range(size):
            own_gains[rank], pulls[rank], curves[rank] = gains[ranked[rank]], 0, 0
            odds[rank] = np.exp(max(scores[ranked[rank]] - scores[ranked[0]], -30.0))
        total = 0.0
        for upper in range(min(size, TOP)):
            gain, discount, own_odds, all_pulls, all_curves = own_gains[upper], discounts[upper], odds[upper], 0.0, 0.0
            for lower in range(np.uint64(upper + 1), np.uint64(size)):
                swap = (gain - own_gains[lower]) * (discount - discounts[lower])
                behind = odds[lower] / (own_odds + odds[lower])
                pull, curve = abs(swap) * behind + min(swap, 0.0), abs(swap) * behind * (1 - behind)
                pulls[lower] -= pull
                curves[lower] += curve
                all_pulls, all_curves, total = all_pulls + pull, all_curves + curve, total + 2 * abs(pull)
            pulls[upper] += all_pulls
            curves[upper] += all_curves
        scale = np.log2(1 + total) / total if total > 0 else 0.0  # so that no badly ranked group drowns the rest
        for rank in range(size):
            out[0, ranked[rank]], out[1, ranked[rank]] = pulls[rank] * scale, curves[rank] * scale
