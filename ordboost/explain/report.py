"""One page on a model and a table."""

from functools import partial

import numpy as np

from ordboost.explain import drawing, page, plots
from ordboost.explain.drift import drift_table
from ordboost.explain.effects import sample_rows
from ordboost.explain.quality import Quality, Truth
from ordboost.explain.shapley import shap_values
from ordboost.explain.strengths import strongest_pairs
from ordboost.frames import Source
from ordboost.model.model import Model
from ordboost.model.record import ESTIMATOR_NAMES

_MOST_EFFECTS, _MOST_SEGMENTED = 8, 4
_SEGMENTED_KINDS = ("numeric", "boolean", "categorical", "datetime")
_SOME_DRIFT, _MUCH_DRIFT = 0.1, 0.25  # the customary limits on the population stability index


def report_page(model: Model, source: Source, truth: Truth | None, n_jobs: int | None = None) -> str:
    sample = sample_rows(model, source)
    values = shap_values(model, sample, n_jobs)
    sizes = np.abs(values).mean(axis=(0, 2))
    leading = [column for column in np.argsort(-sizes, kind="stable").tolist() if sizes[column]]
    return page.document(
        f"Model report: {drawing.short(', '.join(model.record.targets), 80)}",
        page.paragraph(_summary(model, source.n_rows)),
        *_quality(model, source, truth, leading, n_jobs),
        page.section("What it relies on", _reliance(model, values)),
        page.section("Main effects", _effects(model, sample, values, leading[:_MOST_EFFECTS], source.n_rows)),
        page.section("Columns", _columns(model)),
        page.section("Drift", _drift(model, source, n_jobs)),
    )


def _quality(model: Model, source: Source, truth: Truth | None, leading: list[int], n_jobs: int | None) -> list[str]:
    if truth is None:
        return [
            page.section("How well it predicts", page.paragraph("This data lacks the target, so there are no scores."))
        ]
    quality = Quality(model, source, truth, n_jobs)
    if truth.segments and not quality.predicts_one_mean:
        raise ValueError("Segments need a model of two classes, or of one target's mean.")
    sections = [page.section("How well it predicts", quality.scores(), quality.pictures(), quality.confusion())]
    if quality.predicts_one_mean:
        matched = model.schema.match(source)
        usual = [matched[column] for column in leading if model.schema.columns[column].kind in _SEGMENTED_KINDS]
        tables = quality.actual_against_expected(truth.segments or usual[:_MOST_SEGMENTED])
        sections.append(page.section("Actual against expected", tables))
    return sections


def _summary(model: Model, n_rows: int) -> str:
    record = model.record
    text = (
        f"An {ESTIMATOR_NAMES[record.task]} fitted on {record.n_rows:,} rows, for {model.forest.n_stages:,} iterations "
        f"with the loss {record.settings['loss']}. This page looks at it on a table of {n_rows:,} rows."
    )
    if held_out := record.held_out:
        text += f" In the fit, the held-out {held_out.metric} was {held_out}."
    return text


def _reliance(model: Model, values: np.ndarray) -> str:
    parts = [page.picture(partial(plots.draw_mean_sizes, model, values, 15))]
    pairs = [[one, other, f"{strength:.1%}"] for one, other, strength in strongest_pairs(model, 8).to_numpy()]
    if pairs:
        parts.append(page.table(["Column", "With", "Strength"], pairs, 2, "Columns that act together"))
    metrics = [name for name in model.record.curves if name != "trees"]
    parts += [page.picture(partial(plots.plot_learning_curve, model, metrics=[name])) for name in metrics]
    return page.grid(parts)


def _effects(model: Model, sample: Source, values: np.ndarray, columns: list[int], n_rows: int) -> str:
    note = (
        "How far a column moves a row's score from the average: its SHAP value. It shows what the model does, not what "
        "causes what. Numbers in brackets count rows"
    )
    note += f", among {sample.n_rows:,} drawn at random." if sample.n_rows < n_rows else "."
    pictures = (page.picture(partial(plots.draw_effect, model, sample, values, column, None)) for column in columns)
    return page.paragraph(note if columns else "No column has any effect.") + page.grid(pictures)


def _columns(model: Model) -> str:
    rows = [[column.name, column.kind, column.reason] for column in model.schema.columns]
    return page.paragraph("How each column was read in the fit.") + page.table(["Column", "Read as", "Why"], rows, 3)


def _share(share: float, is_shaded: bool = True) -> page.Shaded:
    if not share > 0:
        return page.Shaded("0%" if share == 0 else "", 0)
    return page.Shaded("<0.1%" if share < 0.001 else f"{share:.1%}", share * is_shaded)


def _index(psi: float) -> page.Shaded:
    return page.Shaded("" if np.isnan(psi) else f"{psi:.3f}", 0.4 * (psi > _SOME_DRIFT) + 0.6 * (psi > _MUCH_DRIFT))


def _drift(model: Model, source: Source, n_jobs: int | None) -> str:
    rows: list[page.Row] = [
        [name, _share(importance, False), _index(psi), _share(before, False), _share(missing), _share(unseen)]
        for name, importance, psi, missing, before, unseen in drift_table(model, [source], n_jobs).to_numpy()
    ]
    note = (
        f"How far this table is from the training rows. A population stability index (PSI) under {_SOME_DRIFT} is "
        f"usually read as stable, and one over {_MUCH_DRIFT} as a large shift. Unseen is the share of rows with a "
        "level that training never saw. A cell is blank where the model keeps nothing to compare with."
    )
    header = ["Column", "Importance", "PSI", "Missing in training", "Missing", "Unseen"]
    return page.paragraph(note) + page.table(header, rows)
