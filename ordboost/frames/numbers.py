"""Numbers as people write them, and the plain spelling in which they meet across types."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import (
    TEXT,
    blank_out,
    contains,
    from_numpy,
    matches,
    nulls,
    pack_strings,
    select,
    to_numpy,
)

# These mean "missing" among numbers and dates. Among categories they are levels: NA is also Namibia.
MISSING_MARKERS = r"na|n/a|n\.a\.|nan|-nan|nat|null|none|<na>|#n/a|#div/0!|#value!|#num!|\\n|\?|\.|" "[-\u2013\u2014]+"
PLAIN_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?|inf|infinity)"
_SPACE = " \u00a0\u202f\u2009"
_MINUS = "\u2212"
_GROUPS = f"[{_SPACE}'\u2019]"
_CURRENCY = f"[{_SPACE}]*[$\u00a2-\u00a5\u20a0-\u20bf][{_SPACE}]*"
_ONLY_WITH = {
    ",": rf"(?:\d{{1,3}}(?:(?:\.|{_GROUPS})\d{{3}})+,\d+|\d+,\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:e[+-]?\d+)?",
    ".": rf"(?:\d{{1,3}}(?:(?:,|{_GROUPS})\d{{3}})+\.\d+|\d+\.\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:e[+-]?\d+)?",
}
_SPACED = rf"[1-9]\d{{0,2}}(?:{_GROUPS}\d{{3}})+"
DRESSED = rf"[-+({_MINUS}]?(?:{_CURRENCY})?-?(?:%s)(?:{_CURRENCY}|[{_SPACE}]?%%)?\)?"
EITHER_MARK = DRESSED % r"[1-9]\d{0,2}[.,]\d{3}"
TRAILING_MINUS = rf"(\d(?:[\d.,]|{_GROUPS})*)-"  # as accounting systems write it
TRAILING_ZEROS = r"^(-?(?:0|[1-9]\d*))(?:\.0+|(\.\d*[1-9])0+)$"
WORD_NAMES = (("True|TRUE", "true"), ("False|FALSE", "false"), ("-0", "0"))  # spellings, and their level
_RESPELT = re.compile(TRAILING_ZEROS + r"|^(?:True|TRUE|False|FALSE|-0)$")
_UNIT_WORD = r"[\pL\x{b0}][\pL\x{b2}\x{b3}\x{b7}]{0,11}"
_UNIT = rf"(?:(?:sq|cu|fl)\.? ?|/ ?|per )?{_UNIT_WORD}(?:/(?:100 ?)?{_UNIT_WORD})?|[cmk]?m[23]|[\"\x{{2033}}]"
_QUANTITY = rf"[-+{_MINUS}]?(?:{_CURRENCY})?[\d.,]*\d(?:{_GROUPS}\d{{3}}[\d.,]*)*"
NUMBER_AND_UNIT = rf"^{_QUANTITY}[{_SPACE}]*(?P<unit>{_UNIT})\.?$"  # for RE2
IN_DOUBT = "?"  # as a file's decimal mark: nothing proves one, and 1.234 may well be a thousand and more
EXACT_FLOATS = 2.0**53


class Numbers(NamedTuple):
    """Floats with NaN for missing, or integers with a mask, so that none of their digits is lost."""

    values: np.ndarray
    missing: np.ndarray | None = None

    def absent(self) -> np.ndarray:
        if self.missing is not None:
            return self.missing
        return np.isnan(self.values) if self.values.dtype.kind == "f" else np.zeros(len(self.values), bool)

    def floats(self, origin: int = 0) -> np.ndarray:
        """Return the values less `origin`, rounded only once."""
        values = self.values
        if values.dtype.kind == "f":
            return np.subtract(values, float(origin), dtype=np.float64) if origin else values
        if origin and values.itemsize == 8:
            high, low = divmod(origin, 2**32)
            result = ((values >> 32).astype(np.float64) - high) * 2.0**32 + ((values & (2**32 - 1)) - float(low))
        else:
            result = values - float(origin) if origin else values.astype(np.float64 if values.itemsize > 2 else "f4")
        if self.missing is not None:
            result[self.missing] = np.nan
        return result


def parse_numbers(strings: pa.Array, decimal: str = "") -> Numbers:
    """Parse trimmed strings. Whatever is not a number comes back as missing."""
    plain = to_plain(strings, decimal) if decimal else strings
    is_number = matches(plain, PLAIN_NUMBER)
    digits = blank_out(plain, ~is_number)
    values = to_numpy(digits.cast(pa.float64()), np.nan)
    others = ~is_number & ~nulls(strings)
    if others.any():
        values = values.copy()
        values[others] = _parse_dressed(pc.utf8_normalize(select(plain, others), "NFKC"))
    return _exact_integers(digits, values) or Numbers(values)


def _parse_dressed(strings: pa.Array) -> np.ndarray:
    """Parse truth values, currencies, percentages, spaced thousands and accountants' brackets."""
    values = np.where(matches(strings, "true"), 1.0, np.where(matches(strings, "false"), 0.0, np.nan))
    dressed = matches(strings, DRESSED % rf"\d+\.?\d*|\.\d+|{_SPACED}(?:\.\d+)?")
    dressed &= matches(strings, r"[^()]*|\(.*\)")
    if dressed.any():
        found = select(strings, dressed)
        bare = pc.replace_substring_regex(found, r"[^\d.%]", "")
        sizes = to_numpy(pc.replace_substring(bare, "%", "e-2").cast(pa.float64()))
        values[dressed] = np.where(matches(found, f".*[-({_MINUS}].*"), -sizes, sizes)
    return values


