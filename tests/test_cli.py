"""The commands, run in this process."""

import json
import shlex
import signal
from functools import partialmethod
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRanker, OrdBoostRegressor, cross_validate
from ordboost.cli import main, streaming
from ordboost.cli.task import detect_task
from ordboost.frames import TableWriter, open_source

FLIGHTS = Path(__file__).parents[1] / "data" / "flights.parquet"
QUICK = "--n-estimators 8 --n-members 1"
FIT = f"fit train.parquet -o out.ordboost {QUICK}"


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), prog_name="ordboost", catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="module")
def flights():
    columns = ["scheduled", "carrier", "origin", "distance", "seats", "late"]
    return pd.read_parquet(FLIGHTS, columns=columns).sample(900, random_state=0).reset_index(drop=True)


@pytest.fixture(scope="module")
def late(flights):
    return OrdBoostClassifier(n_estimators=30, n_members=1, learning_rate=0.3).fit(flights, "late")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, flights, late):
    monkeypatch.chdir(tmp_path)
    flights.to_parquet("train.parquet")
    late.save("late.ordboost")
    return tmp_path


def test_fit_then_predict_matches_python(flights):
    printed = run("fit train.parquet --target late -o out.ordboost --effort fast").stdout
    run("predict out.ordboost train.parquet -o scores.parquet --keep carrier")
    expected, scores = OrdBoostClassifier(effort="fast").fit(flights, "late"), pd.read_parquet("scores.parquet")
    assert list(scores) == ["carrier", "prediction", "probability_False", "probability_True"]
    assert scores["carrier"].tolist() == flights["carrier"].tolist()
    np.testing.assert_array_equal(scores.iloc[:, 2:], expected.predict_proba(flights))
    np.testing.assert_array_equal(scores["prediction"], expected.predict(flights))
    assert f"Held-out log_loss: {expected.best_score_:.5g}" in printed
    assert ["scheduled", "datetime"] in [line.split()[:2] for line in printed.splitlines()]


def test_every_parameter_has_an_option():
    kinds = (OrdBoostClassifier, OrdBoostRegressor, OrdBoostRanker)
    parameters = {name for kind in kinds for name in kind().get_params()}
    assert parameters - {option.name for option in main.commands["fit"].params} == set()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-t late --class-weight true=3 --class-weight False=1", {"class_weight": {True: 3, False: 1}}),
        ("-t origin --class-weight balanced --no-linear-leaves", {"class_weight": "balanced", "linear_leaves": False}),
        ("-t distance --loss quantile --quantiles .1,.9", {"quantiles": [0.1, 0.9]}),
        ("-t late --column-type seats=categorical", {"column_types": {"seats": "categorical"}}),
        ("-t distance --monotone-constraints seats=-1", {"monotone_constraints": {"seats": -1}}),
        ("-t late --task ranking --group-column carrier", {"loss": "lambdamart"}),
        ("-t late --loss poisson", {"loss": "poisson"}),
    ],
)
def test_options_reach_the_estimator(options, expected):
    run(f"{FIT} {options}")
    assert expected.items() <= ordboost.load("out.ordboost").get_params().items()


def test_weights_and_an_eval_set_in_another_encoding(flights):
    table = flights.assign(origin=flights["origin"] + "é")
    table[:600].to_csv("train.csv", index=False, encoding="cp1252")
    table[600:].to_csv("valid.csv", index=False, encoding="cp1252")
    options = "--encoding cp1252 --sample-weight distance --eval-set valid.csv --eval-metric auc"
    printed = run(f"fit train.csv -t late -o out.ordboost {QUICK} {options}").stdout
    model = ordboost.load("out.ordboost")
    chances = model.predict_proba(table[600:])[:, 1]
    expected = metrics.roc_auc_score(table["late"][600:], chances, sample_weight=table["distance"][600:])
    assert model.best_score_ == pytest.approx(expected, abs=1e-3)
    assert "on 300 rows of the eval set" in printed


def test_warm_start_adds_trees(late):
    run("fit train.parquet -t late -o out.ordboost --warm-start late.ordboost --n-estimators 40")
    model = ordboost.load("out.ordboost")
    assert model.n_estimators_ == 40
    earlier = late.model_.forest.splits
    np.testing.assert_array_equal(model.model_.forest.splits[: len(earlier)], earlier)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["yes", "no"] * 9, "classification"),
        ([0.0, 1.0] * 9, "classification"),
        ([1, 2, 5] * 9, "classification"),
        (list(range(26)) * 10, "classification"),
        (["1", "2", "unknown"] * 9, "classification"),
        ([0.5, 1.5] * 9, "regression"),
        (["$1,200.50", "$30.25"] * 9, "regression"),
        (list(range(18, 40)) * 10, "regression"),
        ([310, 250, 990, 120], "regression"),
        ([*map(str, range(50)), "ask"], "regression"),
    ],
)
def test_the_task_is_told_from_the_target(values, task):
    assert detect_task(open_source({"y": values}), ["y"]) == task


