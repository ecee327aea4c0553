"""Grow an earlier forest's trees again on a member's rows: the same splits, with leaves fitted afresh."""

from collections.abc import Hashable
from dataclasses import replace
from typing import cast

import numpy as np

from ordboost.boosting.effects import FIRST_SWEEPS
from ordboost.boosting.grower import TreeSampler, leaf_steps
from ordboost.boosting.local import LocalMembers
from ordboost.boosting.member import Member
from ordboost.boosting.plan import FitPlan
from ordboost.features.definitions import (
    EFFECT,
    GATE,
    NEW_SIDE,
    POOLINGS,
    UNLEARNT,
    USUAL_SIDE,
    Binned,
    Feature,
    Level,
    Projection,
    Statistic,
)
from ordboost.features.encoding import Encoder, encoder_for
from ordboost.features.specs import (
    ColumnSpec,
    FeatureSpec,
    FixedSpec,
    KeySpec,
    Splits,
    WordSpec,
    columns_of,
    thresholds,
)
from ordboost.kernels import state
from ordboost.model.evaluator import Evaluator
from ordboost.model.forest import Forest
from ordboost.model.model import Model
from ordboost.planning.offers import Offers
from ordboost.planning.projections import linear_spec

_TREES_A_ROUND = 32


class Replay:
    """Its specs offer only the splits that the forest makes. Level effects are no splits, and are fitted anew."""

    def __init__(self, model: Model, offers: Offers) -> None:
        is_effect = model.holds_effects()
        stumps = model.forest.take(np.flatnonzero(is_effect))
        effects = replace(model, forest=stumps, offset_column=None, exposure_column=None)
        self.effect_scores = np.concatenate([effects.raw_scores(source) for source in offers.dataset.table.sources])
        self.model = replace(model, forest=model.forest.take(np.flatnonzero(~is_effect)))
        self.dataset, forest = offers.dataset, self.model.forest
        by_source = {_source_of(feature): feature for feature in model.features}
        specs = {source: _spec_of(feature, offers) for source, feature in by_source.items()}
        numbers = {pair: number for number, pair in enumerate(columns_of(specs.values()))}
        self.column_of = np.array([numbers[specs[_source_of(own)], _column_within(own)] for own in model.features], int)
        asked = np.column_stack([self.column_of[forest.splits[:, 0]], forest.splits[:, 1:]])
        questions, candidates = np.unique(asked, axis=0, return_inverse=True)
        self.splits = np.column_stack([asked[:, 0], candidates.ravel()])
        by_column = iter(np.split(questions, questions[:, 0].searchsorted(np.arange(1, len(numbers)))))

        def only_asked(splits: Splits) -> Splits:
            _, low, high = next(by_column).T
            return replace(splits, low=low, high=high)

        self.specs = tuple(replace(spec, splits=tuple(map(only_asked, spec.splits))) for spec in specs.values())
        self.keys_with_effects = {
            own.key.parts for own in model.features if isinstance(own, Statistic) and own.measure == EFFECT
        }
        self.averaged = offers.objective.statistic_targets(self.dataset.targets, self.dataset.n_learning)
        self.encoders = {spec: self._encoder(spec) for spec in self.specs}

    def _encoder(self, spec: FeatureSpec) -> Encoder:
        table = self.dataset.table
        if isinstance(spec, ColumnSpec) and isinstance(gate := cast(Feature, spec.feature), Statistic):
            return Encoder(
                np.where(np.isin(table.digits(*gate.fields), gate.key.cells), USUAL_SIDE, NEW_SIDE).astype(np.uint8)
            )
        return encoder_for(spec, table, self.averaged)

    def scores(self, plan: FitPlan, member: Member, index: int, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the four models' raw scores after the replay, and the earlier forest's own on ordered statistics."""
        forest, loss, rate = self.model.forest, plan.objective.loss, self.model.record.settings["learning_rate"]
        settings = replace(
            member.plan.settings, max_depth=max(1, int(forest.depths.max(initial=0))), learning_rate=rate
        )
        effects = tuple(
            spec for spec in self.specs if isinstance(spec, KeySpec) and spec.parts in self.keys_with_effects
        )
        plan = replace(plan, members=(replace(member.plan, features=self.specs, settings=settings, effects=effects),))
        twins = LocalMembers(plan, self.dataset.targets, [member.fold], n_threads)
        twins.fill(self.encoders.__getitem__, self.averaged, keep=False)
        [twin], trees = twins.members, _trees_of_member(forest, index)
        size = 1 if loss.derives_in_python else _TREES_A_ROUND
        twins.fit_effects(FIRST_SWEEPS)
        for start in range(0, len(trees), size):
            twin.start_round(planned := self._planned(TreeSampler(twin.plan, loss), trees[start : start + size]))
            twins.perform([leaf_steps(loss)], range(len(planned.depths)))
        n_rows = len(member.order.rows)
        bins = np.ascontiguousarray(twin.growth.rows.bins[:, : -(-n_rows // 64) * 64])
        replayed = np.stack([twin.raw_scores(model, slice(None)) for model in range(state.MODELS)], axis=-1)
        return replayed, self.effect_scores[member.order.rows] + Evaluator(forest, self.column_of).sum(bins, n_rows)

    def _planned(self, sampler: TreeSampler, trees: np.ndarray) -> state.Trees:
        planned, forest = sampler.draw(len(trees)), self.model.forest
        planned.depths[:] = forest.depths[trees]
        planned.slope_columns[:] = np.append(self.column_of, -1)[forest.slope_features[trees]]
        for splits, first, depth in zip(planned.splits, forest.first_splits[trees], planned.depths, strict=True):
            splits[:depth, :2] = self.splits[first : first + depth]
        return planned


def _trees_of_member(forest: Forest, member: int) -> np.ndarray:
    _, firsts, counts = np.unique(forest.stages, return_index=True, return_counts=True)
    return firsts + member % counts


def _source_of(feature: Feature) -> Hashable:
    """Equal for features that one spec gives."""
    if isinstance(feature, Binned | Level):
        return feature
    if isinstance(feature, Projection):
        return feature if feature.measure == UNLEARNT else feature.fields
    return feature.key if isinstance(feature, Statistic) else feature.field


def _column_within(feature: Feature) -> int:
    if isinstance(feature, Binned | Level):
        return 0
    if isinstance(feature, Statistic | Projection):
        return max(feature.measure, 0)
    return feature.measure * len(POOLINGS) + POOLINGS.index(feature.pooling)


def _spec_of(feature: Feature, offers: Offers) -> FeatureSpec:
    if isinstance(feature, Binned | Level):
        n_bins = offers.dataset.table.radix(feature if isinstance(feature, Binned) else feature.field)
        return ColumnSpec(feature, thresholds(min(n_bins, 256), sign=offers.sign(feature.fields[0])))
    if isinstance(feature, Statistic) and feature.measure == GATE:
        return ColumnSpec(cast(Level, feature), thresholds(3))  # a fixed function of a level, like its code
    if isinstance(feature, Statistic):
        return KeySpec.of(feature.key.parts, offers.objective.priors, counted=True)
    if isinstance(feature, Projection) and feature.measure == UNLEARNT:
        return FixedSpec.of(feature.field, [feature])
    if isinstance(feature, Projection):
        return linear_spec(feature.field, offers.dataset, offers.objective)
    return WordSpec.of(feature.field, offers.objective.priors)
