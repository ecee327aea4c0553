"""CSV and TSV files. Every cell is read as text: the schema decides the types."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from ordboost.frames import layout
from ordboost.frames.buffers import TEXT, from_strings
from ordboost.frames.numbers import IN_DOUBT, decimal_evidence
from ordboost.frames.stored import FileSource

DELIMITERS = ",;\t|"
HEAD_LINES, HEAD_CHARACTERS = 1000, 2**18  # where the header and the decimal mark are looked for
DIALECT_CHARACTERS = 2**12
BLOCK_BYTES = 2**20  # Arrow reads dozens of blocks ahead, and a row must fit in one


class DelimitedFile(FileSource):
    def __init__(self, path: Path, encoding: str) -> None:
        try:
            self.path, self.encoding = path, codecs.lookup(encoding).name.removesuffix("-sig")
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}. Examples are utf-8, cp1252 and utf-16.") from None
        self.lock = threading.Lock()
        self.table: pa.Table | None = None
        with self._explaining_errors():
            lines = self._head()
            self.block_bytes = max(BLOCK_BYTES, 8 * max(map(len, lines)))
            self.delimiter = _delimiter(lines, path)
            reader = csv.reader(lines, delimiter=self.delimiter)
            rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
        start = layout.header_row([cells for cells, _ in rows])
        self.header, self.header_line = rows[start]
        self.first_rows = [cells for cells, _ in rows[start + 1 :]]
        if layout.starts_with_units(self.first_rows):
            raise ValueError(f"Line {self.header_line + 1} of {path} holds units or a second header. Remove that line.")
        # A first column without a name is the row labels that pandas and R write.
        stored = [(name or f"Unnamed: {n}", str(n)) for n, name in enumerate(self.header) if name or n]
        self.names, self.stored = [name for name, _ in stored], dict(stored)
        self.untyped = dict.fromkeys(self.names, self._decimal_mark())

    @contextmanager
    def _text(self) -> Iterator[io.TextIOWrapper]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with io.TextIOWrapper(pa.input_stream(self.path), encoding, newline="") as text:
            yield text

    def _head(self) -> list[str]:
        lines, size = [], 0
        with self._text() as text:
            for line in itertools.islice(text, HEAD_LINES):
                lines.append(line)
                if (size := size + len(line)) > HEAD_CHARACTERS and len(lines) > 10:
                    break
        if any("\0" in line for line in lines):
            raise ValueError(f"{self.path} holds NUL bytes, as text does not. If it is UTF-16, pass --encoding utf-16.")
        if not any(line.strip(DELIMITERS + " \r\n") for line in lines):
            raise ValueError(f"{self.path} is empty.")
        return lines

    def _decimal_mark(self) -> str:
        """Return the mark that the first rows prove, if they agree."""
        cells = {cell for row in self.first_rows for cell in row if "," in cell or "." in cell}
        evidence = decimal_evidence(from_strings(cells))
        if evidence["."] and not evidence[","]:
            return "."
        if evidence[","] and not evidence["."] and self.delimiter != ",":
            return ","
        return IN_DOUBT if self.delimiter == ";" and not evidence[","] else ""

    @property
    def n_rows(self) -> int:
        return self.read(self.names[:1]).num_rows

    def read(self, columns: list[str]) -> pa.Table:
        with self.lock:
            if self.table is None:
                empty = pa.Table.from_batches([], pa.schema([(name, TEXT) for name in self.stored]))
                self.table = pa.concat_tables([empty, *self.stream(0, list(self.stored))])
        return self.table.select(columns)

    def stream(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        last_row = None
        with self._explaining_errors():
            for batch in map(layout.without_empty_rows, self._blocks()):
                if layout.repeats_header(batch, self.header):
                    raise ValueError(f"{self.path} repeats its header among the data. Remove the repeats.")
                last_row = batch[-1:] if batch.num_rows else last_row
                table = pa.Table.from_batches([batch])
                yield table.select([self.stored[name] for name in columns]).rename_columns(columns)
            if last_row is not None:
                self._check_ending([column[0].as_py() or "" for column in last_row.columns])

    def _check_ending(self, last_row: list[str]) -> None:
        if "\n" in last_row[-1] or "\r" in last_row[-1]:  # Arrow lets an open quote swallow the rest of the file
            self._check_rows()
        if layout.is_total([cell.strip() for cell in last_row], self.first_rows):
            raise ValueError(f"The last row of {self.path}, {last_row[0]!r}, sums the others up. Remove that row.")

    def _blocks(self) -> Iterator[pa.RecordBatch]:
        with self._text() as text:
            if not any(line.strip("\r\n") for line in itertools.islice(text, self.header_line, None)):
                return
        names = list(map(str, range(len(self.header))))
        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=self.block_bytes,
            skip_rows=self.header_line,
            column_names=names,
            encoding=self.encoding,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=self._on_ragged
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, TEXT), null_values=[""], strings_can_be_null=True
        )
        with pyarrow.csv.open_csv(self.path, reading, parsing, converting) as reader:
            yield from reader

    def _on_ragged(self, row: Any) -> str:
        return "error" if row.text.strip(self.delimiter + " \t") else "skip"

    def _check_rows(self) -> None:
        """Raise for the first malformed row. Arrow counts rows and not lines, so the file is read again."""
        with self._text() as text:
            reader = csv.reader(itertools.islice(text, self.header_line, None), delimiter=self.delimiter, strict=True)
            line = self.header_line + 1
            try:
                for row in reader:
                    if len(row) != len(self.header) and any(cell.strip() for cell in row):
                        raise ValueError(
                            f"Line {line} of {self.path} has {len(row)} fields, but the header on line "
                            f"{self.header_line} has {len(self.header)}: {self.delimiter.join(row)[:80]!r}"
                        )
                    line = self.header_line + reader.line_num + 1
            except csv.Error as error:
                raise ValueError(f"Line {line} of {self.path} has a misplaced or unclosed quote ({error}).") from None

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            try:
                yield
            except pa.ArrowInvalid:
                self._check_rows()
                raise
        except UnicodeError as error:
            raise ValueError(
                f"{self.path} is not {self.encoding} text ({error}). "
                "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
            ) from None
        except (pa.ArrowException, csv.Error, OSError) as error:
            raise ValueError(f"Cannot read {self.path} as CSV: {error}") from error


def _delimiter(lines: list[str], path: Path) -> str:
    if ".tsv" in path.suffixes:
        return "\t"
    sizes = itertools.accumulate(map(len, lines))
    sample = "".join(
        line for n, (line, size) in enumerate(zip(lines, sizes, strict=True)) if n < 8 or size < DIALECT_CHARACTERS
    )
    candidates = [delimiter for delimiter in DELIMITERS if delimiter in sample]
    if len(candidates) <= 1:
        return (candidates or [","])[0]
    import clevercsv  # slow to import, and needed only when there is a choice

    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    if dialect is None:
        raise ValueError(
            f"Cannot tell which of {candidates} separates the columns of {path}. Save it as TSV or parquet."
        )
    return dialect.delimiter or ","
