"""Class labels as JSON and back, in their own type."""

import datetime
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from ordboost.limits import MAX_OUTPUTS, check_room_for_model
from ordboost.model.checks import require

_NUMPY_TYPE = re.compile(r"\|b1|[<>|][iuf][1248]|[<>|][US]\d{1,6}|[<>][Mm]8\[\d{0,4}[a-zA-Z]{1,2}\]")
_MICROSECOND = datetime.timedelta(microseconds=1)

# Name: the type, its text, and the way back. A subclass comes before its parent.
_OBJECTS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "str": (str, str.__str__, str),
    "bool": (bool, str, {"False": False, "True": True}.__getitem__),
    "int": (int, int.__repr__, int),
    "float": (float, float.__repr__, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda span: str(span // _MICROSECOND), lambda text: int(text) * _MICROSECOND),
}


def pack_labels(labels: np.ndarray) -> dict[str, Any]:
    if not _NUMPY_TYPE.fullmatch(labels.dtype.str):
        return {"dtype": "object", "values": [_pack_object(label) for label in labels]}
    plain = labels.astype(np.int64) if labels.dtype.kind in "Mm" else labels
    return {"dtype": labels.dtype.str, "values": [_pack_object(label) for label in plain.tolist()]}


def _pack_object(label: Any) -> list[str]:
    if isinstance(label, np.bool_ | np.integer | np.floating):
        label = label.item()
    for name, (kind, spell, parse) in _OBJECTS.items():
        if isinstance(label, kind) and parse(spell(label)) == label:
            return [name, spell(label)]
    raise TypeError(
        f"A model file cannot hold the label {label!r} of type {type(label).__name__}. "
        "Fit on labels that are text, numbers, booleans or dates."
    )


def unpack_labels(packed: Any) -> np.ndarray:
    try:
        name, values = packed["dtype"], [_OBJECTS[kind][2](str.__str__(text)) for kind, text in packed["values"]]
        require(name == "object" or _NUMPY_TYPE.fullmatch(name), "unknown type")
        require(0 < len(values) == len(set(values)) <= MAX_OUTPUTS, "too few, too many or repeated")
        dtype = np.dtype(name)
        check_room_for_model(len(values) * dtype.itemsize)
        return np.array(values, np.int64).astype(dtype) if dtype.kind in "Mm" else np.array(values, dtype)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        raise ValueError("The model is damaged: its classes are malformed.") from None
