"""Offer each tree only every few of a fine column's borders.

Scanning borders is most of the work in a deep tree on few rows. The trees take turns, so the forest still has them all.
"""

import numpy as np

from ordboost.kernels import state
from ordboost.kernels.state import PHASES

_STRIDES = np.arange(1, PHASES + 1)


def _merged_bins() -> np.ndarray:
    """(phases, strides, 257): each bin's number once so many neighbours are merged. Gaps stay alone in bin 0."""
    strides, bins = _STRIDES[:, None], np.arange(257)
    offsets = np.arange(PHASES)[:, None, None] % strides
    return np.where(bins > 0, (bins - 1 + offsets) // strides + 1, 0)


def thinned(candidates: state.Candidates, is_ordinal: np.ndarray, most_bins: int) -> state.Thinned:
    sizes = np.diff(candidates.first)
    strides = np.where(is_ordinal, np.clip(np.round(candidates.n_bins / most_bins), 1, PHASES), 1).astype(np.int64) - 1
    merged, of_candidates, last = _merged_bins(), strides.repeat(sizes), candidates.n_bins - 1
    low, high = candidates.low.astype(np.int64), candidates.high.astype(np.int64)
    lows, highs = merged[:, of_candidates, low], merged[:, of_candidates, high]
    starts_a_bin = lows != merged[:, of_candidates, low - 1]
    ends_a_bin = (highs != merged[:, of_candidates, high + 1]) | (high == last.repeat(sizes))
    kept = starts_a_bin & ends_a_bin
    places = np.append(0, np.cumsum(kept))
    return state.Thinned(
        first=places[np.arange(PHASES)[:, None] * len(low) + candidates.first],
        candidates=np.nonzero(kept)[1].copy(),
        low=lows[kept].astype(np.uint8),
        high=highs[kept].astype(np.uint8),
        n_bins=np.ascontiguousarray(merged[:, strides, last] + 1),
        strides=strides,
        merged=merged.astype(np.uint8),
    )
