"""The back end for rows in this process's memory."""

import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from ordboost.boosting.backend import Statistics
from ordboost.boosting.effects import EffectFitter, Effects
from ordboost.boosting.folds import Fold, local_folds
from ordboost.boosting.footprint import check_footprint
from ordboost.boosting.grower import Step
from ordboost.boosting.member import Member
from ordboost.boosting.plan import FitPlan
from ordboost.dataset import Dataset, Targets
from ordboost.dataset.targets import Total, unchanged
from ordboost.dataset.variants import span_of, ungrouped, with_time
from ordboost.features.encoding import CellEncoder, Encoder, KeyEncoder, encoder_for
from ordboost.features.oblique import MOST_ROWS
from ordboost.features.order import Order
from ordboost.features.specs import FeatureSpec, KeySpec, ObliqueSpec, WordSpec
from ordboost.features.statistics import StatisticTargets
from ordboost.features.table import Table
from ordboost.kernels import state
from ordboost.threads import column_threads, run_all, taken

EncoderOf = Callable[[FeatureSpec], Encoder]


class LocalBackend:
    def __init__(self, dataset: Dataset, n_threads: int = 1, members_type: type[LocalMembers] | None = None) -> None:
        self.dataset, self.n_threads, self.n_local_rows = dataset, n_threads, dataset.n_learning
        self.members_type = members_type or LocalMembers

    def by_time(self, date: int) -> tuple[LocalBackend, float]:
        parts = np.split(self.dataset.table.numbers(date), [self.dataset.n_learning] * self.dataset.has_eval_set)
        timed, last = with_time(self.dataset, date, list(map(span_of, parts)), self.n_threads)
        return LocalBackend(timed, self.n_threads, self.members_type), last

    def ungrouped(self) -> LocalBackend:
        return LocalBackend(ungrouped(self.dataset, self.n_threads), self.n_threads, self.members_type)

    def traffic(self) -> None:
        return None

    def start(self, plan: FitPlan) -> LocalMembers:
        """Each compact column passes from the table to its encoders, and is freed once the members have it.

        That halves a long fit's peak memory. The table reads again whatever it is asked for later.
        """
        targets, n_learning = self.dataset.targets, self.dataset.n_learning
        averaged = self.members_type.averaging(plan.objective.statistic_targets(targets, n_learning).values, n_learning)
        specs, n_threads = plan.features, column_threads(self.n_threads, n_learning)
        waiting = _encoders(specs, self.dataset.table, averaged, n_threads)
        self.dataset = replace(self.dataset, table=self.dataset.table.storing([]))
        pa.default_memory_pool().release_unused()  # what reading the columns left behind
        members = self.members_type(
            plan, targets, local_folds(plan, targets, n_learning, self.n_threads), self.n_threads
        )
        members.fill(waiting.pop, averaged)
        return members


def _encoders(
    specs: list[FeatureSpec], table: Table, averaged: StatisticTargets, n_threads: int
) -> dict[FeatureSpec, Encoder]:
    return dict(zip(specs, run_all(partial(encoder_for, table=table, targets=averaged), specs, n_threads), strict=True))


