"""A model's outputs and its trees' questions, in the user's column names, level names and units."""

import calendar
import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ordboost.explain.players import leaf_means
from ordboost.features.definitions import (
    UNLEARNT,
    WEIGHTED_SUM,
    Binned,
    Feature,
    Level,
    Part,
    Projection,
    Statistic,
    WordStatistic,
)
from ordboost.frames import Schema
from ordboost.frames.times import CALENDAR
from ordboost.frames.tokens import STEM_MARK
from ordboost.model.model import Model
from ordboost.model.predictions import output_names

MISSING, UNSEEN = "(missing)", "(unseen)"
PART_NAMES = {part: part.replace("_", " ") for part in CALENDAR} | {"day": "day of month", "hour": "hour (UTC)"}
NAMED_NUMBERS = {"weekday": dict(enumerate(calendar.day_abbr)), "month": dict(list(enumerate(calendar.month_abbr))[1:])}
_MOST_LISTED = 4
_NO_WORDS = 32  # the bin of a text without known words


def score_names(model: Model) -> list[str]:
    """A name for each raw score. Two classes share one, the second's."""
    return output_names(model)[-len(model.bias) :]


def find_output(model: Model, output: object) -> int:
    """The raw score that belongs to a class, a quantile or a target."""
    names = score_names(model)
    if str(output) not in names:
        raise ValueError(f"The model has no output {output!r}. It has {_listed(names[:20], len(names))}.")
    return names.index(str(output))


def scale_name(model: Model, output: int | None = None) -> str:
    """What a raw score is: one output's, or that of each."""
    target = model.record.targets[0]
    name = None if output is None and len(model.bias) > 1 else score_names(model)[output or 0]
    scales = {
        "binary": f"log odds of {target} = {name}",
        "softmax": f"score of {target} = {name}" if name else "class score",
        "multilabel": f"log odds of {name}" if name else "log odds",
        "sorted": f"{name} quantile of {target}" if name else target,
        "exp": f"log of {name or 'the target'}",
    }
    return "ranking score" if model.record.task == "ranking" else scales.get(model.link, name or "the target")


def spell_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1e5 and abs(value) < 1e15 else f"{value:.5g}"


def _listed(names: Sequence[str], total: int) -> str:
    return ", ".join(names) + (f" and {total - len(names):,} more" if total > len(names) else "")


def _field_name(schema: Schema, index: int) -> str:
    field = schema.fields[index]
    name = schema.columns[field.column].name
    return f"{PART_NAMES[field.part]} of {name}" if field.part in PART_NAMES else name


def _spell_value(schema: Schema, index: int, value: float) -> str:
    field = schema.fields[index]
    column = schema.columns[field.column]
    if field.part in PART_NAMES or not math.isfinite(value):
        return spell_number(value)
    whole = column.origin + math.floor(value)
    if field.part == "trend":
        return str(np.datetime64(whole, "s")).replace("T", " ")
    if column.kind == "duration":
        return str(pd.Timedelta(np.timedelta64(whole, "s"))) if abs(value) > 60 else f"{value:.5g} seconds"
    return (
        f"{whole:,}"
        if column.origin
        else f"{value:.1f}".removesuffix(".0")
        if 1000 <= abs(value) < 1e15
        else f"{value:.5g}"
    )


def _operand(schema: Schema, index: int) -> str:
    """A field as the number that takes part in an operation."""
    field, name = schema.fields[index], _field_name(schema, index)
    if field.part == "trend":
        return f"(seconds from {_spell_value(schema, index, 0)} to {name})"
    origin = schema.columns[field.column].origin if field.part == "value" else 0
    return f"({name} - {origin:,})" if origin else name


