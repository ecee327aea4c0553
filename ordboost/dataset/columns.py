"""Decide how each column is read, and reduce it to bins or codes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ordboost.dataset.arguments import Roles
from ordboost.dataset.rereading import names_for, reread
from ordboost.features.bins import find_borders, sampled, to_bins
from ordboost.features.definitions import Binned, Part
from ordboost.features.specs import ColumnSpec, thresholds
from ordboost.features.table import Compact, SparseBins, Table, dense_numbers, joined, sparse_bins
from ordboost.frames import Column, Field, Schema, Source, SparseNumbers, Values, Vectors, Words, detect_column
from ordboost.frames.fields import encode
from ordboost.frames.stored import FileSource
from ordboost.memory import require_memory
from ordboost.threads import column_threads, run_all

_SPARSE_SHARE = 0.3  # a number may join a bundle when at most this share of rows is off its usual bin


class _Reduced(NamedTuple):
    values: Compact
    borders: np.ndarray | None = None  # of a number


def read_table(
    sources: Sequence[Source],
    names: Sequence[str],
    roles: Roles,
    max_bins: int,
    n_threads: int = 1,
    schema: Schema | None = None,
    look_at: Callable[[int, Sequence[Values]], None] | None = None,
) -> Table:
    """Detect and reduce a column at a time, so that the raw table is never in memory whole. Or follow `schema`.

    `look_at` is shown each column's place and its fields' values, before they are reduced.
    """
    learning, detect = sources[0], detect_column if schema is None else partial(reread, schema)
    names = names if schema is None else names_for(schema, learning)
    kinds, signs = roles.column_types or {}, roles.monotone_constraints or {}
    reasons = {name: f"the {role.replace('_', ' ')}" for role, name in roles.columns.items()}
    if isinstance(learning, FileSource):  # any other table is in memory already, and in a larger form
        n_cells = learning.n_rows * sum(kinds.get(name) != "ignore" for name in names)
        require_memory(n_cells, "Reading this table", "Fit on fewer rows or columns, or with ordboost.dask.")

    def read(index: int) -> tuple[Column, list[Field], list[_Reduced | None]]:
        name, sign = names[index], signs.get(names[index], 0)
        column, fields, values = detect(name, learning, index, kinds.get(name))
        # A column of a matrix is strided, and each `take` from it would copy it whole.
        values = [np.ascontiguousarray(own) if isinstance(own, np.ndarray) else own for own in values]
        if look_at:
            look_at(index, values)
        for other in sources[1:]:
            raw = other.column(other.spelling_of(name) if other.named else other.names[learning.positions[name]])
            values = [joined(both) for both in zip(values, encode(column, fields, raw) if fields else [], strict=True)]
        if sign and fields and column.kind not in ("numeric", "boolean", "duration", "datetime"):
            raise ValueError(
                f"monotone_constraints names {name!r}, which is read as {column.kind} and so has no order."
            )
        reduced = [
            None if sign and about.part not in ("value", "trend") else _reduced(own, about, learning, max_bins, sign)
            for about, own in zip(fields, values, strict=True)
        ]
        has_role = column.kind == "ignore" and name in reasons
        return replace(column, reason=reasons[name]) if has_role else column, fields, reduced

    results = run_all(read, range(len(names)), column_threads(n_threads, learning.n_rows) if _is_dense(learning) else 1)
    schema = Schema.of(results, (schema or learning).named)
    binning: dict[int, ColumnSpec] = {}
    stored: dict[Part, Compact] = {}
    for index, own in enumerate(reduced for result in results for reduced in result[2]):
        if own is not None and own.borders is None:
            stored[index] = own.values
        elif own is not None and own.borders is not None:
            feature = Binned((index,), own.borders)
            if spec := number_spec(
                feature, own.values, learning.n_rows, signs.get(names[schema.fields[index].column], 0)
            ):
                binning[index], stored[feature] = spec, own.values
    return Table(schema, sources, binning, stored)


def number_spec(feature: Binned, bins: Compact, n_learning: int, sign: int = 0) -> ColumnSpec | None:
    """None for a number that offers no split."""
    if isinstance(bins, SparseBins):
        has_missing = bins.usual == 0 or not bins.bins[: bins.rows.searchsorted(n_learning)].all()
        spec = ColumnSpec(feature, thresholds(feature.n_bins, 0 if has_missing else bins.usual), bins.usual)
        return spec if len(bins.rows) and len(spec.splits[0].low) else None
    learning = np.asarray(bins)[:n_learning]
    sample = sampled(learning, 1000)
    median = int(np.bincount(sample).cumsum().searchsorted(len(sample) / 2)) if learning.all() else 0
    spec = ColumnSpec(feature, thresholds(feature.n_bins, median, sign))
    return spec if len(spec.splits[0].low) else None


def _is_dense(source: Source) -> bool:
    return source.labelled or not isinstance(source.column(source.names[0]), SparseNumbers)


def _reduced(values: Values, about: Field, learning: Source, max_bins: int, sign: int) -> _Reduced:
    if isinstance(values, Words | Vectors):
        return _Reduced(values)
    if isinstance(values, np.ndarray) and about.form == "code":
        return _Reduced(values.astype(np.min_scalar_type(about.n_levels + 1)))
    if isinstance(values, SparseNumbers) and not sign and len(values.rows) <= _SPARSE_SHARE * values.n_rows:
        return _sparse_number(values, learning.n_rows, max_bins)
    numbers = dense_numbers(values)
    borders = find_borders(numbers[: learning.n_rows], max_bins)
    bins = to_bins(numbers, borders)
    glimpse = np.bincount(sampled(bins, 1000))
    is_sparse = not sign and len(borders) <= 2 and glimpse.max() >= (1 - _SPARSE_SHARE) * glimpse.sum()
    return _Reduced(sparse_bins(bins, int(glimpse.argmax())) if is_sparse else bins, borders)


def _sparse_number(values: SparseNumbers, n_learning: int, max_bins: int) -> _Reduced:
    if len(values.rows) and values.values.min() == values.values.max() > 0:  # an indicator
        border = np.minimum(values.values[:1], 1e308, dtype=np.float64) / 2
        return _Reduced(SparseBins(1, values.rows, np.full(len(values.rows), 2, np.uint8)), border)
    stored = values.values[: values.rows.searchsorted(n_learning)]
    borders = find_borders(stored, max_bins, zeros=n_learning - len(stored))
    bins, usual = to_bins(values.values, borders), 1 + int(borders.searchsorted(0))
    return _Reduced(SparseBins(usual, values.rows[bins != usual], bins[bins != usual]), borders)
