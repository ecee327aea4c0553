"""The per-row work on a finished tree: find each row's leaf, sum the leaves, and move the scores."""

import numpy as np

from ordboost.kernels.derivatives import derive
from ordboost.kernels.jit import inlined, routine
from ordboost.kernels.simd import Vector, add_to, cast, join, load, splat, store, to_float, where
from ordboost.kernels.splits import clear
from ordboost.kernels.state import BLOCK, MODEL_OF_LANE, MOMENTS, Candidates, Leaves, Rows, Scratch, Trees


@inlined
def descend(leaves: Vector, bins: Vector, low: int, high: int, level: int) -> Vector:
    """Set this level's bit for the rows whose bin is within [low, high]."""
    return where(bins - low <= high - low, leaves + (1 << level), leaves)


@inlined
def slope_input(bins: Vector, origin: float) -> Vector:
    """A linear term sees the bin's number, so no outlier can stretch it. Missing values sit at the origin."""
    return where(bins > 0, to_float(bins) - origin, 0)


@routine
def find_leaves(rows: Rows, candidates: Candidates, trees: Trees, chunk: int, tree: int) -> None:
    first, end = rows.chunks[chunk, 0], rows.chunks[chunk, 1]
    splits = trees.splits[tree, : trees.depths[tree]]
    for start in range(first, end, 64):
        leaves = splat(np.uint16(0), 64)
        for level in range(len(splits)):
            column, candidate = splits[level, 0], splits[level, 1]
            bins = load(rows.bins, column * rows.bins.shape[1] + start, 64)
            leaves = descend(leaves, bins, candidates.low[candidate], candidates.high[candidate], level)
        # Each chunk has 64 spare places, since another thread may be writing the next chunk's.
        store(rows.leaves, start + 64 * chunk, leaves)


@routine
def _slope_inputs(rows: Rows, candidates: Candidates, column: int, start: int, inputs: np.ndarray) -> None:
    if column >= 0:
        for at in range(0, BLOCK, 64):
            store(inputs, at, slope_input(load(rows.bins[column], start + at, 64), candidates.n_bins[column] // 2))


@routine
def _add_step(
    rows: Rows,
    leaves: Leaves,
    indices: np.ndarray,
    inputs: np.ndarray,
    sloped: bool,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    step = len(rows.lanes)
    width = step if step < 16 else rows.width  # known when compiling, for a single output
    for row in range(len(indices)):
        leaf = indices[row] * width
        for lane in range(0, width, step):
            change = load(leaves.values, leaf + lane, rows.lanes)
            if sloped:
                change += load(leaves.slopes, leaf + lane, rows.lanes) * inputs[row]
            store(out, row * width + lane, load(scores, row * width + lane, rows.lanes) + change)


@routine
def advance(
    rows: Rows, candidates: Candidates, leaves: Leaves, scratch: Scratch, chunk: int, slope_column: int
) -> None:
    first, end = rows.chunks[chunk, 0], rows.chunks[chunk, 1]
    for start in range(first, end, BLOCK):
        _slope_inputs(rows, candidates, slope_column, start, scratch.per_row)
        indices = rows.leaves[start + 64 * chunk : min(start + BLOCK, end) + 64 * chunk]
        scores = rows.scores[start * rows.width :]
        _add_step(rows, leaves, indices, scratch.per_row, slope_column >= 0, scores, scores)


@routine
def sum_leaves(
    rows: Rows, candidates: Candidates, leaves: Leaves, scratch: Scratch, chunk: int, slope_column: int, on_trial: bool
) -> None:
    """Sum a chunk's derivatives by leaf: at the present scores, or on trial after a step by the leaves' values."""
    first, end = rows.chunks[chunk, 0], rows.chunks[chunk, 1]
    sums, covers = leaves.partial_sums[chunk], leaves.partial_covers[chunk]
    gradients, hessians, inputs = scratch.derivatives[0], scratch.derivatives[1], scratch.per_row
    sloped = slope_column >= 0
    clear(sums)
    clear(covers)
    for start in range(first, end, BLOCK):
        stop = min(start + BLOCK, end)
        indices = rows.leaves[start + 64 * chunk : stop + 64 * chunk]
        _slope_inputs(rows, candidates, slope_column, start, inputs)
        scores = rows.scores[start * rows.width :]
        if on_trial:
            _add_step(rows, leaves, indices, inputs, sloped, scores, scratch.derivatives[2])
            scores = scratch.derivatives[2]
        derive(rows, start, stop, scores, gradients, hessians)
        _add_moments(rows, indices, gradients, hessians, inputs, sloped, rows.weights[start:stop], sums, covers)


@routine
def _add_moments(
    rows: Rows,
    indices: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
    inputs: np.ndarray,
    sloped: bool,
    weights: np.ndarray,
    sums: np.ndarray,
    covers: np.ndarray,
) -> None:
    step = len(rows.lanes)
    width = step if step < 16 else rows.width
    for row in range(len(indices)):
        leaf, z = indices[row], inputs[row]
        weight = weights[row] if weights.size else np.float32(1)
        add_to(covers, 2 * leaf, join(splat(weight, 1), splat(weight * z if sloped else np.float32(0), 1)))
        for lane in range(0, width, step):
            gradient = load(gradients, row * width + lane, rows.lanes)
            hessian = load(hessians, row * width + lane, rows.lanes)
            at = (leaf * width + lane) * MOMENTS
            add_to(sums, at, join(gradient, hessian))
            if sloped:
                add_to(sums, at + 2 * step, join(gradient, hessian) * z)
                add_to(sums, at + 4 * step, hessian * (z * z))


@routine
def total_leaves(rows: Rows, leaves: Leaves, moment: int, sloped: bool) -> None:
    """Add the chunks' sums in 64 bits and a fixed order, each to the models that may see its segment.

    The moment past the last stands for the covers.
    """
    if moment < (MOMENTS if sloped else 2):
        sums = leaves.sums[moment]
        clear(sums)
        for chunk in range(len(rows.chunks)):
            partial, segment = leaves.partial_sums[chunk], rows.chunks[chunk, 2]
            may_see = load(MODEL_OF_LANE, 0, rows.lanes) >= segment
            for at in range(0, len(sums), len(rows.lanes)):
                own = load(partial, at * MOMENTS + moment * len(rows.lanes), rows.lanes)
                add_to(sums, at, cast(where(may_see, own, 0), np.float64))
    if moment < MOMENTS:
        return
    clear(leaves.covers)
    for chunk in range(len(rows.chunks)):
        if rows.chunks[chunk, 2] <= leaves.saved_model:
            for at in range(len(leaves.covers)):
                leaves.covers[at] += leaves.partial_covers[chunk, at]
