"""Target leakage: columns that all but give away the target."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ordboost.boosting.assembly import field_gains
from ordboost.boosting.losses import Loss
from ordboost.boosting.objective import Objective
from ordboost.dataset import Targets
from ordboost.features.table import Table, dense_numbers
from ordboost.frames import Field, Words
from ordboost.planning.fitting import Fit

_FEWEST_ROWS, _MOST_ROWS = 200, 20_000
_FEWEST_UNUSUAL = 10  # rows whose target is not the commonest value
_LEAST_GAIN = 0.1  # of all splits' gain: a field with less is not looked at
# The share of the target's variance that one column must explain. Honest columns come close more often with numbers.
_FOR_CLASSES, _FOR_NUMBERS = 0.95, 0.99
_TELLING_WORDS = 32
_FEW_CELLS = 12  # that a class can take in a column of outcomes, such as the reasons for closing an account


class GiveawayWarning(UserWarning):
    """One column alone predicts the target almost perfectly."""


def warn_of_leakage(fit: Fit) -> None:
    for name, share in leaking_columns(fit).items():
        warnings.warn(
            f"The column {name!r} all but gives away the target: alone, it explains {share:.1%} of it. If it is not "
            "known at the time of prediction, drop it, or the model will score far better here than in use.",
            GiveawayWarning,
            stacklevel=4,
        )


def leaking_columns(fit: Fit) -> dict[str, float]:
    """Test the few fields that the trees leant on. Return the columns at fault, with the share that each explains."""
    table, learning, objective, gains = (
        fit.dataset.table,
        fit.dataset.learning,
        fit.run.plan.objective,
        field_gains(fit.run),
    )
    suspects = np.flatnonzero(gains > _LEAST_GAIN * gains.sum()).tolist()
    suspects = [field for field in suspects if table.schema.fields[field].form != "vector"]  # no cell is read alone
    suspects += [spec.fields[0] for spec in fit.run.plan.members[0].effects if len(spec.fields) == 1]
    rows = _sample(learning, by_group=not objective.loss.is_ranking)
    if sum(map(bool, table.schema.fields_of)) < 2 or not suspects or len(rows) < _FEWEST_ROWS:
        return {}
    least = _FOR_CLASSES if objective.loss.is_classification else _FOR_NUMBERS
    found: dict[str, float] = {}
    for values, targets in _centred_targets(objective, learning[rows]):
        for field in suspects:
            cells, about = _cells(table, field, rows, targets), table.schema.fields[field]
            if (share := _explained(cells, targets)) < least or _is_honest(cells, about, values, objective.loss):
                continue
            found.setdefault(table.schema.columns[about.column].name, share)
    return found


def _sample(learning: Targets, by_group: bool) -> np.ndarray:
    """One row of each group, since a group's other rows may share its target honestly."""
    rows = np.random.default_rng(0).choice(len(learning), min(len(learning), _MOST_ROWS), replace=False)
    if learning.groups is None or not by_group:
        return np.sort(rows)
    return rows[np.unique(learning.groups[rows], return_index=True)[1]]


def _is_honest(cells: np.ndarray, field: Field, values: np.ndarray, loss: Loss) -> bool:
    """Whether a column tells the target by saying when or who a row is, and not by being computed from the target."""
    by_cell = pd.Series(values).groupby(cells)
    means = by_cell.mean()
    if field.part == "trend" and not loss.is_classification:
        return True
    if loss.is_classification:  # outcomes put some class in a few cells, or in a few runs of a number's cells
        sizes, classes = by_cell.size(), means.round()
        runs = classes.diff().ne(0).cumsum() if field.form == "number" else means.index
        by_class = sizes.groupby([classes, runs]).sum().groupby(level=0)
        return bool(by_class.apply(lambda own: own.sum() ** 2 / (own**2).sum()).min() > _FEW_CELLS)
    if field.form == "number" and abs(means.corr(means.index.to_series(), "spearman")) > 0.95:
        return False
    # Bands of the target neither overlap nor leave gaps, as the ranges of series do.
    ranges = by_cell.agg(["min", "max"]).sort_values("min").to_numpy()
    gaps, spacing = ranges[1:, 0] - ranges[:-1, 1], np.median(np.diff(np.unique(values)))
    return bool(np.mean((gaps > 0) & (gaps < 10 * spacing)) < 0.6)


def _centred_targets(objective: Objective, rows: Targets) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each target net of any offset; and as (rows, columns), its ranks or a column for each class."""
    weighted = objective.statistic_targets(rows).values.astype(np.float64)
    shares = np.round(weighted[:, 1:] / np.maximum(weighted[:, :1], 1e-300), 6)  # so that weights break no ties
    if shares.shape[1] > rows.values.shape[1]:
        if len(rows) - shares.sum(axis=0).max() >= _FEWEST_UNUSUAL:
            yield rows.values[:, 0], shares - shares.mean(axis=0)
        return
    for column in shares.T:
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(rows) - counts.max() >= _FEWEST_UNUSUAL:
            yield column, (np.cumsum(counts) - counts / 2)[places, None] - len(rows) / 2


def _cells(table: Table, field: int, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Number the rows from 0, alike where the field is alike."""
    # Read again: the fit has let go of its codes, and its bins are too coarse to show a clean cut.
    about = table.schema.fields[field]
    values = table.schema.read_column(table.sources[0].take(rows), about.column, [field])[field]
    if isinstance(values, Words):
        return _most_telling_words(values, targets)
    if about.form == "code":
        return pd.factorize(np.asarray(values))[0]
    _, places, counts = np.unique(dense_numbers(values), return_inverse=True, return_counts=True)
    size = max(5, len(rows) // 1000)
    starts = np.cumsum(counts) - counts
    return np.where(counts >= size, 2 * starts + 1, starts // size * 2)[places]


def _sums(cells: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(cells, column) for column in targets.T])


def _most_telling_words(words: Words, targets: np.ndarray) -> np.ndarray:
    """The rank of each row's best word, among so few that choosing them by the target proves nothing."""
    owners = np.repeat(np.arange(len(targets)), np.diff(words.starts))
    told = (_sums(words.ids, targets[owners]) ** 2).sum(axis=1) / np.maximum(np.bincount(words.ids), 1)
    cells = np.full(len(targets), min(_TELLING_WORDS, len(targets) // 50))
    np.minimum.at(cells, owners, np.argsort(np.argsort(-told))[words.ids])
    return cells


def _explained(cells: np.ndarray, targets: np.ndarray) -> float:
    """R² of predicting each row by the other rows of its cell, so that an identifier explains nothing."""
    others = np.maximum(np.bincount(cells) - 1, 1)[cells, None]
    predicted = (_sums(cells, targets)[cells] - targets) / others
    return float(1 - ((targets - predicted) ** 2).sum() / (targets**2).sum())
