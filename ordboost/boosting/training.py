"""A whole fit: read the table, scout, boost, and assemble the model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from ordboost.boosting import automatic
from ordboost.boosting.assembly import assemble
from ordboost.boosting.folds import member_orders
from ordboost.boosting.loop import Control, Run, boost, start_members
from ordboost.boosting.pilot import NOTES, scout
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request, Settings
from ordboost.features.ingredients import Ingredient
from ordboost.features.table import Table, read_table
from ordboost.frames import Source
from ordboost.model.model import Model


@dataclass(frozen=True)
class Fitted:
    model: Model
    run: Run
    table: Table


def train(
    sources: Sequence[Source], names: Sequence[str], problem: Problem, request: Request, control: Control
) -> Fitted:
    """Fit on the columns `names` of `sources`: the learning rows, then any eval_set."""
    max_bins = automatic.max_bins(request, problem.n_learning, len(names))
    table = read_table(sources, names, request.column_types, request.monotone_constraints, max_bins, control.n_threads)
    rng = np.random.default_rng(request.random_state)
    ingredients, settings, notes = prepare(table, problem, problem.n_learning, request, control, rng)
    hold_out = request.stops_early and len(sources) == 1
    orders = member_orders(problem, settings.n_members, hold_out, rng)
    members = start_members(problem, ingredients, orders, settings, int(rng.integers(1 << 30)), control.n_threads)
    run = boost(members, settings, control)
    model = finished_model(table, problem, run)
    model.info["notes"] = notes
    return Fitted(model, run, table)


def prepare(
    table: Table, problem: Problem, n_rows: int, request: Request, control: Control, rng: np.random.Generator
) -> tuple[list[Ingredient], Settings, str]:
    """Choose the ingredients and settings for `n_rows` learning rows: those of `table`, or those it is a sample of."""
    ingredients, pilot = scout(table, problem, n_rows, request, Control(control.n_threads, control.deadline), rng)
    settings = automatic.final_settings(request, problem, n_rows, sum(len(own.splits) for own in ingredients), pilot)
    return ingredients, settings, " ".join(NOTES)


def finished_model(table: Table, problem: Problem, run: Run) -> Model:
    features, forest, _ = assemble(run)
    used = {field for feature in features for field in feature.fields}
    schema = table.schema.without_levels(set(range(len(table.fields))) - used)
    chosen = asdict(replace(run.settings, n_estimators=run.trees_kept)) | {"max_bins": table.max_bins}
    return Model(schema, features, forest, problem.units.bias, problem.loss.link, info={"chosen": chosen})
