"""Lay a plan out: how its members order the rows, which they hold out, and which they are scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ordboost.boosting.plan import Blocks, FitPlan, MemberPlan, Settings, Stopping, Validation
from ordboost.dataset import Dataset
from ordboost.features.specs import EffectSpec, FeatureSpec, KeySpec
from ordboost.planning.offers import Offers

_BACKTEST_FOLDS = 5  # a shorter backtest would say too little about rows that lie far ahead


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


def validation_for(dataset: Dataset, n_rows: int, n_members: int) -> Validation:
    """A fold is a fifth of a small table, and less of a large one, where fewer rows already give a steady loss."""
    if dataset.targets.times is not None:
        return Validation("time", _BACKTEST_FOLDS, "all" if dataset.targets.groups is None else "new groups")
    return Validation(random_blocks(dataset), max(n_members, 5, min(n_rows // 10_000, 10), n_rows // 100_000))


def laid_out(offers: Offers, views: Sequence[View], ensemble: Ensemble, validation: Validation, seed: int) -> FitPlan:
    """Members go to the views by weight. They hold out a fold each where folds are random, or else the same rows."""
    views, members = sorted(views, key=lambda view: -view.weight)[: ensemble.n_members], list[MemberPlan]()
    counts = [1] * len(views)
    while sum(counts) < ensemble.n_members:
        counts[max(range(len(views)), key=lambda place: views[place].weight / counts[place])] += 1
    for view, count in zip(views, counts, strict=True):
        settings = replace(ensemble.settings, learning_rate=ensemble.settings.learning_rate * view.pace)
        order_by = random_blocks(offers.dataset)
        alike = MemberPlan(view.features, settings, order_by, effects=view.effects, half_life=view.half_life)
        for index in range(len(members), len(members) + count):
            fold = index if validation.hold_out in ("rows", "groups") else 0
            members.append(replace(alike, fold=fold, weight=view.weight / count, seed=seed + 1 + index))
    return FitPlan(offers.dataset.table.schema, offers.objective, tuple(members), validation, ensemble.stopping, seed)
