"""A folder of files that hold the same columns."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

import pyarrow as pa

from ordboost.frames.buffers import TEXT, from_strings, plain_type
from ordboost.frames.delimited import DelimitedFile
from ordboost.frames.formats import COLUMNAR_SUFFIXES, open_file
from ordboost.frames.parts import Part, PartedTable, each_file
from ordboost.frames.stored import FileSource
from ordboost.locations import Location

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def open_folder(folder: Location, listed: dict[str, Location], encoding: str) -> PartedTable:
    """The files come in the natural order of their paths. Folders named key=value become columns."""
    paths = sorted((path for path, file in listed.items() if _holds_rows(path, file)), key=natural_order)
    if not paths:
        raise ValueError(f"The folder {folder} has no parquet, Feather, CSV or TSV files.")
    files = each_file(folder, lambda path: open_file(listed[path], encoding), paths)
    _check_alike(files)
    for file in files[:-1]:
        if isinstance(file, DelimitedFile):
            file.ends_table = False
    partitions = [_partition(path, files[0]) for path in paths]
    keys = list(dict.fromkeys(key for partition in partitions for key in partition))
    schema = pa.schema([*_common_fields(files), *((key, TEXT) for key in keys)])
    return PartedTable(folder, list(map(Part, files, partitions, strict=True)), schema, keys)


def natural_order(path: str) -> list[str | int]:
    return [int(piece) if n % 2 else piece for n, piece in enumerate(re.split(r"([0-9]+)", path))]


def _holds_rows(path: str, file: Location) -> bool:
    """Hadoop's rule for what is bookkeeping. A columnar file of no bytes is damaged, and any other is just empty."""
    is_hidden = any(name.startswith(".") or (name.startswith("_") and "=" not in name) for name in path.split("/"))
    return not is_hidden and (file.size > 0 or file.suffix.lower() in COLUMNAR_SUFFIXES)


def _partition(path: str, file: FileSource) -> dict[str, pa.Scalar]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in path.split("/")[:-1] if "=" in folder)
    return {
        key: (pa.nulls(1, TEXT) if value == _NULL_PARTITION else from_strings([value]))[0]
        for key, value in pairs
        if key not in file.positions
    }


def _check_alike(files: Sequence[FileSource]) -> None:
    first = files[0]
    for file in files:
        if isinstance(file, DelimitedFile) != isinstance(first, DelimitedFile):
            raise ValueError(
                f"Only one of {first.location} and {file.location} is parquet or Feather. "
                "Move what is not part of the table out of the folder."
            )
        if odd := set(file.names) ^ set(first.names):
            hint = " Each file needs the same header." if isinstance(file, DelimitedFile) else ""
            raise ValueError(f"Only one of {first.location} and {file.location} has the column {min(odd)!r}.{hint}")


def _common_fields(files: Sequence[FileSource]) -> list[tuple[str, pa.DataType]]:
    first = files[0].schema
    others = [file.schema for file in files if not file.schema.equals(first)]
    fields = []
    for name, kind in zip(first.names, first.types, strict=True):
        if any(schema.field(name).type != kind for schema in others):
            kind = _common_type(name, files)
        fields.append((name, kind))
    return fields


def _common_type(name: str, files: Sequence[FileSource]) -> pa.DataType:
    kinds = [file.schema.field(name).type for file in files]
    if (common := _promoted(kinds)) is not None:
        return common
    # A writer guesses the type of a column that has no values, so such files get no say.
    telling = {kind: file for kind, file in zip(kinds, files, strict=True) if _has_values(file, name)}
    if (common := _promoted(list(telling) or kinds[:1])) is not None:
        return common
    clash = ", and ".join(f"{kind} in {file.location}" for kind, file in telling.items())
    raise ValueError(f"Column {name!r} is {clash}. Save it with one type.")


def _has_values(file: FileSource, name: str) -> bool:
    column = file.read([name])[0]
    return column.null_count < len(column)


def _promoted(kinds: list[pa.DataType]) -> pa.DataType | None:
    """A type that holds them all, if there is one."""
    try:
        schemas = [pa.schema([("", plain_type(kind))]) for kind in dict.fromkeys(kinds)]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None
    is_category = all(pa.types.is_dictionary(kind) or pa.types.is_null(kind) for kind in kinds)
    return pa.dictionary(pa.int32(), common) if is_category else common
