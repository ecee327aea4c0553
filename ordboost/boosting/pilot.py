"""Quick, coarse fits that find out which derived features the data supports."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ordboost.boosting import automatic
from ordboost.boosting.assembly import ingredient_uses
from ordboost.boosting.folds import member_orders
from ordboost.boosting.interactions import Screen
from ordboost.boosting.loop import Control, Run, boost, start_members
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request
from ordboost.features.codes import likely_codes
from ordboost.features.ingredients import Ingredient
from ordboost.features.table import Table
from ordboost.tune import T

NOTES = []


@dataclass
class Pilot:
    """Proposals are tried a batch at a time on the same folds. A batch stays if the held-out loss falls."""

    ingredients: list[Ingredient]
    run: Run
    fly: Callable[[list[Ingredient]], Run]

    def try_instead(self, ingredients: list[Ingredient]) -> bool:
        if self.run.stopped_by or self.run.out_of_time:
            return False
        trial = self.fly(ingredients)
        self.run.stopped_by = trial.stopped_by
        NOTES.append(
            f"{type(ingredients[-1]).__name__[0]}{len(ingredients) - len(self.ingredients)}:{trial.best_loss / self.run.best_loss - 1:+.1%}"
        )
        if trial.stopped_by or not trial.best_loss < self.run.best_loss:
            return False
        self.ingredients, self.run = ingredients, trial
        return True

    def try_out(self, proposed: list[Ingredient]) -> bool:
        """Add these, less those that the trees hardly use."""
        before = self.ingredients
        if not proposed or not self.try_instead(before + proposed):
            return False
        uses = ingredient_uses(self.run)
        enough = uses[len(before) :] > T("least", 0.25) * uses.mean()
        self.ingredients = before + list(itertools.compress(proposed, enough))
        return True


def scout(
    table: Table, problem: Problem, n_rows: int, request: Request, control: Control, rng: np.random.Generator
) -> tuple[list[Ingredient], Run | None]:
    """Return the ingredients of the real fit, and the best pilot run, if the table is large enough for one."""
    ingredients, effort = table.base_ingredients(problem.signal), automatic.effort_of(request)
    if not ingredients or problem.n_learning < 50:
        return ingredients, None
    rows = _pilot_rows(problem, effort.pilot_rows, rng)
    seed = int(rng.integers(1 << 30))
    orders = member_orders(problem, automatic.pilot_settings(request, problem, n_rows, 1).n_members, True, rng, rows)

    def fly(trial: list[Ingredient]) -> Run:
        settings = automatic.pilot_settings(request, problem, n_rows, sum(len(own.splits) for own in trial))
        return boost(start_members(problem, trial, orders, settings, seed, control.n_threads), settings, control)

    NOTES.clear()
    pilot = Pilot(ingredients, fly(ingredients), fly)
    if not pilot.run.stopped_by and (codes := likely_codes(table, problem.signal)):
        recoded = table.with_codes(codes)
        if pilot.try_instead(recoded.base_ingredients(problem.signal)):
            table = recoded
    if not pilot.run.losses or pilot.run.stopped_by or pilot.run.out_of_time:
        return pilot.ingredients, pilot.run
    screen = Screen(table, control.n_threads)
    screen.look_at(pilot.run)
    pilot.try_out([table.cross(*cross) for cross in screen.crosses(T("n_cross", 8))])
    for _ in range(effort.generations):
        screen.look_at(pilot.run)
        keys = [*screen.codes(), *screen.combinations(effort.combinations)]
        if not pilot.try_out([table.statistics(parts, problem.signal) for parts in keys]):
            break
    NOTES.append(f"p{pilot.run.best_trees} r{pilot.run.best_loss / pilot.run.losses[0]:.2f}")
    return pilot.ingredients, pilot.run


def _pilot_rows(problem: Problem, size: int, rng: np.random.Generator) -> np.ndarray | None:
    """Some of a large table's rows. Groups stay whole."""
    if problem.n_learning <= size:
        return None
    if problem.groups is None:
        return np.sort(rng.choice(problem.n_learning, size, replace=False))
    groups = problem.groups[: problem.n_learning]
    return np.sort(np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")[:size])
