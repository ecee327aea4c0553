"""Numbers to bytes."""

import numpy as np

from ordboost.kernels.jit import kernel
from ordboost.kernels.simd import count, load

MAX_BORDERS = 254
ADD, SUBTRACT, MULTIPLY, DIVIDE, FIRST_TERM, ADD_TERM = range(6)


def search_table(borders: np.ndarray) -> np.ndarray:
    """Lay sorted borders out for `bin_numbers`: every sixteenth, then all of them, padded with infinity."""
    padded = np.full(256, np.inf)
    padded[: len(borders)] = borders
    return np.concatenate([padded[15::16], padded])


def rounded_down(tables: np.ndarray) -> np.ndarray:
    """Tables in float32 that sort every float32 value as the float64 ones do."""
    with np.errstate(over="ignore"):
        narrow = tables.astype(np.float32)
    return np.where(narrow > tables, np.nextafter(narrow, np.float32(-np.inf)), narrow)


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


@kernel
def bin_numbers(values: np.ndarray, sources: np.ndarray, tables: np.ndarray, bins: np.ndarray) -> None:
    """bins[i] is 0 where values[sources[i]] is missing, else 1 + the number of tables[i]'s borders below it."""
    for feature in range(len(sources)):
        numbers, table, out = values[sources[feature]], tables[feature], bins[feature]
        pivots = load(table, 0, 16)
        for row in range(len(numbers)):
            number = numbers[row]
            passed = 16 * count(pivots < number)
            out[row] = passed + count(load(table, 16 + passed, 16) < number) + (number == number)


@kernel
def take_bins(bins: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`bins.take(rows, out=out)`, without widening the rows to 64 bits first."""
    for place in range(len(rows)):
        out[place] = bins[np.uint32(rows[place])]
