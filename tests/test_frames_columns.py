"""How columns are detected, and that replaying a schema depends on values alone."""

import datetime as dt
import json
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from ordboost.frames import Schema, Words, check_column_types, detect_column, open_source

NAN = np.nan


def frame(cells):
    return pd.DataFrame({"c": pd.Series(cells, dtype=object) if isinstance(cells, list) else cells})


def by_part(schema, values):
    return {field.part: value for field, value in zip(schema.fields, values, strict=True)}


def fit(cells, kind=None):
    detected = detect_column("c", open_source(frame(cells)), 0, kind)
    schema = Schema.of([detected])
    return schema, by_part(schema, detected[2])


def replay(schema, cells):
    return by_part(schema, schema.read(open_source(frame(cells))).values())


def rows(values):
    if isinstance(values, Words):
        return [sorted(ids.tolist()) for ids in np.split(values.ids, values.starts[1:-1])]
    return values.tolist()


def assert_same(got, wanted):
    np.testing.assert_equal({k: rows(v) for k, v in got.items()}, {k: rows(v) for k, v in wanted.items()})


DAYS = pd.date_range("2020-01-01", periods=300, freq="67h")
JOBS = [f"{rank} Officer {n}" for rank in ("Police", "Fire", "Chief") for n in range(8)]
COLUMNS = {
    "floats": ([0.5, None, np.inf, -2.25], "numeric", ["value"]),
    "unique integers": (list(range(20)), "numeric", ["value"]),
    "repeated integers": ([5, 7, 900_000_000_000, None] * 3, "numeric", ["value", "level"]),
    "hashes": ([2**64 - 1, 2**64 - 2, 2**63 + 5] * 3, "numeric", ["value", "level"]),
    "numbers as text": (["1.5", " ", "2", "N/A", "-3e2"], "numeric", ["value"]),
    "decimals": ([Decimal("1.50"), None, Decimal("3")], "numeric", ["value"]),
    "booleans": ([True, False, None], "boolean", ["value"]),
    "booleans as text": (["TRUE", "false", ""], "boolean", ["value"]),
    "strings": (["b", "a", None, "NA"], "categorical", ["level"]),
    "flag": (["Y", None, None], "categorical", ["level"]),
    "leading zeros": (["007", "120", "7"], "categorical", ["level"]),
    "versions": (["1.2.10", "1.3.11", "2.1.12"], "categorical", ["level"]),
    "category of numbers": (pd.Categorical([0.25, 1.0, None, 3.0]), "categorical", ["level"]),
    "intervals": (pd.cut([1, 5, 9], 2), "categorical", ["level"]),
    "sizes": ([36, 38, 38.5, "S"] * 3, "mixed", ["value", "level"]),
    "prices": ([*np.linspace(0.1, 9, 30).tolist(), "call us"], "mixed", ["value", "label"]),
    "job titles": (JOBS * 3, "categorical", ["level", "words"]),
    "sentences": ([*JOBS, None], "text", ["present", "words"]),
    "identifiers": ([f"customer k{n}" for n in range(30)], "identifier", []),
    "constant": (["x"] * 3, "constant", []),
    "empty": ([None] * 3, "constant", []),
    "instants": (DAYS.tz_localize("UTC"), "datetime", ["trend", "month", "day_of_year", "day", "weekday", "hour"]),
    "a week of dates": ([dt.date(2020, 1, d) for d in range(1, 8)], "datetime", ["trend"]),
    "date strings": ([f"1/{d}/2020" for d in range(1, 20)], "datetime", ["trend", "weekday"]),
    "dates and words": ([*DAYS[:9].strftime("%Y-%m-%d"), "never"], "datetime", ["trend", "weekday", "label"]),
    "periods": (pd.period_range("2020-01", periods=2, freq="M"), "datetime", ["trend", "weekday"]),
    "durations": (pd.to_timedelta([1.5, None, -90_000], unit="s"), "duration", ["value"]),
    "times of day": ([dt.time(1, 2), dt.time(23, 0, 5)], "duration", ["value"]),
}


