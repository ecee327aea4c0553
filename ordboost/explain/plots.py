"""Plots of a model. Each draws on the given axes, or on a new figure's, and returns them."""

import math
import textwrap
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from ordboost.explain import drawing
from ordboost.explain.drawing import DOWN, FAINT, NEUTRAL, SERIES, UP, Axes, short
from ordboost.explain.effects import LevelEffect, NumberEffect, effect_of, sample_rows
from ordboost.explain.players import input_names
from ordboost.explain.shapley import expected_value, shap_values
from ordboost.explain.strengths import importances
from ordboost.explain.wording import MISSING, find_output, scale_name, score_names, spell_number, tree_questions
from ordboost.frames import Source
from ordboost.frames.suggestions import suggest
from ordboost.model.model import Model


def plot_learning_curve(model: Model, ax: Axes | None = None, metrics: Sequence[str] = ()) -> Axes:
    """Each metric has an axis of its own. By default, all are drawn."""
    curves: dict[str, Any] = dict(model.record.curves)
    if not curves:
        raise ValueError("The fit held out no rows, so it has no curve. Leave n_estimators unset, or give an eval_set.")
    ax, trees, kept = drawing.axes(ax), curves.pop("trees"), model.forest.n_stages
    names = list(metrics or curves)
    for place, name in enumerate(names):
        own: Any = ax.twinx() if place else ax
        own.plot(trees, curves[name], color=(colour := SERIES[place % len(SERIES)]))
        if place:
            own.spines[["top", "left"]].set_visible(False)
            own.spines["right"].set_position(("outward", 55 * (place - 1)))
            own.set_ylabel(short(name), color=colour, parse_math=False)
    drawing.legend(ax, [ax.axvline(kept, color=FAINT, linestyle="--")], [f"{kept:,} trees kept"], loc="center")
    ax.yaxis.label.set_color(SERIES[0])
    return drawing.plain(ax, "Learning curve", "trees", f"held-out {names[0]}")


def plot_importance(
    model: Model, source: Source | None = None, top: int = 15, ax: Axes | None = None, n_jobs: int | None = None
) -> Axes:
    if source is None:
        return draw_importance(model, importances(model), "share of the score's variation", top, ax)
    return draw_mean_sizes(model, shap_values(model, sample_rows(model, source), n_jobs), top, ax)


def draw_mean_sizes(model: Model, values: np.ndarray, top: int, ax: Axes | None) -> Axes:
    return draw_importance(model, np.abs(values).mean(axis=(0, 2)), f"mean |effect| on {scale_name(model)}", top, ax)


def draw_importance(model: Model, sizes: np.ndarray, unit: str, top: int, ax: Axes | None) -> Axes:
    names, shown = input_names(model), _largest(sizes, top)
    ax = drawing.axes(ax, 1.2 + 0.25 * len(shown))
    ax.barh(range(len(shown)), sizes[shown], color=NEUTRAL, height=0.7)
    drawing.name_rows(ax, [short(names[column]) for column in shown])
    title = "Importance" if len(shown) == len(names) else f"Importance: the top {len(shown)} of {len(names):,} columns"
    return drawing.plain(ax, title, unit)


def _largest(sizes: np.ndarray, top: int) -> np.ndarray:
    if top < 1:
        raise ValueError(f"top must be at least 1, got {top}.")
    return np.argsort(-np.abs(sizes), kind="stable")[:top]


def plot_effect(
    model: Model, source: Source, column: Any, output: Any = None, ax: Axes | None = None, n_jobs: int | None = None
) -> Axes:
    names = input_names(model)
    if str(column) not in names and column not in range(len(names)):
        raise ValueError(f"The model has no column {column!r}.{suggest(str(column), names)}")
    place = names.index(str(column)) if str(column) in names else int(column)
    chosen, source = None if output is None else find_output(model, output), sample_rows(model, source)
    return draw_effect(model, source, shap_values(model, source, n_jobs), place, chosen, ax)


def draw_effect(
    model: Model, source: Source, values: np.ndarray, column: int, output: int | None, ax: Axes | None
) -> Axes:
    outputs = drawing.leading(np.abs(values[:, column]).mean(axis=0)) if output is None else [output]
    effect = effect_of(model, source, column, values[:, column, outputs])
    unit, names = f"effect on {scale_name(model, output)}", [score_names(model)[own] for own in outputs]
    ax = drawing.axes(ax)
    if isinstance(effect, LevelEffect):
        _draw_levels(ax, effect, names, drawing.colours(outputs))
        return drawing.plain(ax, effect.title, x=f"mean {unit}")
    _draw_numbers(ax, effect, names, drawing.colours(outputs))
    return drawing.plain(ax, effect.title, y=unit)


def _draw_levels(ax: Axes, effect: LevelEffect, outputs: Sequence[str], colours: Sequence[str]) -> None:
    means, rows = effect.means.to_numpy(), np.arange(len(effect.means))
    ax.axvline(0, color=FAINT, linewidth=0.8)
    if len(outputs) == 1:
        ax.barh(rows, means[:, 0], color=[UP if mean > 0 else DOWN for mean in means[:, 0]], height=0.7)
    else:
        marks = [ax.scatter(own, rows, color=colours[at], s=22, zorder=3) for at, own in enumerate(means.T)]
        ax.grid(axis="y", color=FAINT, alpha=0.3)
        drawing.legend(ax, marks, outputs, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0)
    counted = zip(effect.means.index, effect.counts, strict=True)
    drawing.name_rows(ax, [f"{short(name, 26)} ({count:,})" for name, count in counted])


