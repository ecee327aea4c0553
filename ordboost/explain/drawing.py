"""What all plots share. Users' names go through `plain`, `name_rows` and `legend`, which never read `$` as maths."""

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
SERIES = ("#2a6fb0", "#e08a1e", "#2e9e6b", "#d1495b", "#7b5ea7", "#7a5c43")


def axes(ax: Axes | None, height: float = 3.6, width: float = 6.4) -> Axes:
    """The given axes, or a new figure's, without the box."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def short(text: str, width: int = 32) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= width else text[: width - 1] + "…"


def plain(ax: Axes, title: str = "", x: str = "", y: str = "") -> Axes:
    ax.set_title(short(title, 60), loc="left", parse_math=False, fontsize="medium", fontweight="bold")
    ax.set_xlabel(short(x, 60), parse_math=False)
    ax.set_ylabel(short(y, 42), parse_math=False)
    return ax


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def legend(ax: Axes, marks: Sequence[Any], names: Iterable[str], **placing: Any) -> None:
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    box = ax.legend(marks, [f" {short(name)}" for name in names], frameon=False, fontsize="small", **placing)
    for text in box.get_texts():
        text.set_parse_math(False)


def leading(sizes: np.ndarray) -> list[int]:
    """The largest few, in their own order: as many as there are colours."""
    return sorted(np.argsort(-sizes, kind="stable")[: len(SERIES)].tolist())


def thinned(n_rows: int, most: int = 1000) -> np.ndarray:
    """Rows to draw as dots."""
    return np.random.default_rng(0).permutation(n_rows)[:most]
