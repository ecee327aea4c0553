"""Count the pairs of rows whose events are predicted in the right order."""

import numpy as np

from ordboost.kernels.jit import inlined, kernel


@inlined
def _below(tree: np.ndarray, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank &= rank - 1
    return total


@kernel
def count_pairs(times: np.ndarray, ranks: np.ndarray, weights: np.ndarray, tree: np.ndarray) -> tuple[float, float]:
    """The weight of the right pairs, with ties as half, and of all comparable pairs.

    Rows come latest first, and censored times are negative. `tree`, a Fenwick tree that starts at zero, holds the
    later rows' weights by the rank of their predictions.
    """
    right, comparable, n_later, later = 0.0, 0.0, 0, 0.0
    for row in range(len(times)):
        while times[n_later] != times[row]:
            place = ranks[n_later] + 1
            while place < len(tree):
                tree[place] += weights[n_later]
                place += place & -place
            later += weights[n_later]
            n_later += 1
        if times[row] > 0:
            right += weights[row] * (later - (_below(tree, ranks[row]) + _below(tree, ranks[row] + 1)) / 2)
            comparable += weights[row] * later
    return right, comparable
