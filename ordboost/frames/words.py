"""Text as whole words: split on spaces and lowercased in ASCII, which is all that an ONNX graph can repeat."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import from_numpy, pack_strings, select, to_numpy

MAX_WORDS = 50_000


class Words(NamedTuple):
    """Row i holds the words `ids[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    ids: np.ndarray

    def take(self, rows: np.ndarray) -> Words:
        taken = select(pa.LargeListArray.from_arrays(from_numpy(self.starts), from_numpy(self.ids)), rows)
        return Words(to_numpy(taken.offsets), to_numpy(taken.flatten()))


def _starts(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def split_words(strings: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return every word, and the position of the string that it came from."""
    lists = pc.split_pattern(pc.ascii_lower(strings), " ")
    return lists.flatten(), to_numpy(pc.list_parent_indices(lists))


def ascii_lower(text: str) -> str:
    return text.lower() if text.isascii() else text.encode().lower().decode()


def split_text(text: str) -> list[str]:
    return ascii_lower(text).split(" ")


def known_words(ids: np.ndarray, owners: np.ndarray, n_strings: int) -> Words:
    """Group word ids by string, dropping the negative ones."""
    known = ids >= 0
    return Words(_starts(np.bincount(owners[known], minlength=n_strings)), ids[known])


class Vocabulary(NamedTuple):
    words: pa.Array
    per_string: Words
    shared: bool  # whether a word links different strings, other than by being in all of them


def learn_vocabulary(strings: pa.Array, counts: np.ndarray) -> Vocabulary:
    """Keep the commonest words that are in at least two rows. `counts` gives the rows of each string."""
    tokens, owners = split_words(strings)
    encoded = tokens.dictionary_encode()
    words, ids = encoded.dictionary, to_numpy(encoded.indices)
    pairs = np.sort(owners.astype(np.int64) << 32 | ids)
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    in_strings = np.bincount(pairs & (2**32 - 1), minlength=len(words))
    in_rows = np.bincount(pairs & (2**32 - 1), counts[pairs >> 32], len(words))
    kept = np.flatnonzero((in_rows >= 2) & (np.diff(pack_strings(words)[0]) > 0))
    kept = kept[to_numpy(pc.sort_indices(select(words, kept)))]
    kept = kept[np.sort(np.argsort(-in_rows[kept], kind="stable")[:MAX_WORDS])]
    new_ids = np.full(len(words), -1, np.int32)
    new_ids[kept] = np.arange(len(kept))
    shared = bool(((in_strings[kept] >= 2) & (in_rows[kept] < counts.sum())).any())
    return Vocabulary(select(words, kept), known_words(new_ids[ids], owners, len(strings)), shared)
