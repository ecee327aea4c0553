"""Strings in the graph: tidied, respelt and coded as `frames` does it.

ONNX cannot edit a string, so a few spellings are beyond it. They stop the run, and are never read as something else.
"""

import re
from collections.abc import Sequence

import numpy as np

from ordboost.frames import Column, Field, from_strings
from ordboost.frames.buffers import matches
from ordboost.frames.fields import encode
from ordboost.frames.lazy import lazy
from ordboost.frames.numbers import DRESSED, MISSING_MARKERS, PLAIN_NUMBER, TRAILING_ZEROS, WORD_NAMES
from ordboost.model.onnx.graph import Graph, Tensor

_WHITE = r"[\t-\r\x1c-\x1f\x{85}\p{Z}]"
_SHORT_DECIMAL = r"-?(?:\d{1,15}(?:\.0+)?|\d{1,7}\.\d{1,8}0*)"  # few enough digits for float64 to tell them apart
_SAFE_NUMBER = r"[+-]?(?:(?:\d{1,99}(?:\.\d{0,99})?|\.\d{1,99})(?:e[+-]?\d\d?)?|inf|infinity)"  # within float64
_ANY_DIGITS = r"[\p{Z}.,'\x{2019}\x{ff0c}\x{ff0e}]*\p{N}[\p{N}\p{Z}.,'\x{2019}\x{ff0c}\x{ff0e}]*(?:e[+-]?\d+)?"
_MAYBE_NUMBER = f"{PLAIN_NUMBER}|true|false|{DRESSED % _ANY_DIGITS}"
_NO_LEVEL = " "  # levels are trimmed, so this is none of them


class Text:
    """One string input. `fields` are those of its column that the model reads."""

    def __init__(self, graph: Graph, cells: Tensor, column: Column, fields: Sequence[Field]) -> None:
        self.graph, self.column = graph, column
        self._known = [name for field in fields if field.levels is not None for name in field.levels.to_pylist()]
        pieces = graph.StringSplit(cells, maxsplit=0, n_outputs=2)  # without a delimiter, this trims spaces
        trimmed = graph.Gather(pieces, 0, axis=1)
        untidy = graph.matches(trimmed, f"{_WHITE}.*|.*{_WHITE}")
        self.cells = self._unless(untidy, trimmed, "starts or ends in white space other than spaces. Strip it first")

    def _unless(self, faulty: Tensor, cells: Tensor, fault: str) -> Tensor:
        """Pass `cells` on, or stop the run. ONNX has no assertion, but a runtime names the node whose index is bad."""
        graph = self.graph
        index = graph.cast(graph.ReduceMax(graph.cast(faulty, np.int32), keepdims=0), np.int64)
        message = f"A cell of {self.column.name!r} {fault}. ({index.name})"  # names must be unique
        return graph.Reshape(cells, graph.Gather([[-1]], index, name=message))

    @lazy
    def names(self) -> Tensor:
        """The cells in the spelling of levels, as far as that matters to the known levels and words."""
        graph, names, known = self.graph, self.cells, set(self._known)
        for spellings, name in WORD_NAMES:
            if name in known:
                names = graph.Where(graph.RegexFullMatch(names, pattern=spellings), name, names)
        numbers = [name for name in self._known if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*[1-9])?", name, re.ASCII)]
        return self._without_trailing_zeros(names, numbers) if numbers else names

    def _without_trailing_zeros(self, names: Tensor, numbers: list[str]) -> Tensor:
        graph = self.graph
        padded = graph.matches(names, TRAILING_ZEROS)
        too_long = graph.And(padded, graph.Not(graph.matches(names, _SHORT_DECIMAL)))
        names = self._unless(too_long, names, "is a long number with trailing zeros. Drop them first")
        short = {float(name): name for name in numbers if re.fullmatch(_SHORT_DECIMAL, name) and name != "-0"}
        values = graph.cast(graph.Where(padded, names, "0"), np.float64)
        return graph.Where(padded, graph.look_up(values, short or {0.0: _NO_LEVEL}, _NO_LEVEL), names)

    def present(self) -> Tensor:
        return self.graph.cast(self.graph.Not(self.graph.Equal(self.cells, "")), np.float64)

    def codes(self, field: Field) -> Tensor:
        graph = self.graph
        found = graph.look_up(self.names, {"": 0} | {name: place + 1 for name, place in field.positions.items()}, -1)
        unknown = graph.Where(graph.matches(self.cells, MISSING_MARKERS), 0, field.n_levels + 1)
        return graph.Where(graph.Less(found, 0), unknown, found)

    def words(self, field: Field) -> Tensor:
        """Each row's word ids, with `n_levels` for unknown words and as padding."""
        lowered = self.graph.StringNormalizer(self.names, case_change_action="LOWER", locale="C")
        words = self.graph.StringSplit(lowered, delimiter=" ", n_outputs=2)
        return self.graph.look_up(words, {"": field.n_levels} | field.positions, field.n_levels)

    @lazy
    def numbers(self) -> Tensor:
        """The numbers among words. Those in a dress, such as $1,200, are read only if the model knows the spelling."""
        graph = self.graph
        plain = graph.matches(self.cells, _SAFE_NUMBER)
        spellings = self._dressed_spellings()
        place = graph.look_up(self.cells, {text: index for index, text in enumerate(spellings)}, -1)
        unread = graph.And(graph.matches(self.cells, _MAYBE_NUMBER), graph.Not(plain))
        fault = "is a number with a sign or separator that the graph cannot read. Write it plainly"
        cells = self._unless(graph.And(unread, graph.Less(place, 0)), self.cells, fault)
        whole_column = Column(self.column.name, "mixed", "", style=self.column.style)
        (values,) = encode(whole_column, [Field(0, "value")], from_strings(spellings))
        dressed = graph.Gather(np.append(np.asarray(values), np.nan), place)
        return graph.Where(plain, graph.cast(graph.Where(plain, cells, "0"), np.float64), dressed)

    def _dressed_spellings(self) -> list[str]:
        names = list(dict.fromkeys(["true", "false", "True", "False", "TRUE", "FALSE", *self._known]))
        plain = matches(from_strings(names), _SAFE_NUMBER)
        return [name for name, is_plain in zip(names, plain, strict=True) if not is_plain]
