"""Write ONNX graphs as expressions: `graph.Add(a, 1)` adds a node and returns its output."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

OPSETS = {"": 20, "ai.onnx.ml": 4}  # the first with string operators, and with float64 look-ups
Shape = Sequence[int | str | None]


@dataclass(frozen=True)
class Tensor:
    name: str


class Graph:
    def __init__(self, names: Iterator[str]) -> None:
        self._names = names
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[object, onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    @classmethod
    def avoiding(cls, taken: set[str]) -> Graph:
        return cls(name for number in itertools.count() if (name := f"_{number}") not in taken)

    def subgraph(self) -> Graph:
        return Graph(self._names)

    def __getattr__(self, operator: str) -> Callable[..., Tensor]:
        return functools.partial(self.node, operator)

    def node(self, operator: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> Tensor:
        """Inputs that are not tensors become constants. Return the first output."""
        outputs = [next(self._names) for _ in range(n_outputs)]
        self._nodes.append(helper.make_node(operator, list(map(self._name_of, inputs)), outputs, **attributes))
        return Tensor(outputs[0])

    def _name_of(self, value: Any) -> str:
        if isinstance(value, Tensor):
            return value.name
        array = np.asarray(value)
        is_shared = array.size == 1 and not array.dtype.hasobject
        key = (array.dtype, array.shape, array.tobytes()) if is_shared else len(self._constants)
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, next(self._names))
        return self._constants[key].name

    def input(self, name: str | None, dtype: DTypeLike, shape: Shape, about: str = "") -> Tensor:
        name = name or next(self._names)
        self._inputs.append(helper.make_tensor_value_info(name, _type_code(dtype), shape, about))
        return Tensor(name)

    def output(self, name: str | None, tensor: Tensor, dtype: DTypeLike, shape: Shape) -> None:
        name = name or next(self._names)
        self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, _type_code(dtype), shape))

    def finish(self, name: str) -> onnx.GraphProto:
        return helper.make_graph(self._nodes, name, self._inputs, self._outputs, list(self._constants.values()))

    def opsets(self) -> list[onnx.OperatorSetIdProto]:
        """onnxruntime's own operators are asked for only if they are used."""
        own = {node.domain: 1 for node in self._nodes if node.domain not in OPSETS}
        return [helper.make_opsetid(domain, version) for domain, version in (OPSETS | own).items()]

    def cast(self, tensor: Tensor, dtype: DTypeLike) -> Tensor:
        return self.Cast(tensor, to=_type_code(dtype))

    def look_up(self, tensor: Tensor, table: Mapping[Any, Any], default: Any) -> Tensor:
        """Map each element through a table that is not empty, of str, int or float on either side."""
        keys, values = _attribute(list(table)), _attribute(list(table.values()))
        tensors = {"keys_tensor": keys, "values_tensor": values, "default_tensor": _attribute([default])}
        return self.LabelEncoder(tensor, domain="ai.onnx.ml", **tensors)

    def matches(self, strings: Tensor, pattern: str) -> Tensor:
        """The twin of `frames.buffers.matches`."""
        return self.RegexFullMatch(strings, pattern=f"(?is)(?:{pattern})")

    def lowered(self, strings: Tensor) -> Tensor:
        """In ASCII."""
        return self.StringNormalizer(strings, case_change_action="LOWER", locale="C")

    def trimmed(self, strings: Tensor) -> Tensor:
        """Without spaces at the ends, which a split without a delimiter drops."""
        return self.Gather(self.StringSplit(strings, maxsplit=0, n_outputs=2), 0, axis=-1)

    def floor_divide(self, integers: Tensor, divisor: int) -> Tensor:
        return self.Div(self.Sub(integers, self.Mod(integers, divisor)), divisor)

    def stack(self, vectors: Sequence[Tensor]) -> Tensor:
        """Vectors as the columns of a matrix."""
        return self.Concat(*(self.Unsqueeze(vector, [1]) for vector in vectors), axis=1)


def _type_code(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _attribute(values: list[Any]) -> onnx.TensorProto:
    if isinstance(values[0], str):
        return onnx.TensorProto(
            data_type=onnx.TensorProto.STRING, dims=[len(values)], string_data=[text.encode() for text in values]
        )
    return numpy_helper.from_array(np.array(values))
