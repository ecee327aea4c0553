"""CSV and TSV files. Every cell is read as text: the schema decides the types."""

import codecs
import copy
import csv
import io
import itertools
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ordboost.frames import headers, layout
from ordboost.frames.buffers import TEXT, blank_out, contains, from_numpy, from_strings, matches, pack_strings, whole
from ordboost.frames.lazy import lazy
from ordboost.frames.numbers import DRESSED, IN_DOUBT, decimal_evidence
from ordboost.frames.quoting import Block, MisplacedQuote, Quoting, skeleton
from ordboost.frames.stored import REMOTE_BUFFER, FileSource
from ordboost.locations import Location

DELIMITERS = ",;\t|"
HEAD_LINES, HEAD_CHARACTERS = 1000, 2**18  # where the header is looked for
DIALECT_CHARACTERS = 2**12
_WITH_COMMA = DRESSED % r"\d[^a-z]*,\d[^a-z]*(?:e[+-]?\d+)?"


class DelimitedFile(FileSource):
    """An empty record has all its delimiters and no value. A blank line is one only where there is one column."""

    keeps_empty_records = True
    ends_table = True  # else the records of another file follow

    def __init__(self, location: Location, encoding: str) -> None:
        try:
            self.location, self.encoding = location, codecs.lookup(encoding).name.removesuffix("-sig")
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}. Examples are utf-8, cp1252 and utf-16.") from None
        with self._text() as text:
            lines = self._head(text)
            self.delimiter = _delimiter(lines, location)
        with self._text() as text:
            head = next(Quoting(self.delimiter).blocks(text, 1, None, sum(map(len, lines))))
            rows = [
                ([cell.strip() for cell in row], end)
                for row, end in itertools.islice(head.rows(self.delimiter), HEAD_LINES)
            ]
        start = layout.header_row([cells for cells, _ in rows])
        self.escaped, (self.header, self.header_line) = head.escaped, rows[start]
        first_rows = [cells for cells, _ in rows[start + 1 :]]
        self._check_header(first_rows)
        self.first_cells = [row[0] for row in first_rows if any(row)]
        # A first column without a name is the row labels that pandas and R write.
        stored = [(name or f"Unnamed: {n}", str(n)) for n, name in enumerate(self.header) if name or n]
        self.names, self.stored = [name for name, _ in stored], dict(stored)
        self.schema = pa.schema([(name, TEXT) for name in self.names])
        self.first_marked = from_strings({cell for row in first_rows for cell in row if "," in cell or "." in cell})

    @contextmanager
    def _text(self) -> Iterator[io.TextIOWrapper]:
        """Open the file, and explain whatever goes wrong while it is read."""
        encoding, location = "utf-8-sig" if self.encoding == "utf-8" else self.encoding, self.location
        try:
            buffer_size = None if location.is_local else REMOTE_BUFFER
            stream = location.filesystem.open_input_stream(location.path, buffer_size=buffer_size)
            with io.TextIOWrapper(stream, encoding, newline="") as text:
                yield text
        except UnicodeError as error:
            raise ValueError(
                f"{location} is not {self.encoding} text ({error}). "
                "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
            ) from None
        except MisplacedQuote as line:
            raise ValueError(f"Line {line} of {location} has a misplaced or unclosed quote.") from None
        except (pa.ArrowException, csv.Error, OSError) as error:
            raise ValueError(f"Cannot read {location} as CSV: {error}") from error

    def _head(self, text: io.TextIOWrapper) -> list[str]:
        lines, size = [], 0
        for line in itertools.islice(text, HEAD_LINES):
            lines.append(line)
            if (size := size + len(line)) > HEAD_CHARACTERS and len(lines) > 10:
                break
        if any("\0" in line for line in lines):
            raise ValueError(
                f"{self.location} holds NUL bytes, as text does not. If it is UTF-16, pass --encoding utf-16."
            )
        if not any(line.strip(DELIMITERS + " \r\n") for line in lines):
            raise ValueError(f"{self.location} is empty.")
        return lines

    def _check_header(self, first_rows: list[list[str]]) -> None:
        place = f"Line {self.header_line} of {self.location}"
        if headers.looks_like_a_record(self.header, first_rows):
            if not headers.counts_up(self.header):
                raise ValueError(
                    f"{place} looks like data, so the file has no header: {self.delimiter.join(self.header)[:80]!r}. "
                    "Add a line of column names, or if it is one, give the columns names that are unlike their values."
                )
            warnings.warn(f"{place} is taken for the header, though it could be data.", stacklevel=2)
        if layout.starts_with_units(first_rows):
            raise ValueError(
                f"Line {self.header_line + 1} of {self.location} holds units or a second header. Remove that line."
            )

    @lazy
    def untyped(self) -> Mapping[str, str]:
        return dict.fromkeys(self.names, decimal_mark([self]))

    @lazy
    def proven_marks(self) -> set[str]:
        """The decimal marks that some number needs. Streaming makes a pass for this only if commas are likely."""
        if "_table" in vars(self):
            columns: Iterable[pa.Array] = map(whole, self._table.columns)
        elif self.delimiter == ";" or matches(self.first_marked, _WITH_COMMA).any():
            columns = (whole(column) for table, _ in self._tables() for column in table.columns)
        else:
            columns = [self.first_marked]
        proven: set[str] = set()
        for cells in columns:
            # Where commas part the columns, 1.234.567 is sooner a code than a sign of decimal commas.
            marks = {",", "."} if self.delimiter != "," or contains(cells, b",") else {"."}
            proven |= {mark for mark in marks - proven if decimal_evidence(cells, mark)}
        return proven

    def without_empty_records(self) -> DelimitedFile:
        if not self.keeps_empty_records:
            return self
        other = copy.copy(self)
        other.keeps_empty_records = False
        return other

    @property
    def n_rows(self) -> int:
        return self.read(self.names[:1]).num_rows

    @lazy
    def _lock(self) -> threading.Lock:
        return threading.Lock()

    @lazy
    def _table(self) -> pa.Table:
        empty = pa.Table.from_batches([], pa.schema([(name, TEXT) for name in self.stored]))
        return pa.concat_tables([empty, *self.stream(0, list(self.stored))])

    def read(self, columns: list[str]) -> pa.Table:
        with self._lock:
            return self._table.select(columns)

    def stream(self, rows: int, columns: list[str]) -> Iterator[pa.Table]:
        waiting: list[pa.Table] = []  # empty records, which count only if another record follows
        n_records = n_filled = 0
        for table, filled in self._tables():
            table = table.select([self.stored[name] for name in columns]).rename_columns(columns)
            if not self.keeps_empty_records:
                yield table if len(filled) == table.num_rows else table.take(from_numpy(filled))
            elif len(filled) or not self.ends_table:
                end = filled[-1] + 1 if self.ends_table else table.num_rows
                for ready in (*waiting, table[:end]):
                    n_records += ready.num_rows
                    yield ready
                waiting, n_filled = [table[end:]], n_filled + len(filled)
            else:
                waiting.append(table)
        if n_records > n_filled:
            warnings.warn(
                f"{self.location} has {n_records - n_filled:,} empty record(s) before the table's last row. "
                "Each keeps its place in the output, as a row in which every value is missing.",
                stacklevel=2,
            )

    def _tables(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Yield each block's records, and the positions of those that are not empty."""
        last_row, quoting = None, Quoting(self.delimiter)
        with self._text() as text:
            for _ in range(self.header_line):
                text.readline()
            for block in quoting.blocks(text, self.header_line + 1, self.escaped):
                table = self._parse(block, quoting)
                if layout.repeats_header(table, self.header):
                    raise ValueError(f"{self.location} repeats its header among the data. Remove the repeats.")
                filled = np.flatnonzero(~layout.empty_records(table))
                last_row = table.slice(filled[-1], 1) if len(filled) else last_row
                yield (table if len(self.header) > 1 else _with_nulls(table)), filled
        cells = [] if last_row is None else [(column[0].as_py() or "").strip() for column in last_row.columns]
        if cells and layout.is_total(cells, self.first_cells):
            raise ValueError(f"The last row of {self.location}, {cells[0]!r}, sums the others up. Remove that row.")

    def _parse(self, block: Block, quoting: Quoting) -> pa.Table:
        try:
            table = self._parse_with_arrow(block)
        except pa.ArrowInvalid:
            quoting.check(block)
            return self._parse_with_arrow(self._without_ragged_blanks(block))
        if table.num_rows < block.n_lines and '"' in block.text:
            quoting.check(block)
        return table

    def _parse_with_arrow(self, block: Block) -> pa.Table:
        """Arrow is handed no Python object: no callback, decoder or buffer.

        Its threads let go of their input after the call has returned. To release a Python object they would ask for
        the interpreter's lock, and if the program is ending by then, that aborts the process.
        """
        data = pa.BufferOutputStream()
        data.write(block.text.encode())
        names, is_wide = list(map(str, range(len(self.header)))), len(self.header) > 1
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=data.tell() + 1, column_names=names)
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter,
            escape_char="\\" if block.escaped else False,
            newlines_in_values=True,
            ignore_empty_lines=is_wide,
        )
        converting = pyarrow.csv.ConvertOptions(
            check_utf8=False,  # it was text a moment ago
            column_types=dict.fromkeys(names, TEXT),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=is_wide,
        )
        return pyarrow.csv.read_csv(pa.BufferReader(data.getvalue()), reading, parsing, converting)

    def _without_ragged_blanks(self, block: Block) -> Block:
        """Drop the lines of too few or too many empty cells, and raise for any other row of the wrong length."""
        lines, start = block.lines(), 0
        for row, end in block.rows(self.delimiter):
            if len(row) != len(self.header):
                if any(cell.strip() for cell in row):
                    raise ValueError(
                        f"Line {block.line + start} of {self.location} has {len(row)} fields, but the header on line "
                        f"{self.header_line} has {len(self.header)}: {self.delimiter.join(row)[:80]!r}"
                    )
                lines[start:end] = ["\n"] * (end - start)
            start = end
        return block._replace(text="".join(lines))


