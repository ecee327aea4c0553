"""The graph's inputs, and the schema's fields computed from them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NoReturn

import numpy as np

from ordboost.frames import Column, Field, Schema
from ordboost.frames.fields import NUMBER_KINDS
from ordboost.frames.numbers import EXACT_FLOATS
from ordboost.model.onnx.dates import calendar_part, wall_clock
from ordboost.model.onnx.graph import Graph, Tensor
from ordboost.model.onnx.text import Text

MISSING_INTEGER = np.iinfo(np.int64).min  # what NaT is in NumPy and pandas
TEXT_SUFFIX = ".text"
_MICROSECONDS = 10**6
# Each form of input: its type, and the cell of the spare row.
_FORMS = {
    "number": (np.float64, 0.0),
    "integer": (np.int64, 0),
    "datetime": (np.int64, 0),
    "duration": (np.int64, 0),
    "text": (object, "spare"),
    "vector": (np.float32, np.float32(0)),
}
Reader = Callable[[Field], Tensor]


class Inputs:
    """Every input gets one spare row at its end, since several operators fail on no rows or on only empty strings."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.forms: dict[str, str] = {}
        self.tensors: dict[str, Tensor] = {}

    def add(self, name: str, form: str, *length: int) -> Tensor:
        if not name or self.forms.get(name, form) != form:
            refuse(name, "an ONNX input needs a name of its own. Rename the column")
        if name not in self.forms:
            dtype, spare = _FORMS[form]
            given = self.graph.input(name, dtype, ["rows", *length], form)
            self.forms[name], self.tensors[name] = form, self.graph.Concat(given, np.full((1, *length), spare), axis=0)
        return self.tensors[name]


def refuse(column: str, reason: str) -> NoReturn:
    raise ValueError(f"Column {column!r} cannot be exported to ONNX: {reason}.")


def read_fields(inputs: Inputs, schema: Schema, used: Iterable[int]) -> dict[int, Tensor]:
    """Numbers as float64, codes as int64, terms as a matrix of ids, and vectors as one of float64.

    Every column that `predict` needs is an input, so the graph's signature does not hang on which ones the trees use.
    """
    wanted = set(used)
    values: dict[int, Tensor] = {}
    for place, (column, indices) in enumerate(zip(schema.columns, schema.fields_of, strict=True)):
        if indices:
            fields = [schema.fields[index] for index in schema.fields_behind(place, wanted)]
            read = _reader(inputs, column, fields, {schema.fields[index].part for index in indices})
            values |= {index: read(schema.fields[index]) for index in indices if index in wanted}
    return values


def _reader(inputs: Inputs, column: Column, fields: Sequence[Field], parts: set[str]) -> Reader:
    if column.kind in NUMBER_KINDS and "spelling" not in parts:
        return _number_reader(inputs, column, fields)
    if column.kind in ("datetime", "duration"):
        return _time_reader(inputs, column, fields, "label" in parts)
    return _vector_reader(inputs, column) if column.kind == "embedding" else _text_reader(inputs, column, fields)


def _vector_reader(inputs: Inputs, column: Column) -> Reader:
    graph, given = inputs.graph, inputs.add(column.name, "vector", column.length)

    def read(field: Field) -> Tensor:
        vectors = graph.Where(graph.IsInf(given), np.nan, graph.cast(given, np.float64))
        if field.part == "vector":
            return vectors
        return graph.ReduceMax(graph.cast(graph.Not(graph.IsNaN(vectors)), np.float64), [1], keepdims=0)

    return read


def _number_reader(inputs: Inputs, column: Column, fields: Sequence[Field]) -> Reader:
    levels = [float(name) for field in fields if field.form == "code" for name in field.positions]
    largest = max(map(abs, [2.0 * column.origin, *levels]))
    if largest >= EXACT_FLOATS:
        return _integer_reader(inputs, column)
    graph, numbers = inputs.graph, inputs.add(column.name, "number")

    def read(field: Field) -> Tensor:
        if field.form == "number":
            return graph.Sub(numbers, float(column.origin))
        return _number_codes(graph, field, numbers, graph.IsNaN(numbers), float)

    return read


def _integer_reader(inputs: Inputs, column: Column) -> Reader:
    """For whole numbers that float64 would round."""
    graph, integers = inputs.graph, inputs.add(column.name, "integer")

    def checked(number: int | str) -> int:
        if not str(number).removeprefix("-").isdecimal() or abs(int(number)) >= 2**63:
            refuse(column.name, f"neither float64 nor int64 holds its values, such as {number}. Fit on them as text")
        return int(number)

    def read(field: Field) -> Tensor:
        missing = graph.Equal(integers, MISSING_INTEGER)
        if field.form == "code":
            return _number_codes(graph, field, integers, missing, checked)
        # In two halves, so that nothing overflows and the result is rounded once.
        high, low = divmod(checked(column.origin), 2**32)
        highs = graph.cast(graph.Sub(graph.floor_divide(integers, 2**32), high), np.float64)
        lows = graph.cast(graph.Sub(graph.Mod(integers, 2**32), low), np.float64)
        return graph.Where(missing, np.nan, graph.Add(graph.Mul(highs, 2.0**32), lows))

    return read


def _number_codes(
    graph: Graph, field: Field, numbers: Tensor, missing: Tensor, parse: Callable[[str], float]
) -> Tensor:
    codes = {parse(name): place + 1 for name, place in field.positions.items()}
    return graph.Where(missing, 0, graph.look_up(numbers, codes, field.n_levels + 1))


def _time_reader(inputs: Inputs, column: Column, fields: Sequence[Field], has_labels: bool) -> Reader:
    graph, ticks = inputs.graph, inputs.add(column.name, column.kind)
    cells = inputs.add(column.name + TEXT_SUFFIX, "text") if has_labels else ticks

    @cache
    def split() -> tuple[Tensor, Tensor]:
        missing = graph.Equal(ticks, MISSING_INTEGER)
        return missing, graph.floor_divide(graph.Where(missing, 0, ticks), _MICROSECONDS)

    local_seconds = cache(lambda: wall_clock(graph, split()[1], column.zone))

    def read(field: Field) -> Tensor:
        missing, seconds = split()
        if field.part == "label":
            return graph.Where(missing, Text(graph, cells, column, fields).codes, 0)
        if field.part not in ("trend", "value"):
            return graph.Where(missing, np.nan, calendar_part(graph, local_seconds(), field.part))
        fraction = graph.Div(graph.cast(graph.Mod(ticks, _MICROSECONDS), np.float64), float(_MICROSECONDS))
        whole = graph.cast(graph.Sub(seconds, column.origin), np.float64)
        return graph.Where(missing, np.nan, graph.Add(whole, fraction))

    return read


def _text_reader(inputs: Inputs, column: Column, fields: Sequence[Field]) -> Reader:
    graph, cells = inputs.graph, inputs.add(column.name, "text")
    tidied = cache(lambda: Text(graph, cells, column, fields))

    def read(field: Field) -> Tensor:
        text = tidied()
        if field.part == "present":
            return text.present()
        if field.part == "words":
            return text.words(field)
        if field.part in ("level", "spelling"):
            return text.codes
        if 2 * abs(column.origin) >= EXACT_FLOATS:
            reason = "it mixes words with numbers that have more digits than float64 holds"
            refuse(column.name, f"{reason}. Declare it categorical, or split it")
        if field.part == "value":
            return graph.Sub(text.numbers, float(column.origin))
        return graph.Where(graph.IsNaN(text.numbers), text.codes, 0)

    return read
