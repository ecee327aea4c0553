"""One worker's part of a fit. The client calls each public method on all shards at once."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ordboost.boosting import automatic
from ordboost.boosting.budget import Budget
from ordboost.boosting.loop import Control, start_members
from ordboost.boosting.member import JUDGED_MODEL
from ordboost.boosting.settings import Settings
from ordboost.boosting.training import prepare
from ordboost.dask.growing import Grower
from ordboost.dask.levels import Levels, merge_levels, unseen_levels, with_more_levels
from ordboost.dask.order import shared_orders
from ordboost.dask.partitions import Partitions, draw_sample, joined
from ordboost.dask.recipes import Described, Recipe, rebuild, recipes_of
from ordboost.dask.steering import Brief, Outcomes, Steering, Terms, first_of_each_class, with_weight
from ordboost.dask.team import Team, Traffic
from ordboost.explain.giveaways import giveaways_among, leading_fields
from ordboost.features.table import Table, read_table
from ordboost.frames import Schema
from ordboost.kernels import state


@dataclass(frozen=True)
class Plan:
    """What the root chose on the sample."""

    table: Table  # without rows
    recipes: list[Recipe]
    settings: Settings
    seed: int
    giveaways: dict[str, float]


@dataclass(frozen=True)
class Start:
    """What the client needs from a shard to steer the members."""

    n_rows: int
    cells_a_tree: int  # of one thread
    held_out: Outcomes  # of the rows that any member is judged on
    judged: list[np.ndarray]  # each member's places among those
    shared: tuple[Terms, Plan, list[Described]] | None  # from the root only


@dataclass(frozen=True)
class Round:
    trees: list[state.Trees] | None  # from the root only
    scores: list[np.ndarray]  # each member's, of its judged rows
    traffic: Traffic  # since the fit began


class Shard:
    def __init__(self, team: Team, parts: list[Partitions], n_threads: int) -> None:
        """`parts` holds the learning rows, then those of any eval_set."""
        self.team, self.parts, self.n_threads = team, parts, n_threads

    def start(self, brief: Brief) -> Start:
        """Settle everything with the other shards, and set the members up. The raw rows are then let go."""
        deadline = time.monotonic() + brief.seconds_left
        parts, self.parts = [with_weight(part, brief.weight) for part in self.parts], []
        counts = self.team.total(np.array([part.n_rows for part in parts]))
        if not counts.all():
            raise ValueError(f"{'The data' if not counts[0] else 'eval_set'} has no rows, or none with weight.")
        terms, plan = self._plan(brief, parts[0], int(counts[0]), deadline)
        steering = Steering.read(self.team, brief, terms, parts)
        source = Partitions([frame for part in parts for frame in part.frames], parts[0].meta)
        problem, settings = steering.problem, plan.settings
        ingredients = rebuild(plan.recipes, plan.table.schema, source, problem.signal, self.n_threads)
        hold_out = terms.task.request.stops_early and not brief.has_eval_set
        n_evaluated = len(problem) - problem.n_learning
        orders = shared_orders(self.team, steering.dealer, n_evaluated, settings.n_members, hold_out, plan.seed)
        # On one thread, because the shards must merge their statistics in the same order.
        members = start_members(problem, ingredients, orders, settings, plan.seed, 1)
        described = list(map(Described.of, ingredients))
        for member in members:
            member.ingredients = described
            if brief.has_eval_set:  # also where this shard has none of the eval_set's rows
                member.growth = member.growth._replace(leaves=member.growth.leaves._replace(saved_model=JUDGED_MODEL))
        self.grower = Grower(self.team, members, self.n_threads)
        self._judged = [steering.dealer.judged(self.team, order) if hold_out else slice(None) for order in orders]
        judged = [order.validation_rows[places] for order, places in zip(orders, self._judged, strict=True)]
        held_out = np.unique(np.concatenate(judged))
        return Start(
            problem.n_learning,
            members[0].cells_a_tree // self.n_threads + 1,
            Outcomes.of(problem, held_out),
            [held_out.searchsorted(rows) for rows in judged],
            None if self.team.rank else (terms, plan, described),
        )

    def grow(self, plans: list[state.Trees]) -> Round:
        self.grower.grow(plans)
        members = zip(self.grower.members, self._judged, strict=True)
        scores = [member.judged_scores()[places] for member, places in members]
        return Round(None if self.team.rank else plans, scores, self.team.traffic)

    def _plan(self, brief: Brief, learning: Partitions, n_all: int, deadline: float) -> tuple[Terms, Plan]:
        root = _Root(brief, n_all, self.team.agree(learning.n_rows, max), Control(self.n_threads, deadline))
        rng = np.random.default_rng([brief.seed, self.team.rank])
        sample = draw_sample(learning, n_all, partial(first_of_each_class, brief, learning), rng)
        terms, schema = self.team.agree(sample, joined, root.survey)
        return terms, self.team.agree(unseen_levels(schema, learning), merge_levels, root.plan)


class _Root:
    """The decisions that the root takes on the sample, just as a local fit takes them on its table."""

    def __init__(self, brief: Brief, n_rows: int, most_rows: int, control: Control) -> None:
        self.brief, self.n_rows, self.most_rows, self.control = brief, n_rows, most_rows, control

    def survey(self, sample: pd.DataFrame) -> tuple[Terms, Schema]:
        self.task = task = self.brief.estimator._prepare(sample, self.brief.y, self.brief.weight)
        request, max_bins = task.request, automatic.max_bins(task.request, self.n_rows)
        self.table = read_table(
            task.sources,
            task.names,
            request.column_types,
            request.monotone_constraints,
            max_bins,
            self.control.n_threads,
        )
        return Terms.of(task, sample), self.table.schema

    def plan(self, unseen: Levels) -> Plan:
        table, problem, request = with_more_levels(self.table, unseen), self.task.problem, self.task.request
        rng = np.random.default_rng(request.random_state)
        # The time that a tree takes depends on the rows of the largest shard.
        budget = Budget(replace(problem, n_learning=self.most_rows), request, self.control, 0.0, may_stand_in=False)
        ingredients, settings = prepare(table, problem, self.n_rows, request, budget.control, rng)
        suspects = [] if budget.pilot is None else leading_fields(budget.pilot, len(table.fields))
        recipes = [recipe for ingredient in ingredients for recipe in recipes_of(ingredient)]
        without_rows = replace(table, sources=[], fields=[None] * len(table.fields))
        settings, seed = budget.affordable(settings), int(rng.integers(1 << 30))
        return Plan(without_rows, recipes, settings, seed, giveaways_among(suspects, table, problem))
