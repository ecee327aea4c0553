"""Any table in, typed fields out. The schema is decided once in fit and replayed in predict."""

from ordboost.frames.buffers import from_numpy, from_strings
from ordboost.frames.detection import DECLARABLE, check_column_types, detect_column
from ordboost.frames.fields import Column, Field, Values
from ordboost.frames.lists import Vectors
from ordboost.frames.opening import check_not_empty, open_source
from ordboost.frames.raw import SparseNumbers
from ordboost.frames.schema import Schema
from ordboost.frames.sources import Source
from ordboost.frames.targets import read_groups, read_labels, read_numbers, read_order, read_weights
from ordboost.frames.words import Words
from ordboost.frames.writer import TableWriter

__all__ = [
    "DECLARABLE",
    "Column",
    "Field",
    "Schema",
    "Source",
    "SparseNumbers",
    "TableWriter",
    "Values",
    "Vectors",
    "Words",
    "check_column_types",
    "check_not_empty",
    "detect_column",
    "from_numpy",
    "from_strings",
    "open_source",
    "read_groups",
    "read_labels",
    "read_numbers",
    "read_order",
    "read_weights",
]
