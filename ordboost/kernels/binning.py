"""Numbers to bytes."""

from collections.abc import Sequence

import numpy as np

from ordboost.kernels.jit import inlined, kernel, routine
from ordboost.kernels.simd import Vector, absolute, cast, gather, load, minimum, on_stack, splat, store, view, where

MAX_BORDERS = 254
ADD, SUBTRACT, MULTIPLY, DIVIDE, FIRST_TERM, ADD_TERM = range(6)
_LANES = 16
_ROWS_A_PASS = 512  # whose numbers stay in the nearest cache from one step of the search to the next
_ROWS_WORTH_A_GRID = 128  # making one costs as much as so many plain searches
# Each side of the grid has 128 cells for each of 15 doublings, which leaves few cells with two borders.
_N_CELLS, _NEAREST = 4096, 2.0**-15
_LOG_OF_NEAREST = int(np.float32(_NEAREST).view(np.uint32)) >> 16
_HUGE = 1e300  # borders can be infinite, but the grid's centre and scale must not be


def search_tables(borders: Sequence[np.ndarray]) -> np.ndarray:
    """A row has sorted borders, infinities for as far as a search can look, and a centre and scale for `_cells`."""
    tables = np.full((len(borders), 384), np.inf)
    for table, own in zip(tables, borders, strict=True):
        table[: len(own)] = own
        first, middle, last = table.item(0), table.item(len(own) // 2), table.item(max(len(own) - 1, 0))
        table[-2] = centre = max(-_HUGE, min(middle, _HUGE))
        table[-1] = 1 / min(max(centre - first, last - centre, 1 / _HUGE), _HUGE)
    return tables


@kernel
def operate(steps: np.ndarray, constants: np.ndarray, numbers: np.ndarray) -> None:
    """A step is (operation, target, left, right), in rows of `numbers`. A term's constants are (centre, weight)."""
    for step in range(len(steps)):
        operation, centre, weight = steps[step, 0], constants[step, 0], constants[step, 1]
        out, left, right = numbers[steps[step, 1]], numbers[steps[step, 2]], numbers[steps[step, 3]]
        if operation == ADD:
            for row in range(len(out)):
                out[row] = left[row] + right[row]
        elif operation == SUBTRACT:
            for row in range(len(out)):
                out[row] = left[row] - right[row]
        elif operation == MULTIPLY:
            for row in range(len(out)):
                out[row] = left[row] * right[row]
        elif operation == DIVIDE:
            for row in range(len(out)):  # adding zero keeps the sign of a zero from deciding that of an infinity
                out[row] = left[row] / (right[row] + 0.0)
        else:
            for row in range(len(out)):
                term = (left[row] - centre) * weight if left[row] == left[row] else 0.0
                out[row] = term + (out[row] if operation == ADD_TERM else 0.0)


@inlined
def _cells(numbers: Vector, table: np.ndarray) -> Vector:
    """A cell never falls as the number rises. The top bits of a float are nearly its log, which suits long tails."""
    distances = cast((numbers - table[-2]) * table[-1], np.float32)
    logs = (view(minimum(absolute(distances), 1) + _NEAREST, np.uint32) >> 16) - _LOG_OF_NEAREST
    return cast(where(distances < 0, _N_CELLS // 2 - logs, _N_CELLS // 2 + logs), np.uint16)


@routine
def _count_below_cells(table: np.ndarray, cells: np.ndarray, below: np.ndarray) -> int:
    """Return the first step of a search among the borders of any one cell."""
    for at in range(0, 256, _LANES):
        store(cells, at, _cells(load(table, at, _LANES), table))
    filled, together, step = 0, 0, 1
    for border in range(256):
        end = cells[border] + 1
        together = 1 if end > filled else together + 1
        while filled < end:  # what goes too far is overwritten
            store(below, filled, splat(np.uint8(border), 32))
            filled += 32
        if table[border] == np.inf:
            break
        filled, step = end, together if together == 2 * step else step
    return step


@kernel
def bin_numbers(values: np.ndarray, sources: np.ndarray, tables: np.ndarray, bins: np.ndarray) -> None:
    """bins[i] is 0 where values[sources[i]] is missing, else 1 + the number of tables[i]'s borders below it.

    For whole vectors of rows, a fine grid tells most of those borders, and a binary search in one cell the rest.
    """
    n_rows, below, cells = values.shape[1], on_stack(_N_CELLS, np.uint8), on_stack(_ROWS_A_PASS, np.uint16)
    n_whole = n_rows - n_rows % _LANES if n_rows >= _ROWS_WORTH_A_GRID else 0
    for feature in range(len(sources)):
        numbers, table, out = values[sources[feature]], tables[feature], bins[feature]
        first_step = _count_below_cells(table, cells, below) if n_whole else 0
        for start in range(0, n_whole, _ROWS_A_PASS):
            stop, step = min(start + _ROWS_A_PASS, n_whole), first_step
            for at in range(start, stop, _LANES):
                store(cells, at - start, _cells(load(numbers, at, _LANES), table))
            for at in range(start, stop, _LANES):
                store(out, at, gather(below, 0, cells, at - start, _LANES))
            while step:
                for at in range(start, stop, _LANES):
                    own, counts = load(numbers, at, _LANES), load(out, at, _LANES)
                    counts = where(gather(table, step - 1, out, at, _LANES) < own, counts + step, counts)
                    store(out, at, counts if step > 1 else where(own >= own, counts + 1, 0))
                step >>= 1
        for row in range(n_whole, n_rows):
            number, count, step = numbers[row], 0, 128
            while step:
                count += step * (table[np.uint64(count + step - 1)] < number)
                step >>= 1
            out[row] = count + (number == number)


@kernel
def take_bins(bins: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`bins.take(rows, out=out)`, without widening the rows to 64 bits first."""
    for place in range(len(rows)):
        out[place] = bins[np.uint32(rows[place])]
