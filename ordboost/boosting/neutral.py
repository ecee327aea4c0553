"""Score what training never met neutrally: a new level in a column that is split by level, or a first gap in a number.

Such a value fails every question about its column, so the trees alone would score it like the level that they asked
about least, or like the median. One stump for each such column moves it to the average.
"""

import numpy as np

from ordboost.boosting.plan import FitPlan
from ordboost.features.definitions import Binned, Feature, Level
from ordboost.features.specs import BundleSpec, ColumnSpec
from ordboost.kernels.shifts import add_shifts
from ordboost.model.forest import Forest

_NEGLIGIBLE = 0.01  # of the target's spread, or in log odds: a smaller shift is not worth a tree's time to predict


def neutral_stumps(plan: FitPlan, forest: Forest, features: dict[Feature, int]) -> list[Forest]:
    """A feature that only a stump reads is added to `features`."""
    specs = [own for spec in plan.features for own in (spec.members if isinstance(spec, BundleSpec) else [spec])]
    complete = [spec for spec in specs if isinstance(spec, ColumnSpec) and spec.splits[0].low.all()]
    # All the numbers made from one column go missing together, so they are one case.
    triggers: dict[object, ColumnSpec] = {}
    for spec in complete:
        if isinstance(spec.feature, Binned) and len(spec.fields) == 1 and not spec.splits[0].has_missing:
            triggers.setdefault(plan.schema.fields[spec.fields[0]].column, spec)
    triggers |= {own.feature: own for own in specs if isinstance(own, ColumnSpec) and isinstance(own.feature, Level)}
    places = {key: place for place, key in enumerate(triggers)}
    cases = np.full((len(features) + 1, 2), -1)
    for spec in [*complete, *triggers.values()]:
        if spec.feature in features and (isinstance(spec.feature, Level) or not spec.splits[0].has_missing):
            columns = [plan.schema.fields[field].column for field in spec.fields]
            keys = [spec.feature] if isinstance(spec.feature, Level) else columns
            cases[features[spec.feature], : len(keys)] = [places.get(key, -1) for key in keys]
    stumps = []
    for spec, shift in zip(triggers.values(), _mean_shifts(forest, cases, len(triggers)), strict=True):
        if (np.abs(shift) > _NEGLIGIBLE * plan.objective.units.scale).any():
            [splits], feature = spec.splits, features.setdefault(spec.feature, len(features))
            met = (splits.low.min(), splits.low.max()) if isinstance(spec.feature, Level) else (1, splits.n_bins - 1)
            covers = [0, forest.covers[: forest.first_leaves[1]].sum()]
            stumps.append(Forest.stump(forest.n_stages - 1, (feature, *met), covers, values=[-shift, 0 * shift]))
    return stumps


def _mean_shifts(forest: Forest, cases: np.ndarray, n_cases: int) -> np.ndarray:
    """How far the training rows' mean score would move in each case. `cases` gives up to two for each feature."""
    asked, slot = np.nonzero(cases[forest.splits[:, 0]] >= 0)
    trees, features = forest.first_splits.searchsorted(asked, "right") - 1, forest.splits[asked, 0]
    pairs, which = np.unique(trees * n_cases + cases[features, slot], return_inverse=True)
    bits = np.zeros(len(pairs), np.int64)
    np.bitwise_or.at(bits, which, 1 << (asked - forest.first_splits[trees]))
    keeps_slope = np.bincount(which, features == forest.slope_features[trees], len(pairs)) == 0
    trees, case = np.divmod(pairs, max(n_cases, 1))
    lines = np.column_stack([case, forest.first_leaves[trees], 1 << forest.depths[trees], bits, keeps_slope])
    shifts = np.zeros((n_cases, forest.values.shape[1]))
    add_shifts(lines, forest.covers, forest.centres, forest.values, forest.slopes, shifts)
    return shifts
