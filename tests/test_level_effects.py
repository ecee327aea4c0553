"""A level's effect is as precise as its rows allow, and keeps every promise that the trees keep."""

import numpy as np
import pandas as pd
import pytest

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor

N, CUT = 12_000, 9000


def levels(rng, n_levels, prefix):
    codes = rng.integers(n_levels, size=N)
    return codes, np.char.add(prefix, codes.astype(str))


def stores_and_products(seed=0):
    rng = np.random.default_rng(seed)
    (store, stores), (product, products) = levels(rng, 150, "s"), levels(rng, 300, "p")
    X = pd.DataFrame({"store": stores, "product": products, "x": rng.normal(size=N) + store / 50})
    return X, rng.normal(0, 40, 150)[store] + rng.lognormal(3, 1, 300)[product] + 5 * np.sin(X.x), rng


@pytest.fixture(scope="module")
def fitted():
    X, truth, rng = stores_and_products()
    return OrdBoostRegressor().fit(X[:CUT], truth[:CUT] + rng.normal(size=CUT)), X, truth


def test_a_sum_of_two_many_levelled_columns_and_a_number_that_follows_one(fitted):
    model, X, truth = fitted
    assert np.std(model.predict(X[CUT:]) - truth[CUT:]) < 0.35  # least squares on the true form has 0.22


def test_effects_are_explained_saved_and_exported(fitted, tmp_path):
    model, X, _ = fitted
    served = pd.concat([X[:200], X[:20].assign(store="new"), X[:20].assign(product=None)])
    expected = model.predict(served)
    assert model.model_.holds_effects().any()
    np.testing.assert_allclose(model.shap_values(served).sum(axis=1) + model.expected_value_, expected, atol=2e-3)
    assert model.expected_value_ == pytest.approx(model.predict(X[:CUT]).mean(), abs=0.05)
    assert model.feature_importances_[:2].min() > 10 * model.feature_importances_[2] > 0
    assert model.predict(X.assign(store="new")).mean() == pytest.approx(model.predict(X).mean(), abs=3)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(ordboost.load(tmp_path / "model").predict(served), expected)
    runtime = pytest.importorskip("onnxruntime")
    model.to_onnx(tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    feed = {own.name: served[own.name].fillna("" if own.name != "x" else 0).to_numpy() for own in session.get_inputs()}
    np.testing.assert_allclose(session.run(None, feed)[0].ravel(), expected, atol=2e-3)


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "quantile"])
def test_a_robust_loss_keeps_its_precision_among_wild_targets(loss):
    X, truth, rng = stores_and_products(1)
    y = np.where(rng.random(N) < 0.03, 1e7, truth + rng.normal(size=N))
    params = {"huber_delta": 2.0} if loss == "huber" else {}
    model = OrdBoostRegressor(loss=loss, effort="fast", **params).fit(X[:CUT], y[:CUT])
    assert np.abs(model.predict(X[CUT:]) - truth[CUT:]).mean() < 0.5


@pytest.mark.parametrize("loss", ["gamma", "poisson"])
def test_skewed_levels_under_a_log_link(loss):
    rng = np.random.default_rng(2)
    code, names = levels(rng, 400, "k")
    truth, X = rng.lognormal(7, 2, 400)[code], pd.DataFrame({"sku": names})
    model = OrdBoostRegressor(loss=loss, effort="fast").fit(X[:CUT], (truth * rng.normal(1, 0.02, N))[:CUT])
    assert np.median(np.abs(model.predict(X[CUT:]) / truth[CUT:] - 1)) < 0.005


@pytest.mark.parametrize("n_classes", [2, 3])
def test_rare_rates_stay_apart(n_classes):
    rng = np.random.default_rng(3)
    code, rates = rng.integers(25, size=120_000), np.geomspace(0.0005, 0.02, 25)
    y = (rng.random(len(code)) < rates[code]) * rng.integers(1, n_classes, len(code))
    X = pd.DataFrame({"merchant": pd.Categorical(code)})
    found = 1 - OrdBoostClassifier(effort="fast").fit(X, y).predict_proba(pd.DataFrame({"merchant": range(25)}))[:, 0]
    plain = (np.bincount(code, y > 0) + 0.5) / (np.bincount(code) + 1)
    ours, means = (np.mean(rates * np.log(rates / own) - rates + own) for own in (found, plain))
    assert ours < 1.5 * means and len(set(found)) > 20
