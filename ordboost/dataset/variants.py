"""A dataset seen another way, for a second fit. Any columns that its table has let go are stored again."""

from dataclasses import replace

import numpy as np

from ordboost.dataset.reading import Dataset
from ordboost.features.definitions import Binned, Part


def with_time(dataset: Dataset, date: int, n_threads: int) -> Dataset:
    """`date` is the field of the new time column's instants."""
    schema, times = dataset.table.schema, np.unique(dataset.table.numbers(date), return_inverse=True)[1]
    roles = replace(dataset.roles, time_column=schema.columns[schema.fields[date].column].name)
    return _stored(replace(dataset, targets=replace(dataset.targets, times=times), roles=roles), n_threads)


def ungrouped(dataset: Dataset, n_threads: int) -> Dataset:
    targets = replace(dataset.targets, groups=None)
    return _stored(replace(dataset, targets=targets, found_groups="", relation=None), n_threads)


def _stored(dataset: Dataset, n_threads: int) -> Dataset:
    table = dataset.table
    parts: list[Part] = [spec.feature for spec in table.binning.values() if isinstance(spec.feature, Binned)]
    parts += [index for index, field in enumerate(table.schema.fields) if field.form != "number"]
    return replace(dataset, table=table.storing(parts, n_threads))