def _range_question(schema: Schema, feature: Binned, low: int, high: int) -> str:
    first = feature.fields[0]
    name = _field_name(schema, first)
    if feature.operation == WEIGHTED_SUM:
        terms = [
            f"{weight:+.3g} {_operand(schema, at)}" for at, weight in zip(feature.fields, feature.weights, strict=True)
        ]
        name = " ".join([*terms, f"{-np.dot(feature.weights, feature.centres):+.3g}"]).removeprefix("+")
    elif feature.operation:
        name = f" {feature.operation} ".join(_operand(schema, field) for field in feature.fields)
    if high == 0:
        return f"{name} is missing"
    edges = np.concatenate([[-np.inf], feature.borders, [np.inf]])
    above, up_to = edges[max(low, 1) - 1], edges[min(high, len(edges) - 1)]
    has_floor, has_ceiling = low > 1, high < feature.n_bins - 1
    if not has_floor and not has_ceiling:
        return f"{name} is not missing"
    or_missing = " or missing" if low == 0 else ""
    if not feature.operation and (named := _named_values(schema, first)):
        return f"{name} is {', '.join(word for value, word in named.items() if above < value <= up_to)}{or_missing}"
    floor, ceiling = (spell_number(v) if feature.operation else _spell_value(schema, first, v) for v in (above, up_to))
    if has_floor and has_ceiling:
        return f"{floor} < {name} ≤ {ceiling}"
    return f"{name} > {floor}" if has_floor else f"{name} ≤ {ceiling}{or_missing}"


def _named_values(schema: Schema, index: int) -> dict[int, str] | None:
    field = schema.fields[index]
    if field.part == "present":
        return {0: "missing", 1: "not missing"}
    return {0: "false", 1: "true"} if schema.columns[field.column].kind == "boolean" else NAMED_NUMBERS.get(field.part)


def _level_name(schema: Schema, index: int, code: int) -> str:
    field = schema.fields[index]
    if code == 0:
        return "not a word" if field.part == "label" else MISSING
    return UNSEEN if code > field.n_levels else f"“{field.known_levels[code - 1].as_py()}”"


def _part_question(schema: Schema, part: Part, digit: int) -> str:
    if isinstance(part, Binned):
        return _range_question(schema, part, digit, digit)
    return f"{_field_name(schema, part)} is {_level_name(schema, part, digit)}"


def _statistic_question(schema: Schema, feature: Statistic, low: int, high: int) -> str:
    """List the side that an unseen level is not on, its most extreme levels first."""
    key, inside = feature.key, (low <= feature.bins) & (feature.bins <= high)
    cells = np.flatnonzero(inside[:-1] != inside[-1])
    extremes = cells[np.argsort(-np.abs(feature.bins[cells].astype(int) - int(feature.bins[-1])), kind="stable")]
    shown = np.transpose(np.unravel_index(key.cells[extremes[:_MOST_LISTED]], key.radices)).tolist()
    first = key.parts[0]
    if len(key.parts) == 1 and not isinstance(first, Binned):
        levels = _listed([_level_name(schema, first, code) for (code,) in shown], len(cells)) or "no level"
        return f"{_field_name(schema, first)} is {'none' if inside[-1] else 'one'} of {levels}"
    cases = [
        f"[{' and '.join(_part_question(schema, *pair) for pair in zip(key.parts, digits, strict=True))}]"
        for digits in shown[:2]
    ]
    return f"{'none' if inside[-1] else 'one'} of {_listed(cases, len(cells)) or 'no case'}"


def _first_terms(schema: Schema, field: int, terms: np.ndarray) -> list[str]:
    """Stems would only repeat their words."""
    about = schema.fields[field]
    has_stems = schema.columns[about.column].tokenizer.has_stems
    whole = (own for own in terms if not (has_stems and about.known_levels[own].as_py().endswith(STEM_MARK)))
    return [_level_name(schema, field, term + 1) for term in itertools.islice(whole, 3)]


def _leaning(schema: Schema, field: int, scores: np.ndarray, is_above: bool) -> str:
    order = np.argsort(scores, kind="stable")[:: -1 if is_above else 1]
    towards, away = (", ".join(_first_terms(schema, field, terms)) for terms in (order, order[::-1]))
    return f"the words of {_field_name(schema, field)} lean towards {towards} and away from {away}"


