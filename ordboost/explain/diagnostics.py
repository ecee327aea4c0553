"""Pictures of predictions against what happened: curves for classes, calibration, residuals and survival."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import auc, precision_recall_curve, roc_curve

from ordboost.explain import drawing
from ordboost.explain.drawing import FAINT, NEUTRAL, SERIES, Axes, short
from ordboost.explain.effects import buckets_of


@dataclass(frozen=True)
class Outcome:
    """One class, label, quantile or target: what was predicted for each row, and what happened."""

    name: str
    predicted: np.ndarray
    observed: np.ndarray
    weights: np.ndarray

    def binned(self, n_buckets: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean prediction and the mean outcome, in buckets of about equal share."""
        buckets = buckets_of(self.predicted, n_buckets)
        totals = np.bincount(buckets, self.weights)
        predicted, observed = (np.bincount(buckets, own * self.weights) for own in (self.predicted, self.observed))
        return predicted[totals > 0] / totals[totals > 0], observed[totals > 0] / totals[totals > 0]


def _diagonal(ax: Axes, through: float = 0.0) -> None:
    ax.axline((through, through), slope=1, color=FAINT, linestyle="--", linewidth=1)


def _spaced(progress: np.ndarray) -> np.ndarray:
    """Enough points of a curve to draw it, evenly spaced along something that never falls."""
    return np.unique(np.searchsorted(progress, np.linspace(progress[0], progress[-1], 400)).clip(max=len(progress) - 1))


def draw_precision_recall(outcomes: list[Outcome], colours: list[str], ax: Axes) -> None:
    """Each dashed line is a class's share of the rows: the precision of flagging at random."""
    marks, names = [], []
    for outcome, colour in zip(outcomes, colours, strict=True):
        if outcome.observed.any():
            curve = precision_recall_curve(outcome.observed, outcome.predicted, sample_weight=outcome.weights)
            precision, recall = curve[0][-2::-1], curve[1][-2::-1]
            shown = _spaced(recall)
            marks += ax.plot(recall[shown], precision[shown], color=colour)
            ax.axhline(
                np.average(outcome.observed, weights=outcome.weights), color=colour, linestyle="--", linewidth=0.8
            )
            names.append(outcome.name)
    ax.set_ylim(bottom=0)
    drawing.legend(ax, marks, names)
    drawing.plain(drawing.axes(ax), "Precision against recall", "recall (dashed: flagging at random)", "precision")


def draw_separation(outcome: Outcome, ax: Axes) -> None:
    """The Kolmogorov-Smirnov statistic is the widest gap between the two lines."""
    if outcome.observed.any() and not outcome.observed.all():
        false, true, _ = roc_curve(outcome.observed, outcome.predicted, sample_weight=outcome.weights)
        share = np.average(outcome.observed, weights=outcome.weights)
        flagged, shown, widest = (
            share * true + (1 - share) * false,
            _spaced(false + true),
            np.abs(true - false).argmax(),
        )
        marks = [
            ax.plot(flagged[shown], own[shown], color=colour)[0] for own, colour in ((true, SERIES[0]), (false, FAINT))
        ]
        marks += ax.plot([flagged[widest]] * 2, [false[widest], true[widest]], color=SERIES[1])
        names = [outcome.name, "the other class", f"KS {abs(true[widest] - false[widest]):.3f}"]
        drawing.legend(ax, marks, names, loc="lower right")
    drawing.plain(
        drawing.axes(ax), "Gains and KS", "share of rows flagged, likeliest first", "share of the class caught"
    )


