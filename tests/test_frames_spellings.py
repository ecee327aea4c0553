"""What a cell means is the same in a batch, in a record and in ONNX, however it is spelt."""

import datetime as dt
import json
import subprocess
import sys
import unicodedata
from decimal import Decimal
from unittest.mock import patch
from zoneinfo import ZoneInfo

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_equal
from test_frames_columns import assert_same, fit, frame, replay, rows

from ordboost.frames import Schema, detect_column, open_source, read_groups, read_labels, read_numbers, read_order
from ordboost.frames.levels import Respellings
from ordboost.frames.zones import offsets_of
from ordboost.model.onnx.columns import Inputs, read_fields
from ordboost.model.onnx.graph import OPSETS, Graph

NAN = np.nan


def read(schema, cells):
    """Each part's values, having checked that records give what the batch gives, and what a long batch would."""
    parts = {part: rows(values) for part, values in replay(schema, cells).items()}
    with patch("ordboost.frames.fields._FEW_NAMES", -1), patch("ordboost.frames.words._FEW_BYTES", -1):
        assert_equal({part: rows(values) for part, values in replay(schema, cells).items()}, parts)
    records = [schema.read_record({"c": cell}, range(len(parts))) for cell in frame(cells)["c"].tolist()]
    assert_equal([list(own) for own in zip(*records, strict=True)], list(parts.values()))
    return parts


def read_by_onnx(schema, cells):
    graph = Graph.avoiding(set())
    for index, tensor in read_fields(Inputs(graph), schema, range(len(schema.fields))).items():
        form = schema.fields[index].form
        shape = ["n", "words"] if form == "words" else ["n"]
        graph.output(schema.fields[index].part, tensor, np.float64 if form == "number" else np.int64, shape)
    opsets = [onnx.helper.make_opsetid(*pair) for pair in OPSETS.items()]
    exported = onnx.helper.make_model_gen_version(graph.finish("fields"), opset_imports=opsets)
    given = np.array(cells, object) if isinstance(cells, list) else cells.as_unit("us").asi8
    outputs = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"c": given})
    return {
        field.part: [row[row < field.n_levels].tolist() for row in own[:-1]] if own.ndim == 2 else own[:-1].tolist()
        for field, own in zip(schema.fields, outputs, strict=True)
    }


def read_everywhere(schema, cells):
    parts = read(schema, cells)
    assert_equal(read_by_onnx(schema, cells), parts)
    return parts


def levels_of(schema, codes):
    field = next(field for field in schema.fields if field.form == "code")
    return [[None, *field.levels.to_pylist(), "unseen"][code] for code in codes]


def csv_source(tmp_path, text):
    path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
    path.write_text(text, "utf-8")
    return open_source(path)


def fit_csv(tmp_path, text, kind=None):
    return Schema.of([detect_column("c", csv_source(tmp_path, text), 0, kind)])


def nfd(text):
    return unicodedata.normalize("NFD", text)


# Time zones

HOURS = pd.date_range("2022-12-01", "2024-04-01", freq="611min", tz="UTC")
ZONES = ["America/New_York", "Europe/London", "Australia/Lord_Howe", "Asia/Kathmandu", "-03:30"]


@pytest.mark.parametrize("zone", ZONES)
def test_calendar_parts_are_those_of_the_fitted_zone(zone):
    schema, fitted = fit(HOURS.tz_convert(zone))
    around_a_change = pd.date_range("2024-03-10 06:59:59", periods=3, freq="s", tz="UTC")
    served = pd.date_range("1955", "2095", periods=300, tz="UTC").floor("s").append(around_a_change)
    parts, local = read_everywhere(schema, served.tz_convert("Asia/Tokyo")), served.tz_convert(zone)
    for part in ("month", "day_of_year", "day", "weekday"):
        assert parts[part] == getattr(local, part.replace("weekday", "day_of_week")).tolist()
    np.testing.assert_allclose(parts["hour"], local.hour + local.minute / 60 + local.second / 3600, rtol=1e-6)
    assert_same(replay(schema, HOURS.astype(str)), fitted)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    "store",
    [
        lambda times: times.astype(str),
        lambda times: times.strftime("%d %b %Y %H:%M %z"),
        lambda times: [dt.datetime.fromisoformat(str(time)) for time in times],
        lambda times: list(times.to_pydatetime()),
        pd.Categorical,
    ],
)
def test_the_zone_is_found_however_the_times_are_stored(zone, store):
    typed, fitted = fit(HOURS.tz_convert(zone))
    schema, found = fit(store(HOURS.tz_convert(zone)))
    assert_same(found, fitted)
    later = HOURS + pd.Timedelta(days=2000)
    assert_same(replay(schema, later), replay(typed, later))