def test_a_doubtful_task_is_announced_and_can_be_settled(flights):
    flights.assign(rating=flights["distance"] // 1000).to_parquet("train.parquet")
    assert "--task regression" in run(f"{FIT} -t rating").stderr
    assert "--task" not in run(f"{FIT} -t rating --task regression").stderr
    assert isinstance(ordboost.load("out.ordboost"), OrdBoostRegressor)


@pytest.mark.parametrize(("targets", "prefix"), [("late far", "probability"), ("late distance", "prediction")])
def test_several_targets(flights, targets, prefix):
    flights.assign(far=flights["distance"] > 1000).to_parquet("train.parquet")
    run(f"{FIT} -t {targets.replace(' ', ' -t ')}")
    run("predict out.ordboost train.parquet -o scores.csv")
    assert list(pd.read_csv("scores.csv"))[-2:] == [f"{prefix}_{name}" for name in targets.split()]
    assert json.loads(run("evaluate out.ordboost train.parquet --json").stdout)["rows"] == 900


def test_prediction_streams_in_order(flights, monkeypatch):
    model = OrdBoostClassifier(n_estimators=8).fit(flights, "origin")
    model.save("origin.ordboost")
    flights.assign(id=[f"{row:04}" for row in flights.index]).to_csv("test.csv", index=False)
    sizes, lay_out = [], streaming.result_table
    monkeypatch.setattr(streaming, "MAX_BATCH_ROWS", 400)
    monkeypatch.setattr(streaming, "result_table", lambda *given: sizes.append(given[0].n_rows) or lay_out(*given))
    run("predict origin.ordboost test.csv -o scores.feather --keep id")
    scores = pd.read_feather("scores.feather")
    assert sizes == [400, 400, 100]
    assert scores["id"].tolist() == [f"{row:04}" for row in range(900)]
    assert scores["prediction"].tolist() == model.predict(flights).tolist()


@pytest.mark.parametrize("name", ["empty.parquet", "empty.csv"])
def test_no_rows_give_a_table_of_no_rows(flights, name):
    getattr(flights[:0], f"to_{name.partition('.')[2]}")(name, index=False)
    run(f"predict late.ordboost {name} -o scores.parquet --keep origin")
    assert pd.read_parquet("scores.parquet").shape == (0, 4)


def test_an_empty_record_is_predicted_in_its_place_and_never_fitted_or_scored(flights, late):
    lines = flights.to_csv(index=False).splitlines(keepends=True)
    Path("gaps.csv").write_text("".join([*lines[:4], ",,,,,\n", *lines[4:], ",,,,,\n"]))
    [notice] = run("predict late.ordboost gaps.csv -o scores.parquet").stderr.splitlines()
    assert notice.startswith("Warning: gaps.csv has 1 empty record")
    expected = late.predict_proba(flights.reindex([0, 1, 2, -1, *range(3, 900)]))[:, 1]
    np.testing.assert_array_equal(pd.read_parquet("scores.parquet")["probability_True"], expected)
    fitted = run(f"fit gaps.csv -t late -o out.ordboost {QUICK} --eval-set gaps.csv")
    assert "from 900 rows" in fitted.stdout and "on 900 rows" in fitted.stdout and not fitted.stderr
    assert json.loads(run("evaluate out.ordboost gaps.csv --json").stdout)["rows"] == 900
    run(f"cv gaps.csv -t late {QUICK} --folds 2 -o folds.parquet")
    assert len(pd.read_parquet("folds.parquet")) == 900


def test_a_threshold_moves_labels_and_their_metrics(flights, late):
    chances = late.predict_proba(flights)[:, 1]
    run("predict late.ordboost train.parquet -o scores.parquet --threshold 0.3")
    np.testing.assert_array_equal(pd.read_parquet("scores.parquet")["prediction"], chances >= 0.3)
    found = json.loads(run("evaluate late.ordboost train.parquet --threshold 0.3 --json").stdout)
    assert found["f1"] == pytest.approx(metrics.f1_score(flights["late"], chances >= 0.3))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(flights["late"], chances))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(flights["late"], chances))


