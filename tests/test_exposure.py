"""Exposures, and totals under a log link."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from commands import run

import ordboost
from ordboost import OrdBoostRegressor

QUICK = {"effort": "fast", "n_members": 2, "max_depth": 3}
RNG, N = np.random.default_rng(0), 6000
POLICIES = pd.DataFrame({"x": RNG.normal(size=N), "noise": RNG.normal(size=N), "years": RNG.uniform(0.02, 3, N)})
RATE = np.exp(0.5 * POLICIES.x.clip(-2, 2))
CLAIMS = RNG.poisson(RATE * POLICIES.years)


@pytest.fixture(scope="module")
def model():
    return OrdBoostRegressor(**QUICK, loss="poisson", exposure_column="years").fit(POLICIES, CLAIMS)


def test_predictions_are_in_proportion_to_the_exposure(model):
    rate = model.predict(POLICIES.assign(years=1))
    np.testing.assert_allclose(model.predict(POLICIES), rate * POLICIES.years)
    assert np.abs(np.log(rate / RATE)).mean() < 0.06


def test_an_exposure_and_an_offset_add_up():
    frame = POLICIES.assign(zone=RNG.normal(0, 0.3, N))
    params = QUICK | {"loss": "poisson", "n_estimators": 10, "offset_column": "zone"}
    both = OrdBoostRegressor(**params, exposure_column="years").fit(frame, CLAIMS)
    summed = frame.assign(zone=frame.zone + np.log(frame.years)).drop(columns="years")
    np.testing.assert_allclose(both.predict(frame), OrdBoostRegressor(**params).fit(summed, CLAIMS).predict(summed))


def test_every_way_of_predicting_takes_the_exposure(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = model.predict(POLICIES)
    POLICIES.assign(claims=CLAIMS).to_parquet("data.parquet")
    quick = "--effort fast --n-members 2 --max-depth 3"
    run(f"fit data.parquet -t claims --loss poisson --exposure-column years -o m {quick}")
    run("predict m data.parquet -o out.parquet")
    ordboost.load("m").to_onnx("m.onnx")
    inputs = {name: own.to_numpy() for name, own in POLICIES.items()}
    for predicted in (
        pd.read_parquet("out.parquet").prediction,
        onnxruntime.InferenceSession("m.onnx").run(["prediction"], inputs)[0],
        np.exp(model.expected_value_ + model.shap_values(POLICIES).sum(axis=1)),
        list(model.staged_predict(POLICIES))[-1],
    ):
        np.testing.assert_allclose(predicted, expected, rtol=1e-4)
    assert model.predict_one(POLICIES.iloc[7].to_dict()) == pytest.approx(expected[7])


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
def test_predictions_add_up_to_the_weighted_training_total(loss):
    rng = np.random.default_rng(1)
    amounts = rng.lognormal(0, 1.5, N) * (RATE if loss == "gamma" else rng.poisson(0.1 * RATE * POLICIES.years))
    weights = rng.uniform(0.5, 2, N)
    params = QUICK | {"loss": loss, "exposure_column": "years", "n_estimators": 40, "learning_rate": 0.3}
    predicted = OrdBoostRegressor(**params).fit(POLICIES, amounts, weights).predict(POLICIES)
    assert predicted @ weights == pytest.approx(amounts @ weights, rel=1e-6)


@pytest.mark.parametrize(
    ("years", "params", "words"),
    [
        (np.log(POLICIES.years), {}, "exposure column 'years' must be positive, and not a logarithm"),
        (np.nan, {}, "exposure column 'years' is missing"),
        (1, {"loss": "squared_error"}, "exposure_column has no meaning"),
        (1, {"offset_column": "years"}, "'years' is both"),
    ],
)
def test_refusals(years, params, words):
    with pytest.raises(ValueError, match=words):
        OrdBoostRegressor(**{"loss": "poisson", "exposure_column": "years"} | params).fit(
            POLICIES.assign(years=years), CLAIMS
        )


def test_a_prediction_needs_a_positive_exposure(model):
    with pytest.raises(ValueError, match="exposure column 'years' is missing"):
        model.predict(POLICIES.drop(columns="years"))
    with pytest.raises(ValueError, match="'years' must be positive"):
        model.predict_one({"x": 0, "noise": 0, "years": 0})
