"""Export a model as a graph of standard ONNX operators. docs/onnx.md describes its inputs and outputs."""

import os
from importlib.util import find_spec

from ordboost.files import atomic_write
from ordboost.model.model import Model


def export_onnx(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the graph, or raise a ValueError that names what it cannot express."""
    if find_spec("onnx") is None:
        raise ImportError("Exporting needs the onnx package: pip install onnx")
    from ordboost.model.onnx.conversion import convert

    data = convert(model).SerializeToString()
    with atomic_write(path) as file:
        file.write(data)