def _exact_integers(digits: pa.Array, values: np.ndarray) -> Numbers | None:
    """Parse again as 64-bit integers where float64 would lose digits."""
    if not (np.abs(values) >= EXACT_FLOATS).any():
        return None
    missing = np.isnan(values)
    for kind in (pa.int64(), pa.uint64()):
        try:
            integers = pc.replace_substring_regex(digits, r"^\+|\.0*$", "").cast(kind)
        except pa.ArrowInvalid:
            continue
        if np.array_equal(nulls(integers), missing):
            return Numbers(to_numpy(integers, 0), missing)
    return None


def with_unit(unit: str) -> str:
    """Return a pattern for text that ends in the unit, or in its plural or singular. Its group is what comes before."""
    singular = unit.removesuffix("s") if len(unit) > 2 else unit
    name = re.sub(r"[^\w\x80-\U0010ffff]", r"\\\g<0>", singular) + ("s?" if len(singular) > 1 else "")
    if re.match("[mM][A-Z]", unit):  # mW is not MW
        name = f"(?-i:{unit[0]}){name[1:]}"
    return rf"(.*\d)[{_SPACE}]*{name}\.?"


def without_unit(strings: pa.Array, unit: str) -> pa.Array:
    return pc.replace_substring_regex(strings, f"(?i)^{with_unit(unit)}$", r"\1") if unit else strings


def decimal_evidence(strings: pa.Array, decimal: str) -> int:
    """Count the values that can be read with this decimal mark only."""
    other = "." if decimal == "," else ","
    if not contains(strings, b".,"):
        return 0
    if not contains(strings, decimal.encode()):  # then only thousands can tell, as in 1.234.567
        strings = select(strings, to_numpy(pc.count_substring(strings, other), 0) > 1)
    strings = pc.utf8_trim_whitespace(strings)
    return int((~matches(select(strings, matches(strings, needs_mark(decimal))), EITHER_MARK)).sum())


def needs_mark(decimal: str) -> str:
    """Return a pattern for the numbers whose reading hangs on this decimal mark."""
    return DRESSED % _ONLY_WITH[decimal]


def to_plain(strings: pa.Array, decimal: str) -> pa.Array:
    """Rewrite numbers that use `decimal` with a point and no thousands separator. Other text stays as it is."""
    if decimal == "." and not contains(strings, b","):
        return strings
    fitting = matches(strings, needs_mark(decimal))
    if not fitting.any():
        return strings
    plain = pc.replace_substring(strings, "." if decimal == "," else ",", "")
    return pc.if_else(from_numpy(fitting), pc.replace_substring(plain, ",", "."), strings)


def tidy(strings: pa.Array) -> pa.Array:
    """Trim white space and make blanks null."""
    trimmed = pc.utf8_trim_whitespace(strings.cast(TEXT))
    return blank_out(trimmed, np.diff(pack_strings(trimmed)[0]) == 0)


def level_names(strings: pa.Array) -> pa.Array:
    """Respell tidy strings so that 1, 1.0 and "1" are one name, as are True and "TRUE"."""
    if not contains(strings, b".TF-") or not matches(strings, _RESPELT.pattern).any():
        return strings
    strings = pc.replace_substring_regex(strings, TRAILING_ZEROS, r"\1\2")
    for spellings, name in WORD_NAMES:
        strings = pc.replace_substring_regex(strings, f"^(?:{spellings})$", name)
    return strings


def is_level_name(text: str) -> bool:
    """Tell, cheaply and erring towards no, whether `tidy` and `level_names` would leave the text alone."""
    is_printable = text.isprintable() or "".join(text.split()).isprintable()  # line breaks may be within it
    return text != "" and is_printable and text.strip() == text and not _RESPELT.match(text)


def spell_numbers(array: pa.Array) -> pa.Array:
    """Write numbers as text: whole ones in full, others in the fewest digits that identify them."""
    if not pa.types.is_floating(array.type):
        return array.cast(TEXT)
    values = to_numpy(array, np.nan)
    is_whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
    integers = from_numpy(np.where(is_whole, values, 0).astype(np.int64)).cast(TEXT)
    return pc.if_else(from_numpy(is_whole), integers, from_numpy(values, np.isnan(values)).cast(TEXT))
