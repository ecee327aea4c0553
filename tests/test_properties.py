"""Seeded searches over tables of mixed types, and over parameters. ORDBOOST_EXAMPLES=2000 searches for longer."""

import datetime as dt
import os
import pickle
import runpy
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, example, given, reject, seed, settings
from hypothesis import strategies as st
from synthetic import drawn_model, mixed_frame

from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.frames import detect_column, open_source
from ordboost.model.onnx import export_onnx

feed = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "onnx_serving.py"))["feed"]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::RuntimeWarning:pandas.io.*")


def search(test):
    n_examples = int(os.environ.get("ORDBOOST_EXAMPLES", 30))
    quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck), "phases": [Phase.generate]}
    return seed(0)(settings(max_examples=n_examples, **quiet)(test))


def or_missing(cells):
    return st.none() | cells


WORDS = st.sampled_from(
    ["a", "B", "é", "1", "2.50", "1e5", "-0", "007", "NA", "True", "", " ", "$3", "5%", "inf", "12:30"]
)
TEXT = st.lists(WORDS, max_size=3).map(" ".join) | st.text(max_size=4)
INSTANTS = st.datetimes()
CELLS = [
    ("float64", st.floats()),
    ("float32", st.floats(width=32)),
    ("float16", st.floats(width=16)),
    ("int8", st.integers(-128, 127)),
    ("int64", st.integers(-(2**63) + 1, 2**63 - 1)),
    ("uint64", st.integers(0, 2**64 - 1)),
    ("Int32", or_missing(st.integers(-(2**31), 2**31 - 1))),
    ("bool", st.booleans()),
    ("boolean", or_missing(st.booleans())),
    ("string", or_missing(TEXT)),
    ("category", or_missing(TEXT)),
    ("category", or_missing(st.integers(-5, 500))),
    ("object", or_missing(st.integers(-50, 50).map(str) | WORDS)),
    ("object", or_missing(st.integers(-9, 9) | st.floats(-9, 9) | st.booleans() | WORDS)),
    ("object", or_missing(st.decimals(-1000, 1000, places=2))),
    ("object", or_missing(st.dates())),
    ("datetime64[us]", or_missing(INSTANTS)),
    ("timedelta64[us]", or_missing(st.integers(-(10**15), 10**15).map(lambda ticks: np.timedelta64(ticks, "us")))),
]


@st.composite
def frames(draw):
    """Columns that repeat a few drawn cells, as real ones do."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows, columns = draw(st.sampled_from([2, 3, 17, 64, 65, 260])), {}
    for index, (dtype, cells) in enumerate(draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=5))):
        pool = pd.Series(draw(st.lists(cells, min_size=1, max_size=40)), dtype=dtype)
        columns[f"c{index}"] = pool.iloc[rng.integers(len(pool), size=n_rows)].reset_index(drop=True)
    return pd.DataFrame(columns)


def scores_of(estimator, X):
    return estimator.model_.raw_scores(open_source(X))


def assert_sound(estimator, frame):
    """Finite, the same for a row whatever comes with it, and the same after saving."""
    scores = scores_of(estimator, frame)
    assert len(scores) == len(frame) and np.isfinite(estimator.model_.respond(scores)).all()
    np.testing.assert_array_equal(scores_of(estimator, frame[::-3]), scores[::-3])
    np.testing.assert_array_equal(scores_of(pickle.loads(pickle.dumps(estimator)), frame), scores)
    for row in range(min(len(frame), 6)):
        record = {name: cells.iloc[row] for name, cells in frame.items()}
        np.testing.assert_array_equal(estimator.model_.raw_score_of(record)[0], scores[row], ascii(record))


def skip_if_in_doubt(error):
    """What is never guessed is refused by its column's name. No other refusal is expected."""
    if "Column 'c" not in str(error) or "column_types" not in str(error):
        raise error
    reject()


