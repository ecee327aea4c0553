"""A dataset seen another way, for a second fit. Any columns that its table has let go are stored again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ordboost.dataset.reading import Dataset
from ordboost.features.definitions import Binned, Part


def span_of(instants: np.ndarray) -> tuple[float, float]:
    """The first and the last. A gap is earlier than any date, since no gate takes it for a later one."""
    instants = np.nan_to_num(np.asarray(instants, np.float64), nan=-np.inf)
    return instants.min(initial=np.inf), instants.max(initial=-np.inf)


def with_time(
    dataset: Dataset, date: int, spans: Sequence[tuple[float, float]], n_threads: int
) -> tuple[Dataset, float]:
    """The dataset with a date field for its time, and the instant after which rows count as later.

    `spans` has that of the learning rows, then any eval_set's. An eval_set is never divided, so that its score is one
    fit's: it serves this fit if it is wholly later, and otherwise none of its rows counts as later.
    """
    is_later = spans[-1][0] > spans[0][1]
    dataset, last = replace(dataset, has_eval_set=is_later), spans[0][1] if is_later else np.max(spans)
    schema, times = dataset.table.schema, np.unique(dataset.table.numbers(date), return_inverse=True)[1]
    roles = replace(dataset.roles, time_column=schema.columns[schema.fields[date].column].name)
    return _stored(replace(dataset, targets=replace(dataset.targets, times=times), roles=roles), n_threads), float(last)


def ungrouped(dataset: Dataset, n_threads: int) -> Dataset:
    targets = replace(dataset.targets, groups=None)
    return _stored(replace(dataset, targets=targets, found_groups="", relation=None), n_threads)


def _stored(dataset: Dataset, n_threads: int) -> Dataset:
    table = dataset.table
    parts: list[Part] = [spec.feature for spec in table.binning.values() if isinstance(spec.feature, Binned)]
    parts += [index for index, field in enumerate(table.schema.fields) if field.form != "number"]
    return replace(dataset, table=table.storing(parts, n_threads))
