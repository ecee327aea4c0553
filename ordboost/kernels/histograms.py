"""Route the sample down a level, and sum the cells inside every candidate split of the smaller children."""

import numpy as np

from ordboost.kernels.jit import inlined, routine
from ordboost.kernels.simd import Vector, add_to, load, splat, store
from ordboost.kernels.state import BIN_STRIDE, GROUP, Rows, Sample, Scratch, Thinned

_MOST_SLOT_TASKS = 32  # more would each be too short to be worth a ticket


@inlined
def stripes_at(level: int, n_stripes: int) -> int:
    """Deep levels have slots enough to share out, so they cut the rows into fewer stripes, which each cost a merge."""
    return max(1, n_stripes >> max(0, level - 2))


@inlined
def slot_tasks_at(level: int) -> int:
    return min(max(1, (1 << level) >> 1), _MOST_SLOT_TASKS)


@routine
def route(
    sample: Sample,
    scratch: Scratch,
    chunk: int,
    first_place: int,
    level: int,
    split: tuple[int, int, int],
    inside_is_smaller: np.ndarray,
) -> None:
    """Move the smaller side of every slot to a new slot, and sort the rows that moved by it."""
    position, low, span = split
    parents = 1 << (level - 1)
    slots = sample.slots[first_place : first_place + sample.sizes[chunk]]
    bins = sample.bins[position // GROUP, first_place * GROUP + position % GROUP :]
    movers, moved = scratch.places, np.uint64(0)
    for place in range(len(slots)):
        slot = slots[place]
        moves = np.uint8(np.uint8(bins[np.uint64(place * GROUP)] - low) <= span) == inside_is_smaller[slot]
        slots[place] = slot + parents * moves
        movers[moved] = place
        moved += np.uint64(moves)
    # A counting sort, shifted by one so that it leaves each slot's start in `bounds`.
    bounds = sample.bounds[chunk]
    for slot in range(parents + 2):
        bounds[slot] = 0
    for place in movers[:moved]:
        bounds[np.uint64(slots[place] - parents + 2)] += 1
    bounds[0] = bounds[1] = first_place
    for slot in range(2, parents + 2):
        bounds[slot] += bounds[slot - 1]
    cell = len(sample.lanes)
    for place in movers[:moved]:
        cursor = np.uint64(slots[place] - parents + 1)
        target = bounds[cursor]
        bounds[cursor] = target + 1
        sample.order[np.uint64(target)] = first_place + place
        store(sample.ordered_cells, target * cell, load(sample.cells, (first_place + place) * cell, sample.lanes))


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
    bins, cell = sample.bins[group], len(sample.lanes)
    for chunk in range(chunks[0], chunks[1]):
        end = rows.chunks[chunk, 3] + sample.sizes[chunk]
        for start in range(rows.chunks[chunk, 3], end, 512):
            drawn = sample.rows[start : min(start + 512, end)]
            for position, column in enumerate(columns):
                source, target = rows.bins[column], bins[start * GROUP + position :]
                merged = thinned.merged[phase, thinned.strides[column]]
                for place in range(len(drawn)):
                    target[np.uint64(place * GROUP)] = merged[source[drawn[place]]]
            for place in range(start, start + len(drawn)):
                _add_row(
                    scratch.histograms, bins, place, len(columns), load(sample.cells, place * cell, sample.lanes), cell
                )


@routine
def fill_child(
    sample: Sample, scratch: Scratch, chunks: tuple[int, int], group: int, n_columns: int, parent: int
) -> bool:
    """Add the rows that left `parent` to the histograms. Return whether there were any."""
    bins, cell, filled = sample.bins[group], len(sample.lanes), False
    for chunk in range(chunks[0], chunks[1]):
        start, stop = sample.bounds[chunk, parent], sample.bounds[chunk, parent + 1]
        filled |= stop > start
        for at in range(start, stop):
            values = load(sample.ordered_cells, at * cell, sample.lanes)
            _add_row(scratch.histograms, bins, np.int64(sample.order[np.uint64(at)]), n_columns, values, cell)
    return filled


@inlined
def _add_row(histograms: np.ndarray, bins: np.ndarray, place: int, n_columns: int, values: Vector, cell: int) -> None:
    for position in range(GROUP):  # a fixed count, so that the loop is unrolled
        if position < n_columns:
            add_to(histograms, (position * BIN_STRIDE + bins[np.uint64(place * GROUP + position)]) * cell, values)


@routine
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
