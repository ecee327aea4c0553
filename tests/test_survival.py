"""Censored times."""

import itertools

import numpy as np
import pandas as pd
import pytest
from commands import run

import ordboost
from ordboost import OrdBoostRegressor
from ordboost.boosting.losses.survival import concordance
from ordboost.dataset import Targets

AFT = {"loss": "aft", "event_column": "died", "effort": "fast"}
SCALE, N = 0.2, 3000


@pytest.fixture(scope="module")
def patients():
    """About half are censored. `median` and `lived` are the truth, which no model sees."""
    rng = np.random.default_rng(0)
    ward, age = rng.integers(20, size=N), rng.normal(size=N)
    median = np.exp(5 - age + ward % 2)
    lived, watched = median * np.exp(rng.logistic(0, SCALE, N)), np.exp(rng.normal(5.5, 1, N))
    seen = {
        "age": age,
        "ward": [f"w{own}" for own in ward],
        "days": np.minimum(lived, watched),
        "died": lived < watched,
    }
    return pd.DataFrame(seen), pd.DataFrame({"median": median, "lived": lived})


@pytest.fixture(scope="module")
def model(patients):
    return OrdBoostRegressor(**AFT).fit(patients[0][:2000], "days")


def test_predict_gives_the_median_time_despite_censoring(patients, model):
    seen, truth = (own[2000:] for own in patients)
    errors = np.log(model.predict(seen[["age", "ward"]]) / truth["median"])
    assert abs(errors.mean()) < 0.04 and errors.std() < 0.2
    assert model.settings_["aft_scale"] == pytest.approx(SCALE, rel=0.2)


def test_survival_curves_match_what_happened_and_survive_a_file(patients, model, tmp_path):
    (seen, truth), times = (own[2000:] for own in patients), [0, 60, 400, np.inf]
    model.save(tmp_path / "model")
    curves = ordboost.load(tmp_path / "model").predict_survival(seen, times)
    for chances, time in zip(curves.T, times, strict=True):
        for rows in (seen.age < 0, seen.age > 0):
            assert chances[rows].mean() == pytest.approx((truth.lived[rows] > time).mean(), abs=0.035)
    assert model.predict_survival(seen[:1], model.predict(seen[:1])) == pytest.approx(0.5)


def test_concordance_is_that_of_every_comparable_pair():
    rng = np.random.default_rng(0)
    times, died, predicted, weights = (
        rng.integers(1, 9, 60),
        rng.random(60) < 0.6,
        rng.integers(7, size=60),
        rng.random(60),
    )
    pairs = [
        (weights[a] * weights[b], (np.sign(predicted[b] - predicted[a]) + 1) / 2)
        for a, b in itertools.permutations(range(60), 2)
        if died[a] and (times[a] < times[b] or (times[a] == times[b] and not died[b]))
    ]
    targets = Targets(np.where(died, 1.0, -1.0)[:, None] * times[:, None], weights)
    assert concordance(targets, predicted) == pytest.approx(
        np.average(np.array(pairs)[:, 1], weights=np.array(pairs)[:, 0])
    )


def test_concordance_scores_stops_and_cross_validates(patients, model):
    seen = patients[0]
    best = concordance(Targets(np.where(seen.died, seen.days, -seen.days)[:, None]), patients[1]["median"].to_numpy())
    quick = OrdBoostRegressor(**AFT, aft_scale=SCALE, n_members=1, eval_metric="concordance")
    folds = ordboost.cross_validate(quick, seen.drop(columns="days"), seen.days, cv=2)
    for score in (
        model.score(seen[2000:], "days"),
        folds.scores["concordance"].mean(),
        folds.estimators[0].best_score_,
    ):
        assert score == pytest.approx(best, abs=0.02)


def test_a_warm_start_keeps_the_scale(patients, model, tmp_path):
    model.save(tmp_path / "model")
    more = ordboost.load(tmp_path / "model").set_params(warm_start=True, n_estimators=model.n_estimators_ + 2)
    assert more.fit(patients[0][2000:], "days").settings_["aft_scale"] == model.settings_["aft_scale"]


def test_the_commands(patients, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (seen := patients[0][:2000]).to_parquet("data.parquet")
    run("fit data.parquet -t days --loss aft --event-column died --effort fast -o m.ordboost")
    run("predict m.ordboost data.parquet --times 30,365.5 -o out.parquet")
    out = pd.read_parquet("out.parquet")
    np.testing.assert_array_equal(out[["survival_30", "survival_365.5"]], model.predict_survival(seen, [30, 365.5]))
    assert f"concordance {model.score(seen, 'days'):.5g}" in " ".join(run("evaluate m.ordboost data.parquet").split())


@pytest.mark.parametrize(
    ("change", "params", "words"),
    [
        ({"died": 2}, {}, "event column 'died' must hold 1 for an event"),
        ({"died": "yes"}, {}, "'died'.*'yes'"),
        ({"died": np.nan}, {}, "event column 'died' is missing"),
        ({"died": False}, {}, "'died' is 0 in every row"),
        ({"days": 0}, {}, "time 'days', which must be positive: 0.0 in row 0"),
        ({}, {"event_column": None}, "needs event_column"),
        ({}, {"loss": "gamma"}, "event_column has no meaning"),
        ({}, {"intervals": True}, "censored"),
        ({}, {"eval_metric": "rmse"}, "'rmse' does not apply"),
    ],
)
def test_refusals(patients, change, params, words):
    with pytest.raises(ValueError, match=words):
        OrdBoostRegressor(**AFT | params).fit(patients[0][:60].assign(**change), "days")


def test_survival_needs_a_survival_model_and_times(patients, model):
    with pytest.raises(ValueError, match="times must be"):
        model.predict_survival(patients[0], [-1])
    with pytest.raises(ValueError, match="no survival curves"):
        OrdBoostRegressor(n_estimators=1).fit(patients[0][:40], "days").predict_survival(patients[0], [1])
