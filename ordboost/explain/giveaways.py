"""Target leakage: columns that all but give away the target."""

import warnings

import numpy as np
import pandas as pd

from ordboost.boosting.assembly import field_gains
from ordboost.boosting.objective import Objective
from ordboost.dataset import Targets
from ordboost.features.table import Table, dense_numbers
from ordboost.frames import Words
from ordboost.planning.fitting import Fit

_FEWEST_ROWS, _MOST_ROWS = 200, 20_000
_FEWEST_UNUSUAL = 10  # rows whose target is not the commonest value
_LEAST_GAIN = 0.1  # of all splits' gain: a field with less is not looked at
# The share of the target's variance that one column must explain. Honest columns come close more often with numbers.
_FOR_CLASSES, _FOR_NUMBERS = 0.95, 0.99
_TELLING_WORDS = 32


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
    rows = _sample(learning, by_group=not objective.loss.is_ranking)
    if sum(map(bool, table.schema.fields_of)) < 2 or not suspects or len(rows) < _FEWEST_ROWS:
        return {}
    least = _FOR_CLASSES if objective.loss.is_classification else _FOR_NUMBERS
    found: dict[str, float] = {}
    for targets in _centred_targets(objective, learning[rows]):
        for field in suspects:
            if (share := _explained(_cells(table, field, rows, targets), targets)) >= least:
                found.setdefault(table.schema.columns[table.schema.fields[field].column].name, share)
    return found


def _sample(learning: Targets, by_group: bool) -> np.ndarray:
    """One row of each group, since a group's other rows may share its target honestly."""
    rows = np.random.default_rng(0).choice(len(learning), min(len(learning), _MOST_ROWS), replace=False)
    if learning.groups is None or not by_group:
        return np.sort(rows)
    return rows[np.unique(learning.groups[rows], return_index=True)[1]]


def _centred_targets(objective: Objective, rows: Targets) -> list[np.ndarray]:
    """Each target net of any offset, as (rows, columns): ranks of a number, or a column for each class."""
    weighted = objective.statistic_targets(rows).values.astype(np.float64)
    shares = np.round(weighted[:, 1:] / np.maximum(weighted[:, :1], 1e-300), 6)  # so that weights break no ties
    if shares.shape[1] > rows.values.shape[1]:
        each = [shares] if len(rows) - shares.sum(axis=0).max() >= _FEWEST_UNUSUAL else []
    else:
        ranked = [np.unique(column, return_inverse=True, return_counts=True)[1:] for column in shares.T]
        varied = [(places, counts) for places, counts in ranked if len(rows) - counts.max() >= _FEWEST_UNUSUAL]
        each = [(np.cumsum(counts) - counts / 2)[places, None] for places, counts in varied]
    return [targets - targets.mean(axis=0) for targets in each]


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
