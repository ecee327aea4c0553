"""The warning of a column that all but gives away the target."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.explain.giveaways import GiveawayWarning

N = 2000
QUICK = {"n_estimators": 20, "n_members": 1}


def table(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=N), "b": rng.normal(size=N), "shop": rng.choice(list("pqrs"), N)})
    return X, X.a + X.b + rng.normal(size=N), rng


def warned(estimator, X, y, **arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator.fit(X, y, **arguments)
    return [str(one.message).split("'")[1] for one in caught if one.category is GiveawayWarning]


LEAKS = {
    "label": lambda y, rng: np.where(y, "closed", "open"),
    "label with slips": lambda y, rng: y ^ (rng.random(N) < 0.002),
    "number": lambda y, rng: y * 10 + rng.random(N),
    "missing date": lambda y, rng: pd.Series(pd.to_datetime(rng.integers(0, 900, N), unit="D")).where(y),
    "many codes": lambda y, rng: [f"c{code}" for code in rng.integers(0, 10, N) * 2 + y],
    "word": lambda y, rng: [f"call {rng.integers(9999)} {'cancelled' if one else 'about'} plan" for one in y],
}


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize("cut", [0, 3], ids=["balanced", "rare"])
def test_a_leaked_class_is_named(leak, cut):
    X, signal, rng = table()
    y = (signal > (cut if leak != "label with slips" else cut / 3)).to_numpy()
    assert warned(OrdBoostClassifier(**QUICK), X.assign(leak=LEAKS[leak](y, rng)), y) == ["leak"]


def test_a_leak_of_many_classes_is_named():
    X, signal, _ = table()
    y = np.digitize(signal, [-2, 0, 2])
    assert warned(OrdBoostClassifier(**QUICK), X.assign(leak=signal), y) == ["leak"]


def test_a_leaked_number_is_named_under_default_settings_and_weights():
    X, signal, rng = table()
    y = np.exp(signal)
    X = X.assign(with_tax=y * 1.2 * rng.normal(1, 0.01, N))
    assert warned(OrdBoostRegressor(effort="fast"), X, y, sample_weight=rng.random(N) + 0.5) == ["with_tax"]


def test_strong_honest_columns_pass():
    X, _, rng = table()
    assert warned(OrdBoostRegressor(**QUICK), X, X.a + 0.2 * X.b) == []  # a explains 96%
    assert warned(OrdBoostClassifier(**QUICK), X, (X.shop < "r") ^ (rng.random(N) < 0.03)) == []
    assert warned(OrdBoostClassifier(**QUICK), X, X.a + X.b > 0) == []  # certain, but from two columns
    assert warned(OrdBoostClassifier(**QUICK), *load_breast_cancer(return_X_y=True)) == []


def test_nearly_unique_values_explain_nothing():
    X, _, rng = table()
    X = X[["a"]].assign(code=[f"k{row}" for row in range(N)])
    estimator = OrdBoostClassifier(**QUICK, column_types={"code": "categorical"})
    assert warned(estimator, X, rng.random(N) < 0.5) == []


def test_a_value_that_only_identifies_the_group_passes():
    X, _, rng = table()
    patient = np.arange(N) // 8
    X, y = X.assign(patient=patient, height=rng.random(N)[patient]), (rng.random(N) < 0.5)[patient]
    assert warned(OrdBoostClassifier(**QUICK), X, y) == []
    assert warned(OrdBoostClassifier(**QUICK, group_column="patient"), X, y) == []


@pytest.mark.parametrize("form", [str, int])
@pytest.mark.parametrize("n_series", [15, 80])
def test_the_name_of_a_series_passes(form, n_series):
    X, _, rng = table()
    series = rng.integers(n_series, size=N)
    y = rng.lognormal(5, 1.5, n_series)[series] * rng.normal(1, 0.02, N)
    assert warned(OrdBoostRegressor(**QUICK), X.assign(series=list(map(form, series))), y) == []
    assert n_series < 50 or warned(OrdBoostClassifier(**QUICK), X.assign(series=list(map(form, series))), y > 150) == []


def test_the_date_of_a_rising_series_passes():
    X, _, rng = table()
    X["when"] = pd.date_range("2020", periods=N)
    assert warned(OrdBoostRegressor(**QUICK), X, np.arange(N) + rng.normal(size=N)) == []


def test_bands_of_the_target_are_named():
    X, signal, rng = table()
    names = rng.permutation([f"band {letter}" for letter in "abcdefghijklmnopqrst"])
    assert warned(OrdBoostRegressor(**QUICK), X.assign(band=names[pd.qcut(signal, 20, labels=False)]), signal) == [
        "band"
    ]
