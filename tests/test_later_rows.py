"""Rows from the future, with and without `time_column`."""

import naive
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor, cross_validate
from ordboost.cli import main
from ordboost.kernels.smoothing import smooth

FAST = {"effort": "fast"}


def rmse(model, X, y):
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def rising(n_rows=2400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"t": pd.date_range("2021-03-01", periods=n_rows, freq="6h"), "x": rng.normal(size=n_rows)})
    return X, (np.arange(n_rows) / 20 + 3 * X.x + rng.normal(size=n_rows)).to_numpy()


def panel(seed=0):
    """Each series has its own level, growth and season. The last year is to be forecast."""
    rng = np.random.default_rng(seed)
    step, series = np.repeat(np.arange(72), 30), np.tile(np.arange(30), 72)
    level, growth, swing = rng.lognormal(4, 1, 30), rng.normal(0.003, 0.004, 30), rng.uniform(0, 0.2, 30)
    logs = growth[series] * step + swing[series] * np.cos(step * np.pi / 6) + rng.normal(0, 0.02, len(step))
    X = pd.DataFrame(
        {"month": pd.date_range("2012-01", periods=72, freq="MS")[step], "series": np.char.add("s", series.astype(str))}
    )
    return X, level[series] * np.exp(logs), step < 60


def test_the_smoother_matches_a_gaussian_process():
    rng = np.random.default_rng(0)
    observed, noises, variances = rng.normal(size=(3, 20)), rng.uniform(0.1, 1, (3, 20)), np.array([2, 0.1, 0.05, 0.3])
    noises[:, [0, 7, 16, 17, 18, 19]] = np.inf
    paths = np.empty_like(observed)
    deviance = smooth(observed, noises, variances, 0.9, np.empty((20, 5)), paths)
    expected = [naive.smoothed(*pair, variances, 0.9) for pair in zip(observed, noises, strict=True)]
    np.testing.assert_allclose(paths, [path for path, _ in expected], atol=1e-9)
    assert deviance == pytest.approx(sum(own for _, own in expected))


@pytest.mark.parametrize("form", ["date", "number", "undeclared"])
def test_a_trend_is_carried_forward(form):
    X, y = rising()
    X = X.assign(t=np.arange(len(X)) / 7) if form == "number" else X
    model = OrdBoostRegressor(time_column=None if form == "undeclared" else "t", **FAST).fit(X[:2000], y[:2000])
    assert rmse(model, X[2000:], y[2000:]) < 3  # the last level, known exactly, would give 11.6


@pytest.mark.parametrize("scored", [slice(2000, 2100), slice(1, 2100, 5)], ids=["later", "scattered"])
def test_a_trend_is_carried_past_an_eval_set(scored):
    X, y = rising()
    training = np.setdiff1d(np.arange(2000), np.arange(2100)[scored])
    model = OrdBoostRegressor(**FAST).fit(X.iloc[training], y[training], eval_set=(X[scored], y[scored]))
    assert rmse(model, X[2100:], y[2100:]) < 3
    assert model.held_out_["on"] == "eval_set"
    assert model.best_score_ == pytest.approx(rmse(model, X[scored], y[scored]), rel=0.05)


def test_a_time_column_gives_the_shuffled_score_too():
    X, y = rising()
    y = y + np.cumsum(np.random.default_rng(1).normal(0, 0.5, len(y)))  # a walk, which only hindsight can follow
    held_out = OrdBoostRegressor(time_column="t", **FAST).fit(X, y).held_out_
    assert held_out["on"] == "later rows" and 1 < held_out["shuffled_score"] < 0.5 * held_out["score"]


def test_intervals_are_as_wide_as_the_backtests_worst_stretch_needs():
    X, _ = rising(5000)
    y = X.x + np.random.default_rng(1).normal(size=5000) * np.where(X.index // 200 == 22, 3, 1)
    model = OrdBoostRegressor(time_column="t", intervals=True, **FAST).fit(X, y)
    assert 8 < np.diff(model.predict_interval(X[-200:])).mean() < 16  # the rough stretch needs 9.9, and the others 3.3


def test_a_swing_that_grows_with_the_level_goes_on_growing():
    X, _ = rising()
    X["busy"] = np.arange(len(X)) % 3 == 0
    y = 20 * np.exp(X.index / 1500) * (1 + 2 * X.busy) + X.x
    model, last = OrdBoostRegressor(time_column="t").fit(X[:2000], y[:2000]), X[-50:]
    swing = model.predict(last.assign(busy=True)) - model.predict(last.assign(busy=False))
    assert swing.mean() > 40 * np.exp(2000 / 1500)  # as it was at the end of training
    assert rmse(model, X[2000:], y[2000:]) < 17  # the last levels, known exactly, would give 25


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "absolute_error"])
def test_a_panel_beats_last_years_value(loss):
    X, y, past = panel()
    model = OrdBoostRegressor(time_column="month", loss=loss, **FAST).fit(X[past], y[past])
    assert np.abs(model.predict(X[~past]) - y[~past]).sum() < 0.8 * np.abs(y[past][-360:] - y[~past]).sum()
    assert model.held_out_["on"] == "later rows"


