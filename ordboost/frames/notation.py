"""Work out how a column's text is written: its decimal mark, unit, order of day and month, and time zone."""

import re

import numpy as np
import pyarrow.compute as pc

from ordboost.frames import times
from ordboost.frames.buffers import contains, matches, nulls, plain_type, select, to_numpy
from ordboost.frames.cells import GLIMPSE, Cells, sample_places
from ordboost.frames.numbers import (
    EXACT_FLOATS,
    IN_DOUBT,
    NUMBER_AND_UNIT,
    PLAIN_NUMBER,
    decimal_evidence,
    level_names,
    with_unit,
)
from ordboost.frames.zones import zone_behind

NUMBER_SHAPE = r"[^a-z\d]*\d[^a-z]*(?:e[+-]?\d+)?|[+-]?inf(?:inity)?|true|false"
NUMBER_AND_WORD = r"\W?\W?\d[^a-z]*\D+(?:100\D+|[23]\.?)?"  # a cheap first test for a unit
ZERO_PADDED = r"[+-]?0\d+(?:\.\d+)?"
_UNIT_SHARE = 0.8  # of the distinct values that are not bare numbers; as among dates, the rest are words
_FEWEST_QUANTITIES = 3  # two values have no order to learn, and 2WD and 4WD are names
_NO_UNIT = re.compile(r"(?i)st|nd|rd|th|[ap]\.?m")  # other rows would end otherwise: 1st and 4th, 9am and 2pm
# These are no unit beside bare numbers: 950 beside 1.2k is not 950k.
_MULTIPLIER = re.compile(r"(?i)k|mn?|bn?|thousand|[mb]illions?|lakhs?|crores?|[\u5343\u4e07\u5104\u4ebf]")
# Straight after a whole number, a letter or a few capitals make a code such as 12A, unless they are one of these.
_CODE_SUFFIX = re.compile(r"[a-z]|[A-Z]+")
_SYMBOL = re.compile(r"[dghlmsLVW]|[KMGT]B|[KCM]M|[KM]G|ML|CC|B?HP|LBS?")
_UTC = ("UTC", "Etc/UTC", "utc", "+00:00")


def with_number_notation(cells: Cells, decimal: str = "", is_declared: bool = False) -> Cells:
    """Return the cells with the unit and decimal mark of their numbers settled, refusing to guess the mark."""
    if cells.holds_numbers:
        return cells
    cells = cells.noted(unit=_unit(cells, is_declared))
    return cells.noted(decimal=decimal or _decimal_mark(cells))


def _decimal_mark(cells: Cells) -> str:
    """Return "" if nothing speaks for either mark."""
    if cells.file_decimal in (",", "."):
        return cells.file_decimal if cells.file_decimal == "," or contains(cells.strings, b".,") else ""
    if cells.file_decimal != IN_DOUBT and not contains(cells.strings, b","):
        return ""
    numerals = select(cells.numerals, cells.stated)
    for_comma, for_point = (decimal_evidence(numerals, mark) for mark in ",.")
    if for_comma or for_point:
        return "," if for_comma > for_point else "."
    if matches(numerals, NUMBER_SHAPE).sum() >= len(numerals) / 2:
        cells.refuse_doubtful_numbers()
    return ""


def _unit(cells: Cells, is_declared: bool) -> str:
    """Return the one unit that follows the numbers, or "" if they have none, or several, or look like codes."""
    stated = np.flatnonzero(cells.stated)
    glimpse = select(cells.strings, stated[sample_places(len(stated))[:GLIMPSE]])
    if not is_declared and not matches(glimpse, NUMBER_AND_WORD).any():
        return ""
    is_bare = matches(cells.strings, f"{PLAIN_NUMBER}|[^a-z]*\\d") & cells.stated
    others = select(cells.strings, cells.stated & ~is_bare)
    if len(others) < max(1 if is_declared else _FEWEST_QUANTITIES, is_bare.sum()):
        return ""
    found = pc.extract_regex(others, NUMBER_AND_UNIT).drop_null()
    if len(found) < _UNIT_SHARE * len(others):
        return ""
    spellings, counts = pc.value_counts(found.field("unit")).flatten()
    unit = pc.min(select(spellings, to_numpy(counts) == to_numpy(counts).max())).as_py()
    if matches(others, with_unit(unit)).mean() < _UNIT_SHARE or (is_bare.any() and _MULTIPLIER.fullmatch(unit)):
        return ""
    is_attached = matches(others, r"\d+[a-z]+").mean() >= _UNIT_SHARE
    is_code = _NO_UNIT.fullmatch(unit) or (is_attached and _CODE_SUFFIX.fullmatch(unit) and not _SYMBOL.fullmatch(unit))
    return "" if is_code and not is_declared else unit


def long_codes(cells: Cells) -> np.ndarray:
    """Flag the strings of digits that no 64-bit number holds, if they name things: they repeat, or would be merged."""
    values = cells.parsed_numbers.values
    is_long = (np.abs(values) >= EXACT_FLOATS) & cells.stated & (values.dtype.kind == "f")
    if is_long.any():
        is_long &= matches(cells.strings, r"[+-]?\d+")
        n_long = len(pc.unique(select(cells.strings, is_long)))
        if len(np.unique(values[is_long])) == n_long and cells.counts[is_long].sum() < max(2 * n_long, len(cells) / 2):
            is_long[:] = False
    return is_long


def twin_fractions(cells: Cells) -> np.ndarray:
    """Flag the strings such as 3.10 whose number is also there in a shorter spelling, as with versions."""
    if cells.decimal == "," or not contains(cells.strings, b"."):
        return np.zeros(len(cells.strings), bool)
    padded = matches(cells.strings, r"\d+\.\d*[1-9]0+") & cells.stated
    if padded.any():
        shortest = select(cells.strings, cells.stated & ~padded)
        padded[padded] = ~nulls(pc.index_in(level_names(select(cells.strings, padded)), value_set=shortest))
    return padded


def date_order(cells: Cells) -> str:
    """Return the order of day and month that the values prove, or "" if they prove none."""
    if times.is_instant(cells.type) or not (matches(cells.strings, r"\d\d?[-/.]\d.*") & cells.stated).any():
        return ""
    by_day, by_month = (~cells.parsed_times(o).missing & cells.stated for o in (times.DAY_FIRST, times.MONTH_FIRST))
    only_day, only_month = (by_day & ~by_month).sum(), (by_month & ~by_day).sum()
    return times.DAY_FIRST if only_day > only_month else times.MONTH_FIRST if only_month else ""


def time_zone(cells: Cells, instants: times.Times) -> tuple[bool, str]:
    """Tell whether every date has a zone and some are not in UTC, and return the one zone that they share."""
    kind = plain_type(cells.type)
    if times.is_instant(kind):
        zone = getattr(kind, "tz", None)
        return (False, "") if zone is None or zone in _UTC else (True, zone)
    is_date = ~instants.missing
    if cells.iso_times is not None:  # Arrow takes all with zones or all without, so one tells
        dates = select(cells.raw, is_date) if cells.raw.null_count else cells.raw
        if not times.has_zone(dates[:1]).any():
            return False, ""
        offsets = times.written_offsets(dates)
    elif cells.spread(times.has_zone(cells.strings))[is_date].all():
        offsets = cells.spread(times.written_offsets(cells.strings))[is_date]
    else:
        return False, ""
    return bool(offsets.any()), zone_behind(instants.seconds[is_date], offsets)
