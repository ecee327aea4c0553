"""Settings chosen from the size of the data, and from how a pilot fit went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordboost.boosting.loop import Run
from ordboost.boosting.plan import Settings, Stopping
from ordboost.dataset import Dataset
from ordboost.features.specs import KeySpec
from ordboost.kernels.state import GROUP
from ordboost.planning.layout import Ensemble, View
from ordboost.planning.request import FitRequest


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


def _subsample(n_rows: int, least: float = 0.15) -> float:
    return float(np.clip(0.6 * np.sqrt(30_000 / n_rows), min(least, 1_500_000 / n_rows), 0.6))


def _columns_drawn(n_rows: int, n_columns: int) -> int:
    """Whole groups, since a group's histograms are filled in one pass. Few rows call for more chance."""
    return GROUP * max(1, round((3.3 if n_rows >= _FEW_ROWS else 2.0) * np.sqrt(n_columns) / GROUP))


def pilot_size(request: FitRequest, n_rows: int) -> int:
    """More of a very large table, where rare levels begin to matter, unless the fit itself is short."""
    least = EFFORTS[request.effort].pilot_rows
    return int(np.clip(n_rows // 12, least, 6 * least)) if request.stops_early else min(least, max(n_rows // 3, 20_000))


def pilot_ensemble(request: FitRequest, sample: Dataset, n_columns: int) -> Ensemble:
    effort, pilot_rows, n_rows = EFFORTS[request.effort], sample.n_learning, sample.n_all_rows
    n_trees = effort.pilot_trees
    if request.n_estimators is not None:  # a short fit gets a short pilot
        share = request.n_estimators * (request.n_members or 1) * n_rows / pilot_rows / 100
        n_trees = int(min(n_trees, max(share, 200_000 / pilot_rows, 16)))
    settings = Settings(
        learning_rate=effort.pilot_rate,
        max_depth=5,
        ordered=request.boosting == "ordered",
        linear_leaves=request.linear_leaves is not False and not request.loss.searches_line,
        reg_lambda=2.0,
        subsample=0.7 * _subsample(pilot_rows),
        max_columns=_columns_drawn(n_rows, n_columns),
        gain_share=0.75,
    )
    n_members = min(effort.members, 4 if pilot_rows < 4000 else 2 if pilot_rows < 40_000 else 1)
    if sample.targets.times is not None:  # more members would not bring more rows to score
        n_members = -(-n_members // 2)
    return Ensemble(n_members, settings, Stopping(n_trees, patience=16))


def final_ensemble(
    request: FitRequest, n_rows: int, views: Sequence[View], pilot: Run | None, pilot_rows: int
) -> Ensemble:
    features = views[0].features
    n_columns = sum(len(spec.splits) for spec in features)
    length, noise = _length_and_noise(pilot, n_rows / max(pilot_rows, 1))
    # Statistics differ from order to order, and a projection from tree to tree: averaging more trees pays for both.
    averages = request.loss.n_outputs > 1 or any(isinstance(spec, KeySpec) for spec in features)
    n_members, n_trees, rate = _spend(request, length, n_rows, averages)
    n_members = request.n_members or max(n_members, len(views))
    deep = length >= _LONGEST / 3 and noise < 0.5 and n_rows >= 10_000
    chosen = Settings(
        learning_rate=rate,
        max_depth=8 if deep else 6 if n_rows >= _FEW_ROWS else 5,
        ordered=request.boosting == "ordered",
        linear_leaves=not request.loss.searches_line,
        reg_lambda=float(np.clip(4 * noise, 0.1, 3)),  # nearly pure leaves have tiny hessians
        subsample=_subsample(n_rows) if request.stops_early else _subsample(n_rows, 0.4),  # no later tree can make up
        max_columns=_columns_drawn(n_rows, n_columns),
        gain_share=1.0 if deep else 0.5,
        score_noise=0.5 if n_members > 1 else 0.0,
    )
    names = ("max_depth", "linear_leaves", "reg_lambda", "reg_alpha", "min_split_gain", "subsample")
    asked = {name: getattr(request, name) for name in names if getattr(request, name) is not None}
    if request.colsample is not None:
        asked["max_columns"] = max(1, round(request.colsample * n_columns))
    stopping = Stopping(n_trees, request.early_stopping_rounds, every_tree=request.stops_early)
    if request.n_estimators is None and request.early_stopping_rounds is None:
        stopping = Stopping(n_trees, int(max(2, length / 8) / rate) + 1, overshoot=1.2)
    return Ensemble(n_members, replace(chosen, **asked), stopping)


def _has_settled(pilot: Run) -> bool:
    return pilot.best_trees < _SETTLED * (pilot.n_trees if pilot.out_of_time else pilot.plan.stopping.max_trees)


def progress(pilot: Run) -> float:
    """By what share the loss was higher at half of the trees, if it had more to learn."""
    if _has_settled(pilot) or not pilot.best_loss > 0:
        return 0.0
    return float(np.interp(pilot.best_trees / 2, pilot.checked_at, pilot.losses) / pilot.best_loss - 1)


def _length_and_noise(pilot: Run | None, more_rows: float) -> tuple[float, float]:
    """How long a fit should run, as trees x rate, and the share of the loss that it cannot remove."""
    if pilot is None or not pilot.losses or not pilot.best_loss > 0:
        return 6.0, 0.5
    length = 1.5 * max(pilot.best_trees, 8) * pilot.plan.members[0].settings.learning_rate
    length *= np.sqrt(more_rows)
    if not _has_settled(pilot):  # judge what is left by the latest progress
        length *= 0.6 + 40 * progress(pilot)
    return float(min(length, _LONGEST)), pilot.best_loss / pilot.first_loss


def _spend(request: FitRequest, length: float, n_rows: int, averages: bool) -> tuple[int, int, float]:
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
