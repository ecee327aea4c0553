"""Give a dataset a time column after it has been read."""

from dataclasses import replace

import numpy as np

from ordboost.dataset.reading import Dataset
from ordboost.features.definitions import Binned, Part


def with_time(dataset: Dataset, date: int, n_threads: int) -> Dataset:
    """`date` is the field of the column's instants. Any columns that the table has let go are stored again."""
    table, schema = dataset.table, dataset.table.schema
    parts: list[Part] = [spec.feature for spec in table.binning.values() if isinstance(spec.feature, Binned)]
    parts += [index for index, field in enumerate(schema.fields) if field.form != "number"]
    times = np.unique(table.numbers(date), return_inverse=True)[1]
    roles = replace(dataset.roles, time_column=schema.columns[schema.fields[date].column].name)
    targets = replace(dataset.targets, times=times)
    return replace(dataset, table=table.storing(parts, n_threads), targets=targets, roles=roles)
