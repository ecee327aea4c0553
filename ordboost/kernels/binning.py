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
    """Each feature's sorted borders, and then infinities for as far as a search can look."""
    tables = np.full((len(borders), 384), np.inf)
    for table, own in zip(tables, borders, strict=True):
        table[: len(own)] = own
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
def _count_below(borders: np.ndarray, number: float) -> int:
    count = 0
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        count += step * (borders[np.uint64(count + step - 1)] < number)
    return count


@inlined
def _cells(numbers: Vector, centre: float, scale: float) -> Vector:
    """A cell never falls as the number rises. The top bits of a float are nearly its log, which suits long tails."""
    distances = cast((numbers - centre) * scale, np.float32)
    logs = (view(minimum(absolute(distances), 1) + _NEAREST, np.uint32) >> 16) - _LOG_OF_NEAREST
    return cast(where(distances < 0, _N_CELLS // 2 - logs, _N_CELLS // 2 + logs), np.uint16)


@routine
def _index_cells(borders: np.ndarray, below: np.ndarray) -> tuple[float, float, int]:
    """Count the borders below each cell. Return the grid's centre and scale, and the most borders in one cell."""
    n_borders = _count_below(borders, np.inf)
    centre = max(-_HUGE, min(borders[n_borders // 2], _HUGE))
    reach = max(centre - borders[0], borders[max(n_borders - 1, 0)] - centre)
    scale, cells = 1 / max(1 / _HUGE, min(reach, _HUGE)), on_stack(256, np.uint16)
    for at in range(0, 256, _LANES):
        store(cells, at, _cells(load(borders, at, _LANES), centre, scale))
    filled = together = most = 0
    for border in range(n_borders + 1):
        end = cells[border] + 1
        together = 1 if end > filled else together + 1
        most = max(most, together if border < n_borders else 0)
        for at in range(filled, end, 32):  # what goes too far is overwritten
            store(below, at, splat(np.uint8(border), 32))
        filled = end
    return centre, scale, most


@routine
def _bin_many(numbers: np.ndarray, borders: np.ndarray, out: np.ndarray) -> None:
    """Whole vectors. A fine grid tells most of the borders below a number, and a search in its cell the rest."""
    below, cells = on_stack(_N_CELLS, np.uint8), on_stack(_ROWS_A_PASS, np.uint16)
    centre, scale, most = _index_cells(borders, below)
    longest_step = 1
    while 2 * longest_step <= most:
        longest_step *= 2
    for start in range(0, len(out), _ROWS_A_PASS):
        rows = range(start, min(start + _ROWS_A_PASS, len(out)), _LANES)
        for at in rows:
            store(cells, at - start, _cells(cast(load(numbers, at, _LANES), np.float64), centre, scale))
        for at in rows:
            store(out, at, gather(below, 0, cells, at - start, _LANES))
        step = longest_step
        while step:
            for at in rows:
                own, counts = cast(load(numbers, at, _LANES), np.float64), load(out, at, _LANES)
                counts = where(gather(borders, step - 1, out, at, _LANES) < own, counts + step, counts)
                store(out, at, counts if step > 1 else where(own >= own, counts + 1, 0))
            step >>= 1


@kernel
def bin_numbers(values: np.ndarray, sources: np.ndarray, tables: np.ndarray, bins: np.ndarray) -> None:
    """bins[i] is 0 where values[sources[i]] is missing, else 1 + the number of tables[i]'s borders below it."""
    n_rows = values.shape[1]
    n_many = n_rows - n_rows % _LANES if n_rows >= _ROWS_WORTH_A_GRID else 0
    for feature in range(len(sources)):
        numbers, borders, out = values[sources[feature]], tables[feature], bins[feature]
        if n_many:
            _bin_many(numbers, borders, out[:n_many])
        for row in range(n_many, n_rows):
            out[row] = _count_below(borders, numbers[row]) + (numbers[row] == numbers[row])


@kernel
def take_bins(bins: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`bins.take(rows, out=out)`, without widening the rows to 64 bits first."""
    for place in range(len(rows)):
        out[place] = bins[np.uint32(rows[place])]
