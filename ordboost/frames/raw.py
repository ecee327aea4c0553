"""Bring a column from any container to one of a few raw forms, without judging what it holds."""

from __future__ import annotations

import datetime as dt
import re
import reprlib
import sys
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from ordboost.frames.buffers import TEXT, from_numpy, select, to_numpy, whole
from ordboost.frames.numbers import TRAILING_ZEROS

_TRUTHS = {bool, np.bool_}
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class SparseNumbers(NamedTuple):
    """A column that is zero except at `rows`, which ascend."""

    rows: np.ndarray
    values: np.ndarray
    n_rows: int

    def dense(self) -> np.ndarray:
        column = np.zeros(self.n_rows, self.values.dtype)
        column[self.rows] = self.values
        return column


class Untyped(NamedTuple):
    """Text from a format that has no types, with the decimal mark that its file uses ("" if unknown)."""

    strings: pa.Array
    decimal: str = ""


class UntypedText(pa.ExtensionType):
    """The Arrow type under which `Untyped` text passes through a data frame."""

    def __init__(self, decimal: str) -> None:
        self.decimal = decimal
        super().__init__(TEXT, "ordboost.untyped")

    def __arrow_ext_serialize__(self) -> bytes:
        return self.decimal.encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, serialized: bytes) -> UntypedText:
        return cls(serialized.decode())

    def __hash__(self) -> int:
        return hash(self.decimal)


# A NumPy array here holds booleans, integers, float32 or float64. Everything else is Arrow.
Raw: TypeAlias = "np.ndarray | pa.Array | SparseNumbers | Untyped"


def as_raw(values: Any, name: str) -> Raw:
    """Convert a one-dimensional array-like, without a copy where its memory can be used as it is."""
    if isinstance(values, np.ndarray):
        return _from_ndarray(values, name)
    if isinstance(values, (SparseNumbers, Untyped)):
        return values
    if isinstance(values, (pa.Array, pa.ChunkedArray)):
        return _from_arrow(values, name)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(values, (pandas.Series, pandas.Index)):
        return _from_pandas(values.values if isinstance(values.dtype, np.dtype) else values.array, name, pandas)
    if pandas and isinstance(values, pandas.api.extensions.ExtensionArray):
        return _from_pandas(values, name, pandas)
    if hasattr(values, "__arrow_c_stream__"):
        return _from_arrow(pa.chunked_array(values), name)
    if hasattr(values, "__array__"):
        return _from_ndarray(np.asarray(values), name)
    return _from_objects(np.fromiter(values, object), name)


def take_rows(raw: Raw, rows: np.ndarray) -> Raw:
    if isinstance(raw, Untyped):
        return raw._replace(strings=select(raw.strings, rows))
    if isinstance(raw, SparseNumbers):
        return raw.dense()[rows]
    return raw[rows] if isinstance(raw, np.ndarray) else select(raw, rows)


def as_arrow(raw: Raw) -> pa.Array:
    if isinstance(raw, Untyped):
        return raw.strings
    if isinstance(raw, SparseNumbers):
        raw = raw.dense()
    if isinstance(raw, np.ndarray):
        return from_numpy(raw, np.isnan(raw) if raw.dtype.kind == "f" else None)
    return raw


def _from_ndarray(values: np.ndarray, name: str) -> Raw:
    if isinstance(values, np.ma.MaskedArray):
        return _from_objects(np.where(np.ma.getmaskarray(values), np.array(None), values.data.astype(object)), name)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    kind = values.dtype.kind
    if kind == "f" and values.itemsize not in (4, 8):
        return values.astype(np.float64)
    if kind in "biuf":
        return values
    if kind in "Mm":
        fine = np.datetime_data(values.dtype)[0] in ("s", "ms", "us", "ns")
        return pa.array(values if fine else values.astype(f"{kind}8[s]"), from_pandas=True)
    return _from_objects(values.astype(object, copy=False), name)


def _from_pandas(values: Any, name: str, pandas: Any) -> Raw:
    if hasattr(values, "__arrow_array__") and not isinstance(
        values, pandas.arrays.IntervalArray | pandas.arrays.PeriodArray
    ):
        return _from_arrow(values.__arrow_array__(), name)
    dtype = values.dtype
    if isinstance(dtype, np.dtype | pandas.SparseDtype | pandas.IntervalDtype):
        return _from_ndarray(np.asarray(values), name)
    if isinstance(dtype, pandas.PeriodDtype):
        return _from_ndarray(np.asarray(values.to_timestamp()), name)
    if isinstance(dtype, pandas.CategoricalDtype):
        if not len(dtype.categories):
            return pa.nulls(len(values))
        categories, codes = as_arrow(as_raw(dtype.categories, name)), values.codes
        return pa.DictionaryArray.from_arrays(from_numpy(codes, codes < 0), categories, safe=False)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return pa.array(values)
    return _from_ndarray(np.asarray(values), name)


