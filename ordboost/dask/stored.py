"""A stored table as a Dask DataFrame. The workers read it with the reader of a local fit."""

from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from ordboost.frames.buffers import converted, plain_type
from ordboost.frames.numbers import IN_DOUBT
from ordboost.frames.sources import TableSource
from ordboost.frames.stored import FileSource


def stored_frame(source: FileSource) -> dd.DataFrame:
    """A partition for each row group of a parquet file, and for each file of another format."""
    if {",", IN_DOUBT} & set(source.untyped.values()):  # a frame has no place for the file's decimal mark
        raise ValueError(
            f"{source.location} may have decimal commas, and on Dask a CSV file needs decimal points. "
            "Save it with commas between the columns, or as parquet."
        )
    pieces = source.pieces()
    meta = _as_pandas(TableSource(pa.Table.from_batches([], source.schema)).to_arrow(), None)
    if (labels := pieces[0].row_labels()) is not None:
        meta.index = labels[:0]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(_read_piece, pieces, meta=meta, label="ordboost-read", enforce_metadata=False)


def _read_piece(piece: FileSource, columns: list[str] | None = None) -> pd.DataFrame:
    """Dask passes `columns` where it needs only some."""
    wanted = piece.names if columns is None else list(columns)
    frame = _as_pandas(piece.to_arrow(wanted or piece.names[:1]), piece.row_labels())
    return frame if wanted else frame[[]]


def _as_pandas(table: pa.Table, labels: Any) -> pd.DataFrame:
    """Columns stay in Arrow, since NumPy's types would round long integers with gaps and wrap far dates."""
    columns = [converted(column, _sliceable(column.type)) for column in table.columns]
    frame = pa.Table.from_arrays(columns, table.schema.names).to_pandas(
        types_mapper=lambda kind: None if pa.types.is_floating(kind) else pd.ArrowDtype(kind)
    )
    if labels is not None:
        frame.index = labels
    return frame


def _sliceable(kind: pa.DataType) -> pa.DataType:
    """A type from which pandas can take rows after joining partitions."""
    return pa.dictionary(pa.int32(), plain_type(kind)) if pa.types.is_dictionary(kind) else plain_type(kind)
