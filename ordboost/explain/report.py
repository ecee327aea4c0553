"""One page on a model and a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ordboost.boosting.losses import Loss
from ordboost.dataset import Targets
from ordboost.explain import diagnostics, drawing, page, plots
from ordboost.explain.diagnostics import Outcome
from ordboost.explain.effects import sample_rows
from ordboost.explain.gaps import missing_and_unseen
from ordboost.explain.shapley import shap_values
from ordboost.explain.strengths import strongest_pairs
from ordboost.explain.wording import score_names, spell_number
from ordboost.frames import Source
from ordboost.metrics import Metric
from ordboost.model.model import Model
from ordboost.model.predictions import output_names
from ordboost.model.record import ESTIMATOR_NAMES

_MOST_EFFECTS, _MOST_CLASSES, _MOST_TARGETS = 8, 15, 4


@dataclass(frozen=True)
class Truth:
    """The table's targets, and how to measure predictions of them."""

    targets: Targets
    loss: Loss
    metrics: Sequence[Metric]


def report_page(model: Model, source: Source, truth: Truth | None, n_jobs: int | None = None) -> str:
    sample = sample_rows(model, source)
    values = shap_values(model, sample, n_jobs)
    if truth is None:
        quality = page.paragraph("This data lacks the target, so there are no scores.")
    else:
        responses = model.respond(model.raw_scores(source, n_jobs))
        quality = _scores(model, truth, responses) + _diagnostics(model, truth.targets, responses)
    return page.document(
        f"Model report: {drawing.short(', '.join(model.record.targets), 80)}",
        page.paragraph(_summary(model, source.n_rows)),
        page.section("How well it predicts", quality),
        page.section("What it relies on", _reliance(model, values)),
        page.section("Main effects", _effects(model, sample, values, source.n_rows)),
        page.section("Columns", _columns(model, source)),
    )


def _summary(model: Model, n_rows: int) -> str:
    record = model.record
    text = (
        f"An {ESTIMATOR_NAMES[record.task]} fitted on {record.n_rows:,} rows, for {model.forest.n_stages:,} iterations "
        f"with the loss {record.settings['loss']}. This page looks at it on a table of {n_rows:,} rows."
    )
    if held_out := record.held_out:
        text += f" In the fit, the held-out {held_out.metric} was {held_out}."
    return text


def _scores(model: Model, truth: Truth, responses: np.ndarray) -> str:
    rows = truth.targets
    if truth.loss.is_ranking:
        trivial, note = np.random.default_rng(0).random(responses.shape), "The baseline is a random order."
    else:
        trivial = model.respond(truth.loss.start(rows) + np.zeros((len(rows), 1)) + rows.offset)
        note = f"The baseline is the best constant for this data{'' if rows.offsets is None else ', plus the offset'}."
    lines = [
        [
            metric.name,
            "higher" if metric.higher_is_better else "lower",
            *(spell_number(round(metric.measure(rows, own), 12) + 0) for own in (responses, trivial)),
        ]
        for metric in truth.metrics
    ]
    if len(rows) == model.record.n_rows:
        note += " This table is as long as the training data. If it is that data, these scores flatter the model."
    return page.paragraph(note) + page.table(["Score", "Better if", "Model", "Baseline"], lines, n_text=2)


def _outcomes(model: Model, rows: Targets, responses: np.ndarray) -> list[Outcome]:
    weights = np.ones(len(responses)) if rows.weights is None else rows.weights
    names, targets = score_names(model), rows.values
    if model.link == "softmax":
        targets = targets == np.arange(len(names))
    predicted = responses[:, -len(names) :]
    observed = np.broadcast_to(targets, predicted.shape)
    return [Outcome(*own, weights) for own in zip(names, predicted.T, observed.T, strict=True)]


