"""Lay a plan out: how its members order the rows, which they hold out, and which they are scored on."""

from collections.abc import Sequence
from dataclasses import dataclass

from ordboost.boosting.plan import Blocks, FitPlan, MemberPlan, Settings, Stopping, Validation
from ordboost.dataset import Dataset
from ordboost.features.specs import FeatureSpec, KeySpec
from ordboost.planning.offers import Offers


@dataclass(frozen=True)
class Ensemble:
    """Members that differ only by chance."""

    n_members: int
    settings: Settings
    stopping: Stopping
    effects: tuple[KeySpec, ...] = ()


def blocks_of(dataset: Dataset) -> Blocks:
    return "time" if dataset.targets.times is not None else "rows" if dataset.targets.groups is None else "groups"


def validation_for(dataset: Dataset, n_rows: int, n_members: int) -> Validation:
    """A fold is a fifth of a small table, and less of a large one, where fewer rows already give a steady loss."""
    n_folds, blocks = max(n_members, 5, min(n_rows // 10_000, 10), n_rows // 100_000), blocks_of(dataset)
    return Validation(
        blocks, n_folds, "new groups" if blocks == "time" and dataset.targets.groups is not None else "all"
    )


def laid_out(
    offers: Offers, features: Sequence[FeatureSpec], ensemble: Ensemble, validation: Validation, seed: int
) -> FitPlan:
    """Members hold out a fold each where the folds are random, and else the same rows."""
    dataset, own_folds = offers.dataset, validation.hold_out in ("rows", "groups")
    members = tuple(
        MemberPlan(
            tuple(features),
            ensemble.settings,
            blocks_of(dataset),
            index * own_folds,
            1.0,
            seed + 1 + index,
            ensemble.effects,
        )
        for index in range(ensemble.n_members)
    )
    return FitPlan(dataset.table.schema, offers.objective, members, validation, ensemble.stopping, seed)
