"""Copies of an estimator, and the libraries that make them: skops, MLflow and shap."""

import copy
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import shap
import skops.io
from sklearn.pipeline import make_pipeline
from synthetic import mixed_frame

from ordboost import OrdBoostClassifier, OrdBoostRegressor

QUICK = {"n_estimators": 12, "n_members": 1, "max_depth": 3, "learning_rate": 0.4, "effort": "fast"}
TRUSTED = ["ordboost.estimators.classifier.OrdBoostClassifier", "ordboost.model.model.Model"]
FRAME = mixed_frame()


@pytest.fixture(scope="module")
def used():
    """With every cache that predicting and explaining leave behind."""
    model = OrdBoostClassifier(**QUICK).fit(FRAME, np.where((FRAME.number > 0) ^ (FRAME.colour == "red"), "a", "b"))
    model.predict(FRAME), model.predict_one(FRAME.iloc[0].to_dict()), model.shap_values(FRAME)
    return model


def test_skops_needs_trust_in_no_native_type(used):
    assert skops.io.get_untrusted_types(data=skops.io.dumps(used)) == TRUSTED
    assert skops.io.get_untrusted_types(data=skops.io.dumps(used.model_)) == TRUSTED[1:]


def test_every_copy_predicts_the_same_in_another_process(used, tmp_path):
    skops.io.dump(make_pipeline(used), tmp_path / "skops")
    joblib.dump([copy.copy(used), copy.deepcopy(used)], tmp_path / "joblib")
    (tmp_path / "pickle").write_bytes(pickle.dumps((used, FRAME, used.predict_proba(FRAME))))
    script = f"""
import joblib, pandas, skops.io
model, frame, expected = pandas.read_pickle("pickle")
for one in (model, *joblib.load("joblib"), skops.io.load("skops", trusted={TRUSTED})):
    assert (one.predict_proba(frame) == expected).all()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.filterwarnings("ignore")
def test_mlflow_logs_and_loads_a_model_in_a_local_folder(used, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    import mlflow.pyfunc
    import mlflow.sklearn

    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(used, name="model", skops_trusted_types=TRUSTED, pip_requirements=[])
    assert list(tmp_path.rglob("model.skops"))
    loaded = mlflow.sklearn.load_model(logged.model_uri)
    np.testing.assert_array_equal(loaded.predict_proba(FRAME), used.predict_proba(FRAME))
    np.testing.assert_array_equal(mlflow.pyfunc.load_model(logged.model_uri).predict(FRAME), used.predict(FRAME))


def test_shap_can_treat_a_model_of_a_frame_with_strings_as_a_black_box():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=300), "shop": rng.choice(list("pqr"), 300)})
    model = OrdBoostRegressor(**QUICK | {"max_depth": 1}).fit(X, X["size"] + 2 * (X.shop == "p"))
    values = shap.KernelExplainer(model.predict, X[:50]).shap_values(X[:3], silent=True)
    own = model.shap_values(X[:50])
    np.testing.assert_allclose(values, own[:3] - own.mean(axis=0), atol=1e-4)  # stumps are additive
    assert list(model.feature_names_in_) == ["size", "shop"]
    with pytest.raises(AttributeError, match="cannot be renamed"):
        model.feature_names_in_ = ["a", "b"]