@pytest.mark.parametrize(("cells", "kind", "parts"), COLUMNS.values(), ids=COLUMNS)
def test_detection_and_every_way_of_replaying_it(cells, kind, parts):
    schema, fitted = fit(cells)
    assert (schema.columns[0].kind, list(fitted)) == (kind, parts)
    state, arrays = schema.to_state()
    assert Schema.from_state(json.loads(json.dumps(state)), arrays) == schema
    assert_same(replay(schema, cells), fitted)
    listed = frame(cells)["c"].tolist()
    if isinstance(listed[0], pd.Period):
        return
    assert_same(replay(schema, [None if pd.isna(cell) else str(cell) for cell in listed]), fitted)
    assert_same(replay(schema, pd.Categorical(listed)), fitted)
    assert all(rows(values) in ([], [[]]) for values in replay(schema, []).values())
    expected = [rows(values) for values in fitted.values()]
    for row, cell in enumerate(listed[:40]):
        wanted = [values[row] for values in expected]
        np.testing.assert_equal([rows(values)[0] for values in replay(schema, [cell]).values()], wanted)
        np.testing.assert_equal(schema.read_record({"c": cell}, range(len(parts))), wanted)
    assert pickle.loads(pickle.dumps(schema)) == schema


ODD_CELLS = [
    *(None, NAN, pd.NA, pd.NaT, "", " ", "n/a", "NA", "new", " a ", "POLICE  officer É", "a\u00a0", True, "True"),
    *(5, 5.0, "5", "5.0", "05", "+5", 7.5, "7.50", -0.0, np.float32(0.25), np.int16(7), 2**63 + 5, 1e300, np.inf),
    *("1,5", "$5", Decimal("7.0"), "2020-02-30", "2020-03-01", "2020-03-01T10:11:12.5+02:00", "13/1/2020", "1/2/2020"),
    *(
        dt.date(1960, 2, 29),
        pd.Timestamp("2020-05-05 01:02:03.5", tz="Asia/Tokyo"),
        np.datetime64("2021-01-01"),
        "1:30",
    ),
]


def outcome(action):
    try:
        return action()
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("case", [name for name, (_, _, parts) in COLUMNS.items() if parts])
def test_a_record_is_read_like_a_batch(case):
    schema, _ = fit(COLUMNS[case][0])
    backwards = range(len(schema.fields))[::-1]
    for cell in ODD_CELLS:
        batch = outcome(lambda cell=cell: [rows(values)[0] for values in replay(schema, [cell]).values()][::-1])
        record = outcome(lambda cell=cell: schema.read_record({"c": cell}, backwards))
        assert repr(record).replace("-0.0", "0.0") == repr(batch).replace("-0.0", "0.0"), cell


def test_codes_ignore_dtype_and_order():
    schema, fitted = fit(pd.Categorical([30, 4, 30, None], categories=[30, 99, 4]))
    assert schema.fields[0].levels.to_pylist() == ["30", "4"]
    assert rows(fitted["level"]) == [1, 2, 1, 0]
    for cells in (["30.0", " 4", "99", ""], np.array([30, 4, 4.5, NAN]), pd.array([30, 4, -1, None], "Int8")):
        assert rows(replay(schema, cells)["level"]) == [1, 2, 3, 0]


@pytest.mark.parametrize("n_rows", [3, 3000])
def test_many_sparse_levels_are_found_in_small_and_large_batches(n_rows):
    keys = np.arange(2000) * 10**7
    for spell in (np.asarray, lambda values: [f"k{value}" for value in values]):
        schema, fitted = fit(spell(np.tile(keys, 2)))
        codes = replay(schema, spell(np.append(np.tile(keys, 2)[:n_rows], 5)))["level"]
        assert rows(codes) == [*fitted["level"][:n_rows], 2001]


