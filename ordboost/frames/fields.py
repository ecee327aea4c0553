"""What fit decided about a column, and how that decision is replayed on any values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames import times
from ordboost.frames.buffers import TEXT, from_numpy, from_strings, matches, nulls, plain_type, select, to_numpy
from ordboost.frames.cells import UNSETTLED, Cells, Notation, sorted_levels
from ordboost.frames.lazy import lazy
from ordboost.frames.levels import Index, Respellings, plain_names
from ordboost.frames.lists import Vectors, joined_items, read_vectors, spelt_items
from ordboost.frames.numbers import MISSING_MARKERS, Numbers, is_level_name, spell_numbers
from ordboost.frames.raw import Raw, SparseNumbers, Untyped, is_list
from ordboost.frames.tokens import Tokenizer
from ordboost.frames.words import Words, known_terms
from ordboost.frames.zones import offsets_of

type Values = np.ndarray | SparseNumbers | Words | Vectors
type Form = Literal["number", "code", "words", "vector"]

# The parts that each kind of column can have. "label" codes the words among numbers or dates, and "spelling"
# codes numbers as they are written, where 3.1 and 3.10 both occur.
PARTS: dict[str, tuple[str, ...]] = {
    "numeric": ("value", "level", "spelling"),
    "boolean": ("value",),
    "mixed": ("value", "level", "label", "words"),
    "categorical": ("level", "words"),
    "text": ("level", "present", "words"),
    "tags": ("present", "words"),
    "embedding": ("present", "vector"),
    "datetime": ("trend", *times.CALENDAR, "label"),
    "duration": ("value",),
    "identifier": ("present",),
    "constant": (),
    "ignore": (),
}
# Any other part is a number.
FORMS: dict[str, Form] = {"level": "code", "label": "code", "spelling": "code", "words": "words", "vector": "vector"}
NUMBER_KINDS = ("numeric", "boolean")
TABLE_SPAN = 2**22  # whole numbers closer together than this are coded through a table
_FEW_NAMES = 64  # that Python codes one by one before Arrow would have started
_MISSING = re.compile(MISSING_MARKERS, re.IGNORECASE | re.ASCII)
_MARKED_NUMBER = re.compile(r"\d\D|\D\d")  # what a unit or a decimal comma could respell


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    reason: str
    origin: int = 0  # subtracted from large whole numbers, and from instants in seconds
    style: str = ""  # the decimal mark of numbers in text, or the order of day and month
    declared: bool = False
    lenient: bool = False  # training saw words among the numbers or dates, so words are no error
    local: bool = False  # training saw times in a zone other than UTC, so times without a zone are an error
    zone: str = ""  # in which calendar parts are taken: a name, an offset, or "" for UTC
    unit: str = ""  # that may follow the numbers
    firm_style: bool = False  # the user gave the style, so it overrules what a file proves
    verbatim: bool = True  # levels are spelt as in training and also fit other spellings; else 3.10 is named 3.1
    extended_forms: bool = True  # 03/2021 and 2021Q1 are dates and 12.5- is a number, and none is a word
    separator: str = ""  # with the next, its `Tokenizer`
    phrase_length: int = 1
    length: int = 0  # of an embedding's vectors
    within: str = ""  # the struct column whose field it is

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.separator, self.phrase_length)

    def cells(self, raw: Raw) -> Cells:
        """Return values of this column, to be read as they were in training.

        A list is its items, joined, and a vector only says that it is there.
        """
        if self.kind == "embedding":
            present = read_vectors(self.name, raw, self.length).present()
            raw = from_strings(["(present)"]).take(from_numpy(np.zeros(len(present), np.int8), ~present))
        if is_list(raw) and (self.tokenizer.has_tags or self.kind in ("text", "identifier")):
            raw = joined_items(raw, spelt_items(self.name, raw), self.tokenizer.joiner)
        decimal = "" if self.kind == "datetime" else self.style
        notation = Notation(decimal, self.unit, self.verbatim, self.extended_forms)
        return cells_of(self.name, raw, self.style if self.firm_style else "", notation)


@dataclass(frozen=True)
class Field:
    """One encoded view of a column.

    A code is 0 for missing, 1 to `n_levels` for `levels` in order, and `n_levels + 1` for anything unseen.
    """

    column: int
    part: str
    form: Form = "number"
    levels: pa.Array | None = None
    n_levels: int = 0
    tentative: bool = False

    @classmethod
    def of_levels(cls, column: int, part: str, levels: pa.Array, tentative: bool = False) -> Field:
        return cls(column, part, FORMS[part], levels, len(levels), tentative)

    def __reduce__(self) -> tuple[Any, ...]:
        return Field, (self.column, self.part, self.form, self.levels, self.n_levels, self.tentative)  # without caches

    @property
    def known_levels(self) -> pa.Array:
        if self.levels is None:
            raise ValueError(f"The levels of column number {self.column} were dropped, so its {self.part} is unknown.")
        return self.levels

    @lazy
    def index(self) -> Index:
        return Index(self.known_levels)

    @lazy
    def positions(self) -> dict[str, int]:
        return self.index.positions

    @lazy
    def _respellings(self) -> dict[tuple[str, str], Respellings]:
        return {}

    def respellings(self, decimal: str, unit: str) -> Respellings:
        if (decimal, unit) not in self._respellings:
            self._respellings[decimal, unit] = Respellings(self.known_levels, decimal, unit)
        return self._respellings[decimal, unit]

    def places(self, cells: Cells) -> np.ndarray:
        """Return the position of the level that each of the cells' `strings` stands for, or -1."""
        places, (decimal, unit, verbatim, _) = self.index.find(cells.names), cells.notation
        if verbatim and (unmatched := (places < 0) & (cells.counts > 0)).any():
            plain = plain_names(select(cells.names, unmatched), cells.decimal, unit)
            places[unmatched] = list(map(self.respellings(decimal, unit).find, plain.to_pylist()))
        return places

    def code_of(self, text: str, decimal: str, unit: str, verbatim: bool) -> int | None:
        """The code of one cell's text, in plain Python; or None if it would have to be tidied or read as a number."""
        if not is_level_name(text):
            return None
        if (place := self.positions.get(text, -1)) < 0 and verbatim:
            if (decimal == "," or unit) and _MARKED_NUMBER.search(text):
                return None
            place = self.respellings(decimal, unit).find(text)
        return place + 1 if place >= 0 else 0 if _MISSING.fullmatch(text) else self.n_levels + 1

    @lazy
    def _whole_levels(self) -> tuple[np.ndarray, np.ndarray]:
        """The levels that are integers of up to 18 digits, ascending, and their codes."""
        is_whole = matches(self.known_levels, r"0|-?[1-9]\d{0,17}")
        keys = to_numpy(select(self.known_levels, is_whole).cast(pa.int64()))
        order = np.argsort(keys)
        return keys[order], (np.flatnonzero(is_whole)[order] + 1).astype(np.int32)

    @lazy
    def _code_table(self) -> np.ndarray | None:
        """Codes by value less the smallest, with an unseen entry at each end."""
        keys, codes = self._whole_levels
        if not len(keys) or keys[-1] - keys[0] > min(TABLE_SPAN + 4 * len(keys), 256 * len(keys) + 4096):
            return None
        table = np.full(keys[-1] - keys[0] + 3, self.n_levels + 1, np.int32)
        table[keys - keys[0] + 1] = codes
        return table

    @property
    def has_only_whole_levels(self) -> bool:
        return len(self._whole_levels[0]) == self.n_levels

    def code_integers(self, integers: np.ndarray) -> np.ndarray:
        """Code int64 values of up to 18 digits without spelling them."""
        keys, codes = self._whole_levels
        if self._code_table is not None:
            return self._code_table.take(integers - (keys[0] - 1), mode="clip")
        if len(integers) > max(len(keys) // 4, 500) or not len(keys):
            found = to_numpy(pc.index_in(from_numpy(integers), value_set=from_numpy(keys)), -1)
            return np.append(codes, np.int32(self.n_levels + 1))[found]
        nearest = keys.searchsorted(integers)
        return np.where(
            keys.take(nearest, mode="clip") == integers, codes.take(nearest, mode="clip"), self.n_levels + 1
        )


def encode(column: Column, fields: Sequence[Field], raw: Raw) -> list[Values]:
    """Compute the given fields of one column. Numbers and dates are checked even if no field is given."""
    if column.kind in NUMBER_KINDS and not column.origin and all(field.part == "value" for field in fields):
        if isinstance(raw, SparseNumbers):
            return [raw._replace(values=Numbers(raw.values).floats()) for _ in fields]
        if isinstance(raw, np.ndarray):
            return [Numbers(raw).floats() for _ in fields]
    if column.kind == "embedding":
        vectors = read_vectors(column.name, raw, column.length)
        return [vectors if field.part == "vector" else vectors.present().astype(np.float32) for field in fields]
    return encode_cells(column, fields, column.cells(raw))


def cells_of(name: str, raw: Raw, declared_style: str, notation: Notation = UNSETTLED) -> Cells:
    """A decimal mark that the user declared overrules the one found in the file."""
    return Cells(name, raw.strings if declared_style and isinstance(raw, Untyped) else raw, notation)


def encode_cells(column: Column, fields: Sequence[Field], cells: Cells) -> list[Values]:
    if column.kind in NUMBER_KINDS:
        numbers = cells.numbers()
        return [
            code_levels(field, cells) if field.part == "spelling" else encode_numbers(column, field, numbers)
            for field in fields
        ]
    if column.kind == "duration":
        lengths = cells.moments("duration")
        return [lengths.floats() for _ in fields]
    if column.kind == "datetime":
        return _date_parts(column, fields, cells)
    coded = next((field for field in fields if field.form == "code"), None)
    return [
        _words(column, field, coded, cells) if field.part == "words" else _text_part(column, field, cells)
        for field in fields
    ]


def encode_numbers(column: Column, field: Field, numbers: Numbers) -> Values:
    if field.part == "value":
        return numbers.floats(column.origin)
    codes = _code_whole_numbers(field, numbers)
    return code_names(field, Cells("", from_numpy(numbers.values, numbers.absent()))) if codes is None else codes


def _date_parts(column: Column, fields: Sequence[Field], cells: Cells) -> list[Values]:
    if column.local:
        _refuse_zoneless(cells)
    instants = cells.moments(column.style, column.lenient)
    wall_clock = instants._replace(seconds=offsets_of(column.zone).wall_clock(instants.seconds))

    def encoded(field: Field) -> np.ndarray:
        if field.part == "label":
            return _code_words(field, cells, instants.missing)
        return instants.floats(column.origin) if field.part == "trend" else wall_clock.calendar(field.part)

    return list(map(encoded, fields))


def _words(column: Column, field: Field, coded: Field | None, cells: Cells) -> Words:
    """A cell that stands for one of the levels in `coded` has that level's words."""
    names = cells.names
    if coded is not None and cells.notation.verbatim:
        places = coded.places(cells)
        names = pc.coalesce(coded.known_levels.take(from_numpy(places, places < 0)), names)
    return known_terms(column.name, names, column.tokenizer, field.index).take(cells.index)


def _text_part(column: Column, field: Field, cells: Cells) -> Values:
    if field.part == "level":
        return code_levels(field, cells)
    if field.part == "present":
        return cells.spread((cells.counts > 0).astype(np.float32))
    numbers = cells.numbers(lenient=True)
    return numbers.floats(column.origin) if field.part == "value" else _code_words(field, cells, numbers.absent())


def _code_words(field: Field, cells: Cells, unparsed: np.ndarray) -> np.ndarray:
    """Code the cells that are neither numbers nor dates; the others count as missing."""
    if not unparsed.any() or cells.stored_numbers is not None or times.is_instant(cells.type):
        return np.zeros(len(cells), np.int32)
    return code_names(field, cells) * unparsed


def code_levels(field: Field, cells: Cells) -> np.ndarray:
    numbers, raw = cells.stored_numbers, cells.raw
    if numbers is not None and numbers.values.dtype != bool:
        codes = _code_whole_numbers(field, numbers)
        if codes is not None and (codes.max(initial=0) <= field.n_levels or field.has_only_whole_levels):
            return codes
    elif (cells.notation.verbatim or cells.file_decimal != ",") and plain_type(cells.type) == TEXT:
        # Most text is spelt just as its level is, which one look-up shows.
        if not cells.is_text and len(raw.dictionary) > len(raw):  # most categories then have no row
            raw = raw.dictionary_decode()
        is_plain = not pa.types.is_dictionary(raw.type)
        strings = raw if is_plain else raw.dictionary
        codes = field.index.find(strings) + 1
        if len(codes) - np.count_nonzero(codes) > strings.null_count:
            unmatched = np.flatnonzero((codes == 0) & ~nulls(strings))
            codes[unmatched] = _code_unmatched(field, cells, strings, unmatched)
        return codes if is_plain else _spread_codes(codes, raw.indices)
    return code_names(field, cells)


def _code_unmatched(field: Field, cells: Cells, strings: pa.Array, places: np.ndarray) -> Sequence[int] | np.ndarray:
    decimal, unit, verbatim, _ = cells.notation
    if len(places) <= _FEW_NAMES and cells.file_decimal != ",":
        codes = [field.code_of(strings[place].as_py(), decimal, unit, verbatim) for place in places.tolist()]
        if None not in codes:
            return cast(list[int], codes)
    return code_names(field, Cells(cells.name, Untyped(select(strings, places), cells.file_decimal), cells.notation))


def _spread_codes(codes: np.ndarray, index: pa.Array) -> np.ndarray:
    if not len(codes):
        return np.zeros(len(index), np.int32)
    spread = codes.take(to_numpy(index), mode="clip")
    return spread * ~nulls(index) if index.null_count else spread


def code_names(field: Field, cells: Cells) -> np.ndarray:
    codes = field.places(cells) + 1
    if ((codes == 0) & (cells.counts > 0)).any():
        codes[(codes == 0) & cells.stated] = field.n_levels + 1
    return cells.spread(codes)


def _code_whole_numbers(field: Field, numbers: Numbers) -> np.ndarray | None:
    """Return None if some have a fraction or too many digits."""
    values, missing = numbers
    if values.dtype.kind == "f":
        missing = np.isnan(values)
        values = np.where(missing, 0, values)
    if values.itemsize > 2 and len(values) and max(-values.min().item(), values.max().item()) >= 10**18:
        return None
    integers = values.astype(np.int64, copy=False)
    if values.dtype.kind == "f" and (integers != values).any():
        return None
    codes = field.code_integers(integers)
    if missing is not None:
        codes[missing] = 0
    return codes


def unseen_names(column: Column, field: Field, raw: Raw) -> pa.Array:
    """Return the further levels that a code field would have if these values had been among its training rows."""
    cells = column.cells(raw)
    if column.kind in NUMBER_KINDS and field.part == "level":
        numbers = cells.numbers()
        values = numbers.values[np.asarray(encode_numbers(column, field, numbers)) > field.n_levels]
        return sorted_levels(
            spell_numbers(from_numpy(np.unique(values[np.isfinite(values) & (values == np.floor(values))])))
        )
    is_spelt = plain_type(cells.type) == TEXT
    unseen = (field.index.find(cells.names) if is_spelt else field.places(cells)) < 0
    if field.part != "level":
        unseen &= cells.stated
    if field.part == "label" and column.kind == "datetime":
        unseen &= cells.parsed_times(column.style).missing
    elif field.part == "label":
        unseen &= cells.parsed_numbers.absent()
    return cells.distinct_names(unseen)


def _refuse_zoneless(cells: Cells) -> None:
    if getattr(plain_type(cells.type), "tz", None):
        return
    if cells.iso_times is not None and times.has_zone(cells.raw[:16]).any():
        return  # Arrow takes all with zones or all without
    date_like = times.DATE_LIKE if cells.notation.extended_forms else times.BASIC_DATE_LIKE
    zoneless = matches(cells.strings, date_like) & ~times.has_zone(cells.strings) & (cells.counts > 0)
    if zoneless.any():
        cells.refuse(zoneless, "was fitted on times with a time zone and needs one")
