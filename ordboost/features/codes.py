"""Tell codes from quantities among whole-number columns."""

import numpy as np

from ordboost.features.statistics import Signal
from ordboost.features.table import Table

_FEWEST_LEVELS = 17
_STANDARD_ERRORS = 2.5
_MOST_LIKENESS = 0.25
_SHRINKAGE = 5.0


def likely_codes(table: Table, signal: Signal) -> set[int]:
    """The doubtful code fields whose values differ in their targets, yet are no more alike for being neighbours."""
    found = set()
    for index, field in enumerate(table.schema.fields):
        codes = table.fields[index]
        if field.tentative and field.n_levels >= _FEWEST_LEVELS and isinstance(codes, np.ndarray):
            ascending = 1 + np.argsort(field.known_levels.cast("float64").to_numpy())
            if _is_jagged(signal.sums(codes, field.n_levels + 2)[ascending], signal):
                found.add(index)
    return found


def _is_jagged(sums: np.ndarray, signal: Signal) -> bool:
    weights = sums[:, :1]
    shrunk = weights / (weights + _SHRINKAGE)
    effects = (sums[:, 1:] - weights * signal.priors) / (weights + _SHRINKAGE)
    chance = signal.variances * shrunk / (weights + _SHRINKAGE)  # of an effect's square, if levels do not matter
    excess = (effects**2 - chance).sum()
    if excess <= _STANDARD_ERRORS * np.sqrt(2 * (chance**2).sum()):
        return False
    covariance = (effects[1:] * effects[:-1]).sum() / (shrunk[1:] * shrunk[:-1]).sum()
    return bool(covariance < _MOST_LIKENESS * excess / (shrunk**2).sum())
