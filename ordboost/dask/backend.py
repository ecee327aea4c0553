"""The back end for rows on Dask workers. The plan is made on the client, from a sample."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ordboost.boosting.effects import Effects
from ordboost.boosting.grower import TreeSampler
from ordboost.boosting.plan import FitPlan
from ordboost.dask.cluster import Workers
from ordboost.dask.partitions import joined
from ordboost.dask.shard import Round, Shard, Start
from ordboost.dask.targets import Dates, FoundGroups, TargetReader
from ordboost.dataset import Targets, read_dataset
from ordboost.dataset.variants import ungrouped, with_time
from ordboost.frames import open_source
from ordboost.kernels import state


class ClusterBackend:
    def __init__(self, workers: Workers, reader: TargetReader, max_bins: int | None, seed: int, n_threads: int) -> None:
        counts = np.array(workers.call(Shard.count, reader))
        n_rows, *n_evaluated = counts.sum(axis=0).tolist()
        if not all([n_rows, *n_evaluated]):
            raise ValueError(f"{'eval_set' if n_rows else 'The data'} has no rows, or none with weight.")
        sample = joined(workers.call(Shard.sample, reader, n_rows, seed))
        y = reader.names[0] if len(reader.names) == 1 else reader.names
        dataset = read_dataset(
            sample, y, reader.roles, reader.weight, max_bins=max_bins, n_threads=n_threads, n_all_rows=n_rows
        )
        table = dataset.table.with_levels(workers.call(Shard.unseen_levels, dataset.table.schema))
        dataset = replace(dataset, table=table)
        self.dataset = replace(dataset, has_eval_set=any(n_evaluated), is_distributed=True)
        self.workers, self.n_local_rows = workers, int(counts[:, 0].max())
        time_column, none = dataset.roles.time_column, dataset.targets[:0]
        no_rows = Targets(none.values, None if reader.weight is None else none.weights, none.offsets)
        times = None if time_column is None else sample.iloc[:, [open_source(sample).positions[time_column]]]
        found = FoundGroups.of(dataset.relation, dataset) if dataset.relation else None
        self.reader = TargetReader(dataset.roles, reader.names, reader.weight, dataset.classes, no_rows, times, found)
        self.members: RemoteMembers | None = None

    def by_time(self, date: int) -> tuple[ClusterBackend, float]:
        timed, table = copy.copy(self), self.dataset.table
        timed.reader = replace(self.reader, dates=Dates(table.schema, date, np.sort(table.numbers(date))))
        parts = np.transpose(self.workers.call(Shard.spans, timed.reader.dates), (1, 2, 0))
        timed.dataset, last = with_time(self.dataset, date, [(min(first), max(last)) for first, last in parts], 1)
        return timed, last

    def ungrouped(self) -> ClusterBackend:
        plain = copy.copy(self)
        plain.dataset, plain.reader = ungrouped(self.dataset, 1), replace(self.reader, found_groups=None)
        return plain

    def start(self, plan: FitPlan) -> RemoteMembers:
        has_date = self.dataset.targets.times is None and any(field.part == "trend" for field in plan.schema.fields)
        is_last = not (plan.validation.refits or has_date or self.dataset.relation)  # or a second side may follow
        self.members = RemoteMembers(self.workers, plan, self.workers.call(Shard.start, self.reader, plan, is_last))
        return self.members

    def traffic(self) -> dict[str, float] | None:
        """What passed between the last worker and its parent. A tree here is one of every member."""
        if (members := self.members) is None:
            return None
        before, after, n_trees = members.setup_traffic, members.last[-1].traffic, max(members.n_trees, 1)
        return {
            "workers": len(members.last),
            "setup_bytes": before.n_bytes,
            "setup_round_trips": before.round_trips,
            "bytes_per_tree": (after.n_bytes - before.n_bytes) / n_trees,
            "round_trips_per_tree": (after.round_trips - before.round_trips) / n_trees,
        }


class RemoteMembers:
    def __init__(self, workers: Workers, plan: FitPlan, starts: list[Start]) -> None:
        self.workers, self.n_trees = workers, 0
        self.statistics = dict(zip(plan.features, starts[0].statistics, strict=True))
        self.scored = {fold: Targets.join([start.scored[fold] for start in starts]) for fold in starts[0].scored}
        self.scored_rows = {fold: np.zeros(0, np.int64) for fold in self.scored}
        self.cells_a_tree = max(start.cells_a_tree for start in starts)
        self._no_trees = [TreeSampler(member, plan.objective.loss).draw(0) for member in plan.members]
        self.grow(self._no_trees)  # for the first scores
        self.setup_traffic = self.last[-1].traffic

    def grow(self, rounds: Sequence[state.Trees]) -> Sequence[state.Trees]:
        self.last: list[Round] = self.workers.call(Shard.grow, rounds)
        self.n_trees += len(rounds[0].depths)
        return self.last[0].trees

    def fit_effects(self, n_sweeps: int) -> list[list[Effects]]:
        effects = self.workers.call(Shard.fit_effects, n_sweeps)[0]
        self.grow(self._no_trees)
        return effects

    def scores(self) -> list[np.ndarray]:
        return [np.concatenate(shards) for shards in zip(*(shard.scores for shard in self.last), strict=True)]
