"""Numbers to bytes."""

import numpy as np

from ordboost.kernels.jit import kernel
from ordboost.kernels.simd import count, load

MAX_BORDERS = 254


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
