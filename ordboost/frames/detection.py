"""Decide how a column is read, and encode it in the same go."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames import times
from ordboost.frames.buffers import TEXT, from_numpy, matches, select, to_numpy
from ordboost.frames.cells import GLIMPSE, Cells, sample_places, sorted_levels
from ordboost.frames.fields import Column, Field, Values, cells_of, code_names, encode, encode_cells, encode_numbers
from ordboost.frames.lists import (
    are_vectors,
    as_lists,
    joined_items,
    read_vectors,
    spells_vectors,
    spelt_items,
    usual_length,
)
from ordboost.frames.notation import (
    NUMBER_AND_WORD,
    NUMBER_SHAPE,
    ZERO_PADDED,
    date_order,
    long_codes,
    time_zone,
    twin_fractions,
    with_number_notation,
)
from ordboost.frames.numbers import Numbers, spell_numbers
from ordboost.frames.raw import Raw, SparseNumbers, is_list
from ordboost.frames.splitting import find_splitting, separator_counts
from ordboost.frames.suggestions import suggest
from ordboost.frames.tokens import TAG_SEPARATORS, Tokenizer
from ordboost.frames.zones import offsets_of

type Detected = tuple[Column, list[Field], list[Values]]

_STYLES = {"decimal-comma": ",", "decimal-point": ".", "day-first": "day-first", "month-first": "month-first"}
DECLARABLE = (
    *("numeric", "categorical", "text", "tags", "embedding", "datetime", "duration", "boolean", "ignore"),
    *("numeric:decimal-comma", "numeric:decimal-point", "datetime:day-first", "datetime:month-first"),
)
EXACT_FLOAT32 = 2**24
MIN_LEVELS_FOR_WORDS = 20  # with fewer levels, each has rows enough to speak for itself
UNIQUE_SHARE = 0.98  # distinct values a row, from which levels are of no use
DATE_SHARE = 0.8  # of the distinct values; the rest are kept as labels
_SEASON = "|".join(f"20{year:02}[-/]{year + 1:02}" for year in range(99))  # 2011/12 is December only among months


class HasColumns(Protocol):
    def column(self, name: str) -> Raw: ...

    def struct_of(self, name: str) -> str: ...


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
    column, fields, values = _detect(name, source, index, declared_kind)
    return replace(column, within=struct) if (struct := source.struct_of(name)) else column, fields, values


def _detect(name: str, source: HasColumns, index: int, declared_kind: str | None) -> Detected:
    kind, _, style = (declared_kind or "").partition(":")
    if kind == "ignore":
        return Column(name, "ignore", "declared", declared=True), [], []
    raw = source.column(name)
    if isinstance(raw, SparseNumbers) and kind in ("", "numeric"):
        return _sparse(name, index, raw)
    if kind == "embedding" or (not kind and (are_vectors(raw) if is_list(raw) else spells_vectors(raw))):
        return _embedding(name, index, as_lists(name, raw), is_declared=bool(kind))
    if is_list(raw) and kind in ("", "tags", "text"):
        return _lists(name, index, raw, kind)
    detector = _Detector(cells_of(name, raw, style), index, declared_kind or "")
    return detector.declared(kind, _STYLES.get(style, "")) if kind else detector.detect()


def _sparse(name: str, index: int, raw: SparseNumbers) -> Detected:
    if not raw.values.any():
        return Column(name, "constant", "every value is the same"), [], []
    column, fields = Column(name, "numeric", "sparse numbers"), [Field(index, "value")]
    return column, fields, encode(column, fields, raw)


def _lists(name: str, index: int, lists: pa.Array, kind: str) -> Detected:
    """Tags are joined by the separator that they hold least. Items that turn out to be text are joined as text is."""
    items = spelt_items(name, lists)

    def read(split_as: str, separator: str) -> Detected:
        return _Detector(Cells(name, joined_items(lists, items, separator)), index, kind).lists(split_as, separator)

    separator = TAG_SEPARATORS[int(np.argmin(separator_counts(items)))]
    found = read(kind, separator)
    joiner = found[0].tokenizer.joiner
    return read("text", joiner) if found[0].kind == "text" and joiner != separator else found


def _embedding(name: str, index: int, lists: pa.Array, is_declared: bool) -> Detected:
    length = usual_length(lists)
    vectors = read_vectors(name, lists, length)
    present = vectors.present()
    if not present.any():
        return Column(name, "constant", "every value is missing", declared=is_declared), [], []
    reason = f"{'declared; ' * is_declared}vectors of {length:,} numbers"
    column = Column(name, "embedding", reason, declared=is_declared, length=length)
    if present.all():
        return column, [Field(index, "vector", "vector")], [vectors]
    return column, [Field(index, "present"), Field(index, "vector", "vector")], [present.astype(np.float32), vectors]


class _Detector:
    """The decisions for one column. Each method returns the finished result."""

    def __init__(self, cells: Cells, index: int, declaration: str) -> None:
        self.cells, self.index = cells, index
        self.is_declared, self.has_style = bool(declaration), ":" in declaration
        self.tokenizer = Tokenizer()

    def column(self, kind: str, reason: str, **replay: Any) -> Column:
        reason = f"declared; {reason}" if self.is_declared else reason
        decimal, unit, *_ = self.cells.notation
        replay = {"style": decimal, "unit": unit} | self.tokenizer._asdict() | replay
        return Column(self.cells.name, kind, reason, declared=self.is_declared, firm_style=self.has_style, **replay)

    def constant(self, empty: bool = False) -> Detected:
        return self.column("constant", "every value is missing" if empty else "every value is the same"), [], []

    def declared(self, kind: str, style: str) -> Detected:
        cells = self.cells
        if kind in ("categorical", "text", "tags"):
            return self.categories(split_as="" if kind == "categorical" else kind)
        if kind == "datetime":
            return self.dates(style or date_order(cells))
        if kind == "duration":
            return self.durations()
        self.cells = cells = with_number_notation(cells, style, is_declared=True)
        return self.numbers(cells.numbers(), "numbers", kind)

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
            self.cells = cells.noted(decimal=cells.decimal)
            return self.numbers(cells.plain_numbers, "numbers stored as text")
        return self.text()

    def looks_like_measurements(self) -> bool:
        """Tell whether the text has decimal points and no zeros that could make it codes. That saves a dictionary."""
        cells = self.cells
        if not cells.is_text or len(cells) < 5000:
            return False
        if not matches(select(cells.raw, sample_places(len(cells))[:GLIMPSE]), r"-?\d+\.\d+").any():
            return False
        point = to_numpy(pc.find_substring(cells.raw, "."), -1)
        decimals = np.where(point < 0, 0, to_numpy(pc.binary_length(cells.raw), 0) - point - 1)
        most_with_zero = decimals[to_numpy(pc.ends_with(cells.raw, "0"), False)].max(initial=0)
        return most_with_zero <= decimals[decimals > 0].min() and not matches(cells.raw, ZERO_PADDED).any()

    def text(self) -> Detected:
        """Samples only rule out the readings that would need most of the values, or most of the rows."""
        cells = self.cells
        stated = np.flatnonzero(cells.stated)
        if not len(stated):
            return self.categories()
        sample = select(cells.strings, stated[sample_places(len(stated))])
        either = sample
        if len(stated) > len(sample):  # a few numbers may fill most of the rows
            ends = np.cumsum(cells.counts[stated])
            by_rows = stated[ends.searchsorted(sample_places(ends[-1])[:GLIMPSE], "right")]
            either = pa.concat_arrays([sample, select(cells.strings, by_rows)])
        if not matches(either, r".*\d.*|true|false").any():
            return self.categories()
        if _often(sample, times.DATE_LIKE) and (found := self.dates_in_text()):
            return found
        if _often(sample, times.DURATION_LIKE) and not cells.parsed_times("duration").missing[stated].any():
            return self.durations()
        if pa.types.is_dictionary(cells.type):
            return self.categories()
        if matches(either, NUMBER_SHAPE).any() or _often(sample, NUMBER_AND_WORD):
            return self.numbers_in_text()
        return self.categories()

    # Numbers

    def numbers_in_text(self) -> Detected:
        self.cells = cells = with_number_notation(self.cells)
        is_number = ~cells.parsed_numbers.absent() & cells.stated
        is_word = cells.stated & ~is_number
        padded = matches(cells.numerals, ZERO_PADDED) & cells.stated
        if padded.any():
            codes = f"codes with leading zeros, such as {cells.example(padded)}"
            return self.categories(codes if is_number.sum() >= is_word.sum() else "")
        truths, rows = matches(cells.strings, "true|false"), cells.counts
        n_numbers = (is_number & ~truths).sum()
        is_mixed = n_numbers >= 2 and (n_numbers >= is_word.sum() or rows[is_number].sum() >= rows[is_word].sum())
        if is_word.any() and not is_mixed:
            return self.categories()
        if (is_long := long_codes(cells)).any():
            return self.categories(f"codes too long for numbers, such as {cells.example(is_long)}")
        if is_word.any():
            return self.mixed(is_word)
        if not n_numbers:
            return self.numbers(cells.numbers(), "true or false", "boolean")
        reason = "numbers" if cells.holds_numbers else "numbers stored as text"
        if (twins := twin_fractions(cells)).any() and 2 * len(pc.unique(cells.names).drop_null()) <= rows.sum():
            column = self.column("numeric", f"{reason}; some, such as {cells.example(twins)}, may be codes")
            fields = [
                Field(self.index, "value"),
                Field.of_levels(self.index, "spelling", cells.distinct_names(is_number)),
            ]
            return column, fields, encode_cells(column, fields, cells)
        return self.numbers(cells.numbers(), reason)

    def numbers(self, numbers: Numbers, reason: str, kind: str = "numeric") -> Detected:
        fields, origin = [Field(self.index, "value")], 0
        if unit := self.cells.notation.unit:
            reason = f"numbers in {unit}"
        if not _has_varied_fractions(numbers.values[sample_places(len(numbers.values))[:GLIMPSE]]):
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
        column = self.column(kind, reason, origin=origin)
        return column, fields, [encode_numbers(column, field, numbers) for field in fields]

    def mixed(self, is_word: np.ndarray) -> Detected:
        cells = self.cells
        numbers = cells.numbers(lenient=True)
        present = numbers.values[~numbers.absent()]
        in_unit = f" in {cells.notation.unit}" if cells.notation.unit else ""
        reason = f"numbers{in_unit}, and words such as {cells.example(is_word)}"
        origin = _origin(present) if _is_whole(present) else 0
        levels = cells.distinct_names()
        fields = [Field(self.index, "value"), Field.of_levels(self.index, "level", levels)]
        if 2 * len(levels) > cells.counts.sum():
            fields[1] = Field.of_levels(self.index, "label", cells.distinct_names(is_word))
        word_fields, words = self.words() if is_word.sum() >= MIN_LEVELS_FOR_WORDS else ([], [])
        column = self.column("mixed", reason, origin=origin, lenient=True)
        return column, fields + word_fields, encode_cells(column, fields, cells) + words

    # Dates

    def dates_in_text(self) -> Detected | None:
        cells = self.cells
        if matches(select(cells.strings, cells.stated), _SEASON).mean() >= DATE_SHARE:
            return None
        order = date_order(cells)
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
        local, zone = time_zone(cells, instants)
        wall_clock = offsets_of(zone).wall_clock(seconds)
        glimpse = wall_clock[sample_places(len(seconds))[:GLIMPSE]]
        parts = [
            part
            for part, (cycle, of) in times.CALENDAR.items()
            if np.ptp(seconds) > cycle and (np.ptp(of(glimpse)) or np.ptp(of(wall_clock)))
        ]
        fields = [Field(self.index, part) for part in ("trend", *parts)]
        reason = f"{order} dates, read as {', '.join(field.part.replace('_', ' ') for field in fields)}".lstrip()
        if local and parts:
            reason += f" in the zone {zone}" if zone else " in UTC, since no one zone has their offsets"
        if is_word is not None:
            fields.append(Field.of_levels(self.index, "label", cells.distinct_names(is_word)))
            reason += f"; other values, such as {cells.example(is_word)}, are labels"
        replay = {"origin": _median(seconds), "style": order, "lenient": is_word is not None}
        column = self.column("datetime", reason, local=local, zone=zone, **replay)
        return column, fields, encode_cells(column, fields, cells)

    def durations(self) -> Detected:
        seconds = self.cells.moments("duration").floats()
        if np.isnan(seconds).all() or (seconds == seconds[0]).all():
            return self.constant(empty=bool(np.isnan(seconds).all()))
        return self.column("duration", "durations or times of day, in seconds"), [Field(self.index, "value")], [seconds]

    # Categories and text

    def categories(self, reason: str = "", split_as: str = "") -> Detected:
        """`split_as` may declare "text" or "tags"."""
        self.cells = cells = self.cells.noted(decimal="," if self.cells.decimal == "," else "", unit="")
        n_present, n_distinct = int(cells.counts.sum()), np.count_nonzero(cells.counts)
        is_unique = n_distinct >= max(UNIQUE_SHARE * n_present, 10) and bool(split_as or not self.is_declared)
        levels = pa.nulls(0, TEXT) if is_unique else cells.distinct_names()
        if not is_unique and (not len(levels) or (len(levels) == 1 and n_present == len(cells))):
            return self.constant(empty=not len(levels))
        wants_words = split_as or (not self.is_declared and (is_unique or len(levels) >= MIN_LEVELS_FOR_WORDS))
        word_fields, words = self.words(split_as) if wants_words else ([], [])
        if is_unique or (self.tokenizer.has_tags and (split_as or 2 * len(levels) > n_present)):
            return self.of_terms(word_fields, words)
        field = Field.of_levels(self.index, "level", levels)
        kind = "text" if words and (split_as or 2 * len(levels) > n_present) else "categorical"
        reason = f"{len(levels):,} {reason or 'levels'}"
        if words:
            reason += f", read through {self.counted(word_fields[0])} as well"
        return self.column(kind, reason), [field, *word_fields], [code_names(field, cells), *words]

    def lists(self, split_as: str, separator: str) -> Detected:
        """The cells are lists, joined by `separator`."""
        n_distinct = np.count_nonzero(self.cells.counts)
        if n_distinct <= (self.cells.counts.sum() == len(self.cells)):
            return self.constant(empty=not n_distinct)
        return self.of_terms(*self.words(split_as, separator))

    def of_terms(self, word_fields: list[Field], words: list[Values]) -> Detected:
        """A column whose whole values are of no use."""
        fields = [Field(self.index, "present")] if self.cells.counts.sum() < len(self.cells) else []
        if not words:
            column = self.column("identifier", "the values hardly ever repeat")
        elif self.tokenizer.has_tags:
            joined = f"in lists or joined by {self.tokenizer.separator!r}"
            column = self.column("tags", f"{self.counted(word_fields[0])}, {joined}")
        else:
            column = self.column("text", f"free text, read through {self.counted(word_fields[0])}")
        return column, fields + word_fields, encode_cells(column, fields, self.cells) + words

    def counted(self, field: Field) -> str:
        noun = "tags" if self.tokenizer.has_tags else "runs of letters" if self.tokenizer.is_by_letter else "terms"
        return f"{field.n_levels:,} {noun}"

    def words(self, split_as: str = "", separator: str = "") -> tuple[list[Field], list[Values]]:
        """Settle the tokenizer. Return the words field and its values, or nothing if the levels share no terms."""
        found = find_splitting(self.cells, split_as, separator)
        if found is None or not len(found[1].terms):
            return [], []
        self.tokenizer, vocabulary = found
        return [Field.of_levels(self.index, "words", vocabulary.terms)], [vocabulary.per_string.take(self.cells.index)]


def _often(sample: pa.Array, pattern: str) -> bool:
    """Half is far enough below DATE_SHARE that the luck of the draw decides nothing."""
    return bool(matches(sample[:GLIMPSE], pattern).any() and matches(sample, pattern).mean() >= 0.5)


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
