"""Grow an earlier forest's trees again on a member's rows: the same splits, with leaves fitted afresh."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ordboost.boosting.grower import leaf_steps
from ordboost.boosting.loop import start_members
from ordboost.boosting.member import Member
from ordboost.features.bins import to_bins
from ordboost.features.candidates import Splits, one_hot, thresholds
from ordboost.features.definitions import POOLINGS, Binned, Feature, Level, Statistic, operate
from ordboost.features.ingredients import Fixed, Ingredient, KeyStatistics, WordStatistics
from ordboost.features.order import Order
from ordboost.features.statistics import Signal
from ordboost.features.table import Table
from ordboost.frames import Words
from ordboost.kernels import state
from ordboost.model.evaluator import Evaluator
from ordboost.model.forest import Forest
from ordboost.model.model import Model
from ordboost.threads import run_all

_TREES_A_ROUND = 32


class Replay:
    def __init__(self, model: Model, table: Table, signal: Signal, signs: dict[str, int]) -> None:
        forest, schema = model.forest, table.schema
        self.forest, self.bias, self.rate = forest, model.bias, model.info["chosen"]["learning_rate"]
        by_source: dict[Hashable, list[int]] = {}
        for index, feature in enumerate(model.features):
            by_source.setdefault(_source_of(feature), []).append(index)
        self.column_of = np.argsort([index for indices in by_source.values() for index in indices])
        asked = np.column_stack([self.column_of[forest.splits[:, 0]], forest.splits[:, 1:]])
        questions, candidates = np.unique(asked, axis=0, return_inverse=True)
        self.splits = np.column_stack([asked[:, 0], candidates.ravel()])
        self.ingredients: list[Ingredient] = []
        for indices in by_source.values():
            inner = _ingredient(model.features[indices[0]], table, signal)
            picked = [_column_within(model.features[index]) for index in indices]
            name = schema.columns[schema.fields[model.features[indices[0]].fields[0]].column].name
            own = [questions[questions[:, 0] == self.column_of[index]] for index in indices]
            splits = [
                Splits(lines[:, 1], lines[:, 2], inner.splits[column].n_bins, signs.get(name, 0))
                for lines, column in zip(own, picked, strict=True)
            ]
            self.ingredients.append(_Picked(inner, picked, splits))

    def scores(self, member: Member, index: int, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the four models' raw scores after the replay, and the earlier forest's own on ordered statistics."""
        depth = max(1, int(self.forest.depths.max()))
        settings = replace(member.settings, max_depth=depth, learning_rate=self.rate)
        [twin] = start_members(member.problem, self.ingredients, [member.order], settings, 0, n_threads)
        trees, loss = _trees_of_member(self.forest, index), member.problem.loss
        size = 1 if loss.kind == state.GIVEN else _TREES_A_ROUND
        for start in range(0, len(trees), size):
            planned = self._planned(twin, trees[start : start + size])
            twin.start_round(planned)
            jobs = twin.jobs(leaf_steps(loss), range(len(planned.depths)), n_threads)
            run_all(lambda job: job(), jobs, n_threads, abort=twin.abort)
        n_rows = len(member.order.rows)
        bins = np.ascontiguousarray(twin.growth.rows.bins[:, : -(-n_rows // 64) * 64])
        replayed = np.stack([twin.raw_scores(model, slice(None)) for model in range(state.MODELS)], axis=-1)
        return replayed, self.bias + Evaluator(self.forest, self.column_of).sum(bins, n_rows)

    def _planned(self, twin: Member, trees: np.ndarray) -> state.Trees:
        planned, forest = twin.planner.plan(len(trees)), self.forest
        planned.depths[:] = forest.depths[trees]
        planned.slope_columns[:] = np.append(self.column_of, -1)[forest.slope_features[trees]]
        for splits, first, depth in zip(planned.splits, forest.first_splits[trees], planned.depths, strict=True):
            splits[:depth, :2] = self.splits[first : first + depth]
        return planned


class _Picked:
    """Some columns of an ingredient, which offer only the splits that the forest makes."""

    def __init__(self, inner: Ingredient, columns: Sequence[int], splits: list[Splits]) -> None:
        self.inner, self.columns, self.splits = inner, columns, splits

    def fill(self, order: Order, targets: np.ndarray, out: np.ndarray) -> None:
        every = np.empty((len(self.inner.splits), out.shape[1]), np.uint8)
        self.inner.fill(order, targets, every)
        out[:] = every[self.columns]

    def release(self) -> None:
        self.inner.release()

    def question(self, column: int, low: int, high: int) -> tuple[Feature, int, int]:
        return self.inner.question(self.columns[column], low, high)

    def fields_asked(self, low: int, high: int) -> tuple[int, ...]:
        return self.inner.fields_asked(low, high)


def _trees_of_member(forest: Forest, member: int) -> np.ndarray:
    _, firsts, counts = np.unique(forest.stages, return_index=True, return_counts=True)
    return firsts + member % counts


def _source_of(feature: Feature) -> Hashable:
    """Equal for features that one ingredient gives."""
    if isinstance(feature, Binned | Level):
        return feature
    return feature.key if isinstance(feature, Statistic) else feature.field


def _column_within(feature: Feature) -> int:
    if isinstance(feature, Binned | Level):
        return 0
    if isinstance(feature, Statistic):
        return feature.measure
    return feature.measure * len(POOLINGS) + POOLINGS.index(feature.pooling)


def _ingredient(feature: Feature, table: Table, signal: Signal) -> Ingredient:
    def bins(number: Binned) -> np.ndarray:
        return to_bins(operate(number.operation, [table.numbers(field) for field in number.fields]), number.borders)

    if isinstance(feature, Binned):
        return Fixed(feature, bins(feature), thresholds(feature.n_bins))
    if isinstance(feature, Level):
        return Fixed(feature, table.digits(feature.field), one_hot(np.zeros(0), table.radix(feature.field)))
    if isinstance(feature, Statistic):
        digits = [bins(part) if isinstance(part, Binned) else table.digits(part) for part in feature.key.parts]
        return KeyStatistics(feature.key.parts, feature.key.radices, digits, signal)
    words = table.fields[feature.field]
    assert isinstance(words, Words)
    return WordStatistics(feature.field, words, len(feature.scores), signal)
