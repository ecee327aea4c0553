"""Which rows a model has met, from a sketch of their hashes: the smallest few, which are a fair sample of any table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ordboost.dataset import Dataset
from ordboost.features.table import dense_numbers
from ordboost.model.model import Model
from ordboost.model.record import RowMarks
from ordboost.threads import column_threads, in_slices, run_all

_MARKED_ROWS = 512
_MARKED_FIELDS = 8  # with the target, enough to tell the rows of most tables apart
_HASH_BITS = 44  # that JSON holds exactly, and more than a table has rows to collide in
_FEWEST_CHECKED = 20  # new rows, none of them met: an overlap of a seventh would show 19 times in 20
_HARMLESS = 0.02  # a share of met rows that neither the trees nor the score would feel


class Overlap(NamedTuple):
    has_met_rows: bool
    is_proven_new: bool


def row_marks(model: Model, dataset: Dataset, earlier: Sequence[RowMarks], n_threads: int) -> RowMarks:
    """Marks that follow earlier ones take the same fields, so that one pass over a table checks them all."""
    splits = np.bincount(model.forest.splits[:, 0], minlength=len(model.features))
    busiest = (field for index in np.argsort(-splits, kind="stable") for field in model.features[index].fields)
    fields = [field for field in dict.fromkeys(busiest) if model.schema.fields[field].form in ("number", "code")][
        :_MARKED_FIELDS
    ]
    fields = earlier[-1].fields if earlier and len(earlier[-1].fields) >= len(fields) else fields
    hashes = _hashes(fields, dataset, n_threads)
    if len(hashes) <= _MARKED_ROWS:
        return RowMarks(fields, np.unique(hashes).tolist(), 1 << _HASH_BITS)
    bound = np.partition(hashes[: _MARKED_ROWS**2], _MARKED_ROWS)[_MARKED_ROWS]  # spares sorting most of a long table
    smallest = np.unique(np.sort(hashes[hashes <= bound])[:_MARKED_ROWS])
    return RowMarks(fields, smallest.tolist(), int(smallest[-1]) + 1)


def overlap(earlier: Model, dataset: Dataset, n_threads: int) -> Overlap:
    """A model without marks is taken to have met any rows."""
    if earlier.record.row_marks is None:
        return Overlap(True, False)
    share, is_checked, by_fields = 0.0, True, dict[tuple[int, ...], np.ndarray]()
    for marks in earlier.record.row_marks:
        if (fields := tuple(marks.fields)) not in by_fields:
            by_fields[fields] = np.sort(_hashes(fields, dataset, n_threads))
        hashes = by_fields[fields]
        n_checked = int(hashes.searchsorted(marks.below))
        n_met = (hashes.searchsorted(marks.hashes, "right") - hashes.searchsorted(marks.hashes)).sum()
        share += n_met / max(n_checked, 1)
        is_checked &= n_checked >= min(_FEWEST_CHECKED, len(hashes))
    return Overlap(share > _HARMLESS, is_checked and share <= _HARMLESS)


def _hashes(fields: Sequence[int], dataset: Dataset, n_threads: int) -> np.ndarray:
    source, schema = dataset.table.sources[0], dataset.table.schema

    def read(field: int) -> np.ndarray:
        return _single(dense_numbers(schema.read_column(source, schema.fields[field].column, [field])[field]))

    columns = run_all(read, fields, column_threads(n_threads, source.n_rows))
    columns.append(_single(dataset.learning.values[:, 0]))
    hashes = np.zeros(source.n_rows, np.uint64)

    def mix(rows: slice) -> None:
        own = hashes[rows]
        for column in columns:
            own ^= np.nan_to_num(column[rows] + np.float32(0), copy=False).view(np.uint32)
            own *= np.uint64(0x9E3779B97F4A7C15)
            own ^= own >> np.uint64(29)
        own >>= np.uint64(64 - _HASH_BITS)

    in_slices(mix, len(hashes), n_threads)
    return hashes.view(np.int64)


def _single(values: np.ndarray) -> np.ndarray:
    """As float32, so that the stored type does not matter."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)
