"""Add up oblivious trees over binned rows.

Every kernel here adds the same numbers in the same order, so a row's sum is the same alone as in any batch.

A row of `trees` is (first split, depth, first leaf, row of `inputs`). A row of `inputs` is (feature, origin), which
give a linear term its z; the first row, of feature -1, stands for no term. A row of `splits` is
(feature, shift, limit), as `signed_splits` makes it.
"""

import numpy as np

from ordboost.kernels.jit import inlined, kernel, routine
from ordboost.kernels.leaves import slope_input
from ordboost.kernels.simd import (
    HAS_AVX512,
    Vector,
    add_to,
    cast,
    gather,
    gather_pairs,
    load,
    on_stack,
    permute,
    shift_in,
    shuffle_bytes,
    splat,
    store,
    view,
    where,
)

Leaves = tuple[np.ndarray, np.ndarray, int]  # flat values and slopes, and the step from one leaf to the next

BLOCK = 256  # rows that go down a tree together: enough to pay for reading its splits
RUN = 8  # trees that all the blocks go through in turn, so that their leaves stay in the cache
VECTOR_RUN = 4  # likewise with several outputs, whose leaves are larger
VECTOR_ROWS = 4096  # of one pass over such trees
VECTOR_LINE = VECTOR_ROWS + 64  # not a power of two, so that the lines fall in different sets of the cache
_ROWS_A_PACKED_LEAF = 4  # with fewer, copying the leaves costs more than it saves
MOST_PACKED = VECTOR_ROWS // _ROWS_A_PACKED_LEAF
TREES_A_SUBTOTAL = 128  # thousands of trees added one by one to a float32 total would be off by 1e-5
TREES_AT_ONCE = 64  # that a single row goes down together
PAGE = 16  # features whose bins one byte shuffle reaches
MOST_PAGED = 128 * PAGE  # a page's number is a signed byte
_ROWS_AT_ONCE = 64 if HAS_AVX512 else 16  # whose sums stay in registers
_BLOCK_LANES, LANES_64 = (0,) * BLOCK, (0,) * 64


