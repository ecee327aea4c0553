"""From the body of a file to a model. Nothing in the body is trusted."""

from collections.abc import Mapping, Sequence

import numpy as np

from ordboost.features.definitions import (
    POOLINGS,
    WEIGHTED_SUM,
    Binned,
    Feature,
    Key,
    Level,
    Part,
    Projection,
    Statistic,
    WordStatistic,
)
from ordboost.frames import Schema
from ordboost.limits import check_room_for_model
from ordboost.model.body import BINNED, LEVEL, OPERATION_CODES, PROJECTION, STATISTIC, WORD_STATISTIC, split_body
from ordboost.model.checks import check_depths, check_model, radix_of, require
from ordboost.model.forest import Forest
from ordboost.model.labels import unpack_labels
from ordboost.model.migration import from_version_1
from ordboost.model.model import Model
from ordboost.model.record import FitRecord, MemberRecord, typed

Arrays = Mapping[str, np.ndarray]
_OF_PROJECTIONS = ("weights", "centres", "borders")
_DESCRIBED = {
    "link": str,
    "offset_column": str | None,
    "exposure_column": str | None,
    "gate": int | None,
    "outputs": list[str],
    "members": list[MemberRecord],
    "record": FitRecord,
}


def unpack_model(body: bytes | memoryview, version: int, is_spread: bool = False) -> Model:
    document, arrays = split_body(body, version)
    if version == 1:  # whose crosses did not record their operands' centres
        arrays["operand_centres"] = np.full(2 * np.count_nonzero(arrays["numbers"][:, 0]), np.nan)
    try:
        document = from_version_1(document) if version == 1 else document
        described = {name: typed(document[name], kind) for name, kind in _DESCRIBED.items()}
    except ArithmeticError, AttributeError, LookupError, TypeError:
        require(False, "its record of the fit is malformed")
    require(document.keys() == {"schema", "classes", *_DESCRIBED}, "its description has the wrong entries")
    schema = Schema.from_state(document["schema"], arrays, version)
    has_spread = len(arrays["spread"]) > 0
    require(not (is_spread and has_spread), "its spread has a spread")
    model = Model(
        schema=schema,
        features=_features(arrays, schema),
        forest=_forest(arrays),
        bias=arrays["bias"],
        classes=None if document["classes"] is None else unpack_labels(document["classes"]),
        spread=unpack_model(arrays["spread"].data, version, is_spread=True) if has_spread else None,
        conformal_scores=arrays["conformal_scores"] if has_spread else None,
        **described,
    )
    check_model(model)
    return model


class _Stream:
    """An array that holds the parts of several things end to end."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self._rest, self._name = arrays[name], name

    def take(self, count: int) -> np.ndarray:
        require(0 <= count <= len(self._rest), f"its {self._name} run out")
        taken, self._rest = self._rest[:count], self._rest[count:]
        return taken

    def close(self) -> None:
        require(not len(self._rest), f"some of its {self._name} belong to nothing")


def _pick[Item](items: Sequence[Item], index: int, what: str) -> Item:
    require(0 <= index < len(items), f"it refers to {what} that it does not have")
    return items[index]


def _numbers(arrays: Arrays) -> list[Binned]:
    names, numbers = ("borders", "operand_centres", "summed_fields", "summed_weights"), []
    borders, centres, summed, weights = streams = [_Stream(arrays, name) for name in names]
    for code, left, right, n_borders in arrays["numbers"].tolist():
        operation = _pick(OPERATION_CODES, code, "an operation")
        n_summed = left if operation == WEIGHTED_SUM else 0
        fields = tuple(summed.take(n_summed).tolist()) or ((left, right) if operation else (left,))
        usual = centres.take(len(fields) if operation else 0)
        numbers.append(Binned(fields, borders.take(n_borders), operation, usual, weights.take(n_summed)))
    for stream in streams:
        stream.close()
    return numbers


def _keys(arrays: Arrays, schema: Schema, numbers: Sequence[Binned]) -> list[Key]:
    all_parts, steps, keys = _Stream(arrays, "parts"), _Stream(arrays, "cell_steps"), []
    for n_parts, n_cells in arrays["keys"].tolist():
        parts = tuple(_part(kind, index, numbers) for kind, index in all_parts.take(n_parts).tolist())
        keys.append(Key(parts, tuple(radix_of(part, schema) for part in parts), np.cumsum(steps.take(n_cells))))
    all_parts.close()
    steps.close()
    return keys


def _part(kind: int, index: int, numbers: Sequence[Binned]) -> Part:
    require(kind in (BINNED, LEVEL), "a key has a part of an unknown kind")
    return _pick(numbers, index, "a number") if kind == BINNED else index


def _features(arrays: Arrays, schema: Schema) -> tuple[Feature, ...]:
    numbers = _numbers(arrays)
    keys = _keys(arrays, schema, numbers)
    names = ("statistic_bins", "word_scores", "projections", *(f"projection_{own}" for own in _OF_PROJECTIONS))
    bins, scores, sizes, *projections = streams = [_Stream(arrays, name) for name in names]

    def feature(kind: int, index: int, measure: int, pooling: int) -> Feature:
        if kind == BINNED:
            return _pick(numbers, index, "a number")
        if kind == LEVEL:
            return Level(index)
        if kind == STATISTIC:
            key = _pick(keys, index, "a key")
            return Statistic(key, measure, bins.take(len(key.cells) + 1))
        if kind == PROJECTION:
            weights, centre, borders = map(_Stream.take, projections, sizes.take(1)[0].tolist(), strict=True)
            return Projection(index, measure, weights, centre, bool(pooling), borders)
        require(kind == WORD_STATISTIC, "a feature is of an unknown kind")
        n_words = _pick(schema.fields, index, "a field").n_levels
        return WordStatistic(index, measure, _pick(POOLINGS, pooling, "a pooling"), scores.take(n_words))

    features = tuple(feature(*row) for row in arrays["features"].tolist())
    for stream in streams:
        stream.close()
    return features


def _forest(arrays: Arrays) -> Forest:
    depths, stages, slope_features, slope_origins = arrays["trees"].T.copy()
    check_depths(depths)
    n_leaves, n_outputs = int((1 << depths).sum()), len(arrays["bias"])
    require(len(arrays["filled"]) == (n_leaves + 7) // 8, "its leaves do not match its trees")
    check_room_for_model(8 * n_leaves * (n_outputs + 1))
    filled = np.unpackbits(arrays["filled"], count=n_leaves).view(np.bool_)
    sloped = filled & np.repeat(slope_features >= 0, 1 << depths)

    def spread(name: str, where: np.ndarray, *shape: int) -> np.ndarray:
        leaves, n_stored = np.zeros((n_leaves, *shape), np.float32), np.count_nonzero(where)
        require(len(arrays[name]) == n_stored * np.prod(shape), f"its {name} do not match its leaves")
        leaves[where] = arrays[name].reshape(n_stored, *shape)
        return leaves

    return Forest(
        depths=depths,
        stages=stages,
        slope_features=slope_features,
        slope_origins=slope_origins,
        splits=arrays["splits"],
        values=spread("values", filled, n_outputs),
        slopes=spread("slopes", sloped, n_outputs),
        covers=spread("covers", filled),
        centres=spread("centres", sloped),
    )
