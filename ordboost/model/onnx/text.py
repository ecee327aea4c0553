"""Strings in the graph: tidied, respelt and coded as `frames` does it.

ONNX cannot edit a string, so a few spellings are beyond it. Those of numbers stop the run. Those of levels are
looked up among the usual ways of writing each level, and a rarer way counts as unseen.
"""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ordboost.frames import Column, Field, from_strings
from ordboost.frames.buffers import matches
from ordboost.frames.fields import encode
from ordboost.frames.lazy import lazy
from ordboost.frames.levels import one_case, one_form, plain_names
from ordboost.frames.numbers import (
    DRESSED,
    MISSING_MARKERS,
    PLAIN_NUMBER,
    TRAILING_MINUS,
    TRAILING_ZEROS,
    WORD_NAMES,
    needs_mark,
    with_unit,
)
from ordboost.frames.tokens import ascii_lower
from ordboost.model.onnx.graph import Graph, Tensor
from ordboost.model.onnx.terms import term_ids

_WHITE = r"[\t-\r\x1c-\x1f\x{85}\p{Z}]"
_SHORT_DECIMAL = r"-?(?:\d{1,15}(?:\.0+)?|\d{1,7}\.\d{1,8}0*)"  # few enough digits for float64 to tell them apart
_SAFE_NUMBER = r"[+-]?(?:(?:\d{1,99}(?:\.\d{0,99})?|\.\d{1,99})(?:e[+-]?\d\d?)?|inf|infinity)"  # within float64
_ANY_DIGITS = r"[\p{Z}.,'\x{2019}\x{ff0c}\x{ff0e}]*\p{N}[\p{N}\p{Z}.,'\x{2019}\x{ff0c}\x{ff0e}]*(?:e[+-]?\d+)?"
_MAYBE_NUMBER = f"{PLAIN_NUMBER}|true|false|{DRESSED % _ANY_DIGITS}"
_SHORTEST_NUMBER = r"-?(0|[1-9]\d*)(\.\d*[1-9])?"
_MOST_CASES = 16  # mixes of its words' cases listed for a level: four accented words, or two in Greek or Cyrillic
_NO_LEVEL = " "  # levels are trimmed, so this is none of them


