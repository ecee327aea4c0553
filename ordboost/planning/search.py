"""What the pilot tries, and in which order: codes, effects, derived features, and then views."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ordboost.boosting.loop import Control, Run
from ordboost.boosting.losses.base import MAX_STATISTIC_TARGETS
from ordboost.boosting.objective import Objective
from ordboost.boosting.plan import Stopping
from ordboost.features.oblique import N_DIRECTIONS
from ordboost.features.specs import ObliqueSpec
from ordboost.planning import automatic
from ordboost.planning.codes import likely_codes
from ordboost.planning.layout import Ensemble, View
from ordboost.planning.offers import Offers
from ordboost.planning.pilot import FEW_CROSSES, GAIN_OF_MANY, Pilot, view_of
from ordboost.planning.request import FitRequest
from ordboost.planning.screening import Parts, Screen
from ordboost.planning.variations import variations_of
from ordboost.planning.views import views_of, weighed
from ordboost.threads import column_threads, run_all

_FEWEST_ROWS = 50  # that a pilot can learn anything from
_MOST_EFFECTS = 8  # keys. Each costs four bytes a row, and a pass over the rows at every refit
# Effects help a short, coarse pilot more than the real fit, so they must lower its loss by a share. A large share shows
# a floor under the statistics, which would mislead the screening: such effects come first.
_GAIN_OF_EFFECTS, _GAIN_OF_A_FLOOR = 0.004, 0.15
_RARE = 0.02  # rates below it share three bins of a statistic, so there effects stay unless they clearly harm
_SIGN_OF_A_FLOOR = 3.0  # standard errors by which a key predicts the residuals
_MOST_NOISE = 0.7  # of the loss: with more left, the shape of the signal is too faint to learn
_TRIAL_TREES = 200  # that a variation gets, at a rate that lets it settle in about so many
_TRIAL_RATES = (0.1, 0.3)  # lower would waste time on a short fit, and higher is too rough to compare by
_DERIVED_CELLS = 32_000_000  # rows x additions of one batch, which bounds their memory on a long table


def choose_views(
    offers: Offers, request: FitRequest, control: Control, rng: np.random.Generator, watch: Callable[[Pilot], None]
) -> tuple[Offers, list[View], Run | None]:
    """Return the table as it is best read, its views, and the pilot run that sets the length, if there is one."""
    base = offers.base()  # the whole table's specs serve its sample too
    sample = _sample(offers, automatic.pilot_size(request, offers.dataset.n_all_rows), rng)
    if not base or sample.dataset.n_learning < _FEWEST_ROWS:
        return offers, [view_of(base, [])], None
    watch(pilot := Pilot(sample, request, control, rng))
    pilot.try_instead(base)
    if codes := likely_codes(sample, pilot.averaged):
        coded = offers.with_codes(codes)
        if pilot.try_instead(coded.base(), sample.with_codes(codes)):
            offers, base = coded, pilot.features
    if pilot.run and pilot.run.losses and pilot.run.best_loss and not pilot.run.out_of_time:
        _add_derived(pilot, automatic.EFFORTS[request.effort], max(1, _DERIVED_CELLS // offers.dataset.n_all_rows))
    features = pilot.features
    if sample.dataset.n_learning < offers.dataset.n_learning:
        features = [*base, *map(offers.again, features[len(base) :])]
    plain = view_of(features, pilot.effects)
    if pilot.out_of_time or not (pilot.run and pilot.run.losses):
        return offers, [plain], pilot.run
    if offers.dataset.targets.times is not None:
        return offers, *_contest(pilot, views_of(offers, plain, pilot.gains), None)
    if not (automatic.EFFORTS[request.effort].varies and pilot.run.best_loss):
        return offers, [plain], pilot.run
    return offers, *_contest(pilot, *_varied(pilot, plain))


def _varied(pilot: Pilot, plain: View) -> tuple[list[View], Ensemble]:
    """The variations of the final members, and how to try them."""
    request, sample = pilot.request, pilot.offers.dataset
    usual = automatic.final_ensemble(request, sample.n_all_rows, [plain], pilot.run, sample.n_learning)
    length, _ = automatic.length_and_noise(pilot.run)
    rate = float(np.clip(length / _TRIAL_TREES, *_TRIAL_RATES))
    stopping = Stopping(min(_TRIAL_TREES, usual.stopping.max_trees), automatic.patience_for(length, rate))
    ensemble = Ensemble(len(pilot.folds), replace(usual.settings, learning_rate=rate), stopping)
    return variations_of(plain, usual.settings, pilot.sums, request), ensemble


def _contest(pilot: Pilot, views: list[View], ensemble: Ensemble | None) -> tuple[list[View], Run | None]:
    """Weigh the views that there is time to try."""
    runs = []
    for view in views:
        run = pilot.trial(view, pilot.offers, ensemble)[0]
        if run.stopped_by:
            raise run.stopped_by
        if run.out_of_time:
            break
        runs.append(run)
    if not runs:
        return views[:1], pilot.run
    return weighed(views[: len(runs)], runs, keeps_rate=pilot.request.learning_rate is not None)


def _add_derived(pilot: Pilot, effort: automatic.Effort, most: int) -> None:
    offers, screen = pilot.offers, Screen(pilot.offers, pilot.control.n_threads)
    screen.look_at(pilot.importances(), pilot.residuals)
    columns = screen.effects(pilot.features, combined=False)
    _try_effects(pilot, list(columns) if max(columns.values(), default=0) > _SIGN_OF_A_FLOOR else [], _GAIN_OF_A_FLOOR)
    screen.look_at(pilot.importances(), pilot.residuals)
    is_clean = automatic.length_and_noise(pilot.run)[1] < _MOST_NOISE
    crosses = screen.crosses(needs_a_sign=not (is_clean and pilot.run and automatic.progress(pilot.run)))
    n_threads = column_threads(pilot.control.n_threads, offers.dataset.n_learning)
    pilot.try_crosses(run_all(lambda cross: offers.cross(*cross), crosses, n_threads), min(most, effort.crosses))
    if effort.crosses > FEW_CROSSES and is_clean and most >= N_DIRECTIONS and (fields := screen.summed(2 * most)):
        pilot.sums = ObliqueSpec(fields)
        pilot.try_instead([*pilot.features, pilot.sums], gain=pilot.chance + GAIN_OF_MANY)
    for _ in range(effort.generations):
        screen.look_at(pilot.importances(), pilot.residuals)
        codes = screen.codes()
        keys = codes + screen.combinations(effort.combinations)
        if not pilot.try_out(list(map(offers.key, keys)), most + len(codes)):
            break
    screen.look_at(pilot.importances(), pilot.residuals)
    if not pilot.effects:
        is_rare = (offers.objective.priors * (1 - offers.objective.priors)).max() < _RARE
        gain = -pilot.chance if is_rare else _GAIN_OF_EFFECTS
        _try_effects(pilot, list(screen.effects(pilot.features, combined=False)), gain)
    combinations = screen.effects(pilot.features, combined=True)
    _try_effects(pilot, [key for key in combinations if combinations[key] > _SIGN_OF_A_FLOOR], _GAIN_OF_A_FLOOR)


def _try_effects(pilot: Pilot, keys: list[Parts], gain: float) -> None:
    if keys and pilot.run and pilot.offers.objective.loss.n_outputs <= MAX_STATISTIC_TARGETS:
        gain = 1 - (1 - gain) / (1 + automatic.progress(pilot.run))  # more trees would have won that much anyway
        pilot.try_instead(pilot.features, effects=[*pilot.effects, *keys][:_MOST_EFFECTS], gain=gain)


def _sample(offers: Offers, size: int, rng: np.random.Generator) -> Offers:
    """Some of a large table's rows, in the same units. Groups stay whole."""
    learning = offers.dataset.learning
    if len(learning) <= 1.25 * size:
        return offers
    if learning.groups is None:
        rows = rng.choice(len(learning), size, replace=False, shuffle=False)
    else:
        rows = np.argsort(rng.permutation(learning.groups.max() + 1)[learning.groups], kind="stable")[:size]
    dataset, whole = offers.dataset.take(np.sort(rows)), offers.objective
    return Offers(dataset, Objective.of(whole.loss, dataset.targets, whole.units, whole.winsor, len(whole.priors)))
