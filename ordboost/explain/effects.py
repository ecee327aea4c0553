"""One column's SHAP values, set against the column's own values."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse

from ordboost.explain.wording import MISSING, NAMED_NUMBERS, PART_NAMES, projection_name
from ordboost.features.definitions import projections_alike
from ordboost.features.linear import project
from ordboost.features.table import dense_numbers
from ordboost.frames import Column, Source, Vectors, read_numbers
from ordboost.frames.cells import Cells
from ordboost.frames.tokens import STEM_MARK, Tokenizer
from ordboost.frames.words import learn_vocabulary
from ordboost.model.model import Model

MOST_LEVELS = 16
_MOST_ROWS, _MOST_VALUES = 20_000, 20_000_000


@dataclass(frozen=True)
class LevelEffect:
    title: str
    means: pd.DataFrame  # a row for each level or word shown, by name, and a column for each output
    counts: np.ndarray


@dataclass(frozen=True)
class NumberEffect:
    title: str
    values: np.ndarray  # numbers or dates, of the rows that have a finite one
    contributions: np.ndarray  # (those rows, outputs)
    means: pd.DataFrame  # by buckets of values, each at its median
    if_missing: np.ndarray | None  # (outputs)


def sample_rows(model: Model, source: Source) -> Source:
    """Enough rows for a picture, drawn at random from a larger table."""
    if not source.n_rows:
        raise ValueError("The data has no rows.")
    size = max(100, min(_MOST_ROWS, _MOST_VALUES // (len(model.schema.columns) * len(model.bias))))
    if source.n_rows <= size:
        return source
    return source.take(np.sort(np.random.default_rng(0).choice(source.n_rows, size, replace=False)))


def effect_of(model: Model, source: Source, column: int, contributions: np.ndarray) -> LevelEffect | NumberEffect:
    """`contributions` are the column's: (rows, outputs)."""
    schema = model.schema
    about, parts = schema.columns[column], {schema.fields[index].part: index for index in schema.fields_of[column]}
    if role := model.offset_columns.get(about.name):
        given = read_numbers(source.column(source.spelling_of(about.name)), about.name, role)
        return _number_effect(f"{about.name} (the {role.removesuffix(' column')})", given, contributions)
    if not parts:
        raise ValueError(f"The model does not read the column {about.name!r} ({about.kind}), so it has no effect.")
    if about.kind == "embedding" and (scored := _projection_effect(model, source, parts["vector"], contributions)):
        return scored
    if about.kind in ("categorical", "text", "tags", "boolean") or not parts.keys() & {"value", "trend", "present"}:
        cells = about.cells(source.column(schema.match(source)[column]))
        if (about.kind == "text" or about.tokenizer.has_tags) and "words" in parts:
            return _term_effect(about, cells, contributions)
        names = pd.Series(cells.spread(np.array(cells.names.to_pylist(), object)), dtype=object)
        return _level_effect(about.name, names, contributions)
    numeric = {part: index for part, index in parts.items() if schema.fields[index].form == "number"}
    read = schema.read_column(source, column, numeric.values())
    numbers = {part: dense_numbers(read[index]) for part, index in numeric.items()}
    part = max(numbers, key=lambda part: _explained(numbers[part], contributions))
    values = numbers[part].astype(np.float64)
    if part == "present":
        return _level_effect(about.name, pd.Series(np.where(values > 0, "(present)", MISSING)), contributions)
    if part in PART_NAMES:
        title = f"{about.name}: {PART_NAMES[part]}"
        if part in NAMED_NUMBERS:
            names = pd.Series(
                pd.Categorical(pd.Series(values).map(NAMED_NUMBERS[part]), [*NAMED_NUMBERS[part].values()])
            )
            return _level_effect(title, names, contributions, by_effect=False)
        return _number_effect(title, values, contributions)
    if about.kind == "duration":
        unit, seconds = ("hours", 3600) if np.nanmax(np.abs(values), initial=0) > 7200 else ("seconds", 1)
        return _number_effect(f"{about.name} ({unit})", values / seconds, contributions)
    return _number_effect(about.name, values + about.origin, contributions, dates=part == "trend")


