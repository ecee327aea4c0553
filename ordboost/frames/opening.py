"""Choose the source for whatever the user passed as a table."""

import os
import sys
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import pyarrow as pa

from ordboost.frames.delta import is_delta_table, open_delta_table
from ordboost.frames.folders import open_folder
from ordboost.frames.formats import open_file
from ordboost.frames.raw import as_arrow, as_raw
from ordboost.frames.sources import ArraySource, PandasSource, Source, SparseSource, TableSource
from ordboost.frames.stored import FileSource, reading
from ordboost.frames.versioned import refuse_versioned_table
from ordboost.limits import check_columns, check_rows
from ordboost.locations import PathOrAddress, locate


def open_source(data: Any, *, encoding: str = "utf-8") -> Source:
    """Wrap a frame, an array, an Arrow stream, a path or an address. `encoding` is that of a CSV or TSV file."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        return open_path(data, encoding)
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
        return TableSource(_read_stream(data))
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


def _read_stream(data: Any) -> pa.Table:
    table = pa.RecordBatchReader.from_stream(data).read_all()
    if not table.num_rows and not isinstance(data, Sized):  # what knows its length can be read any number of times
        raise ValueError(
            "The Arrow stream has no rows: it is empty, or was already consumed. "
            "A stream can be read only once, so pass a new one, or the table from its read_all()."
        )
    return table


def open_path(path: PathOrAddress, encoding: str = "utf-8") -> FileSource:
    """Open a file, a folder of files or a Delta table, here or at an address."""
    location = locate(path)
    with reading(location):
        location = location.examined()
    if location.is_file:
        return open_file(location, encoding)
    if not location.is_folder:
        if not location.exists():
            raise FileNotFoundError(f"There is no file or folder {location}.")
        raise ValueError(f"{location} is a pipe or a device. Save the data to a file first: it is read more than once.")
    with reading(location):
        if is_delta_table(location):
            return open_delta_table(location)
        listed = location.files()
    refuse_versioned_table(location, listed)
    return open_folder(location, listed, encoding)


def _from_columns(columns: Mapping[Any, Any]) -> Source:
    for name, values in columns.items():
        if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
            raise TypeError(f"Column {name!r} is the single value {values!r}. Wrap a record in a list to make a table.")
    arrays = [as_arrow(as_raw(_by_rows(values), str(name))) for name, values in columns.items()]
    return TableSource(pa.Table.from_arrays(arrays, names=list(map(str, columns))))


def _by_rows(column: Any) -> Any:
    """A matrix is a column of vectors."""
    return list(column) if isinstance(column, np.ndarray) and column.ndim == 2 else column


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