@search
@given(frames(), st.sampled_from([0, 2, 3]), st.sampled_from([None, 4]))
@example(pd.DataFrame({"c0": np.tile(np.float16([0.5, -2, np.nan]), 20)}), 0, 4)
def test_any_table_fits_and_predicts(frame, n_classes, n_estimators):
    signal = sum(pd.factorize(cells.astype(str))[0] % 5 for _, cells in frame.items()) + np.arange(len(frame)) % 2
    kind, target = (OrdBoostClassifier, signal % n_classes) if n_classes else (OrdBoostRegressor, signal)
    if n_classes and not np.ptp(target):
        reject()
    try:
        estimator = kind(effort="fast", n_estimators=n_estimators, learning_rate=0.5).fit(frame, target)
    except ValueError as error:
        skip_if_in_doubt(error)
    assert_sound(estimator, frame)


@search
@given(frames())
def test_onnx_agrees_on_any_table_or_refuses_by_name(frame):
    try:
        model = drawn_model(frame[: len(frame) // 2 + 1], n_trees=30)
        expected = model.raw_scores(open_source(frame))
        with tempfile.TemporaryDirectory() as folder:
            export_onnx(model, f"{folder}/model.onnx")
            session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
    except ValueError as error:
        assert "Column 'c" in str(error) or "reads no column" in str(error)
        reject()
    try:
        inputs = feed(session, frame)
    except ValueError:  # numbers and times in text are the caller's to parse
        reject()
    try:
        (found,) = session.run(["raw_score"], inputs, quiet_run())
    except Exception as error:
        assert "A cell of 'c" in str(error)
        reject()
    wrong = ~np.isclose(found, expected, atol=1e-5)[:, 0]
    assert not wrong.any(), (model.schema.columns, frame[wrong].head().to_dict("list"))


# Cells that change how a column is read, and the cells among which they may be rare.
RARE_CELLS = ["007", "3.10", "1,234", "n/a", "true", "12 kg", "03/2021", "2021-03-04T10", "89000000000000000001", None]
USUAL_CELLS = [
    lambda n: f"{n / 10:.1f}",
    lambda n: str(n % 3) if n % 5 < 3 else "".join(chr(97 + int(digit)) for digit in str(n)),
    lambda n: f"{n} kg",
    lambda n: str(np.datetime64("2020-01-01T00:00") + np.timedelta64(700 * n, "m")),
    lambda n: dt.datetime(2020, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=n % 2))) + dt.timedelta(n),
    lambda n: True if n % 2 else n / 4,
]


def reading(cells):
    try:
        column, fields, values = detect_column("c", open_source(pd.DataFrame({"c": cells})), 0)
    except ValueError as error:
        assert "Column 'c'" in str(error)
        return None, []
    return (column, fields), values


def assert_read_alike_in_any_order(cells, rng):
    schema, values = reading(cells)
    by_text = np.argsort(cells.astype(str).fillna("").to_numpy(str), kind="stable")
    for order in (rng.permutation(len(cells)), by_text, by_text[::-1]):
        other_schema, other_values = reading(cells.iloc[order])
        assert other_schema == schema
        np.testing.assert_equal(other_values, [own.take(order) for own in values])


@search
@given(frames())
def test_row_order_does_not_change_how_any_table_is_read(frame):
    for _, cells in frame.items():
        assert_read_alike_in_any_order(cells, np.random.default_rng(0))


@pytest.mark.parametrize("usual", range(len(USUAL_CELLS)))
@pytest.mark.parametrize("n_distinct", [40, 9000])
def test_row_order_does_not_change_how_a_long_column_is_read(usual, n_distinct):
    rng = np.random.default_rng(usual)
    cells = [USUAL_CELLS[usual](row % n_distinct) for row in range(9000)]
    for rare in RARE_CELLS:
        assert_read_alike_in_any_order(pd.Series([rare] * rng.choice([1, 200]) + cells, dtype=object), rng)


def test_kinds_of_value_that_take_turns_are_all_seen():
    words = ["".join(chr(97 + int(digit)) for digit in str(row)) for row in range(3000)]
    cells = pd.Series([cell for row, word in enumerate(words) for cell in (word, f"{row}.5")])
    assert reading(cells)[0][0].kind == "mixed"
    assert_read_alike_in_any_order(cells, np.random.default_rng(0))


