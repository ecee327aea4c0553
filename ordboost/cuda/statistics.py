"""Ordered target statistics. A thread runs the CPU's loop on a strip of rows, from the sums of earlier strips."""

import numpy as np
from numba import cuda

from ordboost.cuda.jit import kernel
from ordboost.kernels.statistics import add_targets, ordered_bins


@kernel
def sum_strips(edges: np.ndarray, codes: np.ndarray, targets: np.ndarray, n_learning: int, sums: np.ndarray) -> None:
    """`sums` is (strips, levels, 1 + targets). A block of one thread for each strip."""
    strip = cuda.blockIdx.x
    start, stop = min(edges[strip], n_learning), min(edges[strip + 1], n_learning)
    add_targets(codes[start:stop], targets[start:stop], sums[strip])


@kernel
def clear_strips(sums: np.ndarray) -> None:
    if cuda.grid(1) < len(sums):
        sums[cuda.grid(1)] = 0


@kernel
def sum_earlier_strips(sums: np.ndarray) -> None:
    """Replace each row of `sums` by the sum of those before it. A thread for each column."""
    if cuda.grid(1) < sums.shape[1]:
        own, total = sums[:, cuda.grid(1)], 0.0
        for strip in range(len(own)):
            own[strip], total = total, total + own[strip]


@kernel
def bin_strips(
    edges: np.ndarray,
    codes: np.ndarray,
    targets: np.ndarray,
    n_learning: int,
    sums: np.ndarray,
    opens_block: np.ndarray,
    priors: np.ndarray,
    grids: np.ndarray,
    bins: np.ndarray,
) -> None:
    strip = cuda.blockIdx.x
    start, stop = edges[strip], edges[strip + 1]
    own = codes[start:stop], targets[start:stop], opens_block[start:stop], max(n_learning - start, 0)
    ordered_bins(*own, priors, grids, sums[strip], bins[:, start:stop])
