"""The work on a finished tree: find each row's leaf, sum the leaves, fit their values, and move the scores."""

import numpy as np
from numba import cuda

from ordboost.cuda.derivatives import ONE, ZERO, derive, weight_of
from ordboost.cuda.jit import kernel, routine
from ordboost.cuda.state import COVERS, LEAF_SUMS, Growth
from ordboost.cuda.sums import SHARED_WORDS, add, clear, flush, whole
from ordboost.kernels.leaf_values import enforce_monotony, newton_step, search_line
from ordboost.kernels.state import MODELS, MOMENTS, Leaves
from ordboost.kernels.steps import TRIALS

TYPICAL_STEPS = np.float32(1 << 22)  # in a term of a sum: near float32's precision, yet 500 terms fit in a word
_MOST_COPIES = 8  # of the shared sums, so that a warp's rows of one leaf seldom queue for the same word


@routine
def _slope_column(growth: Growth) -> tuple[int, int]:
    """The column and its number of bins, or -1 and 0."""
    column = growth.trees.slope_columns[growth.current[0]]
    return column, growth.candidates.n_bins[column] if column >= 0 else 0


@routine
def _slope_input(growth: Growth, row: int, column: int, n_bins: int) -> np.float32:
    own = np.int32(growth.rows.bins[column, row]) if n_bins else np.int32(0)
    return np.float32(np.int32(own - (n_bins >> 1))) if own else np.float32(0)


@routine
def _change(growth: Growth, leaf: int, output: int, model: int, z: float) -> float:
    at = (leaf * growth.rows.scores.shape[1] + output) * MODELS + model
    return growth.leaves.values[at] + growth.leaves.slopes[at] * z


@kernel
def find_leaves(growth: Growth) -> None:
    rows, candidates, tree = growth.rows, growth.candidates, growth.current[0]
    questions, depth = cuda.shared.array((16, 3), np.int32), growth.trees.depths[tree]
    if cuda.threadIdx.x < depth:
        split, question = growth.trees.splits[tree, cuda.threadIdx.x], questions[cuda.threadIdx.x]
        question[0], question[1], question[2] = split[0], candidates.low[split[1]], candidates.high[split[1]]
    cuda.syncthreads()
    for row in range(cuda.grid(1), len(rows.leaves), cuda.gridsize(1)):
        leaf = np.int64(0)
        for level in range(depth):
            own = np.int32(rows.bins[np.uint32(questions[level, 0]), np.uint64(row)])
            leaf |= np.int64((questions[level, 1] <= own) & (own <= questions[level, 2])) << level
        rows.leaves[row] = leaf


@routine
def _add_term(words: np.ndarray, copies: int, totals: np.ndarray, at: int, steps: float) -> None:
    if copies:
        add(words, np.uint32(at * copies + (cuda.threadIdx.x & (copies - 1))), totals, np.uint32(at), whole(steps))
    else:  # too many leaves for shared memory, and so few rows in each that they seldom meet
        cuda.atomic.add(totals, at, whole(steps))


@kernel
def sum_leaves(growth: Growth, trial: int) -> None:
    """Sum the derivatives by leaf: at the present scores, or on trial after a step. The grid is (rows, outputs).

    The slope's input is divided by its number of bins, so that no moment outgrows the others.
    """
    rows, output, words = growth.rows, cuda.blockIdx.y, cuda.shared.array(SHARED_WORDS, np.int32)
    totals, size, copies = growth.totals[output], LEAF_SUMS << growth.trees.depths[growth.current[0]], _MOST_COPIES
    while size * copies > SHARED_WORDS:
        copies >>= 1
    column, n_bins = _slope_column(growth)
    shrink = ONE / np.float32(max(n_bins, 1))
    clear(words, size * copies)
    for row in range(cuda.grid(1), len(rows.leaves), cuda.gridsize(1)):
        leaf, z = np.int64(rows.leaves[row]), _slope_input(growth, row, column, n_bins)
        segment, share = int(row >= rows.cuts[0]) + int(row >= rows.cuts[1]) + int(row >= rows.cuts[2]), z * shrink
        if output == 0 and segment <= growth.leaves.saved_model:
            weight = weight_of(rows, row) * TYPICAL_STEPS
            _add_term(words, copies, totals, leaf * LEAF_SUMS + COVERS, weight)
            _add_term(words, copies, totals, leaf * LEAF_SUMS + COVERS + 1, weight * share)
        for model in range(segment, MODELS):
            change = _change(growth, leaf, output, model, z) if trial else ZERO
            gradient, hessian = derive(rows, row, output, model, change)
            at = leaf * LEAF_SUMS + model * MOMENTS
            _add_term(words, copies, totals, at, gradient)
            _add_term(words, copies, totals, at + 1, hessian)
            if n_bins:
                _add_term(words, copies, totals, at + 2, gradient * share)
                _add_term(words, copies, totals, at + 3, hessian * share)
                _add_term(words, copies, totals, at + 4, hessian * share * share)
    flush(words, copies, totals, size if copies else 0)


