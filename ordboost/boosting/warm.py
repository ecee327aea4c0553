"""Add trees to a fitted model.

On new rows the earlier model's predictions are an honest start. On rows that it has met, its leaves and statistics
know the labels, so there the supporting models are rebuilt by a replay.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ordboost.boosting.loop import Control
from ordboost.boosting.member import Member
from ordboost.boosting.problem import Problem
from ordboost.boosting.replay import Replay
from ordboost.boosting.settings import Request
from ordboost.boosting.training import Fitted, train
from ordboost.features.table import Table
from ordboost.frames import Schema, Source, SparseNumbers
from ordboost.model.forest import Forest
from ordboost.model.model import Model

_MARKED_ROWS, _MARKED_FIELDS = 32, 6
_KEPT_SETTINGS = ("learning_rate", "max_depth", "n_members", "linear_leaves", "reg_lambda", "max_bins")


def row_marks(model: Model, source: Source, problem: Problem) -> dict[str, list[int]]:
    """Hashes of a few learning rows, by which a warm start can tell that it meets them again."""
    splits = np.bincount(model.forest.splits[:, 0], minlength=len(model.features))
    busiest = (field for index in np.argsort(-splits, kind="stable") for field in model.features[index].fields)
    fields = [field for field in dict.fromkeys(busiest) if model.schema.fields[field].form != "words"][:_MARKED_FIELDS]
    rows = np.unique(np.linspace(0, problem.n_learning - 1, _MARKED_ROWS).astype(int))
    hashes = _hashes(model.schema, fields, source.take(rows), problem.targets[rows])
    return {"fields": fields, "hashes": hashes.tolist()}


def _hashes(schema: Schema, fields: list[int], source: Source, targets: np.ndarray) -> np.ndarray:
    columns = [schema.read_column(source, schema.fields[field].column, [field])[field] for field in fields]
    hashes = np.zeros(len(targets), np.uint64)
    for column in [*columns, targets[:, 0]]:
        with np.errstate(over="ignore"):  # float32, so that the stored type does not matter
            values = np.asarray(column.dense() if isinstance(column, SparseNumbers) else column, np.float32)
        hashes = (hashes ^ np.nan_to_num(values + 0).view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return (hashes >> np.uint64(20)).astype(np.int64)


def train_further(
    earlier: Model,
    sources: Sequence[Source],
    names: Sequence[str],
    problem: Problem,
    request: Request,
    control: Control,
) -> Fitted:
    """`request.n_estimators` counts the earlier trees too."""
    schema, n_earlier, marks = earlier.schema, earlier.forest.n_stages, earlier.info.get("row_marks")
    has_met_rows = n_earlier > 0 and (marks is None or _meets(marks, schema, sources[0], problem))
    kept = {name: earlier.info["chosen"][name] for name in _KEPT_SETTINGS if getattr(request, name) is None}
    more = None if request.n_estimators is None else request.n_estimators - n_earlier

    def prime(table: Table, members: Sequence[Member]) -> None:
        if has_met_rows:
            _start_by_replay(Replay(earlier, table, problem.signal, request.monotone_constraints), members, control)
            return
        scores = np.concatenate([earlier.raw_scores(source, control.n_threads) for source in sources])
        for member in members:
            member.start_from(scores[member.order.rows, :, None])

    fitted = train(sources, names, problem, replace(request, n_estimators=more, **kept), control, schema, prime)
    return replace(fitted, model=_joined(earlier, fitted.model, fitted.table.schema))


def _meets(marks: dict[str, list[int]], schema: Schema, source: Source, problem: Problem) -> bool:
    hashes = _hashes(schema, marks["fields"], source, problem.targets[: problem.n_learning])
    return bool(np.isin(marks["hashes"], hashes).any())


def _start_by_replay(replay: Replay, members: Sequence[Member], control: Control) -> None:
    for index, member in enumerate(members):
        scores, earlier_scores = replay.scores(member, index, control.n_threads)
        offsets = 0 if member.problem.offsets is None else member.problem.offsets[member.order.rows]
        scores[..., member.growth.leaves.saved_model] = earlier_scores + offsets  # the new leaves add to the old
        member.start_from(scores)


def _joined(earlier: Model, later: Model, schema: Schema) -> Model:
    forest, shift = later.forest, len(earlier.features)
    shifted = replace(
        forest,
        stages=forest.stages + earlier.forest.n_stages,
        splits=forest.splits + np.array([shift, 0, 0]),
        slope_features=np.where(forest.slope_features < 0, -1, forest.slope_features + shift),
    )
    features, forest = earlier.features + later.features, Forest.join([earlier.forest, shifted])
    unused = set(range(len(schema.fields))) - {field for feature in features for field in feature.fields}
    info = later.info | {"chosen": later.info["chosen"] | {"n_estimators": forest.n_stages}}
    return Model(schema.without_levels(unused), features, forest, earlier.bias, later.link, info=info)