def test_evaluate_weighs_rows_but_not_classes(flights):
    run(f"{FIT} -t origin --class-weight JFK=9")
    flights.rename(columns={"origin": "truth"}).to_parquet("test.parquet")
    found = json.loads(run("evaluate out.ordboost test.parquet -t truth --sample-weight distance --json").stdout)
    chances = ordboost.load("out.ordboost").predict_proba(flights)
    expected = metrics.log_loss(flights["origin"], chances, sample_weight=flights["distance"])
    assert found["log_loss"] == pytest.approx(expected)


def test_intervals(flights):
    run(f"{FIT} -t distance --intervals")
    run("predict out.ordboost train.parquet -o scores.parquet --coverage 0.8")
    ends = ordboost.load("out.ordboost").predict_interval(flights, 0.8)
    np.testing.assert_array_equal(pd.read_parquet("scores.parquet")[["lower", "upper"]], ends)
    found = json.loads(run("evaluate out.ordboost train.parquet --coverage 0.8 --json").stdout)
    assert found["interval_coverage"] == pytest.approx(flights["distance"].between(*ends.T).mean())


def test_an_offset_is_read_in_each_batch(flights):
    table = flights.assign(exposure=np.log(flights["distance"]))
    table.to_parquet("train.parquet")
    run(f"{FIT} -t late --loss poisson --offset-column exposure")
    run("predict out.ordboost train.parquet -o scores.parquet")
    expected = ordboost.load("out.ordboost").predict(table)
    np.testing.assert_array_equal(pd.read_parquet("scores.parquet")["prediction"], expected)
    found = json.loads(run("evaluate out.ordboost train.parquet --json").stdout)
    assert found["poisson_deviance"] == pytest.approx(metrics.mean_poisson_deviance(table["late"], expected), rel=1e-4)


def test_evaluate_a_ranker(flights):
    run(f"{FIT} -t late --task ranking --group-column carrier")
    found = json.loads(run("evaluate out.ordboost train.parquet --json").stdout)
    assert found["ndcg@10"] == pytest.approx(ordboost.load("out.ordboost").score(flights, "late"))


def test_cv_matches_python(flights):
    line = f"cv train.parquet -t late {QUICK} --folds 2 --time-column scheduled -o oof.parquet --keep late --json"
    found = json.loads(run(line).stdout)
    estimator = OrdBoostClassifier(n_estimators=8, n_members=1, time_column="scheduled")
    expected, written = cross_validate(estimator, flights, "late", cv=2, metrics="auc"), pd.read_parquet("oof.parquet")
    assert found["scores"]["auc"] == expected.scores["auc"].tolist()
    np.testing.assert_array_equal(written["probability_True"], expected.responses[:, 1])
    np.testing.assert_array_equal(written["prediction"].isna(), expected.folds < 0)
    assert written["late"].equals(flights["late"])


def test_cv_prints_each_fold_and_the_mean():
    lines = run(f"cv train.parquet -t distance {QUICK} --folds 2 --metric mae").stdout.splitlines()
    cells = dict(map(str.split, lines[1:]))
    assert cells["fold"] == "mae"
    assert float(cells["mean"]) == pytest.approx((float(cells["0"]) + float(cells["1"])) / 2, rel=1e-3)


def test_inspect(late):
    facts = json.loads(run("inspect late.ordboost --json").stdout)
    assert facts["columns"] == late.schema_.to_dict("records")
    assert (facts["task"], facts["classes"], facts["trees"]) == ("classification", [False, True], 30)
    assert ["learning_rate", "0.3"] in list(map(str.split, run("inspect late.ordboost").stdout.splitlines()))


def test_names_cannot_steer_the_terminal(flights):
    flights.rename(columns={"origin": "\x1b]0;x\x07"}).to_parquet("train.parquet")
    assert r"\x1b]0;x\x07" in run(f"{FIT} -t late").stdout


