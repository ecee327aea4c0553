"""Class labels as JSON and back, in their own type."""

import datetime as dt
import re
from collections.abc import Callable
from decimal import Decimal
from importlib import import_module
from typing import Any
from uuid import UUID

import numpy as np

from ordboost.limits import MAX_OUTPUTS, check_room_for_model
from ordboost.model.checks import require

_NUMPY_TYPE = re.compile(r"\|b1|[<>|][iuf][1248]|[<>|][US]\d{1,6}|[<>][Mm]8\[\d{0,4}[a-zA-Z]{1,2}\]")
_MICROSECOND = dt.timedelta(microseconds=1)


def _pandas() -> Any:
    return import_module("pandas")  # only for labels of its own types


# Each type's name, a label's JSON form, and the way back.
_OBJECTS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "str": (str.__str__, str.__str__),
    "bool": (str, {"False": False, "True": True}.__getitem__),
    "int": (int.__repr__, int),
    "float": (float.__repr__, float),
    "bytes": (bytes.hex, bytes.fromhex),
    "Decimal": (str, Decimal),
    "UUID": (str, UUID),
    "datetime": (dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": (lambda span: str(span // _MICROSECOND), lambda text: int(text) * _MICROSECOND),
    "Timestamp": (str, lambda text: _pandas().Timestamp(text)),
    "Timedelta": (str, lambda text: _pandas().Timedelta(text)),
    "Period": (lambda own: [own.ordinal, own.freqstr], lambda own: _pandas().Period(ordinal=own[0], freq=own[1])),
    "Interval": (
        lambda own: [_pack_object(own.left), _pack_object(own.right), own.closed],
        lambda own: _pandas().Interval(_unpack_object(*own[0]), _unpack_object(*own[1]), own[2]),
    ),
}


class UnstorableLabel(TypeError):
    """A label that only running code could rebuild."""


def pack_labels(labels: np.ndarray) -> dict[str, Any]:
    if not _NUMPY_TYPE.fullmatch(labels.dtype.str):
        return {"dtype": "object", "values": [_pack_object(label) for label in labels]}
    plain = labels.astype(np.int64) if labels.dtype.kind in "Mm" else labels
    return {"dtype": labels.dtype.str, "values": [_pack_object(label) for label in plain.tolist()]}


def _pack_object(label: Any) -> list[Any]:
    """A subclass, such as a StrEnum, is stored as the plain value that it equals."""
    if isinstance(label, np.bool_ | np.integer | np.floating):
        label = label.item()
    for name in (kind.__name__ for kind in type(label).__mro__):
        if name in _OBJECTS and _unpack_object(name, form := _OBJECTS[name][0](label)) == label:
            return [name, form]
    raise UnstorableLabel(
        f"A model file cannot hold the label {label!r} of type {type(label).__name__}. "
        "Pickle the estimator, or fit on labels that are text, numbers, booleans or dates."
    )


def _unpack_object(name: str, form: Any) -> Any:
    return _OBJECTS[name][1](form)


def unpack_labels(packed: Any) -> np.ndarray:
    try:
        name, values = packed["dtype"], [_unpack_object(*value) for value in packed["values"]]
        require(name == "object" or _NUMPY_TYPE.fullmatch(name), "unknown type")
        require(0 < len(values) == len(set(values)) <= MAX_OUTPUTS, "too few, too many or repeated")
        dtype = np.dtype(name)
        check_room_for_model(len(values) * dtype.itemsize)
        return np.array(values, np.int64).astype(dtype) if dtype.kind in "Mm" else np.array(values, dtype)
    except ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError:
        raise ValueError("The model is damaged: its classes are malformed.") from None
