"""`interaction_constraints` from the outside, and the scorecard of a model without interactions."""

import numpy as np
import pandas as pd
import pytest
from commands import run
from synthetic import mixed_frame

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor, select_columns

QUICK = {"effort": "fast", "n_members": 1, "max_depth": 3}


def tangled(n_rows=2000, seed=0):
    """Every pair of columns acts together, in the ways that crosses, combinations and linear leaves are made for."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n_rows), "b": rng.normal(size=n_rows), "c": rng.normal(size=n_rows)})
    shop, item = rng.integers(12, size=(2, n_rows))
    y = X.a * (X.b + X.c + 1) + X.c * (1 + shop % 2) + (shop + item) % 3 + item % 2 + rng.normal(0, 0.1, n_rows)
    return X.assign(shop=[f"s{own}" for own in shop], item=[f"i{own}" for own in item]), y


X, Y = tangled()


def interaction(predict, frame, columns):
    """How far what these columns add depends on the others: 0 where the score is a sum of the two parts."""
    one, other = frame, frame[::-1].set_axis(frame.index)
    crossed = [own.assign(**rest[columns]) for own, rest in ((one, other), (other, one))]
    return np.abs(predict(one) + predict(other) - sum(map(predict, crossed))).max()


@pytest.mark.parametrize("params", [{}, {"boosting": "plain", "linear_leaves": True}], ids=str)
def test_only_columns_of_one_list_act_together(params):
    model = OrdBoostRegressor(**params, n_members=1, interaction_constraints=[["a", "b"], {3, 4}]).fit(X, Y)
    for columns in (["a", "b"], ["c"], ["shop", "item"]):
        assert interaction(model.predict, X, columns) < 1e-3
    assert interaction(model.predict, X, ["a"]) > 1 and interaction(model.predict, X, ["shop"]) > 1


def test_lists_that_overlap_do_not_chain():
    model = OrdBoostRegressor(**QUICK, interaction_constraints=[["a", "b"], ["a", "c"]]).fit(X, Y + 3 * X.b * X.c)
    assert interaction(model.predict, X.assign(a=1.0), ["b"]) < 1e-3 < 1 < interaction(model.predict, X, ["b"])


def test_later_rows_are_bound_too():
    dated = X.assign(day=pd.date_range("2020", periods=len(X), freq="D"))
    model = OrdBoostRegressor(**QUICK, time_column="day", interaction_constraints=[["a", "b"]])
    model.fit(dated, Y + X.index / 500 * (X.c + (X.shop == "s1") + 1))
    assert interaction(model.predict, dated.assign(day=dated.day + pd.Timedelta(days=900)), ["day"]) < 1e-3


def test_the_lists_survive_a_file_and_bind_a_warm_start(tmp_path):
    model = OrdBoostRegressor(**QUICK, n_estimators=10, interaction_constraints=[X.columns[:2], {"shop", "item"}])
    model.fit(X, Y).save(tmp_path / "model")
    loaded = ordboost.load(tmp_path / "model").set_params(warm_start=True, n_estimators=40)
    assert loaded.interaction_constraints == [["a", "b"], ["item", "shop"]]
    assert interaction(loaded.fit(X, Y).predict, X, ["c"]) < 1e-3 and loaded.score(X, Y) > model.score(X, Y)
    with pytest.raises(ValueError, match="cannot change interaction_constraints"):
        loaded.set_params(interaction_constraints=None, n_estimators=50).fit(X, Y)


def test_selection_keeps_the_lists_of_the_columns_that_stay():
    estimator = OrdBoostRegressor(**QUICK, n_estimators=20, interaction_constraints=[["a", "b", "shop"]])
    found = select_columns(estimator, X[["a", "b", "c", "shop"]], X.a * (X.b + X.c + 1) + X.c, cv=4)
    assert found.columns == ["a", "b", "c"] and interaction(found.estimator.predict, X, ["c"]) < 1e-3


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"interaction_constraints": ["a", "b"]}, "must be a list of lists of columns"),
        ({"interaction_constraints": "none"}, "must be a list of lists of columns"),
        ({"interaction_constraints": [["a", "shopp"]]}, "names 'shopp'.*Did you mean 'shop'"),
        ({"interaction_constraints": [["a", "shop"]], "group_column": "shop"}, "'shop', which is not a feature"),
    ],
)
def test_refusals(params, words):
    with pytest.raises(ValueError, match=words):
        OrdBoostRegressor(**params).fit(X, Y)


def looked_up(card, frame, points="points"):
    """Each row's points, found as a person with the printed card would find them."""
    total = np.full(len(frame), card[points][0])
    for name, lines in card[1:].groupby("column"):
        by_condition = lines.set_index("condition")[points]
        for row, cell in enumerate(frame[name]):
            if pd.isna(cell):
                total[row] += by_condition[f"{name} is missing"]
            elif isinstance(cell, str):
                total[row] += by_condition.get(f"{name} is “{cell}”", by_condition[f"{name} is any other value"])
            else:
                total[row] += lines[points][(lines.above < cell) & (cell <= lines.up_to)].item()
    return total


