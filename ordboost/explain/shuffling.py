"""Importances by shuffling a column among some training rows.

A tree's own sum of squares flatters noise, on which many trees take small steps in all directions. In the whole
model's score those steps cancel, while the steps on a real effect add up.
"""

from typing import Any

import numpy as np

from ordboost.explain.players import players_of
from ordboost.features.table import dense_numbers
from ordboost.frames import Source, SparseNumbers
from ordboost.model.model import Model

_ROWS = (500, 4000)  # enough to tell a share to about a tenth, or a thirtieth, of itself
_CELLS = 1 << 22  # rows x features, or rows x outputs x 1,000, which a wide model reaches first
_USED = 1e-12  # of the total: keeps a column that no sampled row shows apart from one that no tree reads


class BinnedSample:
    def __init__(self, model: Model, source: Source) -> None:
        self.model, self.rng = model, np.random.default_rng(0)
        size = int(np.clip(_CELLS // max(len(model.features), 1000 * len(model.bias)), *_ROWS))
        if source.n_rows > size:
            source = source.take(np.sort(self.rng.choice(source.n_rows, size, replace=False)))
        self.n_rows, self.offsets = source.n_rows, sum(model.offsets(source).values())
        self.values = model.schema.read(source, model.binner.fields)
        self.bins = model.binner.bins(self.values, 0, self.n_rows)

    def raw_scores(self) -> np.ndarray:
        return self.model.evaluator.sum(self.bins, self.n_rows) + self.model.bias + self.offsets

    def importances(self) -> np.ndarray:
        """Each column's share of the mean squared change in the raw scores."""
        model, players, order = self.model, players_of(self.model), self.rng.permutation(self.n_rows)
        owners, splits_of = np.repeat(np.arange(len(model.forest)), model.forest.depths), dict[int, list[np.ndarray]]()
        by_player = np.argsort(players.of_splits, kind="stable")
        ends = np.cumsum(np.bincount(players.of_splits, minlength=len(players.columns)))
        for columns, splits in zip(players.columns, np.split(by_player, ends), strict=False):
            for column in columns if len(splits) else ():
                splits_of.setdefault(column, []).append(splits)
        joined = {column for columns in players.columns if len(columns) > 1 for column in columns}
        changes, shuffled = np.zeros(len(model.schema.columns)), self.bins.copy()
        for column, parts in splits_of.items():
            splits = np.concatenate(parts)
            trees, rows = np.unique(owners[splits]), np.unique(model.evaluator.splits[splits, 0])
            if column in joined:  # a cross or a combination keeps its other columns' values
                shuffled[rows] = self._rebinned(column, order)[rows]
            else:
                shuffled[rows, : self.n_rows] = self.bins[rows[:, None], order]
            before, after = (model.evaluator.sum(own, self.n_rows, trees) for own in (self.bins, shuffled))
            changes[column], shuffled[rows] = np.square(after - before, dtype=np.float64).mean(), self.bins[rows]
        changes[list(splits_of)] += _USED * (changes.sum() or 1)
        return changes / (changes.sum() or 1)

    def _rebinned(self, column: int, order: np.ndarray) -> np.ndarray:
        own: dict[int, Any] = {at: self.values[at] for at in self.model.schema.fields_of[column] if at in self.values}
        moved = {at: (dense_numbers(v) if isinstance(v, SparseNumbers) else v).take(order) for at, v in own.items()}
        return self.model.binner.bins(self.values | moved, 0, self.n_rows)
