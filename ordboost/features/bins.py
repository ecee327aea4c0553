"""Where to cut a number into bins."""

import functools
import mmap

import numpy as np

from ordboost.kernels.binning import MAX_BORDERS, bin_numbers, search_tables

SAMPLE_ROWS = 20_000
_WIDENED_AT_ONCE = 1 << 15  # a copy that stays in the cache lets one compiled kernel serve every kind of array
_OWN_PAGES = 1 << 19
_FIRST = np.zeros(1, np.int64)


def sampled(values: np.ndarray, size: int) -> np.ndarray:
    """About so many rows, drawn at random: any regular pattern would beat against one in the rows' order."""
    return values if len(values) < 2 * size else values[_draw(len(values), size)]


@functools.lru_cache(4)
def _draw(n_rows: int, size: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).integers(n_rows, size=size))


def find_borders(values: np.ndarray, max_bins: int, zeros: int = 0) -> np.ndarray:
    """Cut between distinct values, aiming at equal shares of rows. `zeros` more rows hold a zero.

    No value counts for more than one bin's share, so a frequent value leaves its spare bins to the rest.
    """
    sample = sampled(values, max(SAMPLE_ROWS, len(values) // 25))
    distinct, counts = _tally(sample)
    if len(sample) < len(values) and len(distinct) <= max_bins:  # rare values of a coarse column matter
        distinct, counts = _tally(sample := values)
    if zeros:
        distinct, place = np.unique(np.append(distinct, 0.0), return_inverse=True)
        counts = np.bincount(place, np.append(counts * len(values) / max(len(sample), 1), zeros))
    cuts = _cuts(counts, min(max_bins, MAX_BORDERS + 1))
    below, above = distinct[cuts].astype(np.float64), distinct[cuts + 1].astype(np.float64)
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


def _tally(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(ordered.dtype.type(np.nan))]
    is_edge = np.ones(len(ordered) + 1, np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return ordered[edges[:-1]], edges[1:] - edges[:-1]


def _cuts(counts: np.ndarray, max_bins: int) -> np.ndarray:
    if len(counts) <= max_bins:
        return np.arange(max(len(counts) - 1, 0))
    for _ in range(6):
        if counts.max() <= (share := counts.sum() / max_bins):
            break
        counts = np.minimum(counts, share)
    running = np.cumsum(counts)
    # A little denser towards both ends, where a bin of equal share would span a wide range.
    even = np.arange(1, max_bins) / max_bins
    shares = (even + np.sin(even * np.pi / 2) ** 2) / 2
    cuts = np.minimum(running.searchsorted((shares * running[-1]).astype(running.dtype)), len(counts) - 2)
    return cuts[np.diff(cuts, prepend=-1) > 0]


def to_bins(values: np.ndarray, borders: np.ndarray) -> np.ndarray:
    table, bins = search_tables([borders]), _returnable_bytes(len(values))
    for start in range(0, len(values), _WIDENED_AT_ONCE):
        rows = np.s_[None, start : start + _WIDENED_AT_ONCE]
        bin_numbers(np.array(values[rows], np.float64), _FIRST, table, bins[rows])
    return bins


def _returnable_bytes(size: int) -> np.ndarray:
    """A long column gets pages of its own: the allocator would keep them after a fit lets the column go."""
    if size < _OWN_PAGES:
        return np.empty(size, np.uint8)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
