"""A table with a date that nobody declared. A row's own date says which question it asks.

Inside the training span single days can help, and after it they harm. So the model has a side for each, and the date
picks one.
"""

from dataclasses import replace

import numpy as np

from ordboost.boosting.backend import Backend
from ordboost.dataset import Dataset
from ordboost.features.definitions import Binned
from ordboost.limits import MAX_DEPTH
from ordboost.model.gating import gated
from ordboost.planning.fitting import Fit
from ordboost.planning.request import FitRequest

_FEWEST_ROWS = 200  # a backtest on a fifth of fewer says nothing
_USUAL_COVERAGE = 0.9


def date_to_forecast(backend: Backend, request: FitRequest) -> int | None:
    """The field of the date that later rows will go past: the latest, as an event's is later than a birth's."""
    dataset = backend.dataset
    is_free = dataset.roles.time_column is None and not dataset.has_eval_set and request.max_depth != MAX_DEPTH
    if not is_free or dataset.n_learning < _FEWEST_ROWS:
        return None
    table, medians = dataset.table, {}
    for index, spec in table.binning.items():
        field, [splits] = table.schema.fields[index], spec.splits
        column = table.schema.columns[field.column]
        if field.part == "trend" and not (splits.has_missing or splits.sign or column.lenient):
            medians[index] = column.origin + np.median(np.asarray(spec.feature.borders))  # type: ignore[union-attr]
    return max(medians, key=lambda index: medians[index], default=None)


def with_later_side(inside: Fit, later: Fit, dataset: Dataset, date: int) -> Fit:
    """One model that is `later`'s for rows past the last training date."""
    gate = Binned((date,), np.array([dataset.table.numbers(date).max()], np.float64))
    schema = inside.run.plan.schema
    model = gated(inside.model, later.model, gate, schema)
    if inside.model.spread is not None and later.model.spread is not None:
        # One list of conformal scores serves both sides, so the later spread makes up for the difference in theirs.
        tails = [(1 - _USUAL_COVERAGE) / 2, (1 + _USUAL_COVERAGE) / 2]
        ours, theirs = (np.abs(np.quantile(np.asarray(own.model.conformal_scores), tails)) for own in (inside, later))
        wider = replace(
            later.model.spread, bias=later.model.spread.bias + np.log(((theirs + 1e-9) / (ours + 1e-9)).max())
        )
        model = replace(model, spread=gated(inside.model.spread, wider, gate, schema))
    return replace(inside, model=model)
