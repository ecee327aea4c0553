"""A whole fit: read the table, scout, boost, and assemble the model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import cast

import numpy as np
import pyarrow as pa

from ordboost.boosting import automatic
from ordboost.boosting.assembly import assemble
from ordboost.boosting.budget import Budget, pilot_control
from ordboost.boosting.folds import member_orders
from ordboost.boosting.loop import Control, Run, boost, start_members
from ordboost.boosting.member import AnyMember, Member
from ordboost.boosting.pilot import scout
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request, Settings
from ordboost.features.ingredients import Ingredient
from ordboost.features.table import Table, read_table
from ordboost.frames import Schema, Source
from ordboost.model.model import Model


@dataclass(frozen=True)
class Fitted:
    model: Model
    run: Run
    table: Table


def train(
    sources: Sequence[Source],
    names: Sequence[str],
    problem: Problem,
    request: Request,
    control: Control,
    schema: Schema | None = None,
    prime: Callable[[Table, Sequence[Member]], None] | None = None,
) -> Fitted:
    """Fit on the columns `names` of `sources`: the learning rows, then any eval_set.

    `schema` replaces detection. `prime` sets the members' first scores, for trees that add to another model.
    """
    max_bins, began = automatic.max_bins(request, problem.n_learning), time.monotonic()
    kinds, signs = request.column_types, request.monotone_constraints
    table = read_table(sources, names, kinds, signs, max_bins, control.n_threads, schema)
    rng = np.random.default_rng(request.random_state)
    budget = Budget(problem, request, control, time.monotonic() - began, may_stand_in=prime is None)
    try:
        ingredients, settings = prepare(table, problem, problem.n_learning, request, budget.control, rng)
        settings = budget.affordable(settings)
        _release(budget.pilot.members if budget.pilot else [])
        orders = member_orders(problem, settings.n_members, request.stops_early and len(sources) == 1, rng)
        if prime is None:
            table.release_codes()
        pa.default_memory_pool().release_unused()  # what reading the columns left behind
        seed = int(rng.integers(1 << 30))
        members = start_members(problem, ingredients, orders, settings, seed, control.n_threads, last_use=prime is None)
        if prime is not None:
            prime(table, members)
        run = budget.best_of(boost(members, settings, replace(control, deadline=budget.control.deadline)))
        _release(members)
    except KeyboardInterrupt as interruption:
        run = budget.stand_in(interruption)
    try:
        model = finished_model(table, problem, run)
    except KeyboardInterrupt as interruption:  # too close to the end to lose the trees
        run.stopped_by, model = interruption, finished_model(table, problem, run)
    return Fitted(model, run, table)


def _release(members: Sequence[AnyMember]) -> None:
    for member in members:
        cast(Member, member).release()


def prepare(
    table: Table, problem: Problem, n_rows: int, request: Request, control: Control, rng: np.random.Generator
) -> tuple[list[Ingredient], Settings]:
    """Choose the ingredients and settings for `n_rows` learning rows: those of `table`, or those it is a sample of."""
    ingredients, pilot = scout(table, problem, n_rows, request, pilot_control(control), rng)
    settings = automatic.final_settings(request, problem, n_rows, ingredients, pilot)
    return ingredients, settings


def finished_model(table: Table, problem: Problem, run: Run) -> Model:
    features, forest = assemble(run)
    used = {field for feature in features for field in feature.fields}
    schema = table.schema.without_levels(set(range(len(table.fields))) - used)
    chosen = asdict(replace(run.settings, n_estimators=run.trees_kept)) | {"max_bins": table.max_bins}
    chosen["colsample"] = run.members[0].planner.n_drawn / max(len(run.members[0].planner.uses), 1) or 1.0
    return Model(schema, features, forest, problem.units.bias, problem.loss.link, info={"chosen": chosen})
