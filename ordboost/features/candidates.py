"""The splits that a byte column offers."""

from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True)
class Splits:
    """Each candidate asks whether the bin is within [low, high]."""

    low: np.ndarray
    high: np.ndarray
    n_bins: int
    sign: int = 0  # a monotone constraint on the column
    sloped: bool = False

    def signs(self) -> np.ndarray:
        """Which way the rows inside must lie. A range from bin 1 holds the low values, and any other the high ones."""
        if not self.sign:
            return np.zeros(len(self.low))
        present = (self.low == 1) & (self.high == self.n_bins - 1)
        return np.where(present, 0, np.where(self.low == 1, -self.sign, self.sign))


@cache
def thresholds(n_bins: int, has_missing: bool = False, sign: int = 0) -> Splits:
    """Every border, with missing values on the low side and, if there are any, on the high side or alone."""
    low = np.arange(2, n_bins)
    high = np.full_like(low, n_bins - 1)
    if has_missing:
        low, high = np.append(low, np.ones(n_bins - 1, int)), np.append(high, np.arange(1, n_bins))
    return Splits(low, high, n_bins, sign, sloped=n_bins > 8 and not sign)


def one_hot(present: np.ndarray, n_bins: int) -> Splits:
    return Splits(present, present, n_bins)
