"""Read the columns that steer a fit: labels, numeric targets, weights, time order and groups."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames import times
from ordboost.frames.buffers import from_numpy, matches, nulls, select, to_numpy
from ordboost.frames.cells import Cells
from ordboost.frames.fields import Field, code_names
from ordboost.frames.levels import Index
from ordboost.frames.notation import date_order, long_codes, twin_fractions, with_number_notation
from ordboost.frames.numbers import PLAIN_NUMBER, Numbers, to_plain
from ordboost.frames.raw import Raw, SparseNumbers, Untyped, as_arrow, as_raw, take_rows


def _one_column(values: Any, name: str) -> Raw:
    if isinstance(values, SparseNumbers | Untyped):
        return values
    if values is None or isinstance(values, str) or np.isscalar(values):
        raise ValueError(f"{name} should be a 1d array with a value for each row, got {values!r}.")
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is a sparse matrix, but dense data is required.")
    is_nested = isinstance(values, list | tuple) and values and isinstance(values[0], list | tuple | np.ndarray)
    if is_nested or not isinstance(values, list | tuple | range | pa.Array | pa.ChunkedArray):
        shape = values.shape if hasattr(values, "shape") else np.asarray(values).shape
        if len(shape) == 2 and shape[1] == 1:
            values = values.iloc[:, 0] if hasattr(values, "iloc") else np.asarray(values)[:, 0]
        elif len(shape) != 1:
            raise ValueError(f"{name} should be a 1d array, got an array of shape {shape} instead.")
    return as_raw(values, name)


def _refuse_missing(missing: np.ndarray, name: str, role: str) -> None:
    if missing.any():
        raise ValueError(
            f"The {role} {name!r} is missing (NaN) in {missing.sum():,} of {len(missing):,} rows, "
            f"first in row {missing.argmax()} (counting from 0). Drop those rows or fill them in."
        )


def _refuse_values(offending: np.ndarray, values: np.ndarray, fault: str) -> None:
    if offending.any():
        raise ValueError(f"{fault}: {values[offending.argmax()]} in row {offending.argmax()} (counting from 0).")


def _finite(values: np.ndarray, name: str, role: str) -> np.ndarray:
    if not np.isfinite(values).all():
        _refuse_missing(np.isnan(values), name, role)
        _refuse_values(np.isinf(values), values, f"The {role} {name!r} contains infinity")
    return values


def _numbers(cells: Cells) -> Numbers:
    return cells.stored_numbers or with_number_notation(cells).numbers()


def _ranks(values: np.ndarray, dtype: type = np.int64) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values in order, and each row's place among them."""
    encoded = from_numpy(values + 0.0 if values.dtype.kind == "f" else values).dictionary_encode()  # -0.0 becomes 0.0
    distinct, places = np.unique(to_numpy(encoded.dictionary), return_inverse=True)
    return distinct, places.astype(dtype)[to_numpy(encoded.indices)]