def signed_splits(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A bin is outside [low, high] if bin + shift > limit in signed bytes, the only ones that x86 can compare."""
    return np.column_stack([rows, 128 - low, high - low - 128]).astype(np.int32)


@inlined
def _note_miss(misses: Vector, bins: Vector, shift: Vector | int, limit: Vector | int) -> Vector:
    """Shift in a bit from the top, set where the bin is outside the split's range."""
    return shift_in(misses, view(bins, np.int8) + shift > limit)


@inlined
def _leaf_byte(
    bins: np.ndarray, start: int, splits: np.ndarray, first: int, depth: int, lanes: tuple[int, ...]
) -> Vector:
    misses = splat(np.uint8(0), lanes)
    for split in range(np.uint64(first), np.uint64(first + depth)):
        own = load(bins, splits[split, 0] * bins.shape[1] + start, lanes)
        misses = _note_miss(misses, own, splits[split, 1], splits[split, 2])
    return (255 - misses) >> 8 - depth if depth else misses


@inlined
def leaves_of_rows(
    bins: np.ndarray, start: int, splits: np.ndarray, first: int, depth: int, lanes: tuple[int, ...]
) -> Vector:
    """As uint16, found a byte at a time. A caller that keeps only the low byte does not pay for the other."""
    n_low = min(depth, 8)
    low = _leaf_byte(bins, start, splits, np.int64(first), n_low, lanes)
    high = _leaf_byte(bins, start, splits, first + n_low, depth - n_low, lanes)
    return cast(low, np.uint16) + cast(high, np.uint16) * 256


@inlined
def _z(bins: np.ndarray, start: int, feature: int, origin: int, lanes: tuple[int, ...]) -> Vector:
    own = load(bins, feature * bins.shape[1] + start, lanes) if feature >= 0 else splat(np.uint8(0), lanes)
    return slope_input(own, origin)


@inlined
def _move_subtotals(subtotals: np.ndarray, out: np.ndarray) -> None:
    for at in range(0, out.size, 8):
        add_to(out, at, load(subtotals, at, 8))
        store(subtotals, at, splat(np.float32(0), 8))


if HAS_AVX512:

    def one_output(values: np.ndarray, slopes: np.ndarray) -> Leaves:
        spare = np.zeros(32, np.float32)  # `permute` reads so many
        return np.append(values, spare), np.append(slopes, spare), 1

    @inlined
    def leaf_values(values: np.ndarray, first: int, depth: int, leaves: np.ndarray, at: int) -> Vector:
        """Up to eight levels, a tree's leaves are looked up in registers."""
        if depth > 8:
            return gather(values, first, leaves, at, LANES_64)
        own = load(leaves, at, LANES_64)
        found = permute(values, first, own)
        for offset in range(32, 1 << depth, 32):
            found = where(own >= offset, permute(values, first + offset, own), found)
        return found

    @inlined
    def _changes(table: Leaves, tree: np.ndarray, leaves: np.ndarray, at: int, z: Vector) -> Vector:
        values = leaf_values(table[0], tree[2], tree[1], leaves, at)
        return values + leaf_values(table[1], tree[2], tree[1], leaves, at) * z if tree[3] else values

else:

    def one_output(values: np.ndarray, slopes: np.ndarray) -> Leaves:
        """Each slope lies beside its value. From six levels on, loading such pairs beats shuffling their bytes."""
        pairs = np.empty(2 * len(values), np.float32)
        pairs[0::2], pairs[1::2] = values, slopes
        return pairs, pairs[1:], 2

    @inlined
    def leaf_values(values: np.ndarray, first: int, depth: int, leaves: np.ndarray, at: int) -> Vector:
        return gather(values, first, leaves, at, LANES_64)

    @inlined
    def _changes(table: Leaves, tree: np.ndarray, leaves: np.ndarray, at: int, z: Vector) -> Vector:
        values, slopes = gather_pairs(table[0], 2 * tree[2], leaves, at, _ROWS_AT_ONCE)
        return values + slopes * z


@kernel
def sum_trees(
    bins: np.ndarray,
    first_row: int,
    trees: np.ndarray,
    inputs: np.ndarray,
    splits: np.ndarray,
    table: Leaves,
    space: tuple[np.ndarray, ...],
    out: np.ndarray,
) -> None:
    """Add to one output of the rows from `first_row` on. `bins` has whole blocks, and `out` a multiple of 64 rows.

    `space` is for a run's leaves in one block, for z (inputs, rows), and for subtotals, which come as zeros.
    """
    leaves, z, subtotals = space
    for index in range(len(inputs)):
        for row in range(0, len(out), 64):
            store(z, index * len(out) + row, _z(bins, first_row + row, inputs[index, 0], inputs[index, 1], LANES_64))
    for first in range(0, len(trees), RUN):
        run = trees[first : first + RUN]
        for start in range(0, len(out), BLOCK):
            for tree in range(len(run)):
                found = leaves_of_rows(bins, first_row + start, splits, run[tree, 0], run[tree, 1], _BLOCK_LANES)
                store(leaves, tree * BLOCK, cast(found, leaves.dtype))
            for row in range(start, min(start + BLOCK, len(out)), _ROWS_AT_ONCE):
                subtotal = load(subtotals, row, _ROWS_AT_ONCE)
                for tree in range(len(run)):
                    own_z = load(z, run[tree, 3] * len(out) + row, _ROWS_AT_ONCE)
                    subtotal += _changes(table, run[tree], leaves, tree * BLOCK + row - start, own_z)
                store(subtotals, row, subtotal)
        if (first + RUN) % TREES_A_SUBTOTAL == 0 or first + RUN >= len(trees):
            _move_subtotals(subtotals, out)


@inlined
def _outputs(table: Leaves, leaf: int, lane: int, lanes: tuple[int, ...]) -> tuple[Vector, Vector]:
    """A leaf's values and slopes for the outputs from `lane` on. Spare lanes read the following leaves."""
    values, slopes, step = table
    return load(values, leaf * step + lane, lanes), load(slopes, leaf * step + lane, lanes)


@inlined
def _add_in_place(
    run: np.ndarray, table: Leaves, lanes: tuple[int, ...], leaves: np.ndarray, z: np.ndarray, sums: np.ndarray
) -> None:
    n_rows, width = sums.shape
    for tree in range(len(run)):
        first_leaf = run[tree, 2]
        for lane in range(0, width, len(lanes)):
            for row in range(n_rows):
                at = np.uint64(tree * VECTOR_LINE + row)
                values, slopes = _outputs(table, first_leaf + leaves[at], lane, lanes)
                add_to(sums, row * width + lane, values + slopes * z[at])


@inlined
def _add_packed(
    run: np.ndarray,
    table: Leaves,
    lanes: tuple[int, ...],
    leaves: np.ndarray,
    z: np.ndarray,
    packed: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Whole leaves overflow the nearest cache, so copy one vector of outputs at a time, each slope by its value."""
    (n_rows, width), step = sums.shape, len(lanes)
    for lane in range(0, width, step):
        for tree in range(VECTOR_RUN):
            for leaf in range(1 << run[tree, 1]):
                values, slopes = _outputs(table, run[tree, 2] + leaf, lane, lanes)
                store(packed, (tree * MOST_PACKED + leaf) * 2 * step, values)
                store(packed, (tree * MOST_PACKED + leaf) * 2 * step + step, slopes)
        for row in range(n_rows):
            subtotal = load(sums, row * width + lane, lanes)
            for tree in range(VECTOR_RUN):  # a fixed count, so that the loop is unrolled
                at = np.uint64(tree * VECTOR_LINE + row)
                place = (tree * MOST_PACKED + leaves[at]) * 2 * step
                subtotal += load(packed, place, lanes) + load(packed, place + step, lanes) * z[at]
            store(sums, row * width + lane, subtotal)


@kernel
def sum_vector_trees(
    bins: np.ndarray,
    first_row: int,
    trees: np.ndarray,
    inputs: np.ndarray,
    splits: np.ndarray,
    table: Leaves,
    lanes: tuple[int, ...],
    space: tuple[np.ndarray, ...],
    out: np.ndarray,
) -> None:
    """As `sum_trees` for up to `VECTOR_ROWS` rows of several outputs, which `out` pads to a multiple of `lanes`.

    `space` is for leaves and z, with a line for each tree of a run; for packed leaves; and for subtotals.
    """
    leaves, z, packed, subtotals = space
    for first in range(0, len(trees), VECTOR_RUN):
        run, most_leaves = trees[first : first + VECTOR_RUN], 0
        for tree in range(len(run)):
            split, depth, feature, origin = run[tree, 0], run[tree, 1], inputs[run[tree, 3], 0], inputs[run[tree, 3], 1]
            most_leaves = max(most_leaves, 1 << depth)
            for row in range(0, len(out), 64):
                store(
                    leaves,
                    tree * VECTOR_LINE + row,
                    leaves_of_rows(bins, first_row + row, splits, split, depth, LANES_64),
                )
                store(z, tree * VECTOR_LINE + row, _z(bins, first_row + row, feature, origin, LANES_64))
        if len(run) == VECTOR_RUN and most_leaves * _ROWS_A_PACKED_LEAF <= len(out):
            _add_packed(run, table, lanes, leaves, z, packed, subtotals)
        else:
            _add_in_place(run, table, lanes, leaves, z, subtotals)
        if (first + VECTOR_RUN) % TREES_A_SUBTOTAL == 0 or first + VECTOR_RUN >= len(trees):
            _move_subtotals(subtotals, out)


def paged_splits(trees: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """For `sum_row`: int8 (groups of trees, levels, page and place and shift and limit, trees of a group)."""
    levels = np.arange(trees[:, 1].max(initial=1))
    table = np.zeros((-(-len(trees) // TREES_AT_ONCE) * TREES_AT_ONCE, len(levels), 4), np.int8)
    table[..., 3] = 127  # no bin misses a level that its tree lacks
    tree, level = np.nonzero(levels < trees[:, 1:2])
    features, shifts, limits = splits[trees[tree, 0] + level].T
    table[tree, level] = np.column_stack([*np.divmod(features, PAGE), shifts, limits])
    return table.reshape(-1, TREES_AT_ONCE, len(levels), 4).transpose(0, 2, 3, 1).copy()


@routine
def _find_leaves_of_row(row: np.ndarray, n_features: int, splits: np.ndarray, leaves: np.ndarray) -> None:
    """The lanes are trees. `leaves` comes with each tree's last leaf, the one that misses no level."""
    depth, lanes = splits.shape[1], TREES_AT_ONCE
    for first in range(0, depth, 8):  # a byte of the leaves at a time
        end = min(first + 8, depth)
        for group in range(len(splits)):
            misses = splat(np.uint8(0), lanes)
            for level in range(first, end):
                at = (group * depth + level) * 4 * lanes
                pages, places = load(splits, at, lanes), load(splits, at + lanes, lanes)
                bins = shuffle_bytes(load(row, 0, PAGE), places)
                for page in range((n_features - 1) // PAGE):
                    bins = where(pages > page, shuffle_bytes(load(row, (page + 1) * PAGE, PAGE), places), bins)
                shifts, limits = load(splits, at + 2 * lanes, lanes), load(splits, at + 3 * lanes, lanes)
                misses = _note_miss(misses, bins, shifts, limits)
            missed = cast(misses >> first + 8 - end, np.uint16) * (1 << first)
            store(leaves, group * lanes, load(leaves, group * lanes, lanes) - missed)


@kernel
def sum_row(
    bins: np.ndarray,
    trees: np.ndarray,
    inputs: np.ndarray,
    splits: np.ndarray,
    table: Leaves,
    lanes: tuple[int, ...],
    leaves: np.ndarray,
    z: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to the outputs of the first row, of at most `MOST_PAGED` features."""
    row = on_stack(MOST_PAGED, np.uint8)
    for feature in range(len(bins)):
        row[feature] = bins[feature, 0]
    _find_leaves_of_row(row, len(bins), splits, leaves)
    for index in range(len(inputs)):
        store(z, index, _z(bins, 0, inputs[index, 0], inputs[index, 1], (0,)))
    for first in range(0, len(trees), TREES_A_SUBTOTAL):
        for lane in range(0, out.shape[1], len(lanes)):
            subtotal = splat(np.float32(0), lanes)
            for tree in range(np.uint64(first), np.uint64(min(first + TREES_A_SUBTOTAL, len(trees)))):
                values, slopes = _outputs(table, trees[tree, 2] + leaves[tree], lane, lanes)
                subtotal += values + slopes * z[np.uint64(trees[tree, 3])]
            add_to(out, lane, subtotal)
