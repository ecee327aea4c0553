"""What related rows have in common, and the hash by which they find each other in any table."""

from dataclasses import dataclass

import numpy as np

from ordboost.dataset.targets import Targets
from ordboost.dataset.ties import Key
from ordboost.features.table import dense_numbers
from ordboost.frames import Schema, Source

_MOST_NAMES = 4  # in a reason, which is one line


@dataclass(frozen=True)
class Relation:
    """Rows are related if they are equal in these columns."""

    columns: Key
    commonplace: np.ndarray  # some rows whose values are so common that their twins are twins by chance
    by_target: bool = False  # and in the first target

    def reason(self, schema: Schema) -> str:
        names = [repr(schema.columns[column].name) for column in self.columns]
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        return f"rows with the same {', '.join(names[:_MOST_NAMES])}{more} share their target"

    def hashes(self, schema: Schema, source: Source, targets: Targets) -> np.ndarray:
        """The same for related rows, in whichever table they are."""
        hashes = np.zeros(source.n_rows, np.uint64)
        for column in self.columns:
            field = schema.fields_of[column][0]
            _mix(hashes, dense_numbers(schema.read_column(source, column, [field])[field]))
        if self.by_target:
            _mix(hashes, targets.values[: len(hashes), 0])
        return hashes


def _mix(hashes: np.ndarray, values: np.ndarray) -> None:
    """A float's low bits are often all zero, so the high ones are folded down before each product."""
    values = np.add(values, 0.0, dtype=np.float64)
    values[np.isnan(values)] = np.nan  # like zero, it has more than one pattern of bits
    hashes ^= (bits := values.view(np.uint64))
    for _ in range(2):
        hashes ^= np.right_shift(hashes, 32, out=bits)
        hashes *= 0x9E3779B97F4A7C15
    hashes ^= np.right_shift(hashes, 32, out=bits)


def set_apart(hashes: np.ndarray, commonplace: np.ndarray) -> np.ndarray:
    """Give each row that has one of these hashes a hash of its own, in place."""
    rows = np.flatnonzero(np.isin(hashes, commonplace))
    hashes[rows] = rows
    return hashes
