"""Files, folders and Delta tables give the rows that were meant, in one process and on Dask."""

import datetime as dt
import json
import pickle
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import ordboost
from ordboost.cli import main
from ordboost.frames import Schema, columnar, detect_column, open_source, read_numbers, stored
from ordboost.frames.raw import as_arrow


def cells(data):
    """The columns, which must be the same whole, in batches and in pieces."""
    source = open_source(data)
    whole = {name: as_arrow(source.column(name)).to_pylist() for name in source.names}
    ways = [list(source.batches(7))]
    if isinstance(source, stored.FileSource):
        ways.append(pickle.loads(pickle.dumps(source.pieces())))
    for parts in ways:
        assert {n: [cell for part in parts for cell in as_arrow(part.column(n)).to_pylist()] for n in whole} == whole
    assert {len(column) for column in whole.values()} == {source.n_rows}
    return whole


def schema_of(data):
    source = open_source(data)
    return Schema.of(detect_column(name, source, index) for index, name in enumerate(source.names))


def folder_of(path, *columns):
    for number, column in enumerate(columns):
        pq.write_table(pa.table({"x": column}), path / f"{number}.parquet")
    return path


@pytest.mark.parametrize("store_schema", [False, True])
def test_spark_timestamps_keep_their_year(tmp_path, store_schema):
    ends = [dt.datetime(9999, 12, 31, 23, 59, 59, 999_999), dt.datetime(1, 1, 1), None, dt.datetime(2024, 2, 29, 8)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    pq.write_table(pa.table({"ends": ends}), tmp_path / "t.parquet", **options)
    assert cells(tmp_path / "t.parquet") == cells(tmp_path) == {"ends": ends}


def test_levels_may_differ_between_files_and_row_groups(tmp_path):
    levels = [[f"{part}-{n}" for n in range(count)] for part, count in enumerate([100, 100, 300])]
    tables = [pa.Table.from_pandas(pd.DataFrame({"x": pd.Categorical(own)})) for own in levels]
    (tmp_path / "t").mkdir()
    with pq.ParquetWriter(tmp_path / "groups.parquet", tables[0].schema) as writer:
        for table in tables[:2]:
            writer.write_table(table)
    folder = folder_of(tmp_path / "t", *(table["x"] for table in tables))
    assert cells(tmp_path / "groups.parquet") == cells(pa.concat_tables(tables[:2])) == {"x": levels[0] + levels[1]}
    assert cells(folder) == {"x": levels[0] + levels[1] + levels[2]}
    assert pa.types.is_dictionary(open_source(folder).column("x").type)


def test_files_may_lay_text_out_differently(tmp_path):
    kinds = [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())]
    folder_of(tmp_path, *(pa.array(["a", None], kind) for kind in kinds), pa.nulls(1), pa.nulls(1, pa.float64()))
    pd.DataFrame({"x": pd.Categorical(["b"], ordered=True)}).to_feather(tmp_path / "9")
    pa.feather.write_feather(pa.table({"x": pa.array(["c"], pa.string_view())}), tmp_path / "10")
    assert cells(tmp_path) == {"x": ["a", None] * 3 + [None, None, "b", "c"]}


def test_types_that_clash_are_named(tmp_path):
    assert cells(folder_of(tmp_path, [1], [2.5])) == {"x": [1, 2.5]}
    with pytest.raises(ValueError, match=r"Column 'x' is int64 in .*0\.parquet, and string in .*1\.parquet"):
        open_source(folder_of(tmp_path, [1], ["a"]))


@pytest.fixture
def pandas_types():
    k = np.arange(60) % 12
    table = pd.DataFrame(
        {
            "month": pd.period_range("2020-01", periods=12, freq="M")[k],
            "quarter": pd.period_range("2020Q1", periods=12, freq="Q-MAR")[k],
            "band": pd.interval_range(0, 1.5, 12, closed="left")[k],
            "span": pd.interval_range(pd.Timestamp("2020"), periods=12)[k],
        }
    )
    return table.mask(table.index.to_series() % 7 == 0, axis=0).assign(
        age=pd.interval_range(0, 12)[k], store=pd.Categorical(k * 10)
    )


@pytest.mark.parametrize("form", ["parquet", "feather", "arrow table"])
def test_periods_intervals_and_numbered_categories_are_those_of_the_frame(pandas_types, tmp_path, form):
    table, data = pandas_types, tmp_path / "t"
    if form == "parquet":
        table.to_parquet(data, row_group_size=25)
    elif form == "feather":
        table.to_feather(data)
    else:
        table["cut"] = pd.cut(table.index, 4)
        data = pa.Table.from_pandas(table)
    assert cells(data) == cells(table)
    assert schema_of(data) == schema_of(table)


