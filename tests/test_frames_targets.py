"""Labels, numeric targets, weights, time order and groups."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ordboost.frames import open_source, read_groups, read_labels, read_numbers, read_order, read_weights


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (np.array([9, -1, 9], np.int8), "i"),
        ([True, False, True], "b"),
        (np.array([2.0, 1.0, 2.0]), "f"),
        (np.array(["b", "a", "b"]), "U"),
        (["1", "0", "1"], "O"),
        (pd.Series(["b", "a", "b"]), "O"),
        (pd.Series([7, 3, 7], dtype="Int64"), "i"),
        (pd.Categorical([7, 3, 7], categories=[7, 5, 3]), "i"),
        ([dt.date(2021, 1, 1), dt.date(2020, 1, 1), dt.date(2021, 1, 1)], "O"),
    ],
)
def test_labels_keep_their_type(labels, kind):
    classes, codes = read_labels(labels, "y")
    assert classes.dtype.kind == kind
    assert codes.tolist() == [1, 0, 1]
    assert classes[codes].tolist() == list(labels)


@pytest.mark.parametrize(
    ("cells", "classes"),
    [("1 0", [0, 1]), ("TRUE false", [False, True]), ("1.0 0.0", [0.0, 1.0]), ("01 1", ["01", "1"])],
)
def test_csv_labels_are_typed(cells, classes, tmp_path):
    (tmp_path / "t.csv").write_text("\n".join(["y", *cells.split()]))
    assert repr(read_labels(open_source(tmp_path / "t.csv").column("y"), "y")[0].tolist()) == repr(classes)


@pytest.mark.parametrize("read", [read_labels, read_numbers, read_order, read_groups])
@pytest.mark.parametrize("values", [np.array([1, np.nan]), ["1", None], pa.array([1, None]), ["1", " "]])
def test_a_missing_value_is_located(read, values):
    with pytest.raises(ValueError, match=r"'outcome' is missing.*first in row 1"):
        read(values, "outcome")


def test_numeric_targets():
    assert read_numbers(pd.DataFrame({"y": ["1,5", "2"]}), "y").tolist() == [1.5, 2]
    for values, message in (([1, np.inf], "infinity"), ([1, "high"], "'high'"), (np.ones((3, 2)), "1d array")):
        with pytest.raises(ValueError, match=message):
            read_numbers(values, "y")


def test_weights():
    assert read_weights([0, 2], "w", 2).tolist() == [0, 2]
    for values, message in (([1, -3], "-3.0 in row 1"), ([0, 0], "zero in every row"), ([1], "1 values.*2 rows")):
        with pytest.raises(ValueError, match=f"'w'.*{message}"):
            read_weights(values, "w", 2)


@pytest.mark.parametrize(
    "values",
    [
        ["13/01/2020", "02/01/2020", "01/02/2020", "13/01/2020"],
        ["10", "9", "11.5", "10"],
        np.array([2, 1, 3, 2], "M8[ns]"),
        np.array([2, 1, 3, 2]) + 2**60,
    ],
)
def test_order(values):
    assert read_order(values, "t").tolist() == [1, 0, 2, 1]


def test_groups_do_not_depend_on_dtype():
    for values in (np.array([7, 10, 7]), ["7", "10.0", 7], pd.Categorical([7.0, 10.0, 7.0])):
        assert read_groups(values, "g").tolist() == [1, 0, 1]
