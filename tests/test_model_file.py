import datetime as dt
import hashlib
import pickle
import pickletools
import struct
import subprocess
import sys
import uuid
from dataclasses import fields, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from make_golden import predictions
from synthetic import TASKS, drawn_model, mixed_frame

import ordboost
from ordboost.features.definitions import OPERATIONS, POOLINGS, Binned, Level, Projection, Statistic, WordStatistic
from ordboost.frames import open_source
from ordboost.model.body import LEVEL, join_body, split_body
from ordboost.model.file import VERSION, from_bytes, load_model, save_model, seal, to_bytes, unseal
from ordboost.model.links import LINKS

TESTS = Path(__file__).parent
GOLDEN = sorted(TESTS.glob("golden/v*/*.ordboost"))
FRAME = mixed_frame()
SERVED = open_source(pd.concat([FRAME, mixed_frame(seed=3)]))


@pytest.fixture(scope="module")
def model():
    return drawn_model(FRAME, "binary")


@pytest.mark.parametrize("link", TASKS)
def test_a_reloaded_model_is_the_same_bit_for_bit(tmp_path, link):
    model = drawn_model(FRAME, link, offset_column="exposure")
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    np.testing.assert_array_equal(loaded.raw_scores(SERVED), model.raw_scores(SERVED))
    for field in fields(model.forest):
        np.testing.assert_array_equal(
            getattr(loaded.forest, field.name), getattr(model.forest, field.name), strict=True
        )
    assert to_bytes(loaded) == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_version_predict_as_they_did(path):
    expected = np.load(path.with_suffix(".npz"))
    found = predictions(load_model(path), open_source(path.parent / "rows.parquet"))
    assert found.keys() == expected.keys()
    for name, values in found.items():
        if name == "labels":
            np.testing.assert_array_equal(values, expected[name], strict=True)
        else:  # processors differ in whether they fuse a multiplication and an addition
            np.testing.assert_allclose(values, expected[name], rtol=2e-6, atol=2e-6)


def test_the_committed_files_cover_the_format():
    models = [load_model(path) for path in GOLDEN]
    features = [model.features[index] for model in models for index in model.forest.splits[:, 0]]
    assert {model.link for model in models} == set(LINKS)
    assert set(map(type, features)) == {Binned, Level, Projection, Statistic, WordStatistic}
    assert {own.operation for own in features if isinstance(own, Binned)} == {"", "sum", *OPERATIONS}
    assert {own.pooling for own in features if isinstance(own, WordStatistic)} == set(POOLINGS)
    assert any(model.gate is not None and model.holds_effects().any() for model in models)
    assert any(model.forest.slopes.any() for model in models) and any(model.spread for model in models)


def test_a_version_one_file_loads_as_its_estimator():
    folder = TESTS / "golden" / "v1"
    loaded = ordboost.load(folder / "classifier.ordboost")
    assert type(loaded) is ordboost.OrdBoostClassifier and loaded.n_estimators == 10
    np.testing.assert_array_equal(loaded.predict(folder / "rows.parquet"), np.load(folder / "classifier.npz")["labels"])
    assert [member.weight for member in loaded.model_.members] == [0.5, 0.5]
    assert loaded.held_out_["on"] == "folds" and loaded.best_score_ in loaded.evals_result_["log_loss"]
    assert loaded.settings_["n_members"] == 2 and loaded.settings_.keys() <= loaded.get_params().keys()
    assert loaded.model_.record.n_rows == 400 and loaded.model_.record.row_marks[0].hashes


def test_a_pickle_holds_the_file_and_no_other_model_state():
    estimator = ordboost.load(TESTS / "golden" / "v1" / "regressor.ordboost")
    expected = estimator.predict(FRAME)  # fills the caches
    pickled = pickle.dumps(estimator)
    arguments = [argument for _, argument, _ in pickletools.genops(pickled)]
    assert to_bytes(estimator.model_) in arguments
    assert not any("numpy" in argument for argument in arguments if isinstance(argument, str))
    np.testing.assert_array_equal(pickle.loads(pickled).predict(FRAME), expected)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([-3, 7], np.int8),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([0.0, 1.0], np.float32),
        np.array(["größer", "x"]),
        np.array([b"\xff", b"a"]),
        np.array(["2020-01-01", "2021-01-01"], "M8[ns]"),
        np.array([1, 2], "m8[D]"),
        *(
            np.array(pair, object)
            for pair in [
                ("1", 1),
                (True, 2**70),
                (Decimal("1.50"), 0.1),
                (dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 3, tzinfo=dt.UTC)),
                (dt.time(1, 2), dt.timedelta(3, 4, 5)),
                (b"a", uuid.UUID(int=5)),
                (pd.Interval(0, 1), pd.Interval(1.0, np.inf, "left")),
                (pd.Timestamp("2020-01-01 00:00:00.000000001"), pd.Timedelta(1)),
                (pd.Period("2020-01"), pd.Period("2020Q3")),
            ]
        ),
    ],
    ids=str,
)
def test_labels_come_back_in_their_own_type(model, classes):
    loaded = from_bytes(to_bytes(replace(model, classes=classes))).classes
    assert loaded.dtype == classes.dtype
    assert [(type(label), str(label)) for label in loaded] == [(type(label), str(label)) for label in classes]