def test_periods_and_intervals_before_pandas_has_registered_them(pandas_types, tmp_path):
    pandas_types.to_parquet(tmp_path / "t.parquet")
    script = "import sys, ordboost.frames as f; print(f.open_source(sys.argv[1]).to_arrow().to_pylist()[1])"
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert "2020" in done.stdout.partition("quarter")[0] and "'[0.125, 0.25)'" in done.stdout, done.stderr


@pytest.mark.parametrize(("band_bytes", "n_reads"), [(2**24, 1), (8 * 1000 * 100, 3), (1, 300)])
def test_a_wide_file_is_read_in_bands_of_bounded_size(tmp_path, monkeypatch, band_bytes, n_reads):
    table = pa.table({f"f{n}": np.full(1000, n) for n in range(300)})
    pq.write_table(table, tmp_path / "t.parquet")
    reads, read = [], columnar.ParquetFile.read
    monkeypatch.setattr(stored, "BAND_BYTES", band_bytes)
    monkeypatch.setattr(columnar.ParquetFile, "read", lambda file, names: reads.append(names) or read(file, names))
    source = open_source(tmp_path)
    assert [source.column(name)[0].as_py() for name in source.names] == list(range(300))
    assert len(reads) == n_reads


def test_a_spent_stream_is_refused_and_an_empty_table_is_not():
    table = pa.table({"x": [1.0, 2.0]})
    stream = table.to_reader()
    assert open_source(stream).n_rows == 2
    with pytest.raises(ValueError, match="already consumed"):
        open_source(stream)
    assert open_source(table.to_batches()[0][:0]).n_rows == 0
    assert open_source(pytest.importorskip("polars").from_arrow(table[:0])).n_rows == 0


@pytest.mark.parametrize(
    ("name", "log"), [("Iceberg", "metadata/00001-9f.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")]
)
@pytest.mark.parametrize("inside", ["..", ".", "data", "data/day=1"])
def test_iceberg_and_hudi_are_refused_by_name(tmp_path, name, log, inside):
    for folder in ("data/day=1", log.partition("/")[0]):
        (tmp_path / "t" / folder).mkdir(parents=True)
    folder_of(tmp_path / "t/data/day=1", [1])
    assert open_source(tmp_path / "t" / inside).n_rows == 1
    (tmp_path / "t" / log).write_text("{}")
    with pytest.raises(ValueError, match=name):
        open_source(tmp_path / "t" / inside)


# Delta


@pytest.fixture
def delta():
    return pytest.importorskip("deltalake")


def test_a_delta_table_has_only_its_live_rows(delta, tmp_path):
    path, day = tmp_path / "a table", dt.date(2024, 1, 31)
    first = pa.table({"n": [1, 2, 3], "zip": ["01 0%/1"] * 3, "day": [day] * 3})
    delta.write_deltalake(path, first.set_column(0, "n", [[7, 8, 9]]), partition_by=["zip", "day"])
    delta.write_deltalake(path, first, mode="overwrite")
    delta.DeltaTable(path).delete("n = 2")
    later = first[:1].set_column(0, "n", [[4]]).set_column(1, "zip", pa.nulls(1, pa.string()))
    delta.write_deltalake(path, later.append_column("new", [["x"]]), mode="append", schema_mode="merge")
    assert cells(path) == {"n": [1, 3, 4], "zip": ["01 0%/1"] * 2 + [None], "day": [day] * 3, "new": [None, None, "x"]}
    for wrong in (tmp_path, next(path.glob("zip=01*"))):
        with pytest.raises(ValueError, match="Delta format"):
            open_source(wrong)
    delta.DeltaTable(path).delete()
    assert cells(path) == {"n": [], "zip": [], "day": [], "new": []}


@pytest.mark.parametrize("mode", ["name", "id"])
def test_delta_column_mapping(delta, tmp_path, mode):
    table = {"unit price": [1.5, 2.5], "shop": ["a", "a"]}
    options = {"partition_by": ["shop"], "configuration": {"delta.columnMapping.mode": mode}}
    delta.write_deltalake(tmp_path, pa.table(table), **options)
    assert cells(tmp_path) == table