def _from_arrow(values: pa.Array | pa.ChunkedArray, name: str) -> pa.Array | Untyped:
    kind = values.type
    if isinstance(kind, UntypedText):
        return Untyped(whole(values.cast(TEXT)), kind.decimal)
    if kind == TEXT or pa.types.is_primitive(kind):
        return whole(values.cast(pa.float64()) if pa.types.is_float16(kind) else values)
    if pa.types.is_dictionary(kind):
        if pa.types.is_string_view(kind.value_type):
            values = values.cast(pa.dictionary(pa.int32(), TEXT))
        array = whole(values)
        return pa.DictionaryArray.from_arrays(array.indices, _from_arrow(array.dictionary, name), safe=False)
    if pa.types.is_string_view(kind):
        return whole(values.cast(TEXT))
    if pa.types.is_string(kind) or pa.types.is_decimal(kind):
        return whole(values)
    if pa.types.is_nested(kind) and not pa.types.is_run_end_encoded(kind):
        values = values.drop_null()[:1] if values.null_count < len(values) else values  # one cell shows the fault
    return _spell_objects(values.to_pylist(), name)


def _from_objects(cells: np.ndarray, name: str) -> pa.Array:
    """Leave to Arrow only what it converts faithfully, and alike whichever cell comes first."""
    with suppress(pa.ArrowException, UnicodeError, OverflowError):  # most columns are text or floats, which is quick
        if not len(cells) or type(cells[0]) is not float or cells[0] != cells[0]:
            return pa.array(cells, TEXT, from_pandas=True)
        array = pa.array(cells, pa.float64(), from_pandas=True)
        if _TRUTHS.isdisjoint(map(type, cells[np.isin(to_numpy(array), (0, 1))])):
            return array
    types = set(map(type, cells))
    # Arrow crashes on NumPy's times beside NumPy's numbers, even inside a nested cell.
    if any(issubclass(own, np.datetime64 | np.timedelta64 | Collection) for own in types):
        return _spell_objects(cells, name)
    try:
        array = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return _spell_objects(cells, name)
    kind = array.type
    if pa.types.is_temporal(kind):
        # It would cut times off after a date, take numbers for instants, and give all times the first one's zone.
        present = cells[np.asarray(array.is_valid())]
        is_faithful = len(set(map(type, present))) <= 1 and (not pa.types.is_timestamp(kind) or _share_a_zone(present))
    elif pa.types.is_floating(kind):
        is_faithful = _TRUTHS.isdisjoint(types)
    else:
        is_faithful = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
    return _from_arrow(array, name) if is_faithful else _spell_objects(cells, name)


def _share_a_zone(moments: np.ndarray) -> bool:
    zones = list(map(attrgetter("tzinfo"), moments))  # dateutil's cannot be hashed, and pytz has one for each offset
    return len(set(map(str, dict(zip(map(id, zones), zones, strict=True)).values()))) <= 1


def _spell_objects(cells: Collection[Any], name: str) -> pa.Array:
    """Write cells of mixed or unusual types as text, which is typed again like any other text."""
    try:
        return pa.array([cell if type(cell) is str else _spell(cell, name) for cell in cells], TEXT)
    except UnicodeEncodeError as error:
        raise ValueError(f"Column {name!r} holds {reprlib.repr(error.object)}, which is not valid Unicode.") from None


def _spell(cell: Any, name: str) -> str | None:
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, float | np.floating | Decimal | np.datetime64 | np.timedelta64) and cell != cell:
        return None
    if isinstance(cell, float | np.floating | Decimal):
        text = re.sub(TRAILING_ZEROS, r"\1\2", str(cell))  # so that 1.0 meets 1
        return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text  # beside decimal commas, 9.971 would be 9971
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, complex | np.complexfloating):
        raise ValueError(f"Complex data not supported: column {name!r} holds {cell!r}.")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, Collection) and not isinstance(cell, str):
        raise TypeError(
            f"Column {name!r} holds the nested cell {reprlib.repr(cell)}, but each argument must be a string, "
            "a number, a boolean or a date. Flatten the column or leave it out."
        )
    if isinstance(cell, np.timedelta64):
        cell = cell.astype("m8[us]").item()
    if isinstance(cell, np.datetime64):
        cell = cell.astype(np.promote_types(cell.dtype, "M8[s]"))
    return str(cell.isoformat() if isinstance(cell, dt.date) else cell)
