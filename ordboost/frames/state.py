"""A schema as JSON values and flat arrays, and back. Nothing that is read back is trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames.buffers import pack_strings, unpack_strings
from ordboost.frames.fields import FORMS, PARTS, Column, Field
from ordboost.frames.times import DAY_FIRST, MONTH_FIRST
from ordboost.frames.tokens import GAP, LONGEST_PHRASE, TAG_SEPARATORS
from ordboost.frames.zones import offsets_of
from ordboost.limits import MAX_VECTOR_LENGTH

_COLUMN_KEYS = get_type_hints(Column)
# What format version 1 did not store, and how it read its columns. Any style of a declared column was firm.
_VERSION_1 = {"zone": "", "unit": "", "firm_style": False, "verbatim": False, "extended_forms": False}
_VERSION_1 |= {"separator": " ", "phrase_length": 1, "length": 0, "within": ""}
_LONGEST_UNIT = 40  # characters; detection finds none longer
_FIELD_KEYS = {"column": int, "part": str, "n_levels": int, "tentative": bool, "has_levels": bool}


def pack_schema(
    columns: Sequence[Column], fields: Sequence[Field], named: bool
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The levels of all fields are stored end to end: their UTF-8 bytes, and the length of each."""
    packed = [pack_strings(field.levels) for field in fields if field.levels is not None]
    lengths = np.concatenate([np.zeros(0, np.int64), *(np.diff(starts) for starts, _ in packed)])
    text = np.concatenate([np.zeros(0, np.uint8), *(data for _, data in packed)])
    entries = [
        dict(zip(_FIELD_KEYS, (f.column, f.part, f.n_levels, f.tentative, f.levels is not None), strict=True))
        for f in fields
    ]
    state = {"named": named, "columns": [asdict(column) for column in columns], "fields": entries}
    return state, {"level_lengths": lengths.astype(np.uint32), "level_text": text}


def unpack_schema(
    state: Any, arrays: Mapping[str, np.ndarray], version: int
) -> tuple[tuple[Column, ...], tuple[Field, ...], bool]:
    _require_keys(state, {"named": bool, "columns": list, "fields": list})
    columns = tuple(_column(entry, version) for entry in state["columns"])
    _require(len({column.name for column in columns}) == len(columns), "a column name is repeated")
    names, fields = _all_levels(arrays), []
    for entry in state["fields"]:
        fields.append(_field(entry, columns, names))
        names = names[entry["n_levels"] * entry["has_levels"] :]
    _require(not len(names), "it has levels that belong to no field")
    places = [(field.column, PARTS[columns[field.column].kind].index(field.part)) for field in fields]
    _require(places == sorted(set(places)), "its fields are repeated or out of order")
    return columns, tuple(fields), state["named"]


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(f"The stored schema is damaged: {fault}.")


def _require_keys(entry: Any, types: Mapping[str, type]) -> None:
    is_whole = isinstance(entry, dict) and entry.keys() == types.keys()
    _require(is_whole and all(type(entry[key]) is types[key] for key in types), f"expected {', '.join(types)}")


def _column(entry: Any, version: int) -> Column:
    if version == 1 and isinstance(entry, dict):
        entry = entry | _VERSION_1 | {"firm_style": entry.get("declared")}
    _require_keys(entry, _COLUMN_KEYS)
    column = Column(**entry)
    _require(column.kind in PARTS, f"unknown kind {column.kind!r}")
    styles, limit = (("", DAY_FIRST, MONTH_FIRST), 2**62) if column.kind == "datetime" else (("", ",", "."), 2**64)
    _require(column.style in styles, f"unknown style {column.style!r}")
    _require(abs(column.origin) <= limit, f"the origin of {column.name!r} is out of range")
    _require(len(column.unit) <= _LONGEST_UNIT and column.unit.isprintable(), f"{column.name!r} has no proper unit")
    _require(column.separator in ("", " ", GAP, *TAG_SEPARATORS), f"unknown separator {column.separator!r}")
    longest = LONGEST_PHRASE if column.separator in ("", GAP) else 1
    _require(1 <= column.phrase_length <= longest, f"the phrases of {column.name!r} are too short or too long")
    lengths = range(1, MAX_VECTOR_LENGTH + 1) if column.kind == "embedding" else [0]
    _require(column.length in lengths, f"the vectors of {column.name!r} are too short or too long")
    _require(not column.within or column.name.startswith(f"{column.within}."), f"{column.name!r} is not in its struct")
    offsets_of(column.zone)  # a zone that this machine lacks is refused now, and not at the first prediction
    return column


def _all_levels(arrays: Mapping[str, np.ndarray]) -> pa.Array:
    for key, dtype in (("level_lengths", np.uint32), ("level_text", np.uint8)):
        array = arrays.get(key)
        _require(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == 1, f"{key} is malformed")
    starts = np.append(0, np.cumsum(arrays["level_lengths"], dtype=np.int64))
    _require(starts[-1] == len(arrays["level_text"]), "the lengths of its levels do not add up")
    _require(arrays["level_lengths"].all(), "a level is empty")
    names = unpack_strings(starts, arrays["level_text"].copy())
    try:
        names.validate(full=True)
    except pa.ArrowInvalid:
        _require(False, "a level is not UTF-8")
    return names


def _field(entry: Any, columns: Sequence[Column], names: pa.Array) -> Field:
    _require_keys(entry, _FIELD_KEYS)
    index, part, n_levels = entry["column"], entry["part"], entry["n_levels"]
    _require(0 <= index < len(columns), "a field points outside the columns")
    _require(part in PARTS[columns[index].kind], f"column {columns[index].name!r} cannot have the part {part!r}")
    form, levels = FORMS.get(part, "number"), None
    if form in ("number", "vector"):
        _require(not (n_levels or entry["has_levels"] or entry["tentative"]), "a number field has levels")
    _require(0 <= n_levels < 2**31 - 2, "a count of levels is out of range")
    if entry["has_levels"]:
        levels = names[:n_levels]
        _require(len(levels) == n_levels, "levels are missing")
        _require(len(pc.unique(levels)) == n_levels, "levels are repeated")
    return Field(index, part, form, levels, n_levels, entry["tentative"])
