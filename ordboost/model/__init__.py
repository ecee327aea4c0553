"""A fitted model: prediction, the file format and ONNX."""

import copyreg

from ordboost.model.file import pickled
from ordboost.model.model import Model

copyreg.pickle(Model, pickled)  # pickles carry the file format, so they too outlast this release
