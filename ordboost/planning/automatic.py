"""Settings chosen from the size of the data, and from how a pilot fit went."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ordboost.boosting.loop import Run
from ordboost.boosting.plan import Settings, Stopping
from ordboost.dataset import Dataset
from ordboost.features.specs import KeySpec
from ordboost.kernels.state import GROUP
from ordboost.planning.layout import Ensemble, View, folds_to_judge_by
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
    crosses: int  # kept, at most
    varies: bool  # whether members with other settings are tried


EFFORTS = {
    "fast": Effort(500, 500, 4, (0.08, 0.3), 15_000, 40, 0.4, 1, 10, 8, False),
    "balanced": Effort(2000, 3600, 6, (0.08, 0.2), 60_000, 100, 0.3, 2, 16, 32, False),
    "best": Effort(6000, 12_000, 12, (0.03, 0.15), 200_000, 100, 0.3, 3, 20, 48, True),
}
_ROWS_OF_ALL_MEMBERS = 16_000  # averaging removes noise, which falls with the root of the rows: so do the members
_ROWS_OF_A_FULL_SAMPLE, _FULL_SAMPLE = 30_000, 0.6  # a larger share would make the trees too alike to average well
_MOST_SAMPLED = 1_500_000  # rows, which place a split as well as any more would
_SETTLED = 0.8  # a pilot whose best tree came later than this share of its trees had more to learn
_SLOWER = 1.5  # a lower rate overfits later than the pilot's, by about this much
_LEAST_PROGRESS = 1 / 60  # doubling a fit's length must lower the loss by this share to be worth the trees
_LONGEST = 150.0  # trees x rate: past it, a fit would need a rate at which it no longer gains
_SPARE = 1.2  # times the length: averaged members go on gaining after a single one has begun to overfit
_LEAST_NOISE = 0.05  # a lower one shows one overwhelming effect, such as a trend, and not finer detail
_OUTPUTS_OF_A_TREE = 16  # that cost about as much as the search for its splits
_ROWS_OF_A_CHEAP_TREE = 300_000  # on many more, twice the rate halves the time for a few thousandths of the loss
_BINS_OFFERED = 20  # fewer lose accuracy, and more only cost time


def _subsample(n_rows: int, least: float = 0.15) -> float:
    """The rows drawn grow with the root of the table's."""
    share = _FULL_SAMPLE * math.sqrt(_ROWS_OF_A_FULL_SAMPLE / n_rows)
    return float(np.clip(share, min(least, _MOST_SAMPLED / n_rows), _FULL_SAMPLE))


def _columns_drawn(n_rows: int, n_columns: int) -> int:
    """A few times the root of the columns, as in a forest, and fewer where few rows would let chance pick among them.

    Whole groups, since a group's histograms are filled in one pass.
    """
    multiple = np.interp(n_rows, (500, 1500), (2.0, 3.3))
    return GROUP * max(1, round(multiple * math.sqrt(n_columns) / GROUP))


def _crowding(request: FitRequest) -> float:
    """How many ordinary trees' time and room a tree with so many outputs takes."""
    return max(1, request.loss.n_outputs / _OUTPUTS_OF_A_TREE - 1)


def _depth(n_rows: int, length: float, noise: float, crowding: float) -> int:
    """A histogram's best number of cells grows with the cube root of rows x signal / noise. So do a tree's leaves.

    But a fit that settles soon has little detail to find, and a leaf with many outputs needs as many times the rows.
    """
    signal = max(1 - noise, 1e-3) / max(noise, _LEAST_NOISE)
    n_leaves = max(min(4 * (n_rows * signal) ** (1 / 3), 48 + 2 * length), 32) / crowding
    return int(np.clip(round(math.log2(n_leaves)), 4, 8))


