"""Read one raw column as numbers, times or level names, parsing each distinct value once."""

from copy import copy
from functools import cache
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames import times
from ordboost.frames.buffers import blank_out, first, matches, nulls, plain_type, select, to_numpy
from ordboost.frames.lazy import lazy
from ordboost.frames.numbers import (
    EITHER_MARK,
    EXACT_FLOATS,
    IN_DOUBT,
    MISSING_MARKERS,
    TRAILING_MINUS,
    Numbers,
    level_names,
    parse_numbers,
    spell_numbers,
    tidy,
    to_plain,
    without_unit,
)
from ordboost.frames.raw import Raw, SparseNumbers, Untyped, as_arrow, refuse_nested
from ordboost.frames.times import Times

SAMPLE_ROWS = 2048
GLIMPSE = 32  # random values: what most values have, one of these has but for a chance in billions


def sample_places(n_values: int) -> np.ndarray:
    """Return positions in random order: all of a few, or a draw from many. It is the same draw each time."""
    if n_values <= SAMPLE_ROWS:
        return _draw()[:n_values].argsort()
    return (_draw() * n_values).astype(np.int64)


@cache
def _draw() -> np.ndarray:
    return np.random.default_rng(0).random(SAMPLE_ROWS)


class Notation(NamedTuple):
    """How a column's text is written. `fields.Column` says what each entry means."""

    decimal: str = ""
    unit: str = ""
    verbatim: bool = True
    extended_forms: bool = True


UNSETTLED = Notation()


