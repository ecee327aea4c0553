"""Decide how a column is read, and encode it in the same go."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
import pyarrow as pa

from ordboost.frames import times
from ordboost.frames.buffers import TEXT, contains, first, from_numpy, matches, select
from ordboost.frames.cells import Cells, sample_of, sorted_levels
from ordboost.frames.fields import Column, Field, Values, cells_of, code_names, encode, encode_cells, encode_numbers
from ordboost.frames.numbers import IN_DOUBT, Numbers, decimal_evidence, spell_numbers
from ordboost.frames.raw import Raw, SparseNumbers
from ordboost.frames.suggestions import suggest
from ordboost.frames.words import learn_vocabulary

Detected: TypeAlias = tuple[Column, list[Field], list[Values]]

_STYLES = {"decimal-comma": ",", "decimal-point": ".", "day-first": "day-first", "month-first": "month-first"}
DECLARABLE = (
    *("numeric", "categorical", "text", "datetime", "duration", "boolean", "ignore"),
    *("numeric:decimal-comma", "numeric:decimal-point", "datetime:day-first", "datetime:month-first"),
)
EXACT_FLOAT32 = 2**24
MIN_LEVELS_FOR_WORDS = 20  # with fewer levels, each has rows enough to speak for itself
UNIQUE_SHARE = 0.98  # distinct values a row, from which levels are of no use
DATE_SHARE = 0.8  # of the distinct values; the rest are kept as labels
_ZERO_PADDED = r"[+-]?0\d+(?:\.\d+)?"
_NUMBER_SHAPE = r"[^a-z\d]*\d[^a-z]*(?:e[+-]?\d+)?|[+-]?inf(?:inity)?|true|false"


class HasColumns(Protocol):
    def column(self, name: str) -> Raw: ...


def check_column_types(column_types: Mapping[Any, str] | None, names: Iterable[str]) -> dict[str, str]:
    """Return the declared kinds by column name, refusing unknown columns and kinds."""
    if column_types is None:
        return {}
    if not isinstance(column_types, Mapping):
        raise TypeError(f"column_types must map column names to kinds, got {column_types!r}.")
    known, declared = set(names), {}
    for key, kind in column_types.items():
        name = str(key) if str(key) in known or not isinstance(key, int | np.integer) else f"x{key}"
        if name not in known:
            raise ValueError(f"column_types names {key!r}, which is not a feature column.{suggest(str(key), known)}")
        if kind not in DECLARABLE:
            raise ValueError(f"column_types gives {name!r} the kind {kind!r}. The kinds are {', '.join(DECLARABLE)}.")
        declared[name] = kind
    return declared


def detect_column(name: str, source: HasColumns, index: int, declared_kind: str | None = None) -> Detected:
    """Return how to read a column, its fields and their values. `index` is its place in the schema."""
    kind, _, style = (declared_kind or "").partition(":")
    if kind == "ignore":
        return Column(name, "ignore", "declared", declared=True), [], []
    raw = source.column(name)
    if isinstance(raw, SparseNumbers) and kind in ("", "numeric"):
        return _sparse(name, index, raw)
    detector = _Detector(cells_of(name, raw, style), index, bool(kind))
    return detector.declared(kind, _STYLES.get(style, "")) if kind else detector.detect()


def _sparse(name: str, index: int, raw: SparseNumbers) -> Detected:
    if not raw.values.any():
        return Column(name, "constant", "every value is the same"), [], []
    column, fields = Column(name, "numeric", "sparse numbers"), [Field(index, "value")]
    return column, fields, encode(column, fields, raw)


def decimal_mark(cells: Cells) -> str:
    """Return the decimal mark of numbers in text, or "" if they are plain, refusing to guess."""
    if cells.file_decimal == "," or not (cells.file_decimal == IN_DOUBT or contains(cells.strings, b",")):
        return ""
    if cells.file_decimal == ".":
        return "."
    strings = select(cells.strings, cells.stated)
    evidence = decimal_evidence(strings)
    if any(evidence.values()):
        return "," if evidence[","] > evidence["."] else "."
    if matches(strings, _NUMBER_SHAPE).sum() >= len(strings) / 2:
        cells.refuse_doubtful_numbers()
    return ""


def date_order(cells: Cells) -> str:
    """Return the order of day and month that the values prove, or "" if they prove none."""
    if times.is_instant(cells.type) or not (matches(cells.strings, r"\d\d?[-/.]\d.*") & cells.stated).any():
        return ""
    by_day, by_month = (~cells.parsed_times(o).missing & cells.stated for o in (times.DAY_FIRST, times.MONTH_FIRST))
    only_day, only_month = (by_day & ~by_month).sum(), (by_month & ~by_day).sum()
    return times.DAY_FIRST if only_day > only_month else times.MONTH_FIRST if only_month else ""


class _Detector:
    """The decisions for one column. Each method returns the finished result."""

    def __init__(self, cells: Cells, index: int, is_declared: bool) -> None:
        self.cells, self.index, self.is_declared = cells, index, is_declared

    def column(self, kind: str, reason: str, **replay: Any) -> Column:
        reason = f"declared; {reason}" if self.is_declared else reason
        return Column(self.cells.name, kind, reason, declared=self.is_declared, **replay)

    def constant(self, empty: bool = False) -> Detected:
        return self.column("constant", "every value is missing" if empty else "every value is the same"), [], []

    def declared(self, kind: str, style: str) -> Detected:
        cells = self.cells
        if kind in ("categorical", "text"):
            return self.categories(as_text=kind == "text")
        if kind == "datetime":
            return self.dates(style or date_order(cells))
        if kind == "duration":
            return self.durations()
        style = style or ("" if cells.stored_numbers else decimal_mark(cells))
        return self.numbers(cells.numbers(style), "numbers", kind, style)

    def detect(self) -> Detected:
        cells = self.cells
        if cells.stored_numbers is not None:
            if pa.types.is_boolean(cells.type):
                return self.numbers(cells.stored_numbers, "true or false", "boolean")
            return self.numbers(cells.stored_numbers, "numbers")
        if times.is_instant(cells.type) or cells.iso_times is not None:
            return self.dates("")
        if times.is_length(cells.type):
            return self.durations()
        if self.looks_like_measurements() and cells.plain_numbers is not None:
            return self.numbers(cells.plain_numbers, "numbers stored as text")
        return self.text()

    def looks_like_measurements(self) -> bool:
        """Tell whether the text has decimal points and no padding zeros, so that it needs no dictionary."""
        cells = self.cells
        if not cells.is_text or len(cells) < 5000:
            return False
        head = cells.raw[:100]
        return bool(matches(head, r"-?\d+\.\d+").any()) and not matches(cells.raw, _ZERO_PADDED).any()

    def text(self) -> Detected:
        cells = self.cells
        stated = np.flatnonzero(cells.stated)
        sample = select(cells.strings, sample_of(stated))
        # Few columns have digits in them at all, and for those a sample rules most readings out.
        if not len(stated) or not matches(sample, r".*\d.*|true|false").any():
            return self.categories()
        if _mostly(sample, times.DATE_LIKE) and (found := self.dates_in_text()):
            return found
        if _mostly(sample, times.DURATION_LIKE) and not cells.parsed_times("duration").missing[stated].any():
            return self.durations()
        if pa.types.is_dictionary(cells.type) or not matches(sample, _NUMBER_SHAPE).any():
            return self.categories()
        return self.numbers_in_text()

    # Numbers

    def numbers_in_text(self) -> Detected:
        cells, decimal = self.cells, decimal_mark(self.cells)
        is_number = ~cells.parsed_numbers(decimal).absent() & cells.stated
        is_word = cells.stated & ~is_number
        padded = matches(cells.strings, _ZERO_PADDED) & cells.stated
        if padded.any():
            codes = f"codes with leading zeros, such as {first(cells.strings, padded)}"
            return self.categories(codes if is_number.sum() >= is_word.sum() else "")
        truths = matches(cells.strings, "true|false")
        if not is_word.any():
            if truths[is_number].all():
                return self.numbers(cells.numbers(decimal), "true or false", "boolean")
            reason = "numbers" if pa.types.is_decimal(cells.type) else "numbers stored as text"
            return self.numbers(cells.numbers(decimal), reason, style=decimal)
        n_numbers = (is_number & ~truths).sum()
        rows = cells.counts
        if n_numbers >= 2 and (n_numbers >= is_word.sum() or rows[is_number].sum() >= rows[is_word].sum()):
            return self.mixed(decimal, is_word)
        return self.categories()

    def numbers(self, numbers: Numbers, reason: str, kind: str = "numeric", style: str = "") -> Detected:
        fields, origin = [Field(self.index, "value")], 0
        if not _has_varied_fractions(sample_of(numbers.values)):
            absent = numbers.absent()
            present = numbers.values[~absent] if absent.any() else np.ascontiguousarray(numbers.values)
            if not len(present) or (len(present) == len(absent) and present.min() == present.max()):
                return self.constant(empty=not len(present))
            if kind == "numeric" and _is_whole(present):
                origin, distinct = _origin(present), _distinct(present)
                if not self.is_declared and 3 <= len(distinct) <= len(present) / 2:
                    levels = sorted_levels(spell_numbers(from_numpy(distinct)))
                    fields.append(Field.of_levels(self.index, "level", levels, tentative=True))
                    reason = f"whole {reason}; its {len(distinct):,} values repeat, so they may also be codes"
        column = self.column(kind, reason, origin=origin, style=style)
        return column, fields, encode_numbers(column, fields, numbers)

    def mixed(self, decimal: str, is_word: np.ndarray) -> Detected:
        cells = self.cells
        numbers = cells.numbers(decimal, lenient=True)
        present = numbers.values[~numbers.absent()]
        reason = f"numbers, and words such as {first(cells.strings, is_word)}"
        origin = _origin(present) if _is_whole(present) else 0
        column = self.column("mixed", reason, origin=origin, style=decimal, lenient=True)
        levels = cells.distinct_names()
        fields = [Field(self.index, "value"), Field.of_levels(self.index, "level", levels)]
        if 2 * len(levels) > cells.counts.sum():
            fields[1] = Field.of_levels(self.index, "label", cells.distinct_names(is_word))
        word_fields, words = self.words(forced=False) if is_word.sum() >= MIN_LEVELS_FOR_WORDS else ([], [])
        return column, fields + word_fields, encode_cells(column, fields, cells) + words

    # Dates

    def dates_in_text(self) -> Detected | None:
        cells, order = self.cells, date_order(self.cells)
        unread = cells.parsed_times(order).missing & cells.stated
        if unread.any():  # a date that another order would read is refused, never taken for a word
            unread &= cells.parsed_times(times.DAY_FIRST).missing & cells.parsed_times(times.MONTH_FIRST).missing
        if unread.sum() > (1 - DATE_SHARE) * cells.stated.sum():
            return None
        return self.dates(order, unread if unread.any() else None)

    def dates(self, order: str, is_word: np.ndarray | None = None) -> Detected:
        cells = self.cells
        instants = cells.moments(order, lenient=is_word is not None)
        seconds = instants.seconds[~instants.missing]
        if not len(seconds) or (len(seconds) == len(cells) and not np.ptp(seconds) and not np.ptp(instants.nanos)):
            return self.constant(empty=not len(seconds))
        parts = [
            part
            for part, (cycle, of) in times.CALENDAR.items()
            if np.ptp(seconds) > cycle and (np.ptp(of(sample_of(seconds))) or np.ptp(of(seconds)))
        ]
        fields = [Field(self.index, part) for part in ("trend", *parts)]
        reason = f"{order} dates, read as {', '.join(field.part.replace('_', ' ') for field in fields)}".lstrip()
        if is_word is not None:
            fields.append(Field.of_levels(self.index, "label", cells.distinct_names(is_word)))
            reason += f"; other values, such as {first(cells.strings, is_word)}, are labels"
        replay = {"origin": _median(seconds), "style": order, "lenient": is_word is not None}
        column = self.column("datetime", reason, local=self.has_local_zone(), **replay)
        return column, fields, encode_cells(column, fields, cells)

    def has_local_zone(self) -> bool:
        cells = self.cells
        if times.is_instant(cells.type):
            return getattr(cells.type, "tz", None) not in (None, "UTC", "Etc/UTC", "utc", "+00:00")
        if cells.iso_times is not None:
            return bool(times.has_zone(cells.raw[:16]).any() and times.is_local(cells.raw).any())
        strings = select(cells.strings, cells.stated)
        return bool(times.is_local(strings).any() and times.has_zone(strings)[matches(strings, times.DATE_LIKE)].all())

    def durations(self) -> Detected:
        seconds = self.cells.moments("duration").floats()
        if np.isnan(seconds).all() or (seconds == seconds[0]).all():
            return self.constant(empty=bool(np.isnan(seconds).all()))
        return self.column("duration", "durations or times of day, in seconds"), [Field(self.index, "value")], [seconds]

    # Categories and text

    def categories(self, reason: str = "", as_text: bool = False) -> Detected:
        cells = self.cells
        n_present, n_distinct = int(cells.counts.sum()), np.count_nonzero(cells.counts)
        is_unique = n_distinct >= max(UNIQUE_SHARE * n_present, 10) and (as_text or not self.is_declared)
        levels = pa.nulls(0, TEXT) if is_unique else cells.distinct_names()
        if not is_unique and (not len(levels) or (len(levels) == 1 and n_present == len(cells))):
            return self.constant(empty=not len(levels))
        wants_words = as_text or (not self.is_declared and (is_unique or len(levels) >= MIN_LEVELS_FOR_WORDS))
        word_fields, words = self.words(forced=as_text) if wants_words else ([], [])
        if is_unique:
            fields = [Field(self.index, "present")] if n_present < len(cells) else []
            kind, reason = ("text", "free text") if words else ("identifier", "the values hardly ever repeat")
            values = encode_cells(Column(cells.name, kind, ""), fields, cells)
        else:
            fields = [Field.of_levels(self.index, "level", levels)]
            kind = "text" if words and (as_text or 2 * len(levels) > n_present) else "categorical"
            reason = f"{len(levels):,} {reason or 'levels'}"
            values = [code_names(fields[0], cells)]
        if words:
            reason += f", read through {word_fields[0].n_levels:,} words" + ("" if is_unique else " as well")
        return self.column(kind, reason), fields + word_fields, values + words

    def words(self, forced: bool) -> tuple[list[Field], list[Values]]:
        """Return the words field and its values, or nothing if the levels share no words."""
        cells = self.cells
        if not forced and not contains(cells.names, b" "):
            return [], []
        vocabulary = learn_vocabulary(cells.names, cells.counts)
        if not (len(vocabulary.words) if forced else vocabulary.shared):
            return [], []
        return [Field.of_levels(self.index, "words", vocabulary.words)], [vocabulary.per_string.take(cells.index)]


def _mostly(sample: pa.Array, pattern: str) -> bool:
    return bool(matches(sample[:20], pattern).any() and matches(sample, pattern).mean() >= DATE_SHARE)


def _has_varied_fractions(sample: np.ndarray) -> bool:
    """Tell whether a sample already shows that the column is neither whole nor constant."""
    if sample.dtype.kind != "f":
        return False
    fractional = sample[sample > np.floor(sample)]
    return bool(len(fractional)) and bool((sample != fractional[0]).any())


def _is_whole(present: np.ndarray) -> bool:
    return present.dtype.kind != "f" or bool((present == np.floor(present)).all() and np.abs(present).max() < 2.0**64)


def _median(values: np.ndarray) -> int:
    """Return a middle value that float64 holds exactly."""
    return int(float(np.partition(values, len(values) // 2)[len(values) // 2]))


def _origin(present: np.ndarray) -> int:
    """Return what to subtract from whole numbers so that float32 can tell most of them apart."""
    if max(-int(present.min()), int(present.max())) <= EXACT_FLOAT32:
        return 0
    median = _median(present)
    return median if abs(median) > EXACT_FLOAT32 else 0


def _distinct(present: np.ndarray) -> np.ndarray:
    low, high = int(present.min()), int(present.max())
    if high - low <= 4 * len(present) and max(-low, high) < 10**18:
        seen = np.zeros(high - low + 1, bool)
        seen[present.astype(np.int64, copy=False) - low] = True
        return np.flatnonzero(seen) + low
    ordered = np.sort(present)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]
