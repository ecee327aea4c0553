"""How far new rows are from the training rows, column by column and in the score."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordboost.explain.baseline import most_relied_on
from ordboost.explain.strengths import importances
from ordboost.explain.wording import score_names
from ordboost.features.table import dense_numbers
from ordboost.frames import Schema, Source
from ordboost.model.model import Model
from ordboost.model.record import Baseline, Histogram

_LEAST_SHARE = 1e-4  # the customary stand-in for an empty bucket, whose logarithm would be infinite
_NO_HISTOGRAM = Histogram(0, None, [], [np.nan] * 3)


class _Read(NamedTuple):
    values: dict[int, np.ndarray]  # by field
    missing: np.ndarray
    unseen: np.ndarray | None  # None if the model keeps no levels


def check_baseline(model: Model) -> None:
    if model.record.baseline is None:
        raise ValueError(
            "The model keeps no record of its training rows: it is from an earlier release, or its fit was "
            "interrupted. Fit it again to measure drift."
        )


def drift_table(model: Model, batches: Iterable[Source], n_jobs: int | None = None) -> pd.DataFrame:
    """The scores, then the columns by importance. What a model without a baseline cannot tell is NaN."""
    baseline, shares = model.record.baseline or Baseline({}, []), importances(model)
    names = [column.name for column in model.schema.columns]
    histograms = {own: baseline.columns.get(names[own], _NO_HISTOGRAM) for own in most_relied_on(model, shares)}
    counts = {column: np.zeros(len(own.shares)) for column, own in histograms.items()}
    score_counts, unseen, n_rows = [np.zeros(len(own.shares)) for own in baseline.scores], dict[int, int](), 0
    for batch in batches:
        n_rows += batch.n_rows
        for column, histogram in histograms.items():
            read = _read(model.schema, batch, column)
            counts[column] += _column_counts(model.schema, read, histogram)
            if read.unseen is not None:
                unseen[column] = unseen.get(column, 0) + int(read.unseen.sum())
        for total, histogram, scores in zip(
            score_counts, baseline.scores, model.raw_scores(batch, n_jobs).T, strict=False
        ):
            total += np.bincount(1 + np.searchsorted(histogram.borders, scores), minlength=len(total))
    if not n_rows:
        raise ValueError("The data has no rows.")
    labels = ["(score)"] if len(model.bias) == 1 else [f"(score of {name})" for name in score_names(model)]
    scored = zip(labels, baseline.scores, score_counts, strict=False)  # none without a baseline
    rows: list[dict[str, Any]] = [{"column": label, "psi": _psi(histogram, own)} for label, histogram, own in scored]
    for column in np.argsort(-shares, kind="stable").tolist():
        rows.append({"column": names[column], "importance": shares[column]})
        if column in histograms:
            rows[-1] |= {
                "psi": _psi(_with_no_more_unseen(model.schema, histograms[column], counts[column]), counts[column]),
                "missing": counts[column][0] / n_rows,
                "missing_in_training": histograms[column].shares[0],
                "unseen": unseen.get(column, np.nan) / n_rows,
            }
    return pd.DataFrame(rows, columns=["column", "importance", "psi", "missing", "missing_in_training", "unseen"])


def _read(schema: Schema, source: Source, column: int) -> _Read:
    fields = {index: schema.fields[index] for index in schema.fields_of[column]}
    codes = [index for index, field in fields.items() if field.form == "code" and field.levels is not None]
    numbers = [index for index, field in fields.items() if field.part in ("value", "trend")]
    values = {index: dense_numbers(own) for index, own in schema.read_column(source, column, codes + numbers).items()}
    # A word among numbers is not missing, and a marker such as "n/a" among levels may be.
    absent = [values[index] == 0 for index in codes] + [np.isnan(values[index]) for index in numbers[:1]]
    if not absent:
        cells = schema.columns[column].cells(source.column(schema.match(source)[column]))
        absent = [cells.spread(cells.counts == 0)]
    unseen = [values[index] > fields[index].n_levels for index in codes]
    return _Read(values, np.logical_and.reduce(absent), np.logical_or.reduce(unseen) if codes else None)


def _column_counts(schema: Schema, read: _Read, histogram: Histogram) -> np.ndarray:
    if histogram.field is None:
        buckets = np.ones(len(read.missing), np.intp)
    elif histogram.field not in read.values:
        raise ValueError("The model is damaged: its baseline does not match its columns.")
    else:
        values, field = read.values[histogram.field], schema.fields[histogram.field]
        is_other = values > field.n_levels if field.form == "code" else np.isnan(values)
        buckets = np.where(is_other, len(histogram.shares) - 1, 1 + np.searchsorted(histogram.borders, values))
    return np.bincount(buckets * ~read.missing, minlength=len(histogram.shares))


def _with_no_more_unseen(schema: Schema, histogram: Histogram, counts: np.ndarray) -> Histogram:
    """Rows that have fewer unseen levels than was expected, as the training rows do, have not drifted by that."""
    missing, *known, unseen = histogram.shares
    if histogram.field is None or schema.fields[histogram.field].form != "code":
        return histogram
    fewer = min(unseen, counts[-1] / counts.sum())
    spread = [own + (unseen - fewer) * (own / sum(known) if any(known) else 1 / len(known)) for own in known]
    return replace(histogram, shares=[missing, *spread, fewer])


def _psi(histogram: Histogram, counts: np.ndarray) -> float:
    """The population stability index. No bucket counts as less than half a row of the smaller table."""
    least = max(_LEAST_SHARE, 0.5 / max(min(histogram.n_rows, counts.sum()), 1))
    expected, observed = np.maximum(histogram.shares, least), np.maximum(counts / counts.sum(), least)
    return float(((observed - expected) * np.log(observed / expected)).sum())