def test_offsets_of_many_places_are_read_in_utc():
    cells = [str(time.tz_convert(ZONES[row % 3])) for row, time in enumerate(HOURS)]
    schema, fitted = fit(cells)
    assert "no one zone" in schema.columns[0].reason
    assert_same(fitted, fit(HOURS)[1])


def test_a_week_of_summer_time_is_not_missed():
    noon = dt.datetime(2000, 10, 11, 12, tzinfo=ZoneInfo("America/Recife"))
    assert offsets_of("America/Recife").at(int(noon.timestamp())) == noon.utcoffset().total_seconds() == -7200


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../../etc/passwd", "America", "+99:00"])
def test_an_unknown_zone_is_refused_on_loading(zone):
    state, arrays = fit(HOURS)[0].to_state()
    state["columns"][0]["zone"] = zone
    with pytest.raises(ValueError, match="time zone"):
        Schema.from_state(state, arrays)


# Decimal marks


@pytest.mark.parametrize("kind", [None, "numeric"])
def test_a_decimal_comma_that_another_column_proved_is_remembered(tmp_path, kind):
    schema = fit_csv(tmp_path, "c;kg\n9.971;0,5\n120;1,25\n", kind)
    assert read(schema, ["9.971", "2,5", 9.971, "n/a"])["value"][:3] == [9971, 2.5, 9.971]
    assert rows(schema.read(csv_source(tmp_path, "c;kg\n9.971;1\n"))[0]) == [9971]
    assert rows(schema.read(csv_source(tmp_path, "c,kg\n9.971,0.5\n"))[0]) == [9.971]
    for typed in (pd.Categorical([9.971]), [Decimal("9.971")]):
        assert read(schema, typed)["value"] == [9.971]


def test_a_decimal_point_is_remembered(tmp_path):
    schema = fit_csv(tmp_path, "c;kg\n9.971;0.5\n120;1.25\n")
    assert rows(schema.read(csv_source(tmp_path, "c;kg\n9.971;1\n"))[0]) == [9.971]
    assert read(schema, ["1,200"])["value"] == [1200]


def test_levels_and_mixed_columns_remember_the_mark(tmp_path):
    text = "c;kg\n" + "1,5;0,5\n1.200;0,5\n1;0,5\nfree;0,5\n" * 3
    for schema in (fit_csv(tmp_path, text), fit_csv(tmp_path, text, "categorical")):
        cells = ["1,5", "1.5", "1.200", "1200", "FREE"]
        assert levels_of(schema, read_everywhere(schema, cells)["level"]) == ["1,5", "1,5", "1.200", "1.200", "free"]
        assert levels_of(schema, read(schema, np.array([1.5, 1200]))["level"]) == ["1,5", "1.200"]
    assert read(fit_csv(tmp_path, text), ["1.200", "2,5"])["value"] == [1200, 2.5]
    with pytest.raises(Exception, match="Write it plainly"):
        read_by_onnx(fit_csv(tmp_path, text), ["1.000"])


def test_text_with_a_comma_keeps_its_level_in_a_file_with_decimal_commas(tmp_path):
    schema, _ = fit(["1,2", "1,2,3"], "categorical")
    assert rows(schema.read(csv_source(tmp_path, "c;kg\n1,2;0,5\n"))[0]) == [1]


# Codes


