"""Cut text into tokens: each character is translated by itself, and the result is split on one separator.

No character's translation depends on its neighbours, so a batch, a single cell and an ONNX graph all agree.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import contains, from_numpy, from_strings, pack_strings, select, to_numpy
from ordboost.frames.levels import one_case

TAG_SEPARATORS = (",", "|", ";")
GAP = "\u2423"  # ␣, the token for a space and for each end of a text that is read letter by letter
LONGEST_PHRASE = 5  # tokens. Runs of five letters did 1% to 5% better than runs of four
STEM_LENGTH, STEM_MARK = 4, "*"  # of 3, 4 and 6 letters, endings and inner pieces, these helped most
# Thai and Lao, Myanmar, Khmer, the Tai scripts, Balinese and Javanese: alphabets with no spaces between words.
UNSPACED_ALPHABETS = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9df]"
_UNSPACED = re.compile(UNSPACED_ALPHABETS)
_SPACE = re.compile("[\\s\x01-\x1f\u200b]")
_LIST_SYNTAX = str.maketrans("", "", "[]{}\"'")  # round the tags of a list that was written out as text


def _folded(character: str) -> str:
    """One letter case and one Unicode form. What cannot be seen is dropped."""
    if _SPACE.match(character):
        return " "
    if unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f":  # variation selectors
        return ""
    # Accents come apart, since characters that are taken one at a time cannot be put together.
    return "".join(own if _is_wide(own) else unicodedata.normalize("NFD", own) for own in one_case(character))


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) == "W" and unicodedata.category(character) != "Cn"


def _stands_alone(character: str) -> bool:
    return unicodedata.category(character)[0] in "PS" or _is_wide(character) or bool(_UNSPACED.match(character))


def _in_text(character: str) -> str:
    return "".join(f" {own} " if _stands_alone(own) else own for own in _folded(character))


def _in_letters(character: str) -> str:
    return "".join(f" {own} " for own in _folded(character).replace(" ", GAP))


def _in_tags(character: str) -> str:
    return _folded(character).translate(_LIST_SYNTAX)


class _Table(dict[int, str]):
    """For `str.translate`. A character is worked out when it is first met."""

    def __init__(self, translation: Callable[[str], str]) -> None:
        self.translation = translation

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self.translation(chr(code)))


_TABLES = {"": _Table(_in_text), GAP: _Table(_in_letters)} | dict.fromkeys(TAG_SEPARATORS, _Table(_in_tags))


def ascii_lower(text: str) -> str:
    return text.lower() if text.isascii() else text.encode().lower().decode()


class Tokenizer(NamedTuple):
    """The separator is "" for words in any script, GAP for letters, one of TAG_SEPARATORS, or " " for plain words.

    Plain words keep their punctuation, are lowercased only in ASCII, and count as often as they occur.
    """

    separator: str = ""
    phrase_length: int = 1  # the most tokens in a row that make a term

    @property
    def is_plain(self) -> bool:
        return self.separator == " "

    @property
    def has_stems(self) -> bool:
        return not self.separator

    @property
    def is_by_letter(self) -> bool:
        return self.separator == GAP

    @property
    def has_tags(self) -> bool:
        return self.separator in TAG_SEPARATORS

    @property
    def joiner(self) -> str:
        """Between the items of a list that is read as one string."""
        return self.separator if self.has_tags else TAG_SEPARATORS[0]

    @property
    def _delimiter(self) -> str:
        """Between the tokens of a translated text."""
        return self.separator if self.has_tags else " "

    @property
    def _table(self) -> _Table:
        return _TABLES[self.separator]

    def translate_one(self, character: str) -> str:
        """Without remembering the answer."""
        return self._table.translation(character)

    def translate(self, text: str) -> str:
        return ascii_lower(text) if self.is_plain else text.replace("\0", " ").translate(self._table)

    def terms_of(self, text: str) -> list[str]:
        """One cell's tokens, stems and phrases."""
        pieces = self.translate(f" {text} " if self.is_by_letter and text else text).split(self._delimiter)
        tokens = [token for piece in pieces if (token := piece.strip(" "))]
        if self.is_plain:
            return tokens
        terms = set(tokens)
        if self.has_stems:
            terms.update([token[:STEM_LENGTH] + STEM_MARK for token in terms if len(token) >= STEM_LENGTH])
        for length in range(2, self.phrase_length + 1):
            terms.update(map(" ".join, zip(*(tokens[first:] for first in range(length)), strict=False)))
        return list(terms)

    def shown(self, term: str) -> str:
        """A term as people would write it."""
        return unicodedata.normalize("NFC", term.replace(" ", "") if self.is_by_letter else term)

    def split(self, strings: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """Return the distinct tokens, where each string's begin, and their ids in the order of the text."""
        if self.is_by_letter:
            space, blank = from_strings([" ", ""])
            padded = pc.binary_join_element_wise(blank, strings, blank, space)
            return _split(self._translated(pc.if_else(pc.not_equal(strings, blank), padded, blank)), " ")
        # Most pieces between separators recur, and each distinct one is translated and split just once.
        pieces, piece_starts, piece_ids = _split(strings, self._delimiter)
        tokens, starts, ids = _split(self._translated(pieces), self._delimiter)
        in_order = select(pa.LargeListArray.from_arrays(from_numpy(starts), from_numpy(ids)), piece_ids)
        return tokens, to_numpy(in_order.offsets)[piece_starts], to_numpy(in_order.flatten())

    def _translated(self, pieces: pa.Array) -> pa.Array:
        """Translate them as one string, with a NUL after each."""
        if self.is_plain:
            return pc.ascii_lower(pieces)
        starts, data = pack_strings(pc.replace_substring(pieces, "\0", " ") if contains(pieces, b"\0") else pieces)
        text = np.insert(data, starts[1:], 0).tobytes().decode()
        return pc.split_pattern(from_strings([text.translate(self._table)]), "\0").flatten()[: len(pieces)]


def _split(strings: pa.Array, separator: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The distinct parts that are not blank, where each string's begin, and their ids."""
    lists = pc.split_pattern(strings, separator)
    parts = lists.flatten() if separator == " " else pc.ascii_trim(lists.flatten(), " ")
    is_filled = np.diff(pack_strings(parts)[0]) > 0
    encoded = select(parts, is_filled).dictionary_encode()
    return encoded.dictionary, np.append(0, np.cumsum(is_filled))[to_numpy(lists.offsets)], to_numpy(encoded.indices)
