"""Write a row of results for each row of a table, in memory that does not grow with the table."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ordboost.frames import Source, TableWriter, from_numpy, from_strings
from ordboost.frames.buffers import blank_out
from ordboost.frames.raw import as_arrow, as_raw
from ordboost.model.model import Model

MAX_BATCH_ROWS = 1 << 17
_BATCH_CELLS = 1 << 23

Columns = Mapping[str, np.ndarray | pa.Array]


def write_by_batch(
    model: Model,
    source: Source,
    output: Path,
    keep: Sequence[str],
    compute: Callable[[Source], Columns],
    width: int = 0,
) -> int:
    """Write the `keep` columns, then those that `compute` makes of each batch. Return the number of rows.

    `width` is the number of columns that `compute` makes, where they are many more than the model's outputs.
    """
    n_rows = 0
    with TableWriter(output) as writer:
        for batch in batches_for(model, source, keep, width):
            writer.write(result_table(batch, keep, compute(batch)))
            n_rows += batch.n_rows
        if not n_rows:
            writer.write(result_table(source, keep, compute(source)))
    return n_rows


def batches_for(model: Model, source: Source, keep: Sequence[str] = (), width: int = 0) -> Iterator[Source]:
    """Batches that hold the columns which the model needs, and the `keep` columns."""
    needed = [*model.schema.needed_columns(source), *keep, *map(source.spelling_of, model.offset_columns)]
    batch_rows = min(MAX_BATCH_ROWS, max(1024, _BATCH_CELLS // (len(needed) + len(model.bias) + width)))
    return _counted(source.batches(batch_rows, needed))


def result_table(source: Source, keep: Sequence[str], columns: Columns, blank: np.ndarray | None = None) -> pa.Table:
    """The `keep` columns, then `columns`, which are left empty in the `blank` rows."""
    if clashes := [name for name in keep if name in columns]:
        raise ValueError(f"Cannot keep the column {clashes[0]!r}: the output has a column of that name.")
    kept = source.to_arrow(keep) if keep else pa.Table.from_arrays([], names=[])
    results = [
        _to_arrow(values) if blank is None else blank_out(_to_arrow(values), blank) for values in columns.values()
    ]
    return pa.Table.from_arrays([*kept.columns, *results], [*kept.column_names, *columns])


def _to_arrow(values: np.ndarray | pa.Array) -> pa.Array:
    """Numbers and text go round pyarrow's converter, which imports pandas."""
    if isinstance(values, pa.Array):
        return values
    if values.dtype.kind in "biuf":
        return from_numpy(values)
    if not len(values) or isinstance(values[0], str):
        return from_strings(values.tolist())
    return as_arrow(as_raw(values, "prediction"))


def _counted(batches: Iterable[Source]) -> Iterator[Source]:
    """On a terminal, count the rows once the job has taken a second."""
    if not sys.stderr.isatty():
        yield from batches
        return
    from tqdm import tqdm

    with tqdm(unit=" rows", unit_scale=True, delay=1, leave=False) as counter:
        for batch in batches:
            yield batch
            counter.update(batch.n_rows)