class LocalMembers:
    averaging = StatisticTargets  # which takes the ordered statistics

    def __init__(
        self, plan: FitPlan, targets: Targets, folds: Sequence[Fold], n_threads: int, total: Total = unchanged
    ) -> None:
        check_footprint(plan, len(folds[0].order.rows))
        self.plan, self.n_threads, self.total, learnt = plan, n_threads, total, plan.objective.tamed(targets)
        self.members = [
            Member(plan, own, _by_recency(learnt, own.half_life, fold.order, total), fold, n_threads)
            for own, fold in zip(plan.members, folds, strict=True)
        ]
        self.scored_rows = {member.plan.fold: member.fold.scored_rows for member in self.members}
        self.scored = {fold: targets[rows] for fold, rows in self.scored_rows.items()}
        self.cells_a_tree = sum(member.cells_a_tree for member in self.members)
        self.statistics: Statistics = {}
        self.fitters: dict[Member, dict[FeatureSpec, EffectFitter]] = {member: {} for member in self.members}

    def fill(self, encoder_of: EncoderOf, averaged: StatisticTargets, keep: bool = True) -> None:
        """Write the members' columns, a spec at a time. With `keep`, also learn the statistics that a model needs."""
        places: dict[FeatureSpec, list[tuple[Member, np.ndarray, np.ndarray]]] = {}
        for member in self.members:
            needs_labels = any(isinstance(spec, KeySpec | WordSpec) for spec in member.plan.features)
            in_order = taken(averaged.values, member.order.rows[: None if needs_labels else 0], self.n_threads)
            bins = member.bins
            for spec in member.plan.features:
                own, bins = bins[: len(spec.splits)], bins[len(spec.splits) :]
                places.setdefault(spec, []).append((member, in_order, own))

        def fill(spec: FeatureSpec) -> None:
            encoder = encoder_of(spec)
            for member, in_order, bins in places[spec]:
                encoder.fill(member.order, in_order, bins)
                if isinstance(encoder, KeyEncoder | CellEncoder) and spec in member.plan.effects:
                    self.fitters[member][spec] = EffectFitter(member, spec, encoder, self.total)
            if keep:
                self.statistics[spec] = encoder.statistics()

        # A network takes long even on few rows. Workers must add up their sums in the same order.
        n_rows = max(len(averaged.values), MOST_ROWS * any(isinstance(spec, ObliqueSpec) for spec in places))
        run_all(fill, places, column_threads(self.n_threads, n_rows) if self.total is unchanged else 1)

    def grow(self, rounds: Sequence[state.Trees]) -> Sequence[state.Trees]:
        for member, trees in zip(self.members, rounds, strict=True):
            member.start_round(trees)
        self.perform([member.steps for member in self.members], range(len(rounds[0].depths)))
        return rounds

    def perform(self, steps: Sequence[list[Step]], trees: range, can_abort: bool = True) -> None:
        """Every member gets a thread before any gets a second, which joins wherever the first has got to.

        Where the threads do not divide the members, the members take turns, so that no thread is left idle at the end.
        """
        n_turns = 2 if self.n_threads < len(self.members) and len(self.members) % self.n_threads else 1
        share = self.n_threads // len(self.members) + (self.n_threads > 1)
        jobs = [member.jobs(own, trees, share, n_turns) for member, own in zip(self.members, steps, strict=True)]
        queue = [job for rank in itertools.zip_longest(*jobs) for job in rank if job is not None]
        run_all(operator.call, queue, self.n_threads, abort=self._abort if can_abort else None)

    def fit_effects(self, n_sweeps: int) -> list[list[Effects]]:
        def fit(member: Member) -> list[Effects]:
            for _ in range(n_sweeps):
                effects = [self.fitters[member][spec].step() for spec in member.plan.effects]
            return effects

        # Workers must add up their sums in the same order, and a user's loss may not be safe on threads.
        in_turn = self.total is not unchanged or self.plan.objective.loss.derives_in_python
        return run_all(fit, self.members, 1 if in_turn else self.n_threads)

    def _abort(self) -> None:
        for member in self.members:
            member.abort()

    def scores(self) -> list[np.ndarray]:
        return [member.validation_scores() for member in self.members]


def _by_recency(targets: Targets, half_life: float | None, order: Order, total: Total) -> Targets:
    """Weigh later rows more. The training rows' mean weight stays as it is."""
    if half_life is None or targets.times is None:
        return targets
    counts = total(np.bincount(targets.times[order.rows[: order.n_training]]))
    weights = 2 ** ((np.cumsum(counts) - counts / 2) / counts.sum() / half_life)
    weights = (weights * counts.sum() / (weights @ counts)).take(targets.times, mode="clip")
    return replace(targets, weights=weights if targets.weights is None else weights * targets.weights)
