"""Work out the numbers that crosses and weighted sums sort."""

from collections.abc import Mapping, Sequence

import numpy as np

from ordboost.features.bins import sampled
from ordboost.features.definitions import OPERATIONS, WEIGHTED_SUM, Binned
from ordboost.kernels.binning import ADD_TERM, FIRST_TERM, operate

_ROWS_AT_ONCE = 1 << 14  # so that the operands stay in the cache
Program = tuple[np.ndarray, np.ndarray]  # the steps and constants of `kernels.binning.operate`


def program_for(features: Sequence[Binned], places: Mapping[int, int]) -> Program:
    """For a matrix with each field in its place, and then a row for each feature."""
    steps, constants = [], list[tuple[float, float]]()
    for target, feature in enumerate(features, len(places)):
        operands = [places[field] for field in feature.fields]
        if feature.operation == WEIGHTED_SUM:
            steps += [(ADD_TERM if at else FIRST_TERM, target, own, target) for at, own in enumerate(operands)]
            constants += zip(feature.centres, feature.weights, strict=True)
        else:
            steps.append((OPERATIONS.index(feature.operation), target, operands[0], operands[1]))
            constants.append((0.0, 0.0))
    return np.array(steps, np.int64).reshape(-1, 4), np.array(constants, np.float64).reshape(-1, 2)


def number_of(feature: Binned, operands: Sequence[np.ndarray]) -> np.ndarray:
    """The number that a feature sorts, given its fields' values. Operations work in float64."""
    if not feature.operation:
        return operands[0]
    by_field, result = dict(zip(feature.fields, operands, strict=True)), np.empty(len(operands[0]))
    program = program_for([feature], {field: place for place, field in enumerate(by_field)})
    for start in range(0, len(result), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        numbers = np.array([*(own[rows] for own in by_field.values()), result[rows]], np.float64)
        operate(*program, numbers)
        result[rows] = numbers[-1]
    return result


def centre_and_spread(values: np.ndarray) -> tuple[float, float]:
    """The mean and standard deviation, once the outer hundredths are pulled in."""
    values = sampled(values, 2000).astype(np.float64)
    values = np.sort(values[np.abs(values) < 1e100])  # whose squares are finite
    if not len(values):
        return 0.0, 1.0
    inner = values.clip(values[len(values) // 100], values[-1 - len(values) // 100])
    return inner.mean(), max(inner.std() or values.std() or 1.0, 1e-100)