def test_large_integers_keep_their_resolution():
    stamps = 1_700_000_000_000_000_000 + np.arange(5)
    schema, fitted = fit(stamps)
    assert rows(np.diff(fitted["value"].astype(np.float32))) == [1, 1, 1, 1]
    assert_same(replay(schema, list(map(str, stamps))), fitted)
    assert replay(schema, np.array([-(2**63)]))["value"][0] == float(-(2**63) - schema.columns[0].origin)


def test_float_columns_are_not_copied():
    table = np.random.default_rng(0).random((50, 3), np.float32)
    for data in (table, pd.DataFrame(table, copy=False)):
        source = open_source(data)
        assert np.shares_memory(detect_column(source.names[1], source, 0)[2][0], table)


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["1.234,5", "7,25", "1.000"], [1234.5, 7.25, 1000]),
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["$1,200.50", "($3.00)", "-\u20ac4", "12.5%"], [1200.5, -3, -4, 0.125]),
        (["1.234,5-", "7,25", "3-"], [-1234.5, 7.25, -3]),
        (["1\u00a0234,5", "\u22122", "\uff13"], [1234.5, -2, 3]),
    ],
)
def test_numbers_as_people_write_them(cells, wanted):
    schema, fitted = fit(cells)
    assert rows(fitted["value"]) == wanted
    assert [schema.read_record({"c": cell}, [0])[0] for cell in cells] == wanted
    assert rows(replay(schema, cells * 200)["value"]) == wanted * 200


def test_a_doubtful_separator_must_be_declared():
    with pytest.raises(ValueError, match=r"'c' holds '1,234'.*numeric:decimal-comma"):
        fit(["1,234", "999"])
    assert rows(fit(["1,234", "999"], "numeric:decimal-comma")[1]["value"]) == [1.234, 999]
    assert rows(fit(["1,234", "999"], "numeric:decimal-point")[1]["value"]) == [1234, 999]


def test_calendar_parts_agree_with_pandas():
    when = pd.Series(pd.to_datetime(np.random.default_rng(0).integers(-(10**8), 10**8, 4000), unit="s"))
    schema, fitted = fit(when)
    for part in ("month", "day_of_year", "day", "weekday"):
        assert_array_equal(fitted[part], getattr(when.dt, part.replace("weekday", "day_of_week")))
    assert_array_equal(np.floor(fitted["hour"]), when.dt.hour)
    utc = when.dt.tz_localize("UTC")
    for served in (when.dt.as_unit("ns"), utc.dt.tz_convert("Asia/Tokyo"), utc.dt.tz_convert("EST").astype(str)):
        assert_same(replay(schema, served), fitted)


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%a, %d %b %Y %H:%M GMT",
        "%B %d, %Y %H:%M",
    ],
)
def test_date_formats(form):
    assert_same(fit(list(DAYS.strftime(form)))[1], fit(DAYS)[1])


def test_dates_are_never_guessed():
    doubtful = ["01/02/2020", "03/02/2020"]
    with pytest.raises(ValueError, match=r"'c' holds '01/02/2020'.*day-first or month-first.*datetime:day-first"):
        fit(doubtful)
    schema, fitted = fit(doubtful, "datetime:day-first")
    assert np.ptp(fitted["trend"]) == 2 * 86400
    with pytest.raises(ValueError, match=r"day-first dates.*'02/13/2020'"):
        replay(schema, ["02/13/2020"])
    with pytest.raises(ValueError, match="day-first or month-first"):
        replay(fit(DAYS)[0], doubtful)
    with pytest.raises(ValueError, match="'c' holds"):
        fit(["13/01/2020", "01/13/2020"])
    with pytest.raises(ValueError, match="time zone"):
        replay(fit(DAYS.tz_localize("Asia/Tokyo"))[0], DAYS)


