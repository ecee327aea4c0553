"""The `explain` and `report` commands."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics

from ordboost import OrdBoostClassifier, OrdBoostRanker, OrdBoostRegressor

QUICK = {"n_estimators": 15, "n_members": 1, "max_depth": 3, "learning_rate": 0.3}
N = 400


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.rows, self.drawn, self.open = [], [], [], [], None
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.open = tag
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.open = None

    def handle_data(self, text):
        if self.open in ("td", "th"):
            self.rows[-1][-1] += text
        if self.open in ("text", "figcaption"):
            self.drawn.append(text.strip())

    def row(self, name):
        return [row for row in self.rows if row[0] == name][-1][1:]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"$x_1$": rng.normal(size=N), "<script>": rng.choice(["</svg><b>", "$a$", "東京"], N)})
    return X, X["$x_1$"] + 2 * (X["<script>"] == "$a$") + rng.normal(size=N)


def save(estimator, frame, y="y"):
    estimator.fit(frame, y).save("model.ordboost")
    frame.to_parquet("data.parquet")
    return estimator


def report(options=""):
    run(f"report model.ordboost data.parquet -o report.html {options}")
    return Page("report.html")


def test_explain_writes_contributions_that_add_up(data):
    X, y = data
    model = save(OrdBoostClassifier(**QUICK), X.assign(y=y > 0))
    run("explain model.ordboost data.parquet -o out.parquet --keep y")
    out = pd.read_parquet("out.parquet")
    assert list(out) == ["y", "raw_score", "expected_value", "contribution_$x_1$", "contribution_<script>"]
    np.testing.assert_array_equal(out.iloc[:, 3:], model.shap_values(X))
    np.testing.assert_allclose(out.iloc[:, 2:].sum(axis=1), model.decision_function(X), atol=1e-5)
    np.testing.assert_array_equal(out.raw_score, model.decision_function(X))
    X[:0].to_parquet("data.parquet")
    run("explain model.ordboost data.parquet -o out.parquet")
    assert pd.read_parquet("out.parquet").shape == (0, 4)


def test_explain_names_each_class(data):
    X, y = data
    model = save(OrdBoostClassifier(**QUICK), X.assign(y=pd.qcut(y, 3, list("abc")).astype(str)))
    run("explain model.ordboost data.parquet -o out.parquet")
    np.testing.assert_array_equal(
        pd.read_parquet("out.parquet")["contribution_$x_1$[c]"], model.shap_values(X)[:, 0, 2]
    )


def test_a_binary_report_has_the_right_numbers_and_keeps_names_as_text(data):
    X, y = data
    labels = np.where(y > 1, "<i>yes", "$no$")
    model = save(OrdBoostClassifier(**QUICK), X.assign(**{"<u>y": labels}), "<u>y")
    X.loc[:39, "$x_1$"], X.loc[:19, "<script>"], X.loc[20:119, "<script>"] = np.nan, None, "new"
    X.assign(**{"<u>y": labels}).to_parquet("data.parquet")
    page, chances, share = report(), model.predict_proba(X), (y > 1).mean()
    expected = [metrics.log_loss(labels, chances), metrics.log_loss(y > 1, np.full(N, share))]
    np.testing.assert_allclose(np.array(page.row("log_loss")[1:], float), expected, rtol=1e-4)
    assert page.row("auc")[2] == "0.5"
    assert f"<i>yes: AUC {metrics.roc_auc_score(labels, chances[:, 1]):.3f}" in page.drawn
    matrix = metrics.confusion_matrix(labels, model.predict(X))
    assert [page.row("$no$"), page.row("<i>yes")] == matrix.astype(str).tolist()
    assert page.row("$x_1$")[-2:] == ["10.0%", ""] and page.row("<script>")[-2:] == ["5.0%", "25.0%"]
    assert not {"script", "b", "i", "u", "img", "link"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert {"$x_1$", "<script>", "</svg><b>", "$a$", "東京"} <= {text.split(" (")[0] for text in page.drawn}


@pytest.mark.parametrize(
    ("estimator", "target", "score", "drawn"),
    [
        (OrdBoostRegressor(**QUICK), lambda y: y, "rmse", "Residuals: y"),
        (OrdBoostClassifier(**QUICK), lambda y: pd.qcut(y, 17, labels=False), "log_loss", "ROC"),
        (OrdBoostRegressor(**QUICK, loss="quantile", quantiles=[0.1, 0.9]), lambda y: y, "pinball", "quantile"),
        (OrdBoostRegressor(**QUICK, loss="poisson", offset_column="o"), np.exp, "poisson_deviance", "o (the offset)"),
        (OrdBoostRegressor(**QUICK, loss="aft", event_column="e"), np.exp, "aft_nll", "observed (Kaplan-Meier)"),
        (OrdBoostRanker(**QUICK, group_column="g"), lambda y: (y > 1).astype(int), "ndcg@10", "predicted"),
    ],
)
def test_each_kind_of_model_beats_its_baseline(data, estimator, target, score, drawn):
    X, y = data
    save(estimator, X.assign(y=target(y), g=np.arange(N) // 20, o=np.linspace(-1, 1, N), e=np.arange(N) % 3 > 0))
    page = report()
    better, model, baseline = page.row(score)
    assert float(model) > float(baseline) if better == "higher" else float(model) < float(baseline)
    assert drawn in page.drawn


@pytest.mark.parametrize("other", ["clean", "legit"])
def test_a_rare_event_is_judged_by_what_is_caught_whichever_class_it_is(data, other):
    X, y = data
    is_fraud = y > y.quantile(0.95)
    model = save(OrdBoostClassifier(**QUICK | {"learning_rate": 0.05}), X.assign(y=np.where(is_fraud, "fraud", other)))
    page, chances = report(), model.predict_proba(X)[:, int(other < "fraud")]
    assert chances.max() < 0.5 and not any(row[0] == "accuracy" for row in page.rows)
    assert sum(int(page.row(name)[int(other < "fraud")]) for name in ("fraud", other)) == pytest.approx(20, abs=3)
    expected = [
        metrics.average_precision_score(is_fraud, chances),
        stats.ks_2samp(chances[is_fraud], chances[~is_fraud])[0],
    ]
    assert [float(page.row(name)[1]) for name in ("average_precision", "ks")] == pytest.approx(expected, rel=1e-4)
    n_top, *_, lift, caught = page.row("1")
    top = is_fraud[np.argsort(-chances, kind="stable")[: int(n_top)]]
    assert int(n_top) == pytest.approx(40, abs=3) and "Precision against recall" in page.drawn
    assert [lift, caught] == [f"{top.mean() / 0.05:.2f}", f"{top.sum() / 20:.1%}"]


def test_a_threshold_sets_the_confusion_matrix_and_each_metric_has_its_own_curve(data):
    X, y = data
    model = OrdBoostClassifier(**QUICK, early_stopping_rounds=5, eval_metric=["log_loss", "auc"])
    chances = save(model, X.assign(y=y > 1)).predict_proba(X)[:, 1]
    page = report("--threshold 0.2")
    assert [page.row("False"), page.row("True")] == metrics.confusion_matrix(y > 1, chances >= 0.2).astype(str).tolist()
    assert page.drawn.count("Learning curve") == 2 and {"held-out log_loss", "held-out auc"} <= set(page.drawn)
    assert len(model.plot_learning_curve(ax=Figure().subplots()).figure.axes) == 2


def test_actual_against_expected_is_per_unit_of_exposure_and_by_any_column(data):
    X, y = data
    frame = X.assign(years=np.linspace(0.1, 2, N))
    frame["y"] = np.random.default_rng(0).poisson(frame.years * np.exp(y / 3))
    predicted = save(OrdBoostRegressor(**QUICK, loss="poisson", exposure_column="years"), frame).predict(frame)
    frame.assign(broker=np.where(is_new := frame.index % 4 == 0, "new", None)).to_parquet("data.parquet")
    n_rows, actual, expected, ratio = report("--segment broker").row("new")
    claims, years, premium = frame.y[is_new].sum(), frame.years[is_new].sum(), predicted[is_new].sum()
    assert n_rows == "100" and [float(actual), float(expected)] == pytest.approx(
        [claims / years, premium / years], 1e-4
    )
    assert ratio.startswith(f"{claims / premium:.2f} ± ")


def test_a_segment_without_claims_is_no_surer_than_the_rest(data):
    frame = data[0].assign(y=50.0 * (np.arange(N) % 20 == 19), broker=np.where(np.arange(N) < 10, "new", "old"))
    save(OrdBoostRegressor(loss="tweedie", n_estimators=1, learning_rate=0.01), frame)
    ratio, margin = map(float, report("--segment broker").row("new")[-1].split(" ± "))
    assert ratio == 0 and margin == pytest.approx(2 * (19 / 10) ** 0.5, rel=0.1)  # ten rows that each claim 1 in 20


def test_a_multilabel_report_counts_each_label_by_weight(data):
    X, y = data
    frame = X.assign(low=y > 0, high=y > 2)
    model = save(OrdBoostClassifier(**QUICK), frame, ["low", "high"])
    frame.assign(w=(weights := np.resize([0.0, 1, 3], N))).to_parquet("data.parquet")
    counts = metrics.confusion_matrix(frame.high, model.predict(X)[:, 1], sample_weight=weights).ravel()
    shown = np.array(report("--sample-weight w").row("high"), float)
    np.testing.assert_allclose(shown, counts / weights[weights > 0].mean(), atol=0.51)


def test_a_report_without_the_target_has_all_but_the_scores(data):
    X, y = data
    save(OrdBoostRegressor(**QUICK), X.assign(y=y))
    X.to_parquet("data.parquet")
    page = report()
    assert "Importance" in page.drawn and not any(row[0] == "rmse" for row in page.rows)


def test_refusals_write_nothing(data):
    X, y = data
    save(OrdBoostRegressor(**QUICK), X.assign(y=y))
    assert "would overwrite" in run("explain model.ordboost data.parquet -o data.parquet", 1)
    assert ".html" in run("report model.ordboost data.parquet -o report.parquet", 1)
    assert "no column 'z'" in run("report model.ordboost data.parquet -o report.html --target z", 1)
    assert "no column 'z'" in run("report model.ordboost data.parquet -o report.html --segment z", 1)
    assert "two classes" in run("report model.ordboost data.parquet -o report.html --threshold 0.1", 1)
    X[:0].to_parquet("data.parquet")
    assert "no rows" in run("report model.ordboost data.parquet -o report.html", 1)
    assert sorted(path.name for path in Path().iterdir()) == ["data.parquet", "model.ordboost"]
