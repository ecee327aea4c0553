"""Quick, coarse fits on common folds, which tell whether a change of features lowers the held-out loss."""

from dataclasses import replace

import numpy as np

from ordboost.boosting.assembly import field_gains, split_counts
from ordboost.boosting.folds import Fold, local_folds
from ordboost.boosting.local import LocalMembers
from ordboost.boosting.loop import Control, Run, grow
from ordboost.dataset import Dataset
from ordboost.features.encoding import Encoder, encoder_for
from ordboost.features.specs import FeatureSpec, KeySpec, ObliqueSpec
from ordboost.planning import automatic
from ordboost.planning.layout import Ensemble, View, laid_out, validation_for
from ordboost.planning.offers import Offers
from ordboost.planning.request import FitRequest
from ordboost.planning.screening import Parts, Residuals

_LEAST_USE = 0.25  # of the mean number of splits on a feature
_CHANCE = 0.3  # over the root of the rows scored: the share by which two trials' losses differ for no reason
# More numbers to cut speed a pilot up even where the full fit would lose by them, so many must gain more than a few.
FEW_CROSSES, GAIN_OF_MANY = 8, 0.015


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
        trial, members = self.trial(view_of(features, effects), offers)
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
        members.fill(self._encoder, self.averaged, keep=False)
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
        run, members = self.trial(view_of(before + proposed, self.effects), self.offers)
        if run.stopped_by is not None:
            raise run.stopped_by
        if run.best_loss < loss_before * (1 + GAIN_OF_MANY):
            self.try_instead(before + _most_used(run, proposed, min(most, FEW_CROSSES)), gain=self.chance)
        to_beat = min(loss_before * (1 - self.chance - GAIN_OF_MANY), self.run.best_loss * (1 + self.chance))
        if most > FEW_CROSSES and run.best_loss < to_beat:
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


def view_of(features: list[FeatureSpec], effects: list[Parts]) -> View:
    return View(
        tuple(features), tuple(spec for spec in features if isinstance(spec, KeySpec) and spec.parts in effects)
    )
