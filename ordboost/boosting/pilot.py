"""Quick, coarse fits that find out which features and settings suit the data."""

from dataclasses import dataclass

import numpy as np

from ordboost.boosting.assembly import field_gains
from ordboost.boosting.folds import member_orders
from ordboost.boosting.interactions import Screen
from ordboost.boosting.loop import Control, Run, boost, start_members
from ordboost.boosting.member import Member
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Settings
from ordboost.features.ingredients import Ingredient
from ordboost.features.table import Table
from ordboost.tune import T

PILOT_ROWS = 100_000


@dataclass
class Findings:
    ingredients: list[Ingredient]
    run: Run | None = None
    notes: str = ""


def scout(
    table: Table,
    problem: Problem,
    base: list[Ingredient],
    settings: Settings,
    control: Control,
    rng: np.random.Generator,
) -> Findings:
    rows = None
    if problem.n_learning > PILOT_ROWS:
        rows = np.sort(rng.choice(problem.n_learning, PILOT_ROWS, replace=False))
    orders = member_orders(problem, settings.n_members, True, rng, rows)
    seed = int(rng.integers(1 << 30))

    def fly(ingredients: list[Ingredient]) -> Run:
        return boost(start_members(problem, ingredients, orders, settings, seed, control.n_threads), settings, control)

    first = fly(base)
    assert isinstance(first.members[0], Member)
    screen = Screen.of(table, first.members[0], field_gains(first, len(table.fields)))
    codes = screen.codes(T("z_code", 2.0))
    combinations = screen.combinations({parts[0] for parts in codes}, T("n_parts", 10), T("beam", 3), T("z", 3.0))
    crosses = screen.crosses(T("n_numbers", 6), T("z_cross", 2.5))
    best = lambda scores, n: sorted(scores, key=lambda key: -scores[key])[:n]
    extra = [table.statistics(parts, problem.signal) for parts in [*codes, *best(combinations, T("n_comb", 16))]]
    extra += [table.cross(*cross) for cross in best(crosses, T("n_cross", 8))]
    notes = (
        f"p{first.best_trees} r{first.best_loss / first.losses[0]:.2f} c{len(codes)}/{len(combinations)}/{len(crosses)}"
    )
    if not extra or T("no_extra", False):
        return Findings(base, first, notes)
    second = fly(base + extra)
    notes += f" {second.best_loss / first.best_loss - 1:+.1%}"
    if second.best_loss > first.best_loss * T("keep", 1.0):
        return Findings(base, first, notes)
    return Findings(base + extra, second, notes)
