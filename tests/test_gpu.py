"""Fits with device="cuda". Most need a GPU, and are skipped without one."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gpu import gpu_only, has_gpu
from growing import frame_and_score
from sklearn.base import clone

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRanker, OrdBoostRegressor
from ordboost.memory import NotEnoughMemory

FRAME, SCORE = frame_and_score(20_000)
NEW, NEW_SCORE = frame_and_score(5_000, seed=1)
SHORT = {"n_estimators": 40, "learning_rate": 0.2, "n_members": 2}
RNG = np.random.default_rng(0)
YEARS, DAYS = RNG.uniform(1e9, 1e10, len(SCORE)), pd.date_range("2020", periods=len(SCORE), freq="h")
TASKS = {
    "two classes": (OrdBoostClassifier(), FRAME, SCORE > 0),
    "five classes": (OrdBoostClassifier(**SHORT), FRAME, np.digitize(SCORE, [-1, -0.3, 0.3, 1])),
    "twenty classes": (OrdBoostClassifier(**SHORT), FRAME, pd.qcut(SCORE, 20, labels=False)),
    "rare class": (OrdBoostClassifier(**SHORT), FRAME, np.quantile(SCORE, 0.99) < SCORE),
    "regression": (OrdBoostRegressor(), FRAME, SCORE),
    "plain": (OrdBoostRegressor(boosting="plain", **SHORT), FRAME, SCORE),
    "deep": (OrdBoostRegressor(max_depth=11, **SHORT), FRAME, SCORE),
    "gaps": (OrdBoostRegressor(**SHORT), FRAME, np.column_stack([SCORE, FRAME.x1 + SCORE])),
    "quantiles": (OrdBoostRegressor(loss="quantile", quantiles=[0.2, 0.8], **SHORT), FRAME, SCORE),
    "groups": (OrdBoostRegressor(group_column="id", **SHORT), FRAME.assign(id=np.arange(len(SCORE)) // 7), SCORE),
    "time": (OrdBoostRegressor(time_column="day", effort="fast"), FRAME.assign(day=DAYS), SCORE),
    "huge exposures": (
        OrdBoostRegressor(loss="poisson", exposure_column="years", **SHORT),
        FRAME.assign(years=YEARS),
        RNG.poisson(YEARS * np.exp(SCORE / 4)),
    ),
    "survival": (
        OrdBoostRegressor(loss="aft", event_column="died", **SHORT),
        FRAME.assign(died=RNG.random(len(SCORE)) < 0.7),
        np.exp(SCORE),
    ),
}


def on_gpu(estimator):
    return clone(estimator).set_params(device="cuda")


@pytest.mark.skipif(has_gpu, reason="needs a machine without a GPU")
def test_asking_for_a_gpu_where_there_is_none():
    with pytest.raises(ValueError, match=r"device='cuda' .* NVIDIA GPU"):
        OrdBoostRegressor(device="cuda").fit(FRAME, SCORE)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (OrdBoostRegressor(device="gpu"), "device must be 'cpu', 'cuda'"),
        (OrdBoostRegressor(device="cuda", loss=lambda y, scores: (scores - y, 1)), "a loss that is a function"),
        (OrdBoostRanker(device="cuda", group_column="few"), "a ranking loss"),
    ],
)
def test_what_a_gpu_cannot_train_is_refused_by_name(estimator, words):
    with pytest.raises(ValueError, match=words):
        estimator.fit(FRAME, SCORE)


def test_dask_refuses_a_gpu():
    estimators = pytest.importorskip("ordboost.dask", exc_type=ImportError)
    with pytest.raises(ValueError, match="device='cuda' is not available on Dask"):
        estimators.DaskOrdBoostRegressor(device="cuda").fit("rows.parquet", "y")


def test_the_kernels_grow_the_cpus_tree_in_a_simulator():
    chosen, here = "(whole_tree and logistic) or ordered_statistics", Path(__file__).parent
    command = [sys.executable, here / "simulator.py", here / "test_gpu_kernels.py", "-k", chosen]
    said = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert " 3 passed" in said, said


@gpu_only
@pytest.mark.parametrize("task", TASKS)
def test_the_held_out_loss_is_the_cpus(task):
    estimator, X, y = TASKS[task]
    estimator = clone(estimator).set_params(early_stopping_rounds=estimator.n_estimators)
    assert on_gpu(estimator).fit(X, y).best_score_ == pytest.approx(estimator.fit(X, y).best_score_, rel=0.02)


@gpu_only
def test_level_effects_and_an_eval_set():
    stores, effects = RNG.integers(300, size=len(SCORE)), 20 * RNG.normal(size=300)
    X, y = FRAME.assign(store=[f"s{own}" for own in stores]), SCORE + effects[stores]
    estimator, rows = OrdBoostRegressor(**SHORT), (X[:15_000], y[:15_000], None, (X[15_000:], y[15_000:]))
    model = on_gpu(estimator).fit(*rows)
    assert model.best_score_ == pytest.approx(estimator.fit(*rows).best_score_, rel=0.02)
    assert np.std(model.predict(X[15_000:]) - y[15_000:]) < 1  # finer than any statistic's bins


@gpu_only
def test_a_fit_is_the_same_every_time_and_whether_or_not_it_is_watched():
    estimator = OrdBoostClassifier(device="cuda", **SHORT)
    first, second = (clone(estimator).fit(FRAME, SCORE > 0, callbacks=own) for own in (None, [lambda _: False]))
    np.testing.assert_array_equal(first.predict_proba(NEW), second.predict_proba(NEW))


@gpu_only
def test_constraints_hold():
    constraints = {"monotone_constraints": {"x0": -1, "x2": 1}, "interaction_constraints": []}
    model = OrdBoostRegressor(device="cuda", **constraints, **SHORT).fit(FRAME, SCORE + FRAME.x2 * (1 + FRAME.x3))
    assert (model.predict(NEW.assign(x0=NEW.x0 + 1)) <= model.predict(NEW) + 1e-6).all()
    rise = model.predict(NEW.assign(x2=1.0)) - model.predict(NEW.assign(x2=-1.0))
    assert rise.min() > 1 and np.ptp(rise) < 1e-4


@gpu_only
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_saved_model_predicts_and_warm_starts_anywhere(device, tmp_path):
    model = OrdBoostRegressor(device="cuda", n_estimators=10, learning_rate=0.1).fit(FRAME, SCORE)
    model.save(tmp_path / "model")
    loaded = ordboost.load(tmp_path / "model")
    assert loaded.device == "cpu"
    np.testing.assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    loaded.set_params(warm_start=True, n_estimators=60, device=device).fit(FRAME, SCORE)
    assert loaded.score(NEW, NEW_SCORE) > 0.9 > model.score(NEW, NEW_SCORE)


@gpu_only
@pytest.mark.filterwarnings("ignore:The model is a constant")
@pytest.mark.parametrize(("X", "y"), [([[1], [2]], [0, 1]), ([[1]] * 9, range(9)), (FRAME[:99], [3] * 99)])
def test_tables_with_almost_nothing_to_learn(X, y):
    estimator = OrdBoostRegressor(**SHORT)
    np.testing.assert_allclose(on_gpu(estimator).fit(X, y).predict(X), estimator.fit(X, y).predict(X), atol=1e-3)


@gpu_only
def test_more_than_the_gpu_holds_is_refused():
    from ordboost.cuda.memory import empty

    with pytest.raises(NotEnoughMemory, match="on the GPU"):
        empty((1 << 44,), np.uint8)