def test_each_keys_recent_rate_is_used_and_not_its_old_one():
    rng = np.random.default_rng(0)
    week, shop = np.sort(rng.integers(60, size=24_000)), rng.integers(20, size=24_000)
    odds = np.cumsum(rng.normal(0, 0.25, (60, 20)), axis=0)
    odds[50:] = odds[49]
    X, past = pd.DataFrame({"week": week, "shop": np.char.add("s", shop.astype(str))}), week < 50
    y = rng.logistic(size=len(X)) < odds[week, shop]
    model = OrdBoostClassifier(time_column="week", **FAST).fit(X[past], y[past])
    error = np.std(model.decision_function(X[~past]) - odds[week, shop][~past])
    assert error < 0.7 * np.std(odds[:50].mean(axis=0) - odds[49])


def test_what_is_new_in_the_latest_rows_is_learnt():
    X, y = rising(4000)
    X["sale"] = (X.index > 3300) & (X.index % 3 == 0)
    y = y - X.index / 20 + 12 * X.sale
    assert rmse(OrdBoostRegressor(time_column="t", **FAST).fit(X[:3800], y[:3800]), X[3800:], y[3800:]) < 1.3


@pytest.fixture(scope="module")
def undeclared():
    """Single days matter, and say nothing of later ones."""
    X, y = rising(3000)
    X["t"], days = X.t.dt.floor("5D"), X.index // 20
    y = y / 3 + 4 * np.random.default_rng(1).normal(size=200)[days]
    inside, later = (X.index < 2600) & (X.index % 5 == 0), X.t > X.t[2599]
    training = ~inside & (X.index < 2600)
    return OrdBoostRegressor(intervals=True, **FAST).fit(X[training], y[training]), X, y, training, inside, later


def test_an_undeclared_date_picks_the_side_for_each_row(undeclared):
    model, X, y, training, inside, later = undeclared
    timed = OrdBoostRegressor(time_column="t", **FAST).fit(X[training], y[training])
    np.testing.assert_allclose(model.predict(X)[later], timed.predict(X[later]), atol=1e-3)
    np.testing.assert_array_equal(model.predict(X)[inside], model.predict(X[inside]))
    assert rmse(model, X[inside], y[inside]) < 0.8 * rmse(timed, X[inside], y[inside])
    held_out = model.held_out_
    assert held_out["on"] == "later rows" and model.best_score_ == timed.best_score_
    assert held_out["shuffled_score"] == pytest.approx(rmse(model, X[inside], y[inside]), rel=0.2)
    for rows in (inside, later):
        lower, upper = model.predict_interval(X[rows]).T
        assert np.mean((lower <= y[rows]) & (y[rows] <= upper)) > 0.8
    assert np.diff(model.predict_interval(X[later])).mean() > 1.3 * np.diff(model.predict_interval(X[inside])).mean()


def test_both_sides_are_saved_explained_shown_and_exported(undeclared, tmp_path):
    model, X = undeclared[0], undeclared[1][::7]
    expected = model.predict(X)
    np.testing.assert_allclose(model.shap_values(X).sum(axis=1) + model.expected_value_, expected, atol=2e-3)
    np.testing.assert_allclose(list(model.staged_predict(X))[-1], expected, atol=2e-3)
    assert model.predict_one(X.iloc[-1].to_dict()) == pytest.approx(expected[-1], abs=1e-4)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(ordboost.load(tmp_path / "model").predict(X), expected)
    shown = CliRunner().invoke(main, ["inspect", str(tmp_path / "model")]).output
    assert "later rows, and" in shown and "on shuffled rows" in shown
    runtime = pytest.importorskip("onnxruntime")
    model.to_onnx(tmp_path / "model.onnx")
    feed = {"t": X.t.to_numpy().astype("M8[us]").astype(np.int64), "x": X.x.to_numpy()}
    np.testing.assert_allclose(
        runtime.InferenceSession(tmp_path / "model.onnx").run(None, feed)[0].ravel(), expected, atol=2e-3
    )


@pytest.mark.parametrize("rows", [slice(2000, 2200), slice(2200)], ids=["new rows", "met rows"])
@pytest.mark.parametrize("time_column", [None, "t"])
def test_a_forecast_can_be_warm_started(rows, time_column):
    X, y = rising()
    model = OrdBoostRegressor(time_column=time_column, warm_start=True, **FAST).fit(X[:2000], y[:2000])
    assert rmse(model.fit(X[rows], y[rows]), X[2200:], y[2200:]) < 6


def test_returning_customers_are_judged_on_all_the_latest_rows():
    X, _ = rising(6000)
    rng = np.random.default_rng(2)
    X["customer"], y = np.append(rng.integers(300, size=5995), np.arange(5) + 900), rng.logistic(size=6000) < 2 * X.x
    model = OrdBoostClassifier(time_column="t", group_column="customer", **FAST)
    assert model.fit(X, y).held_out_["rows"] == 1200
    assert cross_validate(model, X, y, cv=3, metrics="auc").scores.auc.min() > 0.8


def test_a_series_name_as_the_group_column_gets_advice():
    X, y, _ = panel()
    with pytest.warns(UserWarning, match="leave group_column unset"):
        OrdBoostRegressor(time_column="month", group_column="series", n_estimators=2).fit(X, y)
