"""Route the sample down a level, and sum its cells by leaf, column and bin."""

import numpy as np
from numba import cuda

from ordboost.cuda.jit import kernel, routine
from ordboost.cuda.sampling import own_places
from ordboost.cuda.state import PAIRS, TRAINING_SEGMENTS, Growth
from ordboost.cuda.sums import SHARED_WORDS, add, clear, flush, whole
from ordboost.kernels.state import GROUP


@routine
def has_ended(growth: Growth, level: int) -> bool:
    return growth.trees.depths[growth.current[0]] < level


@routine
def _bin_at(packed: int, position: int) -> np.int64:
    return np.int64(packed >> np.uint64(8 * position)) & 255


@kernel
def route(growth: Growth, level: int) -> None:
    """The grid is (places, segments)."""
    if has_ended(growth, level):
        return
    sample, split = growth.sample, growth.trees.splits[growth.current[0], level - 1]
    position, low, high = split[2], growth.thinned.low[split[3]], growth.thinned.high[split[3]]
    for place in own_places(sample, cuda.blockIdx.y):
        if low <= _bin_at(sample.bins[position // GROUP, place], position % GROUP) <= high:
            sample.leaves[place] += 1 << (level - 1)


@kernel
def fill(growth: Growth, level: int) -> None:
    """The grid is (places, groups, directions x segments). A pass takes as many leaves as shared memory holds."""
    if has_ended(growth, level):
        return
    sample, words, group = growth.sample, cuda.shared.array(SHARED_WORDS, np.int32), cuda.blockIdx.y
    pairs, segment = sample.pairs[cuda.blockIdx.z // TRAINING_SEGMENTS], cuda.blockIdx.z % TRAINING_SEGMENTS
    n_columns, n_bins = growth.trees.columns.shape[1] - group * GROUP, growth.search.running.shape[3] - 1
    leaf_size = PAIRS * GROUP * n_bins
    for first in range((1 << level) >> 1, 1 << level, SHARED_WORDS // leaf_size):
        size = min(SHARED_WORDS // leaf_size, (1 << level) - first) * leaf_size
        totals = growth.search.histograms[cuda.blockIdx.z, group, first * leaf_size :]
        clear(words, size)
        for place in own_places(sample, segment):
            start = (np.int64(sample.leaves[place]) - first) * leaf_size
            if 0 <= start < size:
                packed = sample.bins[group, place]
                own = whole(pairs[0, place]), whole(pairs[1, place]), whole(pairs[2, place]), whole(pairs[3, place])
                for lane in range(PAIRS):
                    if own[lane]:
                        _add_row(words, totals, start + lane * GROUP * n_bins, packed, n_columns, n_bins, own[lane])
        flush(words, 1, totals, size)


@routine
def _add_row(
    words: np.ndarray, totals: np.ndarray, start: int, packed: int, n_columns: int, n_bins: int, steps: int
) -> None:
    for position in range(GROUP):  # a fixed count, so that the loop is unrolled
        if position < n_columns:
            at = np.uint32(start + position * n_bins + _bin_at(packed, position))
            add(words, at, totals, at, steps)


@kernel
def accumulate(growth: Growth, level: int) -> None:
    """Turn the new leaves' histograms into running sums of cells, and take those from their parents'.

    The grid is (lanes of a cell x bins, new leaves, columns).
    """
    running, parents, position = growth.search.running, (1 << level) >> 1, cuda.blockIdx.z
    n_bins, leaf = running.shape[3] - 1, parents + cuda.blockIdx.y
    lane, last = cuda.grid(1) // n_bins, cuda.grid(1) % n_bins
    if has_ended(growth, level) or lane >= running.shape[2]:
        return
    direction, model, is_hessian = lane // 8, lane // 4 % 2, lane % 2
    start, total = ((leaf * PAIRS + 2 * model + is_hessian) * GROUP + position % GROUP) * n_bins, 0
    for segment in range(TRAINING_SEGMENTS):
        if growth.sample.roles[segment, lane % 8]:
            histogram = growth.search.histograms[direction * TRAINING_SEGMENTS + segment, position // GROUP]
            for at in range(start, start + last + 1):
                total += histogram[at]
    running[leaf, position, lane, last + 1] = total
    if level:
        running[leaf - parents, position, lane, last + 1] -= total
