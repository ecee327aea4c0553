"""Refuse to read as plain files a folder in which only a log knows which rows are live."""

import re
from collections.abc import Iterable
from contextlib import suppress

from ordboost.locations import Location

_LOG_FOLDERS = ("_delta_log", ".hoodie", "metadata")
_LOG_FILES = {
    "Delta": re.compile(r"(?:^|/)_delta_log/"),
    "Hudi": re.compile(r"(?:^|/)\.hoodie(?:/|_partition_metadata)"),
    "Iceberg": re.compile(r"(?:^|/)metadata/v?\d[^/]*\.metadata\.json(?:\.gz)?$"),
}


def refuse_versioned_table(folder: Location, paths: Iterable[str]) -> None:
    """`paths` are the folder's files. It may be such a table, hold one, or be a partition of one."""
    nearby = [*paths, *_logs_above(folder)]
    for name, pattern in _LOG_FILES.items():
        if any(map(pattern.search, nearby)):
            advice = "Pass the folder that has _delta_log in it" if name == "Delta" else "Export it to parquet"
            raise ValueError(
                f"{folder} has the files of a table in the {name} format, which include deleted and overwritten "
                f"rows. {advice}, or pass its rows as an Arrow table."
            )


def _logs_above(folder: Location) -> list[str]:
    """Look up through partitions, and through the folder in which Iceberg keeps them."""
    found = []
    with suppress(OSError):  # one may lack the right to look there
        while "/" in folder.path and ("=" in folder.base_name or folder.base_name == "data"):
            folder = folder.parent
            for log in _LOG_FOLDERS:
                if (folder / log).examined().is_folder:
                    found += [f"{log}/{path}" for path in (folder / log).files()]
    return found
