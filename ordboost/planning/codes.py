"""Tell codes from quantities among whole-number columns."""

import numpy as np

from ordboost.features.bins import sampled
from ordboost.features.statistics import StatisticTargets
from ordboost.planning.offers import Offers

_FEWEST_LEVELS = 17
_STANDARD_ERRORS = 2.5
_MOST_LIKENESS = 0.25
_SHRINKAGE = 5.0


def likely_codes(offers: Offers, averaged: StatisticTargets) -> set[int]:
    """The doubtful code fields whose values differ in their targets, yet are no more alike for being neighbours."""
    table, priors, found = offers.dataset.table, offers.objective.priors, set()
    sample = sampled(averaged.values[: averaged.n_learning], 50_000)
    variances = np.average((sample[:, 1:] / sample[:, :1] - priors) ** 2, 0, sample[:, 0])
    for index, field in enumerate(table.schema.fields):
        if field.tentative and field.n_levels >= _FEWEST_LEVELS and not offers.sign(index):
            ascending = 1 + np.argsort(field.known_levels.cast("float64").to_numpy())
            if _is_jagged(averaged.sums(table.digits(index), table.radix(index))[ascending], priors, variances):
                found.add(index)
    return found


def _is_jagged(sums: np.ndarray, priors: np.ndarray, variances: np.ndarray) -> bool:
    weights = sums[:, :1]
    shrunk = weights / (weights + _SHRINKAGE)
    effects = (sums[:, 1:] - weights * priors) / (weights + _SHRINKAGE)
    chance = variances * shrunk / (weights + _SHRINKAGE)  # of an effect's square, if levels do not matter
    excess = (effects**2 - chance).sum()
    if excess <= _STANDARD_ERRORS * np.sqrt(2 * (chance**2).sum()):
        return False
    covariance = (effects[1:] * effects[:-1]).sum() / (shrunk[1:] * shrunk[:-1]).sum()
    return bool(covariance < _MOST_LIKENESS * excess / (shrunk**2).sum())