@pytest.mark.parametrize("step", [1, 10**9 + 7])
@pytest.mark.parametrize("spell", [str, int])
def test_numbers_too_long_for_64_bits_are_codes(step, spell):
    codes = [89 * 10**18 + step * number for number in range(12)]
    schema, fitted = fit(list(map(spell, codes * 2)))
    assert schema.columns[0].kind == "categorical"
    assert rows(fitted["level"])[:12] == read_everywhere(schema, list(map(str, codes)))["level"] == list(range(1, 13))


def test_huge_amounts_stay_numbers():
    assert rows(fit([str(3**power) for power in range(40, 60)])[1]["value"]) == [float(3**n) for n in range(40, 60)]


def test_spellings_that_training_holds_stay_apart():
    schema, _ = fit(["3.1", "3.10", "250", "250.0", "2.50", "7.0", "True"], "categorical")
    cells = ["3.1", "3.10", "3.100", "250", "250.0", "2.5", "2.500", "7", "TRUE"]
    wanted = ["3.1", "3.10", "unseen", "250", "250.0", "2.50", "2.50", "7.0", "True"]
    assert levels_of(schema, read_everywhere(schema, cells)["level"]) == wanted
    assert levels_of(schema, read(schema, np.array([3.1, 2.5]))["level"]) == ["3.1", "2.50"]
    assert levels_of(schema, read(schema, np.array([250, 7, 8]))["level"]) == ["250", "7.0", "unseen"]
    assert levels_of(schema, read(schema, np.array([True]))["level"]) == ["True"]


def test_numbers_meet_across_types_in_one_column():
    assert fit([1, 1.0, "1", np.float32(1), "x"], "categorical")[0].fields[0].levels.to_pylist() == ["1", "x"]


@pytest.mark.parametrize("repeats", [3, 2000])
def test_undeclared_versions_are_numbers_and_spellings(repeats):
    schema, _ = fit(["3.1", "3.10", "3.9", "4"] * repeats)
    parts = read_everywhere(schema, ["3.1", "3.10", "4.0", "5"])
    assert (schema.columns[0].kind, parts["value"]) == ("numeric", [3.1, 3.1, 4, 5])
    assert levels_of(schema, parts["spelling"]) == ["3.1", "3.10", "4", "unseen"]
    for plain in (["3.10", "3.25", "4.00"], ["1", "1.0", "2.5"]):
        assert list(fit(plain * repeats)[1]) == ["value"]


def test_codes_stay_apart_as_labels_and_groups(tmp_path):
    for codes in (["3.1", "3.10"], [str(10**19 * 5), str(10**19 * 5 + 1)]):
        assert read_labels(csv_source(tmp_path, "\n".join(["y", *codes])).column("y"), "y")[0].tolist() == codes
        assert read_groups(codes, "g").tolist() == [0, 1]


# Levels, headers and labels as people type them

PLACES = ["São Paulo", "New York", "Straße", "İzmir", "Нижний Новгород", "Oslo", "OSLO", "Évry", "ÉVRY", "NA", "O'Hare"]
TYPED = {
    nfd("São Paulo"): "São Paulo",
    "SÃO PAULO": "São Paulo",
    "new\u00a0york": "New York",
    "STRASSE": "Straße",
    "İZMIR": "İzmir",
    "нижний Новгород": "Нижний Новгород",
    "OSLO": "OSLO",
    "oslo": "unseen",
    nfd("Évry"): "Évry",
    "évry": "unseen",
    "na": "NA",
    "O\u2019Hare": "O'Hare",
    "null": None,
    "Sao Paulo": "unseen",
}


@pytest.mark.parametrize("others", [0, 300])
def test_a_level_is_matched_where_only_one_fits(others):
    schema, _ = fit([*PLACES, *(f"New Town {number}" for number in range(others))] * 2)
    parts = read_everywhere(schema, list(TYPED))
    assert levels_of(schema, parts["level"]) == list(TYPED.values())
    assert read(schema, pd.Categorical(list(TYPED))) == parts
    assert levels_of(schema, read(schema, ["\uff2eew\u2009York", "izmir"])["level"]) == ["New York", "İzmir"]


