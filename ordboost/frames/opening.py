"""Choose the source for whatever the user passed as a table."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ordboost.frames.delimited import DelimitedFile
from ordboost.frames.raw import as_arrow, as_raw
from ordboost.frames.sources import ArraySource, PandasSource, Source, SparseSource, TableSource
from ordboost.frames.stored import FEATHER_MAGIC, PARQUET_MAGIC, FeatherFile, Folder, ParquetFile, magic_of
from ordboost.limits import check_columns, check_rows


def open_source(data: Any, *, encoding: str = "utf-8") -> Source:
    """Wrap a frame, an array, an Arrow stream or a path. `encoding` is that of a CSV or TSV file."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        return _open_path(Path(data).expanduser(), encoding)
    # Data can only be of a library's type if that library has been imported.
    pandas, sparse, polars = map(sys.modules.get, ("pandas", "scipy.sparse", "polars"))
    if pandas and isinstance(data, pandas.DataFrame):
        return PandasSource(data)
    if sparse and sparse.issparse(data):
        return SparseSource(_checked_matrix(data))
    if polars and isinstance(data, polars.LazyFrame):
        data = data.collect()
    if isinstance(data, pa.Table):
        return TableSource(data)
    if hasattr(data, "__arrow_c_stream__") and not _is_one_column(data):
        return TableSource(pa.RecordBatchReader.from_stream(data).read_all())
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return _from_columns({name: [row.get(name) for row in data] for name in names})
    if isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1:
        return _from_columns({name: data[name] for name in data.dtype.names})
    return ArraySource(_checked_matrix(_as_array(data)))


def _is_one_column(data: Any) -> bool:
    return isinstance(data, pa.ChunkedArray) or type(data).__name__ == "Series"


def _open_path(path: Path, encoding: str) -> Source:
    if path.is_dir():
        return Folder(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    if not path.is_file():
        raise ValueError(f"{path} is a pipe or a device. Save the data to a file first: it is read more than once.")
    magic, suffix = magic_of(path), path.suffix.lower()
    if suffix not in (".csv", ".tsv"):
        if magic == PARQUET_MAGIC or suffix in (".parquet", ".pq"):
            return ParquetFile(path)
        if magic == FEATHER_MAGIC or suffix in (".feather", ".arrow"):
            return FeatherFile(path)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0") or suffix in (".json", ".jsonl"):
        raise ValueError(f"Cannot read {path}: save it as parquet, Feather, CSV or TSV.")
    return DelimitedFile(path, encoding)


def _from_columns(columns: Mapping[Any, Any]) -> Source:
    for name, values in columns.items():
        if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
            raise TypeError(f"Column {name!r} is the single value {values!r}. Wrap a record in a list to make a table.")
    arrays = [as_arrow(as_raw(values, str(name))) for name, values in columns.items()]
    return TableSource(pa.Table.from_arrays(arrays, names=list(map(str, columns))))


def _as_array(data: Any) -> np.ndarray:
    if isinstance(data, np.ma.MaskedArray):
        return data
    if hasattr(data, "__array__"):
        return np.asarray(data)
    if not isinstance(data, list | tuple):
        raise TypeError(
            f"Expected a table (a data frame, an array, an Arrow stream or a path), got {type(data).__name__}."
        )
    if len({len(row) for row in data if isinstance(row, list | tuple | np.ndarray)}) > 1:
        raise ValueError("The rows of the data differ in length.")
    return np.array(data, dtype=object)  # each column then finds its own type


def _checked_matrix(matrix: Any) -> Any:
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected a 2D array, got a {matrix.ndim}D array. Reshape your data with reshape(-1, 1) if it has "
            "a single feature, or with reshape(1, -1) if it is a single row."
        )
    check_columns(matrix.shape[1])
    return matrix


def check_not_empty(n_rows: int, n_features: int) -> None:
    """Refuse to fit on nothing, in scikit-learn's words, or on more than the limits allow."""
    check_rows(n_rows)
    check_columns(n_features)
    for count, noun in ((n_rows, "sample"), (n_features, "feature")):
        if not count:
            raise ValueError(
                f"Found data with 0 {noun}(s) (shape=({n_rows}, {n_features})) while a minimum of 1 is required."
            )
