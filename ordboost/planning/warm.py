"""Add trees to a fitted model.

On new rows the earlier model's predictions are an honest start. On rows that it has met, its leaves and statistics
know the labels, so there the supporting models are rebuilt by a replay.
"""

from dataclasses import replace

import numpy as np

from ordboost.boosting.local import LocalBackend, LocalMembers
from ordboost.boosting.loop import Control
from ordboost.boosting.plan import FitPlan
from ordboost.dataset import Dataset
from ordboost.features.definitions import Feature, Key, Projection, Statistic, WordStatistic, statistics_by_key
from ordboost.features.table import Table
from ordboost.frames import Schema
from ordboost.model.forest import Forest
from ordboost.model.model import Model
from ordboost.planning.fitting import Fit, fit_model
from ordboost.planning.marks import overlap
from ordboost.planning.offers import Offers
from ordboost.planning.replay import Replay
from ordboost.planning.request import FitRequest

_KEPT_SETTINGS = ("learning_rate", "max_depth", "n_members", "linear_leaves", "reg_lambda")


def needs_more_trees(earlier: Model, dataset: Dataset, request: FitRequest) -> bool:
    """Refuse a warm start that changes what the earlier trees mean."""
    loss, record, roles, n_trees = request.loss, earlier.record, dataset.roles, earlier.forest.n_stages
    pairs = {
        "loss": (record.settings["loss"], loss.name),
        "quantiles": (record.settings.get("quantiles"), loss.settings.get("quantiles")),
        "the outputs": ((earlier.link, len(earlier.bias)), (loss.link, loss.n_outputs)),
        "the columns with a role": (record.roles, roles.columns),
        "monotone_constraints": (record.monotone_signs, roles.monotone_constraints),
        "interaction_constraints": (record.interaction_sets, roles.interaction_constraints),
        "column_types": (record.column_types, roles.column_types),
    }
    for name, (before, now) in pairs.items():
        if before != now:
            raise ValueError(f"A warm start cannot change {name}, from {before!r} to {now!r}.")
    if (wanted := request.n_estimators) is not None and wanted < n_trees:
        raise ValueError(
            f"In a warm start n_estimators counts the model's {n_trees} trees too, so {wanted} is too few."
        )
    return wanted != n_trees


class WarmBackend(LocalBackend):
    """Its members start from the scores of an earlier model."""

    def __init__(self, dataset: Dataset, n_threads: int, members_type: type[LocalMembers], earlier: Model) -> None:
        super().__init__(dataset, n_threads, members_type)
        self.earlier, self.overlap = _with_levels_of(earlier, dataset.table), overlap(earlier, dataset, n_threads)

    def start(self, plan: FitPlan) -> LocalMembers:
        members, earlier, dataset = super().start(plan), self.earlier, self.dataset
        if not earlier.forest.n_stages or not self.overlap.has_met_rows:
            scores = np.concatenate([earlier.raw_scores(source, self.n_threads) for source in dataset.table.sources])
            for member in members.members:
                member.start_from(scores[member.order.rows, :, None])
            return members
        replay = Replay(earlier, Offers(dataset, plan.objective))
        for index, member in enumerate(members.members):
            scores, earlier_scores = replay.scores(plan, member, index, self.n_threads)
            # The new leaves add to the old.
            scores[..., member.growth.leaves.saved_model] = earlier_scores + dataset.targets[member.order.rows].offset
            member.start_from(scores)
        return members

    def fit(self, request: FitRequest, control: Control) -> Fit:
        """`request.n_estimators` counts the earlier trees too."""
        kept = {name: self.earlier.record.settings[name] for name in _KEPT_SETTINGS if getattr(request, name) is None}
        more = None if request.n_estimators is None else request.n_estimators - self.earlier.forest.n_stages
        fit = fit_model(self, replace(request, n_estimators=more, **kept), control, pilot_may_stand_in=False)
        return replace(fit, model=_joined(self.earlier, fit.model, fit.run.plan.schema))


def _with_levels_of(model: Model, table: Table) -> Model:
    """The same model under a schema that has further levels and words behind its own. They are unseen to it."""
    keys = {}
    for key in statistics_by_key(model.features):
        radices = tuple(map(table.radix, key.parts))
        keys[key] = Key(key.parts, radices, np.ravel_multi_index(np.unravel_index(key.cells, key.radices), radices))

    def padded(by_term: np.ndarray, field: int) -> np.ndarray:
        return np.pad(by_term, (0, table.schema.fields[field].n_levels - len(by_term)))

    def widened(feature: Feature) -> Feature:
        if isinstance(feature, WordStatistic):
            return replace(feature, scores=padded(feature.scores, feature.field))
        if isinstance(feature, Projection) and not len(feature.centre):
            return replace(feature, weights=padded(feature.weights, feature.field))
        return replace(feature, key=keys[feature.key]) if isinstance(feature, Statistic) else feature

    return replace(model, schema=table.schema, features=tuple(map(widened, model.features)))


def _joined(earlier: Model, later: Model, schema: Schema) -> Model:
    shifted = later.forest.shifted(len(earlier.features), earlier.forest.n_stages)
    features, forest = earlier.features + later.features, Forest.join([earlier.forest, shifted])
    model = replace(later, schema=schema, features=features, forest=forest, bias=earlier.bias, gate=earlier.gate)
    return model.without_unread_levels()
