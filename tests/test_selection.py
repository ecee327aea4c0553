"""`select_columns`, and what noise gets in `feature_importances_`."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import run

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor, select_columns

QUICK = {"effort": "fast", "n_members": 1, "max_depth": 3}
REAL = ["strong", "weak", "flag", "region"]


def table(n_rows, seed=2):
    """The noise columns offer far more splits than the real ones."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"strong": rng.normal(size=n_rows), "weak": rng.normal(size=n_rows)})
    X["flag"], X["region"] = rng.random(n_rows) < 0.3, rng.choice(list("abc"), n_rows)
    X["noise"], X["code"] = rng.normal(size=n_rows), [f"c{own}" for own in rng.integers(n_rows // 15, size=n_rows)]
    X["count"] = rng.integers(100, size=n_rows)
    return X, X.strong + 0.3 * X.weak + 0.5 * X.flag + 0.5 * (X.region == "a"), rng


def test_noise_gets_next_to_no_importance():
    X, signal, rng = table(4000)
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(10**8, size=len(X)), "s")
    shares = pd.Series(
        OrdBoostClassifier().fit(X, signal + rng.logistic(size=len(X)) > 0).feature_importances_, X.columns
    )
    assert shares[REAL].min() > shares.drop(REAL).max() and shares.drop(REAL).sum() < 0.05


def test_noise_is_dropped_and_the_model_no_longer_needs_it():
    X, signal, rng = table(2000)
    estimator = OrdBoostRegressor(**QUICK, monotone_constraints={"strong": 1, "noise": 1})
    found = select_columns(estimator, X, signal + rng.normal(size=len(X)))
    assert found.columns == REAL and set(found.scores.index[:4]) == set(REAL) and len(found.scores) == 7
    # Shuffling a column adds twice its variance to the squared error.
    assert found.scores["strong"] == pytest.approx(3**0.5 - 1, abs=0.08)
    assert np.std(found.estimator.predict(X[REAL]) - signal) < 0.25 and not hasattr(estimator, "model_")
    assert found.estimator.monotone_constraints == {"strong": 1} and not found.steps.accepted.iloc[-1]


def test_a_column_that_only_names_the_group_is_no_evidence():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(100), 10)
    X = pd.DataFrame({"dose": rng.normal(size=1000), "patient": patient, "birth_weight": rng.normal(size=100)[patient]})
    y = X.dose + rng.normal(size=100)[patient] + rng.normal(0, 0.3, 1000)
    assert select_columns(OrdBoostRegressor(**QUICK, group_column="patient"), X, y).columns == ["dose", "patient"]
    at_random = [(np.flatnonzero(X.index % 3 != fold), np.flatnonzero(X.index % 3 == fold)) for fold in range(3)]
    assert (
        "birth_weight" in select_columns(OrdBoostRegressor(**QUICK), X.drop(columns="patient"), y, cv=at_random).columns
    )


def test_an_array_gives_positions_and_a_metric_may_be_better_if_higher():
    X, luck = np.split(np.random.default_rng(0).normal(size=(400, 4)), [3], axis=1)
    found = select_columns(OrdBoostClassifier(**QUICK, eval_metric="auc"), X, X[:, 1] + luck[:, 0] > 0, cv=3)
    assert found.columns == [1] and found.scores[1] > 0.2 and found.steps.auc[0] > 0.7
    assert found.estimator.predict(X).shape == (400,)


def test_a_struct_s_fields_are_judged_one_by_one():
    X, signal, _ = table(1500)
    nested = pd.DataFrame({"facts": X[["strong", "noise"]].to_dict("records"), "count": X["count"]})
    assert select_columns(OrdBoostRegressor(**QUICK), nested, signal, cv=3).columns == ["facts.strong"]


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, signal, rng = table(400)
    X[["strong", "code"]].assign(y=signal + rng.normal(size=400)).to_csv("data.csv", index=False)
    line = "select data.csv -t y --effort fast --n-members 1 --folds 3"
    assert json.loads(run(f"{line} --json"))["columns"] == ["strong"]
    assert [row.split()[::2] for row in run(f"{line} -o m.ordboost").splitlines()[1:3]] == [
        ["strong", "yes"],
        ["code", "no"],
    ]
    assert ordboost.load("m.ordboost").schema_.kind.tolist() == ["numeric", "ignore"]
    assert "no column 'z'" in run("select data.csv -t z", 1)