def read_labels(values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes in the labels' own type, and an int32 index into them for each row."""
    raw = _one_column(values, name)
    if isinstance(raw, Untyped):
        raw = _typed_labels(Cells(name, raw))
    array = as_arrow(raw)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    cells = Cells(name, array)
    if cells.stored_numbers is not None:
        _refuse_missing(cells.stored_numbers.absent(), name, "target")
        return _ranks(_finite(cells.stored_numbers.values, name, "target"), np.int32)
    _refuse_missing(cells.spread(cells.counts == 0), name, "target")
    if cells.is_text and len(pc.unique(cells.names).drop_null()) < np.count_nonzero(cells.counts):
        return _merged_labels(cells, values)
    distinct = pc.unique(array)
    distinct = distinct.take(pc.sort_indices(distinct))
    codes = to_numpy(pc.index_in(array, value_set=distinct)).copy()
    if type(values) in (list, tuple) or isinstance(getattr(values, "dtype", None), np.dtype):
        examples = np.empty(len(distinct), np.int64)
        examples[codes] = np.arange(len(codes))
        given = np.asarray(values, getattr(values, "dtype", object)).reshape(-1)
        return given[examples], codes  # the very objects, whatever their type
    return np.array(distinct.to_pylist(), object), codes


def _merged_labels(cells: Cells, values: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where white space is all that tells labels apart, as with "yes" and "yes ", read them trimmed, as in a CSV."""
    classes = cells.distinct_names()
    dtype = values.dtype if isinstance(values, np.ndarray) and values.dtype.kind == "U" else object
    return np.array(classes.to_pylist(), dtype), cells.spread(Index(classes).find(cells.names))


def _typed_labels(cells: Cells) -> Raw:
    """Give labels from a CSV the type that they would have had in a typed file."""
    stated = select(to_plain(cells.strings, ",") if cells.decimal == "," else cells.strings, cells.stated)
    is_truth = matches(stated, "true|false").all()
    is_number = (matches(stated, PLAIN_NUMBER) & ~matches(stated, r"[+-]?0\d+")).all()
    if not len(stated) or not (is_truth or is_number) or long_codes(cells).any() or twin_fractions(cells).any():
        _refuse_missing(cells.spread(matches(cells.strings, "nan|#n/a|<na>")), cells.name, "target")
        return select(cells.strings, cells.index)
    numbers = _numbers(cells)
    _refuse_missing(numbers.absent(), cells.name, "target")
    if is_truth:
        return numbers.values.astype(bool)
    is_whole = numbers.values.dtype.kind == "f" and matches(stated, r"[+-]?\d{1,16}").all()
    return numbers.values.astype(np.int64) if is_whole else numbers.values


def read_numbers(values: Any, name: str, role: str = "target") -> np.ndarray:
    """Return finite float64 values, which may share memory with the input. `role` is the word for them in errors."""
    numbers = _numbers(Cells(name, _one_column(values, name)))
    return _finite(numbers.floats().astype(np.float64, copy=False), name, role)


def read_where_given(values: Any, name: str, read: Callable[[Any, str], np.ndarray]) -> np.ndarray:
    """Return what `read` makes of one of several targets, as float64 with NaN where it is missing."""
    raw = _one_column(values, name)
    cells = Cells(name, raw)
    missing = cells.spread(~cells.stated) if cells.stored_numbers is None else cells.stored_numbers.absent()
    if not missing.any():
        return read(values, name)
    filled = np.full(len(missing), np.nan)
    if not missing.all():
        filled[~missing] = read(take_rows(raw, np.flatnonzero(~missing)), name)
    return filled


def read_censored(times: np.ndarray, name: str, events: Any, event_name: str) -> np.ndarray:
    """Return the times, negated where the event column says that the event had not come by then."""
    _refuse_values(times <= 0, times, f"The loss 'aft' takes the log of the time {name!r}, which must be positive")
    flags = read_numbers(events, event_name, "event column")
    fault = f"The event column {event_name!r} must hold 1 for an event and 0 for a censored time, or booleans"
    _refuse_values((flags != 0) & (flags != 1), flags, fault)
    return np.where(flags, times, -times)


def offset_roles(offset_column: str | None, exposure_column: str | None) -> dict[str, str]:
    """Return those of the two columns that there are, each with its role."""
    named = [(offset_column, "offset column"), (exposure_column, "exposure column")]
    return {name: role for name, role in named if name is not None}


def read_offsets(values: Any, name: str, role: str) -> np.ndarray:
    """Return what an "offset column" or an "exposure column" adds to the raw scores: (rows, 1)."""
    numbers = read_numbers(values, name, role)
    if role == "exposure column":
        _refuse_values(numbers <= 0, numbers, f"The {role} {name!r} must be positive, and not a logarithm")
        numbers = np.log(numbers)
    return numbers[:, None]


def read_weights(values: Any, name: str, n_rows: int) -> np.ndarray:
    """Return a float64 weight for each row: finite, not negative and not all zero."""
    weights = read_numbers(np.full(n_rows, values) if isinstance(values, int | float) else values, name, "weight")
    if len(weights) != n_rows:
        raise ValueError(f"The weight {name!r} has {len(weights):,} values, but the data has {n_rows:,} rows.")
    _refuse_values(weights < 0, weights, f"Negative values in data passed as the weight {name!r}")
    if not weights.any():
        raise ValueError(f"The weight {name!r} is zero in every row: at least one weight must be non-zero.")
    return weights


def read_order(values: Any, name: str) -> np.ndarray:
    """Return dense int64 ranks of dates, durations or numbers. Equal values share a rank."""
    cells = Cells(name, _one_column(values, name))
    is_text = cells.stored_numbers is None and not pa.types.is_temporal(cells.type)
    if times.is_length(cells.type) or (is_text and matches(cells.strings, times.DURATION_LIKE).any()):
        moments = cells.moments("duration")
    elif times.is_instant(cells.type) or (is_text and matches(cells.strings, times.DATE_LIKE).any()):
        moments = cells.moments(date_order(cells))
    else:
        numbers = _numbers(cells)
        _refuse_missing(numbers.absent(), name, "time column")
        return _ranks(numbers.values)[1]
    _refuse_missing(moments.missing, name, "time column")
    ranks = _ranks(moments.seconds)[1]
    return _ranks(ranks * 10**9 + moments.nanos)[1] if moments.nanos.any() else ranks


def read_groups(values: Any, name: str) -> np.ndarray:
    """Return an int64 code from 0 for each row's group. The codes do not depend on dtype or row order."""
    cells = Cells(name, _one_column(values, name))
    _refuse_missing(cells.spread(nulls(cells.names)), name, "group column")
    return code_names(Field.of_levels(0, "level", cells.distinct_names()), cells).astype(np.int64) - 1
