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
from ordboost.features.table import dense_numbers
from ordboost.frames import Schema, Source
from ordboost.model.forest import Forest
from ordboost.model.model import Model
from ordboost.model.record import RowMarks
from ordboost.planning.fitting import Fit, fit_model
from ordboost.planning.offers import Offers
from ordboost.planning.replay import Replay
from ordboost.planning.request import FitRequest

_MARKED_ROWS, _MARKED_FIELDS = 32, 6
_KEPT_SETTINGS = ("learning_rate", "max_depth", "n_members", "linear_leaves", "reg_lambda")


def row_marks(model: Model, dataset: Dataset) -> RowMarks:
    splits = np.bincount(model.forest.splits[:, 0], minlength=len(model.features))
    busiest = (field for index in np.argsort(-splits, kind="stable") for field in model.features[index].fields)
    fields = [field for field in dict.fromkeys(busiest) if model.schema.fields[field].form != "words"][:_MARKED_FIELDS]
    rows = np.unique(np.linspace(0, dataset.n_learning - 1, _MARKED_ROWS).astype(int))
    hashes = _hashes(model.schema, fields, dataset.table.sources[0].take(rows), dataset.targets.values[rows])
    return RowMarks(fields, hashes.tolist())


def _hashes(schema: Schema, fields: list[int], source: Source, targets: np.ndarray) -> np.ndarray:
    columns = [schema.read_column(source, schema.fields[field].column, [field])[field] for field in fields]
    hashes = np.zeros(len(targets), np.uint64)
    for column in [*columns, targets[:, 0]]:
        with np.errstate(over="ignore"):  # float32, so that the stored type does not matter
            values = np.asarray(dense_numbers(column), np.float32)
        hashes = (hashes ^ np.nan_to_num(values + 0).view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return (hashes >> np.uint64(20)).astype(np.int64)


def needs_more_trees(earlier: Model, dataset: Dataset, request: FitRequest) -> bool:
    """Refuse a warm start that changes what the earlier trees mean."""
    loss, record, roles, n_trees = request.loss, earlier.record, dataset.roles, earlier.forest.n_stages
    pairs = {
        "loss": (record.settings["loss"], loss.name),
        "quantiles": (record.settings.get("quantiles"), loss.settings.get("quantiles")),
        "the outputs": ((earlier.link, len(earlier.bias)), (loss.link, loss.n_outputs)),
        "the time, group and offset columns": (record.roles, roles.columns),
        "monotone_constraints": (record.monotone_signs, roles.monotone_constraints),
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

    def __init__(self, dataset: Dataset, n_threads: int, earlier: Model) -> None:
        super().__init__(dataset, n_threads)
        self.earlier = earlier

    def start(self, plan: FitPlan) -> LocalMembers:
        members, earlier, dataset = super().start(plan), self.earlier, self.dataset
        if not earlier.forest.n_stages or not _meets(earlier, dataset):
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


def _meets(earlier: Model, dataset: Dataset) -> bool:
    """A model without marks is taken to have met any rows."""
    if (marks := earlier.record.row_marks) is None:
        return True
    hashes = _hashes(earlier.schema, marks.fields, dataset.table.sources[0], dataset.learning.values)
    return bool(np.isin(marks.hashes, hashes).any())


def _joined(earlier: Model, later: Model, schema: Schema) -> Model:
    forest, shift = later.forest, len(earlier.features)
    shifted = replace(
        forest,
        stages=forest.stages + earlier.forest.n_stages,
        splits=forest.splits + np.array([shift, 0, 0]),
        slope_features=np.where(forest.slope_features < 0, -1, forest.slope_features + shift),
    )
    features, forest = earlier.features + later.features, Forest.join([earlier.forest, shifted])
    return replace(later, schema=schema, features=features, forest=forest, bias=earlier.bias).without_unread_levels()
