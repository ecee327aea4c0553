"""Ordinary tables on which the defaults must not go quietly wrong."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from growing import frame_and_score
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.dataset import Roles, read_dataset

FAST = {"effort": "fast"}


def numbers(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd")), rng


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_the_rows_gives_each_series_its_bins(seed):
    rng = np.random.default_rng(seed)
    period, n_rows = [3, 5, 7, 9, 15, 25][seed], [60_000, 100_000, 140_000, 180_000, 300_000, 500_000][seed]
    series = np.arange(n_rows) % period
    X = pd.DataFrame({"x": rng.random(n_rows) + series})
    for rows in (np.arange(n_rows), np.argsort(series, kind="stable"), rng.permutation(n_rows)):
        borders = read_dataset(X.iloc[rows], series[rows], Roles()).table.binning[0].feature.borders
        assert np.bincount(borders.astype(int), minlength=period).min() >= 0.5 * len(borders) / period


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_rows_does_not_change_the_loss(seed):
    rng = np.random.default_rng(seed)
    series, u = np.arange(64_000) % 3, rng.normal(size=64_000)
    X = pd.DataFrame({"series": series, "x": u + 10 * series, "v": rng.normal(size=64_000) * 10.0**series})
    y = (3 * u + X.v / 10.0**series + rng.normal(size=64_000)).to_numpy()
    orders = [np.arange(60_000), np.argsort(y[:60_000]), rng.permutation(60_000)]
    errors = [np.std(OrdBoostRegressor(**FAST).fit(X.iloc[i], y[i]).predict(X[60_000:]) - y[60_000:]) for i in orders]
    assert max(errors) < 1.05 * min(errors)


WATCHED = [
    {},
    {"n_estimators": 37},
    {"early_stopping_rounds": 9},
    {"eval_metric": "mae"},
    {"loss": "absolute_error", "max_depth": 3},
    {"loss": lambda y, raw: (raw - y, 1.0), "n_members": 1},
]


@pytest.mark.parametrize("seed", range(len(WATCHED)))
def test_watching_a_fit_does_not_change_it(seed):
    frame, score = frame_and_score(600, seed)
    score, params, seen = score + 9 * np.sin(frame.many.str[1:].astype(int)), FAST | WATCHED[seed], []
    plain = OrdBoostRegressor(**params, random_state=seed).fit(frame, score)
    watched = OrdBoostRegressor(**params, random_state=seed, verbose=True).fit(frame, score, callbacks=[seen.append])
    np.testing.assert_array_equal(watched.predict(frame), plain.predict(frame))
    assert watched.evals_result_ == plain.evals_result_
    assert [progress.n_trees for progress in seen] == list(range(1, len(seen) + 1)) and len(seen) >= plain.n_estimators_


def test_an_eval_set_that_only_draws_the_curve_does_not_change_the_fit():
    frame, score = frame_and_score(900)
    model = OrdBoostRegressor(n_estimators=40)
    plain = model.fit(frame[:600], score[:600]).predict(frame)
    watched = model.fit(frame[:600], score[:600], eval_set=(frame[600:], score[600:])).predict(frame)
    np.testing.assert_array_equal(watched, plain)


def test_passing_a_chosen_setting_back_gives_the_same_model():
    frame, score = frame_and_score(500)
    model = OrdBoostRegressor(**FAST).fit(frame, score)
    chosen = {name: value for name, value in model.settings_.items() if name != "n_estimators"}
    assert chosen["colsample"] < 1
    for params in [*({name: value} for name, value in chosen.items()), chosen]:
        np.testing.assert_array_equal(
            OrdBoostRegressor(**FAST | params).fit(frame, score).predict(frame), model.predict(frame)
        )


@pytest.mark.parametrize(("loss", "wild"), [("squared_error", [-1e6]), ("squared_error", [3000]), ("poisson", [1e9])])
def test_a_wild_target_is_named_and_costs_nothing(loss, wild):
    X, rng = numbers(4000)
    y = (100 + 10 * X.a + rng.normal(size=4000)).to_numpy()
    with pytest.warns(UserWarning, match=re.escape(f"1 wild value(s) that no column predicts, such as {wild[0]:g},")):
        model = OrdBoostRegressor(loss=loss, **FAST).fit(X[:3000], np.r_[y[:7], wild, y[8:3000]])
    assert model.score(X[3000:], y[3000:]) > 0.98


def test_many_wild_targets_keep_their_share_of_the_mean():
    X, rng = numbers(4000)
    y = 10 * X.a + rng.normal(size=4000) + 1e5 * (np.arange(4000) % 100 == 0)
    with pytest.warns(UserWarning, match="40 wild"):
        predicted = OrdBoostRegressor(**FAST).fit(X, y).predict(X)
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.03) and np.corrcoef(predicted, X.a)[0, 1] > 0.98


@pytest.mark.filterwarnings("error:.*wild")
def test_a_skewed_targets_giant_and_a_large_exposure_are_not_wild():
    X, rng = numbers(1000)
    X.loc[0, "a"] = X.a.max() + 0.8
    assert OrdBoostRegressor(**FAST).fit(X, np.exp(2 * X.a)).model_.forest.n_stages
    X["log_years"] = np.append(12, np.zeros(999))
    counts = rng.poisson(np.exp(X.log_years + X.b / 2))
    model = OrdBoostRegressor(loss="poisson", offset_column="log_years", n_estimators=50).fit(X, counts)
    assert model.predict(X)[0] == pytest.approx(counts[0], rel=0.05)


@pytest.mark.parametrize("by", ["level", "number"])
def test_huge_targets_that_a_column_predicts_are_learnt(by):
    X, rng = numbers(4000)
    X["kind"] = rng.choice(["usual", "other", "jumbo"], 4000, p=[0.5, 0.49, 0.01])
    huge = X.kind == "jumbo" if by == "level" else X.b > 2.3
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*wild")
        predicted = OrdBoostRegressor(**FAST).fit(X, X.a + 1e5 * huge).predict(X)
    assert np.median(predicted[huge]) > 0.8e5


@pytest.mark.parametrize("metric", ["f1", "accuracy", "recall", "balanced_accuracy"])
@pytest.mark.parametrize("patience", [None, 10])
def test_a_metric_that_is_flat_at_first_does_not_end_the_fit(metric, patience):
    X, rng = numbers(12_000, 1)
    y = rng.logistic(size=12_000) < 1.2 * X.a + X.b - 5.5
    model = OrdBoostClassifier(eval_metric=metric, early_stopping_rounds=patience, **FAST).fit(X[:4000], y[:4000])
    assert roc_auc_score(y[4000:], model.decision_function(X[4000:])) > 0.78


def test_a_constant_model_says_so():
    X, rng = numbers(300)
    with pytest.warns(UserWarning, match="is a constant"):
        model = OrdBoostRegressor().fit(X * 0, rng.normal(size=300))
    assert np.ptp(model.predict(X)) == 0


@pytest.mark.parametrize("column", ["a", "b", "flag", "when", "c"])
def test_a_first_gap_scores_as_the_average(column):
    X, rng = numbers(3000)
    X = X.assign(
        flag=1.0 * (rng.random(3000) < 0.25),
        when=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=3000), "D"),
    )
    y = np.exp(X.a) + X.b**2 + 4 * X.flag + 3 * (X.when.dt.month == 12) + 3 * np.tanh(3 * (X.c - X.d))
    model = OrdBoostRegressor(**FAST).fit(X, y)
    gappy = X.assign(**{column: X[column].mask(X.index >= 0)})
    assert model.predict(gappy).mean() == pytest.approx(y.mean(), abs=0.15)
    assert model.predict_one(gappy.iloc[0].to_dict()) == pytest.approx(model.predict(gappy)[0], abs=1e-5)
    np.testing.assert_allclose(
        model.shap_values(gappy[:9]).sum(axis=1) + model.expected_value_, model.predict(gappy[:9]), atol=1e-3
    )


def test_a_first_gap_in_a_sparse_column_scores_as_the_average():
    codes = np.random.default_rng(0).integers(5, size=2000)
    X = np.eye(5)[codes]
    model = OrdBoostRegressor(**FAST).fit(sparse.csr_matrix(X), 10.0 * (codes == 0))
    X[:, 0] = np.nan
    assert model.predict(X).mean() == pytest.approx(2, abs=0.3)


def shops(prefix, n_levels, n_rows, seed):
    rng = np.random.default_rng(seed)
    shop, x, word = rng.integers(n_levels, size=n_rows), rng.normal(size=n_rows), rng.integers(6, size=n_rows)
    notes = [f"{prefix}word{own} row{seed}x{row}" for row, own in enumerate(word)]
    X = pd.DataFrame({"shop": [f"{prefix}{own}" for own in shop], "x": x, "note": notes})
    return X, x + 2 * np.sin(shop * 7.0 + len(prefix)) + word % 2 * 2 + rng.normal(0, 0.3, n_rows)


@pytest.mark.parametrize(("n_old", "n_new"), [(5, 5), (40, 40), (5, 300)])
def test_a_warm_start_learns_new_levels_and_words_and_keeps_the_old_trees(n_old, n_new, tmp_path):
    old, new, (X, y) = shops("old", n_old, 1500, 0), shops("fresh", n_new, 4000, 1), shops("fresh", n_new, 1000, 2)
    model = OrdBoostRegressor(warm_start=True, **FAST).fit(*old)
    both = pd.concat([old[0][:50], X[:50]])
    before, n_trees = model.predict(both), model.n_estimators_
    model.fit(*new).save(tmp_path / "model")
    model = ordboost.load(tmp_path / "model")
    np.testing.assert_allclose(list(model.staged_predict(both))[n_trees - 1], before, atol=1e-5)
    error = np.std(model.predict(X) - y)
    assert error < 1.25 * np.std(OrdBoostRegressor(**FAST).fit(*new).predict(X) - y)
    assert model.best_score_ == pytest.approx(error, rel=0.2)


def test_a_warm_start_claims_a_score_only_on_rows_that_it_has_never_met():
    X, rng = numbers(16_000)
    y = rng.logistic(size=16_000) < X.a + X.b * X.c

    def after(*parts, **arguments):
        model = OrdBoostClassifier(warm_start=True, **FAST)
        for part in parts:
            model.fit(X[part], y[part], **arguments)
        return model

    a, b, test = slice(3000), slice(3000, 6000), slice(8000, None)
    for parts in ([a, b, a], [a, a], [a, slice(2700, 5700)], [slice(8000), slice(100, 200)]):
        assert after(*parts).held_out_ is None
    for model in (after(a, b), after(a, a, eval_set=(X[6000:8000], y[6000:8000]))):
        assert model.best_score_ == pytest.approx(log_loss(y[test], model.predict_proba(X[test])), rel=0.06)
