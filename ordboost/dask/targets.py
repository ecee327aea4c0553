"""A shard's targets, weights, offsets, times and groups, in terms that all shards share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordboost.dask.allreduce import AllReduce
from ordboost.dask.partitions import Partitions
from ordboost.dask.statistics import renumbered
from ordboost.dataset import Dataset, Roles, Targets, read_rows
from ordboost.dataset.relation import Relation, set_apart
from ordboost.dataset.rows import weighted
from ordboost.frames import Schema, read_groups, read_numbers, read_order
from ordboost.frames.cells import Cells
from ordboost.limits import MAX_OUTPUTS

_LOTS = 4_096  # of found groups; as many as single rows are dealt into


@dataclass(frozen=True)
class FoundGroups:
    """Related rows fall into the same lot by their hash, so the shards need not exchange their groups."""

    relation: Relation
    schema: Schema
    commonplace: np.ndarray  # hashes

    @classmethod
    def of(cls, relation: Relation, sample: Dataset) -> FoundGroups:
        hashes = relation.hashes(sample.table.schema, sample.table.sources[0], sample.targets)
        return cls(relation, sample.table.schema, np.unique(hashes[relation.commonplace]))

    def lots(self, source: Partitions, targets: Targets) -> np.ndarray:
        hashes = self.relation.hashes(self.schema, source, targets)
        return (set_apart(hashes, self.commonplace) % _LOTS).astype(np.int64)


@dataclass(frozen=True)
class Dates:
    """A date column that orders the rows although it is not the time column, so that it may have gaps."""

    schema: Schema
    field: int
    sampled: np.ndarray  # ascending

    def of(self, source: Partitions) -> np.ndarray:
        instants: Any = self.schema.read(source, [self.field])[self.field] if source.n_rows else []
        return np.nan_to_num(np.asarray(instants, np.float64), nan=-np.inf)


@dataclass(frozen=True)
class TargetReader:
    """The client fills in all but the first three from the sample."""

    roles: Roles
    names: list[str]
    weight: str | None
    classes: np.ndarray | None = None
    no_rows: Targets | None = None  # for a shard that has none, and so knows no types
    sampled_times: pd.DataFrame | None = None
    found_groups: FoundGroups | None = None
    dates: Dates | None = None

    def y(self, source: Partitions) -> Any:
        return self.names[0] if len(self.names) == 1 else source.to_arrow(self.names)

    def without_weightless(self, source: Partitions) -> Partitions:
        if self.weight is None or not source.n_rows:
            return source
        kept = [read_numbers(piece.column(self.weight), self.weight, "weight") != 0 for piece in source.pieces]
        return Partitions([f if own.all() else f[own] for f, own in zip(source.frames, kept, strict=True)], source.meta)

    def telling_rows(self, source: Partitions) -> np.ndarray:
        """What a sample must not miss: the first row of each class, or each target's extremes."""
        if not source.n_rows:
            return np.zeros(0, np.int64)
        values = read_rows(source, self.y(source), None, Roles(self.roles.task)).targets.values
        if self.roles.task != "classification":
            return np.concatenate([np.nan_to_num(own, nan=-np.inf).argmax(axis=0) for own in (-values, values)])
        firsts = np.flatnonzero(~pd.Index(values[:, 0]).duplicated())
        return firsts[: MAX_OUTPUTS + 1]  # enough for the client to refuse

    def read(self, workers: AllReduce, parts: list[Partitions]) -> Targets:
        """`parts` holds the learning rows, then those of any eval_set, whose times and groups play no part."""
        targets = Targets.join(
            weighted(list(map(self.of_rows, parts)), self.roles.class_weight, self.classes, workers.total)
        )
        blocks = {"times": self._times(parts[0]), "groups": self._groups(workers, parts[0], targets)}
        padded = {name: np.pad(own, (0, len(targets) - len(own))) for name, own in blocks.items() if own is not None}
        return replace(targets, **padded)

    def of_rows(self, source: Partitions) -> Targets:
        """What each row says by itself: its targets, its weight as given, and its offset."""
        if not source.n_rows and self.no_rows is not None:
            return self.no_rows
        rows = read_rows(source, self.y(source), self.weight, replace(self.roles, time_column=None, group_column=None))
        return rows.with_classes(self.classes, "eval_set").targets

    def _times(self, learning: Partitions) -> np.ndarray | None:
        """How many of the sample's rows are earlier."""
        if self.dates is not None:
            return self.dates.sampled.searchsorted(self.dates.of(learning))
        if (sampled := self.sampled_times) is None:
            return None
        columns = [frame.iloc[:, [learning.positions[self.roles.time_column]]] for frame in learning.frames]
        ranks = read_order(Partitions([sampled, *columns], sampled).column(name := self.roles.time_column), name)
        return np.sort(ranks[: len(sampled)]).searchsorted(ranks[len(sampled) :])

    def _groups(self, workers: AllReduce, learning: Partitions, targets: Targets) -> np.ndarray | None:
        if (name := self.roles.group_column) is None:
            return self.found_groups.lots(learning, targets) if self.found_groups else None
        column = learning.column(name)
        names = np.array(Cells(name, column).distinct_names().to_pylist(), object)
        return renumbered(workers, read_groups(column, name), names)[0].astype(np.int64)
