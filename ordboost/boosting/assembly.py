"""From the members' trees to a forest, and the features that it uses."""

from collections.abc import Sequence

import numpy as np

from ordboost.boosting.loop import Run
from ordboost.boosting.unseen import with_neutral_unseen
from ordboost.features.definitions import Feature, Level
from ordboost.features.ingredients import Ingredient
from ordboost.model.forest import Forest


def stacked(run: Run, name: str) -> np.ndarray:
    """One array of `kernels.state.Trees` for all the trees kept, the members taking turns."""
    each = [
        np.concatenate([getattr(trees, name) for trees in (member.planner.plan(0), *member.rounds)])[: run.trees_kept]
        for member in run.members
    ]
    return np.stack(each, axis=1).reshape(-1, *each[0].shape[1:])


def column_owners(ingredients: Sequence[Ingredient]) -> list[tuple[Ingredient, int]]:
    return [(ingredient, index) for ingredient in ingredients for index in range(len(ingredient.splits))]


def assemble(run: Run) -> tuple[tuple[Feature, ...], Forest]:
    member = run.members[0]
    candidates, owners = member.planner.candidates, column_owners(member.ingredients)
    depths, slope_columns = stacked(run, "depths"), stacked(run, "slope_columns")
    levels = np.arange(run.settings.max_depth) < depths[:, None]
    leaves = np.arange(1 << run.settings.max_depth) < 1 << depths[:, None]
    chosen = stacked(run, "splits")[levels]
    _, first_uses, which = np.unique(chosen[:, 1], return_index=True, return_inverse=True)
    features: dict[Feature, int] = {}
    feature_of_column = np.full(len(owners) + 1, -1)
    questions, seen = [], {}
    for column, candidate, _ in chosen[first_uses].tolist():
        ingredient, index = owners[column]
        feature, low, high = ingredient.question(index, int(candidates.low[candidate]), int(candidates.high[candidate]))
        feature_of_column[column] = features.setdefault(feature, len(features))
        questions.append((features[feature], low, high))
        if isinstance(feature, Level):
            offered = ingredient.splits[index].low
            seen[features[feature]] = (int(offered.min()), int(offered.max()))
    scale = (member.problem.units.scale / len(run.members)).astype(np.float32)
    covers, moments = stacked(run, "covers")[leaves].T
    forest = Forest(
        depths=depths,
        stages=np.arange(len(depths)) // len(run.members),
        slope_features=feature_of_column[slope_columns],
        slope_origins=np.append(candidates.n_bins // 2, 0)[slope_columns],
        splits=np.array(questions, np.int64).reshape(-1, 3)[which],
        values=stacked(run, "values")[leaves] * scale,
        slopes=stacked(run, "slopes")[leaves] * scale,
        covers=covers.copy(),
        centres=moments / np.maximum(covers, np.float32(1e-30)),
    )
    return tuple(features), with_neutral_unseen(forest, seen)


def field_gains(run: Run, n_fields: int) -> np.ndarray:
    """The gain of the splits on each field. A derived feature's gain is shared evenly among its fields."""
    candidates, owners = run.members[0].planner.candidates, column_owners(run.members[0].ingredients)
    chosen, gains = stacked(run, "splits").reshape(-1, 3), np.maximum(stacked(run, "gains").ravel(), 0)
    by_candidate = np.bincount(chosen[:, 1], gains)
    used = np.flatnonzero(by_candidate)
    totals = np.zeros(n_fields)
    for candidate, column in zip(
        used.tolist(), (candidates.first.searchsorted(used, "right") - 1).tolist(), strict=True
    ):
        fields = owners[column][0].fields_asked(int(candidates.low[candidate]), int(candidates.high[candidate]))
        for field in fields:
            totals[field] += by_candidate[candidate] / len(fields)
    return totals


def ingredient_uses(run: Run) -> np.ndarray:
    """How many splits each ingredient got."""
    sizes = [len(ingredient.splits) for ingredient in run.members[0].ingredients]
    levels = np.arange(run.settings.max_depth) < stacked(run, "depths")[:, None]
    return np.bincount(
        np.repeat(np.arange(len(sizes)), sizes)[stacked(run, "splits")[levels][:, 0]], minlength=len(sizes)
    )
