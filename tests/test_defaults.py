"""What a fit finds with nothing declared."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.dataset import Roles, read_dataset
from ordboost.features.bundles import bundled
from ordboost.features.definitions import Binned, Statistic
from ordboost.features.encoding import encoder_for

ROWS, CUT = 3000, 2400


def fitted(X, y, **parameters):
    model = OrdBoostRegressor(**parameters).fit(X[:CUT], y[:CUT])
    return model, model.score(X[CUT:], y[CUT:])


def noise(scale=0.1):
    return scale * np.random.default_rng(99).normal(size=ROWS)


def test_whole_numbers_that_are_codes_score_as_declared_ones():
    rng = np.random.default_rng(0)
    shops = rng.integers(300, size=ROWS)
    X = pd.DataFrame({"shop": rng.permutation(10_000)[shops], "side": rng.normal(size=ROWS)})
    y = rng.normal(size=300)[shops] + 0.3 * X.side + noise()
    (_, undeclared), (_, declared) = fitted(X, y), fitted(X, y, column_types={"shop": "categorical"})
    assert undeclared == pytest.approx(declared, abs=0.01)
    assert undeclared > 0.9


def test_whole_numbers_that_are_quantities_stay_numbers():
    ages = np.random.default_rng(0).integers(18, 90, size=ROWS) * 2
    model, _ = fitted(pd.DataFrame({"age": ages, "side": noise(1)[::-1]}), ages / 50 + noise())
    unseen = np.arange(41, 171, 2)
    np.testing.assert_allclose(model.predict(pd.DataFrame({"age": unseen, "side": 0.0})), unseen / 50, atol=0.25)


def test_a_combination_is_found_where_it_matters_and_not_elsewhere():
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(20, size=(3, ROWS))
    X = pd.DataFrame({"a": a, "b": b, "c": c}).astype("category")

    def combinations(y):
        model, score = fitted(X, y + noise(0.3))
        assert score > 0.75
        return {f.key.parts for f in model.model_.features if isinstance(f, Statistic) and len(f.key.parts) > 1}

    assert any(set(parts) == {0, 1} for parts in combinations(rng.normal(size=(20, 20))[a, b]))
    assert not combinations(rng.normal(size=20)[a])


def test_a_difference_of_two_columns_is_found():
    rng = np.random.default_rng(0)
    start = rng.normal(size=ROWS)
    X = pd.DataFrame({"start": start, "end": start + 0.3 * rng.normal(size=ROWS)})
    model, score = fitted(X, np.sin(10 * (X.end - X.start)) + noise())
    assert score > 0.9
    assert any(isinstance(feature, Binned) and feature.operation == "-" for feature in model.model_.features)


def test_linear_leaves_fit_a_slope_in_fewer_trees_and_stay_bounded():
    X = np.random.default_rng(0).uniform(size=(ROWS, 1))
    few = {"n_estimators": 3, "max_depth": 1, "learning_rate": 0.8, "n_members": 1}
    (model, sloped), (_, flat) = (fitted(X, X[:, 0], linear_leaves=linear, **few) for linear in (True, False))
    assert 1 - sloped < (1 - flat) / 4
    np.testing.assert_allclose(model.predict([[-1e30], [1e30], [np.inf]]), [0, 1, 1], atol=0.15)


@pytest.mark.parametrize("joins", [-2.0, 2.0])
def test_a_split_learns_which_side_missing_values_take(joins):
    x = np.random.default_rng(0).normal(size=ROWS)
    x[::5] = np.nan
    y = np.where(np.isnan(x), joins, 2 * np.sign(x))
    stump = {"n_estimators": 1, "max_depth": 1, "learning_rate": 1.0, "linear_leaves": False, "n_members": 1}
    assert fitted(x[:, None], y, **stump)[1] > 0.9


@pytest.mark.parametrize("n_levels", [2, 3, 6, 12, 40])
def test_an_unseen_level_scores_near_the_middle(n_levels):
    codes = np.random.default_rng(0).integers(n_levels, size=ROWS)
    X = pd.DataFrame({"city": [f"c{code}" for code in codes], "side": noise(1)[::-1]})
    y = np.random.default_rng(1).permutation(np.linspace(-1, 1, n_levels))[codes] + 0.3 * X.side + noise()
    model = fitted(X, y)[0]
    for unseen in ("new", None):
        assert abs(model.predict(X.assign(city=unseen)).mean() - y.mean()) < (0.05 if n_levels < 9 else 0.3)


def test_sparse_one_hot_columns_share_bytes_and_keep_their_meaning():
    rng = np.random.default_rng(0)
    codes = rng.integers(30, size=(ROWS, 2)) + np.array([0, 30])
    values = rng.choice([-2.0, 1.0, 3.0], size=codes.size)
    X = sparse.csr_matrix((values, codes.ravel(), np.arange(0, codes.size + 1, 2)))
    model, score = fitted(X, X @ (rng.normal(size=60) * (np.arange(60) % 4 == 0)) + noise())
    assert score > 0.95
    np.testing.assert_array_equal(model.predict(X), model.predict(X.toarray()))


def test_a_table_keeps_the_bins_that_its_bundles_would_be_encoded_to():
    X = sparse.random_array((ROWS, 40), density=0.005, rng=0, format="csr").ceil()
    table, rows = read_dataset(X, noise(), Roles()).table, np.arange(0, ROWS, 3)
    specs = [spec for spec in bundled(list(table.binning.values()), table) if spec in table.bundles]
    assert len(specs) > 1
    for spec in specs:
        afresh = encoder_for(spec, table.storing([]), None).codes
        np.testing.assert_array_equal(encoder_for(spec, table.take(rows), None).codes, afresh[rows])


@pytest.mark.parametrize("n_rows", [8, 60, 1500])
def test_a_target_with_no_signal_gives_an_unconfident_model(n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows + 300, 6))).add_prefix("x")
    X["tag"] = rng.integers(30, size=len(X)).astype(str).astype(object) + "t"
    chances = OrdBoostClassifier().fit(X[:n_rows], rng.permutation(n_rows) % 2).predict_proba(X[n_rows:])[:, 1]
    assert np.abs(chances - 0.5).mean() < 0.1


def test_a_class_with_one_row_stays_possible_and_unlikely():
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = np.append(2, X[1:, 0] + X[1:, 1] ** 2 > 1)
    chances = OrdBoostClassifier().fit(X, y).predict_proba(X[1:])
    assert chances[:, 2].min() > 0 and chances[:, 2].mean() < 0.02
    assert (chances.argmax(axis=1) == y[1:]).mean() > 0.95


@pytest.mark.parametrize(("n_rows", "n_classes", "n_members"), [(400_000, 2, 1), (30_000, 3, 2)])
def test_the_model_is_the_same_bit_for_bit_on_any_number_of_threads(n_rows, n_classes, n_members):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 9))).add_prefix("x")
    X["tag"] = pd.Categorical(rng.integers(500, size=n_rows))
    y = np.digitize(X.x0 * X.x1 + np.sin(X.tag.cat.codes), np.linspace(0, 1, n_classes - 1))
    models = [
        OrdBoostClassifier(n_estimators=6, subsample=0.5, n_members=n_members, n_jobs=n_jobs).fit(X, y)
        for n_jobs in (1, 2, 5)
    ]
    assert models[0].score(X, y) > 0.6
    for model in models[1:]:
        np.testing.assert_array_equal(model.model_.forest.values, models[0].model_.forest.values)
        np.testing.assert_array_equal(model.predict_proba(X), models[0].predict_proba(X))


@pytest.mark.parametrize(("role", "fewest"), [("time_column", 2), ("group_column", 3)])
def test_too_few_blocks_to_hold_one_out_are_refused(role, fewest):
    x = np.random.default_rng(0).normal(size=ROWS)
    X = pd.DataFrame({"x": x, "batch": np.arange(ROWS) % fewest})
    assert fitted(X, np.sin(2 * x) + noise(), **{role: "batch"})[1] > 0.9
    with pytest.raises(ValueError, match=f"{role} 'batch' has only {fewest - 1} distinct"):
        fitted(X.assign(batch=X.batch % (fewest - 1)), x, **{role: "batch"})
