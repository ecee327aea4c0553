"""Quick, coarse fits that find out which derived features the data supports."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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
from ordboost.features.statistics import Signal
from ordboost.features.table import Table
from ordboost.threads import column_threads, run_all

_LEAST_USE = 0.25  # of the mean number of splits on an ingredient
_DERIVED_CELLS = 32_000_000  # rows x additions of one batch, which bounds their memory on a long table


@dataclass
class Pilot:
    """Proposals are tried a batch at a time on the same folds. A batch stays if the held-out loss falls."""

    ingredients: list[Ingredient]
    run: Run
    fly: Callable[[list[Ingredient]], Run]

    def try_instead(self, ingredients: list[Ingredient]) -> bool:
        if self.run.stopped_by or self.run.out_of_time or not self.run.best_loss:
            return False
        trial = self.fly(ingredients)
        self.run.stopped_by = trial.stopped_by
        if trial.stopped_by or not trial.best_loss < self.run.best_loss:
            return False
        self.ingredients, self.run = ingredients, trial
        return True

    def try_out(self, proposed: list[Ingredient], most: int) -> bool:
        """Add the `most` of these that the trees use most, less any that they hardly use."""
        before = self.ingredients
        if not proposed or not self.try_instead(before + proposed):
            return False
        uses = ingredient_uses(self.run)
        own = uses[len(before) :]
        kept = [place for place in np.argsort(-own, kind="stable")[:most] if own[place] > _LEAST_USE * uses.mean()]
        self.ingredients = before + [proposed[place] for place in sorted(kept)]
        return True


def scout(
    table: Table, problem: Problem, n_rows: int, request: Request, control: Control, rng: np.random.Generator
) -> tuple[list[Ingredient], Run | None]:
    """Return the ingredients of the real fit, and the best pilot run, if the table is large enough for one."""
    rows = _pilot_rows(problem, automatic.pilot_size(request, n_rows), rng)
    sample, task = (table, problem) if rows is None else (table.take(rows), problem.take(rows))
    base = sample.base_ingredients(task.signal)
    if not base or task.n_learning < 50:
        return table.base_ingredients(problem.signal), None
    seed = int(rng.integers(1 << 30))
    orders = member_orders(task, automatic.pilot_settings(request, task, n_rows, 1).n_members, True, rng)

    def fly(trial: list[Ingredient]) -> Run:
        settings = automatic.pilot_settings(request, task, n_rows, sum(len(own.splits) for own in trial))
        return boost(start_members(task, trial, orders, settings, seed, control.n_threads), settings, control)

    pilot = Pilot(base, fly(base), fly)
    codes = likely_codes(sample, task.signal)
    if codes and pilot.try_instead(sample.with_codes(codes).base_ingredients(task.signal)):
        table, sample, base = table.with_codes(codes), sample.with_codes(codes), pilot.ingredients
    if pilot.run.losses and pilot.run.best_loss and not pilot.run.out_of_time:
        most = max(1, _DERIVED_CELLS // n_rows)
        _add_interactions(
            pilot, Screen(sample, control.n_threads), task.signal, automatic.EFFORTS[request.effort], most
        )
    if rows is None:
        return pilot.ingredients, pilot.run
    added = run_all(
        partial(table.rebuild, signal=problem.signal),
        pilot.ingredients[len(base) :],
        column_threads(control.n_threads, n_rows),
    )
    return table.base_ingredients(problem.signal) + added, pilot.run


def _add_interactions(pilot: Pilot, screen: Screen, signal: Signal, effort: automatic.Effort, most: int) -> None:
    screen.look_at(pilot.run)
    pilot.try_out([screen.table.cross(*cross) for cross in screen.crosses()], most)
    for _ in range(effort.generations):
        screen.look_at(pilot.run)
        codes = screen.codes()
        keys = codes + screen.combinations(effort.combinations)
        if not pilot.try_out([screen.table.statistics(parts, signal) for parts in keys], most + len(codes)):
            break


def _pilot_rows(problem: Problem, size: int, rng: np.random.Generator) -> np.ndarray | None:
    """Some of a large table's rows. Groups stay whole."""
    if problem.n_learning <= 1.25 * size:
        return None
    if problem.groups is None:
        return np.sort(rng.choice(problem.n_learning, size, replace=False, shuffle=False))
    groups = problem.groups[: problem.n_learning]
    return np.sort(np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")[:size])
