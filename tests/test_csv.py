"""The structure of CSV files: every record is read once, in its place, with its cells as they were written."""

import csv
import io
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

from ordboost.frames import open_source, quoting, read_numbers

BODY = "".join(f"{n},{n}.5,k\n" for n in range(20))


@pytest.fixture(params=[1, 40, 2**20], autouse=True)
def block_characters(request, monkeypatch):
    monkeypatch.setattr(quoting, "BLOCK_CHARACTERS", request.param)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="t.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def records(data):
    source = open_source(data)
    return [list(row.values()) for batch in source.batches(7) for row in batch.to_arrow().to_pylist()]


@pytest.mark.parametrize(
    "dialect",
    [
        {},
        {"quoting": csv.QUOTE_ALL, "lineterminator": "\n"},
        {"escapechar": "\\", "doublequote": False},
        {"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL},
    ],
    ids=["standard", "all quoted", "backslashes", "backslashes in quotes"],
)
@pytest.mark.parametrize("delimiter", ",\t")
def test_any_cell_comes_back_as_it_was_written(saved, dialect, delimiter):
    random, text = np.random.default_rng(0), io.StringIO()
    pieces = ["a", "é", " ", '"', "\\", delimiter, "\n", "\r\n"]
    rows = [[str(n), *("".join(random.choice(pieces, random.integers(1, 6))) for _ in "xy")] for n in range(300)]
    csv.writer(text, delimiter=delimiter, **dialect).writerows([["n", "x", "y"], *rows])
    assert records(saved(text.getvalue(), "t.tsv" if delimiter == "\t" else "t.csv")) == rows


@pytest.mark.parametrize(
    ("lines", "cells"),
    [
        ([r'"say \"hi\""', r"C:\temp", r"\N"], ['say "hi"', r"C:\temp", r"\N"]),
        ([r'"5\""', "b"], ['5"', "b"]),
        ([r'"a\", b"', "c"], ['a", b', "c"]),
        ([r'"C:\temp\"', r'"\\server\"'], ["C:\\temp\\", "\\\\server\\"]),
        (['5" disk', '"two\nlines"', '"Hello" she said'], ['5" disk', "two\nlines", "Hello she said"]),
    ],
)
def test_backslashes_and_stray_quotes(saved, lines, cells):
    text = "note,n\n" + "".join(f"{line},1\n" for line in lines)
    assert [row[0] for row in records(saved(text))] == cells


def test_the_first_escaped_quote_may_come_late(saved):
    assert records(saved("a,b,c\n" + BODY * 55 + '1,2,"x\\"y"\n'))[-1] == ["1", "2", 'x"y']


def test_a_quote_may_not_swallow_records(saved):
    with pytest.raises(ValueError, match=r"Line 22 of .* quote"):
        records(saved("a,b,c\n" + BODY + '1,2,"open\n' + BODY + '1,2,"shut"\n' + BODY))


@pytest.mark.parametrize("place", [0, 1050])
@pytest.mark.parametrize("cell", ["a" * 140_000, 'some; words, "and"\n' * 8000, "b" * 3_000_000], ids=len)
def test_long_cells(saved, place, cell):
    table = pd.DataFrame({"note": ["x"] * 1100, "n": range(1100)})
    table.loc[place, "note"] = cell
    assert [row[0] for row in records(saved(table.to_csv(index=False)))] == table["note"].tolist()


def test_empty_records_keep_their_place_except_at_the_end_and_in_a_fit(saved):
    path, gap = saved("a,b\n,\n1,x\n\n" + ",\n" * 30 + "2,y\n" + ",\n" * 30 + "\n"), [None, None]
    with pytest.warns(UserWarning, match="31 empty record.* keeps its place") as notices:
        assert records(path) == [gap, ["1", "x"], *[gap] * 30, ["2", "y"]]
    assert len(notices) == 1
    with warnings.catch_warnings(action="error"):
        assert records(open_source(path).without_empty_records()) == [["1", "x"], ["2", "y"]]
        assert open_source(path.parent).without_empty_records().n_rows == 2
        assert records(saved("a,b\r\r\n1,x\r\r\n2,y\r\r\n,\r\r\n")) == [["1", "x"], ["2", "y"]]


def test_gaps_in_a_single_column(saved, tmp_path):
    pyarrow.csv.write_csv(pa.table({"x": [None, 1.5, None, 2.5]}), tmp_path / "blank.csv")
    with pytest.warns(UserWarning, match="2 empty record"):
        assert records(tmp_path / "blank.csv") == [[None], ["1.5"], [None], ["2.5"]]
    assert records(saved(pd.DataFrame({"x": [None, 1.5, None]}).to_csv(index=False))) == [[None], ["1.5"], [None]]


def tables():
    random = np.random.default_rng(0)
    levels = {name: random.choice([f"{name}_low", f"{name}_high", "other"], 60) for name in ("p", "q", "r")}
    return {
        "floats": pd.DataFrame(random.normal(size=(60, 3))),
        "one column": pd.DataFrame(random.lognormal(size=60)),
        "one row": pd.DataFrame([[0.5, -1.25]]),
        "integers": pd.DataFrame(random.integers(100, size=(60, 4))),
        "levels": pd.DataFrame(levels),
        "mixed": pd.DataFrame({"age": random.integers(18, 90, 60), "job": levels["p"], "gap": [None, 1.5] * 30}),
        "dates and codes": pd.DataFrame({"d": pd.date_range("2024", periods=60), "u": [f"u{n}" for n in range(60)]}),
    }


@pytest.mark.parametrize("name", tables())
def test_a_file_without_a_header_is_refused_for_that(saved, name):
    table = tables()[name]
    with pytest.raises(ValueError, match=r"Line 1 of .* has no header"):
        open_source(saved(table.to_csv(index=False, header=False)))
    assert open_source(saved(table.add_prefix("column ").to_csv(index=False))).n_rows == len(table)


@pytest.mark.parametrize(
    "table",
    [
        tables()["floats"],
        tables()["one column"],
        tables()["floats"].set_axis([400.5, 401.25, 405.0], axis=1),
        tables()["integers"].set_axis(["id", 10, 25, 50], axis=1),
        (tables()["integers"] * 50).set_axis([2010, 2015, 2021, 2022], axis=1),
        pd.DataFrame({"text": [f"{a} {b}" for a in "abcdefgh" for b in "xyz"], "spam": ["spam", "ham"] * 12}),
    ],
)
def test_a_header_may_hold_numbers_or_a_level(saved, table):
    with warnings.catch_warnings(action="error"):
        assert open_source(saved(table.to_csv(index=False))).names == list(map(str, table.columns))


def test_a_header_that_counts_above_small_integers_is_taken_with_a_notice(saved):
    with pytest.warns(UserWarning, match="taken for the header"):
        assert open_source(saved(tables()["integers"].to_csv(index=False))).n_rows == 60


@pytest.mark.parametrize("place", [0, 1100])
@pytest.mark.parametrize(
    "usual, telling, expected",
    [
        ("9.971;1;1", "9.971;2,5;1", 9971),
        ("9.971\t1\t1", "9.971\t2,5\t1", 9971),
        ('"9,971",1,1', '"9,971",2.5,1', 9971),
        ("9.971;2,5;1", "9.971;2,5;0.25", 9.971),  # both marks, so the file proves neither
    ],
)
def test_a_row_anywhere_has_a_say_in_the_decimal_mark(saved, usual, telling, expected, place):
    rows = [usual] * place + [telling] + [usual] * (1100 - place)
    header = next(mark for mark in ";\t," if mark in usual).join("abc")
    path = saved("\n".join([header, *rows]))
    assert set(read_numbers(open_source(path).column("a"), "a")) == {expected}
    if "\t" not in usual:  # there the first rows give streaming no cause to look ahead
        assert set(read_numbers(next(open_source(path).batches(5)).column("a"), "a")) == {expected}


def test_an_empty_record_at_the_end_of_a_part_keeps_its_place(saved):
    saved("a,b\nx,1\n,\n", "parts/0.csv")
    folder = saved("a,b\ny,2\n,\n", "parts/1.csv").parent
    with pytest.warns(UserWarning, match="0.csv has 1 empty record"):
        assert records(folder) == [["x", "1"], [None, None], ["y", "2"]]
    assert open_source(folder).without_empty_records().n_rows == 2


def test_a_folder_of_parts(saved):
    saved("b;a\n1.500;y\n", "parts/part-10")
    saved("a;b\nx;2,5\n", "parts/part-9.csv")
    saved("a;b\n", "parts/part-8.csv")
    saved("", "parts/part-7.csv")
    folder = saved("{}", "parts/_SUCCESS").parent
    assert records(folder) == [["x", "2,5"], ["y", "1.500"]]
    assert open_source(folder).column("b").decimal == ","
    saved("a;b\nz;0.25\n", "parts/part-11.csv")
    with pytest.raises(ValueError, match=r"part-9\.csv has decimal commas, and .*part-11\.csv decimal points"):
        open_source(folder).column("b")
    saved("u;v\nw;x\n", "parts/part-11.csv")
    with pytest.raises(ValueError, match="needs the same header"):
        open_source(folder)


def test_arrow_is_handed_nothing_that_its_threads_need_the_interpreter_to_release(tmp_path, monkeypatch):
    """One such object, let go of while the program ends, aborts the process."""
    calls, read_csv = [], pyarrow.csv.read_csv

    def spy(stream, reading, parsing, converting):
        calls.append((type(stream), reading.encoding, parsing.invalid_row_handler))
        return read_csv(stream, reading, parsing, converting)

    monkeypatch.setattr(pyarrow.csv, "read_csv", spy)
    (tmp_path / "t.csv").write_text("a,b\né,1\n \nè,2\n", "cp1252")
    assert records(open_source(tmp_path / "t.csv", encoding="cp1252")) == [["é", "1"], ["è", "2"]]
    assert set(calls) == {(pa.BufferReader, "utf8", None)}
