"""Lay a plan out: how its members order the rows, which they hold out, and which they are scored on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ordboost.boosting.plan import Blocks, FitPlan, MemberPlan, Settings, Stopping, Validation
from ordboost.dataset import Dataset
from ordboost.features.specs import EffectSpec, FeatureSpec, KeySpec
from ordboost.planning.interactions import Interactions
from ordboost.planning.offers import Offers

_BACKTEST_FOLDS = 5  # a shorter backtest would say too little about rows that lie far ahead
_JUDGED = 5000  # rows that give a loss to about 2%, and its lowest point far better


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


def random_blocks(dataset: Dataset) -> Blocks:
    return "rows" if dataset.targets.groups is None else "groups"


def validation_for(dataset: Dataset, n_rows: int) -> Validation:
    """A fold is a fifth of a small table, and less of a large one, where fewer rows already give a steady loss."""
    if dataset.targets.times is not None:
        return Validation("time", _BACKTEST_FOLDS, "all" if dataset.targets.groups is None else "new groups")
    n_folds = max(5, min(n_rows // 10_000, 10), n_rows // 100_000)
    return Validation(random_blocks(dataset), n_folds, n_judging=min(n_folds, math.ceil(_JUDGED * n_folds / n_rows)))


def laid_out(offers: Offers, views: Sequence[View], ensemble: Ensemble, validation: Validation, seed: int) -> FitPlan:
    """Members go to the views by weight. They hold out a fold each where folds are random, or else the same rows."""
    views, members = sorted(views, key=lambda view: -view.weight)[: ensemble.n_members], list[MemberPlan]()
    counts, interactions = [1] * len(views), Interactions.of(offers.dataset)
    while sum(counts) < ensemble.n_members:
        counts[max(range(len(views)), key=lambda place: views[place].weight / counts[place])] += 1
    for view, count in zip(views, counts, strict=True):
        settings = replace(ensemble.settings, learning_rate=ensemble.settings.learning_rate * view.pace)
        order_by = random_blocks(offers.dataset)
        features = interactions.among(view.features)
        effects = tuple(spec for spec in view.effects if interactions.allow(spec.fields))
        alike = MemberPlan(
            features, settings, order_by, effects=effects, half_life=view.half_life, sets=interactions.sets
        )
        for index in range(len(members), len(members) + count):
            fold = index % validation.n_folds if validation.hold_out in ("rows", "groups") else 0
            members.append(replace(alike, fold=fold, weight=view.weight / count, seed=seed + 1 + index))
    for fold in range(len(members), validation.n_judging or 0):
        members.append(replace(members[0], fold=fold, weight=0.0, seed=seed + 1 + fold))
    return FitPlan(offers.dataset.table.schema, offers.objective, tuple(members), validation, ensemble.stopping, seed)
