"""What users ask of a model: labels or values, intervals, stages, and the columns of an output table."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ordboost.frames import Source
from ordboost.model.links import sigmoid
from ordboost.model.model import Model


def decide(responses: np.ndarray, link: str, classes: np.ndarray | None, threshold: float | None = None) -> np.ndarray:
    """Labels or values from probabilities or values: (rows), or (rows, outputs) where there are several."""
    if threshold is not None:
        check_threshold(link, threshold)
    if classes is None:
        return responses[:, 0] if responses.shape[1] == 1 else responses
    if link == "multilabel":
        return classes[(responses > 0.5 if threshold is None else responses >= threshold).astype(np.intp)]
    return classes[responses.argmax(axis=1) if threshold is None else (responses[:, 1] >= threshold).astype(np.intp)]


def check_threshold(link: str, threshold: float) -> None:
    if link not in ("binary", "multilabel"):
        raise ValueError("A threshold needs a classifier of two classes, or a multilabel one.")
    if not 0 <= threshold <= 1:
        raise ValueError(f"The threshold must be within [0, 1], got {threshold!r}.")


def conformal_bounds(model: Model, coverage: float) -> np.ndarray:
    """How many spreads below and above the prediction an interval ends. Each tail gets half of the misses."""
    scores = model.conformal_scores
    if scores is None:
        raise ValueError("The model has no intervals. Fit a regressor with intervals=True.")
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, got {coverage!r}.")
    beyond = math.floor((len(scores) + 1) * (1 - coverage) / 2 + 1e-9)
    if beyond < 1:
        raise ValueError(
            f"The model's {len(scores):,} held-out rows support a coverage of at most "
            f"{math.floor(1e4 - 2e4 / (len(scores) + 1)) / 1e4}, not {coverage}."
        )
    return scores[[beyond - 1, -beyond]]


def intervals(
    model: Model, source: Source, values: np.ndarray, coverage: float, n_jobs: int | None = None
) -> np.ndarray:
    """Intervals around `values`, the model's responses for `source`: (rows, 2)."""
    bounds = conformal_bounds(model, coverage)
    assert model.spread is not None
    ends = values + model.spread.respond(model.spread.raw_scores(source, n_jobs)) * bounds
    return np.maximum(ends, 0) if model.link == "exp" else ends


def survival(model: Model, raw_scores: np.ndarray, times: Any) -> np.ndarray:
    """The chance that the event has not come by each time: (rows, times)."""
    if not isinstance(scale := model.record.settings.get("aft_scale"), float):
        raise ValueError("The model has no survival curves. Fit a regressor with loss='aft' and event_column.")
    given = np.atleast_1d(times)
    if given.ndim != 1 or given.dtype.kind not in "iuf" or not (given >= 0).all():
        raise ValueError(f"times must be a list of numbers of zero or more, in the target's unit; got {times!r}.")
    with np.errstate(divide="ignore"):
        return np.where(np.isinf(given), 0, sigmoid((raw_scores - np.log(given)) / scale))


def staged_scores(model: Model, source: Source) -> Iterator[np.ndarray]:
    """The raw scores after each boosting iteration."""
    n_rows = source.n_rows
    bins = model.binner.bins(model.schema.read(source, model.binner.fields), 0, n_rows)
    scores = sum(model.offsets(source).values(), np.tile(model.bias, (n_rows, 1)))
    edges = model.forest.stages.searchsorted(np.arange(model.forest.n_stages + 1))
    for stage in range(model.forest.n_stages):
        scores = scores + model.evaluator.sum(bins, n_rows, slice(edges[stage], edges[stage + 1]))
        yield scores


def output_names(model: Model) -> list[str]:
    """A name for each column of `Model.respond`: the classes, the quantiles or the targets."""
    if model.link in ("binary", "softmax"):
        assert model.classes is not None
        return [str(label) for label in model.classes]
    return model.outputs


def time_names(times: Any) -> list[str]:
    return [f"{time:.15g}" for time in np.atleast_1d(times)]


def response_columns(model: Model, responses: np.ndarray, threshold: float | None = None) -> dict[str, Any]:
    """`prediction` (or `prediction_<output>`), then a classifier's `probability_<label>`."""
    decided, names = decide(responses, model.link, model.classes, threshold), output_names(model)
    columns = {"prediction": decided} if decided.ndim == 1 else _named("prediction", names, decided)
    return columns if model.classes is None else columns | _named("probability", names, responses)


def prediction_columns(
    model: Model,
    source: Source,
    threshold: float | None = None,
    coverage: float | None = None,
    n_jobs: int | None = None,
    times: list[float] | None = None,
) -> dict[str, Any]:
    """The columns of an output table. `lower` and `upper`, or `survival_<time>`, come last."""
    responses = model.respond(raw_scores := model.raw_scores(source, n_jobs))
    columns = response_columns(model, responses, threshold)
    if coverage is not None:
        columns["lower"], columns["upper"] = intervals(model, source, responses, coverage, n_jobs).T.copy()
    if times is not None:
        columns |= _named("survival", time_names(times), survival(model, raw_scores, times))
    return columns


def _named(prefix: str, names: list[str], values: np.ndarray) -> dict[str, Any]:
    return {f"{prefix}_{name}": column for name, column in zip(names, values.T.copy(), strict=True)}
