"""pandas' periods and intervals, which Arrow stores as bare integers and pairs with a note of their meaning."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from ordboost.frames.buffers import TEXT, from_numpy, plain_type, to_numpy
from ordboost.frames.raw import as_arrow, as_raw

_NAME, _SETTINGS = b"ARROW:extension:name", b"ARROW:extension:metadata"
_PERIOD, _INTERVAL = b"pandas.period", b"pandas.interval"


def pandas_extension(field: pa.Field) -> dict[str, Any] | None:
    """Return a period's `freq` or an interval's `closed`, or None for any other type."""
    kind = plain_type(field.type)
    if isinstance(kind, pa.ExtensionType):
        note = {_NAME: kind.extension_name.encode(), _SETTINGS: kind.__arrow_ext_serialize__()}
    else:  # until pandas has registered its types, the note is left on the field
        note = field.metadata or {}
    return json.loads(note[_SETTINGS]) if note.get(_NAME) in (_PERIOD, _INTERVAL) else None


def decode_extension(column: pa.ChunkedArray, settings: dict[str, Any]) -> pa.ChunkedArray:
    """Return the values that the same column has when it is read from a pandas frame."""
    return pa.chunked_array([_decoded(chunk, settings) for chunk in column.chunks or [pa.nulls(0, column.type)]])


def _decoded(array: pa.Array, settings: dict[str, Any]) -> pa.Array:
    import pandas as pd

    if isinstance(array, pa.DictionaryArray):
        return pa.DictionaryArray.from_arrays(array.indices, _decoded(array.dictionary, settings))
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    if "freq" in settings:
        periods = pd.PeriodIndex.from_ordinals(to_numpy(array, np.iinfo(np.int64).min), freq=settings["freq"])
        return as_arrow(as_raw(periods, "period"))
    # Each distinct interval is spelt once.
    left, right = (ends.to_pandas() for ends in array.flatten())
    codes, distinct = pd.factorize(pd.factorize(left)[0] * (len(array) + 1) + pd.factorize(right)[0])
    examples = np.empty(len(distinct), np.int64)
    examples[codes] = np.arange(len(array))
    intervals = pd.arrays.IntervalArray.from_arrays(left[examples], right[examples], settings["closed"])
    return as_arrow(as_raw(intervals, "interval")).cast(TEXT).take(from_numpy(codes))
