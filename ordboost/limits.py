"""The stated limits, and the refusals that enforce them."""

MAX_DEPTH = 16  # a row's leaf is a 16-bit number
MAX_OUTPUTS = 2_000  # classes, targets or quantiles
MAX_UNPACKED_BYTES = 4 << 30  # of a model file


def check_unpacked_size(n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"The model takes {n_bytes / 2**30:,.1f} GiB unpacked, and the limit is {MAX_UNPACKED_BYTES >> 30} GiB. "
            "Fit with a lower max_depth, n_estimators or n_members."
        )
