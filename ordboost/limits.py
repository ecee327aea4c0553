"""The stated limits, and the refusals that enforce them. docs/serving.md lists them."""

import numpy as np

from ordboost.memory import require_memory, size

MAX_DEPTH = 16  # a row's leaf is a 16-bit number
MAX_OUTPUTS = 2_000  # classes or targets
MAX_COLUMNS = 1 << 21
MAX_ROWS = 2**31 - 1  # in one process: kernels number rows in 32 bits
MAX_TERMS = 200_000  # of a column's vocabulary: the commonest are kept
VOCABULARY_BYTES = 1 << 25  # of the text that they are chosen on: its distinct terms take thirty times as much
MAX_TEXT_BYTES = 1 << 24  # of a cell that is split into tokens
MAX_VECTOR_LENGTH = 16_384
MAX_DICT_KEYS = 1_000  # of a column of dicts, each of which is a pass over its cells
MAX_UNPACKED_BYTES = 4 << 30  # of a model file
_FEWEST_BLOCKS = {
    "time_column": (2, "one to learn from and a later one to hold out"),
    "group_column": (3, "one to learn from, one to score splits on and one to hold out"),
}
_MAX_LONE_CLASSES = 20  # so many classes of one row are always accepted
SMALLER_MODEL = "Fit with a lower max_depth, n_estimators or n_members."


def check_columns(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"The data has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Pass levels and text as they are, without one-hot encoding or hashing."
        )


def check_rows(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"The data has {n_rows:,} rows, and the limit for one process is {MAX_ROWS:,}. "
            "Fit on a sample, or with ordboost.dask."
        )


def check_text_length(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_TEXT_BYTES:
        raise ValueError(
            f"Column {name!r} has a cell of {size(n_bytes)}, and the limit for text and tags is "
            f"{size(MAX_TEXT_BYTES)}. Cut such cells short, or leave the column out."
        )


def check_vector_length(name: str, length: int) -> None:
    if length > MAX_VECTOR_LENGTH:
        raise ValueError(
            f"Column {name!r} has vectors of {length:,} numbers, and the limit is {MAX_VECTOR_LENGTH:,}. "
            "Shorten them, or leave the column out."
        )


def check_fields(name: str, n_keys: int) -> None:
    if n_keys > MAX_DICT_KEYS:
        raise ValueError(
            f"The dicts in column {name!r} have {n_keys:,} different keys, and the limit is {MAX_DICT_KEYS:,}. "
            "Pass the keys as a list of tags, or leave the column out."
        )


def check_blocks(role: str, name: str, labels: np.ndarray) -> None:
    """`labels` numbers the learning rows' timestamps or groups from 0."""
    fewest, reason = _FEWEST_BLOCKS[role]
    if (n_blocks := np.count_nonzero(np.bincount(labels))) < fewest:
        raise ValueError(
            f"The {role} {name!r} has only {n_blocks} distinct value(s), and needs {fewest}: {reason}. "
            f"Choose a finer column, or leave {role} unset."
        )


def check_targets(n_targets: int) -> None:
    if n_targets > MAX_OUTPUTS:
        raise ValueError(f"There are {n_targets:,} targets, and the limit is {MAX_OUTPUTS:,}. Fit several models.")


def check_not_continuous(name: str, classes: np.ndarray) -> None:
    numbers = np.array(classes.tolist()) if classes.dtype == object else classes
    if numbers.dtype.kind == "f" and (fractions := numbers[numbers % 1 != 0]).size:
        raise ValueError(
            f"Unknown label type: the target {name!r} is continuous, with values such as {fractions[0]:g}. "
            "Use a regressor."
        )


def check_class_counts(name: str, counts: np.ndarray) -> None:
    """`counts` gives each class's training rows."""
    n_lone, n_classes, n_rows = np.count_nonzero(counts == 1), np.count_nonzero(counts), int(counts.sum())
    if n_lone > max(_MAX_LONE_CLASSES, n_classes / 2, n_rows / 5):
        raise ValueError(
            f"The target {name!r} looks like an identifier or a measurement: {n_lone:,} of its {n_classes:,} values "
            f"occur only once in {n_rows:,} rows. Choose another target, use a regressor, or merge the rare classes."
        )
    if n_classes > MAX_OUTPUTS:
        raise ValueError(
            f"The target {name!r} has {n_classes:,} classes, and the limit is {MAX_OUTPUTS:,}. "
            "Merge the rare classes, or use a regressor if it is a measurement."
        )


def check_unpacked_size(n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"The model takes {size(n_bytes)} unpacked, and the limit is {size(MAX_UNPACKED_BYTES)}. {SMALLER_MODEL}"
        )


def check_room_for_model(n_bytes: int) -> None:
    """A model is held twice over: as stored, and laid out for the kernels."""
    check_unpacked_size(n_bytes)
    require_memory(2 * n_bytes, "The model", "Load it where there is more, or fit a smaller one.")
