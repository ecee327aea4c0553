"""Wild targets: a few rows, far beyond the rest, each with a larger squared error than the rest together.

Left alone they decide every split and the stopping point, so that nothing else is learnt. If no column says which rows
they are, all that can be learnt of them is their share of the mean.
"""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from ordboost.boosting.losses import Loss
from ordboost.boosting.objective import Winsor
from ordboost.dataset import Dataset
from ordboost.features.definitions import Binned, Part
from ordboost.features.table import Table

_FEWEST_ROWS = 100  # among fewer, one ordinary row can outweigh the rest
_GAP = 10  # times the largest ordinary error. A skewed target's own largest values seldom leap so far
_BY_CHANCE = 0.01  # how often some column may seem to predict wild rows that are drawn at random


def find_winsor(dataset: Dataset, loss: Loss) -> Winsor | None:
    """None if no target is wild."""
    learning = dataset.learning
    if len(learning) < _FEWEST_ROWS or loss.most_wild * len(learning) < 1:
        return None
    if learning.offsets is not None and not np.any(loss.additive_offset(learning)):  # an exposure may explain any size
        return None
    values = learning.values - loss.additive_offset(learning)
    if (missing := np.isnan(values)).any():
        values = np.where(missing, np.nanmedian(values, axis=0), values)
    low, high, shift, n_wild = np.transpose([_limits(own, dataset, loss) for own in values.T])
    if not n_wild.any():
        return None
    notes = tuple(
        f"The target {name!r} has {count:.0f} wild value(s) that no column predicts, such as "
        f"{own[np.abs(own - np.median(own)).argmax()]:g}, while the rest lie from {least:g} to {most:g}. They count "
        "towards the mean alone. Correct them if they are mistakes."
        for name, own, least, most, count in zip(dataset.target_names, values.T, low, high, n_wild, strict=True)
        if count and not loss.searches_line
    )
    return Winsor(low, high, shift, notes)


def _limits(values: np.ndarray, dataset: Dataset, loss: Loss) -> tuple[float, float, float, int]:
    """The lowest and highest ordinary value, the shift, and the number of wild values."""
    errors = values - np.median(values)
    squares = (errors / (np.abs(errors).max() or 1)) ** 2
    n_most = int(loss.most_wild * len(values))
    ordinary, largest = np.split(np.argpartition(squares, -n_most), [-n_most])
    largest = largest[np.argsort(-squares[largest])]
    below = squares[ordinary].sum() + np.append(np.cumsum(squares[largest[::-1]])[-2::-1], 0)
    following = np.append(squares[largest[1:]], squares[ordinary].max())
    is_last_wild = (squares[largest] > np.maximum(below, _GAP**2 * following)) & (below > 0)
    for n_wild in np.flatnonzero(is_last_wild)[::-1] + 1:
        if not _is_predictable(wild := largest[:n_wild], dataset.table):
            rest = np.delete(values, wild)
            if loss.searches_line:  # its trees ignore them anyway, but its value would hide all progress
                return rest.min(), rest.max(), 0.0, n_wild
            excess = np.average(values - values.clip(rest.min(), rest.max()), weights=dataset.learning.weights)
            # The excess's estimate has a relative variance of 1 / n_wild, and is shrunk by as much.
            return rest.min(), rest.max(), excess * (1 - 1 / n_wild), n_wild
    return -np.inf, np.inf, 0.0, 0


def _is_predictable(wild: np.ndarray, table: Table) -> bool:
    chances = list(_chances(wild, table)) if len(wild) > 1 else []
    return any(chance * len(chances) < _BY_CHANCE for chance in chances)


def _chances(wild: np.ndarray, table: Table) -> Iterator[float]:
    """For each field, the chance that rows drawn at random would crowd into a level, or to one side, as these do."""
    codes = [index for index, field in enumerate(table.schema.fields) if field.form == "code"]
    numbers = [spec.feature for spec in table.binning.values() if isinstance(spec.feature, Binned)]
    for part in list[Part]([*codes, *numbers]):
        digits = table.digits(part)
        shares, counts = np.bincount(digits) / len(digits), np.bincount(digits[wild], minlength=int(digits.max()) + 1)
        met = np.flatnonzero(counts)
        yield (stats.binom.sf(counts[met] - 1, len(wild), shares[met]) / shares[met]).min()
        if not isinstance(part, int):
            up_to, wild_up_to = np.cumsum(shares).clip(max=1), np.cumsum(counts)
            tails = stats.binom.sf(wild_up_to - 1, len(wild), up_to), stats.binom.cdf(wild_up_to, len(wild), up_to)
            yield np.min(tails) * 2 * len(met)
