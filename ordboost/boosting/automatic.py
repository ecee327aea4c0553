"""Settings chosen from the size of the data, and from how a pilot fit went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordboost.boosting.loop import Run
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request, Settings
from ordboost.features.ingredients import Ingredient, KeyStatistics
from ordboost.kernels.state import GROUP


@dataclass(frozen=True)
class Effort:
    trees: int  # in all members together, which bounds the time to fit and to predict
    averaged_trees: int  # the same, where more trees pay more
    members: int  # at most
    rates: tuple[float, float]  # the lowest and highest learning rate
    pilot_rows: int
    pilot_trees: int
    pilot_rate: float
    generations: int  # how often combinations are proposed
    combinations: int  # tried each time, at most


EFFORTS = {
    "fast": Effort(500, 500, 4, (0.08, 0.3), 15_000, 40, 0.4, 1, 10),
    "balanced": Effort(2000, 3600, 8, (0.03, 0.2), 60_000, 100, 0.3, 2, 16),
    "best": Effort(12_000, 24_000, 16, (0.015, 0.1), 200_000, 200, 0.2, 3, 20),
}
_ROWS_THAT_HALVE_MEMBERS = (20_000, 200_000, 800_000, 3_000_000)  # averaging pays less on more rows
_FEW_ROWS = 1000
_SETTLED = 0.8  # a pilot whose best tree came later than this share of its trees had more to learn
_LONGEST = 150.0  # trees x rate, for a pilot that did not settle


def max_bins(request: Request, n_rows: int) -> int:
    return request.max_bins or (32 if n_rows < 2000 else 64 if n_rows < 10_000 else 128)


def _subsample(n_rows: int, least: float = 0.15) -> float:
    return float(np.clip(0.6 * np.sqrt(30_000 / n_rows), min(least, 1_500_000 / n_rows), 0.6))


def _columns_drawn(n_rows: int, n_columns: int) -> int:
    """Whole groups, since a group's histograms are filled in one pass. Few rows call for more chance."""
    return GROUP * max(1, round((3.3 if n_rows >= _FEW_ROWS else 2.0) * np.sqrt(n_columns) / GROUP))


