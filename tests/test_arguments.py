"""What `fit` and `score` take their arguments to mean."""

import warnings

import numpy as np
import pandas as pd
import pytest

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor, cross_validate

QUICK = {"effort": "fast", "n_members": 1, "n_estimators": 20, "learning_rate": 0.3}
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.normal(size=300), "t": np.arange(300) // 10, "w": RNG.random(300), "o": 0.5})
FRAME["y"] = np.sin(3 * FRAME.x) + FRAME.x + RNG.normal(0, 0.3, 300)
LABELS = {
    "years": [2020, 2021, 2022, 2023, 2024],
    "positions reversed": [4, 3, 2, 1, 0],
    "tuples": pd.MultiIndex.from_tuples([("a", "x"), ("a", "t"), ("b", 1), ("b", 2), ("c", "y")]),
    "dates": pd.date_range("2020", periods=5),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_any_column_label_is_a_name(labels, tmp_path):
    def fitted(frame):
        x, t, w, o, y = frame.columns.tolist()
        roles = {"time_column": t, "offset_column": o, "monotone_constraints": {x: 1}, "column_types": {t: "numeric"}}
        return OrdBoostRegressor(**QUICK | roles).fit(frame, y, sample_weight=w, eval_set=frame), y

    relabelled = FRAME.set_axis(labels, axis=1)
    (named, _), (model, y) = fitted(FRAME), fitted(relabelled)
    np.testing.assert_array_equal(model.predict(relabelled), named.predict(FRAME))
    assert model.predict_one(relabelled.iloc[0].to_dict()) == pytest.approx(named.predict(FRAME)[0])
    assert model.score(relabelled, y) == named.score(FRAME, "y")
    model.save(tmp_path / "model")
    again = ordboost.load(tmp_path / "model").fit(relabelled, y, relabelled.columns[2], eval_set=relabelled)
    np.testing.assert_array_equal(again.predict(relabelled), named.predict(FRAME))
    both = OrdBoostRegressor(**QUICK).fit(relabelled, relabelled.columns[3:].tolist())
    assert both.predict(relabelled).shape == (300, 2) and both.n_features_in_ == 3


def test_a_label_that_no_column_has_is_refused_by_name():
    with pytest.raises(ValueError, match="no column '2025'"):
        OrdBoostRegressor().fit(FRAME.set_axis(LABELS["years"], axis=1), 2025)


def test_an_index_in_another_order_is_paired_by_position_with_a_warning():
    X, shuffled = FRAME[["x", "t"]], FRAME.sample(frac=1, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        by_position = OrdBoostRegressor(**QUICK).fit(X, shuffled.y.to_numpy())
        OrdBoostRegressor(**QUICK).fit(X, shuffled.y.set_axis(X.index + 1000)).fit(X.loc[shuffled.index], shuffled.y)
    with pytest.warns(UserWarning, match="y has the same index as X, but in another order"):
        model = OrdBoostRegressor(**QUICK).fit(X, shuffled.y)
    np.testing.assert_array_equal(model.predict(X), by_position.predict(X))
    for call in (
        lambda: model.fit(X, FRAME.y, sample_weight=shuffled.w),
        lambda: model.fit(X, FRAME.y, eval_set=(X, shuffled.y)),
        lambda: model.score(X, shuffled[["y"]]),
        lambda: cross_validate(model, X, shuffled.y, cv=2),
    ):
        with pytest.warns(UserWarning, match="in another order"):
            call()


def test_headers_and_labels_as_typed_match_in_an_eval_set_an_offset_and_a_score():
    clean = FRAME.assign(y=np.where(FRAME.y > 0, "yes", "no"))
    typed = clean.assign(y=clean.y + " ").rename(columns={"x": "X", "o": "O "})
    one, other = (
        OrdBoostClassifier(**QUICK, offset_column="o").fit(clean, "y", eval_set=own) for own in (clean, typed)
    )
    assert one.evals_result_ == other.evals_result_
    assert one.score(typed, "y") == one.score(clean, "y") > 0.7
    assert one.predict_proba_one(typed.iloc[0].to_dict()) == pytest.approx(one.predict_proba(clean)[0])
