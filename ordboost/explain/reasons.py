"""The columns that raised each row's score most, with their values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ordboost.explain.players import input_names
from ordboost.explain.shapley import shap_values
from ordboost.explain.wording import find_output, score_names
from ordboost.frames import Source, from_numpy, from_strings
from ordboost.frames.buffers import TEXT, converted, select, whole
from ordboost.model.model import Model
from ordboost.model.predictions import output_names

_VALUES_AT_ONCE = 1 << 22  # SHAP values, of which only a few a row are kept


class _Reasons(NamedTuple):
    columns: np.ndarray  # (rows, top): places among the input columns, or -1 where fewer raised the score
    contributions: np.ndarray  # likewise, or NaN


def _explained_score(model: Model, output: Any) -> tuple[int | None, int]:
    """Which raw score is meant, or None for each row's predicted class; and -1 if its fall is what counts."""
    if output is None:
        if len(model.bias) > 1 and model.link != "softmax":
            raise ValueError(f"The model has several outputs. Say which the reasons are for: {score_names(model)}.")
        return None if model.link == "softmax" else 0, 1
    if model.link != "binary":
        return find_output(model, output), 1
    if str(output) not in (classes := output_names(model)):
        raise ValueError(f"The model has no class {output!r}. It has {', '.join(classes)}.")
    return 0, 1 if str(output) == classes[1] else -1


def _find_reasons(model: Model, source: Source, top: int, output: Any, n_jobs: int | None) -> _Reasons:
    if not isinstance(top, int | np.integer) or top < 1:
        raise ValueError(f"top must be a whole number of at least 1, got {top!r}.")
    (score, sign), n_columns, start = _explained_score(model, output), len(model.schema.columns), 0
    shape = (source.n_rows, min(top, n_columns))
    found = _Reasons(np.empty(shape, np.int64), np.empty(shape))
    for batch in source.batches(max(64, _VALUES_AT_ONCE // (n_columns * len(model.bias)))):
        values, rows = shap_values(model, batch, n_jobs), np.arange(batch.n_rows)
        if score is None:  # what raises every class's score alike favours none
            values -= values.mean(axis=2, keepdims=True)
        values = sign * values[rows, :, model.raw_scores(batch, n_jobs).argmax(axis=1) if score is None else score]
        for rank in range(shape[1]):
            best = values.argmax(axis=1)
            has_raised = values[rows, best] > 0
            found.columns[start + rows, rank] = np.where(has_raised, best, -1)
            found.contributions[start + rows, rank] = np.where(has_raised, values[rows, best], np.nan)
            values[rows, best] = 0
        start += batch.n_rows
    return found


def _cells(model: Model, source: Source, columns: np.ndarray) -> Iterator[tuple[np.ndarray, pa.Array]]:
    """For each column that is a reason: the flat places in `columns` that name it, and its cells in their rows."""
    names, matched = input_names(model), model.schema.match(source)
    for column, places in pd.Series(flat := columns.ravel()).groupby(flat).indices.items():
        if (at := int(column)) >= 0:  # type: ignore[call-overload]
            cells = whole(source.to_arrow([matched.get(at) or source.spelling_of(names[at])]).column(0))
            cells = cells.cast(TEXT) if pa.types.is_string_view(cells.type) else cells  # views cannot be looked up
            yield np.asarray(places), select(cells, np.asarray(places) // columns.shape[1])


def _by_rank(reasons: Any, values: Any, contributions: Any) -> dict[str, Any]:
    ranks = enumerate(zip(reasons, values, contributions, strict=True), 1)
    kinds = ("reason", "value", "contribution")
    return {f"{kind}_{rank}": own for rank, three in ranks for kind, own in zip(kinds, three, strict=True)}


def reasons_frame(model: Model, source: Source, top: int, output: Any, n_jobs: int | None) -> pd.DataFrame:
    """Values keep their own types."""
    columns, contributions = _find_reasons(model, source, top, output, n_jobs)
    values = np.full(columns.size, None, object)
    for places, cells in _cells(model, source, columns):
        values[places] = np.fromiter(cells.to_pylist(), object, len(cells))
    names = np.array([*input_names(model), None], object)[columns.T]
    as_objects = [[pd.Series(row, dtype=object) for row in own] for own in (names, values.reshape(columns.shape).T)]
    return pd.DataFrame(_by_rank(as_objects[0], as_objects[1], contributions.T))


def reason_columns(model: Model, source: Source, top: int, output: Any, n_jobs: int | None) -> dict[str, pa.Array]:
    """The same for a file, whose columns have one type each: values are text."""
    columns, contributions = _find_reasons(model, source, top, output, n_jobs)
    texts, places_in_texts, n_texts = [pa.nulls(1, TEXT)], np.zeros(columns.size, np.int64), 1
    for places, cells in _cells(model, source, columns):
        texts.append(_as_text(cells))
        places_in_texts[places], n_texts = n_texts + np.arange(len(places)), n_texts + len(places)
    names, values = from_strings(input_names(model)), pa.concat_arrays(texts)
    return _by_rank(
        [names.take(from_numpy(own, own < 0)) for own in columns.T],
        [select(values, own) for own in places_in_texts.reshape(columns.shape).T],
        [from_numpy(own, np.isnan(own)) for own in contributions.T],
    )


def _as_text(cells: pa.Array) -> pa.Array:
    """Arrow spells no list and no arbitrary bytes, and spells a duration without its unit."""
    if pa.types.is_nested(kind := cells.type) or pa.types.is_duration(kind) or "binary" in str(kind):
        return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], TEXT)
    return converted(cells, TEXT)
