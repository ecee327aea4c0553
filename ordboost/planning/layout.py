"""Lay a plan out: how its members order the rows, which they hold out, and which they are scored on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ordboost.boosting.plan import Blocks, FitPlan, MemberPlan, Settings, Stopping, Validation
from ordboost.dataset import Dataset
from ordboost.features.specs import EffectSpec, FeatureSpec, KeySpec, ObliqueSpec
from ordboost.planning.interactions import Interactions
from ordboost.planning.offers import Offers

_BACKTEST_FOLDS = 5  # a shorter backtest would say too little about rows that lie far ahead
_JUDGED = 4000  # rows that give a loss to about 2%, and a difference between two fits far better


@dataclass(frozen=True)
class Ensemble:
    n_members: int
    settings: Settings
    stopping: Stopping


@dataclass(frozen=True)
class View:
    """How some of the members look at the rows. Members of one view differ only by chance."""

    features: tuple[FeatureSpec, ...]
    effects: tuple[KeySpec | EffectSpec, ...] = ()
    half_life: float | None = None
    weight: float = 1.0
    pace: float = 1.0  # of the ensemble's learning rate, since all members grow equally many trees
    settings: Settings | None = None  # in place of the ensemble's, but for the rate

    @property
    def n_columns(self) -> int:
        return sum(len(spec.splits) for spec in self.features)


def random_blocks(dataset: Dataset) -> Blocks:
    return "rows" if dataset.targets.groups is None else "groups"


def _n_folds(n_rows: int) -> int:
    """A fold is a fifth of a small table, and less of a large one, where fewer rows already give a steady loss."""
    return max(5, min(n_rows // 10_000, 10), n_rows // 100_000)


def folds_to_judge_by(n_rows: int) -> int:
    return min(_n_folds(n_rows), math.ceil(_JUDGED * _n_folds(n_rows) / n_rows))


def validation_for(dataset: Dataset, n_rows: int) -> Validation:
    if dataset.targets.times is not None:
        return Validation("time", _BACKTEST_FOLDS, "all" if dataset.targets.groups is None else "new groups")
    return Validation(random_blocks(dataset), _n_folds(n_rows), n_judging=folds_to_judge_by(n_rows))


def laid_out(offers: Offers, views: Sequence[View], ensemble: Ensemble, validation: Validation, seed: int) -> FitPlan:
    """Members go to the views by weight. They hold out a fold each where folds are random, or else the same rows."""
    views, members = sorted(views, key=lambda view: -view.weight)[: ensemble.n_members], list[MemberPlan]()
    counts, interactions = [1] * len(views), Interactions.of(offers.dataset)
    while sum(counts) < ensemble.n_members:
        counts[max(range(len(views)), key=lambda place: views[place].weight / counts[place])] += 1
    for number, (view, count) in enumerate(zip(views, counts, strict=True)):
        settings = replace(
            view.settings or ensemble.settings, learning_rate=ensemble.settings.learning_rate * view.pace
        )
        order_by = random_blocks(offers.dataset)
        features = interactions.among(view.features)
        effects = tuple(spec for spec in view.effects if interactions.allow(spec.fields))
        alike = MemberPlan(
            features, settings, order_by, view=number, effects=effects, half_life=view.half_life, sets=interactions.sets
        )
        for index in range(len(members), len(members) + count):
            fold = index % validation.n_folds if validation.hold_out in ("rows", "groups") else 0
            members.append(_reseeded(replace(alike, fold=fold, weight=view.weight / count), seed + 1 + index))
    for fold in range(len(members), validation.n_judging or 0):
        members.append(_reseeded(replace(members[0], fold=fold, weight=0.0), seed + 1 + fold))
    return FitPlan(offers.dataset.table.schema, offers.objective, tuple(members), validation, ensemble.stopping, seed)


def _reseeded(member: MemberPlan, seed: int) -> MemberPlan:
    """Weighted sums are learnt from a member's own rows, so no two members may share their spec."""
    features = tuple(replace(own, seed=seed) if isinstance(own, ObliqueSpec) else own for own in member.features)
    return replace(member, features=features, seed=seed)
