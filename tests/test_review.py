"""Reasons and drift."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run
from scipy import sparse
from synthetic import mixed_frame

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.cli import streaming

QUICK = {"effort": "fast", "n_members": 1, "max_depth": 3}


def loans(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "debt": rng.normal(size=n_rows),
            "job": rng.choice(["clerk", "=cook", "nurse"], n_rows, p=[0.6, 0.3, 0.1]),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 70, n_rows)),
            "employer": [f"e{own}" for own in rng.zipf(1.3, n_rows)],
        }
    )
    risk = 2 * frame.debt + 1.5 * (frame.job == "=cook") - (frame.age > 40) + rng.logistic(size=n_rows)
    return frame.assign(outcome=np.where(risk > 1, "bad", "good"))


TRAIN, NEW = loans(4000, 0), loans(3000, 1)


@pytest.fixture(scope="module")
def model():
    return OrdBoostClassifier(**QUICK).fit(TRAIN, "outcome")


@pytest.fixture
def saved(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streaming, "MAX_BATCH_ROWS", 700)
    model.save("m.ordboost")


@pytest.mark.parametrize(("output", "sign"), [(None, 1), ("good", 1), ("bad", -1)])
def test_reasons_are_the_largest_rises_with_their_cells(model, output, sign):
    rows = NEW[:60].set_axis(range(100, 160))
    reasons, values = model.reasons(rows, top=2, output=output), sign * model.explain(rows)
    for index, found in reasons.iterrows():
        rises = values.loc[index][values.loc[index] > 0].nlargest(2)
        expected = [own for name, rise in rises.items() for own in (name, rows.loc[index, name], rise)]
        pd.testing.assert_series_equal(
            found.dropna(), pd.Series(expected).dropna(), check_index=False, check_names=False, check_dtype=False
        )
    assert reasons.reason_2.isna().any() and reasons.reason_2.notna().any()


def test_among_many_classes_reasons_are_for_the_predicted_one():
    X = pd.DataFrame(np.random.default_rng(0).permuted(np.tile([5.0, 0, 0], (600, 1)), axis=1), columns=list("abc"))
    X += np.random.default_rng(1).normal(size=X.shape)
    model = OrdBoostClassifier(**QUICK, n_estimators=30).fit(X, X.idxmax(axis=1))
    assert (model.reasons(X, top=1).reason_1 == model.predict(X)).mean() > 0.9
    assert set(model.reasons(X[X.a < 1], top=3, output="a").reason_1) <= {"b", "c", None}


def test_predict_writes_reasons_as_text_that_stays_text(model, saved):
    NEW.to_parquet("new.parquet")
    run("predict m.ordboost new.parquet --reasons 2 --reasons-for bad -o out.csv")
    out, expected = pd.read_csv("out.csv"), model.reasons(NEW, 2, output="bad")
    assert list(out)[3:] == list(expected) and out.reason_2.fillna("").tolist() == expected.reason_2.fillna("").tolist()
    np.testing.assert_allclose(out.contribution_1, expected.contribution_1)
    assert set(out.value_1[out.reason_1 == "job"]) == {"'=cook"}
    np.testing.assert_allclose(out.value_1[is_debt := out.reason_1 == "debt"].astype(float), NEW.debt[is_debt])


def test_reasons_and_drift_take_every_kind_of_column(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = mixed_frame()
    model = OrdBoostRegressor(n_estimators=40, n_members=1).fit(frame, np.random.default_rng(0).normal(size=400))
    model.save("m.ordboost"), frame.to_parquet("data.parquet"), frame[:0].to_parquet("none.parquet")
    for name in ("none", "data"):
        run(f"predict m.ordboost {name}.parquet --reasons 20 -o out.parquet")
    assert {"when", "wait", "review", "huge"} <= set(pd.read_parquet("out.parquet").filter(like="reason").stack())
    drift = model.drift(frame).set_index("column")[1:]
    np.testing.assert_allclose(drift.missing, drift.missing_in_training, atol=1e-5)
    assert (drift.psi < 0.1).all() and drift.missing.number == frame.number.isna().mean()


def test_bad_requests_for_reasons(model):
    several = OrdBoostRegressor(n_estimators=2).fit(TRAIN[:40][["debt"]], np.eye(40)[:, :2])
    for call, words in [
        (lambda: model.reasons(NEW, top=0), "top must be"),
        (lambda: model.reasons(NEW, output="worse"), "no class 'worse'. It has bad, good"),
        (lambda: model.reasons(NEW.drop(columns="job")), "lacks the column 'job'"),
        (lambda: several.reasons(NEW), "Say which"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


def test_rows_like_the_training_rows_show_no_drift_even_with_unseen_levels(model):
    drift = model.drift(NEW)
    assert drift["column"].tolist()[:2] == ["(score)", "debt"] and drift.importance[1:].is_monotonic_decreasing
    assert (drift.psi < 0.02).all()
    assert drift.set_index("column").unseen.employer == (~NEW.employer.isin(TRAIN.employer)).mean() > 0.05


def test_the_index_is_the_textbook_one(model):
    moved = NEW.assign(debt=NEW.debt + 0.5, job=NEW.job.replace("nurse", "clerk").mask(NEW.index < 300, "pilot"))
    drift = model.drift(moved.assign(age=NEW.age.mask(NEW.index % 2 == 0))).set_index("column")
    before, after = (own.job.value_counts(normalize=True) for own in (TRAIN, moved))
    before, after = (own.fillna(0.5 / len(NEW)) for own in before.align(after))
    assert drift.psi.job == pytest.approx(((after - before) * np.log(after / before)).sum(), rel=1e-3)
    assert drift.psi.debt == pytest.approx(0.5**2, abs=0.04)  # the symmetric divergence of two normal distributions
    assert drift.psi["(score)"] > 0.1 and drift.psi.age > 0.25 and drift.psi.employer < 0.02 and drift.unseen.job == 0.1
    assert (
        drift.missing.age == pytest.approx(0.55, abs=0.02) and drift.missing_in_training.age == TRAIN.age.isna().mean()
    )


def test_scores_that_recall_their_own_labels_are_no_baseline():
    rng = np.random.default_rng(0)
    member = rng.integers(1500, size=8000)
    X, y = (
        pd.DataFrame({"member": [f"m{own}" for own in member]}),
        rng.normal(size=1500)[member] + rng.normal(0, 2, 8000),
    )
    model = OrdBoostRegressor(effort="fast").fit(X[:3000], y[:3000])
    assert model.drift(X[3000:]).psi[0] < 0.1


def test_later_dates_are_no_drift_and_an_unused_column_is_still_watched():
    dated = TRAIN.assign(day=pd.date_range("2020", periods=len(TRAIN), freq="h"))
    model = OrdBoostClassifier(n_estimators=1, max_depth=1, n_members=1).fit(dated, "outcome")
    drift = model.drift(NEW.assign(day=pd.Timestamp("2024"), job="nurse")).set_index("column")
    assert drift.psi.day == 0 and drift.importance.job == 0 and drift.psi.job > 1


def test_drift_of_a_sparse_matrix():
    X = sparse.random(2000, 5, 0.1, "csr", random_state=0)
    model = OrdBoostRegressor(**QUICK, n_estimators=5).fit(X, X.toarray().sum(axis=1))
    assert (model.drift(X).psi < 0.001).all() and (
        model.drift(sparse.random(500, 5, 0.6, random_state=0)).psi > 0.5
    ).all()


def test_the_command_streams_and_can_fail_a_job(model, saved):
    (moved := NEW.drop(columns="outcome").assign(age=NEW.age + 20)).to_csv("new.csv", index=False)
    printed = json.loads(run("drift m.ordboost new.csv --json"))
    pd.testing.assert_frame_equal(pd.DataFrame(printed["columns"]), model.drift(moved))
    assert "The psi is past 0.25 for age." in run("drift m.ordboost new.csv --max-psi 0.25", 3)
    assert "age" not in run("drift m.ordboost new.csv --max-psi 0.25 --ignore age")
    assert "Did you mean 'age'" in run("drift m.ordboost new.csv --ignore agee", 1)


def test_bad_requests_for_drift(model):
    old = ordboost.load(Path(__file__).parent / "golden" / "v1" / "regressor.ordboost")
    for call, words in [
        (lambda: model.drift(NEW[:0]), "no rows"),
        (lambda: model.drift(NEW.drop(columns="age")), "lacks the column 'age'"),
        (lambda: model.drift(NEW.assign(debt="much")), "'debt'.*'much'"),
        (lambda: old.drift(NEW), "no record of its training rows"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
