"""The arguments of `fit` as Dask tables that hold their own targets and weights."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd

from ordboost.dask.stored import stored_frame
from ordboost.dataset.arguments import names_in, split_eval_set
from ordboost.frames.levels import match_headers
from ordboost.frames.opening import open_path
from ordboost.frames.sources import PandasSource
from ordboost.frames.stored import FileSource


@dataclass(frozen=True)
class Labelled:
    frame: dd.DataFrame
    targets: list[str]
    weight: str | None
    from_files: bool  # so that any worker can read any partition, and nothing else depends on where


def is_lazy(data: Any) -> bool:
    return isinstance(data, dd.DataFrame | FileSource | str | os.PathLike)


def as_frame(data: Any, argument: str = "X", keep_empty_records: bool = True) -> dd.DataFrame:
    if isinstance(data, dd.DataFrame):
        return data
    if not is_lazy(data):
        raise TypeError(f"{argument} must be a Dask DataFrame or a path, got {type(data).__name__}.")
    source = data if isinstance(data, FileSource) else open_path(data)
    return stored_frame(source if keep_empty_records else source.without_empty_records())


def labelled(X: Any, y: Any, sample_weight: Any, argument: str = "X") -> Labelled:
    if y is None:
        raise ValueError(
            "fit requires y to be passed, but the target y is None. Give a column's name or a Dask Series."
        )
    frame, targets = _attached(as_frame(X, argument, keep_empty_records=False), y, "y")
    frame, weights = _attached(frame, sample_weight, "sample_weight") if sample_weight is not None else (frame, [])
    if len(weights) > 1:
        raise ValueError(f"sample_weight must be one column, got {len(weights)}.")
    return Labelled(frame, targets, weights[0] if weights else None, not isinstance(X, dd.DataFrame))


def held_out(eval_set: Any, y: Any, sample_weight: Any, learning: Labelled) -> Labelled:
    """The eval_set with the learning table's columns, in their order."""
    X, y, weights = split_eval_set(eval_set, y, sample_weight, PandasSource(learning.frame._meta))
    own = labelled(X, y, weights, "eval_set")
    if len(own.targets) != len(learning.targets):
        raise ValueError(f"eval_set has {len(own.targets)} targets, not {len(learning.targets)}.")
    if own.weight is not None and learning.weight is None:
        raise ValueError("On Dask, eval_set can have weights only if the training rows have a sample_weight too.")
    header, columns = PandasSource(own.frame._meta), learning.frame.columns
    names = list(map(str, columns))
    given: dict[str | None, str | None] = dict(zip(learning.targets, own.targets, strict=True))
    given[learning.weight] = own.weight
    taken = given.values()
    given |= match_headers([n for n in names if n not in given], [n for n in header.names if n not in taken]).items()
    if absent := [name for name in names if name not in given]:
        raise ValueError(f"eval_set lacks the column {absent[0]!r}.")
    positions = [None if (found := given[name]) is None else header.positions[found] for name in names]
    arrange = partial(_arranged, positions=positions, labels=columns)
    frame = own.frame.map_partitions(arrange, meta=arrange(own.frame._meta), enforce_metadata=False)
    return Labelled(frame, learning.targets, learning.weight, own.from_files)


def _arranged(frame: pd.DataFrame, positions: list[int | None], labels: pd.Index) -> pd.DataFrame:
    """The columns at these positions, under other labels. None stands for weights of 1."""
    ones = pd.Series(1.0, frame.index)
    columns = [ones if position is None else frame.iloc[:, position] for position in positions]
    return pd.concat(columns, axis=1).set_axis(labels, axis=1)


def _attached(frame: dd.DataFrame, values: Any, argument: str) -> tuple[dd.DataFrame, list[str]]:
    """The frame with `values` among its columns, and their names."""
    header = PandasSource(frame._meta)
    if names := names_in(values, header) or ([str(values)] if np.isscalar(values) else []):
        header.to_arrow(names)  # refuses an unknown name before anything is loaded
        return frame, names
    if not isinstance(values, dd.Series | dd.DataFrame):
        raise TypeError(f"{argument} must be a column's name or a Dask Series, got {type(values).__name__}.")
    if values.npartitions != frame.npartitions:
        raise ValueError(f"{argument} has {values.npartitions} partitions, but the data has {frame.npartitions}.")
    names = []
    for label in values.columns if isinstance(values, dd.DataFrame) else [values.name or argument]:
        names.append(str(label))
        while names[-1] in [*map(str, frame.columns), *names[:-1]]:
            names[-1] += "_"
    meta = _beside(frame._meta, values._meta, names, argument)
    return dd.map_partitions(_beside, frame, values, names, argument, meta=meta, enforce_metadata=False), names


def _beside(frame: pd.DataFrame, values: pd.Series | pd.DataFrame, names: list[str], argument: str) -> pd.DataFrame:
    if len(frame) != len(values) or not frame.index.equals(values.index):
        raise ValueError(f"The partitions of {argument} must have the same rows, by index, as those of the data.")
    labels = pd.Index([*frame.columns, *names], tupleize_cols=False)  # a MultiIndex would pad the names
    return pd.concat([frame, pd.DataFrame(values)], axis=1, ignore_index=True).set_axis(labels, axis=1)
