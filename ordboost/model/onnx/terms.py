"""The twin of `frames.tokens` and `frames.words` in the graph. Only plain words can do with standard operators."""

import itertools
import sys
import unicodedata
from functools import cache

import numpy as np

from ordboost.frames import Field
from ordboost.frames.tokens import STEM_LENGTH, STEM_MARK, Tokenizer
from ordboost.model.onnx.graph import Graph, Tensor

_END = np.iinfo(np.int64).max
_ORDINARY = "[a-z0-9 ]+"  # what translates to itself, and so need not be taken apart


def term_ids(graph: Graph, cells: Tensor, tokenizer: Tokenizer, field: Field) -> Tensor:
    """A row of ids for each cell, with `n_levels` for unknown terms, for repeated ones and as padding."""
    unknown = field.n_levels
    if tokenizer.is_plain:
        words = graph.StringSplit(graph.lowered(cells), delimiter=" ", n_outputs=2)
        return graph.look_up(words, {"": unknown} | field.positions, unknown)
    ids = graph.look_up(_terms(graph, cells, tokenizer), {"": unknown} | field.positions, unknown)
    ascending = graph.TopK(ids, graph.Shape(ids, start=1), largest=0, n_outputs=2)
    earlier = graph.Pad(graph.Slice(ascending, [0], [-1], [1]), [0, 1, 0, 0], -1)
    return graph.Where(graph.Equal(ascending, earlier), unknown, ascending)


def _terms(graph: Graph, cells: Tensor, tokenizer: Tokenizer) -> Tensor:
    """Padding makes phrases that end in a space and stems that are only their mark. No vocabulary has those."""
    translated = _translated(graph, cells, tokenizer)
    if tokenizer.has_tags:
        return graph.trimmed(graph.StringSplit(translated, delimiter=tokenizer.separator, n_outputs=2))
    tokens = graph.StringSplit(translated, n_outputs=2)
    terms = [_stems(graph, tokens), tokens] if tokenizer.has_stems else [tokens]
    for extra in range(1, tokenizer.phrase_length):
        heads, tails = graph.Slice(terms[-1], [0], [-1], [1]), graph.Slice(tokens, [extra], [_END], [1])
        terms.append(graph.StringConcat(graph.StringConcat(heads, " "), tails))
    return graph.Concat(*terms, axis=1)


def _stems(graph: Graph, tokens: Tensor) -> Tensor:
    beginnings = graph.Gather(_matches(graph, tokens, f"^.{{{STEM_LENGTH}}}"), 0, axis=2)
    return graph.StringConcat(graph.Where(graph.Equal(beginnings, ""), " ", beginnings), STEM_MARK)


def _spaced(graph: Graph, strings: Tensor) -> Tensor:
    return graph.StringConcat(graph.StringConcat(" ", strings), " ")


def _matches(graph: Graph, strings: Tensor, pattern: str) -> Tensor:
    """Each string's matches along a new last axis, padded with empty strings."""
    return graph.Tokenizer(strings, domain="com.microsoft", tokenexp=pattern, mark=0, mincharnum=1, pad_value="")


def _translated(graph: Graph, cells: Tensor, tokenizer: Tokenizer) -> Tensor:
    changes, standing_alone = _character_rules(tokenizer.separator)
    if tokenizer.is_by_letter:
        cells = graph.Where(graph.Equal(cells, ""), "", _spaced(graph, cells))
    pieces = _matches(graph, cells, "(?s)." if tokenizer.is_by_letter else f"(?s){_ORDINARY}|.")
    unchanged = pieces
    if standing_alone:
        is_alone = graph.RegexFullMatch(pieces, pattern=f"[{standing_alone}]")
        unchanged = graph.Where(is_alone, _spaced(graph, pieces), pieces)
    changed = graph.look_up(pieces, changes, "\t")  # which nothing translates to
    return _joined(graph, graph.Where(graph.Equal(changed, "\t"), unchanged, changed))


@cache
def _character_rules(separator: str) -> tuple[dict[str, str], str]:
    """The characters that change; and, as the ranges of a pattern, those that only gain a space on each side."""
    characters = (own for own in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(own) not in "Cn Co Cs")
    translate, changes, alone = Tokenizer(separator).translate_one, {}, []
    for character in characters:
        if (translated := translate(character.replace("\0", " "))) == f" {character} ":
            alone.append(ord(character))
        elif translated != character:
            changes[character] = translated
    runs = [[code for _, code in run] for _, run in itertools.groupby(enumerate(alone), lambda own: own[1] - own[0])]
    return changes, "".join(f"\\x{{{run[0]:x}}}-\\x{{{run[-1]:x}}}" for run in runs)


def _joined(graph: Graph, pieces: Tensor) -> Tensor:
    """Each row's strings as one. ONNX joins only two at a time, so neighbours are joined until one is left."""
    body = graph.subgraph()
    body.input(None, np.int64, [])
    body.input(None, np.bool_, [])
    left = body.input(None, object, [None, None])
    blanks = body.Expand("", body.Concat(body.Shape(left, end=1), [1], axis=0))
    padded = body.Concat(left, blanks, axis=1)
    halved = body.StringConcat(body.Slice(padded, [0], [-1], [1], [2]), body.Slice(padded, [1], [_END], [1], [2]))
    body.output(None, body.Greater(body.Gather(body.Shape(halved), 1), 1), np.bool_, [])
    body.output(None, halved, object, [None, None])
    return graph.Reshape(graph.Loop(_END, True, pieces, body=body.finish("join")), [-1])
