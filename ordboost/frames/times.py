"""Parse dates, times of day and durations, and split instants into calendar parts.

Instants are counted in UTC, and a time without a zone is taken as UTC.
"""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import TEXT, blank_out, from_strings, matches, nulls, pack_strings, select, to_numpy

DAY = 86_400
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_FRACTION = r"(?:[.,](?P<fraction>\d{1,9}))?"
_HALF = "(?:[ \u202f]?(?P<half>[ap])[.]?m[.]?)?"
_PAST_THE_HOUR = rf":(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d|60){_FRACTION})?{_HALF}"
_CLOCK = r"(?P<hour>\d\d?)" + _PAST_THE_HOUR
_ZONE = r"(?: ?(?:z|utc|gmt))?(?: ?(?P<sign>[+-])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?)?"
_THEN = rf"(?:(?:t|,? +){_CLOCK}{_ZONE})?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_MODERN_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COMPACT_DATE = r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"  # looks like a number, so it is never detected
_DATE_FORMS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _THEN,
    r"(?P<first>\d\d?)[-/.](?P<next>\d\d?)[-/.](?P<year>\d{4})" + _THEN,
    r"(?P<first>\d\d?)/(?P<next>\d\d?)/(?P<year>\d\d)" + _THEN,
    r"(?P<first>\d\d)[-.](?P<next>\d\d)[-.](?P<year>\d\d)" + _THEN,
    rf"{_WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}{_THEN}",
    rf"{_WEEKDAY}{_MONTH}[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ]{_YEAR}{_THEN}",
    rf"{_MODERN_YEAR}-(?P<month>\d\d)",
    rf"{_MONTH}[- ](?P<year>\d{{4}})",
)
_EXTENDED_FORMS = (
    rf"(?P<month>\d\d?)[-/]{_MODERN_YEAR}",
    rf"(?P<month>0\d)\.{_MODERN_YEAR}",
    rf"{_MODERN_YEAR}(?:/|-?m)(?P<month>\d\d?)",
    rf"{_MODERN_YEAR}[-/ ]?{_MONTH}(?:[-/ ](?P<day>\d\d?){_THEN})?",
    rf"{_MONTH}(?:/|, )?{_MODERN_YEAR}",
    rf"{_MONTH}(?:[-/]| ?')(?P<year>\d\d)",
    rf"{_MODERN_YEAR}[-/ ]?q(?P<quarter>[1-4])",
    rf"q(?P<quarter>[1-4])[-/ ]?{_MODERN_YEAR}",
    "(?P<year>\\d{4})\u5e74 ?(?P<month>\\d\\d?)\u6708(?: ?(?P<day>\\d\\d?)\u65e5" + _THEN + ")?",
    rf"{_COMPACT_DATE}t(?P<hour>\d\d)(?P<minute>[0-5]\d)(?:(?P<second>[0-5]\d){_FRACTION})?{_ZONE}",
    rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[t ](?P<hour>\d\d){_ZONE}",
)
BASIC_DATE_LIKE = "|".join(_DATE_FORMS)
DATE_LIKE = "|".join(_DATE_FORMS + _EXTENDED_FORMS)
_LATE_MONTH = rf"(?P<month>1[0-2])\.{_MODERN_YEAR}"  # like _COMPACT_DATE
DURATION_LIKE = rf"(?:(?P<day>-?\d{{1,9}}) days?,? ?\+?)?(?:(?P<hour>\d{{1,9}}){_PAST_THE_HOUR})?"
_ISO = r"\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:z|[+-]\d\d:?\d\d)?)?"


class Times(NamedTuple):
    """Instants since 1970, or lengths of time, as int64 seconds and nanoseconds; both are 0 where missing."""

    seconds: np.ndarray
    nanos: np.ndarray
    missing: np.ndarray

    def floats(self, origin: int = 0) -> np.ndarray:
        return np.where(self.missing, np.nan, (self.seconds - origin) + self.nanos / 1e9)

    def calendar(self, part: str) -> np.ndarray:
        values = CALENDAR[part].of(self.seconds).astype(np.float32)
        values[self.missing] = np.nan
        return values


