"""Where to cut a number into bins."""

import numpy as np

from ordboost.kernels.binning import MAX_BORDERS, bin_numbers, rounded_down, search_table

SAMPLE_ROWS = 50_000
_FIRST = np.zeros(1, np.int64)


def find_borders(values: np.ndarray, max_bins: int, zeros: int = 0) -> np.ndarray:
    """Cut between distinct values, aiming at equal shares of rows. `zeros` more rows hold a zero.

    No value counts for more than one bin's share, so a frequent value leaves its spare bins to the rest.
    """
    stride = max(1, len(values) // SAMPLE_ROWS) | 1
    distinct, counts = np.unique(values[::stride], return_counts=True)
    if stride > 1 and len(distinct) <= max_bins:  # rare values of a coarse column matter, so look at every row
        distinct, counts = np.unique(values, return_counts=True)
        stride = 1
    present = distinct == distinct
    distinct, counts = distinct[present].astype(np.float64), counts[present] * float(stride)
    if zeros:
        distinct, place = np.unique(np.append(distinct, 0.0), return_inverse=True)
        counts = np.bincount(place, np.append(counts, zeros))
    cuts = _cuts(counts, min(max_bins, MAX_BORDERS + 1))
    below, above = distinct[cuts], distinct[cuts + 1]
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


def _cuts(counts: np.ndarray, max_bins: int) -> np.ndarray:
    if len(counts) <= max_bins:
        return np.arange(max(len(counts) - 1, 0))
    for _ in range(6):
        counts = np.minimum(counts, counts.sum() / max_bins)
    running = np.cumsum(counts)
    # A little denser towards both ends, where a bin of equal share would span a wide range.
    even = np.arange(1, max_bins) / max_bins
    shares = (even + np.sin(even * np.pi / 2) ** 2) / 2
    return np.unique(np.minimum(np.searchsorted(running, shares * running[-1]), len(counts) - 2))


def to_bins(values: np.ndarray, borders: np.ndarray) -> np.ndarray:
    table = search_table(borders)[None]
    bins = np.empty((1, len(values)), np.uint8)
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False  # one compiled version serves writable and read-only input
    bin_numbers(values[None], _FIRST, rounded_down(table) if values.dtype == np.float32 else table, bins)
    return bins[0]