def _draw_numbers(ax: Axes, effect: NumberEffect, outputs: Sequence[str], colours: Sequence[str]) -> None:
    ax.axhline(0, color=FAINT, linewidth=0.8)
    if len(outputs) == 1:
        dots = drawing.thinned(len(effect.values))
        ax.scatter(effect.values[dots], effect.contributions[dots, 0], s=7, color=FAINT, alpha=0.4, linewidths=0)
    marks = [ax.plot(effect.means.index, effect.means[at], ".-", color=colours[at])[0] for at in range(len(outputs))]
    names = list(outputs) if len(outputs) > 1 else ["mean"]
    if effect.if_missing is not None:
        lines = [ax.axhline(mean, color=colours[at], linestyle=":") for at, mean in enumerate(effect.if_missing)]
        marks, names = [*marks, lines[0]], [*names, "if missing"]
    if len(names) > 1:
        drawing.legend(ax, marks, names, **({"loc": "upper left", "bbox_to_anchor": (1, 1)} if outputs[1:] else {}))
    if effect.values.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif len(effect.values) and effect.values.min() > 0 and np.percentile(effect.values, 90) * 20 < effect.values.max():
        ax.set_xscale("log")  # a long tail would squeeze most rows against the axis


def plot_waterfall(
    model: Model, source: Source, row: int = 0, output: Any = None, top: int = 10, ax: Axes | None = None
) -> Axes:
    if not -source.n_rows <= row < source.n_rows:
        raise ValueError(f"There is no row {row}: the data has {source.n_rows:,}, counted from 0.")
    source = source.take([row % source.n_rows])
    values, starts = shap_values(model, source)[0], expected_value(model)
    chosen = int((starts + values.sum(axis=0)).argmax() if model.link == "softmax" else 0)
    chosen = chosen if output is None else find_output(model, output)
    values, start = values[:, chosen], starts[chosen]
    shown = [column for column in _largest(values, top).tolist() if values[column]]
    steps, labels = values[shown].tolist(), [_cell_label(model, source, column) for column in shown]
    if others := int(np.count_nonzero(values)) - len(shown):
        steps.append(values.sum() - sum(steps))
        labels.append(f"{others:,} other column{'s' * (others > 1)}")
    ax = drawing.axes(ax, 1.4 + 0.3 * len(steps))
    _draw_steps(ax, start, steps)
    drawing.name_rows(ax, labels)
    title = f"From {_rounded(start, steps)} to {_rounded(start + values.sum(), steps)}"
    if model.link in ("binary", "softmax", "multilabel", "exp"):
        response = model.respond(model.raw_scores(source))[0, -1 if model.link == "binary" else chosen]
        title += f", which is {spell_number(response) if model.link == 'exp' else format(response, '.1%')}"
    return drawing.plain(ax, title, scale_name(model, chosen))


def _rounded(value: float, steps: list[float], sign: str = "") -> str:
    """To as many decimals as give the largest step three digits."""
    largest = max(map(abs, steps), default=0) or 1
    return f"{value:{sign},.{max(0, 2 - math.floor(math.log10(largest)))}f}"


def _cell_label(model: Model, source: Source, column: int) -> str:
    name = model.schema.columns[column].name
    cell = source.to_arrow([model.schema.match(source).get(column, name)]).column(0)[0].as_py()
    if cell is None or cell != cell:
        return f"{short(name, 24)} = {MISSING}"
    if isinstance(cell, datetime):
        cell = f"{cell:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f"{short(name, 24)} = {short(spell_number(cell) if isinstance(cell, float) else str(cell), 25)}"


def _draw_steps(ax: Axes, start: float, steps: list[float]) -> None:
    ends, rows = np.cumsum([start, *steps]), np.arange(len(steps))
    ax.use_sticky_edges = False
    ax.barh(rows, steps, left=ends[:-1], color=[UP if step > 0 else DOWN for step in steps], height=0.7)
    ax.vlines(ends[1:-1], rows[:-1] - 0.35, rows[1:] + 0.35, color=FAINT, linewidth=0.8)
    for end, style in ((ends[0], ":"), (ends[-1], "--")):
        ax.axvline(end, color=FAINT, linestyle=style, linewidth=1, zorder=0)
    for row, step in enumerate(steps):
        text, right = _rounded(step, steps, "+"), max(ends[row : row + 2])
        ax.annotate(text, (right, row), (3, 0), textcoords="offset points", va="center", fontsize="small")
    ax.margins(x=0.17)


def plot_tree(model: Model, tree: int = 0, output: Any = None, ax: Axes | None = None) -> Axes:
    chosen = 0 if output is None else find_output(model, output)
    cells = [["Question", "Rows saying yes", "Mean if yes", "Mean if no"]]
    for question, share, yes, no in tree_questions(model, tree, chosen).itertuples(index=False):
        cells.append([textwrap.fill(short(question, 200), 68), f"{share:.1%}", f"{yes:+.3g}", f"{no:+.3g}"])
    lines = np.array([row[0].count("\n") + 1.8 for row in cells])
    ax = drawing.axes(ax, 0.5 + 0.18 * lines.sum(), width=8.6)
    ax.set_axis_off()
    table = ax.table(cells, colWidths=[0.59, 0.16, 0.125, 0.125], loc="center")
    table.auto_set_font_size(False)
    for (row, column), cell in table.get_celld().items():
        cell.set(height=lines[row] / lines.sum(), edgecolor=FAINT, linewidth=0.5)
        cell.PAD, cell.visible_edges = 0.01, "B"
        side, weight = "right" if column else "left", "normal" if row else "bold"
        cell.set_text_props(parse_math=False, fontsize=9, horizontalalignment=side, fontweight=weight)
    return drawing.plain(ax, f"Tree {tree}: what it adds to {scale_name(model, chosen)}")
