"""The body of a model file: a JSON document, then flat arrays whose types and order the format fixes."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ordboost.model.checks import require

# Name: type, and the numbers in a row (0 for a flat array).
ARRAYS = {
    "level_lengths": ("<u4", 0),
    "level_text": ("u1", 0),
    "numbers": ("<i8", 4),
    "borders": ("<f8", 0),
    "keys": ("<i8", 2),
    "parts": ("<i8", 2),
    "cell_steps": ("<i8", 0),
    "features": ("<i8", 4),
    "statistic_bins": ("u1", 0),
    "word_scores": ("i1", 0),
    "bias": ("<f8", 0),
    "trees": ("<i8", 4),
    "splits": ("<i8", 3),
    "filled": ("u1", 0),
    "values": ("<f4", 0),
    "covers": ("<f4", 0),
    "slopes": ("<f4", 0),
    "centres": ("<f4", 0),
    "conformal_scores": ("<f8", 0),
    "spread": ("u1", 0),
    "projections": ("<i8", 3),
    "projection_weights": ("<f4", 0),
    "projection_centres": ("<f4", 0),
    "projection_borders": ("<f8", 0),
    "operand_centres": ("<f8", 0),
    "summed_fields": ("<i8", 0),
    "summed_weights": ("<f8", 0),
}
ARRAYS_OF_VERSION_1 = 20  # the first; the rest are empty
BINNED, LEVEL, STATISTIC, WORD_STATISTIC, PROJECTION = range(5)  # the kinds of feature, and the first two of part
OPERATION_CODES = ("", "+", "-", "*", "/", "sum")


def join_body(document: Mapping[str, Any], arrays: Mapping[str, Any]) -> bytes:
    """Arrays are stored by byte planes: the first byte of every row, then the second. Like bytes compress well."""
    text = json.dumps(document, separators=(",", ":"), default=_plain).encode()
    pieces = [len(text).to_bytes(8, "little"), text]
    for name, (kind, width) in ARRAYS.items():
        rows = np.ascontiguousarray(arrays[name], kind).reshape(-1, width or 1)
        pieces += [len(rows).to_bytes(8, "little"), rows.view(np.uint8).T.tobytes()]
    return b"".join(pieces)


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"A model file cannot hold {value!r}.")
    return value.tolist()


def split_body(body: bytes | memoryview, version: int = 2) -> tuple[Any, dict[str, np.ndarray]]:
    text, rest = _take(np.frombuffer(body, np.uint8), 1)
    try:
        document = json.loads(text.tobytes())
    except ValueError, RecursionError:
        require(False, "its description is not JSON")
    arrays = {}
    for place, (name, (kind, width)) in enumerate(ARRAYS.items()):
        row_bytes, is_stored = np.dtype(kind).itemsize * (width or 1), version > 1 or place < ARRAYS_OF_VERSION_1
        planes, rest = _take(rest, row_bytes) if is_stored else (np.zeros((row_bytes, 0), np.uint8), rest)
        rows = planes.T.copy().view(kind)
        arrays[name] = rows if width else rows.ravel()
    require(not len(rest), "it goes on past its last array")
    return document, arrays


def _take(data: np.ndarray, row_bytes: int) -> tuple[np.ndarray, np.ndarray]:
    """Read a count of rows and their byte planes. Return those, and what follows."""
    n_rows = int.from_bytes(data[:8].tobytes(), "little")
    end = 8 + n_rows * row_bytes
    require(end <= len(data), "an array runs past its end")
    return data[8:end].reshape(row_bytes, n_rows), data[end:]