def test_categories_that_no_row_has_are_not_read():
    schema, _ = fit(["a", "b"] * 2)
    cells = pd.Categorical(["B", None, "z", "a"], ["a", "B", "z", *map(str, range(500))])
    with patch.object(Respellings, "find", autospec=True, side_effect=Respellings.find) as find:
        assert replay(schema, cells)["level"].tolist() == [2, 0, 3, 1]
    assert find.call_count == 2


def test_a_matched_level_brings_its_own_words():
    schema, _ = fit([f"Café number {number}" for number in range(30)] * 2 + ["Bar"])
    words_only = schema.without_levels([0])
    wanted = read(schema, ["Café number 7"])["words"]
    assert len(wanted[0]) == 7  # three words, two stems and two pairs
    assert rows(words_only.read(open_source(frame(["CAFÉ\u00a0number 7"])), [1])[1]) == wanted
    assert words_only.read_record({"c": "CAFÉ number 7"}, [1]) == wanted


def test_words_among_numbers_and_dates_are_matched_too():
    for values in (np.linspace(0.1, 9, 30).tolist(), list(HOURS[:30].strftime("%Y-%m-%d %H:%M"))):
        schema, _ = fit([*values, "Not known"])
        assert read(schema, ["NOT KNOWN", "other"])["label"] == [1, 2]


def schema_of(table):
    source = open_source(table)
    return Schema.of([detect_column(name, source, n) for n, name in enumerate(source.names)], source.named)


def test_headers_are_matched_where_only_one_fits(tmp_path):
    schema = schema_of({"Größe": [1.5, 2.5], "id": [1.5, 2.5], "ID": [1.5, 2.5]})
    record = {"ID": 3.0, "extra": 0.0, nfd(" GRÖSSE"): 1.0, "id": 2.0}
    assert schema.read_record(record, range(3)) == [1, 2, 3]
    for source in (open_source([record]), csv_source(tmp_path, "ID,extra,größe,id\n3,0,1,2\n")):
        assert len(needed := schema.needed_columns(source)) == 3
        assert [rows(values) for values in schema.read(next(source.batches(5, needed))).values()] == [[1], [2], [3]]
    for names, absent in ((["Größe", "id"], "ID"), (["Größe", "Id"], "id"), (["größe", "GRÖSSE", "id", "ID"], "Größe")):
        with pytest.raises(ValueError, match=f"lacks the columns? '{absent}'"):
            schema.read(open_source({name: [1.0] for name in names}))


def test_a_model_of_an_array_takes_columns_by_position_whatever_their_case():
    schema = schema_of(np.array([[0, 1.5], [0, 2.5]]))
    assert rows(schema.read(open_source({"X1": [0.0], "X2": [7.0]}))[0]) == [7]


def test_labels_that_differ_in_white_space_are_one_class(tmp_path):
    cells = ["yes", "yes ", " no", "yes\u00a0"]
    in_csv = csv_source(tmp_path, "\n".join(["y", *cells])).column("y")
    for labels in (cells, np.array(cells), pd.Series(cells), pd.Categorical(cells), in_csv):
        assert [own.tolist() for own in read_labels(labels, "y")] == [["no", "yes"], [1, 1, 0, 1]]
    assert read_labels([" yes", " no"], "y")[0].tolist() == [" no", " yes"]  # so that predictions equal the labels


# Units and months


@pytest.mark.parametrize("form", ["${}k", "€{}/month", "£{} per week", "{} N·m"])
def test_prices_and_products_have_units(form):
    schema, fitted = fit(list(map(form.format, (12, 7.5, 150, "1,200.5"))))
    assert_equal(rows(fitted["value"]), [12, 7.5, 150, 1200.5])
    assert read(schema, [form.format(88.5), "9"])["value"] == [88.5, 9]


@pytest.mark.parametrize(
    "form", ["{} bhp", "{}kg", "{}g", "{}GB", "{} m²", "{} m2", "{} km/h", "{}°C", "{} sq ft", "{}\u00a0мл", "{} A"]
)
def test_numbers_with_one_unit(form):
    schema, fitted = fit([*map(form.format, (12, 7, 150, 3)), "n/a", "0"])
    assert schema.columns[0].kind == "numeric"
    assert_equal(rows(fitted["value"]), [12, 7, 150, 3, NAN, 0])
    assert read(schema, [form.format(-88.5), form.format(4).upper(), 9, "9"])["value"] == [-88.5, 4, 9, 9]
    with pytest.raises(ValueError, match=r"'c' must hold numbers in .*'5 miles'"):
        replay(schema, ["5 miles"])


