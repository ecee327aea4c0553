"""Encode single cells in plain Python, for one-row predictions. Unusual cells take the batch path."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ordboost.frames.fields import NUMBER_KINDS, Column, Field, encode
from ordboost.frames.numbers import MISSING_MARKERS, is_level_name
from ordboost.frames.raw import as_raw
from ordboost.frames.times import DAY, DAY_FIRST
from ordboost.frames.words import Words, split_text

Scalar: TypeAlias = "float | int | list[int]"
CellReader: TypeAlias = Callable[[Any], Sequence[Scalar]]
Shortcut: TypeAlias = Callable[[Any], Sequence[Scalar] | None]

_MISSING = re.compile(MISSING_MARKERS, re.IGNORECASE | re.ASCII)
REMEMBERED_CELLS = 4096
_EPOCH = dt.datetime(1970, 1, 1)
_SHORT_NUMBER = re.compile(r"-?\d{1,15}(\.\d*)?", re.ASCII)
_NUMERIC_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})", re.ASCII)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ][0-2]\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_CALENDAR: dict[str, Callable[[dt.datetime], float]] = {
    "month": lambda when: float(when.month),
    "day_of_year": lambda when: float(when.toordinal() - dt.date(when.year, 1, 1).toordinal() + 1),
    "day": lambda when: float(when.day),
    "weekday": lambda when: float(when.weekday()),
    "hour": lambda when: float(np.float32((when.hour * 3600 + when.minute * 60 + when.second) / 3600)),
    "label": lambda when: 0,
}


def cell_reader(column: Column, fields: Sequence[Field]) -> CellReader:
    """Return a function from a cell to its value in each of `fields`."""
    make = _number_shortcut if column.kind in NUMBER_KINDS else _date_shortcut if column.kind == "datetime" else None
    shortcut = (make or _text_shortcut)(column, fields)
    remembered: dict[Any, Sequence[Scalar]] = {}

    def read(cell: Any) -> Sequence[Scalar]:
        is_text = cell is None or type(cell) is str
        values = remembered.get(cell) if is_text else None
        if values is None:
            values = shortcut(cell)
            if values is None:
                values = read(None) if type(cell) is float and cell != cell else _by_batch(column, fields, cell)
            if is_text and len(cell or "") <= 100:
                if len(remembered) >= REMEMBERED_CELLS:
                    remembered.clear()
                remembered[cell] = values
        return values

    return read


def _by_batch(column: Column, fields: Sequence[Field], cell: Any) -> list[Scalar]:
    encoded: list[Any] = encode(column, fields, as_raw([cell], column.name))
    return [values.ids.tolist() if isinstance(values, Words) else values.item() for values in encoded]


def _number_shortcut(column: Column, fields: Sequence[Field]) -> Shortcut:
    origin = column.origin
    coded = next((field for field in fields if field.form == "code"), None)
    positions, unseen = (coded.positions, coded.n_levels) if coded else ({}, 0)
    start, stop = (0 if any(field.form == "number" for field in fields) else 1), (2 if coded else 1)

    def read(cell: Any) -> Sequence[Scalar] | None:
        kind = type(cell)
        if kind is str and not column.style and _SHORT_NUMBER.fullmatch(cell):
            cell = float(cell)
        elif kind is not float and kind is not int:
            if not isinstance(cell, bool | float | np.integer | np.float32 | np.bool_) or kind is np.timedelta64:
                return None
            cell = cell.item() if isinstance(cell, np.generic) else float(cell)
        if not -1e18 < cell < 1e18:
            return None
        if coded is None:
            return (float(cell - origin),)[start:]
        code = positions.get(str(int(cell)), unseen) if cell == int(cell) else unseen
        return (float(cell - origin), code + 1)[start:stop]

    return read


def _text_shortcut(column: Column, fields: Sequence[Field]) -> Shortcut:
    if column.kind == "duration" or any(field.part in ("value", "label") for field in fields):
        return _mixed_shortcut(column, fields)

    def read(cell: Any) -> Sequence[Scalar] | None:
        if (
            type(cell) is int
            or isinstance(cell, np.int64)
            or (type(cell) is float and abs(cell) < 1e18 and not cell % 1)
        ):
            cell = str(int(cell))
        if type(cell) is not str or not is_level_name(cell):
            return None
        values: list[Scalar] = []
        for field in fields:
            if field.form == "words":
                values.append([field.positions[word] for word in split_text(cell) if word in field.positions])
            elif field.form == "number":
                values.append(1.0)
            elif cell in field.positions or not _MISSING.fullmatch(cell):
                values.append(field.positions.get(cell, field.n_levels) + 1)
            else:
                values.append(0)
        return values

    return read


def _mixed_shortcut(column: Column, fields: Sequence[Field]) -> Shortcut:
    """Plain numbers in a column of numbers and words, where only the words are coded."""
    is_simple = column.kind == "mixed" and all(field.part in ("value", "label") for field in fields)

    def read(cell: Any) -> Sequence[Scalar] | None:
        if not is_simple or type(cell) not in (float, int) or not -1e18 < cell < 1e18:
            return None
        return [float(cell - column.origin) if field.part == "value" else 0 for field in fields]

    return read


def _date_shortcut(column: Column, fields: Sequence[Field]) -> Shortcut:
    def read(cell: Any) -> Sequence[Scalar] | None:
        try:
            when = _as_datetime(cell, column.style)
            if when is None or (column.local and when.utcoffset() is None):
                return None
            when = when.replace(tzinfo=None) - (when.utcoffset() or dt.timedelta())
        except (ValueError, OverflowError):
            return None
        elapsed = when - _EPOCH
        trend = (elapsed.days * DAY + elapsed.seconds - column.origin) + when.microsecond * 1000 / 1e9
        return [trend if field.part == "trend" else _CALENDAR[field.part](when) for field in fields]

    return read


def _as_datetime(cell: Any, order: str) -> dt.datetime | None:
    if type(cell) is str and order and (found := _NUMERIC_DATE.fullmatch(cell)):
        one, other, year = map(int, found.groups())
        return dt.datetime(year, other, one) if order == DAY_FIRST else dt.datetime(year, one, other)
    if type(cell) is str:
        return dt.datetime.fromisoformat(cell) if _ISO.fullmatch(cell) else None
    if type(cell) is dt.date:
        return dt.datetime(cell.year, cell.month, cell.day)
    if type(cell).__name__ == "Timestamp" and not cell.nanosecond:
        return cell.to_pydatetime()
    return cell if type(cell) is dt.datetime else None
