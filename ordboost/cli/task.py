"""Tell classification from regression by the target."""

from collections.abc import Sequence

import click
import numpy as np

from ordboost.frames import Source, detect_column, read_labels, read_numbers
from ordboost.frames.targets import read_where_given

_FEW_VALUES = 10
_MANY_CODES, _ROWS_A_CODE = 30, 10


def detect_task(source: Source, targets: Sequence[str]) -> str:
    if len(set(targets)) > 1:
        return "classification" if all(_is_flag(source, name) for name in targets) else "regression"
    name = targets[0]
    kind = detect_column(name, source, 0)[0].kind
    if kind in ("datetime", "duration"):
        raise ValueError(f"The target {name!r} holds {kind}s. Convert it to numbers, or pass --task classification.")
    if kind == "mixed":  # amounts with a stray word are refused with that word, not taken for classes
        return "classification" if len(read_labels(source.column(name), name)[0]) <= _MANY_CODES else "regression"
    if kind != "numeric":
        return "classification"
    values, counts = np.unique(read_numbers(source.column(name), name), return_counts=True)
    if (values % 1).any() or not _look_like_codes(values, counts):
        return "regression"
    if len(values) > 2:
        click.echo(
            f"The target {name!r} has {len(values)} different whole numbers, taken here for classes. "
            "If they are amounts, pass --task regression.",
            err=True,
        )
    return "classification"


def _look_like_codes(values: np.ndarray, counts: np.ndarray) -> bool:
    if len(values) <= _FEW_VALUES:
        return len(values) == 2 or counts.mean() >= 2
    is_numbered = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(is_numbered and len(values) <= _MANY_CODES and counts.min() >= _ROWS_A_CODE)


def _is_flag(source: Source, name: str) -> bool:
    return bool(np.isin(np.nan_to_num(read_where_given(source.column(name), name, read_numbers)), (0, 1)).all())
