"""Encode single cells in plain Python, for one-row predictions. Unusual cells take the batch path."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ordboost.frames.fields import NUMBER_KINDS, Column, Field, encode
from ordboost.frames.lists import Vectors
from ordboost.frames.numbers import is_level_name
from ordboost.frames.raw import as_raw
from ordboost.frames.times import DAY, DAY_FIRST
from ordboost.frames.words import Words
from ordboost.frames.zones import offsets_of
from ordboost.limits import MAX_TEXT_BYTES

type Scalar = float | int | list[int] | np.ndarray
type CellReader = Callable[[Any], Sequence[Scalar]]
type Shortcut = Callable[[Any], Sequence[Scalar] | None]

REMEMBERED_CELLS = 4096
_EPOCH = dt.datetime(1970, 1, 1)
_SHORT_NUMBER = re.compile(r"-?\d{1,15}(\.\d*)?", re.ASCII)
_SHORT_COMMA_NUMBER = re.compile(r"-?\d{1,15}(,\d+)?", re.ASCII)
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
    makers = dict.fromkeys(NUMBER_KINDS, _number_shortcut) | {"datetime": _date_shortcut, "embedding": _vector_shortcut}
    shortcut = makers.get(column.kind, _text_shortcut)(column, fields)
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
    return list(map(_only_row, encode(column, fields, as_raw([cell], column.name))))


def _only_row(values: Any) -> Scalar:
    if isinstance(values, Words):
        return sorted(values.ids.tolist())
    return values.matrix[0] if isinstance(values, Vectors) else values.item()


def _vector_shortcut(column: Column, fields: Sequence[Field]) -> Shortcut:
    """Floats with no gap, none of which overflows float32."""

    def read(cell: Any) -> Sequence[Scalar] | None:
        if type(cell) is list and set(map(type, cell)) == {float}:
            cell = np.array(cell)
        if type(cell) is not np.ndarray or cell.shape != (column.length,) or cell.dtype.char not in "fd":
            return None
        if not np.abs(cell).max() < 1e38:
            return None
        return [cell.astype(np.float32) if field.part == "vector" else 1.0 for field in fields]

    return read


def _number_shortcut(column: Column, fields: Sequence[Field]) -> Shortcut:
    if any(field.part == "spelling" for field in fields):
        return _spelling_shortcut(column, fields)
    origin, unit = column.origin, column.unit
    is_plain = (_SHORT_COMMA_NUMBER if column.style == "," else _SHORT_NUMBER).fullmatch
    coded = next((field for field in fields if field.form == "code"), None)
    positions, unseen = (coded.positions, coded.n_levels) if coded else ({}, 0)
    start, stop = (0 if any(field.form == "number" for field in fields) else 1), (2 if coded else 1)

    def read(cell: Any) -> Sequence[Scalar] | None:
        kind = type(cell)
        if kind is str and is_plain(numeral := cell.removesuffix(unit).rstrip(" ")):
            cell = float(numeral.replace(",", "."))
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


def _spelling_shortcut(column: Column, fields: Sequence[Field]) -> Shortcut:
    """Plain numbers that are spelt as they were in training."""
    positions = fields[-1].positions

    def read(cell: Any) -> Sequence[Scalar] | None:
        text = cell if type(cell) is str else str(cell).removesuffix(".0") if type(cell) is float else ""
        if text not in positions or not _SHORT_NUMBER.fullmatch(text):
            return None
        return (float(text) - column.origin, positions[text] + 1)[-len(fields) :]

    return read


def _text_shortcut(column: Column, fields: Sequence[Field]) -> Shortcut:
    if column.kind == "duration" or any(field.part in ("value", "label") for field in fields):
        return _mixed_shortcut(column, fields)
    coded = next((field for field in fields if field.form == "code"), None)
    has_words = any(field.form == "words" for field in fields)
    terms_of, takes_lists = column.tokenizer.terms_of, column.tokenizer.has_tags

    def read(cell: Any) -> Sequence[Scalar] | None:
        if takes_lists and type(cell) in (list, np.ndarray) and all(type(item) in (str, int) for item in cell):
            cell = column.separator.join([str(item).strip() for item in cell])
        if (
            type(cell) is int
            or isinstance(cell, np.int64)
            or (type(cell) is float and abs(cell) < 1e18 and not cell % 1)
        ):
            cell = str(int(cell))
        if type(cell) is not str or 4 * len(cell) > MAX_TEXT_BYTES:
            return None
        if coded is None:
            code = 0 if is_level_name(cell) else None
        else:
            code = coded.code_of(cell, column.style, column.unit, column.verbatim)
        if code is None:
            return None
        if has_words and coded is not None and 0 < code <= coded.n_levels and cell not in coded.positions:
            cell = coded.known_levels[code - 1].as_py()  # a respelt level brings its own words
        values: list[Scalar] = []
        for field in fields:
            if field.form == "words":
                values.append(field.index.known(terms_of(cell)))
            elif field.form == "number":
                values.append(1.0)
            else:
                values.append(code)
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
    offset_at = offsets_of(column.zone).at

    def read(cell: Any) -> Sequence[Scalar] | None:
        try:
            when = _as_datetime(cell, column.style)
            if when is None or (column.local and when.utcoffset() is None):
                return None
            when = when.replace(tzinfo=None) - (when.utcoffset() or dt.timedelta())
            elapsed = when - _EPOCH
            seconds = elapsed.days * DAY + elapsed.seconds
            if column.zone:
                when += dt.timedelta(0, offset_at(seconds))
        except ValueError, OverflowError:
            return None
        trend = (seconds - column.origin) + when.microsecond * 1000 / 1e9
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