def draw_survival(outcome: Outcome, predicted: Callable[[np.ndarray, np.ndarray], np.ndarray], ax: Axes) -> None:
    """`predicted` gives the mean curve of some rows at some times."""
    quarters, marks = buckets_of(outcome.predicted, 4), []
    for quarter in np.unique(quarters):
        rows = np.flatnonzero(quarters == quarter)
        times, places = np.unique(np.abs(outcome.observed[rows]), return_inverse=True)
        leaving, events = (np.bincount(places, outcome.weights[rows] * own) for own in (1, outcome.observed[rows] > 0))
        surviving, shown = np.cumprod(1 - events / np.cumsum(leaving[::-1])[::-1]), _spaced(times)
        marks = ax.step(np.append(0, times[shown]), np.append(1, surviving[shown]), where="post", color=SERIES[quarter])
        marks += ax.plot(times[shown], predicted(rows, times[shown]), "--", color=SERIES[quarter])
    drawing.legend(ax, marks, ["observed (Kaplan-Meier)", "predicted"])
    drawing.plain(
        drawing.axes(ax), "Survival, by quarter of the predicted time", outcome.name, "share without the event"
    )


def draw_roc(outcomes: list[Outcome], colours: list[str], ax: Axes) -> None:
    marks, names = [], []
    for outcome, colour in zip(outcomes, colours, strict=True):
        if outcome.observed.any() and not outcome.observed.all():
            false, true, _ = roc_curve(outcome.observed, outcome.predicted, sample_weight=outcome.weights)
            shown = _spaced(false + true)
            marks += ax.plot(false[shown], true[shown], color=colour)
            names.append(f"{short(outcome.name, 20)}: AUC {auc(false, true):.3f}")
    _diagonal(ax)
    drawing.legend(ax, marks, names, loc="lower right")
    drawing.plain(drawing.axes(ax), "ROC", "false positive rate", "true positive rate")


def draw_calibration(outcomes: list[Outcome], colours: list[str], ax: Axes) -> None:
    pairs = zip(outcomes, colours, strict=True)
    marks = [ax.plot(*outcome.binned(10), "o-", color=colour, markersize=4)[0] for outcome, colour in pairs]
    _diagonal(ax)
    drawing.legend(ax, marks, [outcome.name for outcome in outcomes], loc="upper left")
    drawing.plain(drawing.axes(ax), "Calibration, by tenth of the rows", "predicted probability", "observed share")


def draw_fit(outcome: Outcome, ax: Axes, on_one_scale: bool = True) -> None:
    dots = drawing.thinned(len(outcome.predicted))
    ax.scatter(outcome.predicted[dots], outcome.observed[dots], s=7, color=FAINT, alpha=0.4, linewidths=0)
    predicted, observed = outcome.binned(20)
    drawing.legend(ax, ax.plot(predicted, observed, ".-", color=SERIES[0]), ["mean"], loc="upper left")
    low, high = outcome.observed.min(), max(observed.max(), predicted.max())
    if outcome.observed[dots].max() - low > 10 * (high - low) > 0:  # a few large claims would flatten the line
        ax.set_ylim(low - (high - low) / 10, high + (high - low))
    if on_one_scale:
        _diagonal(ax, float(np.median(outcome.predicted)))
    drawing.plain(drawing.axes(ax), f"Observed against predicted: {outcome.name}", "predicted", "observed")


def draw_residuals(outcome: Outcome, ax: Axes) -> None:
    residuals = outcome.observed - outcome.predicted
    low, high = np.quantile(residuals, [0.005, 0.995])
    shares = outcome.weights / outcome.weights.sum()
    counts, edges = np.histogram(residuals.clip(low, high), 50, weights=shares)
    ax.stairs(counts, edges, fill=True, color=NEUTRAL)
    ax.axvline(0, color=FAINT, linestyle="--", linewidth=1)
    label = "observed less predicted (outer 1% clipped)"
    drawing.plain(drawing.axes(ax), f"Residuals: {outcome.name}", label, "share of rows")


def draw_coverage(levels: list[float], outcomes: list[Outcome], ax: Axes) -> None:
    below = [np.average(outcome.observed <= outcome.predicted, weights=outcome.weights) for outcome in outcomes]
    ax.plot(levels, below, "o", color=SERIES[0])
    ax.set(xlim=(0, 1), ylim=(0, 1))
    _diagonal(ax)
    drawing.plain(drawing.axes(ax), "Calibration of the quantiles", "quantile", "share of rows at or below it")
