"""Tell a header from the first record of a file that has none."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ordboost.frames.layout import MIN_ROWS, NO_VALUE

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")
_ROWS_COMPARED = 200  # enough to show a column's range and its usual levels
_MOSTLY = 0.9


def looks_like_a_record(first: list[str], rows: Sequence[list[str]]) -> bool:
    """Each column votes on whether its first cell is like those below. A word above numbers settles it."""
    below = [row for row in rows[:_ROWS_COMPARED] if len(row) == len(first) and row != first]
    votes = 0.0
    for position, top in enumerate(first):
        if NO_VALUE.fullmatch(top):
            continue
        cells = [row[position] for row in below if not NO_VALUE.fullmatch(row[position])]
        numbers = list(filter(_NUMBER.fullmatch, cells))
        if len(numbers) < _MOSTLY * len(cells):
            votes += _vote_on_text(top, cells)
        elif _NUMBER.fullmatch(top):
            votes += 1 if _is_among(top, numbers) else -1
        elif numbers and top not in cells:
            return False
    return votes >= 1


def counts_up(first: list[str]) -> bool:
    """Tell whether the numbers in a row run like the labels 0, 1, 2 or 10, 20, 30."""
    numbers = list(filter(_NUMBER.fullmatch, first))
    if not all(map(str.isdigit, numbers)):
        return False
    steps = set(np.diff(list(map(float, numbers))))
    return steps == {1} or (len(steps) == 1 and min(steps) > 0 and len(numbers) > 2)


def _is_among(top: str, numbers: list[str]) -> bool:
    if _YEAR.fullmatch(top) and len(list(filter(_YEAR.fullmatch, numbers))) <= len(numbers) / 2:
        return False
    if top.isdigit() and not any(number.lstrip("+-").isdigit() for number in numbers):
        return False
    if len(numbers) < MIN_ROWS:
        return True
    value, *others = (float(number.replace(",", ".")) for number in (top, *numbers))
    margin = 10 * (max(others) - min(others))  # even a long tail seldom reaches so far
    return min(others) - margin <= value <= max(others) + margin


def _vote_on_text(top: str, cells: list[str]) -> float:
    """Dates and codes count as alike when only their digits differ."""
    shape, *others = (re.sub(r"\d+", "0", cell) for cell in (top, *cells))
    shapes = Counter(others)
    if shape in shapes:
        return 1 if shape != top else 0.5  # a column may be named after one of its levels, as spam is
    is_free_text = sum(count > 1 for count in map(shapes.__getitem__, others)) < _MOSTLY * len(cells)
    return 0 if is_free_text else -0.5  # or it is a rare level