def test_units_go_with_separators_plurals_and_words():
    assert rows(fit(["1.200,5 kg", "7,25 kg", "3 KG"])[1]["value"]) == [1200.5, 7.25, 3]
    assert rows(fit(["12A", "3A"], "numeric")[1]["value"]) == [12, 3]
    with pytest.raises(ValueError, match="must hold numbers, but it has the value '12O'"):
        fit(["110", "130", "12O"], "numeric")
    assert read_numbers(["1 star", "2 stars", "5 stars"], "y").tolist() == [1, 2, 5]
    schema, _ = fit(["1 year", *(f"{n} years" for n in range(2, 10)), "10+ years"] * 2)
    parts = read_everywhere(schema, ["1 year", "3", "10+ years"])
    assert_equal(parts["value"], [1, 3, NAN])
    assert levels_of(schema, parts["level"]) == ["1 year", "3 years", "10+ years"]
    with pytest.raises(Exception, match="unit that the graph cannot read"):
        read_by_onnx(schema, ["12 years"])


@pytest.mark.parametrize(
    "cells",
    [
        "12A 3B 14C 7A",
        "12A 13A 14A 7A",
        "12b 13b 14b 7b",
        "12AB 13AB 77AB",
        "4th 5th 6th",
        "2pm 6pm 10pm",
        "2WD 4WD",
        "5kg 6kg 500g 600g",
        "5mW 6mW 7mW 5MW 6MW",
        "950 1.2k 12k 30k",
        "007kg 012kg 120kg",
        "2009/10 2010/11 2011/12",
    ],
)
def test_codes_and_mixed_units_are_not_quantities(cells):
    assert fit(cells.split() * 3)[0].columns[0].kind == "categorical"


MONTHS = pd.date_range("2019-01-01", periods=40, freq="MS")


@pytest.mark.parametrize(
    "form",
    ["%m/%Y", "%m-%Y", "%m.%Y", "%Y/%m", "%Y %b", "%Y-%B", "%b/%Y", "%B, %Y", "%b-%y", "%b/%y", "%YM%m", "%Y年%m月"],
)
def test_months_are_dates(form):
    cells = list(MONTHS.strftime(form))
    schema, fitted = fit(cells)
    assert_same(fitted, fit(MONTHS)[1])
    assert read(schema, cells) == read(schema, MONTHS)
    assert read_order(cells[::-1], "t").tolist() == list(range(40))[::-1]


def test_quarters_and_short_iso_times_are_dates():
    quarters = pd.period_range("2019Q1", periods=12, freq="Q")
    for form in ("%YQ%q", "Q%q %Y"):
        assert_same(fit(list(quarters.strftime(form)))[1], fit(quarters)[1])
    hours = HOURS.floor("h").tz_convert("Europe/Paris")
    for form in ("%Y%m%dT%H%M%S%z", "%Y-%m-%dT%H%z"):
        assert_same(fit(list(hours.strftime(form)))[1], fit(hours)[1])


def test_numbers_that_could_be_months_stay_numbers():
    assert fit(["10.2015", "10.1999", "11.2001"])[0].columns[0].kind == "numeric"


