"""Importances and interactions, by shuffling columns among some training rows.

A tree's own sum of squares flatters noise, on which many trees take small steps in all directions. In the whole
model's score those steps cancel, while the steps on a real effect add up. Likewise, trees on crosses join columns whose
effects, once summed, are separate.
"""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from ordboost.explain.players import players_of
from ordboost.features.table import dense_numbers
from ordboost.frames import Source, SparseNumbers
from ordboost.frames.lazy import lazy
from ordboost.kernels.evaluator import BLOCK
from ordboost.kernels.simd import aligned_zeros
from ordboost.model.binner import Binner
from ordboost.model.model import Model
from ordboost.model.record import Pair
from ordboost.threads import run_all

_ROWS = (500, 4000)  # enough to tell a share to about a tenth, or a thirtieth, of itself
_CELLS = 1 << 22  # rows x features, trees or thousands of outputs, whichever is most
_USED = 1e-12  # of the total: keeps a column that no sampled row shows apart from one that no tree reads
_PAIRED_COLUMNS = 10  # the most important, since a pair is no stronger than either column. Their pairs number 45...
_ROWS_TO_A_PAIRED_ROW = 8  # ...so they take fewer rows, to cost about as much as the importances
_SPLITS_A_THREAD = 100  # on each column. With fewer, the threads would mostly wait for Python
_ROUNDING = 1e-9  # of the total: what float32 sums leave between columns that never meet


class BinnedSample:
    def __init__(self, model: Model, source: Source, n_threads: int) -> None:
        self.model, self.n_threads, self.rng = model, n_threads, np.random.default_rng(0)
        size = int(np.clip(_CELLS // max(len(model.features), len(model.forest), 1000 * len(model.bias)), *_ROWS))
        if source.n_rows > size:
            source = source.take(np.sort(self.rng.choice(source.n_rows, size, replace=False)))
        self.n_rows, self.offsets = source.n_rows, sum(model.offsets(source).values())
        self.values = model.schema.read(source, model.binner.fields)
        self.bins = model.binner.bins(self.values, 0, self.n_rows)
        self.sums = model.evaluator.sum(self.bins, self.n_rows)

    def raw_scores(self) -> np.ndarray:
        return self.sums + self.model.bias + self.offsets

    def importances(self) -> np.ndarray:
        return self._changes / (self._changes.sum() or 1)

    @lazy
    def _changes(self) -> np.ndarray:
        """The mean squared change in the raw scores when each column is shuffled."""
        model, players, order = self.model, players_of(self.model), self.rng.permutation(self.n_rows)
        owners, splits_of = np.repeat(np.arange(len(model.forest)), model.forest.depths), dict[int, list[np.ndarray]]()
        by_player = np.argsort(players.of_splits, kind="stable")
        ends = np.cumsum(np.bincount(players.of_splits, minlength=len(players.columns)))
        for columns, splits in zip(players.columns, np.split(by_player, ends), strict=False):
            for column in columns if len(splits) else ():
                splits_of.setdefault(column, []).append(splits)
        joined = {column for columns in players.columns if len(columns) > 1 for column in columns}
        changes = np.zeros(len(model.schema.columns))
        n_threads = min(self.n_threads, 1 + len(owners) // (_SPLITS_A_THREAD * len(splits_of) + 1))

        def measure(columns: list[int]) -> None:
            shuffled = self.bins.copy()
            for column in columns:
                splits = np.concatenate(splits_of[column])
                rows = np.unique(model.evaluator.splits[splits, 0])
                if column in joined:  # a cross or a combination keeps its other columns' values
                    values = self.values | self._taken([column], order)
                    shuffled[rows] = model.binner.bins(values, 0, self.n_rows)[rows]
                else:
                    shuffled[rows, : self.n_rows] = self.bins[rows[:, None], order]
                changes[column] = np.square(self._change(shuffled, np.unique(owners[splits])), dtype=np.float64).mean()
                shuffled[rows] = self.bins[rows]

        run_all(measure, (list(splits_of)[first::n_threads] for first in range(n_threads)), n_threads)
        changes[list(splits_of)] += _USED * (changes.sum() or 1)
        return changes

    def _change(self, bins: np.ndarray, trees: np.ndarray) -> np.ndarray:
        """Of the sums, under bins that only these trees can tell from the sample's own."""
        evaluator = self.model.evaluator
        if 2 * len(trees) > len(self.model.forest):
            return evaluator.sum(bins, self.n_rows) - self.sums
        return evaluator.sum(bins, self.n_rows, trees) - evaluator.sum(self.bins, self.n_rows, trees)

    def pairs(self) -> list[Pair]:
        """What shuffling two columns does beyond the sum of shuffling each, in the units of the importances."""
        leading = np.argsort(-self._changes, kind="stable")[:_PAIRED_COLUMNS]
        singles = [(column,) for column in sorted(leading[self._changes[leading] > 0].tolist())]
        if not (pairs := [one + other for one, other in itertools.combinations(singles, 2)]):
            return []
        scores, columns, found = self._scores_with([(), *singles, *pairs]), self.model.schema.columns, []
        for one, other in pairs:
            beyond = scores[one, other] - scores[(one,)] - scores[(other,)] + scores[()]
            if (share := float(np.square(beyond).mean() / 2 / self._changes.sum())) > _ROUNDING:
                found.append(Pair(columns[one].name, columns[other].name, share))
        return sorted(found, key=lambda pair: -pair.strength)

    def _scores_with(self, sets: list[tuple[int, ...]]) -> dict[tuple[int, ...], np.ndarray]:
        """Some rows' scores with each of these sets of columns taken from other rows."""
        model, fields = self.model, self.model.schema.fields
        size = -(-self.n_rows // (_ROWS_TO_A_PAIRED_ROW * BLOCK)) * BLOCK
        moved = {
            column: self._taken([column], self.rng.integers(self.n_rows, size=size)) for column in set().union(*sets)
        }
        touched = [at for at, own in enumerate(model.features) if any(fields[f].column in moved for f in own.fields)]
        binner, rows = Binner([model.features[at] for at in touched]), self.rng.integers(self.n_rows, size=size)
        values = self._taken({fields[field].column for field in binner.fields}, rows)
        bins = aligned_zeros((len(self.bins), len(sets), size), np.uint8)
        bins[:] = self.bins[:, None, rows]
        for at, columns in enumerate(sets):
            own = values | {field: taken for column in columns for field, taken in moved[column].items()}
            bins[model.binner.rows[touched], at] = binner.bins(own, 0, size)[binner.rows]
        scores = model.evaluator.sum(bins.reshape(len(bins), -1), len(sets) * size)
        return dict(zip(sets, np.split(scores.astype(np.float64), len(sets)), strict=True))

    def _taken(self, columns: Iterable[int], rows: np.ndarray) -> dict[int, Any]:
        fields = (field for column in columns for field in self.model.schema.fields_of[column] if field in self.values)
        own: dict[int, Any] = {field: self.values[field] for field in fields}
        return {at: (dense_numbers(v) if isinstance(v, SparseNumbers) else v).take(rows) for at, v in own.items()}
