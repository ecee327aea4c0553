"""All that the kernels take for granted about a model. They check no bounds, so nothing may reach them unchecked."""

import math
from collections.abc import Sequence

import numpy as np

from ordboost.features.definitions import WEIGHTED_SUM, Binned, Feature, Key, Level, Part, Projection, Statistic
from ordboost.frames import Field, Schema
from ordboost.kernels.binning import MAX_BORDERS
from ordboost.limits import MAX_DEPTH, MAX_OUTPUTS
from ordboost.model.forest import Forest
from ordboost.model.links import LINKS
from ordboost.model.model import Model
from ordboost.model.record import ESTIMATOR_NAMES

_MAX_PARTS = 64


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(f"The model is damaged: {fault}.")


def check_model(model: Model) -> None:
    _check_outputs(model)
    require(model.gate is None or 0 <= model.gate < len(model.features), "its gate is no feature")
    _check_record(model)
    _check_intervals(model)
    _check_features(model.features, model.schema)
    _check_trees(model.forest, len(model.features))
    _check_leaves(model.forest, len(model.bias))


def _check_outputs(model: Model) -> None:
    n_outputs = len(model.bias)
    require(1 <= n_outputs <= MAX_OUTPUTS, f"it has {n_outputs:,} outputs")
    require(np.isfinite(model.bias).all(), "its bias is not finite")
    require(model.link in LINKS, "its link is unknown")
    require(model.link != "binary" or n_outputs == 1, "it is binary but has several outputs")
    n_classes = {"binary": 2, "multilabel": 2, "softmax": n_outputs}.get(model.link)
    require(n_classes == (None if model.classes is None else len(model.classes)), "its classes do not match its link")


def _check_record(model: Model) -> None:
    """A bare model has no record of its fit. An estimator's must hold what predicting and describing rely on."""
    record, fault = model.record, "its record of the fit is malformed"
    if record.task:
        require(
            record.task in ESTIMATOR_NAMES and record.targets and {"loss", "n_members"} <= record.settings.keys(), fault
        )
        require((record.task == "classification") == (model.classes is not None), fault)
        require((type(n_jobs := record.params.get("n_jobs")) is int and n_jobs) or n_jobs is None, fault)
        for marks in record.row_marks or []:
            require(all(0 <= field < len(model.schema.fields) for field in marks.fields), fault)
            require(all(0 <= number < 1 << 62 for number in (*marks.hashes, marks.below)), fault)
        require(model.link in ("binary", "softmax") or len(model.outputs) == len(model.bias), fault)


def _check_intervals(model: Model) -> None:
    scores, spread = model.conformal_scores, model.spread
    require((scores is None) == (spread is None), "it has only half of what intervals need")
    if scores is not None and spread is not None:
        require(len(model.bias) == len(spread.bias) == 1, "it has intervals for several outputs")
        require(model.classes is None and spread.classes is None, "it has intervals for classes")
        require(
            np.isfinite(scores).all() and (scores[:-1] <= scores[1:]).all(), "its conformal scores are out of order"
        )


def _field(schema: Schema, index: int, form: str) -> Field:
    require(0 <= index < len(schema.fields), "a feature reads a field that the schema does not have")
    field = schema.fields[index]
    require(field.form == form, f"a feature reads a {field.form} field as {form}")
    require(form in ("number", "vector") or field.levels is not None, "a feature reads a field whose levels are gone")
    return field


def radix_of(part: Part, schema: Schema) -> int:
    return part.n_bins if isinstance(part, Binned) else _field(schema, part, "code").n_levels + 2


def _check_features(features: Sequence[Feature], schema: Schema) -> None:
    for key in {feature.key for feature in features if isinstance(feature, Statistic)}:
        _check_key(key, schema)
    for feature in features:
        if isinstance(feature, Binned):
            _check_number(feature, schema)
        elif isinstance(feature, Level):
            _field(schema, feature.field, "code")
        elif isinstance(feature, Statistic):
            require(len(feature.bins) == len(feature.key.cells) + 1, "a statistic does not match its key")
        elif isinstance(feature, Projection):
            _check_projection(feature, schema)
        else:
            require(len(feature.scores) == _field(schema, feature.field, "words").n_levels, "a word has no score")


def _check_number(number: Binned, schema: Schema) -> None:
    for index in number.fields:
        _field(schema, index, "number")
    if number.operation == WEIGHTED_SUM:
        require(len(number.weights) == len(set(number.fields)) == len(number.fields), "a sum does not match its fields")
        require(np.isfinite(np.append(number.weights, number.centres)).all(), "a weight is not finite")
    _check_borders(number.borders)


def _check_projection(projection: Projection, schema: Schema) -> None:
    length = len(projection.centre)
    field = _field(schema, projection.field, "vector" if length else "words")
    sizes = (field.n_levels or length, schema.columns[field.column].length)
    require((len(projection.weights), length) == sizes, "a projection does not match its field")
    require(not (length and projection.damped), "a vector's projection is damped")
    require(np.isfinite(projection.weights).all() and np.isfinite(projection.centre).all(), "a weight is not finite")
    _check_borders(projection.borders)


def _check_borders(borders: np.ndarray) -> None:
    require(len(borders) <= MAX_BORDERS, "a number has too many borders")
    require(not np.isnan(borders[:1]).any() and (borders[:-1] <= borders[1:]).all(), "borders are out of order")


def _check_key(key: Key, schema: Schema) -> None:
    require(1 <= len(key.parts) <= _MAX_PARTS, "a key has too few or too many parts")
    for part in key.parts:
        if isinstance(part, Binned):
            _check_number(part, schema)
    require(key.radices == tuple(radix_of(part, schema) for part in key.parts), "a key does not match its parts")
    size = math.prod(key.radices)
    require(size < 1 << 63, "a key exceeds 63 bits")
    require(_within(key.cells, 0, size - 1), "a key has a cell out of range")
    require((key.cells[:-1] < key.cells[1:]).all(), "a key's cells are repeated or out of order")


def _within(values: np.ndarray, low: float, high: float) -> bool:
    return not values.size or bool(low <= values.min() and values.max() <= high)


def check_depths(depths: np.ndarray) -> None:
    require(_within(depths, 0, MAX_DEPTH), "a tree's depth is out of range")


def _check_trees(forest: Forest, n_features: int) -> None:
    check_depths(forest.depths)
    require(len(forest.splits) == forest.depths.sum(), "its splits do not match its trees")
    features, lows, highs = forest.splits.T
    require(_within(features, 0, n_features - 1), "a split reads a feature that does not exist")
    require(_within(forest.splits[:, 1:], 0, 255) and (lows <= highs).all(), "a split's bins are out of range")
    require(_within(forest.slope_origins, 0, 255), "a slope's origin is out of range")
    owners = np.repeat(np.arange(len(forest)), forest.depths)
    is_own = np.bincount(owners, features == forest.slope_features[owners], len(forest)) > 0
    require((is_own | (forest.slope_features == -1)).all(), "a slope reads a feature that its tree does not")
    require(_within(forest.stages, 0, 2**31) and (np.diff(forest.stages) >= 0).all(), "its stages are out of order")


def _check_leaves(forest: Forest, n_outputs: int) -> None:
    shape = (forest.first_leaves[-1], n_outputs)
    require(forest.values.shape == forest.slopes.shape == shape, "its leaves do not match its trees")
    largest = float(np.finfo(np.float32).max)
    for leaves in (forest.values, forest.slopes, forest.centres):
        require(_within(leaves, -largest, largest), "a leaf is not finite")
    require(_within(forest.covers, 0, largest), "a leaf's cover is negative or not finite")