class Text:
    """One string input. `fields` are those of its column that the model reads."""

    def __init__(self, graph: Graph, cells: Tensor, column: Column, fields: Sequence[Field]) -> None:
        self.graph, self.column = graph, column
        self._coded = next((field for field in fields if field.form == "code"), None)
        self._known = [name for field in fields if field.levels is not None for name in field.levels.to_pylist()]
        trimmed = graph.trimmed(cells)
        untidy = graph.matches(trimmed, f"{_WHITE}.*|.*{_WHITE}")
        self.cells = self._unless(untidy, trimmed, "starts or ends in white space other than spaces. Strip it first")

    def _unless(self, faulty: Tensor, cells: Tensor, fault: str) -> Tensor:
        """Pass `cells` on, or stop the run. ONNX has no assertion, but a runtime names the node whose index is bad."""
        graph = self.graph
        index = graph.cast(graph.ReduceMax(graph.cast(faulty, np.int32), keepdims=0), np.int64)
        message = f"A cell of {self.column.name!r} {fault}. ({index.name})"  # names must be unique
        return graph.Reshape(cells, graph.Gather([[-1]], index, name=message))

    def _plain(self, names: Tensor, known: Sequence[str]) -> Tensor:
        """The twin of `frames.numbers.level_names`, as far as that matters to the known names."""
        graph = self.graph
        for spellings, name in WORD_NAMES:
            if name in known:
                names = graph.Where(graph.RegexFullMatch(names, pattern=spellings), name, names)
        numbers = [name for name in known if re.fullmatch(_SHORTEST_NUMBER, name, re.ASCII)]
        return self._without_trailing_zeros(names, numbers) if numbers else names

    def _unless_marked(self, found: Tensor, cells: Tensor) -> Tensor:
        """Where commas mark decimals, 1.000 is not the plain number that it seems."""
        graph = self.graph
        if self.column.style != ",":
            return found
        return graph.And(found, graph.Not(graph.matches(cells, needs_mark(","))))

    def _without_trailing_zeros(self, names: Tensor, numbers: list[str]) -> Tensor:
        graph = self.graph
        padded = graph.matches(names, TRAILING_ZEROS)
        if self.column.verbatim:
            padded = self._unless_marked(padded, names)
        too_long = graph.And(padded, graph.Not(graph.matches(names, _SHORT_DECIMAL)))
        names = self._unless(too_long, names, "is a long number with trailing zeros. Drop them first")
        short = {float(name): name for name in numbers if re.fullmatch(_SHORT_DECIMAL, name) and name != "-0"}
        values = graph.cast(graph.Where(padded, names, "0"), np.float64)
        return graph.Where(padded, graph.look_up(values, short or {0.0: _NO_LEVEL}, _NO_LEVEL), names)

    def present(self) -> Tensor:
        return self.graph.cast(self.graph.Not(self.graph.Equal(self.cells, "")), np.float64)

    @lazy
    def _respelt(self) -> Tensor:
        return self._plain(self.cells, self._known)

    @lazy
    def _places(self) -> Tensor:
        """The twin of `Field.places`."""
        graph, column, field = self.graph, self.column, self._coded
        assert field is not None
        if not column.verbatim:
            return graph.look_up(self._respelt, {"": -1} | field.positions, -1)
        plain = plain_names(field.known_levels, column.style, column.unit).to_pylist()
        spellings = list(dict.fromkeys(other for name in [*field.positions, *plain] for other in _spellings(name)))
        cells, respellings = column.cells(from_strings(spellings)), field.respellings(column.style, column.unit)
        keys = map(one_case, plain_names(cells.raw, cells.decimal, column.unit).to_pylist())
        in_any_case = [respellings.by_case.get(key, -1) for key in keys]
        by_case = {ascii_lower(name): place for name, place in zip(spellings, in_any_case, strict=True) if place >= 0}
        # Only levels that have a twin in another case or spelling need more than that table.
        places = zip(spellings, cells.spread(field.places(cells)).tolist(), in_any_case, strict=True)
        exact = {name: place for name, place, other in places if place != other}
        by_number = {
            name: place
            for name in plain
            if re.fullmatch(_SHORTEST_NUMBER, name) and (place := respellings.find(name)) >= 0
        }
        found = graph.look_up(graph.lowered(self.cells), {"": -1} | by_case, -1)
        if exact:
            found = graph.Max(found, graph.look_up(self.cells, exact, -1))
        if not by_number:
            return found
        respelt = self._plain(graph.Where(graph.Less(found, 0), self.cells, ""), list(by_number))
        is_respelt = graph.And(graph.Less(found, 0), graph.Not(graph.Equal(respelt, self.cells)))
        return graph.Where(is_respelt, graph.look_up(respelt, by_number, -1), found)

    @lazy
    def codes(self) -> Tensor:
        """Those of the column's one code field."""
        graph, field = self.graph, self._coded
        assert field is not None
        unknown = graph.Where(graph.matches(self.cells, f"|{MISSING_MARKERS}"), 0, field.n_levels + 1)
        return graph.Where(graph.Less(self._places, 0), unknown, graph.Add(self._places, 1))

    def words(self, field: Field) -> Tensor:
        """A cell that stands for a level has that level's terms."""
        graph, names = self.graph, self.cells if self.column.verbatim else self._respelt
        if self.column.verbatim and self._coded is not None:
            levels = graph.look_up(self._places, {-1: ""} | dict(enumerate(self._coded.positions)), "")
            names = graph.Where(graph.Less(self._places, 0), names, levels)
        return term_ids(graph, names, self.column.tokenizer, field)

    @lazy
    def numbers(self) -> Tensor:
        """The numbers among words. Those in a dress, such as $1,200, are read only if the model knows the spelling."""
        graph = self.graph
        plain = self._unless_marked(graph.matches(self.cells, _SAFE_NUMBER), self.cells)
        spellings = self._dressed_spellings()
        place = graph.look_up(self.cells, {text: index for index, text in enumerate(spellings)}, -1)
        maybe = _MAYBE_NUMBER + (f"|{with_unit(self.column.unit)}" if self.column.unit else "")
        maybe += f"|{TRAILING_MINUS}" if self.column.extended_forms else ""
        unread = graph.And(graph.matches(self.cells, maybe), graph.Not(plain))
        fault = "is a number with a sign, separator or unit that the graph cannot read. Write it plainly"
        cells = self._unless(graph.And(unread, graph.Less(place, 0)), self.cells, fault)
        whole_column = replace(self.column, kind="mixed", origin=0)
        (values,) = encode(whole_column, [Field(0, "value")], from_strings(spellings))
        dressed = graph.Gather(np.append(np.asarray(values), np.nan), place)
        return graph.Where(plain, graph.cast(graph.Where(plain, cells, "0"), np.float64), dressed)

    def _dressed_spellings(self) -> list[str]:
        names = list(dict.fromkeys(["true", "false", "True", "False", "TRUE", "FALSE", *self._known]))
        strings = from_strings(names)
        plain = matches(strings, _SAFE_NUMBER) & ~(matches(strings, needs_mark(",")) & (self.column.style == ","))
        return [name for name, is_plain in zip(names, plain, strict=True) if not is_plain]


def _cases(text: str) -> list[str]:
    return list(dict.fromkeys(map(ascii_lower, (text, text.lower(), text.upper(), text.title(), text.capitalize()))))


def _spellings(name: str) -> Iterator[str]:
    """The usual ways of writing a name, less those that differ only in the case of ASCII letters."""
    ordinary = one_form(name)
    cases = [ordinary]
    if not name.isascii():
        by_word = [_cases(word) for word in ordinary.split(" ")]
        cases += _cases(ordinary)
        if math.prod(map(len, by_word)) <= _MOST_CASES:
            cases += map(" ".join, itertools.product(*by_word))
    yield name
    for cased in cases:
        for form in (cased, unicodedata.normalize("NFD", cased)):
            yield from (form, form.replace(" ", "\u00a0"), form.replace("'", "\u2019"))
