"""Score candidate splits and choose one, by the rules of `kernels.splits`."""

import numpy as np
from numba import cuda

from ordboost.cuda.histograms import has_ended
from ordboost.cuda.jit import kernel, routine
from ordboost.cuda.state import Growth
from ordboost.kernels.sampling import uniform
from ordboost.kernels.splits import choose_slope, may_join

WARP = 32  # threads that run in step


@routine
def _cell(running: np.ndarray, low: int, end: int, steps: np.ndarray) -> tuple[float, float, float, float]:
    """One model's body gradient, body hessian, tail gradient and tail hessian within a range of bins."""
    gradient, hessian = 1 / np.float64(steps[0]), 1 / np.float64(steps[1])
    return (
        (running[0, end] - running[0, low]) * gradient,
        (running[1, end] - running[1, low]) * hessian,
        (running[2, end] - running[2, low]) * gradient,
        (running[3, end] - running[3, low]) * hessian,
    )


@routine
def _fit(growth: Growth, running: np.ndarray, low: int, end: int, sign: float) -> tuple[float, float]:
    """One leaf's and model's share of sum(value x tail gradient) and of sum(value^2 x tail hessian)."""
    body_g, body_h, tail_g, tail_h = _cell(running, low, end, growth.rows.steps)
    all_body_g, all_body_h, all_tail_g, all_tail_h = _cell(running, 0, running.shape[1] - 1, growth.rows.steps)
    inside = body_g / (body_h + growth.search.reg_lambda)
    outside = (all_body_g - body_g) / (all_body_h - body_h + growth.search.reg_lambda)
    if (inside - outside) * sign < 0:
        inside = outside = all_body_g / (all_body_h + growth.search.reg_lambda)
    product = inside * tail_g + outside * (all_tail_g - tail_g)
    return product, inside * inside * tail_h + outside * outside * (all_tail_h - tail_h)


@kernel
def score(growth: Growth, level: int) -> None:
    """The grid is (1 + candidates, columns). A warp shares the leaves out."""
    thinned, search, trees, tree = growth.thinned, growth.search, growth.trees, growth.current[0]
    entry, position, thread = cuda.blockIdx.x, cuda.blockIdx.y, cuda.threadIdx.x
    first, column = thinned.first[trees.phases[tree]], trees.columns[tree, position]
    offered, low, end, sign = first[column] + entry - 1, np.int64(0), np.int64(0), 0.0
    if has_ended(growth, level) or offered >= first[column + 1]:
        return
    if entry:
        low, end = np.int64(thinned.low[offered]), np.int64(thinned.high[offered]) + 1
        sign = growth.candidates.signs[thinned.candidates[offered]]
    fits, n_models = cuda.shared.array((2, WARP), np.float64), search.running.shape[2] // 4
    product = norm = 0.0
    for task in range(thread, n_models << level, WARP):
        running = search.running[task // n_models, position, 4 * (task % n_models) :]
        own_product, own_norm = _fit(growth, running, low, end, sign)
        product, norm = product + own_product, norm + own_norm
    fits[0, thread], fits[1, thread] = product, norm
    cuda.syncthreads()
    if thread == 0:
        for other in range(1, WARP):
            product, norm = product + fits[0, other], norm + fits[1, other]
        scale = (1 - search.gain_share) * abs(norm) + search.gain_share * abs(product) + 1e-30
        search.scores[position, entry] = 0.5 * product * abs(product) / scale


@routine
def _best_of(values: np.ndarray) -> tuple[int, float]:
    best, top = 0, -np.inf
    for index in range(len(values)):
        if values[index] > top:
            best, top = index, values[index]
    return best, top


@kernel
def choose(growth: Growth, level: int) -> None:
    """One block finds each column's best candidate. The best of those deepens the tree, if it is new and gains."""
    if has_ended(growth, level):
        return
    search, trees, tree = growth.search, growth.trees, growth.current[0]
    first, splits = growth.thinned.first[trees.phases[tree]], trees.splits[tree]
    for position in range(cuda.threadIdx.x, len(search.gains), cuda.blockDim.x):
        column = trees.columns[tree, position]
        best, top = _best_of(search.scores[position, 1 : 1 + first[column + 1] - first[column]])
        noise = search.score_noise * (2 * uniform(np.int64(trees.seeds[tree]) + level + 1, column) - 1)
        is_allowed = may_join(growth.candidates.sets, column, splits[:level])
        search.gains[position] = (top - search.scores[position, 0]) * (1 + noise) if is_allowed else -np.inf
        search.winners[position] = first[column] + best
    cuda.syncthreads()
    if cuda.threadIdx.x:
        return
    position, gain = _best_of(search.gains)
    if not gain > search.min_gain:
        return
    offered, split = search.winners[position], splits[level]
    candidate = growth.thinned.candidates[offered]
    for earlier in range(level):
        if splits[earlier, 1] == candidate:
            return
    split[0], split[1], split[2], split[3] = trees.columns[tree, position], candidate, position, offered
    trees.gains[tree, level], trees.depths[tree] = gain, level + 1


@kernel
def slope(growth: Growth) -> None:
    choose_slope(growth.candidates, growth.trees, growth.current[0])