@kernel
def total_leaves(growth: Growth) -> None:
    """Turn the totals into the sums that the CPU's routines take, and clear them. The grid is (totals, outputs)."""
    at, output, leaves, n_bins = cuda.grid(1), cuda.blockIdx.y, growth.leaves, _slope_column(growth)[1]
    if at >= growth.totals.shape[1]:
        return
    leaf, entry, total = at // LEAF_SUMS, at % LEAF_SUMS, np.float64(growth.totals[output, at])
    growth.totals[output, at] = 0
    if entry < COVERS:
        model, moment = entry // MOMENTS, entry % MOMENTS
        is_hessian, power = (0, 1, 0, 1, 1)[moment], (0, 0, 1, 1, 2)[moment]
        lane = (leaf * growth.rows.scores.shape[1] + output) * MODELS + model
        leaves.sums[moment, lane] = total * n_bins**power / growth.rows.steps[is_hessian]
    elif output == 0:
        leaves.covers[2 * leaf + entry - COVERS] = total * n_bins ** (entry - COVERS) / TYPICAL_STEPS


@routine
def _from_lane(leaves: Leaves, lane: int) -> Leaves:
    """A view that begins at one leaf, output and model."""
    arrays = leaves.sums[:, lane:], leaves.covers, leaves.values[lane:], leaves.slopes[lane:], leaves.brackets[:, lane:]
    return Leaves(*(leaves[:2] + arrays + leaves[7:]))


@kernel
def solve(growth: Growth, trial: int) -> None:
    """A thread for each leaf, output and model."""
    if cuda.grid(1) < len(growth.leaves.values):
        own, n_bins = _from_lane(growth.leaves, cuda.grid(1)), _slope_column(growth)[1]
        if trial == 0:
            newton_step(own, 1, n_bins)
        if growth.leaves.brackets.size:
            search_line(own, 1, n_bins > 0, trial, trial == TRIALS)


@kernel
def constrain(growth: Growth) -> None:
    trees, tree, width = growth.trees, growth.current[0], growth.rows.scores.shape[1] * MODELS
    enforce_monotony(growth.candidates, growth.leaves, trees.splits[tree, : trees.depths[tree]], width)


@kernel
def record(growth: Growth) -> None:
    """Apply the learning rate, and keep the saved model's leaves. A thread for each leaf, output and model."""
    leaves, trees, tree, at = growth.leaves, growth.trees, growth.current[0], cuda.grid(1)
    leaf, output = at // MODELS // growth.rows.scores.shape[1], at // MODELS % growth.rows.scores.shape[1]
    if leaf < 1 << trees.depths[tree] and output < growth.rows.n_outputs:
        leaves.values[at] *= np.float32(leaves.learning_rate)
        leaves.slopes[at] *= np.float32(leaves.learning_rate)
        if at % MODELS == leaves.saved_model:
            trees.values[tree, leaf, output] = leaves.values[at]
            trees.slopes[tree, leaf, output] = leaves.slopes[at]
        if output == 0 and at % MODELS < 2:
            trees.covers[tree, leaf, at % MODELS] = leaves.covers[2 * leaf + at % MODELS]


@kernel
def advance(growth: Growth) -> None:
    """The grid is (rows x MODELS, outputs)."""
    rows, output = growth.rows, cuda.blockIdx.y
    column, n_bins = _slope_column(growth)
    for at in range(cuda.grid(1), len(rows.leaves) * MODELS, cuda.gridsize(1)):
        row, model = np.uint64(at // MODELS), at % MODELS
        z = _slope_input(growth, row, column, n_bins)
        rows.scores[row, output, model] += _change(growth, np.int64(rows.leaves[row]), output, model, z)
