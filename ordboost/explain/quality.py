"""The part of the report that needs the target: scores, curves and the confusion matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.metrics import average_precision_score

from ordboost.boosting.losses import Loss
from ordboost.dataset import Targets
from ordboost.explain import diagnostics, drawing, lift, page
from ordboost.explain.diagnostics import Outcome
from ordboost.explain.wording import score_names, spell_number
from ordboost.frames import Source
from ordboost.metrics import Metric, find_metrics, usual_metrics
from ordboost.model.model import Model
from ordboost.model.predictions import decide, output_names, survival

_MOST_CLASSES, _MOST_TARGETS = 15, 4
_RARE = 0.1  # of the rows: below this, few probabilities reach one half, and always saying no is nine tenths right


@dataclass(frozen=True)
class Truth:
    """The table's targets, and how to judge predictions of them."""

    targets: Targets
    loss: Loss
    threshold: float | None = None
    segments: Sequence[str] = ()  # columns of the table


class Quality:
    def __init__(self, model: Model, source: Source, truth: Truth, n_jobs: int | None) -> None:
        self.model, self.source, self.truth, self.rows = model, source, truth, truth.targets
        self.raw_scores = model.raw_scores(source, n_jobs)
        self.responses = model.respond(self.raw_scores)
        self.weights = np.ones(len(self.rows)) if self.rows.weights is None else self.rows.weights
        self.codes = None if model.classes is None else np.arange(len(model.classes))
        share = np.average(self.rows.values[:, 0], weights=self.weights)
        self.is_rare = model.link == "binary" and 0 < min(share, 1 - share) < _RARE
        self.event = int(not self.is_rare or share < 0.5)  # of two classes: the second, unless the first is rare

    def outcomes(self) -> list[Outcome]:
        """Each on the rows that have its target."""
        model, names, observed, predicted = self.model, score_names(self.model), self.rows.values, self.responses
        if model.link == "binary":
            names, observed, predicted = (
                [output_names(model)[self.event]],
                observed == self.event,
                predicted[:, [self.event]],
            )
        elif model.link == "softmax":
            observed = observed == np.arange(len(names))
        each = zip(names, predicted.T, np.broadcast_to(observed, predicted.shape).T, strict=True)
        known = [(name, ours, theirs, ~np.isnan(theirs)) for name, ours, theirs in each]
        return [Outcome(name, ours[at], theirs[at], self.weights[at]) for name, ours, theirs, at in known if at.any()]

    def scores(self) -> str:
        model, rows, loss = self.model, self.rows, self.truth.loss
        if loss.is_ranking:
            trivial, note = np.random.default_rng(0).random(self.responses.shape), "The baseline is a random order."
        else:
            trivial = model.respond(loss.start(rows) + np.zeros((len(rows), 1)) + rows.offset)
            with_offsets = "".join(f", with the {role}" for role in model.offset_columns.values())
            note = f"The baseline is the best constant for this data{with_offsets}."
        lines = [
            [
                metric.name,
                "higher" if metric.higher_is_better else "lower",
                *(spell_number(round(metric.measure(rows, own), 12) + 0) for own in (self.responses, trivial)),
            ]
            for metric in self._metrics()
        ]
        if len(rows) == model.record.n_rows:
            note += " This table is as long as the training data. If it is that data, these scores flatter the model."
        return page.paragraph(note) + page.table(["Score", "Better if", "Model", "Baseline"], lines, n_text=2)

    def _metrics(self) -> list[Metric]:
        names = usual_metrics(loss := self.truth.loss)
        if self.model.link != "binary":
            return find_metrics(names, loss, self.codes)
        if self.is_rare or self.truth.threshold is not None:  # it is taken at one half
            names.remove("accuracy")

        def average_precision(rows: Targets, chances: np.ndarray) -> float:
            is_event = rows.values[:, 0] == self.event
            return average_precision_score(is_event, chances[:, self.event], sample_weight=rows.weights)

        return [*find_metrics([*names, "ks"], loss, self.codes), Metric("average_precision", average_precision, True)]

    def pictures(self) -> str:
        model, outcomes, notes = self.model, self.outcomes(), ""
        draws: list[Callable[..., None]]
        if model.classes is not None:
            commonest = drawing.leading(np.array([own.observed.sum() for own in outcomes]))
            shown, colours = [outcomes[at] for at in commonest], drawing.colours(commonest)
            kinds = [diagnostics.draw_precision_recall, diagnostics.draw_roc, diagnostics.draw_calibration]
            draws = [partial(draw, shown, colours) for draw in kinds]
            draws += [partial(diagnostics.draw_separation, shown[0])] * (model.link == "binary")
            if len(shown) < len(outcomes):
                notes = page.paragraph(f"The curves are of the {len(shown)} commonest classes, each against the rest.")
        elif self.truth.loss.is_censored:
            draws = [partial(diagnostics.draw_survival, outcomes[0], self._mean_survival)]
        elif self.truth.loss.is_ranking:
            draws = [partial(diagnostics.draw_fit, outcomes[0], on_one_scale=False)]
        elif model.link == "sorted":
            levels = list(map(float, model.outputs))
            middle = outcomes[int(np.abs(np.subtract(levels, 0.5)).argmin())]
            draws = [partial(diagnostics.draw_coverage, levels, outcomes), partial(diagnostics.draw_fit, middle)]
        else:
            pair = (diagnostics.draw_fit, diagnostics.draw_residuals)
            draws = [partial(draw, own) for own in outcomes[:_MOST_TARGETS] for draw in pair]
        return page.grid(map(page.picture, draws)) + notes

    def _mean_survival(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        rows = rows[drawing.thinned(len(rows))]
        return np.average(survival(self.model, self.raw_scores[rows], times), 0, self.weights[rows])

    def confusion(self) -> str:
        model, threshold, note = self.model, self.truth.threshold, ""
        if model.classes is None:
            return ""
        caption = "Confusion matrix" + " (weighted, with a mean weight of 1)" * (self.rows.weights is not None)
        if model.link == "multilabel":
            return self._confusion_by_label(caption)
        if threshold is None and self.is_rare:
            share = np.average(self.rows.values[:, 0], weights=self.weights)
            threshold = np.quantile(self.responses[:, 1], 1 - share, weights=self.weights, method="inverted_cdf")
            threshold = float(f"{threshold:.3g}") if self.event else 1 - float(f"{1 - threshold:.3g}")
            note = (
                " The event is rare, so this threshold flags about as many rows as have it. --threshold sets another."
            )
        names = output_names(model)
        cells = self.rows.values[:, 0] * len(names) + decide(self.responses, model.link, self.codes, threshold)
        matrix: np.ndarray = np.bincount(cells, self.rows.weights, len(names) ** 2).reshape(len(names), -1)
        if model.link == "binary":
            hits, flagged, events = matrix[(self.event,) * 2], *(matrix.sum(axis)[self.event] for axis in (0, 1))
            note = page.paragraph(
                f"The model says {names[1]} from a probability of {0.5 if threshold is None else threshold:.6g} up. "
                f"That flags {flagged / matrix.sum():.2%} of the rows as {names[self.event]}, with a precision of "
                f"{hits / (flagged or 1):.1%} and a recall of {hits / (events or 1):.1%}.{note}"
            )
        if len(names) > _MOST_CLASSES:
            kept = np.sort(np.argsort(-matrix.sum(axis=1), kind="stable")[: _MOST_CLASSES - 1])
            pooling = np.eye(len(names))[kept]
            pooling = np.vstack([pooling, 1 - pooling.sum(axis=0)])
            matrix, names = pooling @ matrix @ pooling.T, [*(names[at] for at in kept), "(others)"]
        shaded: list[page.Row] = [
            [name, *(page.Shaded(f"{count:,.0f}", count / (row.sum() or 1)) for count in row)]
            for name, row in zip(names, matrix, strict=True)
        ]
        return page.table(["Observed ↓, predicted →", *names], shaded, caption=caption) + note

    def _confusion_by_label(self, caption: str) -> str:
        lines = []
        for own in self.outcomes():
            said = decide(own.predicted, "multilabel", self.codes, self.truth.threshold)
            counts = np.bincount(2 * own.observed.astype(int) + said, own.weights, 4)
            lines.append([own.name, *(f"{count:,.0f}" for count in counts)])
        header = ["Label", "True negatives", "False positives", "False negatives", "True positives"]
        return page.table(header, lines, caption=caption)

    @property
    def predicts_one_mean(self) -> bool:
        loss = self.truth.loss
        return loss.n_outputs == 1 and not (loss.searches_line or loss.is_ranking or loss.is_censored)

    def actual_against_expected(self, columns: Sequence[str]) -> str:
        [outcome], name = self.outcomes(), self.model.exposure_column
        exposures = None if name is None else np.exp(self.model.offsets(self.source)[name][:, 0])
        actual, expected = outcome.observed @ outcome.weights, outcome.predicted @ outcome.weights
        note = (
            f"In all, {spell_number(actual)} actual against {spell_number(expected)} expected. The tables give means"
            f"{'' if name is None else f' per unit of {name}'}. ± is two standard errors; a shaded cell is past them."
        )
        segments = [lift.by_segment(outcome, exposures, self.source, own) for own in columns]
        return page.paragraph(note) + lift.by_tenth(outcome, exposures) + page.grid(segments)
