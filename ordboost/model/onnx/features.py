"""The twin of `model.binner` in the graph: from fields to each feature's bin."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from ordboost.features.definitions import (
    WEIGHTED_SUM,
    Binned,
    Feature,
    Key,
    Level,
    Projection,
    Statistic,
    WordStatistic,
    projections_alike,
    statistics_by_key,
)
from ordboost.model.onnx.graph import Graph, Tensor
from ordboost.model.packing import telling_cells

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}
_POOLERS = {"sum": "ReduceSum", "lowest": "ReduceMin", "highest": "ReduceMax"}


def bin_features(graph: Graph, features: Sequence[Feature], fields: Mapping[int, Tensor]) -> Tensor:
    """uint8 (rows, features)."""
    by_key = statistics_by_key(features)
    parts = (part for key in by_key for part in key.parts)
    numbers = list(dict.fromkeys(item for item in (*features, *parts) if isinstance(item, Binned)))
    blocks: list[tuple[Sequence[Feature], Tensor]] = []
    digits: dict[int | Binned, Tensor] = dict(fields.items())
    if numbers:
        values = [_operate(graph, own, *(fields[index] for index in own.fields)) for own in numbers]
        binned = _bin_numbers(graph, numbers, graph.stack(values))
        blocks.append((numbers, binned))
        in_keys = {part for key in by_key for part in key.parts}
        digits |= {own: graph.Gather(binned, place, axis=1) for place, own in enumerate(numbers) if own in in_keys}
    blocks += [(statistics, _look_up(graph, key, statistics, digits)) for key, statistics in by_key.items()]
    for projections, weights in projections_alike(features):
        projected = _project(graph, projections[0], weights, fields[projections[0].field])
        blocks.append((projections, _bin_numbers(graph, projections, projected)))
    for feature in features:
        if isinstance(feature, Level):
            blocks.append(([feature], graph.Unsqueeze(graph.Min(fields[feature.field], 255), [1])))
        elif isinstance(feature, WordStatistic):
            blocks.append(([feature], _pool_words(graph, feature, fields[feature.field])))
    places = {feature: place for place, feature in enumerate(feature for own, _ in blocks for feature in own)}
    matrix = graph.Concat(*(graph.cast(block, np.uint8) for _, block in blocks), axis=1)
    return graph.Gather(matrix, [places[feature] for feature in features], axis=1)


def _bin_numbers(graph: Graph, numbers: Sequence[Binned | Projection], values: Tensor) -> Tensor:
    """One binary search over all numbers at once, in a table with a row of borders for each."""
    n_steps = max(len(number.borders) for number in numbers).bit_length() or 1
    table = np.full((len(numbers), 1 << n_steps), np.inf)
    for row, number in zip(table, numbers, strict=True):
        row[1 : len(number.borders) + 1] = number.borders
    borders, starts = graph.Identity(table.ravel()), np.arange(len(numbers)) << n_steps
    passed = graph.Identity(starts)
    for step in reversed(range(n_steps)):
        further = graph.Add(passed, 1 << step)
        passed = graph.Where(graph.Less(graph.Gather(borders, further), values), further, passed)
    return graph.Where(graph.IsNaN(values), 0, graph.Sub(passed, starts - 1))


def _operate(graph: Graph, number: Binned, *operands: Tensor) -> Tensor:
    if not (operation := number.operation):
        return operands[0]
    if operation == WEIGHTED_SUM:  # term by term, so that it is rounded as in `predict`
        terms = (
            graph.Where(graph.IsNaN(own), 0.0, graph.Mul(graph.Sub(own, float(centre)), float(weight)))
            for own, centre, weight in zip(operands, number.centres, number.weights, strict=True)
        )
        return functools.reduce(graph.Add, terms)
    left, right = operands
    if operation == "/":  # without the sign of a zero; an optimiser would remove an addition of zero
        right = graph.Where(graph.Equal(right, 0.0), 0.0, right)
    return graph.node(_OPERATORS[operation], left, right)


def _project(graph: Graph, projection: Projection, weights: np.ndarray, rows: Tensor) -> Tensor:
    """Projections like this one, a column for each column of `weights`."""
    if len(projection.centre):
        centred = graph.Where(graph.IsNaN(rows), 0.0, graph.Sub(rows, projection.centre.astype(np.float64)))
        return graph.MatMul(centred, weights)
    by_term = (graph.Gather(np.append(own, 0).astype(np.float32), rows) for own in weights.T)
    sums = graph.Concat(*(graph.ReduceSum(graph.cast(own, np.float64), [1]) for own in by_term), axis=1)
    if not projection.damped:
        return sums
    n_terms = graph.ReduceSum(graph.cast(graph.Less(rows, len(weights)), np.float64), [1])
    return graph.Div(sums, graph.Sqrt(graph.Max(n_terms, 1.0)))


def _look_up(graph: Graph, key: Key, statistics: Sequence[Statistic], digits: Mapping[int | Binned, Tensor]) -> Tensor:
    number = digits[key.parts[0]]
    for part, radix in zip(key.parts[1:], key.radices[1:], strict=True):
        number = graph.Add(graph.Mul(number, radix), digits[part])
    places = np.append(telling_cells(statistics), -1)
    rows = dict(zip(np.append(key.cells, -1)[places].tolist(), range(len(places)), strict=True))
    table = np.column_stack([statistic.bins[places] for statistic in statistics])
    return graph.Gather(table, graph.look_up(number, rows, len(places) - 1))


def _pool_words(graph: Graph, feature: WordStatistic, ids: Tensor) -> Tensor:
    scores = graph.cast(graph.Gather(np.append(feature.scores, np.int8(0)), ids), np.int32)
    pooled = graph.node(_POOLERS[feature.pooling], scores, [1])
    low, high = 0 if feature.pooling == "highest" else -31, 0 if feature.pooling == "lowest" else 31
    return graph.Add(graph.Clip(pooled, np.int32(low), np.int32(high)), np.int32(32))