def pilot_size(request: FitRequest, n_rows: int) -> int:
    """More of a very large table, where rare levels begin to matter, unless the fit itself is short."""
    least = EFFORTS[request.effort].pilot_rows
    return int(np.clip(n_rows // 12, least, 6 * least)) if request.stops_early else min(least, max(n_rows // 3, 20_000))


def pilot_ensemble(request: FitRequest, sample: Dataset, n_columns: int) -> Ensemble:
    effort, pilot_rows, n_rows = EFFORTS[request.effort], sample.n_learning, sample.n_all_rows
    n_trees = max(16, round(effort.pilot_trees / math.sqrt(_crowding(request))))
    if request.n_estimators is not None:  # a pilot of a hundredth of the fit's work, or of about a tenth of a second
        share = request.n_estimators * (request.n_members or 1) * n_rows / pilot_rows / 100
        n_trees = int(min(n_trees, max(share, 200_000 / pilot_rows, 16)))
    settings = Settings(  # midway between those for noisy and for clean tables, and a little cheaper
        learning_rate=effort.pilot_rate,
        max_depth=5,
        ordered=request.boosting == "ordered",
        linear_leaves=request.linear_leaves is not False and not request.loss.searches_line,
        reg_lambda=2.0,
        subsample=0.7 * _subsample(pilot_rows),
        max_columns=_columns_drawn(n_rows, n_columns),
        bins_offered=_BINS_OFFERED,
        gain_share=0.75,
    )
    n_members = min(4, folds_to_judge_by(pilot_rows))
    if sample.targets.times is not None:  # more members would not bring more rows to score
        n_members = -(-n_members // 2)
    return Ensemble(n_members, settings, Stopping(n_trees, patience=16))


def final_ensemble(
    request: FitRequest, n_rows: int, views: Sequence[View], pilot: Run | None, pilot_rows: int, fewest_members: int = 1
) -> Ensemble:
    features = views[0].features
    length, noise = length_and_noise(pilot, n_rows / max(pilot_rows, 1))
    # Statistics differ from order to order, and a projection from tree to tree: averaging more trees pays for both.
    averages = request.loss.n_outputs > 1 or any(isinstance(spec, KeySpec) for spec in features)
    n_members, n_trees, rate = _spend(request, length, n_rows, averages, max(fewest_members, len(views)))
    chosen = Settings(
        learning_rate=rate,
        max_depth=_depth(n_rows, length, noise, _crowding(request)),
        ordered=request.boosting == "ordered",
        linear_leaves=not request.loss.searches_line,
        reg_lambda=float(np.clip(4 * noise, 0.1, 3)),  # nearly pure leaves have tiny hessians
        subsample=_subsample(n_rows) if request.stops_early else _subsample(n_rows, 0.4),  # no later tree can make up
        max_columns=_columns_drawn(n_rows, views[0].n_columns),
        bins_offered=_BINS_OFFERED,
        gain_share=max(0.5, 1 - noise),  # the cosine is the steadier score, and the gain the keener
        score_noise=0.5 if n_members > 1 else 0.0,  # members that differ more gain more from their average
    )
    stopping = Stopping(n_trees, request.early_stopping_rounds, every_tree=request.stops_early)
    if request.n_estimators is None and request.early_stopping_rounds is None:
        stopping = Stopping(n_trees, patience_for(length, rate), overshoot=_SPARE)
    return Ensemble(n_members, as_asked(chosen, request, views[0].n_columns), stopping)


def as_asked(settings: Settings, request: FitRequest, n_columns: int) -> Settings:
    """What the user set stands."""
    names = ("max_depth", "linear_leaves", "reg_lambda", "reg_alpha", "min_split_gain", "subsample")
    asked = {name: getattr(request, name) for name in names if getattr(request, name) is not None}
    if request.colsample is not None:
        asked["max_columns"] = max(1, round(request.colsample * n_columns))
    return replace(settings, **asked)


def patience_for(length: float, rate: float) -> int:
    """The held-out loss wanders for two full steps, and like a random walk for more in a long fit."""
    return int(max(2, math.sqrt(length) / 2) / rate) + 1


def _has_settled(pilot: Run) -> bool:
    return pilot.best_trees < _SETTLED * (pilot.n_trees if pilot.out_of_time else pilot.plan.stopping.max_trees)


def progress(pilot: Run) -> float:
    """By what share the loss was higher at half of the trees, if it had more to learn."""
    if _has_settled(pilot) or not pilot.best_loss > 0:
        return 0.0
    return float(np.interp(pilot.best_trees / 2, pilot.checked_at, pilot.losses) / pilot.best_loss - 1)


def length_and_noise(pilot: Run | None, more_rows: float = 1.0) -> tuple[float, float]:
    """How long a fit should run, as trees x rate, and the share of the loss that it cannot remove."""
    if pilot is None or not pilot.losses or not pilot.best_loss > 0:
        return 6.0, 0.5  # too few rows to tell: enough to learn a clear effect, and no more
    length = _SLOWER * max(pilot.best_trees, 8) * pilot.plan.members[0].settings.learning_rate * math.sqrt(more_rows)
    length *= max(1, progress(pilot) / _LEAST_PROGRESS)  # each doubling gains about half as much as the last
    return float(min(length, _LONGEST)), pilot.best_loss / pilot.first_loss


def _spend(request: FitRequest, length: float, n_rows: int, averages: bool, fewest: int) -> tuple[int, int, float]:
    """Share the effort's trees out. Return the members, the most trees of each, and the learning rate."""
    effort = EFFORTS[request.effort]
    budget, middling_rate = effort.averaged_trees if averages else effort.trees, math.sqrt(math.prod(effort.rates))
    budget, highest = round(budget / _crowding(request)), effort.rates[1]
    dearness = _crowding(request) * max(1, n_rows / _ROWS_OF_A_CHEAP_TREE)
    lowest = min(effort.rates[0] * math.sqrt(dearness), highest)  # dear trees must each do more
    affordable = max(2, int(budget / (request.n_estimators or _SPARE * length / middling_rate)))
    useful = effort.members * min(1, math.sqrt(_ROWS_OF_ALL_MEMBERS / n_rows))
    useful /= 1 if request.stops_early else 2  # without folds, members differ less
    n_members = max(fewest, min(round(useful), affordable))
    n_trees = request.n_estimators or max(1, budget // n_members)
    suitable = (
        np.clip(_SPARE * length / n_trees, lowest, highest)
        if request.stops_early
        else np.clip(length / n_trees, 0.002, 0.3)
    )
    rate = request.learning_rate or float(suitable)
    if request.n_estimators is None:  # the shorter a fit, the more it may overrun its share. A lower rate earns trees
        n_trees = max(
            100,
            round(min(length / rate, effort.trees / 2)),
            round(n_trees * suitable / rate * np.interp(length, (0, _LONGEST), (1.5, 1))),
        )
    return request.n_members or n_members, n_trees, rate