class Cells:
    """One column's values. Each reading of them is made on demand and kept.

    Text is held as `strings`, which are mostly distinct and null where blank, and an `index` into them for each row.
    """

    def __init__(self, name: str, raw: Raw, notation: Notation = UNSETTLED) -> None:
        self.name, self.notation = name, notation
        self.file_decimal = raw.decimal if isinstance(raw, Untyped) else ""
        raw = raw.dense() if isinstance(raw, SparseNumbers) else raw
        self.raw: Any = raw.strings if isinstance(raw, Untyped) else raw  # a NumPy or an Arrow array
        if isinstance(raw, pa.Array) and pa.types.is_nested(raw.type):
            if raw.null_count < len(raw):
                refuse_nested(name, raw.drop_null()[0].as_py())
            self.raw = pa.nulls(len(raw))
        self._times: dict[str, Times] = {}

    def noted(self, **settled: Any) -> Cells:
        """Return the same cells with another decimal mark or unit."""
        other = copy(self)
        other.notation = self.notation._replace(**settled)
        for reading in ("numerals", "parsed_numbers"):
            other.__dict__.pop(reading, None)
        return other

    def __len__(self) -> int:
        return len(self.raw)

    @lazy
    def type(self) -> pa.DataType:
        return pa.from_numpy_dtype(self.raw.dtype) if isinstance(self.raw, np.ndarray) else self.raw.type

    @property
    def holds_numbers(self) -> bool:
        """Whether the type is one of numbers, so that no notation applies."""
        kind = plain_type(self.type)
        return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)

    @property
    def decimal(self) -> str:
        """The decimal mark of `strings`. What a file proves comes before what training settled."""
        if self.file_decimal in (",", "."):
            return self.file_decimal
        return self.notation.decimal if self.notation.decimal and not self.holds_numbers else ""

    @lazy
    def stored_numbers(self) -> Numbers | None:
        """The values, if their type is boolean, integer or float."""
        raw = self.raw
        if isinstance(raw, np.ndarray):
            return Numbers(raw)
        if pa.types.is_floating(raw.type):
            return Numbers(to_numpy(raw, np.nan))
        if pa.types.is_integer(raw.type) or pa.types.is_boolean(raw.type):
            return Numbers(to_numpy(raw, 0), nulls(raw) if raw.null_count else None)
        return None

    @lazy
    def _dictionary(self) -> tuple[pa.Array, np.ndarray]:
        array = as_arrow(self.raw)
        if pa.types.is_decimal(array.type) or pa.types.is_null(array.type):
            array = array.cast(pa.string())
        encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
        values = encoded.dictionary
        if pa.types.is_temporal(values.type):
            strings = times.spell_times(values)
        elif pa.types.is_floating(values.type):
            strings = spell_numbers(values)
        else:
            strings = level_names(tidy(values)) if self.holds_numbers else tidy(values)
        index = encoded.indices
        if index.type != pa.int32():
            index = index.cast(pa.int32())
        return pa.concat_arrays([strings, pa.nulls(1, strings.type)]), to_numpy(index, len(strings))

    @property
    def strings(self) -> pa.Array:
        return self._dictionary[0]

    @property
    def index(self) -> np.ndarray:
        return self._dictionary[1]

    @lazy
    def counts(self) -> np.ndarray:
        """Rows for each of `strings`; 0 for blanks and for categories that no row uses."""
        return np.bincount(self.index, minlength=len(self.strings)) * ~nulls(self.strings)

    @lazy
    def names(self) -> pa.Array:
        """The name under which each of `strings` is a level; null for those that no row uses."""
        names = self.strings
        if not self.notation.verbatim:
            names = level_names(to_plain(names, ",") if self.file_decimal == "," else names)
        return blank_out(names, self.counts == 0)

    @lazy
    def stated(self) -> np.ndarray:
        """Which of `strings` are in use and do not just say "missing"."""
        return (self.counts > 0) & ~matches(self.strings, MISSING_MARKERS)

    def spread(self, per_string: np.ndarray) -> np.ndarray:
        return per_string.take(self.index, mode="wrap")  # wrap skips the bounds check

    @lazy
    def numerals(self) -> pa.Array:
        """`strings` without their unit, and with a minus that follows a number put before it."""
        numerals = without_unit(self.strings, self.notation.unit)
        if self.notation.extended_forms and to_numpy(pc.ends_with(numerals, "-"), False).any():
            return pc.replace_substring_regex(numerals, f"^{TRAILING_MINUS}$", r"-\1")
        return numerals

    @lazy
    def parsed_numbers(self) -> Numbers:
        """A number for each of `strings`."""
        return parse_numbers(self.numerals, self.decimal)

    def numbers(self, lenient: bool = False) -> Numbers:
        """Return a number for each row. Words are missing if `lenient`, and an error if not."""
        direct = self.stored_numbers or (None if lenient else self.plain_numbers)
        if direct is not None:
            return direct
        if self.file_decimal == IN_DOUBT and not self.decimal:
            self.refuse_doubtful_numbers()
        parsed = self.parsed_numbers
        words = parsed.absent() & (self.counts > 0)
        if not lenient and words.any() and (words := words & self.stated).any():
            self.refuse(words, "must hold numbers" + (f" in {self.notation.unit}" if self.notation.unit else ""))
        return Numbers(self.spread(parsed.values), None if parsed.missing is None else self.spread(parsed.missing))

    @lazy
    def plain_numbers(self) -> Numbers | None:
        """The values, if they are all text that Arrow reads as floats: no dictionary is needed then."""
        if self.decimal == "," or self.file_decimal == IN_DOUBT or not self._may_skip_dictionary:
            return None
        try:
            self.raw[:100].cast(pa.float64())  # a cast that fails still goes through every value, slowly
            values = to_numpy(self.raw.cast(pa.float64()), np.nan)
        except pa.ArrowInvalid:
            return None
        return None if (np.abs(values) >= EXACT_FLOATS).any() else Numbers(values)

    def refuse_doubtful_numbers(self) -> None:
        doubtful = matches(self.numerals, EITHER_MARK) & self.stated
        if doubtful.any():
            raise ValueError(
                f"Column {self.name!r} holds {first(self.strings, doubtful)}, where the separator could mark decimals "
                f"or thousands. Fit with {declaring(self.name, 'numeric:decimal-comma')}, "
                "or with 'numeric:decimal-point'."
            )

    @lazy
    def iso_times(self) -> Times | None:
        """The values, if they are all ISO 8601 text."""
        return times.parse_iso(self.raw) if self._may_skip_dictionary else None

    @property
    def _may_skip_dictionary(self) -> bool:
        return self.is_text and "_dictionary" not in self.__dict__ and self.raw.null_count < len(self)

    @property
    def is_text(self) -> bool:
        return pa.types.is_large_string(self.type) or pa.types.is_string(self.type)

    def parsed_times(self, style: str) -> Times:
        """Return a time for each of `strings`. The style is "duration", or the order of day and month."""
        if style not in self._times:
            if style == "duration":
                self._times[style] = times.parse_durations(self.strings)
            else:
                strings = self.strings if self.is_text else level_names(self.strings)
                self._times[style] = times.parse_dates(strings, style, self.notation.extended_forms)
        return self._times[style]

    def moments(self, style: str = "", lenient: bool = False) -> Times:
        """Return a time for each row. Words are missing if `lenient`, and an error if not."""
        if (times.is_length if style == "duration" else times.is_instant)(self.type):
            return times.from_temporal(self.raw)
        if style != "duration" and self.iso_times is not None:
            return self.iso_times
        parsed = self.parsed_times(style)
        unread = parsed.missing & (self.counts > 0)
        if unread.any() and style != "duration":
            self._refuse_other_order(unread, style)
        if not lenient and unread.any() and (unread := unread & self.stated).any():
            self.refuse(unread, "must hold times of day or durations" if style == "duration" else "must hold dates")
        return Times(*map(self.spread, parsed))

    def _refuse_other_order(self, unread: np.ndarray, order: str) -> None:
        other = times.MONTH_FIRST if order == times.DAY_FIRST else times.DAY_FIRST
        misfits = unread & ~self.parsed_times(other).missing
        if misfits.any() and order:
            self.refuse(misfits, f"holds {order} dates")
        if misfits.any():
            raise ValueError(
                f"Column {self.name!r} holds {first(self.strings, misfits)}, which could be day-first or month-first. "
                f"Write the dates as YYYY-MM-DD, or fit with {declaring(self.name, 'datetime:day-first')}, "
                "or with 'datetime:month-first'."
            )

    def refuse(self, offending: np.ndarray, demand: str) -> NoReturn:
        """Raise a ValueError that shows the first of the flagged `strings`."""
        raise ValueError(f"Column {self.name!r} {demand}, but it has the value {first(self.strings, offending)}.")

    def example(self, among: np.ndarray) -> str:
        """Quote one of the flagged `strings`, the same one in whatever order the rows come."""
        return first(self.strings, to_numpy(pc.equal(self.strings, pc.min(select(self.strings, among))), False))

    def distinct_names(self, among: np.ndarray | None = None) -> pa.Array:
        """Return the level names in use, in their canonical order."""
        return sorted_levels(self.names if among is None else select(self.names, among))


def sorted_levels(names: pa.Array) -> pa.Array:
    distinct = pc.unique(names).drop_null()
    return distinct.take(pc.sort_indices(distinct))


def declaring(name: str, kind: str) -> str:
    """Say how to declare a column's kind, in Python and on the command line."""
    return f"column_types={{{name!r}: {kind!r}}} (--column-type {name}={kind})"