def inline_deletion_vector(rows):
    """A 64-bit Roaring bitmap of one array container, in the Z85 encoding."""
    data = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = np.frombuffer(data + bytes(-len(data) % 4), ">u4").tolist()
    text = "".join(digits[word // 85**power % 85] for word in words for power in (4, 3, 2, 1, 0))
    return {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(data), "cardinality": len(rows)}


def test_delta_deletion_vectors(delta, tmp_path):
    path, table = tmp_path / "a table", pa.table({"n": range(30), "shop": ["a b%"] * 30})
    delta.write_deltalake(path, table, partition_by=["shop"], configuration={"delta.enableDeletionVectors": "true"})
    pq.write_table(table.select(["n"]), next(path.rglob("*.parquet")), row_group_size=8)
    actions = map(json.loads, (path / "_delta_log" / f"{0:020}.json").read_text().splitlines())
    [added] = [action["add"] for action in actions if "add" in action]
    removal = {"remove": {"path": added["path"], "dataChange": True, "deletionTimestamp": 1}}
    addition = {"add": added | {"deletionVector": inline_deletion_vector([0, 9, 20])}}
    (path / "_delta_log" / f"{1:020}.json").write_text(f"{json.dumps(removal)}\n{json.dumps(addition)}\n")
    assert cells(path)["n"] == [n for n in range(30) if n not in (0, 9, 20)]


def test_delta_without_the_package_or_with_a_broken_log_is_refused_by_name(delta, tmp_path, monkeypatch):
    (folder_of(tmp_path, [1]) / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Cannot read the Delta table"):
        open_source(tmp_path)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(ValueError, match=r"is a Delta table.*pip install deltalake"):
        open_source(tmp_path)


# Dask


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


def awkward_table():
    random, n = np.random.default_rng(0), 360
    k = random.integers(4, size=n)
    return pa.table(
        {
            "id": pa.array(2**62 + k, mask=random.random(n) < 0.1),
            "flag": pa.array(k > 1, mask=random.random(n) < 0.1),
            "x": pa.array(random.normal(size=n).round(2), mask=random.random(n) < 0.1),
            "ends": np.where(k, np.datetime64("2020-01-01", "us"), np.datetime64("9999-12-31", "us")),
            "shop": pa.array([str(number) for number in k + np.arange(n) // 120 * 4]).dictionary_encode(),
            "y": k + np.arange(n) // 120 + random.normal(0, 0.1, n),
            "zip": np.repeat(["01001", "02002", None], 120),
        }
    )


def as_spark_leaves_it(table, path):
    folders = ["zip=01001", "zip=02002", "zip=__HIVE_DEFAULT_PARTITION__", "_temporary/0/zip=01001"]
    for number, folder in enumerate(folders):
        part = table.drop_columns("zip").slice(number % 3 * 120, 120)
        (path / folder).mkdir(parents=True)
        pq.write_table(part, path / folder / "000000_0", row_group_size=50, use_deprecated_int96_timestamps=True)


def as_delta(table, path):
    table = table.set_column(4, "shop", table["shop"].cast(pa.string()))
    for version in (table[:9], table):
        pytest.importorskip("deltalake").write_deltalake(path, version, mode="overwrite", partition_by=["zip"])


def as_csv_parts(table, path):
    for start in (0, 180):
        text = table[start : start + 180].to_pandas(types_mapper=pd.ArrowDtype).to_csv(index=False)
        (path / f"{start}.csv").write_text(text.replace("\n", "\n,,,,,,\n", 1))


@pytest.mark.filterwarnings("ignore:.*empty record")
@pytest.mark.parametrize("save", [as_spark_leaves_it, as_delta, as_csv_parts])
def test_dask_reads_a_path_as_a_local_fit_does(client, tmp_path, save):
    from ordboost.dask import DaskOrdBoostRegressor
    from ordboost.dask.tables import labelled

    save(awkward_table(), tmp_path)
    source = open_source(tmp_path).without_empty_records()
    assert source.n_rows == 360
    assert cells(labelled(tmp_path, "y", None).frame.compute()) == cells(source)
    model = DaskOrdBoostRegressor(n_estimators=20, n_members=1, learning_rate=0.3).fit(tmp_path, "y")
    local = model.to_local()
    assert local.model_.schema.columns == tuple(own for own in schema_of(source).columns if own.name != "y")
    assert model.predict(tmp_path).compute().tolist() == local.predict(tmp_path).tolist()
    assert local.score(awkward_table(), "y") > 0.8


@pytest.mark.parametrize("index", [pd.RangeIndex(40), pd.RangeIndex(5, 45), pd.Index(np.arange(40) ** 2)])
@pytest.mark.parametrize("row_group_size", [15, 40])
def test_a_path_lines_up_with_a_series_that_dask_read_from_it(client, tmp_path, index, row_group_size):
    import dask.dataframe as dd

    from ordboost.dask.tables import as_frame, labelled

    pd.DataFrame({"x": range(40)}, index).to_parquet(tmp_path / "t.parquet", row_group_size=row_group_size)
    doubled = 2 * dd.read_parquet(tmp_path / "t.parquet", split_row_groups=True)["x"]
    assert labelled(tmp_path, doubled, None).frame.compute()["x_"].tolist() == list(range(0, 80, 2))
    assert (len(as_frame(tmp_path)), as_frame(tmp_path)["x"].sum().compute()) == (40, 780)


def test_dask_sees_a_file_that_was_written_again(client, tmp_path):
    from ordboost.dask.tables import as_frame

    earlier = as_frame(folder_of(tmp_path, [1])).persist()
    assert earlier.compute()["x"].tolist() == [1]
    assert as_frame(folder_of(tmp_path, [2])).compute()["x"].tolist() == [2]


def quick(task="Regressor"):
    from ordboost import dask

    settings = {"effort": "fast", "n_estimators": 10, "n_members": 1, "learning_rate": 0.5, "n_jobs": 1}
    return getattr(dask, f"DaskOrdBoost{task}")(**settings)


def in_halves(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)


@pytest.mark.parametrize("header, rows", [("a;b", "1,5;9.971"), ("a,b", '1.5,"9,971"')])
def test_dask_keeps_the_decimal_mark_of_a_file(client, tmp_path, header, rows):
    from ordboost.dask.tables import as_frame

    (tmp_path / "t.csv").write_text(f"{header}\n{rows}\n")
    source = open_source(as_frame(tmp_path).compute())
    assert [read_numbers(source.column(name), name).item() for name in "ab"] == [1.5, 9971]


@pytest.mark.parametrize("values", [[0.5, 1.5], [False, True], [3, 4], pd.to_datetime(["2020-01-01", "2020-02-01"])])
def test_a_category_of_any_type_has_the_kind_that_it_had_in_the_frame(client, tmp_path, values):
    table = pd.DataFrame({"c": pd.Categorical(list(values) * 30), "y": [0.0, 1.0] * 30})
    table.to_parquet(path := tmp_path / "t.parquet", row_group_size=20)
    model = quick().fit(path, "y")
    assert schema_of(path).columns[0] == model.model_.schema.columns[0] == schema_of(table).columns[0]
    assert model.predict(path).compute().round().tolist() == table["y"].tolist()


@pytest.mark.parametrize(
    "labels",
    [[2020, 2021, 0], pd.MultiIndex.from_tuples([("a", 1), ("y", ""), ("w", 2)]), pd.date_range("2020", periods=3)],
)
def test_dask_takes_any_label_for_the_target_and_the_weights(client, labels):
    row = np.arange(200)
    table = pd.DataFrame({"x": row % 5, "y": np.where(row % 2, row % 5, 99.0), "w": row % 2}).set_axis(labels, axis=1)
    (x, y, w), frame, weighty = table.columns, in_halves(table), in_halves(table[1::2])
    by_label = quick().fit(frame, y, sample_weight=w, eval_set=frame)
    assert by_label.n_features_in_ == 1 and by_label.score(frame, y, w) > 0.9
    by_series = quick().fit(frame[[x]], frame[y], sample_weight=frame[w], eval_set=(weighty[[x]], weighty[y]))
    assert by_series.score(weighty[[x]], weighty[y]) > 0.9
    with pytest.raises(ValueError, match="no column '1999'"):
        quick().fit(frame, 1999)


def test_dask_matches_headers_and_labels_as_a_local_fit_does(client):
    table = pd.DataFrame({"Größe": [0, 1] * 100, "y": ["no", "yes"] * 50 + ["no", "yes "] * 50})
    held_out = in_halves(table.rename(columns={"Größe": "GRÖSSE"}).iloc[:, ::-1])
    model = quick("Classifier").fit(in_halves(table), "y", eval_set=held_out)
    assert model.classes_.tolist() == ["no", "yes"] and model.score(held_out, "y") == 1


@pytest.mark.filterwarnings("ignore::ordboost.explain.giveaways.GiveawayWarning")
def test_the_command_line_types_the_labels_of_a_csv_on_a_scheduler(client, tmp_path):
    pd.DataFrame({"x": np.arange(200) / 4, "y": np.arange(200) // 100}).to_csv(tmp_path / "t.csv", sep=";", decimal=",")
    options = ["-t", "y", "--n-estimators", "5", "--effort", "fast", "--scheduler", client.scheduler.address]
    result = CliRunner().invoke(main, ["fit", str(tmp_path / "t.csv"), *options, "-o", str(tmp_path / "m.ordboost")])
    assert result.exit_code == 0, result.output
    assert ordboost.load(tmp_path / "m.ordboost").predict({"x": [1.25, 48.5]}).tolist() == [0, 1]