def _diagnostics(model: Model, rows: Targets, responses: np.ndarray) -> str:
    outcomes, parts = _outcomes(model, rows, responses), []
    if model.classes is not None:
        commonest = drawing.leading(np.array([own.observed.sum() for own in outcomes]))
        shown, colours = [outcomes[at] for at in commonest], drawing.colours(commonest)
        draws = [partial(draw, shown, colours) for draw in (diagnostics.draw_roc, diagnostics.draw_calibration)]
        if len(shown) < len(outcomes):
            parts.append(
                page.paragraph(f"The curves are of the {len(shown)} commonest classes, each against the rest.")
            )
        parts.append(_confusion(model, rows, responses, outcomes))
    elif model.record.task == "ranking":
        draws = [partial(diagnostics.draw_fit, outcomes[0], on_one_scale=False)]
    elif model.link == "sorted":
        levels = list(map(float, model.outputs))
        middle = outcomes[int(np.abs(np.subtract(levels, 0.5)).argmin())]
        draws = [partial(diagnostics.draw_coverage, levels, outcomes), partial(diagnostics.draw_fit, middle)]
    else:
        kinds = (diagnostics.draw_fit, diagnostics.draw_residuals)
        draws = [partial(draw, own) for own in outcomes[:_MOST_TARGETS] for draw in kinds]
    return page.grid(map(page.picture, draws)) + "".join(parts)


def _confusion(model: Model, rows: Targets, responses: np.ndarray, outcomes: list[Outcome]) -> str:
    caption = "Confusion matrix" + " (weighted, with a mean weight of 1)" * (rows.weights is not None)
    if model.link == "multilabel":
        counts = [np.bincount(2 * own.observed + (own.predicted > 0.5), own.weights, 4) for own in outcomes]
        lines = [[own.name, *(f"{count:,.0f}" for count in four)] for own, four in zip(outcomes, counts, strict=True)]
        header = ["Label", "True negatives", "False positives", "False negatives", "True positives"]
        return page.table(header, lines, caption=caption)
    names = output_names(model)
    cells = rows.values[:, 0] * len(names) + responses.argmax(axis=1)
    matrix: np.ndarray = np.bincount(cells, rows.weights, len(names) ** 2).reshape(len(names), -1)
    if len(names) > _MOST_CLASSES:
        kept = np.sort(np.argsort(-matrix.sum(axis=1), kind="stable")[: _MOST_CLASSES - 1])
        pooling = np.eye(len(names))[kept]
        pooling = np.vstack([pooling, 1 - pooling.sum(axis=0)])
        matrix, names = pooling @ matrix @ pooling.T, [*(names[at] for at in kept), "(others)"]
    shaded: list[page.Row] = [
        [name, *(page.Shaded(f"{count:,.0f}", count / (row.sum() or 1)) for count in row)]
        for name, row in zip(names, matrix, strict=True)
    ]
    return page.table(["Observed ↓, predicted →", *names], shaded, caption=caption)


def _reliance(model: Model, values: np.ndarray) -> str:
    parts = [page.picture(partial(plots.draw_mean_sizes, model, values, 15))]
    pairs = [[one, other, f"{strength:.1%}"] for one, other, strength in strongest_pairs(model, 8).to_numpy()]
    if pairs:
        parts.append(page.table(["Column", "With", "Strength"], pairs, 2, "Columns that act together"))
    if model.record.curves:
        parts.append(page.picture(partial(plots.plot_learning_curve, model)))
    return page.grid(parts)


def _effects(model: Model, sample: Source, values: np.ndarray, n_rows: int) -> str:
    sizes = np.abs(values).mean(axis=(0, 2))
    columns = [column for column in np.argsort(-sizes, kind="stable")[:_MOST_EFFECTS].tolist() if sizes[column]]
    note = (
        "How far a column moves a row's score from the average: its SHAP value. It shows what the model does, not what "
        "causes what. Numbers in brackets count rows"
    )
    note += f", among {sample.n_rows:,} drawn at random." if sample.n_rows < n_rows else "."
    pictures = (page.picture(partial(plots.draw_effect, model, sample, values, column, None)) for column in columns)
    return page.paragraph(note if columns else "No column has any effect.") + page.grid(pictures)


def _share(share: float | None) -> page.Shaded:
    if not share:
        return page.Shaded("" if share is None else "0%", 0)
    return page.Shaded("<0.1%" if share < 0.001 else f"{share:.1%}", share)


def _columns(model: Model, source: Source) -> str:
    rows: list[page.Row] = [
        [column.name, column.kind, column.reason, *map(_share, missing_and_unseen(model.schema, source, place))]
        for place, column in enumerate(model.schema.columns)
    ]
    note = (
        "How each column was read in the fit, and the shares of this table's rows in which it is missing or has a "
        "level that training never saw. A share is blank where the model does not read the column or its levels."
    )
    return page.paragraph(note) + page.table(["Column", "Read as", "Why", "Missing", "Unseen"], rows, n_text=3)
