"""Quick, coarse fits that find out which derived features the data supports, and how long a fit it needs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ordboost.boosting.assembly import field_gains, split_counts
from ordboost.boosting.folds import Fold, local_folds
from ordboost.boosting.local import LocalMembers
from ordboost.boosting.loop import Control, Run, grow
from ordboost.boosting.losses.base import MAX_STATISTIC_TARGETS
from ordboost.boosting.objective import Objective
from ordboost.boosting.plan import Stopping
from ordboost.dataset import Dataset
from ordboost.features.encoding import Encoder, encoder_for
from ordboost.features.oblique import N_DIRECTIONS
from ordboost.features.specs import FeatureSpec, KeySpec, ObliqueSpec
from ordboost.planning import automatic
from ordboost.planning.codes import likely_codes
from ordboost.planning.layout import Ensemble, View, laid_out, validation_for
from ordboost.planning.offers import Offers
from ordboost.planning.request import FitRequest
from ordboost.planning.screening import Parts, Residuals, Screen
from ordboost.planning.variations import variations_of
from ordboost.planning.views import views_of, weighed
from ordboost.threads import column_threads

_FEWEST_ROWS = 50  # that a pilot can learn anything from
_LEAST_USE = 0.25  # of the mean number of splits on a feature
_MOST_EFFECTS = 8  # keys. Each costs four bytes a row, and a pass over the rows at every refit
# Effects help a short, coarse pilot more than the real fit, so they must lower its loss by a share. A large share shows
# a floor under the statistics, which would mislead the screening: such effects come first.
_GAIN_OF_EFFECTS, _GAIN_OF_A_FLOOR = 0.004, 0.15
_RARE = 0.02  # rates below it share three bins of a statistic, so there effects stay unless they clearly harm
_SIGN_OF_A_FLOOR = 3.0  # standard errors by which a key predicts the residuals
_CHANCE = 0.3  # over the root of the rows scored: the share by which two trials' losses differ for no reason
# More numbers to cut speed a pilot up even where the full fit would lose by them, so many must gain more than a few.
_FEW_CROSSES, _GAIN_OF_MANY = 8, 0.015
_MOST_NOISE = 0.7  # of the loss: with more left, the shape of the signal is too faint to learn
_TRIAL_TREES = 200  # that a variation gets, at a rate that lets it settle in about so many
_DERIVED_CELLS = 32_000_000  # rows x additions of one batch, which bounds their memory on a long table


class Pilot:
    """Proposals are tried a batch at a time on the same folds. A batch stays if the held-out loss falls."""

    def __init__(self, offers: Offers, request: FitRequest, control: Control, rng: np.random.Generator) -> None:
        self.offers, self.request, self.control, dataset = offers, request, control, offers.dataset
        self.averaged = offers.objective.statistic_targets(dataset.targets, dataset.n_learning)
        self.seed = int(rng.integers(1 << 30))
        self.features: list[FeatureSpec] = []
        self.effects: list[Parts] = []
        self.folds: list[Fold] = []  # the same in every trial
        self.gains = np.zeros(len(dataset.table.schema.fields))  # each field's highest in any trial that stayed
        self.run: Run | None = None  # the best so far
        self.sums: ObliqueSpec | None = None  # that were tried
        self.out_of_time = False
        self._encoders: dict[FeatureSpec, Encoder] = {}

    def _encoder(self, spec: FeatureSpec) -> Encoder:
        if spec not in self._encoders:
            self._encoders[spec] = encoder_for(spec, self.offers.dataset.table, self.averaged)
        return self._encoders[spec]

    def try_instead(
        self,
        features: list[FeatureSpec],
        offers: Offers | None = None,
        effects: list[Parts] | None = None,
        gain: float = 0.0,
    ) -> bool:
        if self.run is not None and (self.run.out_of_time or not self.run.best_loss):
            return False
        offers, effects = offers or self.offers, effects or self.effects
        trial, members = self.trial(_view(features, effects), offers)
        if is_better := self.run is None or trial.best_loss < (1 - gain) * self.run.best_loss:
            self.offers, self.features, self.effects = offers, features, effects
            self._keep(trial, members)
        if trial.stopped_by is not None:
            raise trial.stopped_by
        return is_better

    def _keep(self, run: Run, members: LocalMembers) -> None:
        self.run, self.residuals = run, Residuals.of(members.members[0])
        self.gains = np.maximum(self.gains, field_gains(run))

    def trial(self, view: View, offers: Offers, ensemble: Ensemble | None = None) -> tuple[Run, LocalMembers]:
        dataset, n_threads = offers.dataset, self.control.n_threads
        ensemble = ensemble or automatic.pilot_ensemble(self.request, dataset, view.n_columns)
        validation = replace(validation_for(dataset, dataset.n_learning), n_judging=None)
        plan = laid_out(offers, [view], ensemble, validation, self.seed)
        self.folds = self.folds or local_folds(plan, dataset.targets, dataset.n_learning)
        members = LocalMembers(plan, dataset.targets, self.folds, n_threads)
        members.fill(self._encoder, self.averaged, column_threads(n_threads, dataset.n_learning), keep=False)
        run = grow(plan, members, self.control)
        self.out_of_time |= run.out_of_time
        return run, members

    def try_out(self, proposed: list[FeatureSpec], most: int) -> bool:
        """Add the `most` of these that the trees use most, less any that they hardly use."""
        before = self.features
        if not proposed or not self.try_instead(before + proposed) or self.run is None:
            return False
        self.features = before + _most_used(self.run, proposed, most)
        return True

    def try_crosses(self, proposed: list[FeatureSpec], most: int) -> None:
        """A trial of them all shows which to keep. Many are kept if they gain much, and a few do not gain more."""
        if not proposed or self.run is None or self.run.out_of_time:
            return
        before, loss_before = self.features, self.run.best_loss
        run, members = self.trial(_view(before + proposed, self.effects), self.offers)
        if run.stopped_by is not None:
            raise run.stopped_by
        if run.best_loss < loss_before * (1 + _GAIN_OF_MANY):
            self.try_instead(before + _most_used(run, proposed, min(most, _FEW_CROSSES)), gain=self.chance)
        to_beat = min(loss_before * (1 - self.chance - _GAIN_OF_MANY), self.run.best_loss * (1 + self.chance))
        if most > _FEW_CROSSES and run.best_loss < to_beat:
            self._keep(run, members)
            self.features = before + _most_used(run, proposed, most)

    @property
    def chance(self) -> float:
        return _CHANCE / np.sqrt(max(len(self.run.judged) if self.run else 0, 1))

    def importances(self) -> np.ndarray:
        """Of each field. Effects take over the gains of their keys, so with those the earlier trials count too."""
        return self.gains if self.effects or self.run is None else field_gains(self.run)

    def stand_in(self, cause: BaseException | None) -> tuple[Run, Dataset]:
        """The best run, ready to be a model, and the rows that it was grown on."""
        assert self.run is not None
        statistics = {spec: self._encoder(spec).statistics() for spec in self.run.plan.features}
        return replace(self.run, statistics=statistics, stopped_by=cause, is_stand_in=True), self.offers.dataset


def _most_used(run: Run, proposed: list[FeatureSpec], most: int) -> list[FeatureSpec]:
    uses = split_counts(run)
    least = _LEAST_USE * uses.total() / len(run.plan.members[0].features)
    kept = sorted(proposed, key=lambda spec: -uses[spec])[:most]
    return [spec for spec in proposed if spec in kept and uses[spec] > least]


def _view(features: list[FeatureSpec], effects: list[Parts]) -> View:
    return View(
        tuple(features), tuple(spec for spec in features if isinstance(spec, KeySpec) and spec.parts in effects)
    )


def choose_views(
    offers: Offers, request: FitRequest, control: Control, rng: np.random.Generator, watch: Callable[[Pilot], None]
) -> tuple[Offers, list[View], Run | None]:
    """Return the table as it is best read, its views, and the pilot run that sets the length, if there is one."""
    sample = _sample(offers, automatic.pilot_size(request, offers.dataset.n_all_rows), rng)
    base = offers.base()  # the whole table's specs serve its sample too
    if not base or sample.dataset.n_learning < _FEWEST_ROWS:
        return offers, [_view(base, [])], None
    watch(pilot := Pilot(sample, request, control, rng))
    pilot.try_instead(base)
    if codes := likely_codes(sample, pilot.averaged):
        coded = offers.with_codes(codes)
        if pilot.try_instead(coded.base(), sample.with_codes(codes)):
            offers, base = coded, pilot.features
    if pilot.run and pilot.run.losses and pilot.run.best_loss and not pilot.run.out_of_time:
        _add_derived(pilot, automatic.EFFORTS[request.effort], max(1, _DERIVED_CELLS // offers.dataset.n_all_rows))
    is_whole = sample.dataset.n_learning == offers.dataset.n_learning
    features = pilot.features if is_whole else base + list(map(offers.again, pilot.features[len(base) :]))
    plain = _view(features, pilot.effects)
    if pilot.out_of_time or not (pilot.run and pilot.run.losses):
        return offers, [plain], pilot.run
    if offers.dataset.targets.times is not None:
        return offers, *_contest(pilot, views_of(offers, plain, pilot.gains), None)
    if not (automatic.EFFORTS[request.effort].varies and pilot.run.best_loss):
        return offers, [plain], pilot.run
    usual = automatic.final_ensemble(request, offers.dataset.n_all_rows, [plain], pilot.run, sample.dataset.n_learning)
    views = variations_of(plain, usual.settings, pilot.sums, request)
    length, _ = automatic.length_and_noise(pilot.run)
    rate = float(np.clip(length / _TRIAL_TREES, 0.1, 0.3))
    stopping = Stopping(min(_TRIAL_TREES, usual.stopping.max_trees), automatic.patience_for(length, rate))
    return offers, *_contest(
        pilot, views, Ensemble(len(pilot.folds), replace(usual.settings, learning_rate=rate), stopping)
    )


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
    pilot.try_crosses([offers.cross(*cross) for cross in crosses], min(most, effort.crosses))
    if effort.crosses > _FEW_CROSSES and is_clean and most >= N_DIRECTIONS and (fields := screen.summed()):
        pilot.sums = ObliqueSpec(fields)
        pilot.try_instead([*pilot.features, pilot.sums], gain=pilot.chance + _GAIN_OF_MANY)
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
