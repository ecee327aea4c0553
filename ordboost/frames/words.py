"""A column's terms: its tokens, their stems, and phrases of them. Long columns are read in batches."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import from_numpy, from_strings, pack_strings, select, to_numpy
from ordboost.frames.levels import Index
from ordboost.frames.tokens import STEM_LENGTH, STEM_MARK, Tokenizer
from ordboost.kernels.terms import count_terms, gather_terms
from ordboost.limits import MAX_TERMS, VOCABULARY_BYTES, check_text_length

BATCH_BYTES = 1 << 23  # of text, which takes some twenty times that while it is split
_FEW_BYTES = 3000  # that Python splits before Arrow would have started


class Words(NamedTuple):
    """Row i holds the terms `ids[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    ids: np.ndarray

    def take(self, rows: np.ndarray) -> Words:
        taken = select(pa.LargeListArray.from_arrays(from_numpy(self.starts), from_numpy(self.ids)), rows)
        # Arrow's own buffers may be read-only, for which each kernel would be compiled again.
        return Words(*(np.require(to_numpy(own), requirements="W") for own in (taken.offsets, taken.flatten())))

    def cut(self, start: int, stop: int) -> Words:
        starts = self.starts[start : stop + 1]
        return Words(starts - starts[0], self.ids[starts[0] : starts[-1]])

    def renumbered(self, new_ids: np.ndarray) -> Words:
        """Terms whose new id is negative are dropped."""
        ids = new_ids[self.ids]
        kept = np.flatnonzero(ids >= 0)
        return Words(kept.searchsorted(self.starts), ids[kept])

    @staticmethod
    def join(parts: Sequence[Words]) -> Words:
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        return Words(np.cumsum(lengths), np.concatenate([part.ids for part in parts]))


def _checked_starts(name: str, strings: pa.Array) -> np.ndarray:
    """Where each string's bytes begin, and the last one's end. A string too long to be split is refused."""
    starts = pack_strings(strings)[0]
    check_text_length(name, int(np.diff(starts).max(initial=0)))
    return starts


def spread_places(name: str, strings: pa.Array, n_bytes: int) -> np.ndarray:
    """Those of every string, or of an even spread of them that holds about `n_bytes`."""
    share = min(1, n_bytes / max(_checked_starts(name, strings)[-1], 1))
    return np.linspace(0, len(strings), math.ceil(share * len(strings)), endpoint=False).astype(np.int64)


def _batches(name: str, strings: pa.Array) -> Iterator[slice]:
    """There is at least one."""
    starts = _checked_starts(name, strings)
    edges = np.unique(starts[:-1].searchsorted(np.arange(BATCH_BYTES, starts[-1], BATCH_BYTES))).tolist()
    return itertools.starmap(slice, itertools.pairwise([0, *edges, len(strings)]))


def _terms(strings: pa.Array, tokenizer: Tokenizer) -> tuple[pa.Array, Words]:
    """Return the distinct terms of some strings, and those of each."""
    tokens, token_starts, token_ids = tokenizer.split(strings)
    if tokenizer.is_plain:
        return tokens, Words(token_starts, token_ids)
    kinds = [(tokens, token_ids), *_phrases(tokens, token_starts, token_ids, tokenizer.phrase_length)]
    if tokenizer.has_stems:
        kinds.append(_stems(tokens, token_ids))
    firsts = np.cumsum([0, *(len(names) for names, _ in kinds)]).tolist()
    terms_at = np.stack([np.where(ids < 0, ids, ids + first) for (_, ids), first in zip(kinds, firsts, strict=False)])
    starts, ids = np.empty(len(token_starts), np.int64), np.empty(terms_at.size, np.int32)
    gather_terms(token_starts, terms_at, np.full(firsts[-1], -1, np.int32), starts, ids)
    return pa.concat_arrays([names for names, _ in kinds]), Words(starts, ids[: starts[-1]])


def _glued(left: pa.Array, glue: str, right: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(left, right, from_strings([glue])[0])


def _stems(tokens: pa.Array, token_ids: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    beginnings = pc.utf8_slice_codeunits(tokens, 0, STEM_LENGTH)
    is_long = to_numpy(pc.utf8_length(beginnings)) == STEM_LENGTH
    encoded, stem_ids = select(beginnings, is_long).dictionary_encode(), np.full(len(tokens), -1, np.int32)
    stem_ids[is_long] = to_numpy(encoded.indices)
    return _glued(encoded.dictionary, STEM_MARK, from_strings([""])[0]), stem_ids[token_ids]


def _phrases(
    tokens: pa.Array, starts: np.ndarray, token_ids: np.ndarray, longest: int
) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """For each length from two: the distinct phrases, and the one that begins at each token, or -1."""
    names, ids = tokens, token_ids
    following = np.repeat(starts[1:] - 1, np.diff(starts)) - np.arange(len(ids))
    for extra in range(1, longest):
        firsts = np.flatnonzero(following >= extra)
        encoded = from_numpy(ids[firsts] * np.int64(len(tokens)) + token_ids[firsts + extra]).dictionary_encode()
        heads, tails = np.divmod(to_numpy(encoded.dictionary), max(len(tokens), 1))
        names, ids = _glued(select(names, heads), " ", select(tokens, tails)), np.full(len(ids), -1, np.int32)
        ids[firsts] = to_numpy(encoded.indices)
        yield names, ids


def known_terms(name: str, strings: pa.Array, tokenizer: Tokenizer, vocabulary: Index) -> Words:
    if strings.nbytes <= _FEW_BYTES:
        each = [vocabulary.known(tokenizer.terms_of(text or "")) for text in strings.to_pylist()]
        return Words(np.cumsum([0, *map(len, each)]), np.fromiter(itertools.chain(*each), np.int32))
    batches = (_terms(strings[batch], tokenizer) for batch in _batches(name, strings))
    return Words.join([words.renumbered(vocabulary.find(terms)) for terms, words in batches])


class Vocabulary(NamedTuple):
    terms: pa.Array
    per_string: Words
    n_strings: np.ndarray  # that each term is in
    n_rows: np.ndarray
    links: np.ndarray  # whether it is in different strings, other than by being in all of them


def learn_vocabulary(name: str, strings: pa.Array, counts: np.ndarray, tokenizer: Tokenizer) -> Vocabulary:
    """Keep the commonest terms that are in at least two rows. `counts` gives the rows of each string."""
    drawn = spread_places(name, strings, VOCABULARY_BYTES)
    terms, per_string = _commonest_terms(name, select(strings, drawn), counts[drawn], tokenizer)
    if len(drawn) < len(strings):
        per_string = known_terms(name, strings, tokenizer, Index(terms))
    n_strings, n_rows = _occurrences(per_string, counts, len(terms))
    return Vocabulary(terms, per_string, n_strings, n_rows, (n_strings >= 2) & (n_rows < counts.sum()))


def _commonest_terms(name: str, strings: pa.Array, counts: np.ndarray, tokenizer: Tokenizer) -> tuple[pa.Array, Words]:
    batches = list(_batches(name, strings))
    found, words = zip(*(_terms(strings[batch], tokenizer) for batch in batches), strict=True)
    encoded = pa.concat_arrays(found).dictionary_encode()
    terms, ids = encoded.dictionary, np.split(to_numpy(encoded.indices), np.cumsum(list(map(len, found)))[:-1])
    in_rows = np.zeros(len(terms))
    for batch, own, own_ids in zip(batches, words, ids, strict=True):
        in_rows[own_ids] += _occurrences(own, counts[batch], len(own_ids))[1]
    least = max(2, -np.partition(-in_rows, MAX_TERMS)[MAX_TERMS]) if len(terms) > MAX_TERMS else 2
    kept = np.flatnonzero(in_rows >= least)
    kept = kept[to_numpy(pc.sort_indices(select(terms, kept)))]
    kept = kept[np.sort(np.argsort(-in_rows[kept], kind="stable")[:MAX_TERMS])]
    new_ids = np.full(len(terms), -1, np.int32)
    new_ids[kept] = np.arange(len(kept))
    per_string = Words.join([own.renumbered(new_ids[own_ids]) for own, own_ids in zip(words, ids, strict=True)])
    return select(terms, kept), per_string


def _occurrences(words: Words, counts: np.ndarray, n_terms: int) -> np.ndarray:
    """For each term: the strings that it is in, and their rows."""
    totals, owned = np.zeros((n_terms, 2)), (np.require(own, requirements="W") for own in words)
    count_terms(*owned, counts.astype(np.float64), np.full(n_terms, -1, np.int32), totals)
    return totals.T
