"""Add up oblivious trees over binned rows, 64 rows at a time.

A row of `trees` is (first split, depth, first leaf, slope's feature or -1, slope's origin), and a row of `splits` is
(feature, low, high).
"""

import numpy as np

from ordboost.kernels.jit import inlined, kernel
from ordboost.kernels.leaves import descend, slope_input
from ordboost.kernels.simd import HAS_AVX512, Vector, add_to, gather, lanes_of, load, permute, splat, store, where

BATCH, ONE_ROW = (0,) * 64, (0,)  # how many rows go down a tree together
_TREES_A_SUBTOTAL = 128  # thousands of trees added one by one to a float32 total would be off by 1e-5


@inlined
def leaves_of_rows(
    bins: np.ndarray, start: int, splits: np.ndarray, first: int, depth: int, lanes: tuple[int, ...] = BATCH
) -> Vector:
    leaves = splat(np.uint16(0), lanes)
    for level in range(depth):
        split = np.uint64(first + level)
        feature, low, high = splits[split, 0], splits[split, 1], splits[split, 2]
        leaves = descend(leaves, load(bins, feature * bins.shape[1] + start, lanes), low, high, level)
    return leaves


@inlined
def leaf_values(values: np.ndarray, first: int, depth: int, leaves: Vector) -> Vector:
    if HAS_AVX512:  # noqa: SIM102 - Numba drops the branch only where it tests the constant alone
        if depth <= 8 and lanes_of(leaves) > 1:
            found = permute(values, first, leaves)
            for offset in range(32, 1 << depth, 32):
                found = where(leaves >= offset, permute(values, first + offset, leaves), found)
            return found
    return gather(values, first, leaves)


@kernel
def sum_trees(
    bins: np.ndarray,
    trees: np.ndarray,
    splits: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    lanes: tuple[int, ...],
    out: np.ndarray,
) -> None:
    """Add to one output. `values` and `slopes` end in 32 spare entries, and the rows are padded to whole vectors."""
    for first in range(0, len(trees), _TREES_A_SUBTOTAL):  # these trees' leaves stay in the cache for all the rows
        some = trees[first : first + _TREES_A_SUBTOTAL]
        for start in range(0, len(out), len(lanes)):
            subtotal = splat(np.float32(0), lanes)
            for tree in range(len(some)):
                depth, first_leaf, sloped = some[tree, 1], some[tree, 2], some[tree, 3]
                leaves = leaves_of_rows(bins, start, splits, some[tree, 0], depth, lanes)
                change = leaf_values(values, first_leaf, depth, leaves)
                if sloped >= 0:
                    inputs = slope_input(load(bins, sloped * bins.shape[1] + start, lanes), some[tree, 4])
                    change += leaf_values(slopes, first_leaf, depth, leaves) * inputs
                subtotal += change
            add_to(out, start, subtotal)


@kernel
def sum_vector_trees(
    bins: np.ndarray,
    trees: np.ndarray,
    splits: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    lanes: tuple[int, ...],
    leaves: np.ndarray,
    inputs: np.ndarray,
    subtotals: np.ndarray,
    out: np.ndarray,
) -> None:
    """Several outputs, padded to as many as `lanes`, or a multiple. The three arrays after it are working space."""
    step = len(lanes)
    width = step if step < 32 else out.shape[1]
    for start in range(0, len(out), len(leaves)):
        size = min(len(leaves), len(out) - start)
        for tree in range(len(trees)):
            first_leaf, sloped = trees[tree, 2], trees[tree, 3]
            for at in range(0, size, 64):
                store(leaves, at, leaves_of_rows(bins, start + at, splits, trees[tree, 0], trees[tree, 1]))
                if sloped >= 0:
                    store(inputs, at, slope_input(load(bins, sloped * bins.shape[1] + start + at, 64), trees[tree, 4]))
            for row in range(size):
                leaf = (first_leaf + leaves[row]) * width
                for lane in range(0, width, step):
                    change = load(values, leaf + lane, lanes)
                    if sloped >= 0:
                        change += load(slopes, leaf + lane, lanes) * inputs[row]
                    add_to(subtotals, row * width + lane, change)
            if (tree + 1) % _TREES_A_SUBTOTAL == 0 or tree + 1 == len(trees):
                for at in range(0, size * width, step):
                    add_to(out, start * width + at, load(subtotals, at, lanes))
                    store(subtotals, at, splat(np.float32(0), lanes))
