"""Bring a column from any container to one of a few raw forms, without judging what it holds."""

import datetime as dt
import itertools
import re
import reprlib
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import TEXT, from_numpy, nulls, select, to_numpy, whole
from ordboost.frames.numbers import TRAILING_ZEROS
from ordboost.limits import check_fields

_TRUTHS = {bool, np.bool_}
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_ARROW_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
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


# A NumPy array here holds booleans, integers, float32 or float64. Everything else is Arrow, and lists are large.
type Raw = np.ndarray | pa.Array | SparseNumbers | Untyped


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


def is_list(raw: Raw) -> bool:
    return isinstance(raw, pa.LargeListArray)


def list_array(lengths: np.ndarray, items: pa.Array, missing: np.ndarray | None = None) -> pa.Array:
    starts = from_numpy(np.append(0, np.cumsum(lengths, dtype=np.int64)))
    return pa.LargeListArray.from_arrays(starts, items, mask=None if missing is None else from_numpy(missing))


def refuse_nested(name: str, cell: Any) -> NoReturn:
    raise TypeError(
        f"Column {name!r} holds the nested cell {reprlib.repr(cell)}, but each argument must be a string, a number, "
        "a boolean or a date. Only a feature that is flat lists throughout, or structs, may be nested."
    )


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
    if isinstance(kind, pa.FixedShapeTensorType):
        return _from_arrow(whole(values).storage, name)
    if isinstance(kind, _ARROW_LISTS) and not isinstance(kind, pa.MapType):
        lengths, items = whole(pc.list_value_length(values)), _from_arrow(pc.list_flatten(values), name)
        return list_array(to_numpy(lengths, 0), items, nulls(lengths))
    if pa.types.is_struct(kind):
        fields = [_from_arrow(field, name) for field in values.flatten()]
        return _struct_array(dict(zip(kind.names, fields, strict=True)), len(values))
    if pa.types.is_nested(kind) and not pa.types.is_run_end_encoded(kind):
        return whole(values)  # refused when it is read, which a struct's other fields need not be
    return _spell_objects(values.to_pylist(), name)


def _struct_array(fields: Mapping[str, Raw], n_rows: int) -> pa.Array:
    """A missing struct is one whose fields are all missing."""
    arrays = list(map(as_arrow, fields.values()))
    return pa.StructArray.from_arrays(arrays, list(fields)) if arrays else pa.nulls(n_rows)


def _from_nested(cells: np.ndarray, name: str) -> pa.Array:
    """Items and fields are converted as any other cells are."""
    is_filled = np.fromiter((isinstance(cell, (*_LISTS, Mapping)) for cell in cells), bool, len(cells))
    filled = cells[is_filled]
    if not all(map(is_missing, cells[~is_filled])):
        return _spell_objects(cells, name)
    if all(isinstance(cell, Mapping) for cell in filled):
        keys = dict.fromkeys(itertools.chain.from_iterable(filled))
        check_fields(name, len(keys))
        records: list[Any] = [cell if is_record else {} for cell, is_record in zip(cells, is_filled, strict=True)]
        return _struct_array({str(key): as_raw([own.get(key) for own in records], name) for key in keys}, len(cells))
    if any(isinstance(cell, Mapping) or getattr(cell, "ndim", 1) != 1 for cell in filled):
        return _spell_objects(cells, name)
    lengths = np.zeros(len(cells), np.int64)
    lengths[is_filled] = list(map(len, filled))
    is_typed = all(type(cell) is np.ndarray and cell.dtype == filled[0].dtype for cell in filled)
    items = np.concatenate(list(filled)) if is_typed else np.fromiter(itertools.chain.from_iterable(filled), object)
    return list_array(lengths, as_arrow(_from_ndarray(items, name)), ~is_filled)


def _from_objects(cells: np.ndarray, name: str) -> pa.Array:
    """Leave to Arrow only what it converts faithfully, and alike whichever cell comes first."""
    with suppress(pa.ArrowException, UnicodeError, OverflowError):  # most columns are text or floats, which is quick
        if not len(cells) or type(cells[0]) is not float or cells[0] != cells[0]:
            return pa.array(cells, TEXT, from_pandas=True)
        array = pa.array(cells, pa.float64(), from_pandas=True)
        if _TRUTHS.isdisjoint(map(type, cells[np.isin(to_numpy(array), (0, 1))])):
            return array
    types = set(map(type, cells))
    if any(issubclass(own, (*_LISTS, Mapping)) for own in types):
        return _from_nested(cells, name)
    # Arrow crashes on NumPy's times beside NumPy's numbers, even inside a nested cell.
    if any(issubclass(own, np.datetime64 | np.timedelta64 | Collection) for own in types):
        return _spell_objects(cells, name)
    try:
        array = pa.array(cells, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError, ValueError:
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


def is_missing(cell: Any) -> bool:
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, float | np.floating | Decimal | np.datetime64 | np.timedelta64) and bool(cell != cell)


def _spell(cell: Any, name: str) -> str | None:
    if is_missing(cell):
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
        refuse_nested(name, cell)
    if isinstance(cell, np.timedelta64):
        cell = cell.astype("m8[us]").item()
    if isinstance(cell, np.datetime64):
        cell = cell.astype(np.promote_types(cell.dtype, "M8[s]"))
    return str(cell.isoformat() if isinstance(cell, dt.date) else cell)