def _since_start_of(period: str, unit: str) -> Callable[[np.ndarray], np.ndarray]:
    def count(days: np.ndarray) -> np.ndarray:
        dates = days.astype("M8[D]")
        return (dates.astype(f"M8[{unit}]") - dates.astype(f"M8[{period}]")).astype(np.int64) + 1

    def count_by_table(seconds: np.ndarray) -> np.ndarray:
        days = seconds // DAY
        if len(days) < 1000 or np.ptp(days) >= len(days):
            return count(days)
        return count(np.arange(start := days.min(), days.max() + 1))[days - start]

    return count_by_table


class CalendarPart(NamedTuple):
    cycle: int  # seconds
    of: Callable[[np.ndarray], np.ndarray]


CALENDAR = {
    "month": CalendarPart(366 * DAY, _since_start_of("Y", "M")),
    "day_of_year": CalendarPart(366 * DAY, _since_start_of("Y", "D")),
    "day": CalendarPart(31 * DAY, _since_start_of("M", "D")),
    "weekday": CalendarPart(7 * DAY, lambda seconds: (seconds // DAY + 3) % 7),  # Monday is 0
    "hour": CalendarPart(DAY, lambda seconds: seconds % DAY / 3600),
}


def is_instant(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def is_length(kind: pa.DataType) -> bool:
    return pa.types.is_duration(kind) or pa.types.is_time(kind) or pa.types.is_interval(kind)


def from_temporal(array: pa.Array) -> Times:
    if pa.types.is_interval(array.type):  # as DuckDB gives durations; like it, count 30 days to the month
        spans = np.frombuffer(array.buffers()[1] or b"", "i4,i4,i8", len(array), array.offset * 16)
        seconds, nanos = np.divmod(spans["f2"], 10**9)
        seconds += (spans["f0"].astype(np.int64) * 30 + spans["f1"]) * DAY
        return Times(seconds * ~nulls(array), nanos * ~nulls(array), nulls(array))
    ticks = to_numpy(array, 0).astype(np.int64, copy=False)
    if pa.types.is_date32(array.type):
        return Times(ticks * DAY, np.zeros_like(ticks), nulls(array))
    per_second = _TICKS["ms" if pa.types.is_date64(array.type) else array.type.unit]
    seconds = ticks // per_second
    return Times(seconds, (ticks - seconds * per_second) * (10**9 // per_second), nulls(array))


def spell_times(array: pa.Array) -> pa.Array:
    """Write Arrow dates, times or durations as text that does not depend on their unit or zone."""
    times = from_temporal(array)
    if is_instant(array.type):
        heads = np.strings.replace(np.datetime_as_string(times.seconds.astype("M8[s]")), "T", " ").tolist()
    else:
        heads = [f"{s // DAY} days {s % DAY // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in times.seconds.tolist()]
    spelt = from_strings(f"{head}.{nanos:09}" for head, nanos in zip(heads, times.nanos.tolist(), strict=True))
    idle = r"^0 days |\.?0*$" if is_length(array.type) else r"(?: 00:00:00\.|\.)?0*$"
    return blank_out(pc.replace_substring_regex(spelt, idle, ""), times.missing)


def has_zone(strings: pa.Array) -> np.ndarray:
    return matches(strings, r"(?:.*:|\d{4}-\d\d-\d\d[t ]|\d{8}t)\d\d.*(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)")


def written_offsets(strings: pa.Array) -> np.ndarray:
    """Return the seconds by which each date is ahead of UTC, going by its last characters."""
    endings = pc.utf8_slice_codeunits(strings, -len("+00:00")).dictionary_encode()
    return _Parts(endings.dictionary, f"(?s).*?{_ZONE}").offset()[to_numpy(endings.indices, 0)]


def parse_iso(strings: pa.Array) -> Times | None:
    """Parse with Arrow, which is much faster, if every string is in ISO 8601 form."""
    head = strings[:16]
    if not (matches(head, _ISO) | nulls(head)).all():
        return None
    try:
        return from_temporal(strings.cast(pa.timestamp("us", "UTC" if has_zone(head).any() else None)))
    except pa.ArrowInvalid:
        return None


def parse_dates(strings: pa.Array, order: str, extended: bool) -> Times:
    """Parse tidy strings; the rest come back as missing, as do dates that need an `order` and have none."""
    if (iso := parse_iso(strings)) is not None:
        return iso
    seconds, nanos = np.zeros((2, len(strings)), np.int64)
    parsed, pending = np.zeros(len(strings), bool), ~nulls(strings)
    forms = (*_DATE_FORMS, _COMPACT_DATE, *((*_EXTENDED_FORMS, _LATE_MONTH) if extended else ()))
    one = select(strings, pending)[:1]  # no text fits two forms, so trying this one's first only saves time
    for form in chain((form for form in forms if matches(one, form).any()), forms):
        if not pending.any():
            break
        rows = np.flatnonzero(pending)[matches(select(strings, pending), form)]
        if len(rows):
            parts = _Parts(select(strings, rows), form)
            instants, valid = _instants(parts, order)
            seconds[rows], nanos[rows] = instants * valid, parts.nanos() * valid
            parsed[rows], pending[rows] = valid, False
    return Times(seconds, nanos, ~parsed)


def parse_durations(strings: pa.Array) -> Times:
    """Parse tidy strings such as "14:30", "2:30 PM" and "3 days 04:05:06"; the rest come back as missing."""
    valid = matches(strings, DURATION_LIKE)
    seconds, nanos = np.zeros((2, len(strings)), np.int64)
    parts = _Parts(select(strings, valid), DURATION_LIKE)
    seconds[valid], nanos[valid] = parts.number("day") * DAY + parts.clock(), parts.nanos()
    return Times(seconds, nanos, ~valid)


class _Parts:
    """The named groups of a pattern in each string. A group that is absent reads as empty, or as 0."""

    def __init__(self, strings: pa.Array, form: str) -> None:
        found = pc.extract_regex(pc.ascii_lower(strings.cast(TEXT)), f"^(?:{form})$")
        self.groups = {field.name: found.field(field.name) for field in found.type}
        self.lengths = {name: np.diff(pack_strings(group)[0]) for name, group in self.groups.items()}
        self.size = len(strings)

    def length(self, group: str) -> np.ndarray:
        return self.lengths[group] if group in self.groups else np.zeros(self.size, np.int64)

    def number(self, group: str) -> np.ndarray:
        if not self.length(group).any():
            return np.zeros(self.size, np.int64)
        return to_numpy(pc.ascii_lpad(self.groups[group], 1, "0").cast(pa.int64()))

    def equals(self, group: str, text: str) -> np.ndarray:
        return matches(self.groups[group], text) if self.length(group).any() else np.zeros(self.size, bool)

    def nanos(self) -> np.ndarray:
        return self.number("fraction") * 10 ** (9 - self.length("fraction"))

    def offset(self) -> np.ndarray:
        size = self.number("zone_hours") * 3600 + self.number("zone_minutes") * 60
        return np.where(self.equals("sign", "-"), -size, size)

    def clock(self) -> np.ndarray:
        hour = self.number("hour")
        hour = np.where(self.length("half") > 0, hour % 12 + 12 * self.equals("half", "p"), hour)
        return hour * 3600 + self.number("minute") * 60 + self.number("second")


def _day_and_month(parts: _Parts, order: str) -> tuple[np.ndarray, np.ndarray]:
    if "name" in parts.groups:
        month = pc.index_in(pc.utf8_slice_codeunits(parts.groups["name"], 0, 3), value_set=from_strings(_MONTHS))
        return parts.number("day"), to_numpy(month) + 1
    if "quarter" in parts.groups:
        return parts.number("day"), 3 * parts.number("quarter") - 2
    if "first" not in parts.groups:
        return parts.number("day"), parts.number("month")
    one, other = parts.number("first"), parts.number("next")
    if order:
        return (one, other) if order == DAY_FIRST else (other, one)
    day, month = np.maximum(one, other), np.minimum(one, other)
    return day, np.where((day > 12) | (day == month), month, 0)


def _instants(parts: _Parts, order: str) -> tuple[np.ndarray, np.ndarray]:
    """Return seconds since 1970, and which of them are real dates."""
    day, month = _day_and_month(parts, order)
    day = np.where(parts.length("day") + parts.length("first"), day, 1)
    year = parts.number("year")
    year = np.where(parts.length("year") == 2, year + np.where(year < 69, 2000, 1900), year)  # as POSIX does
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1)
    valid = (month >= 1) & (month <= 12) & (dates.astype("M8[M]") == months)
    clock = parts.clock()
    return dates.astype(np.int64) * DAY + clock - parts.offset(), valid & (clock <= DAY)
