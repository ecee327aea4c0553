"""From a model to the body of its file."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ordboost.features.definitions import (
    POOLINGS,
    WEIGHTED_SUM,
    Binned,
    Feature,
    Key,
    Level,
    Projection,
    Statistic,
    WordStatistic,
    statistics_by_key,
)
from ordboost.limits import check_unpacked_size
from ordboost.model.body import BINNED, LEVEL, OPERATION_CODES, PROJECTION, STATISTIC, WORD_STATISTIC, join_body
from ordboost.model.checks import check_model
from ordboost.model.forest import Forest
from ordboost.model.labels import pack_labels
from ordboost.model.model import Model


def pack_model(model: Model) -> bytes:
    check_model(model)  # never write what could not be read back
    schema, levels = model.schema.to_state()
    document = {
        "schema": schema,
        "link": model.link,
        "classes": None if model.classes is None else pack_labels(model.classes),
        "offset_column": model.offset_column,
        "exposure_column": model.exposure_column,
        "gate": model.gate,
        "outputs": model.outputs,
        "members": list(map(asdict, model.members)),
        "record": asdict(model.record),
    }
    arrays = {**levels, **_pack_features(model.features), **_pack_forest(model.forest), "bias": model.bias}
    arrays["conformal_scores"] = [] if model.conformal_scores is None else model.conformal_scores
    arrays["spread"] = np.frombuffer(b"" if model.spread is None else pack_model(model.spread), np.uint8)
    return join_body(document, arrays)


def telling_cells(statistics: Sequence[Statistic]) -> np.ndarray:
    """The places of a key's cells that some statistic tells from an unseen cell. No other needs storing."""
    return np.flatnonzero(np.any([own.bins[:-1] != own.bins[-1] for own in statistics], axis=0))


def _pack_features(features: Sequence[Feature]) -> dict[str, Any]:
    kept = {key: telling_cells(statistics) for key, statistics in statistics_by_key(features).items()}
    parts = [part for key in kept for part in key.parts]
    numbers = _numbered(item for item in (*features, *parts) if isinstance(item, Binned))
    keys, projections = _numbered(kept), [feature for feature in features if isinstance(feature, Projection)]
    return {
        "numbers": list(map(_number_row, numbers)),
        "operand_centres": _end_to_end(np.array(number.centres) for number in numbers),
        "summed_fields": [field for number in numbers if number.operation == WEIGHTED_SUM for field in number.fields],
        "summed_weights": _end_to_end(np.array(number.weights) for number in numbers),
        "borders": _end_to_end(number.borders for number in numbers),
        "keys": [(len(key.parts), len(places)) for key, places in kept.items()],
        "parts": [(BINNED, numbers[part]) if isinstance(part, Binned) else (LEVEL, part) for part in parts],
        "cell_steps": _end_to_end(np.diff(key.cells[places], prepend=0) for key, places in kept.items()),
        "features": [_feature_row(feature, numbers, keys) for feature in features],
        "statistic_bins": _end_to_end(f.bins[np.append(kept[f.key], -1)] for f in features if isinstance(f, Statistic)),
        "word_scores": _end_to_end(feature.scores for feature in features if isinstance(feature, WordStatistic)),
        "projections": [(len(own.weights), len(own.centre), len(own.borders)) for own in projections],
        "projection_weights": _end_to_end(own.weights for own in projections),
        "projection_centres": _end_to_end(own.centre for own in projections),
        "projection_borders": _end_to_end(own.borders for own in projections),
    }


def _number_row(number: Binned) -> tuple[int, int, int, int]:
    left, right = (len(number.fields), 0) if number.operation == WEIGHTED_SUM else (number.fields[0], number.fields[-1])
    return OPERATION_CODES.index(number.operation), left, right, len(number.borders)


def _feature_row(feature: Feature, numbers: dict[Binned, int], keys: dict[Key, int]) -> tuple[int, int, int, int]:
    if isinstance(feature, Binned):
        return BINNED, numbers[feature], 0, 0
    if isinstance(feature, Level):
        return LEVEL, feature.field, 0, 0
    if isinstance(feature, Statistic):
        return STATISTIC, keys[feature.key], feature.measure, 0
    if isinstance(feature, Projection):
        return PROJECTION, feature.field, feature.measure, feature.damped
    return WORD_STATISTIC, feature.field, feature.measure, POOLINGS.index(feature.pooling)


def _numbered(items: Iterable[Any]) -> dict[Any, int]:
    return {item: index for index, item in enumerate(dict.fromkeys(items))}


def _end_to_end(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.bool_), *arrays])


def _pack_forest(forest: Forest) -> dict[str, Any]:
    """Empty leaves are left out, and so are the slopes of trees that have none."""
    check_unpacked_size(2 * forest.values.nbytes)
    sloped = np.repeat(forest.slope_features >= 0, 1 << forest.depths)
    filled = (forest.covers != 0) | forest.values.any(axis=1) | (sloped & forest.slopes.any(axis=1))
    return {
        "trees": np.column_stack([forest.depths, forest.stages, forest.slope_features, forest.slope_origins]),
        "splits": forest.splits,
        "filled": np.packbits(filled),
        "values": forest.values[filled],
        "covers": forest.covers[filled],
        "slopes": forest.slopes[filled & sloped],
        "centres": forest.centres[filled & sloped],
    }
