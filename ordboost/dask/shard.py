"""One worker's part of a fit. The client calls each public method on all shards at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ordboost.boosting.effects import Effects
from ordboost.boosting.folds import BODY_SHARES, Splitter
from ordboost.boosting.local import LocalMembers
from ordboost.boosting.plan import FitPlan
from ordboost.dask.allreduce import AllReduce, Traffic
from ordboost.dask.growing import Grower
from ordboost.dask.partitions import Partitions, draw_sample
from ordboost.dask.statistics import SharedStatisticTargets
from ordboost.dask.targets import Dates, TargetReader
from ordboost.dataset import Targets
from ordboost.dataset.variants import span_of
from ordboost.features.definitions import Feature
from ordboost.features.encoding import encoder_for, parts_of
from ordboost.features.table import Table
from ordboost.frames import Schema
from ordboost.kernels import state

_SPANS = 64  # span s ends at the share (s / _SPANS)^2 of the rows: the earliest, with the least history, are smallest
_SPAN_SHARES = sorted({*BODY_SHARES, *((np.arange(_SPANS + 1) / _SPANS) ** 2).tolist()})
_LOTS = _SPANS**2  # so that the first span is one lot


@dataclass(frozen=True)
class Start:
    """What the client needs from a shard to steer the members."""

    cells_a_tree: int  # of one thread
    scored: dict[int, Targets]
    statistics: list[list[Feature]]  # of the plan's features, from the root only


@dataclass(frozen=True)
class Round:
    trees: Sequence[state.Trees]  # from the root only
    scores: list[np.ndarray]
    traffic: Traffic  # since the fit began


class Shard:
    def __init__(self, workers: AllReduce, parts: list[Partitions], n_threads: int) -> None:
        """`parts` holds the learning rows, then those of any eval_set."""
        self.workers, self.parts, self.n_threads = workers, parts, n_threads

    def count(self, reader: TargetReader) -> list[int]:
        self.parts = list(map(reader.without_weightless, self.parts))
        return [part.n_rows for part in self.parts]

    def sample(self, reader: TargetReader, n_all_rows: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng([seed, self.workers.rank])
        return draw_sample(self.parts[0], n_all_rows, partial(reader.telling_rows, self.parts[0]), rng)

    def unseen_levels(self, schema: Schema) -> dict[int, pa.Array]:
        return schema.unseen_levels(self.parts[0])

    def spans(self, dates: Dates) -> list[tuple[float, float]]:
        return [span_of(dates.of(part)) for part in self.parts]

    def start(self, reader: TargetReader, plan: FitPlan, is_last: bool) -> Start:
        """Set the members up, together with the other shards. The raw rows are let go after their last use."""
        parts, self.parts = self.parts, [] if is_last else self.parts
        targets, n_learning = reader.read(self.workers, parts), parts[0].n_rows
        plan.objective.loss.check(targets, reader.names)
        needed = [part for spec in plan.features for part in parts_of(spec)]
        table = Table(plan.schema, parts).storing(needed, self.n_threads)
        averaged = SharedStatisticTargets(plan.objective.statistic_targets(targets).values, n_learning, self.workers)
        rng = np.random.default_rng([plan.seed, self.workers.rank])
        lots = rng.integers(_LOTS, size=n_learning, dtype=np.int16)
        splitter = Splitter(
            targets, n_learning, rng, np.random.default_rng(plan.seed), self.workers.total, lots, _SPAN_SHARES
        )
        members = LocalMembers(plan, targets, splitter.folds(plan), self.n_threads, self.workers.total)
        members.fill(partial(encoder_for, table=table, targets=averaged), averaged)
        self.grower = Grower(self.workers, members)
        scored = {fold: replace(own, times=None, groups=None) for fold, own in members.scored.items()}
        statistics = [] if self.workers.rank else [members.statistics[spec] for spec in plan.features]
        return Start(members.cells_a_tree // self.n_threads + 1, scored, statistics)

    def fit_effects(self, n_sweeps: int) -> list[list[Effects]]:
        effects = self.grower.local.fit_effects(n_sweeps)
        return [] if self.workers.rank else effects

    def grow(self, rounds: Sequence[state.Trees]) -> Round:
        self.grower.grow(rounds)
        return Round([] if self.workers.rank else rounds, self.grower.local.scores(), self.workers.traffic)
