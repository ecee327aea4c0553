"""Quick, coarse fits that find out which derived features the data supports, and how long a fit it needs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ordboost.boosting.assembly import split_counts
from ordboost.boosting.folds import local_folds
from ordboost.boosting.local import LocalMembers
from ordboost.boosting.loop import Control, Run, grow
from ordboost.boosting.losses.base import MAX_STATISTIC_TARGETS
from ordboost.boosting.objective import Objective
from ordboost.boosting.plan import FitPlan
from ordboost.dataset import Dataset
from ordboost.features.encoding import Encoder, encoder_for
from ordboost.features.specs import FeatureSpec, KeySpec
from ordboost.planning import automatic
from ordboost.planning.codes import likely_codes
from ordboost.planning.layout import laid_out, validation_for
from ordboost.planning.offers import Offers
from ordboost.planning.request import FitRequest
from ordboost.planning.screening import Parts, Residuals, Screen
from ordboost.threads import column_threads

_FEWEST_ROWS = 50  # that a pilot can learn anything from
_LEAST_USE = 0.25  # of the mean number of splits on a feature
_DERIVED_CELLS = 32_000_000  # rows x additions of one batch, which bounds their memory on a long table


class Pilot:
    """Proposals are tried a batch at a time on the same folds. A batch stays if the held-out loss falls."""

    def __init__(self, offers: Offers, request: FitRequest, control: Control, rng: np.random.Generator) -> None:
        self.offers, self.request, self.control, dataset = offers, request, control, offers.dataset
        self.averaged = offers.objective.statistic_targets(dataset.targets, dataset.n_learning)
        self.seed = int(rng.integers(1 << 30))
        self.effects: list[Parts] = []
        self.folds = local_folds(self._plan(offers, [], []), dataset.targets, dataset.n_learning)
        self.features: list[FeatureSpec] = []
        self.run: Run | None = None  # the best so far
        self.out_of_time = False
        self._encoders: dict[FeatureSpec, Encoder] = {}

    def _plan(self, offers: Offers, features: list[FeatureSpec], effects: list[Parts]) -> FitPlan:
        dataset = offers.dataset
        ensemble = automatic.pilot_ensemble(self.request, dataset, sum(len(spec.splits) for spec in features))
        keys = tuple(spec for spec in features if isinstance(spec, KeySpec) and spec.parts in effects)
        validation = validation_for(dataset, dataset.n_learning, ensemble.n_members)
        return laid_out(offers, features, replace(ensemble, effects=keys), validation, self.seed)

    def _encoder(self, spec: FeatureSpec) -> Encoder:
        if spec not in self._encoders:
            self._encoders[spec] = encoder_for(spec, self.offers.dataset.table, self.averaged)
        return self._encoders[spec]

    def try_instead(
        self, features: list[FeatureSpec], offers: Offers | None = None, effects: list[Parts] | None = None
    ) -> bool:
        if self.run is not None and (self.run.out_of_time or not self.run.best_loss):
            return False
        offers, n_threads = offers or self.offers, self.control.n_threads
        members = LocalMembers(
            self._plan(offers, features, effects := effects or self.effects),
            offers.dataset.targets,
            self.folds,
            n_threads,
        )
        members.fill(self._encoder, self.averaged, column_threads(n_threads, offers.dataset.n_learning), keep=False)
        trial = grow(members.plan, members, self.control)
        self.out_of_time |= trial.out_of_time
        if is_better := self.run is None or trial.best_loss < self.run.best_loss:
            self.offers, self.features, self.effects, self.run = offers, features, effects, trial
            self.residuals = Residuals.of(members.members[0])
        if trial.stopped_by is not None:
            raise trial.stopped_by
        return is_better

    def try_out(self, proposed: list[FeatureSpec], most: int) -> bool:
        """Add the `most` of these that the trees use most, less any that they hardly use."""
        before = self.features
        if not proposed or not self.try_instead(before + proposed) or self.run is None:
            return False
        uses = split_counts(self.run)
        least = _LEAST_USE * uses.total() / len(self.features)
        kept = sorted(proposed, key=lambda spec: -uses[spec])[:most]
        self.features = before + [spec for spec in proposed if spec in kept and uses[spec] > least]
        return True

    def stand_in(self, cause: BaseException | None) -> tuple[Run, Dataset]:
        """The best run, ready to be a model, and the rows that it was grown on."""
        assert self.run is not None
        statistics = {spec: self._encoder(spec).statistics() for spec in self.run.plan.features}
        return replace(self.run, statistics=statistics, stopped_by=cause, is_stand_in=True), self.offers.dataset


def choose_features(
    offers: Offers, request: FitRequest, control: Control, rng: np.random.Generator, watch: Callable[[Pilot], None]
) -> tuple[Offers, list[FeatureSpec], Run | None]:
    """Return the table as it is best read, its features, and the best pilot run if there are rows enough for one."""
    sample = _sample(offers, automatic.pilot_size(request, offers.dataset.n_all_rows), rng)
    base, is_whole = sample.base(), sample is offers
    if not base or sample.dataset.n_learning < _FEWEST_ROWS:
        return offers, offers.base(), None
    watch(pilot := Pilot(sample, request, control, rng))
    pilot.try_instead(base)
    codes = likely_codes(sample, pilot.averaged)
    if codes and pilot.try_instead((coded := sample.with_codes(codes)).base(), coded):
        offers, base = offers.with_codes(codes), pilot.features
    if pilot.run and pilot.run.losses and pilot.run.best_loss and not pilot.run.out_of_time:
        _add_derived(pilot, automatic.EFFORTS[request.effort], max(1, _DERIVED_CELLS // offers.dataset.n_all_rows))
    features = pilot.features if is_whole else offers.base() + list(map(offers.again, pilot.features[len(base) :]))
    return offers, features, pilot.run


def _add_derived(pilot: Pilot, effort: automatic.Effort, most: int) -> None:
    offers, screen = pilot.offers, Screen(pilot.offers, pilot.control.n_threads)
    screen.look_at(pilot.run, pilot.residuals)
    _try_effects(pilot, screen)
    screen.look_at(pilot.run, pilot.residuals)
    n_before = len(pilot.features)
    pilot.try_out([offers.cross(*cross) for cross in screen.crosses()], most)
    for _ in range(effort.generations):
        screen.look_at(pilot.run, pilot.residuals)
        codes = screen.codes()
        if not pilot.try_out(
            list(map(offers.key, codes + screen.combinations(effort.combinations))), most + len(codes)
        ):
            break
    screen.look_at(pilot.run, pilot.residuals)
    if len(pilot.features) > n_before:
        _try_effects(pilot, screen)


def _try_effects(pilot: Pilot, screen: Screen) -> None:
    effects = screen.effects([spec.parts for spec in pilot.features if isinstance(spec, KeySpec)], pilot.effects)
    if effects != pilot.effects and pilot.offers.objective.loss.n_outputs <= MAX_STATISTIC_TARGETS:
        pilot.try_instead(pilot.features, effects=effects)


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
    return Offers(dataset, Objective.of(whole.loss, dataset.targets, whole.units, whole.winsor))