def test_terms_must_repeat_and_count_once_in_a_row():
    schema, fitted = fit(["Red red CAR", "red bus", "blue,  car", "\u00c9t\u00e9 x", "\u00e9t\u00e9 x", None], "text")
    assert schema.fields[-1].levels.to_pylist() == [
        "car",
        "e\u0301te*",
        "e\u0301te\u0301",
        "e\u0301te\u0301 x",
        "red",
        "x",
    ]
    assert rows(fitted["words"]) == [[0, 4], [4], [0], [1, 2, 3, 5], [1, 2, 3, 5], []]
    assert rows(replay(schema, ["new CAR"])["words"]) == [[0]]


def test_declared_kinds_override_detection():
    assert list(fit([1, 2, 3] * 4, "numeric")[1]) == ["value"]
    assert list(fit(list(range(20)), "categorical")[1]) == ["level"]
    assert rows(fit(["007", "12"], "numeric")[1]["value"]) == [7, 12]
    assert np.ptp(fit([20200131, 20200201], "datetime")[1]["trend"]) == 86400
    assert fit([[1], [2]], "ignore")[1] == {}
    with pytest.raises(ValueError, match="Did you mean 'price'"):
        check_column_types({"prise": "numeric"}, ["price"])
    with pytest.raises(ValueError, match="The kinds are numeric"):
        check_column_types({"price": "money"}, ["price"])


def test_bad_cells_are_named():
    with pytest.raises(ValueError, match=r"'c' must hold numbers.*'call us'"):
        fit([1.5, 2.5])[0].read(open_source(frame([1.5, "call us"])), fields=[])
    with pytest.raises(ValueError, match=r"'c' must hold dates.*'1\.5'"):
        replay(fit(DAYS)[0], [1.5])
    for nested in ([1.5, {"k": 1}], [[1], 2], pd.arrays.ArrowExtensionArray(pa.array([None, [[1]]]))):
        with pytest.raises(TypeError, match=r"'c' holds the nested cell.*argument must be .* string.* number"):
            fit(nested)
    with pytest.raises(ValueError, match="Complex data not supported"):
        fit(np.array([1j, 2]))


def test_mixed_python_dates_lose_nothing():
    assert np.ptp(fit([dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 6)])[1]["trend"]) == 6 * 3600


def test_levels_can_be_dropped_and_merged():
    schema, _ = fit(["b", "d"])
    merged = schema.with_levels({0: [schema.fields[0].levels, pa.array(["d", "a"])]})
    assert rows(replay(merged, ["a", "b", "d", "z"])["level"]) == [1, 2, 3, 4]
    state, arrays = schema.without_levels([0]).to_state()
    assert arrays["level_text"].size == 0
    assert Schema.from_state(state, arrays).read(open_source(frame(["b"])), fields=[]) == {}


@pytest.mark.parametrize(
    "damage",
    [
        lambda state, arrays: state.pop("named"),
        lambda state, arrays: state["columns"][0].update(kind="numeric", origin=10**400),
        lambda state, arrays: state["columns"][0].update(style="sideways"),
        lambda state, arrays: state["fields"][0].update(column=1),
        lambda state, arrays: state["fields"][0].update(column="0"),
        lambda state, arrays: state["fields"][0].update(part="weekday"),
        lambda state, arrays: state["fields"][0].update(n_levels=3),
        lambda state, arrays: state["fields"][0].update(n_levels=1),
        lambda state, arrays: arrays.pop("level_text"),
        lambda state, arrays: arrays.update(level_lengths=np.array([1, 99], np.uint32)),
        lambda state, arrays: arrays.update(level_text=np.array([97, 255], np.uint8)),
        lambda state, arrays: arrays.update(level_text=np.array([97, 97], np.uint8)),
    ],
)
def test_a_damaged_state_is_refused(damage):
    state, arrays = fit(["a", "b"])[0].to_state()
    damage(state, arrays)
    with pytest.raises(ValueError, match="damaged"):
        Schema.from_state(state, arrays)
