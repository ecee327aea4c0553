"""Ingredients without their rows: chosen on a sample, rebuilt on every shard, and described to the client."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ordboost.dask.partitions import Partitions
from ordboost.features.bins import to_bins
from ordboost.features.bundles import Bundle
from ordboost.features.candidates import Splits
from ordboost.features.definitions import Binned, Feature, Level, Part, operate
from ordboost.features.ingredients import Fixed, Ingredient, KeyStatistics, WordStatistics
from ordboost.features.order import Order
from ordboost.features.statistics import Signal
from ordboost.frames import Schema, Source, Values, Words
from ordboost.threads import run_all


@dataclass(frozen=True)
class FixedRecipe:
    feature: Binned | Level
    splits: Splits


@dataclass(frozen=True)
class KeyRecipe:
    parts: tuple[Part, ...]
    radices: tuple[int, ...]


@dataclass(frozen=True)
class WordRecipe:
    field: int
    n_words: int


Recipe = FixedRecipe | KeyRecipe | WordRecipe


def recipes_of(ingredient: Ingredient) -> list[Recipe]:
    if isinstance(ingredient, Bundle):  # numbers that never clash in a sample may clash elsewhere
        return [FixedRecipe(member.feature, member.splits) for member in ingredient.members]
    if isinstance(ingredient, KeyStatistics):
        return [KeyRecipe(ingredient.parts, ingredient.radices)]
    if isinstance(ingredient, WordStatistics):
        return [WordRecipe(ingredient.field, ingredient.n_words)]
    assert isinstance(ingredient, Fixed)
    return [FixedRecipe(ingredient.feature, ingredient.splits[0])]


def rebuild(
    recipes: Sequence[Recipe], schema: Schema, source: Partitions, signal: Signal, n_threads: int
) -> list[Ingredient]:
    """Make the ingredients for the rows of `source`. Those with statistics come last, in the same order everywhere."""

    def read(rows: Source, field: int) -> Values:
        return schema.read_column(rows, schema.fields[field].column, [field])[field]

    def bins(piece: Source, feature: Binned) -> np.ndarray:
        numbers = [np.asarray(read(piece, field)) for field in feature.fields]
        return to_bins(operate(feature.operation, numbers), feature.borders)

    @cache
    def digits(part: Part) -> np.ndarray:
        if isinstance(part, Binned):
            return np.concatenate([bins(piece, part) for piece in source.pieces])
        return np.asarray(read(source, part), np.min_scalar_type(schema.fields[part].n_levels + 1))

    def fixed(recipe: FixedRecipe) -> Ingredient:
        feature = recipe.feature
        return Fixed(feature, digits(feature.field if isinstance(feature, Level) else feature), recipe.splits)

    ingredients = run_all(fixed, [recipe for recipe in recipes if isinstance(recipe, FixedRecipe)], n_threads)
    for recipe in recipes:
        if isinstance(recipe, KeyRecipe):
            ingredients.append(KeyStatistics(recipe.parts, recipe.radices, list(map(digits, recipe.parts)), signal))
        elif isinstance(recipe, WordRecipe):
            words = read(source, recipe.field)
            assert isinstance(words, Words)
            ingredients.append(WordStatistics(recipe.field, words, recipe.n_words, signal))
    return ingredients


@dataclass(frozen=True)
class Described:
    """All that the assembly asks of an ingredient, so that a model can be finished when the workers are gone."""

    splits: list[Splits]
    features: list[Feature]

    @classmethod
    def of(cls, ingredient: Ingredient) -> "Described":
        splits = ingredient.splits
        return cls(splits, [ingredient.question(column, 0, 0)[0] for column in range(len(splits))])

    def fill(self, order: Order, targets: np.ndarray, out: np.ndarray) -> None:
        raise TypeError("A described ingredient has no rows.")

    def release(self) -> None:
        """It holds no rows."""

    def question(self, column: int, low: int, high: int) -> tuple[Feature, int, int]:
        return self.features[column], low, high

    def fields_asked(self, low: int, high: int) -> tuple[int, ...]:
        return self.features[0].fields