def test_labels_that_only_a_pickle_can_hold(model, tmp_path):
    odd = replace(model, classes=np.array([int, float], object))
    with pytest.raises(TypeError, match="cannot hold the label <class 'int'>"):
        save_model(odd, tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert pickle.loads(pickle.dumps(odd)).classes.tolist() == [int, float]


def test_only_what_predictions_need_is_stored(model):
    _, arrays = split_body(unseal(to_bytes(model)))
    keys = {feature.key for feature in model.features if isinstance(feature, Statistic)}
    assert len(arrays["keys"]) == len(keys)
    assert 0 < len(arrays["cell_steps"]) < sum(len(key.cells) for key in keys)
    assert len(arrays["slopes"]) == np.count_nonzero(model.forest.slopes)
    assert len(arrays["values"]) == np.count_nonzero(model.forest.covers)


def test_loading_and_predicting_import_neither_pandas_nor_scikit_learn():
    code = (
        "import sys; from ordboost.model.file import load_model; from ordboost.frames import open_source;"
        "load_model('classifier.ordboost').raw_scores(open_source('rows.parquet'));"
        "sys.exit(', '.join(sys.modules.keys() & {'pandas', 'sklearn'}) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=TESTS / "golden" / "v1", check=True)


def test_every_truncation_and_alteration_is_refused(model):
    data = to_bytes(model)
    for place in [*range(40), *range(40, len(data), 97), *range(len(data) - 33, len(data))]:
        with pytest.raises(ValueError, match=r"cut short|not an ordboost model"):
            from_bytes(data[:place])
        with pytest.raises(ValueError, match=r"damaged|not an ordboost model|format version"):
            from_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
    with pytest.raises(ValueError, match="checksum"):
        from_bytes(data + b"\n")


def with_header(data, offset, layout, value):
    changed = bytearray(data[:-32])
    struct.pack_into(layout, changed, offset, value)
    return bytes(changed) + hashlib.sha256(changed).digest()


def test_a_newer_file_and_an_oversized_one_are_refused(model, tmp_path):
    (tmp_path / "new").write_bytes(with_header(to_bytes(model), 8, "<I", VERSION + 1))
    with pytest.raises(ValueError, match=rf"Cannot load .*new\. .*format version {VERSION + 1}.*newer ordboost"):
        load_model(tmp_path / "new")
    with pytest.raises(ValueError, match=r"1,024\.0 GiB unpacked, and the limit is 4\.0 GiB"):
        from_bytes(with_header(to_bytes(model), 20, "<Q", 2**40))


def test_a_pickle_under_a_models_name_is_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model.ordboost").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(ValueError, match="not an ordboost model file"):
        ordboost.load(tmp_path / "model.ordboost")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "place", "value", "fault"),
    [
        ("splits", (0, 0), 10_000, "feature that does not exist"),
        ("splits", (0, 0), -1, "feature that does not exist"),
        ("splits", (0, 2), 256, "bins are out of range"),
        ("trees", (0, 0), 17, "depth is out of range"),
        ("trees", (0, 0), 8, "leaves do not match"),
        ("trees", (0, 1), 5, "stages are out of order"),
        ("features", (0, 0), 5, "unknown kind"),
        ("features", (0, 0), LEVEL, "reads a number field as code"),
        ("features", (0, 1), -1, "a number that it does not have"),
        ("numbers", (0, 1), 999, "field that the schema does not have"),
        ("numbers", (0, 3), 10**9, "borders run out"),
        ("borders", 0, np.nan, "borders are out of order"),
        ("parts", (0, 1), 0, "reads a number field as code"),
        ("cell_steps", 0, -1, "cell out of range"),
        ("cell_steps", 0, 2**40, "cell out of range"),
        ("cell_steps", 1, 0, "repeated or out of order"),
        ("values", 0, np.inf, "not finite"),
        ("covers", 0, -1, "negative"),
        ("level_lengths", 0, 2**31, "do not add up"),
    ],
)
def test_bad_indices_under_a_valid_checksum_are_refused(model, name, place, value, fault):
    document, arrays = split_body(unseal(to_bytes(model)))
    arrays[name][place] = value
    with pytest.raises(ValueError, match=fault):
        from_bytes(seal(join_body(document, arrays)))


def test_a_few_bytes_cannot_claim_a_huge_forest(model):
    document, arrays = split_body(unseal(to_bytes(model)))
    arrays |= {"trees": np.full((10, 4), 16), "filled": np.zeros(10 << 13), "bias": np.zeros(2000)}
    with pytest.raises(ValueError, match="unpacked, and the limit"):
        from_bytes(seal(join_body(document, arrays)))


def test_a_model_that_could_not_be_read_back_is_not_written(model, tmp_path):
    with pytest.raises(ValueError, match="bias is not finite"):
        save_model(replace(model, bias=np.array([np.nan])), tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_mutated_files_neither_crash_nor_hang():
    done = subprocess.run([sys.executable, TESTS / "mutate_models.py", "300"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "refused when loaded" in done.stdout and "predicted" in done.stdout
