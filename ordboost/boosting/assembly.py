"""From a run's trees to a model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import cast

import numpy as np

from ordboost.boosting.effects import Effects, effect_stumps
from ordboost.boosting.loop import Run
from ordboost.boosting.neutral import neutral_stumps
from ordboost.features.definitions import Feature, Statistic
from ordboost.features.specs import BundleSpec, ColumnSpec, FeatureSpec, Question, columns_of, fields_asked
from ordboost.kernels import state
from ordboost.model.forest import Forest
from ordboost.model.model import Model
from ordboost.model.record import MemberRecord


def assemble(run: Run) -> Model:
    plan, features = run.plan, dict[Feature, int]()
    total = sum(member.weight for member in plan.members)
    trees = [_forest(run, index, features, total) for index, own in enumerate(plan.members) if own.weight]
    forest, objective = Forest.interleave(trees + _effect_stumps(run, features, total)), plan.objective
    del trees  # they are as large as the forest
    forest = Forest.join([forest, *neutral_stumps(plan, forest, features)])
    members = [MemberRecord(member.weight / total, asdict(member.settings)) for member in plan.members if member.weight]
    model = Model(plan.schema, tuple(features), forest, objective.units.bias, objective.loss.link, members=members)
    return model.without_unread_levels()


def _effect_stumps(run: Run, features: dict[Feature, int], total_weight: float) -> list[Forest]:
    by_key: dict[FeatureSpec, list[tuple[Effects, float]]] = {}
    for member, fitted in zip(run.plan.members, run.effects_kept, strict=False):
        for spec, effects in zip(member.effects, fitted, strict=True):
            by_key.setdefault(spec, []).append((effects, member.weight / total_weight))
    keys = [cast(Statistic, run.statistics[spec][0]).key for spec in by_key]
    scale = run.plan.objective.units.scale
    return [own for pair in zip(keys, by_key.values(), strict=True) for own in effect_stumps(*pair, scale, features)]


def _kept(run: Run, member: int, name: str) -> np.ndarray:
    """One array of `kernels.state.Trees`, for all of a member's trees that are kept."""
    return np.concatenate([getattr(trees[member], name) for trees in run.rounds])[: run.trees_kept]


def _levels(run: Run, member: int) -> np.ndarray:
    return np.arange(run.plan.members[member].settings.max_depth) < _kept(run, member, "depths")[:, None]


def _asked(candidates: state.Candidates, chosen: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Each candidate's column, and its lowest and highest bin."""
    columns = candidates.first.searchsorted(chosen, "right") - 1
    return zip(columns.tolist(), candidates.low[chosen].tolist(), candidates.high[chosen].tolist(), strict=True)


def _question(run: Run, spec: FeatureSpec, place: int, low: int, high: int) -> Question:
    if isinstance(spec, BundleSpec):
        return spec.questions[low, high]
    return spec.feature if isinstance(spec, ColumnSpec) else run.statistics[spec][place], low, high


def _forest(run: Run, index: int, features: dict[Feature, int], total_weight: float) -> Forest:
    """One member's trees. The features that they read are numbered in `features`."""
    member, depths = run.plan.members[index], _kept(run, index, "depths")
    columns, slope_columns = columns_of(member.features), _kept(run, index, "slope_columns")
    chosen, which = np.unique(_kept(run, index, "splits")[_levels(run, index)][:, 1], return_inverse=True)
    questions, feature_of_column = [], np.full(len(columns) + 1, -1)
    for column, *bins in _asked(member.candidates, chosen):
        feature, low, high = _question(run, *columns[column], *bins)
        feature_of_column[column] = features.setdefault(feature, len(features))
        questions.append((features[feature], low, high))
    leaves = np.flatnonzero(np.arange(1 << member.settings.max_depth) < 1 << depths[:, None])

    def of_leaves(name: str) -> np.ndarray:
        padded = _kept(run, index, name)
        return padded.reshape(-1, padded.shape[2]).take(leaves, axis=0)

    scale = (run.plan.objective.units.scale * member.weight / total_weight).astype(np.float32)
    covers, moments = of_leaves("covers").T
    return Forest(
        depths=depths,
        stages=np.arange(len(depths)),
        slope_features=feature_of_column[slope_columns],
        slope_origins=np.append(member.candidates.n_bins // 2, 0)[slope_columns],
        splits=np.array(questions, np.int64).reshape(-1, 3)[which],
        values=of_leaves("values") * scale,
        slopes=of_leaves("slopes") * scale,
        covers=covers,
        centres=moments / np.maximum(covers, np.float32(1e-30)),
    )


def field_gains(run: Run) -> np.ndarray:
    """The gain of the splits on each field. A derived feature's gain is shared evenly among its fields."""
    totals = np.zeros(len(run.plan.schema.fields))
    for index, member in enumerate(run.plan.members):
        gains = np.bincount(_kept(run, index, "splits")[..., 1].ravel(), _kept(run, index, "gains").ravel().clip(0))
        columns, used = columns_of(member.features), np.flatnonzero(gains)
        for gain, (column, low, high) in zip(gains[used].tolist(), _asked(member.candidates, used), strict=True):
            for field in (fields := fields_asked(columns[column][0], low, high)):
                totals[field] += gain / len(fields)
    return totals


def split_counts(run: Run) -> Counter[FeatureSpec]:
    counts: Counter[FeatureSpec] = Counter()
    for index, member in enumerate(run.plan.members):
        used = np.bincount(_kept(run, index, "splits")[_levels(run, index)][:, 0], minlength=member.n_columns)
        for (spec, _), count in zip(columns_of(member.features), used.tolist(), strict=True):
            counts[spec] += count
    return counts
