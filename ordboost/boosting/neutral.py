"""Score what training never met neutrally: a new level in a column that is split by level, or a first gap in a number.

The trees alone would score such a value like the level that they asked about least, or like the median. One stump for
each such column moves it to the average.
"""

import itertools

import numpy as np

from ordboost.boosting.plan import FitPlan
from ordboost.features.definitions import WEIGHTED_SUM, Binned, Feature, Level, Statistic
from ordboost.features.specs import BundleSpec, ColumnSpec
from ordboost.kernels.shifts import add_shifts
from ordboost.model.forest import Forest, ranges

_NEGLIGIBLE = 0.01  # of the target's spread, or in log odds: a smaller shift is not worth a tree's time to predict


def neutral_stumps(plan: FitPlan, forest: Forest, features: dict[Feature, int]) -> list[Forest]:
    """A feature that only a stump reads is added to `features`."""
    triggers, case_of = _cases(plan)
    moved = {own: index for own, index in features.items() if getattr(own, "operation", "") != WEIGHTED_SUM}
    pairs = [(index, case) for own, index in moved.items() for case in {case_of.get(at, -1) for at in own.fields}]
    affected = np.array([pair for pair in pairs if pair[1] >= 0], np.int64).reshape(-1, 2)
    stumps, shifts = [], _mean_shifts(forest, affected, np.array(list(map(_unmet_bin, features)), int), len(triggers))
    for spec, shift in zip(triggers, shifts, strict=True):
        if (np.abs(shift) > _NEGLIGIBLE * plan.objective.units.scale).any():
            [splits], feature = spec.splits, features.setdefault(spec.feature, len(features))
            met = (splits.low.min(), splits.low.max()) if isinstance(spec.feature, Level) else (1, splits.n_bins - 1)
            covers = [0, forest.covers[: forest.first_leaves[1]].sum()]
            stumps.append(Forest.stump(forest.n_stages - 1, (feature, *met), covers, values=[-shift, 0 * shift]))
    return stumps


def _cases(plan: FitPlan) -> tuple[list[ColumnSpec], dict[int, int]]:
    """The spec that shows each case, and the case of each field. A column's numbers all go missing together."""
    triggers, case_of, schema = list[ColumnSpec](), dict[int, int](), plan.schema
    unbundled = [own.members if isinstance(own, BundleSpec) else [own] for own in plan.features]
    for spec in itertools.chain(*unbundled):
        if isinstance(spec, ColumnSpec) and len(spec.fields) == 1 and not spec.splits[0].has_missing:
            [field] = spec.fields
            if field not in case_of:
                column = schema.fields_of[schema.fields[field].column] if isinstance(spec.feature, Binned) else ()
                case_of |= dict.fromkeys(
                    [field, *(at for at in column if schema.fields[at].part != "label")], len(triggers)
                )
                triggers.append(spec)
    return triggers, case_of


def _unmet_bin(feature: Feature) -> int:
    return int(feature.bins[-1]) if isinstance(feature, Statistic) else 255 if isinstance(feature, Level) else 0


def _mean_shifts(forest: Forest, affected: np.ndarray, bins: np.ndarray, n_cases: int) -> np.ndarray:
    """How far the training rows' mean score would move in each case. `affected` has (feature, case), sorted."""
    firsts = affected[:, 0].searchsorted(np.arange(len(bins) + 1))
    counts = np.diff(firsts)[forest.splits[:, 0]]
    asked = np.repeat(np.arange(len(counts)), counts)
    cases = affected[ranges(firsts[forest.splits[:, 0]], counts), 1]
    trees, (features, lows, highs) = forest.first_splits.searchsorted(asked, "right") - 1, forest.splits[asked].T
    pairs, which = np.unique(trees * n_cases + cases, return_inverse=True)
    bits, own_bins = 1 << (asked - forest.first_splits[trees]), bins[features]
    fixed, yes = (np.bincount(which, bits * own, len(pairs)) for own in (1, (lows <= own_bins) & (own_bins <= highs)))
    slope_bins, is_slope = np.full(len(pairs), -1), features == forest.slope_features[trees]
    slope_bins[which[is_slope]] = own_bins[is_slope]
    trees, cases = np.divmod(pairs, max(n_cases, 1))
    z = np.where(slope_bins > 0, slope_bins - forest.slope_origins[trees], 0)
    lines = np.column_stack(
        [cases, forest.first_leaves[trees], 1 << forest.depths[trees], fixed, yes, slope_bins < 0, z]
    )
    shifts = np.zeros((n_cases, forest.values.shape[1]))
    add_shifts(lines.astype(np.int64), forest.covers, forest.centres, forest.values, forest.slopes, shifts)
    return shifts
