"""Route the sample down a level, and sum the cells inside every candidate split of the smaller children."""

import numpy as np

from ordboost.kernels.jit import inlined, routine
from ordboost.kernels.simd import (
    Vector,
    add_to,
    cast,
    high_half,
    load,
    low_half,
    minimum,
    on_stack,
    splat,
    store,
    tile,
    transpose,
)
from ordboost.kernels.state import BIN_STRIDE, BLOCK, GROUP, TILE, Rows, Sample, Scratch, Thinned

_BLOCK_BYTES = BLOCK * GROUP
_MOST_SLOT_TASKS = 32  # more would each be too short to be worth drawing


@inlined
def stripes_at(level: int, n_stripes: int) -> int:
    """Deep levels have slots enough to share out, so they cut the rows into fewer stripes, which each cost a merge."""
    return max(1, n_stripes >> max(0, level - 1) // 2)


@inlined
def slot_tasks_at(level: int) -> int:
    return min(max(1, (1 << level) >> 1), _MOST_SLOT_TASKS)


@routine
def route(
    sample: Sample,
    scratch: Scratch,
    chunk: int,
    level: int,
    split: tuple[int, int, int],
    inside_is_smaller: np.ndarray,
) -> None:
    """Move the smaller side of every slot to a new slot, at the end of its range."""
    position, low, high = split
    parents, bounds, order, movers = 1 << (level - 1), sample.bounds[chunk], sample.order, scratch.places
    bins, cell = sample.bins[position // GROUP, position % GROUP :], len(sample.lanes)
    for slot in range(parents):
        # Bytes wrap round, so the outside of a range is a range too.
        first, span = (low, high - low) if inside_is_smaller[slot] else (high + 1, 254 - high + low)
        start, stop = np.uint64(bounds[slot, 0]), np.uint64(bounds[slot, 1])
        end, n_moved = start, np.uint64(0)
        for at in range(start, stop):
            order[end] = movers[n_moved] = place = order[at]
            moves = np.uint64(np.uint8(bins[np.uint64(place * GROUP)] - first) <= np.uint8(span))
            end, n_moved = end + np.uint64(1) - moves, n_moved + moves
        bounds[slot, 1], bounds[parents + slot, 0], bounds[parents + slot, 1] = end, end, stop
        for place in movers[:n_moved]:
            order[end] = place
            store(sample.ordered_cells, np.int64(end) * cell, load(sample.cells, place * cell, sample.lanes))
            end += np.uint64(1)


@routine
def fill_root(
    rows: Rows,
    sample: Sample,
    thinned: Thinned,
    scratch: Scratch,
    chunks: tuple[int, int],
    group: int,
    columns: np.ndarray,
    phase: int,
) -> None:
    """Copy the sample's merged bins side by side for the levels below, and add every row to the histograms."""
    bins, cell, block = sample.bins[group], len(sample.lanes), on_stack(_BLOCK_BYTES, np.uint8)
    starts, scales, shifts = on_stack(GROUP, np.int64), on_stack(GROUP, np.uint16), on_stack(GROUP, np.uint16)
    for position in range(GROUP):
        column = columns[min(position, len(columns) - 1)]
        starts[position] = column * rows.bins.shape[1]
        scales[position], shifts[position] = thinned.scales[column], thinned.shifts[phase, column]
    for chunk in range(chunks[0], chunks[1]):
        stop, end = rows.chunks[chunk, 3], rows.chunks[chunk, 3] + sample.sizes[chunk]
        while stop < end:
            start, first_row = stop, np.int64(sample.rows[stop])
            _side_by_side(rows.bins, starts, first_row, block)
            for row in sample.rows[start:end]:
                if row >= first_row + BLOCK:
                    break
                store(bins, stop * GROUP, load(block, (row - first_row) * GROUP, GROUP))
                stop += 1
            _merge(bins, start * GROUP, stop * GROUP, load(scales, 0, GROUP), load(shifts, 0, GROUP))
            for place in range(start, stop):
                values = load(sample.cells, place * cell, sample.lanes)
                _add_row(scratch.histograms, bins, place, len(columns), values, cell)


@inlined
def _merge(bins: np.ndarray, start: int, stop: int, scales: Vector, shifts: Vector) -> None:
    for at in range(start, stop, 32):  # what goes too far is overwritten, or is spare room
        fine = load(bins, at, 32)
        merged = (cast(fine, np.uint16) * tile(scales, 32) + tile(shifts, 32)) >> 8
        store(bins, at, minimum(cast(merged, np.uint8), fine))


@inlined
def _side_by_side(bins: np.ndarray, starts: np.ndarray, first_row: int, block: np.ndarray) -> None:
    """Write a block of rows' bins in GROUP columns, row after row."""
    a, b, c, d, e, f, g, h = starts
    for row in range(first_row, first_row + BLOCK, 32):
        left = load(bins, a + row, 32), load(bins, b + row, 32), load(bins, c + row, 32), load(bins, d + row, 32)
        right = load(bins, e + row, 32), load(bins, f + row, 32), load(bins, g + row, 32), load(bins, h + row, 32)
        parts = transpose(left + right)
        for part in range(GROUP):
            store(block, (row - first_row + 2 * part) * GROUP, low_half(parts[part]))
            store(block, (row - first_row + 16 + 2 * part) * GROUP, high_half(parts[part]))


@inlined
def fill_child(
    sample: Sample, scratch: Scratch, chunks: tuple[int, int], group: int, n_columns: int, slot: int
) -> bool:
    """Add a new slot's rows to the histograms. Return whether there were any."""
    bins, cell, filled = sample.bins[group], len(sample.lanes), False
    for chunk in range(chunks[0], chunks[1]):
        start, stop = sample.bounds[chunk, slot, 0], sample.bounds[chunk, slot, 1]
        filled |= stop > start
        for at in range(start, stop):
            values = load(sample.ordered_cells, at * cell, sample.lanes)
            _add_row(scratch.histograms, bins, np.int64(sample.order[np.uint64(at)]), n_columns, values, cell)
    return filled


@inlined
def _add_row(histograms: np.ndarray, bins: np.ndarray, place: int, n_columns: int, values: Vector, cell: int) -> None:
    if n_columns == GROUP:
        for position in range(GROUP):  # a fixed count, so that the loop is unrolled
            add_to(histograms, (position * BIN_STRIDE + bins[np.uint64(place * GROUP + position)]) * cell, values)
    else:
        for position in range(n_columns):
            add_to(histograms, (position * BIN_STRIDE + bins[np.uint64(place * GROUP + position)]) * cell, values)


@inlined
def sum_candidates(
    thinned: Thinned, scratch: Scratch, columns: np.ndarray, phase: int, lanes: tuple[int, ...], sums: np.ndarray
) -> None:
    """Turn the histograms into the group's total and each candidate's inside, and clear them."""
    cell, zero = len(lanes), splat(np.float32(0), lanes)
    histograms, running = scratch.histograms, scratch.running
    at, first = cell, thinned.first[phase]
    for position, column in enumerate(columns):
        total = zero
        for index in range(thinned.n_bins[phase, column]):
            total += load(histograms, (position * BIN_STRIDE + index) * cell, lanes)
            store(histograms, (position * BIN_STRIDE + index) * cell, zero)
            store(running, (index + 1) * cell, total)
        store(sums, 0, total)
        for candidate in range(np.uint64(first[column]), np.uint64(first[column + 1])):
            below = load(running, thinned.low[candidate] * cell, lanes)
            store(sums, at, load(running, (thinned.high[candidate] + 1) * cell, lanes) - below)
            at += cell


@routine
def merge_stripes(sums: np.ndarray, entries: np.ndarray, cell: int, level: int, task: int) -> None:
    """Add one group's sums up in the first stripe, for some of the level's new slots."""
    stride, parents = slot_tasks_at(level), (1 << level) >> 1
    for slot in range(parents + task % stride, 1 << level, stride):
        for stripe in range(1, stripes_at(level, len(sums))):
            for at in range(entries[task // stride] * cell, entries[task // stride + 1] * cell, TILE):
                add_to(sums[0, slot], at, load(sums[stripe, slot], at, 64))
