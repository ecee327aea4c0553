"""Exposures, totals, censored times, missing targets and drift, with the rows on a cluster."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from ordboost.dask import DaskOrdBoostRegressor

QUICK = {"effort": "fast", "n_members": 1, "max_depth": 2, "n_estimators": 25, "learning_rate": 0.3}
RNG, N = np.random.default_rng(0), 1500
X = pd.DataFrame({"x": RNG.uniform(-1, 1, N), "years": RNG.uniform(0.1, 2, N)})


@pytest.fixture(scope="module", autouse=True)
def client():
    with Client(n_workers=2, threads_per_worker=1, processes=False, dashboard_address=None) as client:
        yield client


def fitted(frame, y, weight=None, **params):
    return DaskOrdBoostRegressor(**QUICK, **params).fit(dd.from_pandas(frame, 3), y, weight)


def test_predictions_add_up_to_the_total_of_all_workers():
    frame = X.assign(y=RNG.poisson(X.years * np.exp(X.x)) * RNG.lognormal(0, 1, N), w=np.arange(N) // 500)
    model = fitted(frame, "y", "w", loss="tweedie", exposure_column="years")
    assert model.predict(frame) @ frame.w == pytest.approx(frame.y @ frame.w)
    assert model.predict(X.assign(years=2)) == pytest.approx(2 * model.predict(X.assign(years=1)))
    moved = X.assign(x=X.x + 1)
    assert model.drift(X).psi.max() < 0.05 < 1 < model.drift(moved).psi[1]
    pd.testing.assert_frame_equal(model.drift(dd.from_pandas(moved, 3)), model.drift(moved))
    pd.testing.assert_frame_equal(model.reasons(dd.from_pandas(X, 3), 2).compute(), model.reasons(X, 2))


def test_censored_times():
    lived = np.exp(X.x + RNG.logistic(0, 0.2, N))
    frame = X.assign(days=np.minimum(lived, X.years), died=lived < X.years).drop(columns="years")
    model, lazy = fitted(frame, "days", loss="aft", event_column="died"), dd.from_pandas(frame, 3)
    assert np.abs(np.log(model.predict(frame)) - X.x).mean() < 0.1
    assert model.score(lazy, "days") == model.score(frame, "days") > 0.75
    np.testing.assert_array_equal(model.predict_survival(lazy, [1, 2]).compute(), model.predict_survival(frame, [1, 2]))


def test_a_target_that_whole_partitions_lack():
    frame = X.assign(u=X.x.where(X.index < 500), v=-X.x.where(X.index >= 500))
    assert np.abs(fitted(frame, ["u", "v"]).predict(X) - np.outer(X.x, [1, -1])).mean() < 0.05


def test_interaction_constraints():
    frame = X.assign(y=X.x * X.years + X.years)
    model = fitted(frame, "y", interaction_constraints=[])
    rise = model.predict(X.assign(years=2)) - model.predict(X.assign(years=0.1))
    assert np.ptp(rise) < 1e-3 and rise.mean() > 1 and set(model.scorecard()["column"]) == {"(base)", "x", "years"}