@pytest.mark.parametrize("params", [{}, {"linear_leaves": True, "monotone_constraints": {"a": 1}}], ids=str)
def test_a_scorecard_s_points_add_up_to_the_raw_score(params):
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    model = OrdBoostClassifier(**params, interaction_constraints=[]).fit(gappy, Y > 1.5)
    new = pd.concat([gappy[:60], tangled(60, seed=1)[0].assign(item="new", a=lambda own: 3 * own.a)])
    card = model.scorecard()
    np.testing.assert_allclose(looked_up(card, new), model.decision_function(new), atol=1e-3)
    assert {"(base)", "a", "c", "item"} <= set(card["column"]) and model.strongest_pairs().empty


def test_each_class_has_its_own_points():
    model = OrdBoostClassifier(**QUICK, interaction_constraints=[]).fit(X, pd.qcut(Y, 3, labels=list("xyz")))
    found = np.column_stack([looked_up(model.scorecard(), X[:30], f"points_{label}") for label in "xyz"])
    np.testing.assert_allclose(found, model.decision_function(X[:30]), atol=1e-3)


def test_every_kind_of_column_but_free_text_has_a_table():
    frame, noise = mixed_frame(), np.random.default_rng(0).normal(size=400)
    model = OrdBoostRegressor(n_estimators=300, n_members=1, colsample=0.1, interaction_constraints=[])
    with pytest.raises(ValueError, match="'review' is read through its words"):
        model.fit(frame, frame.review.str.contains("small", na=False) + noise / 10).scorecard()
    model.set_params(column_types={"review": "categorical", "dose": "categorical"})
    card = model.fit(frame, noise + (frame.huge > 2**60 + 15).fillna(False).to_numpy(float)).scorecard()
    assert {"when", "wait", "huge", "dose", "reading"} <= set(card["column"])
    assert card.points.notna().all() and not card.duplicated(["column", "condition"]).any()


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.rename(columns={"b": "b,c", "item": "=item"}).assign(y=Y).to_parquet("data.parquet")
    fit = "fit data.parquet -t y -o m.ordboost --n-estimators 30 --n-members 1 --interaction-constraints"
    run(f"""{fit} 'a,"b,c"' --interaction-constraints c,shop""")
    assert ordboost.load("m.ordboost").interaction_constraints == [["a", "b,c"], ["c", "shop"]]
    assert "interact. Fit it with --interaction-constraints none." in run("scorecard m.ordboost -o card.csv", 1)
    run(f"{fit} none")
    run("scorecard m.ordboost -o card.csv")
    card = pd.read_csv("card.csv")
    np.testing.assert_allclose(card.points, ordboost.load("m.ordboost").scorecard().points, rtol=1e-6)
    assert "'=item" in set(card["column"])
