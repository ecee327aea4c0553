"""Offer each tree only every few of a fine column's borders.

Scanning borders is most of the work in a deep tree on few rows. The trees take turns, so the forest still has them all.
"""

import numpy as np

from ordboost.kernels import state
from ordboost.kernels.state import PHASES


def thinned(candidates: state.Candidates, is_ordinal: np.ndarray, most_bins: int) -> state.Thinned:
    strides = np.where(is_ordinal, np.clip(np.round(candidates.n_bins / most_bins), 1, PHASES), 1)
    scales = np.ceil(256 / strides).astype(np.uint16)
    offsets = np.arange(0, 256, 256 // PHASES, dtype=np.uint16)
    shifts = 256 - scales + offsets[:, None]  # so that bin 1 stays apart from the gaps
    sizes, last = np.diff(candidates.first), (candidates.n_bins - 1).astype(np.uint16)
    own_scales, own_shifts = scales.repeat(sizes), shifts.repeat(sizes, axis=1)
    low, high = candidates.low.astype(np.uint16), candidates.high.astype(np.uint16)
    lows, highs = _merged(low, own_scales, own_shifts), _merged(high, own_scales, own_shifts)
    starts_a_bin = (lows != _merged(low - 1, own_scales, own_shifts)) | (low == 0)
    ends_a_bin = (highs != _merged(high + 1, own_scales, own_shifts)) | (high == last.repeat(sizes))
    kept = np.flatnonzero(starts_a_bin & ends_a_bin)
    return state.Thinned(
        first=kept.searchsorted(np.arange(PHASES)[:, None] * len(low) + candidates.first),
        candidates=kept % max(len(low), 1),
        low=lows.take(kept).astype(np.uint8),
        high=highs.take(kept).astype(np.uint8),
        n_bins=_merged(last, scales, shifts).astype(np.int64) + 1,
        scales=scales,
        shifts=shifts,
    )


def _merged(bins: np.ndarray, scales: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return np.minimum((bins * scales + shifts) >> 8, bins)