def quiet_run():
    options = onnxruntime.RunOptions()
    options.log_severity_level = 4
    return options


FRAME = mixed_frame(230)[["number", "narrow", "code", "colour", "shop", "review", "exposure"]]
SIGNAL = (FRAME["number"].fillna(0) + (FRAME["colour"] == "red") + np.sin(np.arange(230))).to_numpy()
SHARES = st.sampled_from([1e-9, 0.01, 1.0]) | st.floats(0.01, 1)
PENALTIES = st.sampled_from([0, 1e-30, 1e-3, 1, 1e6, 1e30])
PARAMETERS = st.fixed_dictionaries(
    {"n_estimators": st.integers(1, 12), "effort": st.just("fast")},
    optional={
        "boosting": st.just("plain"),
        "learning_rate": SHARES,
        "max_depth": st.integers(1, 10),
        "n_members": st.integers(1, 7),
        "linear_leaves": st.booleans(),
        "reg_lambda": PENALTIES,
        "reg_alpha": PENALTIES,
        "min_split_gain": PENALTIES,
        "subsample": SHARES,
        "colsample": SHARES,
        "max_bins": st.sampled_from([2, 3, 17, 254, 255]),
        "monotone_constraints": st.dictionaries(st.sampled_from(["number", "code"]), st.sampled_from([-1, 1])),
        "early_stopping_rounds": st.integers(1, 5),
        "time_column": st.just("day"),
        "group_column": st.just("team"),
        "n_jobs": st.sampled_from([1, 3, -1]),
        "random_state": st.integers(0, 2**63 - 1),
    },
)
TASKS = [
    (OrdBoostClassifier, {}, SIGNAL > 0),
    (OrdBoostClassifier, {"class_weight": "balanced"}, np.digitize(SIGNAL, [-2, 0, 1])),
    (OrdBoostClassifier, {}, np.column_stack([SIGNAL > 0, SIGNAL > 1])),
    (OrdBoostRegressor, {}, SIGNAL * 1e30),
    (OrdBoostRegressor, {"offset_column": "exposure"}, SIGNAL * 1e-30),
    (OrdBoostRegressor, {"loss": "absolute_error"}, SIGNAL.round()),
    (OrdBoostRegressor, {"loss": "huber"}, np.column_stack([SIGNAL, SIGNAL**5])),
    (OrdBoostRegressor, {"loss": "quantile", "quantiles": [0.01, 0.5]}, SIGNAL),
    (OrdBoostRegressor, {"loss": "poisson", "offset_column": "exposure"}, np.exp(SIGNAL).round()),
    (OrdBoostRegressor, {"loss": "gamma"}, np.exp(5 * SIGNAL)),
]
WEIGHTS = [None, np.arange(230) % 3, 10.0 ** (np.arange(230) % 25 - 12)]
REFUSALS = ("monotone", "time_column", "group_column")  # parameters that some tasks, or each other, rule out


@search
@given(PARAMETERS, st.sampled_from(TASKS), st.sampled_from(WEIGHTS))
def test_any_allowed_parameters_give_a_sound_model(parameters, task, weights):
    kind, own, target = task
    frame = FRAME.assign(day=np.arange(230) // 9, team=np.arange(230) // 18)
    try:
        estimator = kind(**parameters, **own).fit(frame, target, sample_weight=weights)
    except ValueError as error:
        assert any(name in str(error) for name in REFUSALS), error
        reject()
    assert_sound(estimator, frame)


NONSENSE = [-1e300, float("nan"), float("inf"), -(2**70), "nonsense", b"", [None], {"nonsense": 5}, 1j, object()]


@pytest.mark.parametrize("kind", [OrdBoostClassifier, OrdBoostRegressor])
def test_no_parameter_takes_nonsense(kind):
    for name in kind().get_params():
        for value in NONSENSE:
            with pytest.raises((ValueError, TypeError), match=f"{name}|nonsense"):
                kind(**{name: value}).fit(FRAME, SIGNAL > 0)