def decimal_mark(files: Sequence[DelimitedFile]) -> str:
    """Return the mark that the files' numbers prove, if they agree. What one file proves holds for all."""
    example = {min(file.proven_marks): file.location for file in files if len(file.proven_marks) == 1}
    if len(example) > 1:
        raise ValueError(f"{example[',']} has decimal commas, and {example['.']} decimal points. Save them alike.")
    proven, delimiters = {mark for file in files for mark in file.proven_marks}, {file.delimiter for file in files}
    if proven == {"."} or (proven == {","} and delimiters != {","}):
        return min(proven)
    return IN_DOUBT if ";" in delimiters and not proven else ""


def _with_nulls(table: pa.Table) -> pa.Table:
    """A lone "" is how writers spell a missing value in a table of one column."""
    column = whole(table[0])
    return pa.Table.from_arrays([blank_out(column, np.diff(pack_strings(column)[0]) == 0)], table.schema.names)


def _delimiter(lines: list[str], location: Location) -> str:
    if ".tsv" in PurePosixPath(location.path).suffixes:
        return "\t"
    lines = io.StringIO(skeleton("".join(lines), DELIMITERS), newline="").readlines()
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
            f"Cannot tell which of {candidates} separates the columns of {location}. Save it as TSV or parquet."
        )
    return dialect.delimiter or ","
