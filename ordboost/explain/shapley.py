"""SHAP values by input column."""

from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from ordboost.explain.operands import Corrections
from ordboost.explain.players import input_names, leaf_means, players_of
from ordboost.frames import Source
from ordboost.kernels.shapley import LANES, Game, Space, add_shapley
from ordboost.kernels.simd import aligned_zeros
from ordboost.model.evaluator import read_only
from ordboost.model.model import Model
from ordboost.threads import run_all, thread_count

_MOST_ROWS = 1 << 15  # in a batch: enough to pay for the trees' tables
_MOST_CELLS = 1 << 22  # in a batch's result, and in one tree's table
_LEAVES_A_BLOCK = 1 << 14  # trees are summed in float32 within a block, and blocks in float64


@cache
def _quadrature(most_points: int) -> np.ndarray:
    rules = np.zeros((most_points + 1, most_points, 2), np.float32)
    for n_points in range(1, most_points + 1):
        points, weights = np.polynomial.legendre.leggauss(n_points)
        rules[n_points, :n_points] = np.column_stack([points + 1, weights]) / 2
    return rules


class _Explainer:
    """A forest laid out for the kernel. Blocks depend on the forest alone, so threads never change a result."""

    def __init__(self, model: Model) -> None:
        forest, players = model.forest, players_of(model)
        self.columns, rows = np.unique([c for own in players.columns for c in own], return_inverse=True)
        self.depth, self.n_outputs = int(forest.depths.max(initial=1)), len(model.bias)
        self.game = Game(
            model.evaluator.trees,
            model.evaluator.splits,
            read_only(forest.values),
            read_only(forest.slopes),
            read_only(forest.covers),
            read_only(forest.centres),
            players.of_splits,
            players.of_slopes,
            np.cumsum([0, *map(len, players.columns)]),
            rows,
            _quadrature((self.depth + 1) // 2),
        )
        step = max(1, _LEAVES_A_BLOCK >> max(self.depth, 6))
        self.blocks = [(first, min(first + step, len(forest))) for first in range(0, len(forest), step)]
        self.expected_value = model.bias + sum(_mean_of_trees(model, *block) for block in self.blocks)
        self.corrections = Corrections(model)
        table_cells = 2 * self.depth * self.n_outputs
        most_rows = _MOST_ROWS if table_cells << self.depth <= _MOST_CELLS else _MOST_CELLS // table_cells
        self.batch_rows = max(64, min(most_rows, _MOST_ROWS, _MOST_CELLS // (len(input_names(model)) * self.n_outputs)))

    def _space(self, n_rows: int) -> Space:
        depth, n_leaves = self.depth, max(1 << self.depth, LANES)
        n_slots = min(n_leaves, 1 << (n_rows - 1).bit_length())  # look-ups read up to a power of two
        return Space(
            players=np.empty(depth, np.int64),
            seat_of_level=np.empty(depth, np.int64),
            masks=np.empty(depth, np.int64),
            nodes=np.empty(2 * n_leaves),
            live=np.empty(n_leaves, np.uint16),
            shares=aligned_zeros((depth, n_leaves)),
            terms=aligned_zeros((3, self.n_outputs, n_leaves)),
            weights=aligned_zeros((2, depth, n_leaves)),
            factors=aligned_zeros((4, depth, LANES)),
            slot_of_leaf=np.full(n_leaves, -1, np.int32),
            reached=np.empty(n_slots, np.uint16),
            slots=np.empty(n_rows, np.uint16),
            table=aligned_zeros((2, depth, self.n_outputs, n_slots)),
        )

    def values(self, bins: np.ndarray, n_rows: int, n_threads: int) -> np.ndarray:
        """float64 (the columns that trees ask about, outputs, rows)."""
        shape = (len(self.columns), self.n_outputs, bins.shape[1])
        spaces = [self._space(bins.shape[1]) for _ in self.blocks[:n_threads]]

        def explain(job: tuple[Space, tuple[int, int]]) -> np.ndarray:
            part = aligned_zeros(shape)
            add_shapley(self.game, job[0], *job[1], bins, n_rows, part)
            return part[..., :n_rows]

        total = np.zeros((*shape[:2], n_rows))
        for first in range(0, len(self.blocks), n_threads):
            for part in run_all(explain, zip(spaces, self.blocks[first:], strict=False), n_threads):
                total += part
        return total


def _mean_of_trees(model: Model, first: int, end: int) -> np.ndarray:
    forest = model.forest
    starts = forest.first_leaves[first : end + 1]
    leaves = slice(starts[0], starts[-1])
    covers = forest.covers[leaves].astype(np.float64)
    totals = np.repeat(np.add.reduceat(covers, starts[:-1] - starts[0]), np.diff(starts))
    shares = np.divide(covers, totals, out=np.repeat(1 / np.diff(starts), np.diff(starts)), where=totals > 0)
    return (shares[:, None] * leaf_means(model, leaves)).sum(axis=0)


_explainers: WeakKeyDictionary[Model, _Explainer] = WeakKeyDictionary()


def _explainer(model: Model) -> _Explainer:
    return _explainers.get(model) or _explainers.setdefault(model, _Explainer(model))


def expected_value(model: Model) -> np.ndarray:
    """The raw score when nothing is known of a row, without its offset: (outputs)."""
    return _explainer(model).expected_value.copy()


def shap_values(model: Model, source: Source, n_jobs: int | None = None) -> np.ndarray:
    """float64 (rows, input columns, outputs). Over the columns they add up to the raw score less `expected_value`."""
    explainer, names = _explainer(model), input_names(model)
    result, start = np.zeros((source.n_rows, len(names), len(model.bias))), 0
    for batch in source.batches(explainer.batch_rows):
        n_rows, values = batch.n_rows, result[start : start + batch.n_rows]
        bins = model.binner.bins(fields := model.schema.read(batch, model.binner.fields), 0, n_rows)
        if len(explainer.columns):
            values[:, explainer.columns] = explainer.values(bins, n_rows, thread_count(n_jobs)).transpose(2, 0, 1)
        explainer.corrections.add(fields, values)
        for name, offsets in model.offsets(batch).items():
            values[:, names.index(name)] += offsets
        start += n_rows
    return result
