"""Wild targets: a few rows, each with a larger squared error than all the ordinary rows together.

Left alone they decide every split and the stopping point, so that nothing else is learnt. If no column says which rows
they are, all that can be learnt of them is their share of the mean.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import stats

from ordboost.boosting.losses import Loss
from ordboost.boosting.objective import Winsor
from ordboost.dataset import Dataset
from ordboost.features.definitions import Binned, Part
from ordboost.features.table import Table

_FEWEST_ROWS = 100  # among fewer, one ordinary row can outweigh the rest
_BY_CHANCE = 0.01  # how often some column may seem to predict wild rows that are drawn at random


def find_winsor(dataset: Dataset, loss: Loss) -> Winsor | None:
    """None if no target is wild."""
    learning = dataset.learning
    if len(learning) < _FEWEST_ROWS or loss.most_wild * len(learning) < 1:
        return None
    values = learning.values - loss.additive_offset(learning)
    found = [_limits(own, dataset, loss, name) for own, name in zip(values.T, dataset.target_names, strict=True)]
    low, high, shift = np.transpose(found)
    return Winsor(low, high, shift) if np.isfinite([low, high]).any() else None


def _limits(values: np.ndarray, dataset: Dataset, loss: Loss, name: str) -> tuple[float, float, float]:
    errors = values - np.median(values)
    squares = (errors / (np.abs(errors).max() or 1)) ** 2
    n_most = int(loss.most_wild * len(values))
    ordinary, largest = np.split(np.argpartition(squares, -n_most), [-n_most])
    largest = largest[np.argsort(-squares[largest])]
    below = squares[ordinary].sum() + np.append(np.cumsum(squares[largest[::-1]])[-2::-1], 0)
    for n_wild in np.flatnonzero((squares[largest] > below) & (below > 0))[::-1] + 1:
        if not _is_predictable(wild := largest[:n_wild], dataset.table):
            rest = np.delete(values, wild)
            if loss.searches_line:  # its trees ignore them anyway, but its value would hide all progress
                return rest.min(), rest.max(), 0.0
            excess = np.average(values - values.clip(rest.min(), rest.max()), weights=dataset.learning.weights)
            warnings.warn(
                f"The target {name!r} has {n_wild} wild value(s) that no column predicts, such as {values[wild[0]]:g} "
                f"in row {wild[0]} (counting from 0), while the rest lie from {rest.min():g} to {rest.max():g}. They "
                "count towards the mean alone. Correct them if they are mistakes.",
                stacklevel=2,
            )
            # The excess's estimate has a relative variance of 1 / n_wild, and is shrunk by as much.
            return rest.min(), rest.max(), excess * (1 - 1 / n_wild)
    return -np.inf, np.inf, 0.0


def _is_predictable(wild: np.ndarray, table: Table) -> bool:
    chances = list(_chances(wild, table)) if len(wild) > 1 else []
    return any(chance * len(chances) < _BY_CHANCE for chance in chances)


def _chances(wild: np.ndarray, table: Table) -> Iterator[float]:
    """For each field, the chance that rows drawn at random would crowd into a level, or to one side, as these do."""
    codes = [index for index, field in enumerate(table.schema.fields) if field.form == "code"]
    numbers = [spec.feature for spec in table.binning.values() if isinstance(spec.feature, Binned)]
    for part in list[Part]([*codes, *numbers]):
        digits = table.digits(part)
        shares, counts = np.bincount(digits) / len(digits), np.bincount(digits[wild], minlength=digits.max() + 1)
        met = np.flatnonzero(counts)
        yield (stats.binom.sf(counts[met] - 1, len(wild), shares[met]) / shares[met]).min()
        if not isinstance(part, int):
            up_to, wild_up_to = np.cumsum(shares).clip(max=1), np.cumsum(counts)
            tails = stats.binom.sf(wild_up_to - 1, len(wild), up_to), stats.binom.cdf(wild_up_to, len(wild), up_to)
            yield np.min(tails) * 2 * len(met)
