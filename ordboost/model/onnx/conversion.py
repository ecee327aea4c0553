"""A whole model as one graph: inputs, bins, trees, and the link."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ordboost.frames.tokens import TAG_SEPARATORS
from ordboost.model.checks import check_model
from ordboost.model.model import Model
from ordboost.model.onnx.columns import Inputs, read_fields
from ordboost.model.onnx.features import bin_features
from ordboost.model.onnx.graph import Graph, Tensor
from ordboost.model.onnx.trees import sum_trees
from ordboost.model.predictions import conformal_bounds

_MAX_BYTES = 2**31 - 2**20  # of a protocol buffer
_COVERAGES = (50, 80, 90, 95, 99)
Output = tuple[Tensor, Any, list[int]]  # with its type, and its shape after the rows


def convert(model: Model) -> onnx.ModelProto:
    check_model(model)
    _check_size(2 * model.forest.values.nbytes)
    graph = Graph.avoiding({*model.offset_columns, *(column.name for column in model.schema.columns)})
    inputs = Inputs(graph)
    scores = _raw_scores(inputs, model)
    outputs = _outputs(graph, model, scores)
    outputs |= _intervals(inputs, model, outputs["prediction"][0])
    for name, (tensor, dtype, shape) in outputs.items():
        while name in inputs.forms:
            name += "_"
        graph.output(name, tensor, dtype, ["rows", *shape])
    opsets = graph.opsets()
    version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
    exported = helper.make_model(
        graph.finish("ordboost"), opset_imports=opsets, ir_version=version, producer_name="ordboost"
    )
    notes: dict[str, Any] = {"inputs": inputs.forms}
    notes["separators"] = {own.name: own.separator for own in model.schema.columns if own.separator in TAG_SEPARATORS}
    if model.classes is not None:
        notes["classes"] = _labels(model.classes).tolist()
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in notes.items()})
    _check_size(exported.ByteSize())
    return exported


def _check_size(n_bytes: int) -> None:
    if n_bytes > _MAX_BYTES:
        raise ValueError(
            "The model cannot be exported: an ONNX file holds 2 GiB at most. Fit fewer or shallower trees."
        )


def _raw_scores(inputs: Inputs, model: Model) -> Tensor:
    graph = inputs.graph
    fields = read_fields(inputs, model.schema, (index for feature in model.features for index in feature.fields))
    offsets = {name: inputs.add(name, "number") for name in model.offset_columns}
    if not inputs.forms:
        raise ValueError("The model cannot be exported to ONNX: it reads no column, so the graph would have no input.")
    if len(model.forest.splits):
        sums = sum_trees(graph, model.forest, bin_features(graph, model.features, fields), len(model.features))
    else:
        shape = graph.Concat(graph.Shape(next(iter(inputs.tensors.values())), end=1), [len(model.bias)], axis=0)
        sums = graph.Expand(model.forest.values.sum(axis=0), shape)
    scores = graph.Add(graph.cast(sums, np.float64), model.bias)
    for name, values in offsets.items():
        scores = graph.Add(scores, graph.Unsqueeze(graph.Log(values) if name == model.exposure_column else values, [1]))
    return graph.Slice(scores, [0], [-1])  # without the spare row


def _intervals(inputs: Inputs, model: Model, values: Tensor) -> dict[str, Output]:
    if model.spread is None:
        return {}
    graph, outputs = inputs.graph, {}
    spreads = _respond(graph, model.spread.link, _raw_scores(inputs, model.spread), 1)
    for percent in _COVERAGES:
        try:
            bounds = conformal_bounds(model, percent / 100)
        except ValueError:  # too few held-out rows for this coverage, and so for the higher ones
            break
        ends = graph.Add(graph.Unsqueeze(values, [1]), graph.Mul(spreads, bounds))
        outputs[f"interval_{percent}"] = graph.Max(ends, 0.0) if model.link == "exp" else ends
    return {name: (ends, np.float64, [2]) for name, ends in outputs.items()}


def _outputs(graph: Graph, model: Model, scores: Tensor) -> dict[str, Output]:
    width = len(model.bias)
    response = _respond(graph, model.link, scores, width)
    raw: dict[str, Output] = {"raw_score": (scores, np.float64, [width])}
    if model.classes is None:
        values = graph.Squeeze(response, [1]) if width == 1 else response
        return {"prediction": (values, np.float64, [] if width == 1 else [width]), **raw}
    labels = _labels(model.classes)
    if model.link == "multilabel":
        chosen: Output = graph.Gather(labels, graph.cast(graph.Greater(response, 0.5), np.int64)), labels.dtype, [width]
    else:
        chosen = graph.Gather(labels, graph.ArgMax(response, axis=1, keepdims=0)), labels.dtype, []
    return {"prediction": chosen, "probabilities": (response, np.float64, [width + (model.link == "binary")]), **raw}


def _respond(graph: Graph, link: str, scores: Tensor, width: int) -> Tensor:
    """The twins of `links.LINKS`."""

    def sigmoid() -> Tensor:
        return graph.Reciprocal(graph.Add(graph.Exp(graph.Min(graph.Neg(scores), 700.0)), 1.0))

    def both_classes(second: Tensor) -> Tensor:
        return graph.Concat(graph.Sub(1.0, second), second, axis=1)

    return {
        "identity": lambda: scores,
        "exp": lambda: graph.Exp(scores),
        "sorted": lambda: graph.TopK(scores, [width], largest=0, n_outputs=2),
        "binary": lambda: both_classes(sigmoid()),
        "multilabel": sigmoid,
        "softmax": lambda: graph.Softmax(scores),
    }[link]()


def _labels(classes: np.ndarray) -> np.ndarray:
    """Numbers and booleans stay as they are. Other labels become text."""
    typed = np.array(classes.tolist()) if classes.dtype == object else classes
    return typed if typed.dtype.kind in "biuf" else np.array([str(label) for label in classes], object)