def test_numpy_times_beside_numpy_numbers_do_not_crash():
    script = """
import itertools, numpy as np
from ordboost.frames.raw import as_raw
cells = [np.datetime64("2021-03-04"), np.timedelta64(1, "s"), np.int64(0), np.float32(1.5), np.True_, 2.5]
for pair in itertools.permutations(cells, 2):
    assert len(as_raw(list(pair), "c")) == 2
    assert len(as_raw([list(pair)], "c").flatten()) == 2
print(as_raw(cells[::2], "c").to_pylist())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "['2021-03-04T00:00:00', '0', 'true']", done.stderr


# Further levels


@pytest.mark.parametrize(
    ("sample", "more", "kind"),
    [
        (["Paris", "3.10"], ["PARIS", " Paris", "3.1", "NA", None], "categorical"),
        (["1", "2", "3"] * 2, ["$4", "5.0", "n/a"] * 2, None),
        (["3.1", "3.10"] * 2, ["3.2", "3.20", "n/a"] * 2, None),
        ([*np.linspace(0.1, 9, 30).tolist(), "low"], ["LOW", "17.5", "n/a"], None),
        ([*MONTHS.strftime("%Y-%m-%d"), "never"], ["Never", "03/2031", "n/a"], None),
    ],
)
def test_unseen_levels_complete_a_sample_to_the_local_fit(sample, more, kind):
    schema, _ = fit(sample, kind)
    unseen = schema.unseen_levels(open_source(frame(more)))
    merged = schema.with_levels({index: [schema.fields[index].levels, names] for index, names in unseen.items()})
    assert merged.fields == fit(sample + more, kind)[0].fields != schema.fields
    assert merged.unseen_levels(open_source(frame(sample + more))) == {}


def test_typed_values_that_fit_a_level_are_no_new_levels():
    schema, _ = fit(["1.0", "Paris"], "categorical")
    assert schema.unseen_levels(open_source({"c": [1, 2]}))[0].to_pylist() == ["2"]


# Format version 1


def version_1(kind, parts, levels=(), **stored):
    """A schema of one column, as that format held it."""
    column = {"name": "c", "kind": kind, "reason": "", "origin": 0, "style": ""}
    column |= dict.fromkeys(("declared", "lenient", "local"), False) | stored
    fields = [
        {"column": 0, "part": part, "n_levels": len(levels) * coded, "tentative": False, "has_levels": coded}
        for part in parts
        for coded in [part in ("level", "label", "words")]
    ]
    lengths, text = np.array(list(map(len, levels)), np.uint32), np.frombuffer("".join(levels).encode(), np.uint8)
    arrays = {"level_lengths": lengths, "level_text": text}
    state, arrays = Schema.from_state({"named": True, "columns": [column], "fields": fields}, arrays, 1).to_state()
    return Schema.from_state(json.loads(json.dumps(state)), arrays)  # saving it again must change nothing


def test_version_1_takes_calendar_parts_in_utc():
    schema = version_1("datetime", ["hour"], local=True)
    assert read_everywhere(schema, pd.DatetimeIndex(["2024-07-01 09:00"], tz="America/New_York")) == {"hour": [13]}


def test_version_1_respells_numbers_and_nothing_else(tmp_path):
    schema = version_1("categorical", ["level"], ["1,5", "3.1", "New York"])
    assert read_everywhere(schema, ["3.10", "New York", "NEW YORK", "New\u00a0York"]) == {"level": [2, 3, 4, 4]}
    assert rows(schema.read(csv_source(tmp_path, "c;kg\n3,1;0,5\n1,5;0,5\n"))[0]) == [2, 4]
    assert read_everywhere(version_1("text", ["words"], ["2.5"]), ["2.50"]) == {"words": [[0]]}


def test_version_1_takes_months_and_units_for_words():
    schema = version_1("datetime", ["month", "label"], ["03/2021"], lenient=True, local=True)
    assert_equal(read(schema, ["03/2021", "2021 Mar"]), {"month": [NAN, NAN], "label": [1, 2]})
    schema = version_1("mixed", ["value", "label"], ["12kg"], lenient=True)
    assert_equal(read_everywhere(schema, ["12kg"]), {"value": [NAN], "label": [1]})


def test_version_1_takes_a_trailing_minus_for_a_word():
    schema = version_1("mixed", ["value", "label"], ["12.5-"], lenient=True)
    assert_equal(read_everywhere(schema, ["12.5-", "3-"]), {"value": [NAN, NAN], "label": [1, 2]})


def test_version_1_lets_any_declared_mark_overrule_the_file(tmp_path):
    for declared, wanted in ((True, 9971), (False, 9.971)):
        schema = version_1("numeric", ["value"], style=",", declared=declared)
        assert rows(schema.read(csv_source(tmp_path, "c,kg\n9.971,0.5\n"))[0]) == [wanted]
