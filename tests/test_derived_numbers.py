"""Crosses and weighted sums: when they are kept, and what they mean to predictions and explanations."""

import numpy as np
import pandas as pd
import pytest

from ordboost import OrdBoostRegressor, load
from ordboost.features.definitions import Binned
from ordboost.features.oblique import learn_sums
from ordboost.features.operations import centre_and_spread, number_of

RNG = np.random.default_rng(0)
SCALES = 10.0 ** np.arange(-3, 5)
X = pd.DataFrame(RNG.normal(size=(5000, 8)) * SCALES + 3 * SCALES).add_prefix("x")
STANDARD = (X / SCALES - 3).to_numpy()
WEIGHTS = np.array([1, -1, 0.8, 0.6, -0.5, 0.4, 0, 0])
NOISE = 0.1 * RNG.normal(size=len(X))
TRAIN, TEST = slice(4000), slice(4000, None)


def operations(model):
    return [own.operation for own in model.model_.features if isinstance(own, Binned) and own.operation]


def rmse(model, y):
    return np.sqrt(np.mean((model.predict(X[TEST]) - y[TEST]) ** 2))


@pytest.fixture(scope="module")
def linear():
    return OrdBoostRegressor().fit(X[TRAIN], (STANDARD @ WEIGHTS + NOISE)[TRAIN])


def test_operations_follow_their_definitions():
    left, right = np.array([3, np.nan, 1, 0], np.float32), np.array([2, 5, -0.0, 0])
    wanted = {
        "+": [5, np.nan, 1, 0],
        "-": [1, np.nan, 1, 0],
        "*": [6, np.nan, 0, 0],
        "/": [1.5, np.nan, np.inf, np.nan],
    }
    for operation, values in wanted.items():
        np.testing.assert_array_equal(number_of(Binned((0, 1), None, operation), [left, right]), values)
    np.testing.assert_array_equal(number_of(Binned((0, 1), None, "sum", [1, 2], [2, -1]), [left, right]), [4, -3, 2, 0])


def test_a_code_for_missing_values_does_not_move_the_centre():
    centre, spread = centre_and_spread(np.append(STANDARD[:1000, 0], [999_999, np.inf, np.nan]))
    assert abs(centre) < 0.1 and spread == pytest.approx(1, abs=0.1)


def test_the_sums_lie_along_the_direction_that_decides_the_target():
    share = 0.5 + 0.4 * np.sin(STANDARD @ WEIGHTS)
    sums = learn_sums(range(8), X.to_numpy(), np.column_stack([np.ones(len(X)), share]).astype(np.float32), seed=0)
    values = [number_of(own, [X[f"x{field}"].to_numpy() for field in own.fields]) for own in sums]
    assert max([abs(np.corrcoef(own, STANDARD @ WEIGHTS)[0, 1]) for own in values]) > 0.999
    assert any(own.fields == (0, 1, 2, 3, 4, 5) for own in sums)


def test_a_wave_across_many_columns_is_learnt_to_near_its_noise(tmp_path):
    y = np.sin(STANDARD @ WEIGHTS) + NOISE
    model = OrdBoostRegressor().fit(X[TRAIN], y[TRAIN])
    assert "sum" in operations(model) and rmse(model, y) < 0.25 * y.std()
    assert model.best_score_ == pytest.approx(rmse(model, y), rel=0.4)
    model.save(tmp_path / "wave.ordboost")
    np.testing.assert_array_equal(load(tmp_path / "wave.ordboost").predict(X), model.predict(X))
    assert model.predict_one(X.iloc[7].to_dict()) == pytest.approx(model.predict(X[7:8])[0], abs=1e-5)


def test_steps_in_single_columns_get_no_derived_numbers():
    y = (STANDARD[:, 0] > 0) + (STANDARD[:, 1] > 1) * 1.0 + (STANDARD[:, 2] > -1) + 5 * NOISE
    assert not operations(OrdBoostRegressor().fit(X[TRAIN], y[TRAIN]))


def test_each_column_of_a_sum_is_credited_with_its_own_term(linear):
    assert "sum" in operations(linear)
    errors = linear.shap_values(X[TEST]) - STANDARD[TEST] * WEIGHTS
    assert np.sqrt(np.mean(np.square(errors), axis=0)).max() < 0.2


def test_a_gap_in_one_column_of_a_sum_loses_only_that_columns_term(linear):
    without = STANDARD[TEST] @ (WEIGHTS * (np.arange(8) != 5))
    assert np.std(linear.predict(X[TEST].assign(x5=np.nan)) - without) < 0.25


def test_constraints_bind_the_sums():
    y, free = STANDARD @ WEIGHTS + NOISE, ["x0", "x1", "x2", "x3"]
    model = OrdBoostRegressor(interaction_constraints=[free], monotone_constraints={"x3": 1}).fit(X[TRAIN], y[TRAIN])
    derived = [own for own in model.model_.features if len(own.fields) > 1]
    assert derived and {field for own in derived for field in own.fields} == {0, 1, 2}


def test_the_highest_effort_weighs_members_that_differ_and_keeps_what_the_user_set():
    y = np.sin(2 * STANDARD[:, 0]) * STANDARD[:, 1] + np.abs(STANDARD[:, 2]) + 5 * NOISE
    members = OrdBoostRegressor(effort="best", subsample=0.5).fit(X[:1000], y[:1000]).model_.members
    assert len({(own.settings["max_depth"], own.settings["max_columns"]) for own in members}) > 1
    assert {own.settings["subsample"] for own in members} == {0.5}
    assert sum(own.weight for own in members) == pytest.approx(1)


def test_the_highest_effort_turns_spare_time_into_members():
    y = STANDARD[:400, 0] + 10 * NOISE[:400]
    usual, timed = (OrdBoostRegressor(effort="best", time_limit=own).fit(X[:400], y) for own in (None, 10_000))
    assert timed.settings_["n_members"] > usual.settings_["n_members"]
