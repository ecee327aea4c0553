"""What all plots share. Users' names go through `plain`, `name_rows` and `legend`, which never read `$` as maths."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

try:
    from matplotlib import rc_context as rc_context
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
except ImportError as error:
    raise ImportError("Plots and reports need matplotlib. In the clone, run: pip install '.[plot]'") from error

UP, DOWN, NEUTRAL, FAINT = "#d1495b", "#2a6fb0", "#46586b", "#9aa5b1"
SERIES = ("#2a6fb0", "#e08a1e", "#2e9e6b", "#d1495b", "#7b5ea7", "#7a5c43", "#e58fc4", "#1d2733", "#b5b820", "#35bfd1")
_MOST_SERIES = 6


def axes(ax: Axes | None, height: float = 3.6, width: float = 6.4) -> Axes:
    """The given axes, or a new figure's, without the box."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def short(text: str, width: int = 32) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    tail = width // 3  # long names often differ only at the end
    return text if len(text) <= width else f"{text[: width - tail - 1]}…{text[-tail:]}"


def plain(ax: Axes, title: str = "", x: str = "", y: str = "") -> Axes:
    ax.set_label(title)
    wrapped = textwrap.fill(short(title, 100), 46)
    ax.set_title(wrapped, loc="left", parse_math=False, fontsize="medium", fontweight="bold")
    ax.set_xlabel(textwrap.fill(short(x, 80), 46), parse_math=False)
    ax.set_ylabel(short(y, 42), parse_math=False)
    return ax


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), names, parse_math=False)
    spare = 0.6 + max(5 - len(names), 0) / 2  # so that two bars do not fill the plot
    ax.set_ylim(len(names) - 1 + spare, -spare)
    ax.locator_params(axis="x", nbins=5)
    ax.tick_params(axis="y", length=0)


def legend(ax: Axes, marks: Sequence[Any], names: Iterable[str], **placing: Any) -> None:
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    box = ax.legend(marks, [f" {short(name)}" for name in names], frameon=False, fontsize="small", **placing)
    for text in box.get_texts():
        text.set_parse_math(False)


def leading(sizes: np.ndarray) -> list[int]:
    """The largest few outputs, in their own order: as many as one plot can hold."""
    return sorted(np.argsort(-sizes, kind="stable")[:_MOST_SERIES].tolist())


def colours(outputs: Sequence[int]) -> list[str]:
    """While there are colours enough, an output has the same one in every plot."""
    return [SERIES[output] for output in (outputs if max(outputs) < len(SERIES) else range(len(outputs)))]


def thinned(n_rows: int, most: int = 1000) -> np.ndarray:
    """Rows to draw as dots."""
    return np.random.default_rng(0).permutation(n_rows)[:most]
