"""Explanations through the estimators: every kind of model, importances, questions and plots."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib import pyplot
from sklearn.exceptions import NotFittedError

from ordboost import OrdBoostClassifier, OrdBoostRanker, OrdBoostRegressor, load
from ordboost.explain.wording import question
from ordboost.frames import open_source

matplotlib.use("Agg")
QUICK = {"n_estimators": 40, "n_members": 2, "max_depth": 4, "learning_rate": 0.2}
N = 900


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "$x_1$": np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N)),
            "<script>": rng.choice(["$a_1$", "<b>", "_c", None], N),
            "city": [f"city{i}" for i in rng.integers(0, 30, N)],
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, N), unit="D"),
            "note": [f"{rng.choice(['great', 'awful'])} item {rng.integers(10**6)}" for _ in range(N)],
            "member": rng.random(N) < 0.5,
            "wait": pd.to_timedelta(rng.integers(0, 90_000, N), unit="s"),
            "same": 1,
        },
        index=np.arange(N) * 3,
    )
    y = X["$x_1$"].fillna(2) + 2 * (X["<script>"] == "$a_1$") + X.city.str[4:].astype(int) % 3 + X.member
    y += 2 * (X.when.dt.day_of_week >= 5) + X.note.str.startswith("great") + X.wait.dt.total_seconds() / 50_000
    return X, y + rng.normal(size=N) / 3


@pytest.fixture(scope="module")
def regressor(data):
    return OrdBoostRegressor(**QUICK, early_stopping_rounds=40).fit(*data)


@pytest.fixture(scope="module")
def three_classes(data):
    X, y = data
    return OrdBoostClassifier(**QUICK).fit(X, pd.qcut(y, 3, ["$low$", "<mid>", "_top"]).astype(str))


KINDS = {
    "binary": (OrdBoostClassifier(**QUICK), lambda y: y > 5),
    "many classes": (OrdBoostClassifier(**QUICK), lambda y: pd.qcut(y, 11, labels=False)),
    "multilabel": (OrdBoostClassifier(**QUICK), lambda y: np.column_stack([y > 4, y > 6])),
    "large numbers": (OrdBoostRegressor(**QUICK), lambda y: y * 1e6 + 1e9),
    "two targets": (OrdBoostRegressor(**QUICK), lambda y: np.column_stack([y, -y])),
    "quantiles": (OrdBoostRegressor(**QUICK, loss="quantile", quantiles=[0.4, 0.5, 0.6]), lambda y: y),
    "monotone": (OrdBoostRegressor(**QUICK, monotone_constraints={"$x_1$": 1}), lambda y: y),
    "offset": (OrdBoostRegressor(**QUICK, loss="poisson", offset_column="extra"), np.abs),
    "ranking": (OrdBoostRanker(**QUICK, group_column="city"), lambda y: pd.qcut(y, 4, labels=False)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_values_add_up_to_the_raw_score(data, kind):
    X, y = data
    X = X.assign(extra=np.linspace(-1, 1, N))
    estimator, target = KINDS[kind]
    estimator.fit(X, target(y))
    scores, values = estimator.model_.raw_scores(open_source(X)).squeeze(), estimator.shap_values(X)
    assert values.shape == (*X.shape, *scores.shape[1:])
    np.testing.assert_allclose(values.sum(axis=1) + estimator.expected_value_, scores, rtol=0, atol=1e-5 * scores.std())
    assert not values[:, X.columns.get_loc("same")].any()
    if kind == "offset":
        np.testing.assert_array_equal(values[:, -1], X.extra)
    assert estimator.explain(X[:2]).size == values[:2].size
    assert estimator.plot_waterfall(X, 3).patches and estimator.plot_effect(X, "$x_1$").lines


def test_sparse_input_is_explained_like_dense():
    X = scipy.sparse.random(500, 6, density=0.2, random_state=0, format="csr")
    model = OrdBoostRegressor(**QUICK).fit(X, X @ np.arange(6.0))
    np.testing.assert_array_equal(model.shap_values(X), model.shap_values(X.toarray()))
    assert model.plot_effect(X, 5).get_title("left") == "x5"


def test_explain_labels_rows_columns_and_classes(data, regressor, three_classes):
    X, _ = data
    shuffled = X[X.columns[::-1]].assign(other=0)
    pd.testing.assert_frame_equal(
        regressor.explain(shuffled), pd.DataFrame(regressor.shap_values(X), X.index, X.columns)
    )
    np.testing.assert_array_equal(three_classes.explain(X)["<mid>"], three_classes.shap_values(X)[:, :, 1])
    assert three_classes.explain(X[:0]).shape == (0, 3 * X.shape[1])


def test_a_loaded_model_explains_alike(data, regressor, tmp_path):
    regressor.save(tmp_path / "model.ordboost")
    loaded = load(tmp_path / "model.ordboost")
    np.testing.assert_array_equal(loaded.shap_values(data[0]), regressor.shap_values(data[0]))
    np.testing.assert_array_equal(loaded.feature_importances_, regressor.feature_importances_)
    pd.testing.assert_frame_equal(loaded.tree_questions(3), regressor.tree_questions(3))


def test_importances_and_pairs_find_what_was_planted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 5)), columns=["big", "small", "left", "right", "noise"])
    y = 3 * X.big + X.small + 2 * (X.left > 0) * (X.right > 0)
    model = OrdBoostRegressor(**QUICK, colsample=1.0).fit(X, y)
    shares = pd.Series(model.feature_importances_, X.columns)
    assert shares.sum() == pytest.approx(1)
    assert shares.idxmax() == "big" and shares.noise < 0.1 * shares.drop("noise").min()
    best, second = model.strongest_pairs(2).itertuples()
    assert (best.column, best.other_column) == ("left", "right") and best.strength > 5 * second.strength
    assert best.strength == pytest.approx(0.25 / 11, rel=0.4)  # its variance, over the four columns' total variances


def test_questions_on_numbers_mean_what_the_trees_ask():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=N).round(2), "b": rng.integers(0, 50, N) + 0.25})
    X.loc[::7, "a"] = np.nan
    model = OrdBoostRegressor(**QUICK).fit(X, X.a.fillna(3) + X.b / 10)
    for tree in range(12):
        for text, share in model.tree_questions(tree)[["question", "share_yes"]].to_numpy():
            asked = text.replace("≤", "<=").replace(" is not missing", ".notna()").replace(" is missing", ".isna()")
            assert X.eval(asked.replace("missing", f"{text[0]}.isna()")).mean() == pytest.approx(share), text


def test_questions_speak_of_levels_dates_and_words(regressor):
    model = regressor.model_
    splits = model.forest.splits.tolist()
    asked = "\n".join(question(model.schema, model.features[feature], low, high) for feature, low, high in splits)
    for expected in ("<script> is “$a_1$”", "weekday of when is Sat, Sun", "member is true", "of “city", "“great”"):
        assert expected in asked


def texts_of(ax):
    drawn = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawn, format="svg")
    return "\n".join(node.text or "" for node in ElementTree.fromstring(drawn.getvalue()).findall(".//{*}text"))


def test_plots_show_names_as_they_are(data, regressor, three_classes):
    X, _ = data
    row = int(np.flatnonzero(X["<script>"] == "$a_1$")[0])
    assert {"$x_1$", "<script>"} <= set(texts_of(regressor.plot_importance()).splitlines())
    assert "$x_1$" in texts_of(regressor.plot_effect(X, "$x_1$"))
    assert "<script> = $a_1$" in texts_of(regressor.plot_waterfall(X, row))
    tree = next(tree for tree in range(99) if "$" in regressor.tree_questions(tree).question.sum())
    assert "$" in texts_of(regressor.plot_tree(tree))
    drawn = texts_of(three_classes.plot_effect(X, "<script>"))
    assert all(name in drawn for name in ("<script>", "$a_1$", "<b>", "_c", "(missing)", "$low$", "<mid>", "_top"))


@pytest.mark.parametrize(
    ("column", "top_row"), [("<script>", "$a_1$"), ("note", "great"), ("member", "true"), ("when", "Mon")]
)
def test_effects_name_their_levels(data, regressor, column, top_row):
    assert regressor.plot_effect(data[0], column).get_yticklabels()[0].get_text().startswith(top_row)


def test_plots_draw_the_numbers(data, regressor):
    X, _ = data
    bars = regressor.plot_waterfall(X, 5, top=3).patches
    assert bars[0].get_x() == pytest.approx(regressor.expected_value_)
    assert bars[3].get_x() + bars[3].get_width() == pytest.approx(regressor.predict(X)[5], abs=1e-4)
    longest = regressor.plot_importance(X).patches[0].get_width()
    assert longest == pytest.approx(np.abs(regressor.shap_values(X)).mean(axis=0).max())
    assert list(regressor.plot_learning_curve().lines[0].get_ydata()) == regressor.evals_result_["rmse"]
    hours, effects = regressor.plot_effect(X, "wait").lines[1].get_data()
    assert 23 < max(hours) < 25 and effects[-1] > effects[0] + 0.5


def test_mistakes_are_named(data, regressor, three_classes):
    X, _ = data
    for call, message in [
        (lambda: regressor.plot_effect(X, "cty"), "no column 'cty'.*'city'"),
        (lambda: regressor.plot_effect(X, "same"), "does not read the column 'same'"),
        (lambda: regressor.plot_effect(X[:0], "city"), "no rows"),
        (lambda: regressor.plot_waterfall(X, N), f"no row {N}"),
        (lambda: regressor.tree_questions(10_000), "no tree 10000"),
        (lambda: regressor.shap_values(X.drop(columns="city")), "lacks the column 'city'"),
        (lambda: three_classes.plot_waterfall(X, output="high"), "no output 'high'"),
        (three_classes.plot_learning_curve, "held out no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        OrdBoostRegressor().shap_values(X)
    assert not hasattr(OrdBoostRegressor(), "feature_importances_")


def test_the_shap_package_plots_the_values(data, regressor):
    shap = pytest.importorskip("shap")
    X = data[0][:100].rename(columns={"$x_1$": "x"})
    values = regressor.shap_values(data[0][:100])
    explanation = shap.Explanation(values, regressor.expected_value_, X.to_numpy(), feature_names=list(X))
    assert shap.plots.beeswarm(explanation, show=False).collections
    pyplot.figure()
    shap.plots.waterfall(explanation[0], show=False)
    assert any(ax.patches for ax in pyplot.gcf().axes)


def test_only_plots_need_matplotlib():
    code = "import sys; sys.modules['matplotlib'] = None; import ordboost.estimators; import ordboost.explain.plots"
    assert (
        "pip install '.[plot]'" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_a_question_on_a_combination_lists_its_cases():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 12, (2, 3000))
    X = pd.DataFrame({"a": [f"a{i}" for i in a], "b": [f"b{i}" for i in b]})
    y = rng.normal(size=(12, 12))[a, b] + a / 12 + b / 12 + 20 * ((a == 3) & (b == 7))
    model = OrdBoostRegressor(**QUICK).fit(X, y)
    asked = pd.concat(model.tree_questions(tree) for tree in range(10)).question
    assert asked.str.contains(r"\[a is “a3” and b is “b7”\]|\[b is “b7” and a is “a3”\]").any()
    assert set(model.strongest_pairs(1).iloc[0, :2]) == {"a", "b"}