def buckets_of(values: np.ndarray, n_buckets: int = 30) -> np.ndarray:
    """Number the rows by value, in buckets of about equal share. Equal values stay together."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= n_buckets:
        return places
    counts = counts.clip(max=len(values) // n_buckets)  # a frequent value leaves its spare buckets to the rest
    return ((np.cumsum(counts) - counts) * n_buckets // counts.sum())[places]


def _explained(values: np.ndarray, contributions: np.ndarray) -> float:
    """How much of the contributions the values account for: a date is shown by its most telling part."""
    return float((pd.DataFrame(contributions).groupby(buckets_of(values)).transform("mean") ** 2).to_numpy().sum())


def _number_effect(title: str, values: np.ndarray, contributions: np.ndarray, dates: bool = False) -> NumberEffect:
    missing, finite = np.isnan(values), np.isfinite(values)
    if_missing = contributions[missing].mean(axis=0) if missing.any() else None
    values, contributions = values[finite], contributions[finite]
    buckets = buckets_of(values)
    means, places = pd.DataFrame(contributions).groupby(buckets).mean(), pd.Series(values).groupby(buckets).median()
    means.index = pd.Index(places.to_numpy().astype("M8[s]") if dates else places)
    return NumberEffect(title, values.astype("M8[s]") if dates else values, contributions, means, if_missing)


def _level_effect(title: str, names: pd.Series, contributions: np.ndarray, by_effect: bool = True) -> LevelEffect:
    groups = pd.DataFrame(contributions).groupby(names, dropna=False, observed=True)
    means, counts = groups.mean(), groups.size().to_numpy()
    means.index = pd.Index([MISSING if pd.isna(name) else name for name in means.index])
    shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    if len(shown) < len(counts):
        title += f": the {len(shown)} commonest of {len(counts):,} levels"
    effect = LevelEffect(title, means.iloc[shown], counts[shown])
    return _ranked(effect) if by_effect else effect


def _term_effect(column: Column, cells: Cells, contributions: np.ndarray) -> LevelEffect:
    """The terms whose rows get the most, up or down. Stems would only repeat their words."""
    tokenizer = column.tokenizer
    vocabulary = learn_vocabulary(column.name, cells.names, 2 * cells.counts, tokenizer)  # in even one row
    starts, ids = vocabulary.per_string.take(cells.index)
    has_term = sparse.csr_array((np.ones(len(ids)), ids, starts), (len(cells), len(vocabulary.terms)))
    has_term.sum_duplicates()
    has_term = has_term.sign()
    counts = has_term.sum(axis=0).astype(int)
    means = has_term.T @ contributions / counts[:, None]
    # A term of a few rows must not stand for the column.
    sizes = np.abs(means).max(axis=1, initial=0) * counts / (counts + 20)
    common = np.flatnonzero(counts >= min(5, counts.max(initial=0)))
    shown: dict[str, int] = {}
    for term in common[np.argsort(-sizes[common], kind="stable")[: 20 * MOST_LEVELS]].tolist():
        name = tokenizer.shown(vocabulary.terms[term].as_py())
        is_stem = tokenizer.has_stems and name.endswith(STEM_MARK)
        if len(shown) < MOST_LEVELS and not is_stem and not any(_overlap(tokenizer, name, other) for other in shown):
            shown[name] = term
    noun = "tag" if tokenizer.has_tags else "letters" if tokenizer.is_by_letter else "word"
    title, terms = f"{column.name}: rows with the {noun}", list(shown.values())
    return _ranked(LevelEffect(title, pd.DataFrame(means[terms], list(shown)), counts[terms]))


def _overlap(tokenizer: Tokenizer, term: str, other: str) -> bool:
    """Whether one of two terms would mostly repeat the other."""
    if tokenizer.is_by_letter:
        return term in other or other in term
    return not tokenizer.has_tags and not set(term.split()).isdisjoint(other.split())


def _projection_effect(model: Model, source: Source, field: int, contributions: np.ndarray) -> NumberEffect | None:
    """A vector is shown by its most telling projection, if the trees read any."""
    own = [feature for feature in model.features if feature.fields == (field,)]
    column = model.schema.fields[field].column
    vectors = cast(Vectors, model.schema.read_column(source, column, [field])[field])
    projected = [
        (feature, np.where(vectors.present(), values, np.nan))
        for features, weights in projections_alike(own)
        for feature, values in zip(features, project(vectors, weights, features[0].centre, False).T, strict=True)
    ]
    if not projected:
        return None
    feature, values = max(projected, key=lambda pair: _explained(pair[1], contributions))
    return _number_effect(projection_name(model.schema, feature), values, contributions)


def _ranked(effect: LevelEffect) -> LevelEffect:
    means = effect.means.to_numpy()
    order = np.argsort(-means[:, np.abs(means).sum(axis=0).argmax()], kind="stable")
    return LevelEffect(effect.title, effect.means.iloc[order], effect.counts[order])
