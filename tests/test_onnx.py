import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from synthetic import TASKS, drawn_model, mixed_frame, nested_frame, with_intervals

from ordboost.features.definitions import Binned
from ordboost.frames import open_source
from ordboost.frames.times import CALENDAR
from ordboost.model.onnx import export_onnx, trees
from ordboost.model.onnx.dates import calendar_part
from ordboost.model.onnx.graph import OPSETS, Graph
from ordboost.model.predictions import intervals

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "onnx_serving.py"))
feed = EXAMPLE["feed"]
FRAME = nested_frame()
SERVED = pd.concat([FRAME, nested_frame(seed=3)], ignore_index=True)  # on borders, missing and unseen


@pytest.fixture
def serve(tmp_path):
    def serve(model):
        export_onnx(model, tmp_path / "model.onnx")
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        return onnxruntime.InferenceSession(tmp_path / "model.onnx")

    return serve


def assert_agrees(session, model, frame, inputs=None):
    (scores,) = session.run(["raw_score"], inputs or feed(session, frame))
    expected = model.raw_scores(open_source(frame))
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize("link", TASKS)
def test_every_link_and_feature_agrees_with_predict(serve, link):
    model = drawn_model(FRAME, link, n_trees=150, offset_column="exposure" if link == "exp" else None)
    session = serve(model)
    assert_agrees(session, model, SERVED)
    expected = model.respond(model.raw_scores(open_source(SERVED)))
    prediction, *others = session.run(None, feed(session, SERVED))
    if link in ("binary", "softmax", "multilabel"):
        np.testing.assert_allclose(others[0], expected, atol=1e-6)
        labels = expected > 0.5 if link == "multilabel" else model.classes[expected.argmax(axis=1)]
        np.testing.assert_array_equal(prediction, labels)
    else:
        np.testing.assert_allclose(prediction, expected.squeeze(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("link", ["identity", "exp"])
def test_intervals_are_exported_for_the_coverages_that_the_model_supports(serve, link):
    model, source = with_intervals(drawn_model(FRAME, link), FRAME), open_source(SERVED)
    session = serve(model)
    names = [output.name for output in session.get_outputs()][2:]
    assert names == ["interval_50", "interval_80", "interval_90", "interval_95"]
    expected = intervals(model, source, model.respond(model.raw_scores(source)), 0.9)
    np.testing.assert_allclose(session.run(["interval_90"], feed(session, SERVED))[0], expected, rtol=1e-5, atol=1e-5)


def test_only_terms_need_an_operator_beyond_the_standard(tmp_path):
    plain = mixed_frame().drop(columns="review")
    for frame, others in ((FRAME, {"com.microsoft"}), (plain, set())):
        export_onnx(drawn_model(frame), tmp_path / "model.onnx")
        exported = onnx.load(tmp_path / "model.onnx")
        assert {opset.domain for opset in exported.opset_import} == {"", "ai.onnx.ml", *others}
    assert [given.name for given in exported.graph.input] == list(plain)


def test_any_number_of_rows(serve, monkeypatch):
    monkeypatch.setattr(trees, "_CELLS_AT_ONCE", 60 * 9 * 7)  # blocks of seven rows
    model = drawn_model(FRAME)
    session = serve(model)
    for n_rows in (1, 6, 7, 8, 100):
        assert_agrees(session, model, FRAME[:n_rows])
    assert_agrees(session, model, FRAME[:1].mask(np.ones((1, FRAME.shape[1]), bool)))
    assert session.run(["prediction"], feed(session, FRAME[:0]))[0].shape == (0,)


@pytest.mark.parametrize("column", ["colour", "review", "dose", "reading", "ticket"])
def test_spellings_are_read_as_predict_reads_them(serve, column):
    cells = [
        "",
        "   ",
        " red  ",
        "RED",
        "TRUE",
        "true",
        "false",
        "1",
        "1.000",
        "01",
        "2.5",
        "2.500",
        "7.0",
        "-0",
        "-0.0",
    ]
    cells += [
        "NA",
        "n/a",
        "?",
        "nan",
        "inf",
        "+3",
        "1E3",
        ".5",
        "5.",
        "low",
        "Émile ÉMILE  blue",
        "a\tb red",
        "1.5 old",
    ]
    frame = pd.DataFrame({column: FRAME[column], "number": FRAME["number"]})
    model = drawn_model(frame, n_trees=150)
    served = pd.DataFrame({column: cells, "number": 0.0})
    assert_agrees(serve(model), model, served, {column: np.array(cells, object), "number": np.zeros(len(cells))})


@pytest.mark.parametrize(
    ("column", "cell", "advice"),
    [
        ("colour", "red\n", "Strip it"),
        ("colour", "2.5000000000000000010", "Drop them"),
        ("dose", "$1,200", "plainly"),
        ("dose", "15%", "plainly"),
        ("dose", "1e999", "plainly"),
    ],
)
def test_a_cell_beyond_the_graph_stops_the_run_by_name(serve, column, cell, advice):
    session = serve(drawn_model(FRAME[[column]]))
    with pytest.raises(InvalidArgument, match=f"A cell of '{column}' .*{advice}"):
        session.run(None, {column: np.array(["red", cell], object)})


def test_the_sign_of_a_zero_changes_nothing(serve):
    frame = pd.DataFrame({"a": [1.0, -1, 2, 0], "b": [0.0, 0, 1, 0]})
    model = drawn_model(frame)
    ratio = Binned((0, 1), np.array([0.0]), "/")
    splits = np.tile([0, 2, 2], (len(model.forest.splits), 1))
    forest = replace(model.forest, splits=splits, slope_features=np.full(len(model.forest), -1))
    model, negated = replace(model, features=(ratio,), forest=forest), frame.assign(b=[-0.0, -0.0, 1, -0.0])
    np.testing.assert_array_equal(model.raw_scores(open_source(negated)), model.raw_scores(open_source(frame)))
    assert_agrees(serve(model), model, negated)


def test_words_among_dates_come_through_a_second_input(serve):
    cells = pd.Series([*pd.date_range("2020-01-01", periods=90, freq="9D").astype(str), *["soon", "never", None] * 5])
    model = drawn_model(cells.to_frame("due"))
    cells[0] = "unheard of"
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce")
    session = serve(model)
    assert_agrees(session, model, cells.to_frame("due"), feed(session, pd.DataFrame({"due": dates, "due.text": cells})))


@pytest.mark.parametrize("part", CALENDAR)
def test_calendar_parts_hold_over_centuries(part):
    graph = Graph.avoiding(set())
    graph.output("part", calendar_part(graph, graph.input("seconds", np.int64, ["n"]), part), np.float64, ["n"])
    opsets = [onnx.helper.make_opsetid("", OPSETS[""])]
    exported = onnx.helper.make_model_gen_version(graph.finish("dates"), opset_imports=opsets)
    seconds = np.arange(-150_000, 170_000) * 86_399
    (found,) = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"seconds": seconds})
    np.testing.assert_array_equal(found, CALENDAR[part].of(seconds).astype(np.float32))


def test_names_that_the_graph_would_use_itself(serve):
    frame = FRAME[["number", "colour"]].set_axis(["prediction", "_1"], axis=1)
    model = drawn_model(frame)
    session = serve(model)
    assert [output.name for output in session.get_outputs()] == ["prediction_", "raw_score"]
    assert_agrees(session, model, frame)


def test_a_model_without_splits(serve):
    model = replace(drawn_model(FRAME, n_trees=0), features=())
    assert_agrees(serve(model), model, FRAME)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("", [1.0, 2.0, 3.0], "a name of its own"),
        ("hash", np.array([2**63 + 5, 2**63 + 9, 2**63 + 11], np.uint64), "int64"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(tmp_path, name, cells, reason):
    with pytest.raises(ValueError, match=f"Column '{name}' cannot be exported.*{reason}"):
        export_onnx(drawn_model(pd.DataFrame({name: cells})), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
