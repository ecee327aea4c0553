"""SHAP values against their definition."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.explain import shapley
from ordboost.explain.operands import main_effects
from ordboost.explain.shapley import expected_value, shap_values
from ordboost.features.operations import number_of
from ordboost.frames import open_source
from ordboost.model.forest import Forest


def expectation(model, tree, bins, known, level=0, leaf=0):
    """A tree's output given only the features in `known`, by walking it as TreeSHAP's definition does."""
    forest = model.forest
    first, depth = forest.first_leaves[tree], forest.depths[tree]
    if level == depth:
        sloped, z = forest.slope_features[tree], 0
        if sloped in known:
            z = bins[sloped] - forest.slope_origins[tree] if bins[sloped] else 0
        elif sloped >= 0:
            z = forest.centres[first + leaf]
        return forest.values[first + leaf].astype(float) + forest.slopes[first + leaf] * float(z)
    feature, low, high = forest.splits[forest.first_splits[tree] + level]
    children = (leaf, leaf + (1 << level))
    if feature in known:
        return expectation(model, tree, bins, known, level + 1, children[int(low <= bins[feature] <= high)])
    covers = [forest.covers[first + child : first + (1 << depth) : 2 << level].sum(dtype=float) for child in children]
    shares = np.divide(covers, sum(covers)) if sum(covers) else (0.5, 0.5)
    outputs = [expectation(model, tree, bins, known, level + 1, child) for child in children]
    return shares[0] * outputs[0] + shares[1] * outputs[1]


def brute_force(model, source, row):
    """Shapley's formula over every coalition of column sets, each set's value then passed on to its columns."""
    bins = model.binner.bins(model.schema.read(source), 0, source.n_rows)[model.binner.rows, row].astype(int)
    sets = [frozenset(model.schema.fields[field].column for field in own.fields) for own in model.features]
    players = list(set(sets))
    worth = {}
    for size in range(len(players) + 1):
        for coalition in map(frozenset, itertools.combinations(players, size)):
            known = {feature for feature, own in enumerate(sets) if own in coalition}
            worth[coalition] = sum(expectation(model, tree, bins, known) for tree in range(len(model.forest)))
    values = np.zeros((len(model.schema.columns), len(model.bias)))
    for player, coalition in itertools.product(players, worth):
        if player not in coalition:
            weight = 1 / (len(players) * math.comb(len(players) - 1, len(coalition)))
            values[list(player)] += weight * (worth[coalition | {player}] - worth[coalition]) / len(player)
    fields = model.schema.read(source)
    for feature, effect in main_effects(model).items():
        operands = np.where(np.eye(len(feature.fields)), [fields[at][row] for at in feature.fields], feature.centres)
        alone = number_of(feature, list(operands.T))
        parts = effect[np.where(np.isnan(alone), 0, 1 + feature.borders.searchsorted(alone))]
        values[[model.schema.fields[at].column for at in feature.fields]] += parts - parts.mean(axis=0)
    return values, model.bias + worth[frozenset()]


def numeric_data(n_rows=400, n_columns=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 1] += X[:, 0]
    y = X[:, 0] * X[:, 1] + 2 * X[:, 2] + np.sin(2 * X[:, 3:]).sum(axis=1)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


def assert_matches_definition(model, X, rows=(0, 1, 2)):
    source = open_source(X)
    values = shap_values(model, source)
    for row in rows:
        expected, base = brute_force(model, source, row)
        np.testing.assert_allclose(values[row], expected, atol=1e-5 * np.abs(expected).max())
        np.testing.assert_allclose(expected_value(model), base, atol=1e-6)


def assert_adds_up(model, X):
    source = open_source(X)
    scores = model.raw_scores(source)
    totals = shap_values(model, source).sum(axis=1) + expected_value(model)
    assert scores.std() > 0
    np.testing.assert_allclose(totals, scores, rtol=0, atol=1e-5 * scores.std())


@pytest.mark.parametrize("linear_leaves", [False, True])
@pytest.mark.parametrize("depth", [1, 3, 7])
def test_values_match_brute_force(depth, linear_leaves):
    X, y = numeric_data()
    fitted = OrdBoostRegressor(n_estimators=3, max_depth=depth, n_members=2, linear_leaves=linear_leaves).fit(X, y)
    assert fitted.model_.forest.slopes.any() == linear_leaves
    assert_matches_definition(fitted.model_, X)


def test_each_class_matches_brute_force():
    X, y = numeric_data()
    fitted = OrdBoostClassifier(n_estimators=4, max_depth=4, n_members=1).fit(X, np.digitize(y, [-1, 1]))
    assert_matches_definition(fitted.model_, X)


def test_leaves_that_no_training_row_reached_still_count():
    X, y = numeric_data()
    model = OrdBoostRegressor(n_estimators=3, max_depth=5, n_members=1).fit(X, y).model_
    rng, forest = np.random.default_rng(1), model.forest
    emptied = replace(
        forest,
        covers=forest.covers * (rng.random(len(forest.covers)) < 0.4),
        values=rng.normal(size=forest.values.shape).astype(np.float32),
    )
    assert_matches_definition(replace(model, forest=emptied), X)


def test_a_combination_is_divided_evenly_among_its_columns():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 20, (2, 4000))
    X = pd.DataFrame({"a": [f"a{i}" for i in a], "b": [f"b{i}" for i in b], "x": rng.normal(size=4000)})
    y = rng.normal(size=(20, 20))[a, b] + rng.normal(size=20)[a] + rng.normal(size=20)[b] + X.x
    model = OrdBoostRegressor(n_members=1, max_depth=3, learning_rate=0.5).fit(X, y).model_
    assert any(len(feature.fields) > 1 for feature in model.features)
    assert_adds_up(model, X)
    assert_matches_definition(model, X, rows=[0])


@pytest.mark.parametrize(("depth", "n_trees"), [(6, 700), (9, 20), (16, 2)])
def test_values_add_up_in_long_and_deep_forests(depth, n_trees):
    X, y = numeric_data(1500, 18)
    model = OrdBoostRegressor(boosting="plain", n_estimators=n_trees, max_depth=depth, n_members=1).fit(X, y).model_
    assert model.forest.depths.max() == depth
    assert_adds_up(model, X)


@pytest.mark.parametrize("n_targets", [1, 2])
def test_rounding_does_not_pile_up_over_twenty_thousand_trees(n_targets):
    X, y = numeric_data()
    model = OrdBoostRegressor(n_estimators=10, max_depth=3, n_members=1).fit(X, np.tile(y[:, None], n_targets)).model_
    assert_adds_up(replace(model, forest=Forest.join([model.forest] * 2000)), X)


def test_values_depend_on_neither_threads_nor_batches(monkeypatch):
    X, y = numeric_data()
    model = OrdBoostRegressor(n_estimators=300, max_depth=3, n_members=2).fit(X, y).model_
    whole = shap_values(model, open_source(X), n_jobs=1)
    np.testing.assert_array_equal(shap_values(model, open_source(X), n_jobs=2), whole)
    np.testing.assert_array_equal(shap_values(model, open_source(X[7:8])), whole[7:8])
    monkeypatch.setattr(shapley, "_MOST_ROWS", 70)
    np.testing.assert_array_equal(shap_values(replace(model), open_source(X)), whole)


def test_a_model_that_asks_nothing_explains_nothing():
    X = np.ones((50, 2))
    model = OrdBoostRegressor(n_estimators=3).fit(X, np.arange(50.0)).model_
    np.testing.assert_array_equal(shap_values(model, open_source(X)), np.zeros((50, 2, 1)))
    np.testing.assert_allclose(expected_value(model), model.raw_scores(open_source(X))[0], rtol=1e-6)
    assert shap_values(model, open_source(X[:0])).shape == (0, 2, 1)
