"""The model file: a header, a compressed body and a checksum. docs/model-format.md describes it."""

import hashlib
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ordboost.files import atomic_write
from ordboost.limits import MAX_UNPACKED_BYTES, check_room_for_model, check_unpacked_size
from ordboost.locations import PathOrAddress, locate
from ordboost.model.checks import require
from ordboost.model.labels import UnstorableLabel
from ordboost.model.model import Model
from ordboost.model.packing import pack_model
from ordboost.model.unpacking import unpack_model

MAGIC = b"ORDBOOST"
VERSION = 2
_HEADER = struct.Struct("<8sIQQ")  # magic, version, the body's size as stored and when unpacked
_CHECKSUM_BYTES = 32


def save_model(model: Model, path: PathOrAddress) -> None:
    data = to_bytes(model)
    with atomic_write(path) as file:
        file.write(data)


def load_model(path: PathOrAddress) -> Model:
    """Read a model without running anything that the file holds. Whatever is amiss raises ValueError."""
    location = locate(path)
    try:
        with Path(location.path).open("rb") if location.is_local else location.open() as file:
            header = file.read(_HEADER.size)
            _sizes(header)  # a large file of another kind is refused unread
            return from_bytes(header + file.read())
    except ValueError as error:
        raise ValueError(f"Cannot load {location}. {error}") from None


def to_bytes(model: Model) -> bytes:
    return seal(pack_model(model))


def from_bytes(data: bytes) -> Model:
    return unpack_model(unseal(data), version_of(data))


def state_of(model: Model) -> dict[str, Any]:
    """Labels that the format cannot hold, such as an Enum's members, travel beside it."""
    try:
        return {"file": to_bytes(model)}
    except UnstorableLabel:
        assert model.classes is not None
        return {"file": to_bytes(replace(model, classes=np.arange(len(model.classes)))), "classes": model.classes}


def restore(model: Model, state: dict[str, Any]) -> None:
    for name, value in state.items():
        vars(model).update(vars(from_bytes(value)) if name == "file" else {name: value})


def version_of(data: bytes) -> int:
    return _HEADER.unpack_from(data)[1]


def seal(body: bytes, version: int = VERSION) -> bytes:
    check_unpacked_size(len(body))
    stored = pa.Codec("zstd", compression_level=6).compress(body, asbytes=True)
    data = _HEADER.pack(MAGIC, version, len(stored), len(body)) + stored
    return data + hashlib.sha256(data).digest()


def unseal(data: bytes) -> memoryview:
    stored_size, unpacked_size = _sizes(data)
    end, view = _HEADER.size + stored_size, memoryview(data)
    require(len(data) >= end + _CHECKSUM_BYTES, f"it is cut short at {len(data):,} of {end + _CHECKSUM_BYTES:,} bytes")
    require(hashlib.sha256(view[:end]).digest() == view[end:], "its checksum does not match")
    check_room_for_model(unpacked_size)
    try:
        return memoryview(pa.Codec("zstd").decompress(view[_HEADER.size : end], unpacked_size)).cast("B")
    except (OSError, pa.ArrowException) as error:
        raise ValueError(f"The model cannot be unpacked: {error}.") from None


def _sizes(data: bytes) -> tuple[int, int]:
    if data[: len(MAGIC)] != MAGIC:
        raise ValueError("This is not an ordboost model file.")
    require(len(data) >= _HEADER.size, "it is cut short")
    _, version, stored_size, unpacked_size = _HEADER.unpack_from(data)
    if version > VERSION:
        raise ValueError(
            f"The model is in format version {version}, and this release reads up to version {VERSION}. "
            "Load it with a newer ordboost."
        )
    require(version > 0 and stored_size <= 2 * MAX_UNPACKED_BYTES, "its header makes no sense")
    return stored_size, unpacked_size
