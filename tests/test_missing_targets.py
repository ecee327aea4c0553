"""Several targets, some of them missing in some rows."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import run
from sklearn import metrics

from ordboost import OrdBoostClassifier, OrdBoostRegressor, cross_validate

QUICK = {"effort": "fast", "n_members": 1, "max_depth": 3}
RNG, N = np.random.default_rng(0), 2000
SHOP = RNG.integers(30, size=N)
X = pd.DataFrame({"a": RNG.normal(size=N), "shop": [f"s{own}" for own in SHOP]})
TRUE = pd.DataFrame({"u": 10 + X.a.clip(-2, 2), "v": 20.0 + 2 * (SHOP % 3)})
Y = TRUE + RNG.normal(0, 0.1, TRUE.shape)
# Gaps depend on the features, so filling them with any constant would show.
GAPS = pd.DataFrame({"u": RNG.random(N) < np.where(X.a > 0, 0.8, 0.1), "v": RNG.random(N) < 0.3 * (SHOP % 3)})


def squared(y, raw):
    return raw - y, np.ones_like(raw)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "tweedie", squared])
def test_each_target_is_learnt_from_the_rows_that_have_it(loss):
    model = OrdBoostRegressor(**QUICK, loss=loss).fit(X, Y.mask(GAPS))
    errors = (model.predict(X) - TRUE)[GAPS]
    assert (errors.abs().mean() < 0.12).all() and np.isfinite(model.best_score_)


def test_scores_count_only_what_is_known():
    y = Y.mask(GAPS)
    model = OrdBoostRegressor(**QUICK, eval_metric=["mae", "rmse"]).fit(X, y, eval_set=(X, y))
    pairs = [(Y[name][~GAPS[name]], own[~GAPS[name]]) for name, own in zip(Y, model.predict(X).T, strict=True)]
    assert model.score(X, y) == pytest.approx(np.mean([metrics.r2_score(*pair) for pair in pairs]))
    mae = np.mean([metrics.mean_absolute_error(*pair) for pair in pairs])
    assert model.evals_result_["mae"][model.evals_result_["trees"].index(model.n_estimators_)] == pytest.approx(
        mae, 1e-3
    )
    assert (cross_validate(model, X, y, cv=2).scores["rmse"] < 0.25).all()


def test_labels_with_gaps_in_a_csv_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = (Y + RNG.normal(0, 0.3, Y.shape) > [10.5, 23]).astype("boolean")
    X.join(labels.mask(GAPS)).to_csv("data.csv", index=False)
    assert "Classification" in run("fit data.csv -t u -t v --effort fast -o m.ordboost")
    model = OrdBoostClassifier(effort="fast").fit("data.csv", ["u", "v"])
    truth, predicted, known = labels.to_numpy(int), model.predict(X), ~GAPS.to_numpy()
    assert (predicted == truth)[~known].mean() > 0.85
    scores = json.loads(run("evaluate m.ordboost data.csv --json --metric f1_micro --metric accuracy --metric auc"))
    assert scores["f1_micro"] == pytest.approx(metrics.f1_score(truth[known], predicted[known]))
    assert scores["accuracy"] == model.score(X, labels.mask(GAPS)) == ((predicted == truth) | ~known).all(axis=1).mean()
    each = zip(truth.T, model.predict_proba(X).T, known.T, strict=True)
    assert scores["auc"] == pytest.approx(np.mean([metrics.roc_auc_score(y[rows], p[rows]) for y, p, rows in each]))
    run("report m.ordboost data.csv -o report.html")


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (Y.assign(v=np.nan), "'v' is missing in every row"),
        (Y.mask(GAPS).u, "'u' is missing .* Drop those rows"),
        (Y.assign(v=np.inf).mask(GAPS), "'v' contains infinity"),
    ],
)
def test_refusals(y, words):
    with pytest.raises(ValueError, match=words):
        OrdBoostRegressor().fit(X, y)