def _word_question(schema: Schema, feature: WordStatistic, low: int, high: int) -> str:
    if feature.pooling == "sum":
        return _leaning(schema, feature.field, feature.scores, low > 1)
    name, order = _field_name(schema, feature.field), np.argsort(feature.scores, kind="stable")
    # The most extreme word decides, so one word can change the answer from that of an empty text.
    bins = _NO_WORDS + feature.scores.astype(int).clip(-31, 31)
    if_empty, lowest = low <= _NO_WORDS <= high, feature.pooling == "lowest"
    deciding = (((low <= bins) & (bins <= high)) != if_empty) & ((bins < _NO_WORDS) == lowest)
    words = order[deciding[order]][:: 1 if lowest else -1]
    listed = _listed(_first_terms(schema, feature.field, words), len(words))
    return f"{name} has {'none' if if_empty else 'one'} of the words {listed}"


def projection_name(schema: Schema, feature: Projection) -> str:
    """Of a vector's."""
    name, used = _field_name(schema, feature.field), np.flatnonzero(feature.weights)
    if len(used) == 1 and feature.weights[used[0]] == 1:
        return f"{name}[{used[0]}] less its mean"
    return f"{'a principal component' if feature.measure == UNLEARNT else 'the linear score'} of {name}"


def _projection_question(schema: Schema, feature: Projection, low: int, high: int) -> str:
    """A projection has no gaps, so a question is about the bins above a border or those below it."""
    name, is_above = _field_name(schema, feature.field), low > 1
    border = feature.borders[min(max(low - 2 if is_above else high - 1, 0), len(feature.borders) - 1)]
    bound, used = f"{'>' if is_above else '≤'} {spell_number(border)}", np.flatnonzero(feature.weights)
    if len(feature.centre):
        return f"{projection_name(schema, feature)} {bound}"
    if feature.measure != UNLEARNT:
        return _leaning(schema, feature.field, feature.weights, is_above)
    if len(used) == 1:
        return f"{name} {'has' if is_above else 'lacks'} {_level_name(schema, feature.field, used[0] + 1)}"
    return f"the number of known terms in {name} {bound}"


def question(schema: Schema, feature: Feature, low: int, high: int) -> str:
    """What it means that a feature's bin is within [low, high]."""
    if isinstance(feature, Binned):
        return _range_question(schema, feature, low, high)
    if isinstance(feature, Level):
        names = [_level_name(schema, feature.field, code) for code in range(low, high + 1)]
        return f"{_field_name(schema, feature.field)} is {' or '.join(names)}"
    if isinstance(feature, Statistic):
        return _statistic_question(schema, feature, low, high)
    if isinstance(feature, Projection):
        return _projection_question(schema, feature, low, high)
    return _word_question(schema, feature, low, high)


def tree_questions(model: Model, tree: int, output: int = 0) -> pd.DataFrame:
    """A row for each level: the share of training rows that say yes, and what the tree adds on average either way."""
    forest = model.forest
    if not -len(forest) <= tree < len(forest):
        raise ValueError(f"There is no tree {tree}: the model has {len(forest):,}, counted from 0.")
    tree %= len(forest)
    leaves = slice(*forest.first_leaves[tree : tree + 2])
    covers, means = forest.covers[leaves].astype(np.float64), leaf_means(model, leaves)[:, output]
    rows = []
    for level, (feature, low, high) in enumerate(forest.splits[slice(*forest.first_splits[tree : tree + 2])].tolist()):
        answers = np.arange(len(covers)) >> level & 1
        weights = np.bincount(answers, covers)
        no, yes = np.bincount(answers, covers * means) / np.where(weights > 0, weights, np.nan)
        rows.append((question(model.schema, model.features[feature], low, high), weights[1] / weights.sum(), yes, no))
    return pd.DataFrame(rows, columns=["question", "share_yes", "mean_if_yes", "mean_if_no"])
