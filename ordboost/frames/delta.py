"""Delta tables. `deltalake` reads the log, and the live files are then read like those of any folder."""

import os
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ordboost.frames.buffers import to_numpy, whole
from ordboost.frames.columnar import ParquetFile
from ordboost.frames.folders import natural_order
from ordboost.frames.parts import Part, PartedTable, each_file
from ordboost.locations import Location, is_address, locate

# Any other feature changes how the files must be read in a way that is not followed here.
_READER_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview"),
}


def is_delta_table(folder: Location) -> bool:
    return (folder / "_delta_log").examined().is_folder


def open_delta_table(folder: Location) -> PartedTable:
    """The latest version, with its files in the order in which they were written."""
    if find_spec("deltalake") is None:
        raise ValueError(f"{folder} is a Delta table. Reading it needs the deltalake package: pip install deltalake")
    if folder.has_options:
        raise ValueError(f"{folder} is a Delta table. Give its credentials and endpoint in environment variables.")
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(folder.path if folder.is_local else folder.name, storage_options=_storage_options(folder))
        return _live_rows(table, folder)
    except DeltaError as error:
        raise ValueError(f"Cannot read the Delta table {folder}: {error}") from error


def _storage_options(folder: Location) -> dict[str, str] | None:
    """Send deltalake where Arrow has gone. Plain HTTP is used only if the user's endpoint asks for it."""
    if folder.filesystem.type_name != "s3":
        return None
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3")  # for Arrow, this overrules AWS_ENDPOINT_URL
    options = {"aws_region": folder.filesystem.region, "aws_endpoint_url": endpoint, "aws_allow_http": "true"}
    return {name: value for name, value in options.items() if value}


def _live_rows(table: Any, folder: Location) -> PartedTable:
    features = set(table.protocol().reader_features or ())
    if unknown := features - _READER_FEATURES:
        raise ValueError(
            f"The Delta table {folder} uses {min(unknown)}, which ordboost cannot read. Export it to parquet."
        )
    logical, actions = pa.schema(table.schema().to_arrow()), pa.table(table.get_add_actions(flatten=True))
    mapping = table.metadata().configuration.get("delta.columnMapping.mode", "none")
    partitions = {name: whole(actions[f"partition.{name}"]) for name in table.metadata().partition_columns}
    masks = _deletion_vectors(table) if "deletionVectors" in features else {}
    paths, written = actions["path"].to_pylist(), actions["modification_time"].to_pylist()

    def part(number: int) -> Part:
        path = unquote(paths[number])
        file = ParquetFile((locate(path) if is_address(path) else folder / path).examined())
        live = masks.pop(path if is_address(path) else unquote(table.table_uri).rstrip("/") + "/" + path, None)
        if live is not None:
            live = np.pad(live, (0, file.n_rows - len(live)), constant_values=True)
        partition = {name: values[number] for name, values in partitions.items()}
        return Part(file, partition, _stored_names(logical, file.schema, mapping), live)

    order = sorted(range(len(paths)), key=lambda number: (written[number], natural_order(paths[number])))
    parts = each_file(folder, part, order)
    if masks:
        raise ValueError(f"The Delta table {folder} has deleted rows in {min(masks)}, which is not among its files.")
    return PartedTable(folder, parts, pa.schema(zip(logical.names, logical.types, strict=True)))


def _deletion_vectors(table: Any) -> dict[str, np.ndarray]:
    """Which rows are live, by the address of each file that has deleted rows."""
    vectors = pa.table(table.deletion_vectors())
    pairs = zip(vectors["filepath"].to_pylist(), vectors["selection_vector"], strict=True)
    return {unquote(address): to_numpy(live.values) for address, live in pairs}


def _stored_names(logical: pa.Schema, stored: pa.Schema, mapping: str) -> dict[str, str]:
    """With column mapping, files know a column by a fixed name or number, so that it can be renamed."""
    if mapping == "name":
        return {field.name: field.metadata[b"delta.columnMapping.physicalName"].decode() for field in logical}
    if mapping == "id":
        by_id = {(field.metadata or {}).get(b"PARQUET:field_id"): field.name for field in stored}
        return {field.name: by_id.get(field.metadata[b"delta.columnMapping.id"], "") for field in logical}
    return {}
