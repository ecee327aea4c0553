"""A stored table as a Dask DataFrame. The workers read it with the reader of a local fit."""

from collections.abc import Mapping
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from ordboost.frames.buffers import converted, plain_type
from ordboost.frames.raw import UntypedText
from ordboost.frames.stored import FileSource


def stored_frame(source: FileSource) -> dd.DataFrame:
    """A partition for each row group of a parquet file, and for each file of another format."""
    pieces, kinds = source.pieces(), {name: UntypedText(mark) for name, mark in source.untyped.items()}
    meta = _as_pandas(source.no_rows(source.names), kinds, None)
    if (labels := pieces[0].row_labels()) is not None:
        meta.index = labels[:0]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(_read_piece, pieces, args=[kinds], meta=meta, label="ordboost-read", enforce_metadata=False)


def _read_piece(piece: FileSource, kinds: Mapping[str, UntypedText], columns: list[str] | None = None) -> pd.DataFrame:
    """Dask passes `columns` where it needs only some."""
    wanted = piece.names if columns is None else list(columns)
    frame = _as_pandas(piece.to_arrow(wanted or piece.names[:1]), kinds, piece.row_labels())
    return frame if wanted else frame[[]]


def _as_pandas(table: pa.Table, kinds: Mapping[str, UntypedText], labels: Any) -> pd.DataFrame:
    """Columns stay in Arrow, since NumPy's types would round long integers with gaps and wrap far dates."""
    names = table.schema.names
    columns = [
        converted(own, kinds.get(name) or _sliceable(own.type)) for name, own in zip(names, table.columns, strict=True)
    ]
    frame = pa.Table.from_arrays(columns, names).to_pandas(
        types_mapper=lambda kind: None if pa.types.is_floating(kind) else pd.ArrowDtype(kind)
    )
    if labels is not None:
        frame.index = labels
    return frame


def _sliceable(kind: pa.DataType) -> pa.DataType:
    """A type that pandas can pickle, and take rows from after joining partitions. Coded times are read as times."""
    plain = plain_type(kind)
    return (
        pa.dictionary(pa.int32(), plain) if pa.types.is_dictionary(kind) and not pa.types.is_temporal(plain) else plain
    )
