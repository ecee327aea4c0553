"""Cut CSV text into blocks of whole records, and tell how it escapes a quote."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

BLOCK_CHARACTERS = 2**20  # parsed at once: few enough to stay in the processor's cache
_LOOK_AHEAD = 2**18  # so that a cell which the block's end cuts in two is not taken for a malformed one
_LOOK_BACK = 2**14  # a search backwards is slow, so past this it is quicker to scan the block from its start
_QUOTED = r'"(?:[^"]++|"")*+"'


class Block(NamedTuple):
    text: str
    line: int  # the number of its first line in the file
    n_lines: int
    escaped: bool | None  # each backslash in `text` escapes the next character; None if no quote has told yet

    def lines(self) -> list[str]:
        return io.StringIO(self.text, newline="").readlines()

    def rows(self, delimiter: str) -> Iterator[tuple[list[str], int]]:
        """Parse slowly, whatever the rows' lengths. With each row comes the number of lines up to its end."""
        csv.field_size_limit(max(csv.field_size_limit(), len(self.text)))
        lines = io.StringIO(self.text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, escapechar="\\" if self.escaped else None)
        return ((row, reader.line_num) for row in reader)


class MisplacedQuote(Exception):
    """Its argument is the number of the line on which the quote opens."""


class Quoting:
    """A quote opens a cell only as its first character. Elsewhere it is a character like any other."""

    def __init__(self, delimiter: str) -> None:
        edge = rf"{re.escape(delimiter)}\r\n"
        at_start, at_end, stray = rf"(?<![^{edge}])", rf"(?![^{edge}])", rf'(?<=[^{edge}])"'
        self._standard = re.compile(rf'(?:[^"]++|{at_start}{_QUOTED}{at_end})*+')
        self._closed = re.compile(rf'(?:[^"]++|{stray}|{_QUOTED})*+')
        # Text may follow a closing quote, but not where that would join the lines since the opening one.
        self._believable = re.compile(rf'(?:[^"]++|{stray}|{_QUOTED} *+{at_end}|"(?:[^"\r\n]++|"")*+")*+')
        # Whether it closes a cell or is a stray, no cell is open after such a quote.
        self._last_closing = re.compile(rf'.*[^{edge}"](?:"")*"[{edge}]', re.DOTALL)

    def blocks(self, file: TextIO, line: int, escaped: bool | None, size: int | None = None) -> Iterator[Block]:
        """`line` is where the file stands. `escaped` says whether it writes a quote as \\", if that is known."""
        while text := file.read(size or BLOCK_CHARACTERS) + file.readline():
            if escaped is None and "\\" in text and '\\"' in text:  # one character is found far sooner than two
                text += file.read(_LOOK_AHEAD) + file.readline()
                escaped = self._uses_backslashes(text)
            lines, is_open = [text], self._ends_in_a_cell(text, escaped)
            while is_open and (more := file.readline()):
                lines.append(more)
                is_open = self._ends_in_a_cell('"' + more, escaped)
            text = "".join(lines)
            if escaped:  # writers disagree on other backslashes, as in C:\temp and \N, so those stay
                text = re.sub(r'(\\[\\"])|(\\)', r"\1\2\2", text)
            block = Block(text, line, _count_lines(text), escaped)
            if is_open:
                self.check(block)
            yield block
            line += block.n_lines

    def check(self, block: Block) -> None:
        """Raise if a quote swallows the records after it."""
        end = _reach(self._believable, _masked(block.text) if block.escaped else block.text)
        if end < len(block.text):
            raise MisplacedQuote(block.line + _count_lines(block.text[:end]))

    def _uses_backslashes(self, text: str) -> bool | None:
        """Tell which way more of the text is well formed. A standard cell, too, may end in a backslash."""
        gain = _reach(self._standard, _masked(text)) - _reach(self._standard, text)
        return gain > 0 if gain else None

    def _ends_in_a_cell(self, text: str, escaped: bool | None) -> bool:
        if '"' not in text:
            return False
        text = _masked(text) if escaped else text
        end = text.rfind('"') + 2
        settled = self._last_closing.match(text, max(0, end - _LOOK_BACK), end)
        return _reach(self._closed, text, settled.end() if settled else 0) < len(text)


def skeleton(text: str, delimiters: str) -> str:
    """Replace what is in quoted cells, and cut long ones, so that what is left shows the delimiter."""
    inside = rf"[^{re.escape(delimiters)}\r\n]"
    cell = rf'(?<!{inside})(?:{_QUOTED}|"(?:[^"\\]++|\\.)*+"|"(?:[^"]++|"")*+\Z)(?!{inside})'
    return re.sub(rf"(?<!{inside})({inside}{{99}}){inside}++", r"\1", re.sub(cell, '"x"', text, flags=re.DOTALL))


def _reach(pattern: re.Pattern[str], text: str, start: int = 0) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _masked(text: str) -> str:
    return text.replace("\\\\", "__").replace('\\"', "__")


def _count_lines(text: str) -> int:
    return text.count("\n") or text.count("\r")