def test_export_writes_the_same_graph(late):
    pytest.importorskip("onnx")
    run("export late.ordboost -o late.onnx")
    late.to_onnx("expected.onnx")
    assert Path("late.onnx").read_bytes() == Path("expected.onnx").read_bytes()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{FIT} -t lat", "Did you mean 'late'?"),
        (f"{FIT} -t LATE", "Did you mean 'late'?"),
        (FIT, "--target"),
        (f"{FIT} -t seats", "missing"),
        (f"{FIT} -t scheduled", "holds datetimes"),
        (f"{FIT} -t late --max-depth 99", "--max-depth must be"),
        (f"{FIT} -t late --learning-rate 3", "--learning-rate must be a number in (0, 1]; got 3.0"),
        (f"{FIT} -t distance --quantiles .5", "--quantiles has no meaning"),
        (f"{FIT} -t max_depth", "no column 'max_depth'"),
        (f"{FIT} -t late --maxdepth 3", "--max-depth"),
        (f"{FIT} -t late --column-type seats", "COLUMN=KIND"),
        (f"{FIT} -t late --column-type seats=words", "'words'"),
        (f"{FIT} -t late --class-weight yes=2", "False, True"),
        (f"{FIT} -t distance --class-weight balanced", "--class-weight has no meaning in regression"),
        (f"{FIT} -t late --warm-start late.ordboost --task regression", "is a classification model"),
        ("fit absent.csv -t late -o out.ordboost", "absent.csv"),
        ("fit train.parquet -t late -o ./train.parquet", "would overwrite the input"),
        ("fit train.parquet -t late -o late.ordboost --warm-start late.ordboost", "would overwrite the input"),
        ("fit train.parquet -t late -o test.csv", "the name of a table"),
        ("predict train.parquet train.parquet -o scores.csv", "not an ordboost model"),
        ("predict late.ordboost train.parquet -o train.parquet", "would overwrite the input"),
        ("predict late.ordboost train.parquet -o scores.xlsx", "Cannot tell the format"),
        ("predict late.ordboost train.parquet -o scores.csv --keep carier", "Did you mean 'carrier'?"),
        ("predict late.ordboost train.parquet -o scores.csv --threshold 30", "within [0, 1]"),
        ("predict late.ordboost train.parquet -o scores.csv --coverage 0.9", "no intervals"),
        ("evaluate late.ordboost train.parquet -t origin", "not trained on"),
        ("evaluate late.ordboost train.parquet --metric acc", "no metric 'acc'"),
        ("evaluate late.ordboost train.parquet --metric auc --threshold 0.2", "changes none"),
        ("cv train.parquet -t late --keep origin", "needs --output"),
        ("export late.ordboost -o late.ordboost", "would overwrite the input"),
        ("fitt", "No such command"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(folder, line, words):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    [message] = result.stderr.splitlines()
    assert result.exit_code in (1, 2)
    assert message.startswith("Error: ") and words in message
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("line", ["fit train.parquet -t late -o no/m.ordboost", "cv train.parquet -t late -o no/p.csv"])
def test_an_unwritable_output_is_refused_before_the_fit(monkeypatch, line):
    monkeypatch.setattr(OrdBoostClassifier, "fit", lambda *_, **__: pytest.fail("The fit began."))
    assert "does not exist" in run(line, status=1).stderr


def test_a_kept_column_cannot_hide_a_result(flights):
    flights.assign(prediction=1).to_parquet("test.parquet")
    assert "Cannot keep" in run("predict late.ordboost test.parquet -o scores.csv --keep prediction", status=1).stderr


def test_a_warning_is_one_line_in_terms_of_options():
    [line] = run(f"{FIT} -t late --eval-metric auc").stderr.splitlines()
    assert line.startswith("Warning: --eval-metric") and "--eval-set" in line


def test_debug_lets_the_error_through():
    with pytest.raises(ValueError, match="no column 'lat'"):
        run(f"--debug {FIT} -t lat")


def test_ctrl_c_saves_under_the_given_name_if_that_is_free(monkeypatch):
    def interrupt(progress):
        if progress.n_trees == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(OrdBoostClassifier, "fit", partialmethod(OrdBoostClassifier.fit, callbacks=[interrupt]))
    assert "saved as out.ordboost" in run(f"{FIT} -t late", status=130).stderr
    assert ordboost.load("out.ordboost").n_estimators_ == 3


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, 143), (None, 130)])
def test_a_stopped_prediction_leaves_the_earlier_output_and_no_draft(folder, monkeypatch, stop, status):
    def write_and_stop(writer, batch, write=TableWriter.write):
        write(writer, batch)
        if stop is None:
            raise KeyboardInterrupt
        signal.raise_signal(stop)

    Path("scores.csv").write_text("earlier")
    monkeypatch.setattr(TableWriter, "write", write_and_stop)
    run("predict late.ordboost train.parquet -o scores.csv", status)
    assert Path("scores.csv").read_text() == "earlier"
    assert {path.name for path in folder.iterdir()} == {"train.parquet", "late.ordboost", "scores.csv"}
