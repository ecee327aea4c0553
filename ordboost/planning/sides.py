"""Models with two sides. What serves rows like the training rows can harm new ones, so a row's own value picks a side.

Inside the training span single days can help, and after it they harm. A known customer's label can be recalled, and a
new customer's must be predicted.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ordboost.boosting.backend import Backend
from ordboost.dataset import Dataset
from ordboost.features.definitions import GATE, NEW_SIDE, USUAL_SIDE, Binned, Feature, Key, Statistic
from ordboost.limits import MAX_DEPTH
from ordboost.model.gating import gated
from ordboost.model.model import Model
from ordboost.planning.fitting import Fit
from ordboost.planning.request import FitRequest

_FEWEST_ROWS = 200  # a backtest on a fifth of fewer says nothing
_NAMES_A_GROUP = 0.9  # levels: a column with fewer does not tell the groups apart
_USUAL_COVERAGE = 0.9


class Side(NamedTuple):
    """What the second fit is for."""

    backend: Backend
    gate: Feature  # whose bin is NEW_SIDE in the rows that are new
    is_for_new_rows: bool


def deciding_field(dataset: Dataset, request: FitRequest) -> int | None:
    """The column that names related rows, or else the date that later rows will go past; or None for one side."""
    if request.max_depth == MAX_DEPTH:  # a side takes a level
        return None
    if dataset.roles.interaction_constraints is not None:  # and joins its column to all others
        return None
    table, schema = dataset.table, dataset.table.schema
    if dataset.relation is not None and (groups := dataset.learning.groups) is not None:
        for index, field in enumerate(schema.fields):
            is_code = field.part == "level" and field.column in dataset.relation.columns
            if is_code and field.n_levels >= _NAMES_A_GROUP * (groups.max() + 1):
                return index
    if dataset.roles.time_column is not None or dataset.n_learning < _FEWEST_ROWS:
        return None
    medians = {}
    for index, spec in table.binning.items():
        column, [splits] = schema.columns[schema.fields[index].column], spec.splits
        if schema.fields[index].part == "trend" and not (splits.has_missing or splits.sign or column.lenient):
            medians[index] = column.origin + np.median(cast(Binned, spec.feature).borders)
    return max(medians, key=lambda index: medians[index], default=None)  # an event's date is later than a birth's


def second_side(backend: Backend, field: int) -> Side:
    table = backend.dataset.table
    if table.schema.fields[field].part == "trend":
        timed, last = backend.by_time(field)
        return Side(timed, Binned((field,), np.array([last])), True)
    known = np.arange(1, table.radix(field) - 1)
    gate = Statistic(
        Key((field,), (table.radix(field),), known),
        GATE,
        np.append(np.full(len(known), USUAL_SIDE), NEW_SIDE).astype(np.uint8),
    )
    return Side(backend.ungrouped(), gate, False)


def two_sided(usual: Fit, new: Fit, gate: Feature) -> Model:
    schema, (spread, new_spread) = usual.run.plan.schema, (own.model.spread for own in (usual, new))
    model = gated(usual.model, new.model, gate, schema)
    if spread is None or new_spread is None:
        return model
    # One list of conformal scores serves both sides, so the new side's spread makes up for the difference in theirs.
    tails = [(1 - _USUAL_COVERAGE) / 2, (1 + _USUAL_COVERAGE) / 2]
    ours, theirs = (np.abs(np.quantile(np.asarray(own.model.conformal_scores), tails)) + 1e-9 for own in (usual, new))
    wider = replace(new_spread, bias=new_spread.bias + np.log((theirs / ours).max()))
    return replace(model, spread=gated(spread, wider, gate, schema))
