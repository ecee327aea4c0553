"""Ways to learn about later rows from earlier ones. None wins on every table, so a backtest weighs them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from ordboost.boosting.loop import Run
from ordboost.boosting.losses.base import MAX_STATISTIC_TARGETS
from ordboost.features.bins import sampled
from ordboost.features.definitions import Binned, Level
from ordboost.features.specs import BundleSpec, ColumnSpec, EffectSpec, FeatureSpec, KeySpec, thresholds
from ordboost.planning.layout import View
from ordboost.planning.offers import Offers
from ordboost.planning.screening import Parts

_HALF_LIFE = 0.35  # of the rows: the earliest still count for a seventh, which a slope in time needs
_PERIODS = 64  # in the training span, at most. As many again follow it, and with them a time still fits a byte
_FEWEST_PERIODS = 4  # that can tell drift from noise
_MOST_SERIES, _MOST_KEYS = 1200, 3  # a model holds a byte or three for each series and period
_LIKE_TIME = 0.98  # the correlation with time at which a number is just another clock
_FIRST_CHECK = 8  # trees: a pilot cannot tell shorter lengths apart
_VOTES = 10  # that the views' weights are made of
_IN_THE_RUNNING = 1.3  # times the lowest loss. One backtest is a noisy judge, so each such view starts with a vote


def views_of(offers: Offers, plain: View, gains: np.ndarray) -> list[View]:
    """`plain` is the view that ignores time, and `gains` gives each field's importance to it.

    Paths carry a level's trend forward. Leaves with a slope in time carry that of any effect, as growth in ratios asks.
    """
    clocks = _clocks(offers)
    plain = replace(plain, features=tuple(_without_slope(spec, clocks) for spec in plain.features))
    if not (periods := _periods(offers)):
        return [plain, replace(plain, half_life=_HALF_LIFE)]
    features = tuple(spec for spec in plain.features if isinstance(spec, BundleSpec) or not clocks & {*spec.fields})
    timeless = View(features, tuple(spec for spec in plain.effects if spec in features))
    time, n_periods = periods
    seasonal, paths = timeless, []
    if offers.objective.loss.n_outputs <= MAX_STATISTIC_TARGETS:
        keys = _series(offers, features, gains, n_periods)
        seasonal = _with(timeless, [EffectSpec((*key, season)) for key in keys[:2] for season in offers.seasons])
        moving = replace(seasonal, effects=tuple(spec for spec in seasonal.effects if spec.parts not in keys))
        paths = [_with(moving, [EffectSpec((*key, time), n_periods) for key in keys])]
    clock = ColumnSpec(time, thresholds(time.n_bins, gap_bin=n_periods))
    sloped = [seasonal, replace(paths[0] if paths else seasonal, half_life=_HALF_LIFE)]
    return [plain, *paths, *(replace(view, features=(*view.features, clock)) for view in sloped)]


def _with(view: View, effects: list[EffectSpec]) -> View:
    return replace(view, features=(*view.features, *effects), effects=(*effects, *view.effects))


def _without_slope(spec: FeatureSpec, clocks: set[int]) -> FeatureSpec:
    """A slope in a clock would reach into the backtest's rows, whose bins exist, but never past the last bin."""
    if not isinstance(spec, ColumnSpec) or not clocks & {*spec.fields}:
        return spec
    return replace(spec, splits=(replace(spec.splits[0], sloped=False),))


def _periods(offers: Offers) -> tuple[Binned, int] | None:
    """Bins of time, each a whole number of the table's own steps, and how many of them the training span has."""
    fields = offers.time_fields()
    if (index := fields.get("trend", fields.get("value"))) is None or offers.sign(index):
        return None
    times = np.unique(offers.dataset.table.numbers(index)[: offers.dataset.n_learning]).astype(np.float64)
    if len(times) < _FEWEST_PERIODS or not np.isfinite(span := times[-1] - times[0]):
        return None
    n_steps = round(span / np.median(np.diff(times)))
    steps = -(-(n_steps + 1) // _PERIODS)
    n_periods, step = -(-(n_steps + 1) // steps), span / n_steps
    return Binned((index,), times[-1] + step * (0.5 + steps * np.arange(1 - n_periods, n_periods))), n_periods


def _series(offers: Offers, features: Sequence[FeatureSpec], gains: np.ndarray, n_periods: int) -> list[Parts]:
    """The keys whose levels may follow paths of their own: the whole table's, and then the leading codes."""
    codes = {spec.fields[0] for spec in features if not isinstance(spec, BundleSpec) and _is_code(spec)}
    most = min(_MOST_SERIES, 2 * offers.dataset.n_learning // n_periods)  # a series has a row in half of the periods
    series = [own for own in codes if offers.dataset.table.radix(own) <= most and gains[own]]
    return [(), *((own,) for own in sorted(series, key=lambda own: -gains[own])[:_MOST_KEYS])]


def _is_code(spec: FeatureSpec) -> bool:
    if isinstance(spec, KeySpec):
        return len(spec.parts) == 1 and isinstance(spec.parts[0], int)
    return isinstance(spec, ColumnSpec) and isinstance(spec.feature, Level)


def _clocks(offers: Offers) -> set[int]:
    """The fields of the columns that only count time, such as a year or a serial number. A date keeps its seasons."""
    table, times = offers.dataset.table, offers.dataset.learning.times
    assert times is not None
    rows, schema, found = sampled(np.arange(len(times)), 2000), table.schema, set()
    for index, spec in table.binning.items():
        if isinstance(spec.feature, Binned) and spec.usual_bin is None:
            ranks = rankdata([table.digits(spec.feature)[rows], times[rows]], axis=1)
            if np.ptp(ranks[0]) and abs(np.corrcoef(ranks)[0, 1]) > _LIKE_TIME:
                siblings = schema.fields_of[schema.fields[index].column]
                found |= {index, *(own for own in siblings if schema.fields[own].form == "code")}
    return found


def weighed(views: Sequence[View], runs: Sequence[Run], keeps_rate: bool) -> tuple[list[View], Run]:
    """The views that earn a weight in these backtests, paced to end together, and the longest of their runs."""
    chosen = np.flatnonzero(weights := _blend_weights(runs)).tolist()
    lengths = np.array([max(run.best_trees, _FIRST_CHECK) for run in runs]) * (weights > 0)
    paces = np.ones(len(runs)) if keeps_rate else lengths / lengths.max()
    kept = [replace(views[at], weight=float(weights[at]), pace=float(paces[at])) for at in chosen]
    return kept, runs[max(chosen, key=lambda at: runs[at].best_trees)]


def _blend_weights(runs: Sequence[Run]) -> np.ndarray:
    """Greedy ensemble selection on the rows that all these runs were scored on."""
    objective, scores = runs[0].plan.objective, [np.asarray(run.best_scores) for run in runs]
    scored, losses = objective.tamed(runs[0].scored), np.array([run.best_loss for run in runs])
    is_backtest = runs[0].plan.validation.hold_out == "time"
    votes = (is_backtest & (losses < _IN_THE_RUNNING * losses.min())).astype(float)
    total = np.tensordot(votes, scores, 1)
    for n_votes in range(int(votes.sum()) + 1, _VOTES + 1):
        best = np.argmin([objective.loss.mean(scored, (total + own) / n_votes) for own in scores])
        votes[best], total = votes[best] + 1, total + scores[best]
    return votes / _VOTES
