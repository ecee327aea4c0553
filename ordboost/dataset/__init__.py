"""The arguments of a fit, read and checked: typed columns, targets, weights, offsets, times and groups."""

from ordboost.dataset.arguments import Roles
from ordboost.dataset.reading import Dataset, read_dataset
from ordboost.dataset.rows import Rows, read_rows
from ordboost.dataset.targets import Targets

__all__ = ["Dataset", "Roles", "Rows", "Targets", "read_dataset", "read_rows"]
