"""A worker's partitions as one table, and the bounded sample of it that the schema and the pilot see."""

import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames import Source
from ordboost.frames.buffers import matches, to_numpy
from ordboost.frames.cells import Cells
from ordboost.frames.numbers import PLAIN_NUMBER
from ordboost.frames.raw import Raw, as_arrow, as_raw
from ordboost.frames.sources import PandasSource

SAMPLE_ROWS = 100_000  # of all shards together, drawn at random
WITNESS_ROWS = 20_000  # of all shards together, that hold something which a random sample missed
_FEW_VALUES = 256
_WITNESSES_A_COLUMN = 32


class Partitions(Source):
    """Frames with the same columns, joined only a column at a time."""

    def __init__(self, frames: Sequence[pd.DataFrame], meta: pd.DataFrame) -> None:
        for frame in frames:
            if len(frame) and not frame.columns.equals(meta.columns):
                raise ValueError(f"A partition has the columns {list(frame)}, but its frame has {list(meta)}.")
        self.frames, self.meta = [frame for frame in frames if len(frame)] or [meta], meta
        self.pieces = list(map(PandasSource, self.frames))
        self.names, self.named = self.pieces[0].names, self.pieces[0].named
        self._lock = threading.Lock()

    @property
    def n_rows(self) -> int:
        return sum(map(len, self.frames))

    def _column(self, position: int) -> Raw:
        with self._lock:  # pandas builds its look-up tables lazily, and not safely
            pieces = [frame.iloc[:, position] for frame in self.frames]
        coded = [piece.cat.categories.dtype for piece in pieces if isinstance(piece.dtype, pd.CategoricalDtype)]
        if len(coded) == len(pieces) and len(set(coded)) == 1:  # concat would spell out every row
            return as_raw(pd.api.types.union_categoricals(pieces, ignore_order=True), self.names[position])
        return as_raw(pd.concat(pieces, ignore_index=True), self.names[position])

    def frame_of(self, rows: np.ndarray) -> pd.DataFrame:
        """A copy of the rows at these increasing positions."""
        starts = np.cumsum([0, *map(len, self.frames)])
        each = np.split(rows, rows.searchsorted(starts[1:-1]))
        return joined([frame.take(own - start) for frame, own, start in zip(self.frames, each, starts, strict=False)])


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Empty frames are left out, since their types may be a guess."""
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def draw_sample(
    source: Partitions, n_all: int, needed: Callable[[], np.ndarray], rng: np.random.Generator
) -> pd.DataFrame:
    """This shard's share of the sample, given the number of rows on all shards. It includes the `needed` rows."""
    n_rows = source.n_rows
    if n_all <= SAMPLE_ROWS:
        return source.frame_of(np.arange(n_rows))
    drawn = np.sort(rng.choice(n_rows, n_rows * SAMPLE_ROWS // n_all, replace=False))
    sample = source.frame_of(drawn)
    seen = PandasSource(sample)
    found = [rows for name in source.names for rows in _witnesses(source, name, as_arrow(seen.column(name)), drawn)]
    # Every column gets its first witness before any gets a second.
    turns = np.concatenate([[], *(np.arange(len(rows)) for rows in found)])
    witnesses = np.concatenate([drawn[:0], *found])[np.argsort(turns, kind="stable")]
    witnesses = pd.unique(witnesses)[: -(-n_rows * WITNESS_ROWS // n_all)]
    return joined([sample, source.frame_of(np.setdiff1d(np.append(witnesses, needed()), drawn))])


def _witnesses(source: Source, name: str, seen: pa.Array, drawn: np.ndarray) -> Iterator[np.ndarray]:
    """Rows that could change how a column is read: a coarse column's rare values, and words among numbers or dates."""
    if pa.types.is_nested(seen.type):
        return
    if len(pc.unique(seen[: 8 * _FEW_VALUES])) <= _FEW_VALUES and len(pc.unique(seen)) <= _FEW_VALUES:
        column = as_arrow(source.column(name))
        if not (pa.types.is_null(column.type) or pa.types.is_nested(column.type)):
            values = column.indices if pa.types.is_dictionary(column.type) else column
            unseen = np.flatnonzero(to_numpy(pc.index_in(values, value_set=pc.unique(values.take(drawn))), -1) < 0)
            yield _one_of_each(unseen, to_numpy(values.take(unseen).dictionary_encode().indices, -1))
    elif Cells(name, seen).is_text:
        usual = [form for form in (PLAIN_NUMBER, r".*\d.*") if matches(seen.drop_null(), form).mean() > 0.99]
        if usual:
            cells = Cells(name, source.column(name))
            odd = np.flatnonzero(cells.spread(cells.stated & ~matches(cells.strings, usual[0])))
            yield _one_of_each(odd, cells.index[odd])


def _one_of_each(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    return rows[np.unique(values, return_index=True)[1][:_WITNESSES_A_COLUMN]]
