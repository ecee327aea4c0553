"""Tell the rows of a spreadsheet that are not data: titles, units, totals and repeated headers."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import from_strings, nulls, to_numpy, whole
from ordboost.frames.numbers import MISSING_MARKERS, tidy

_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
NO_VALUE = re.compile(f"|{MISSING_MARKERS}", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
MIN_ROWS = 10  # that it takes to call one row unlike the others


def header_row(rows: Sequence[list[str]]) -> int:
    """Return the first row that fills more than half of the columns: titles and notes above it fill fewer."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = float(np.median([count for count in filled if count] or [0]))
    for number, row in enumerate(rows):
        has_row_labels = len(row) == 2 and not row[0]
        is_set_apart = filled[number] < usual and filled[number + 1 : number + 2] == [0] and not has_row_labels
        if filled[number] and filled[number] + has_row_labels > usual / 2 and not is_set_apart:
            return number
    return 0


def starts_with_units(rows: Sequence[list[str]]) -> bool:
    """Tell whether the first row has words and no numbers where all the other rows have numbers."""
    rest = [row for row in rows[1:100] if len(row) == len(rows[0]) and any(row)]
    if len(rest) < MIN_ROWS or any(map(_NUMBER.fullmatch, rows[0])):
        return False
    columns = [[cell for cell in column if cell] for column in zip(*rest, strict=True)]
    above_numbers = [
        top for top, cells in zip(rows[0], columns, strict=True) if cells and all(map(_NUMBER.fullmatch, cells))
    ]
    return sum(map(bool, above_numbers)) >= 2 and not all(map(NO_VALUE.fullmatch, above_numbers))


def is_total(last_row: list[str], first_cells: Sequence[str]) -> bool:
    """Tell whether the last row is a sum of the others, and not a row of a category called "Total"."""
    labels = first_cells[:-1]  # in a short file, that is the last row itself
    if len(labels) < MIN_ROWS or not _TOTAL.fullmatch(last_row[0]) or last_row[0] in labels:
        return False
    return all(not cell or any(map(str.isdigit, cell)) for cell in last_row[1:])


def repeats_header(table: pa.Table, header: list[str]) -> bool:
    if len(header) < 2:
        return False
    repeated = np.ones(table.num_rows, bool)
    for column, name in zip(reversed(table.columns), reversed(header), strict=True):
        if name:
            repeated &= to_numpy(pc.equal(whole(column), from_strings([name])[0]), False)
            if not repeated.any():
                return False
    return True


def empty_records(table: pa.Table) -> np.ndarray:
    """Tell which rows have nothing in them. A cell of no length, unlike a null one, was written on purpose."""
    empty = np.ones(table.num_rows, bool)
    for column in map(whole, table.columns):
        empty &= nulls(tidy(column)) & (to_numpy(pc.binary_length(column), 1) > 0)
        if not empty.any():
            break
    return empty
