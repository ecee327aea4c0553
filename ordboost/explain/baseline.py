"""What a model remembers of its training rows, so that drift, importances and pairs need none of them."""

from dataclasses import replace

import numpy as np

from ordboost.dataset import Dataset
from ordboost.explain.shuffling import BinnedSample
from ordboost.features.bins import sampled
from ordboost.features.definitions import Binned
from ordboost.features.table import SparseBins, Table
from ordboost.model.model import Model
from ordboost.model.record import Baseline, Histogram

_BUCKETS = 10  # tenths, for which the usual limits of 0.1 and 0.25 on population stability are meant
_FEW_LEVELS = 32  # that each get a bucket, and are kept even where no tree needs them
_COUNTED_ROWS = 50_000  # chance alone adds about 9 / rows to a stability index
_MOST_COLUMNS = 1000  # of a wide table, by importance; each adds a few hundred bytes to the file
_MEMORISED = 1.1  # training rows' scores that spread so much more than held-out rows' reflect their own labels
_LARGEST = float(np.finfo(np.float64).max)  # JSON has no infinity

Tallies = dict[int, np.ndarray]  # by field, the learning rows in each bin or code


def tallies(dataset: Dataset) -> Tallies:
    """Quick before a fit, while the table still holds its columns."""
    table, n_rows, found = dataset.table, dataset.n_learning, {}
    for index, field in enumerate(table.schema.fields):
        if field.form == "code" and not field.tentative:
            found[index] = np.bincount(table.digits(index)[:n_rows], minlength=table.radix(index))
        elif field.part in ("value", "trend", "present") and (feature := _binning(table, index)):
            if isinstance(bins := table.compact(feature), SparseBins):
                found[index] = np.bincount(bins.bins[: bins.rows.searchsorted(n_rows)], minlength=feature.n_bins)
                found[index][bins.usual] = n_rows - found[index].sum()
            else:
                found[index] = np.bincount(sampled(bins[:n_rows], _COUNTED_ROWS), minlength=feature.n_bins)
    return found


def _binning(table: Table, field: int) -> Binned | None:
    feature = table.binning[field].feature if field in table.binning else None
    return feature if isinstance(feature, Binned) else None


def most_relied_on(model: Model, shares: np.ndarray) -> list[int]:
    """The columns whose drift is measured, given their importances."""
    read = [column for column in np.argsort(-shares, kind="stable").tolist() if model.schema.fields_of[column]]
    return read[:_MOST_COLUMNS]


def with_baseline(
    model: Model, dataset: Dataset, counted: Tallies, held_out_scores: np.ndarray | None, n_threads: int
) -> Model:
    """`held_out_scores` are those of a random part of the learning rows, if the fit has any."""
    known, fields = dataset.table.schema.fields, list(model.schema.fields)
    sample = BinnedSample(model, dataset.table.sources[0], n_threads)
    shares = sample.importances()
    gated = () if model.gate is None else model.features[model.gate].fields
    clocks = {known[field].column for field in gated if known[field].part == "trend"}
    columns = {}
    for column in most_relied_on(model, shares):
        name, parts = model.schema.columns[column].name, {}
        for index in model.schema.fields_of[column]:
            if index in counted:
                parts[known[index].part] = index
                if fields[index].levels is None and known[index].n_levels <= _FEW_LEVELS:
                    fields[index] = known[index]
        compared = [parts[part] for part in ("value", "trend", "level") if part in parts]
        missing = _share_missing({part: counted[index] for part, index in parts.items()})
        is_clock = column in clocks or name == dataset.roles.time_column  # new rows are later, which is no news
        if is_clock or not compared or (fields[compared[0]].form == "code" and fields[compared[0]].levels is None):
            columns[name] = Histogram(dataset.n_learning, None, [], [missing, 1 - missing, 0.0])
        else:
            columns[name] = _histogram(dataset, compared[0], counted[compared[0]], missing)
    baseline = Baseline(columns, list(map(_score_histogram, _usual_scores(sample.raw_scores(), held_out_scores).T)))
    schema = replace(model.schema, fields=tuple(fields))
    record = replace(model.record, importances=shares.tolist(), pairs=sample.pairs(), baseline=baseline)
    return replace(model, schema=schema, record=record)


def _share_missing(parts: dict[str, np.ndarray]) -> float:
    """A word among numbers is not missing."""
    first = {part: counts[int(part == "present")] / counts.sum() for part, counts in parts.items()}
    if "level" in first or "present" in first:
        return float(first.get("level", first.get("present", 0)))
    return max(float(first.get("value", first.get("trend", 0)) - (1 - first.get("label", 1))), 0.0)


def _cuts(counts: np.ndarray, most_apart: int) -> np.ndarray:
    """The places that end buckets of about equal share. A frequent value leaves its spare buckets to the rest."""
    if np.count_nonzero(counts) <= most_apart:
        return np.flatnonzero(counts)[:-1]
    capped = counts.clip(max=counts.sum() / _BUCKETS)
    return np.flatnonzero(np.diff((np.cumsum(capped) - capped / 2) * _BUCKETS // (capped.sum() * (1 + 1e-9))))


def _histogram(dataset: Dataset, field: int, counts: np.ndarray, missing: float) -> Histogram:
    n_rows = int(counts.sum())
    if feature := _binning(dataset.table, field):
        others, cuts = max(counts[0] / n_rows - missing, 0), _cuts(counts[1:], _BUCKETS)
        borders, counts = feature.borders[cuts].clip(-_LARGEST, _LARGEST), counts[1:]
    else:
        # Good and Turing: new rows bring unseen levels about as often as training rows had a level of their own.
        is_alone = counts[1:-1] == 1
        others = min(is_alone.sum() / n_rows, len(is_alone) / dataset.n_all_rows)  # a sample has too many of those
        cuts = _cuts(counts[1:-1], _FEW_LEVELS)
        borders, counts = cuts + 1.5, counts[1:-1] - is_alone * (others * n_rows / max(is_alone.sum(), 1))
    return Histogram(n_rows, field, borders.tolist(), _shares(missing, counts / n_rows, cuts, others))


def _usual_scores(own: np.ndarray, held_out: np.ndarray | None) -> np.ndarray:
    """The model's own scores stand for new rows better than single members' do, unless they reflect the labels."""
    if held_out is None or not 0 < _MEMORISED * _spread(held_out) < _spread(own):
        return own
    return sampled(held_out, _COUNTED_ROWS)


def _spread(scores: np.ndarray) -> float:
    return float(np.abs(scores - scores.mean(axis=0)).mean())


def _score_histogram(scores: np.ndarray) -> Histogram:
    values, counts = np.unique(scores, return_counts=True)
    cuts = _cuts(counts, _BUCKETS)
    borders = values[cuts] / 2 + values[cuts + 1] / 2
    return Histogram(len(scores), None, borders.tolist(), _shares(0, counts / len(scores), cuts, 0))


def _shares(missing: float, by_value: np.ndarray, cuts: np.ndarray, others: float) -> list[float]:
    within = np.add.reduceat(np.append(by_value, 0), np.append(0, cuts + 1))
    return np.round([missing, *within, others], 6).tolist()
