"""Numbers that are mostly one value, such as one-hot columns, share a byte column wherever their rows do not clash."""

from collections.abc import Sequence

import numpy as np

from ordboost.features.specs import BundleSpec, ColumnSpec, Question, Splits
from ordboost.features.table import SparseBins, Table

_BUNDLES_TRIED = 64


class _Bundle:
    def __init__(self, n_rows: int) -> None:
        self.bins = np.zeros(n_rows, np.uint8)
        self.n_bins = 1
        self.places: dict[ColumnSpec, np.ndarray] = {}
        self.questions: dict[tuple[int, int], Question] = {}

    def accepts(self, member: ColumnSpec, rows: np.ndarray) -> bool:
        fits = self.n_bins + member.splits[0].n_bins - 1 <= 256
        return fits and not any(np.count_nonzero(self.bins.take(some)) for some in (rows[:32], rows))

    def add(self, member: ColumnSpec, values: SparseBins) -> None:
        [splits], usual = member.splits, values.usual
        top, first = splits.n_bins - 1, 0 if usual == 0 or not values.bins.all() else 1
        place = [self.n_bins + index - first - (index > usual) for index in range(top + 1)]
        for low, high in zip(splits.low.tolist(), splits.high.tolist(), strict=True):
            if low <= usual <= high:  # ask for the other side, where that is one range
                if high == top and low > first:
                    low, high = 0, low - 1
                elif low == first and high < top:
                    low, high = high + 1, top
                else:
                    continue
            self.questions[place[max(low, first)], place[high]] = (member.feature, low, high)
        self.n_bins += top - first
        self.places[member] = np.array(place, np.int16)
        self.bins.put(values.rows, self.places[member].astype(np.uint8).take(values.bins))

    def spec(self) -> BundleSpec | ColumnSpec:
        if len(self.places) == 1:
            return next(iter(self.places))
        low, high = np.array(list(self.questions), int).reshape(-1, 2).T
        splits = Splits(low, high, self.n_bins)
        return BundleSpec(tuple(self.places), tuple(self.places.values()), self.questions, (splits,))


def bundled(members: Sequence[ColumnSpec], table: Table) -> list[BundleSpec | ColumnSpec]:
    """Put each number in the latest bundle that it fits, since one-hot columns stand together.

    The table keeps the bundles' bins.
    """
    bundles: list[_Bundle] = []
    for member in members:
        values = table.sparse_bins(member)
        home = next((own for own in reversed(bundles[-_BUNDLES_TRIED:]) if own.accepts(member, values.rows)), None)
        if home is None:
            bundles.append(home := _Bundle(table.n_rows))
        home.add(member, values)
    specs = [bundle.spec() for bundle in bundles]
    table.bundles.update(
        (spec, own.bins) for spec, own in zip(specs, bundles, strict=True) if isinstance(spec, BundleSpec)
    )
    return specs
