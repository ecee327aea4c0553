"""Ways to learn about later rows from earlier ones. None wins on every table, so a backtest weighs them."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from ordboost.boosting.loop import Run
from ordboost.boosting.losses.base import MAX_STATISTIC_TARGETS
from ordboost.features.bins import sampled
from ordboost.features.definitions import Binned, Level, Part
from ordboost.features.specs import BundleSpec, ColumnSpec, EffectSpec, FeatureSpec, KeySpec
from ordboost.planning.layout import View
from ordboost.planning.offers import Offers

_HALF_LIFE = float(os.environ.get("HL", 0.2))  # of the rows: as long as the backtest
_PERIODS = int(
    os.environ.get("P", 64)
)  # in the training span, at most. As many again follow it, and with them a time still fits a byte
_FEWEST_PERIODS = 4  # that can tell drift from noise
_MOST_SERIES, _ROWS_A_SERIES, _MOST_KEYS = 1200, 8, 3  # a model holds a byte or three for each series and period
_LIKE_TIME = 0.98  # the correlation with time at which a number is just another clock
_VOTES = 10  # that the views' weights are made of


def views_of(offers: Offers, plain: View, gains: np.ndarray) -> list[View]:
    """`plain` is the view that ignores time, and `gains` gives each field's importance to it."""
    views = [plain, replace(plain, half_life=_HALF_LIFE)]
    assert offers.dataset.learning.times is not None
    if np.count_nonzero(np.bincount(offers.dataset.learning.times)) >= _FEWEST_PERIODS:
        views.append(replace(plain, order_by="time"))
        if (periods := _periods(offers)) and offers.objective.loss.n_outputs <= MAX_STATISTIC_TARGETS:
            views += [_drifting(offers, plain, gains, *periods, has_trend) for has_trend in (False, True)]
    return views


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


def _drifting(offers: Offers, plain: View, gains: np.ndarray, time: Binned, n_periods: int, has_trend: bool) -> View:
    """The level of the whole table, and of each series in it, follows its own path. The trees see no clock."""
    table, clocks = offers.dataset.table, _clocks(offers)
    features = [spec for spec in plain.features if isinstance(spec, BundleSpec) or not clocks.intersection(spec.fields)]
    codes = {spec.fields[0] for spec in features if not isinstance(spec, BundleSpec) and _is_code(spec)}
    most = min(_MOST_SERIES, offers.dataset.n_learning // _ROWS_A_SERIES)
    series = sorted((own for own in codes if table.radix(own) <= most and gains[own]), key=lambda own: -gains[own])
    keys: list[tuple[Part, ...]] = [(), *((own,) for own in series[:_MOST_KEYS])]
    effects = [EffectSpec((*key, season)) for key in keys[:2] for season in offers.seasons]
    effects += [EffectSpec((*key, time), n_periods, has_trend) for key in keys]
    static = [spec for spec in plain.effects if spec in features and spec.parts not in keys]
    return replace(plain, features=(*features, *effects), effects=(*static, *effects))


def _is_code(spec: FeatureSpec) -> bool:
    if isinstance(spec, KeySpec):
        return len(spec.parts) == 1 and isinstance(spec.parts[0], int)
    return isinstance(spec, ColumnSpec) and isinstance(spec.feature, Level)


def _clocks(offers: Offers) -> set[int]:
    """The fields of the columns that only count time, such as a year or a serial number. A date keeps its seasons."""
    table, times = offers.dataset.table, offers.dataset.learning.times
    assert times is not None
    rows = sampled(np.arange(len(times)), 2000)
    found = set()
    for index, spec in table.binning.items():
        if isinstance(spec.feature, Binned) and spec.usual_bin is None:
            ranks = rankdata([table.digits(spec.feature)[rows], times[rows]], axis=1)
            if np.ptp(ranks[0]) and abs(np.corrcoef(ranks)[0, 1]) > _LIKE_TIME:
                found |= {
                    index,
                    *(
                        own
                        for own in table.schema.fields_of[table.schema.fields[index].column]
                        if table.schema.fields[own].form == "code"
                    ),
                }
    return found


def blend_weights(runs: Sequence[Run]) -> np.ndarray:
    """Greedy ensemble selection on the rows that all these runs were scored on."""
    objective, scores = runs[0].plan.objective, [np.asarray(run.best_scores) for run in runs]
    scored, votes, total = objective.tamed(runs[0].scored), np.zeros(len(runs)), np.zeros_like(scores[0])
    for n_votes in range(1, _VOTES + 1):
        best = np.argmin([objective.loss.mean(scored, (total + own) / n_votes) for own in scores])
        votes[best], total = votes[best] + 1, total + scores[best]
    if os.environ.get("V"):
        print([round(r.best_loss / r.first_loss, 4) for r in runs], [r.best_trees for r in runs], votes)
    if os.environ.get("VIEW"):
        return np.eye(len(runs))[min(int(os.environ["VIEW"]), len(runs) - 1)]
    return votes / _VOTES
