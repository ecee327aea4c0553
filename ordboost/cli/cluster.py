"""`ordboost fit --scheduler`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from ordboost import dask as on_dask
from ordboost.cli.estimator import build_estimator
from ordboost.dask.tables import as_frame
from ordboost.frames import Source, open_source

_ROWS_A_VALUE, _MOST_ROWS = 10, 20_000  # enough to tell classes from amounts


@contextmanager
def cluster_estimator(
    address: str, data: Source, targets: Sequence[str], task: str | None, options: Mapping[str, Any]
) -> Iterator[Any]:
    """Connect to the scheduler, and give the Dask estimator that the options describe."""
    from distributed import Client

    with Client(address) as client:
        if not client.nthreads():
            raise ValueError(f"The Dask cluster at {address} has no workers.")
        local = build_estimator(_glimpse(data, targets), targets, task, options)
        if not hasattr(on_dask, name := f"Dask{type(local).__name__}"):
            raise ValueError("Ranking is not available with --scheduler.")
        yield getattr(on_dask, name)(**local.get_params())


def _glimpse(data: Source, targets: Sequence[str]) -> Source:
    """A few rows of each of the targets' values, found by the workers. The other columns are left empty."""
    frame = as_frame(data)
    open_source(frame._meta).to_arrow(targets)  # refuses a misspelt name
    wanted = frame[list(dict.fromkeys(targets))]
    return open_source(wanted.reduction(_few_of_each, meta=wanted._meta).compute().reindex(columns=frame.columns))


def _few_of_each(rows: pd.DataFrame) -> pd.DataFrame:
    keys = [pd.arrays.ArrowExtensionArray(column) for column in open_source(rows).to_arrow().columns]
    return rows.groupby(keys, dropna=False, observed=True).head(_ROWS_A_VALUE).head(_MOST_ROWS)
