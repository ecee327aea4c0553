"""A fitted model: prediction, the file format and ONNX."""

from ordboost.model.file import restore, state_of
from ordboost.model.model import Model

# Every copy, by pickle, deepcopy or skops, carries the file format. So it holds no Arrow array or other native object,
# is checked as a file is, and outlasts this release.
Model.__getstate__, Model.__setstate__ = state_of, restore  # type: ignore[assignment, attr-defined, method-assign]
