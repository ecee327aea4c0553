"""Numbers that are mostly one value, such as one-hot columns, share a byte column wherever their rows do not clash."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordboost.features.candidates import Splits
from ordboost.features.definitions import Binned, Feature
from ordboost.features.order import Order
from ordboost.kernels.binning import take_bins

RARE_SHARE = 0.3  # a number may join a bundle when at most this share of rows is off its usual bin
_BUNDLES_TRIED = 64


@dataclass
class Sparse:
    """A binned number, as the rows that are off its usual bin."""

    feature: Binned
    splits: Splits
    usual: int
    rows: np.ndarray
    bins: np.ndarray

    def dense(self, n_rows: int) -> np.ndarray:
        bins = np.full(n_rows, self.usual, np.uint8)
        bins[self.rows] = self.bins
        return bins

    def at(self, places: np.ndarray) -> "Sparse":
        """The rows that `places` gives a new number, where the others have -1."""
        rows = places.take(self.rows)
        kept = rows >= 0
        return Sparse(self.feature, self.splits, self.usual, rows[kept], self.bins[kept])


class Bundle:
    """Bin 0 means that every member is on its usual bin. Each member's other bins follow in a range of their own."""

    def __init__(self, n_rows: int) -> None:
        self.bins = np.zeros(n_rows, np.uint8)
        self.n_bins = 1
        self.members: list[Sparse] = []
        self.questions: dict[tuple[int, int], tuple[Feature, int, int]] = {}

    def accepts(self, member: Sparse) -> bool:
        fits = self.n_bins + member.feature.n_bins - 1 <= 256
        return fits and not any(np.count_nonzero(self.bins.take(rows)) for rows in (member.rows[:32], member.rows))

    def add(self, member: Sparse) -> None:
        top = member.feature.n_bins - 1
        first = 0 if member.usual == 0 or not member.bins.all() else 1
        place = [self.n_bins + index - first - (index > member.usual) for index in range(top + 1)]
        self.bins[member.rows] = np.array(place, np.int16)[member.bins]
        for low, high in zip(member.splits.low.tolist(), member.splits.high.tolist(), strict=True):
            if low <= member.usual <= high:  # ask for the other side, where that is one range
                if high == top and low > first:
                    low, high = 0, low - 1
                elif low == first and high < top:
                    low, high = high + 1, top
                else:
                    continue
            self.questions[place[max(low, first)], place[high]] = (member.feature, low, high)
        self.n_bins += top - first
        self.members.append(member)

    @cached_property
    def splits(self) -> list[Splits]:
        low, high = np.array(list(self.questions), int).reshape(-1, 2).T
        return [Splits(low, high, self.n_bins)]

    def fill(self, order: Order, targets: np.ndarray, out: np.ndarray) -> None:
        take_bins(self.bins, order.rows, out[0])

    def release(self) -> None:
        del self.bins

    def question(self, column: int, low: int, high: int) -> tuple[Feature, int, int]:
        return self.questions[low, high]

    def fields_asked(self, low: int, high: int) -> tuple[int, ...]:
        return self.questions[low, high][0].fields


def bundle(members: list[Sparse], n_rows: int) -> list[Bundle]:
    """Put each number in the latest bundle that it fits, since one-hot columns stand together."""
    bundles: list[Bundle] = []
    for member in members:
        home = next((other for other in reversed(bundles[-_BUNDLES_TRIED:]) if other.accepts(member)), None)
        if home is None:
            bundles.append(home := Bundle(n_rows))
        home.add(member)
    return bundles
