"""Move arrays between Arrow and NumPy through their buffers.

pyarrow's own converters import pandas, which would double the start-up time of a prediction from a file.
"""

import re
from collections.abc import Iterable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
_DTYPES = {pa.from_numpy_dtype(np.dtype(code)).id: np.dtype(code) for code in "bhiqBHIQfd"}


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the values as one contiguous array."""
    if isinstance(array, pa.Array):
        return array
    if array.num_chunks <= 1:
        return array.chunk(0) if array.num_chunks else pa.nulls(0, array.type)
    if pa.types.is_dictionary(array.type):  # together, the chunks may have more levels than their indices can count
        array = array.cast(pa.dictionary(pa.int32(), plain_type(array.type)))
    return (array.cast(TEXT) if pa.types.is_string(array.type) else array).combine_chunks()


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of the values, whichever way they are laid out."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if pa.types.is_string(kind) or pa.types.is_string_view(kind):
        return TEXT
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind


def converted(array: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """Cast, also where Arrow has no direct way."""
    if array.type == kind:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if pa.types.is_dictionary(array.type) and not pa.types.is_dictionary(kind):
        array = array.cast(pa.dictionary(pa.int32(), plain_type(array.type)))  # views cannot be looked up
    return array.cast(kind)


def to_numpy(array: pa.Array, null: float | None = None) -> np.ndarray:
    """Return numbers or booleans, with `null` in the null cells; those are arbitrary if it is not given."""
    if pa.types.is_boolean(array.type):
        values = _bits(array, 1)
    else:
        dtype = _DTYPES.get(array.type.id) or np.dtype(f"i{array.type.byte_width}")  # dates and times count ticks
        values = np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)
    if null is None or not array.null_count:
        return values
    return np.where(_bits(array, 0), values, values.dtype.type(null))


def nulls(array: pa.Array) -> np.ndarray:
    return ~_bits(array, 0) if array.null_count else np.zeros(len(array), bool)


def _bits(array: pa.Array, buffer: int) -> np.ndarray:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def from_numpy(values: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    validity = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def from_strings(strings: Iterable[str]) -> pa.Array:
    encoded = [string.encode() for string in strings]
    return unpack_strings(np.cumsum([0, *map(len, encoded)]), np.frombuffer(b"".join(encoded), np.uint8))


def pack_strings(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the int64 offsets and the UTF-8 bytes of a large_string array."""
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int64, len(strings) + 1, strings.offset * 8)
    return starts - starts[0], np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]


def unpack_strings(starts: np.ndarray, data: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(starts, np.int64)), pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(TEXT, len(starts) - 1, buffers)


def select(array: pa.Array, rows: np.ndarray) -> pa.Array:
    """Index an Arrow array by a NumPy mask or NumPy positions."""
    return array.filter(from_numpy(rows)) if rows.dtype == bool else array.take(from_numpy(rows))


def blank_out(strings: pa.Array, where: np.ndarray) -> pa.Array:
    return pc.if_else(from_numpy(where), pa.nulls(1, strings.type)[0], strings) if where.any() else strings


def matches(strings: pa.Array, pattern: str) -> np.ndarray:
    """Return which strings match the whole pattern, in any case. It must suit both RE2 and `re`."""
    if len(strings) <= 128 and strings.nbytes <= 4096:  # Arrow would spend longer compiling the pattern than matching
        match = _compiled(pattern).fullmatch
        return np.array([text is not None and match(text) is not None for text in strings.to_pylist()], bool)
    return to_numpy(pc.match_substring_regex(strings, f"(?is)^(?:{pattern})$"), False)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\?P<\w+>", "?:", pattern), re.ASCII | re.IGNORECASE | re.DOTALL)


def contains(strings: pa.Array, characters: bytes) -> bool:
    """Tell, at the speed of memory, whether the text might have any of the given ASCII characters."""
    text = pack_strings(strings)[1].tobytes()
    return any(character in text for character in characters)


def first(strings: pa.Array, where: np.ndarray) -> str:
    """Return the first flagged value, quoted for a message."""
    shown = repr(strings[int(where.argmax())].as_py())
    return shown if len(shown) <= 80 else shown[:77] + "..."
