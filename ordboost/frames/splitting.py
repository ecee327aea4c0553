"""Decide whether a column's text is tags, words, letters, or names that are only of use whole."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import contains, matches, pack_strings, select, to_numpy
from ordboost.frames.cells import SAMPLE_ROWS, Cells, sample_places
from ordboost.frames.tokens import GAP, LONGEST_PHRASE, TAG_SEPARATORS, UNSPACED_ALPHABETS, Tokenizer
from ordboost.frames.words import BATCH_BYTES, Vocabulary, learn_vocabulary, spread_places

Splitting = tuple[Tokenizer, Vocabulary]

_JOINED_SHARE = 0.3  # of the distinct values have the separator. Fewer are names that happen to hold a comma
_RECURRING_SHARE = 0.7  # of tags are in other values too. Under a third of the clauses of short reviews are
_LONGEST_TAG = 60  # bytes, on average: room for a UUID or a few words of Cyrillic
_NEW_SHARE = 0.6  # of the letters are in new words. Even a hundred sentences stay below it, and do better by words
_FEWEST_WORDS = 20  # shared by values without spaces. Identifiers have a few prefixes, and addresses a few domains
# A token with no digit, or with two letters first, as in "tag12". No stem or phrase, unless it is of single letters.
_WORD = r"[^\d *]+|[^\d *]{2}[^ *]*|[^\x00-\x7f]( [^\x00-\x7f])+"


def find_splitting(cells: Cells, kind: str = "", separator: str = "") -> Splitting | None:
    """None if the values share nothing. `kind` may declare "text" or "tags", and `separator` has joined any lists."""
    if kind == "tags" or (separator and not kind and not contains(cells.names, b" ")):
        return _learnt(cells, Tokenizer(separator or commonest_separator(cells.names)))
    if kind != "text" and (tags := _as_tags(cells, separator)):
        return tags
    # The digits of a serial number would only tell where its row lay in the table.
    if (kind or not _mostly_hold(cells, "[0-9]")) and _has_new_words(cells):
        return _learnt(cells, Tokenizer(GAP, LONGEST_PHRASE))
    has_spaces = contains(cells.names, b" ")
    if not (kind or has_spaces or _may_share_words(cells)):
        return None
    found = _learnt(cells, _for_text(cells))
    if kind or _shares_words(found[1], cells.counts.sum()):
        return found
    return found if has_spaces and _learnt(cells, Tokenizer(" "))[1].links.any() else None


def _learnt(cells: Cells, tokenizer: Tokenizer) -> Splitting:
    return tokenizer, learn_vocabulary(cells.name, cells.names, cells.counts, tokenizer)


def separator_counts(strings: pa.Array) -> list[int]:
    text = pack_strings(strings)[1].tobytes()
    return [text.count(separator.encode()) for separator in TAG_SEPARATORS]


def commonest_separator(strings: pa.Array) -> str:
    return TAG_SEPARATORS[int(np.argmax(separator_counts(strings)))]


def _as_tags(cells: Cells, separator: str) -> Splitting | None:
    """The parts must be short, and recur."""
    names, is_list = cells.names, bool(separator)
    if not (is_list or contains(names, "".join(TAG_SEPARATORS).encode())):
        return None
    separator = separator or commonest_separator(names)
    n_parts = to_numpy(pc.count_substring(names, separator), -1) + 1
    if pack_strings(names)[0][-1] > _LONGEST_TAG * n_parts.sum():
        return None
    is_joined = n_parts > (0 if is_list else 1)
    if is_joined.sum() < _JOINED_SHARE * np.count_nonzero(n_parts):
        return None
    found = _learnt(cells, Tokenizer(separator))
    vocabulary = found[1]
    recurring = vocabulary.per_string.renumbered(np.where(vocabulary.n_strings >= 2 - is_list, 0, -1))
    is_tags = np.diff(recurring.starts)[is_joined].sum() >= _RECURRING_SHARE * n_parts[is_joined].sum()
    return found if is_tags and (is_list or vocabulary.links.any()) else None


def _mostly_hold(cells: Cells, pattern: str) -> bool:
    holds = to_numpy(pc.match_substring_regex(cells.names, pattern), False)
    return bool(2 * holds.sum() > np.count_nonzero(cells.counts))


def _has_new_words(cells: Cells) -> bool:
    """Whether much of a new row would be words that training never met: as much as is in words that occur only once."""
    drawn = spread_places(cells.name, cells.names, BATCH_BYTES)
    tokens, starts, ids = Tokenizer().split(select(cells.names, drawn))
    counts = np.bincount(ids, cells.counts[drawn].repeat(np.diff(starts)), len(tokens))
    sizes = counts * to_numpy(pc.utf8_length(tokens))
    return bool(sizes[counts == 1].sum() > _NEW_SHARE * sizes.sum())


def _for_text(cells: Cells) -> Tokenizer:
    """Pairs of words, or longer runs of letters where most of the text is in an alphabet that has no spaces."""
    return Tokenizer("", LONGEST_PHRASE if _mostly_hold(cells, UNSPACED_ALPHABETS) else 2)


def _shares_words(vocabulary: Vocabulary, n_rows: float) -> bool:
    """Whether a row has, on average, one of many words that link values. The digits of identifiers are no words."""
    terms = vocabulary.terms
    is_word = vocabulary.links & (np.diff(pack_strings(terms)[0]) >= 3) & matches(terms, _WORD)
    return bool(is_word.sum() >= _FEWEST_WORDS and vocabulary.n_rows[is_word].sum() >= n_rows)


def _may_share_words(cells: Cells) -> bool:
    """A sample rules out a long column of identifiers, by a wide margin."""
    if len(cells.names) <= SAMPLE_ROWS:
        return True
    sample = select(cells.names, np.unique(sample_places(len(cells.names))))
    vocabulary = learn_vocabulary(cells.name, sample, np.ones(len(sample)), Tokenizer())
    return _shares_words(vocabulary, len(sample) / 10)