def pilot_size(request: Request, n_rows: int) -> int:
    """More of a very large table, where rare levels begin to matter, unless the fit itself is short."""
    least = EFFORTS[request.effort].pilot_rows
    return int(np.clip(n_rows // 12, least, 6 * least)) if request.stops_early else min(least, max(n_rows // 3, 20_000))


def pilot_settings(request: Request, problem: Problem, n_rows: int, n_columns: int) -> Settings:
    """`problem` holds the pilot's sample of the `n_rows` learning rows."""
    effort = EFFORTS[request.effort]
    pilot_rows = problem.n_learning
    n_trees = effort.pilot_trees
    if request.n_estimators is not None:  # a short fit gets a short pilot
        share = request.n_estimators * (request.n_members or 1) * n_rows / pilot_rows / 100
        n_trees = int(min(n_trees, max(share, 200_000 / pilot_rows, 16)))
    return Settings(
        n_estimators=n_trees,
        patience=16,
        learning_rate=effort.pilot_rate,
        max_depth=5,
        n_members=min(effort.members, 4 if pilot_rows < 4000 else 2 if pilot_rows < 40_000 else 1),
        ordered=request.boosting == "ordered",
        linear_leaves=request.linear_leaves is not False and not problem.loss.searches_line,
        reg_lambda=2.0,
        subsample=0.7 * _subsample(pilot_rows),
        columns_drawn=_columns_drawn(n_rows, n_columns),
        focused=True,
        boldness=0.75,
    )


def final_settings(
    request: Request, problem: Problem, n_rows: int, ingredients: Sequence[Ingredient], pilot: Run | None
) -> Settings:
    """`n_rows` counts all learning rows. On a cluster, `problem` holds only a sample of them."""
    n_columns = sum(len(ingredient.splits) for ingredient in ingredients)
    length, noise = _length_and_noise(pilot, n_rows)
    # Statistics differ from order to order, and a projection from tree to tree: averaging more trees pays for both.
    averages = problem.loss.n_outputs > 1 or any(isinstance(own, KeyStatistics) for own in ingredients)
    n_members, n_trees, rate = _spend(request, length, n_rows, averages)
    deep = length >= _LONGEST / 3 and noise < 0.5 and n_rows >= 10_000
    chosen = Settings(
        n_estimators=n_trees,
        patience=int(max(2, length / 8) / rate) + 1 if request.stops_early else None,
        learning_rate=rate,
        max_depth=8 if deep else 6 if n_rows >= _FEW_ROWS else 5,
        n_members=n_members,
        ordered=request.boosting == "ordered",
        linear_leaves=not problem.loss.searches_line,
        reg_lambda=float(np.clip(4 * noise, 0.1, 3)),  # nearly pure leaves have tiny hessians
        subsample=_subsample(n_rows) if request.stops_early else _subsample(n_rows, 0.4),  # no later tree can make up
        columns_drawn=_columns_drawn(n_rows, n_columns),
        focused=True,
        boldness=1.0 if deep else 0.5,
        jitter=0.5 if n_members > 1 else 0.0,
        overshoot=1.2,
    )
    names = ("max_depth", "linear_leaves", "reg_lambda", "reg_alpha", "min_split_gain", "subsample")
    asked = {name: getattr(request, name) for name in names if getattr(request, name) is not None}
    if request.colsample is not None:
        asked |= {"columns_drawn": max(1, round(request.colsample * n_columns)), "focused": False}
    if request.early_stopping_rounds is not None:
        asked |= {"patience": request.early_stopping_rounds, "overshoot": 1.0}
    return replace(chosen, **asked)


def _length_and_noise(pilot: Run | None, n_rows: int) -> tuple[float, float]:
    """How long a fit should run, as trees x rate, and the share of the loss that it cannot remove."""
    if pilot is None or not pilot.losses or not pilot.best_loss > 0:
        return 6.0, 0.5
    length = 1.5 * max(pilot.best_trees, 8) * pilot.settings.learning_rate
    length *= np.sqrt(n_rows / pilot.members[0].problem.n_learning)
    allowed = pilot.n_trees if pilot.out_of_time else pilot.settings.n_estimators
    if pilot.best_trees >= _SETTLED * allowed:  # judge what is left by the latest progress
        halfway = np.interp(pilot.best_trees / 2, pilot.checked_at, pilot.losses)
        length *= 0.6 + 40 * (halfway / pilot.best_loss - 1)
    return float(min(length, _LONGEST)), pilot.best_loss / pilot.losses[0]


def _spend(request: Request, length: float, n_rows: int, averages: bool) -> tuple[int, int, float]:
    """Share the effort's trees out. Return the members, the most trees of each, and the learning rate."""
    effort = EFFORTS[request.effort]
    budget = effort.averaged_trees if averages else effort.trees
    each = request.n_estimators or 1.3 * length / np.sqrt(effort.rates[0] * effort.rates[1])
    halvings = int(np.searchsorted(_ROWS_THAT_HALVE_MEMBERS, n_rows)) + (not request.stops_early)
    in_pairs = max(2, int(budget / each) // 2 * 2)  # so that two threads share them evenly
    n_members = max(1, min(effort.members >> halvings, in_pairs))
    n_trees = request.n_estimators or budget // n_members
    suitable = (
        np.clip(1.2 * length / n_trees, *effort.rates) if request.stops_early else np.clip(length / n_trees, 0.002, 0.3)
    )
    rate = request.learning_rate or float(suitable)
    if request.n_estimators is None:  # a short fit may overrun its share, and a lower rate earns more trees
        n_trees = max(100, round(n_trees * suitable / rate * (1.0 if length >= _LONGEST / 2 else 1.5)))
    return request.n_members or n_members, n_trees, rate
