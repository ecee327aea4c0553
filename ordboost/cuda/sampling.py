"""Draw a tree's rows by the rule and the random numbers of `kernels.sampling`, and gather their bins."""

import math
from typing import Any

import numpy as np
from numba import cuda

from ordboost.cuda.derivatives import ONE, ZERO, derive
from ordboost.cuda.jit import kernel, routine
from ordboost.cuda.state import Growth, Rows, Sample
from ordboost.cuda.sums import SCAN_WORDS, scan
from ordboost.kernels.sampling import POINT, uniform
from ordboost.kernels.state import GROUP, MODELS


@kernel
def open_tree(growth: Growth) -> None:
    """Move on to the next tree, with an empty sample and empty histograms."""
    histograms = growth.search.histograms
    if cuda.grid(1) == cuda.blockIdx.y == cuda.blockIdx.z == 0:
        growth.current[0] += 1
        growth.sample.sizes[:] = 0
    for at in range(cuda.grid(1), histograms.shape[2], cuda.gridsize(1)):
        histograms[cuda.blockIdx.z, cuda.blockIdx.y, at] = 0


@routine
def _projected(rows: Rows, direction: np.ndarray, row: int, model: int) -> tuple[float, float]:
    gradients = hessians = ZERO
    for output in range(rows.n_outputs):
        gradient, hessian = derive(rows, row, output, model, ZERO)
        weight = direction[output * MODELS] if rows.n_outputs > 1 else ONE
        gradients, hessians = gradients + weight * gradient, hessians + weight * weight * hessian
    return gradients, hessians


@routine
def _chance(square: float, size: int, rate: float) -> Any:
    """Near the gradient's length, but never near zero."""
    words = cuda.shared.array(SCAN_WORDS, np.float32)
    typical = np.float32(scan(words, math.sqrt(square))[1]) / np.float32(size) + np.float32(1e-12)
    importance = math.sqrt(square + typical * typical) if cuda.threadIdx.x < size else ZERO
    scale = np.float32(rate * size) / np.float32(scan(words, importance)[1]) if rate < 1 else np.float32(1e30)
    return min(importance * scale, ONE)


@routine
def _pick(sample: Sample, segment: int, chance: float, size: int, offset: float) -> int:
    """Systematic sampling. Return the place of this thread's row, or -1 if it is not drawn."""
    words, first_place = cuda.shared.array(SCAN_WORDS, np.int32), cuda.shared.array(1, np.int64)
    share, start = np.int32(chance * np.float32(1 << POINT)), np.int64(offset * (1 << POINT))
    running, total = scan(words, share)
    n_picked = min((start + total) >> POINT, int(sample.rate * size) + 2)
    if cuda.threadIdx.x == 0:
        first_place[0] = sample.starts[segment] + cuda.atomic.add(sample.sizes, segment, np.int32(n_picked))
    cuda.syncthreads()
    rank = (start + running - share) >> POINT
    return first_place[0] + rank if rank < min((start + running) >> POINT, n_picked) else -1


@kernel
def draw_sample(growth: Growth) -> None:
    """A block of threads for each block of rows."""
    rows, sample, tree = growth.rows, growth.sample, growth.current[0]
    block, directions = sample.blocks[cuda.blockIdx.x], growth.trees.directions[tree]
    first, end, segment = block[0], block[1], block[2]
    row, square = first + cuda.threadIdx.x, ZERO
    for direction in range(len(directions) if row < end else 0):
        gradient = _projected(rows, directions[direction], row, max(sample.first_model, 1))[0]
        square += gradient * gradient
    chance = _chance(square, end - first, sample.rate)
    place = _pick(sample, segment, chance, end - first, uniform(np.int64(growth.trees.seeds[tree]), first))
    if place < 0:
        return
    sample.rows[place], sample.leaves[place] = row, 0
    for direction in range(len(directions)):
        for model in range(2):
            gradient = hessian = ZERO
            if sample.roles[segment, 4 * model] or sample.roles[segment, 4 * model + 2]:
                gradient, hessian = _projected(rows, directions[direction], row, sample.first_model + model)
            sample.pairs[direction, 2 * model, place] = gradient / chance
            sample.pairs[direction, 2 * model + 1, place] = hessian / chance


@routine
def own_places(sample: Sample, segment: int) -> range:
    """This thread's share of the rows drawn from a segment."""
    start = sample.starts[segment]
    return range(start + cuda.grid(1), start + sample.sizes[segment], cuda.gridsize(1))


@kernel
def gather_bins(growth: Growth) -> None:
    """The grid is (places, groups, segments)."""
    sample, thinned, tree, group = growth.sample, growth.thinned, growth.current[0], cuda.blockIdx.y
    columns, shifts = growth.trees.columns[tree], thinned.shifts[growth.trees.phases[tree]]
    for place in own_places(sample, cuda.blockIdx.z):
        row, packed = sample.rows[place], np.uint64(0)
        for position in range(GROUP):  # a fixed count, so that all the loads are under way together
            column = columns[min(group * GROUP + position, len(columns) - 1)]
            fine = np.int64(growth.rows.bins[column, row])
            own = min((fine * np.int64(thinned.scales[column]) + np.int64(shifts[column])) >> 8, fine)
            packed |= np.uint64(own) << np.uint64(8 * position)
        sample.bins[group, place] = packed
