import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from ordboost import OrdBoostClassifier, OrdBoostRegressor

QUICK = {"n_estimators": 20, "n_members": 1, "max_depth": 3, "effort": "fast", "n_jobs": 1}
BY_PERMUTATION = "a row of weight two takes one place in the order, and two rows take two"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [OrdBoostClassifier, OrdBoostRegressor])
def test_check_estimator(kind):
    excused = {f"check_sample_weight_equivalence_on_{form}_data": BY_PERMUTATION for form in ("dense", "sparse")}
    results = check_estimator(kind(), expected_failed_checks=excused, on_fail=None)
    assert {own["check_name"]: own["exception"] for own in results if own["status"] == "failed"} == {}
    assert len(results) > 50


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"city": rng.choice(list("abcdef"), 400), "size": rng.normal(size=400)})
    return X, np.where((X.city < "d") & (X["size"] > -1), "yes", "no")


def test_grid_search_over_a_pipeline_in_two_processes(data):
    pipeline = make_pipeline(FunctionTransformer(), OrdBoostClassifier(**QUICK))
    grid = {"ordboostclassifier__learning_rate": [0.001, 0.3]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", n_jobs=2, error_score="raise").fit(*data)
    assert search.best_params_ == {"ordboostclassifier__learning_rate": 0.3}
    assert (search.predict(data[0]) == data[1]).mean() > 0.95


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: StackingClassifier([("ordboost", model)], cv=2),
        lambda model: FixedThresholdClassifier(model, threshold=0.4),
    ],
)
def test_wrappers_take_frames_with_strings(data, wrap):
    assert wrap(OrdBoostClassifier(**QUICK)).fit(*data).score(*data) > 0.95


def test_metadata_routing_carries_weights_and_groups(data):
    X, y = data
    is_flipped = np.arange(len(y)) % 2 == 0
    y = (y == "yes") ^ is_flipped
    with config_context(enable_metadata_routing=True):
        model = OrdBoostClassifier(**QUICK | {"early_stopping_rounds": 5, "eval_metric": "auc"})
        scorer = make_scorer(log_loss, response_method="predict_proba").set_score_request(sample_weight=True)
        params = {"sample_weight": np.where(is_flipped, 0.01, 1), "groups": np.arange(len(y)) // 10}
        model.set_fit_request(sample_weight=True)
        scores = cross_validate(model, X, y, cv=GroupKFold(2), scoring=scorer, params=params, error_score="raise")
    assert scores["test_score"].max() < 0.4  # without the weights the labels are a coin toss
