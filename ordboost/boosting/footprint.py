"""What a run of boosting will allocate, worked out beforehand. It mirrors `workspace`, leaving out the small arrays."""

from collections.abc import Sequence

import numpy as np

from ordboost.boosting.losses import Loss
from ordboost.boosting.settings import Settings
from ordboost.boosting.workspace import cell_size, padded_outputs
from ordboost.features.ingredients import Ingredient
from ordboost.kernels.state import GROUP, MODELS, MOMENTS
from ordboost.limits import SMALLER_MODEL, check_unpacked_size
from ordboost.memory import require_memory

_FEWEST_TREES = 50  # that early stopping grows
_COPIES_OF_TREES = 3  # while they are assembled into a forest


def check_footprint(loss: Loss, ingredients: Sequence[Ingredient], n_rows: int, settings: Settings) -> None:
    """Refuse a run that cannot fit in memory, or whose model could not be saved."""
    n_trees = settings.n_estimators if settings.patience is None else min(settings.n_estimators, _FEWEST_TREES)
    trees = n_trees * settings.n_members * (8 * loss.n_outputs + 8 << settings.max_depth)
    check_unpacked_size(trees)
    by_rows, by_depth = (settings.n_members * part for part in member_bytes(loss, ingredients, n_rows, settings))
    by_depth += _COPIES_OF_TREES * trees
    fewer_rows = "Fit with a lower n_members, on fewer rows or columns, or with ordboost.dask."
    require_memory(by_rows + by_depth, "This fit", fewer_rows if by_rows > by_depth else SMALLER_MODEL)


def member_bytes(loss: Loss, ingredients: Sequence[Ingredient], n_rows: int, settings: Settings) -> tuple[int, int]:
    """One member's bytes that grow with the rows, and those that grow with the leaves."""
    candidates = np.sort([len(splits.low) for ingredient in ingredients for splits in ingredient.splits])[::-1]
    n_drawn = max(1, min(len(candidates), settings.columns_drawn))
    n_groups, n_sampled = -(-n_drawn // GROUP), int(n_rows * settings.subsample)
    outputs, cell = padded_outputs(loss), 4 * cell_size(loss)
    by_rows = n_rows * (len(candidates) + 4 * outputs * (1 + MODELS) + 2) + n_sampled * (
        n_groups * GROUP + 2 * cell + 10
    )
    n_stripes = max(1, min(n_sampled // 50_000, -(-64 // n_groups)))
    histograms = n_stripes * (int(candidates[:n_drawn].sum()) + 8 * n_groups) * cell // 2
    n_chunks = MODELS + min(n_rows // 8192, max(64, n_rows // 65536))
    leaf_sums = (n_chunks + 2) * MOMENTS * outputs * MODELS * 4
    return by_rows, histograms + leaf_sums << settings.max_depth
