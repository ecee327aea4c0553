"""Every container and file format gives the same fields."""

import gzip
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from ordboost.frames import Schema, SparseNumbers, Words, check_not_empty, detect_column, open_source


def detect(data, **options):
    source = open_source(data, **options).without_empty_records()
    with ThreadPoolExecutor(2) as pool:
        detected = list(pool.map(lambda pair: detect_column(pair[1], source, pair[0]), enumerate(source.names)))
    return Schema.of(detected, source.named), [listed(values) for result in detected for values in result[2]]


def listed(values):
    if isinstance(values, Words):
        return [sorted(ids.tolist()) for ids in np.split(values.ids, values.starts[1:-1])]
    return (values.dense() if isinstance(values, SparseNumbers) else values).tolist()


def read(schema, data):
    return [listed(values) for values in schema.read(open_source(data)).values()]


def assert_equal(got, wanted):
    assert repr(got) == repr(wanted)  # NaN equals NaN here


@pytest.fixture(scope="module")
def table():
    random, n = np.random.default_rng(0), 120
    when = pd.Series(pd.to_datetime(random.integers(1.6e9, 1.7e9, n), unit="s"))
    return pd.DataFrame(
        {
            "price": pd.Series(random.normal(size=n).round(3) * 1024).mask(random.random(n) < 0.1),
            "store": pd.Series(random.integers(5, size=n), dtype="Int64").mask(random.random(n) < 0.1),
            "stamp": 1_700_000_000_000_000_000 + random.integers(1000, size=n),
            "city": random.choice(np.array(["Z\u00fcrich", 'Paris, "TX"', "two\nlines", None]), n),
            "zip": random.choice(["007", "120"], n),
            "member": random.random(n) < 0.5,
            "seen": when.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
            "born": when.dt.date,
            "wait": pd.to_timedelta(random.integers(10**6, size=n), unit="s"),
            "note": [" ".join(random.choice(list("abcdefghijkl"), 5)) for _ in range(n)],
        }
    )


def as_polars(table, path):
    return pytest.importorskip("polars").from_pandas(table)


def as_duckdb(table, path):
    connection = pytest.importorskip("duckdb").default_connection()
    connection.execute("SET TimeZone = 'America/New_York'")  # DuckDB hands instants over in its session's zone
    return connection.from_arrow(pa.Table.from_pandas(table))


def as_folder(table, path):
    for number in range(12):  # part.10 must follow part.9
        folder = path / "data" / f"batch={number // 6}"
        folder.mkdir(parents=True, exist_ok=True)
        table[number * 10 : number * 10 + 10].to_parquet(folder / f"part.{number}.parquet")
    (path / "data" / "_SUCCESS").touch()
    return path / "data"


def saved(name, write):
    def save(table, path):
        write(table, path / name)
        return path / name

    return save


TWINS = {
    "arrow": lambda table, path: pa.concat_tables([(t := pa.Table.from_pandas(table))[:7], t[7:]]),
    "arrow dtypes": lambda table, path: pa.Table.from_pandas(table).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda table, path: table.astype(object),
    "sparse dtype": lambda table, path: table.astype({"price": pd.SparseDtype(float)}),
    "records": lambda table, path: table.to_dict("records"),
    "polars": as_polars,
    "duckdb": as_duckdb,
    "parquet": saved("t.parquet", lambda t, p: t.set_axis(t.index**2).to_parquet(p, row_group_size=50)),
    "feather": saved("t.feather", lambda t, p: t.to_feather(p, chunksize=50)),
    "csv": saved("t.csv", lambda t, p: t.to_csv(p)),
    "tsv": saved("t.tsv.gz", lambda t, p: t.to_csv(p, sep="\t", index=False)),
    "european": saved("t.csv", lambda t, p: t.to_csv(p, sep=";", decimal=",", index=False, encoding="utf-8-sig")),
}


@pytest.mark.parametrize("twin", TWINS.values(), ids=TWINS)
def test_twins_fit_alike(table, twin, tmp_path):
    schema, fitted = detect(table)
    twin_schema, twin_fitted = detect(twin(table, tmp_path))
    assert twin_schema.fields == schema.fields
    assert_equal(twin_fitted, fitted)


@pytest.mark.parametrize("twin", [*TWINS.values(), as_folder], ids=[*TWINS, "folder"])
def test_twins_replay_alike_in_batches_and_subsets(table, twin, tmp_path):
    schema, fitted = detect(table)
    source = open_source(twin(table, tmp_path))
    batches = list(source.batches(47, schema.needed_columns(source)))
    assert [batch.n_rows for batch in batches] == [47, 47, 26]
    pieces = [read(schema, batch) for batch in batches]
    assert_equal([[row for piece in field for row in piece] for field in zip(*pieces, strict=True)], fitted)
    assert_equal(read(schema, source.take([5, 110, 3]).take([1, 2])), [[v[110], v[3]] for v in fitted])
    assert source.to_arrow(["zip"])["zip"].to_pylist() == table["zip"].tolist()


def test_partition_folders_become_columns(table, tmp_path):
    assert detect(as_folder(table, tmp_path))[1][-1] == [0] * 60 + [1] * 60


def test_polars_categories():
    polars = pytest.importorskip("polars")
    for dtype in (polars.Categorical, polars.Enum(["b", "unused", "a"])):
        assert detect(polars.DataFrame({"c": polars.Series(["b", None, "a"], dtype=dtype)}))[1] == [[2, 0, 1]]


def test_columns_are_matched_by_name(table):
    schema, fitted = detect(table.assign(same=1))
    extra = pd.DataFrame({"junk": [[1]] * len(table)})
    assert_equal(read(schema, pd.concat([extra, table.iloc[:, ::-1], extra], axis=1)), fitted)
    assert_equal(read(schema, table.rename(columns={"price": " Price"})), fitted)
    with pytest.raises(ValueError, match=r"lacks the column 'price'.*Did you mean 'prise'"):
        read(schema, table.rename(columns={"price": "prise"}))
    with pytest.raises(ValueError, match="lacks the columns 'store'"):
        schema.read_record({"price": 1.0}, [0])
    with pytest.raises(ValueError, match="more than one column named 'price'"):
        detect(table.rename(columns={"zip": "price"}))


def test_arrays_are_matched_by_position():
    array = np.random.default_rng(0).random((9, 3))
    schema, fitted = detect(array)
    assert not schema.named
    assert read(schema, pd.DataFrame(array, columns=list("cba"))) == read(schema, array.tolist()) == fitted
    with pytest.raises(ValueError, match=r"X has 4 features, but \w+ is expecting 3 features as input"):
        read(schema, np.ones((2, 4)))
    with pytest.raises(ValueError, match="Reshape your data"):
        open_source(array[0])
    with pytest.raises(ValueError, match=r"0 feature\(s\) \(shape=\(9, 0\)\) while a minimum of 1 is required"):
        check_not_empty(9, 0)


def test_sparse_input_stays_sparse():
    matrix = scipy.sparse.coo_array(([1, 2, 4, 8], ([3, 3, 0, 1], [0, 0, 0, 2])), shape=(4, 3))
    schema, fitted = detect(matrix)
    assert fitted == read(schema, matrix.toarray()) == [[4, 0, 0, 3], [0, 8, 0, 0]]
    first, _ = open_source(matrix).batches(2)
    assert schema.read(first)[0].rows.tolist() == [0]


def csv_file(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "t.csv"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa;b;c\r\n1234,5;x;1\r\n2,25;y;2\r\n",
        "Sales, 2024\n\na,b,c\n1234.5,x,1\n\n,,\n \n2.25,y,2",
        "sep=;\nSales;;\n;;\na;b;c\n1.234,5;x;1\n2,25;y;2\n;;\n",
        'a,b,c,\n"1,234.5", x ,1,\n2.25,y,2,\n',
        "a|b|c\r1234.5|x|1\r2.25|y|2\r",
    ],
)
def test_csv_as_spreadsheets_save_it(text, tmp_path):
    schema, fitted = detect(csv_file(tmp_path, text))
    assert [column.name for column in schema.columns[:3]] == ["a", "b", "c"]
    assert fitted == [[1234.5, 2.25], [1, 2], [1, 2]]


BODY = "".join(f"{n},{n}.5,k\n" for n in range(20))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n1,"x\ny"\n\n2,z,extra\n', r"Line 5 of .* has 3 fields, but the header on line 1 has 2"),
        ("a,b,c\n" + BODY * 60 + "1,2\n", "Line 1202 of"),
        ('a,b\n1,"x\n2,y\n', "Line 2 of .* unclosed quote"),
        ("a,b,c\nkg,m,\n" + BODY, "Line 2 of .* units"),
        ("a,b,c\n" + BODY + "Total,200,\n", "'Total', sums the others"),
        ("a,b,c\n" + BODY + "a,b,c\n" + BODY, "repeats its header"),
        ("a;b\n1.234;x\n999;y\n", "decimals or thousands"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        ("\n", "is empty"),
    ],
)
def test_faulty_csv_is_explained(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        detect(csv_file(tmp_path, text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_is_what_the_user_says(encoding, tmp_path):
    path = csv_file(tmp_path, "a,b\n" + "x,1\n" * 5000 + "\u00e9,2\n", encoding)
    assert detect(path, encoding=encoding)[0].fields[0].levels.to_pylist() == ["x", "\u00e9"]
    with pytest.raises(ValueError, match="--encoding"):
        detect(path)


def test_the_schema_types_a_csv(tmp_path):
    schema, _ = detect({"zip": ["007", "7", "A1"], "n": [0.5, 1, 2]})
    assert read(schema, csv_file(tmp_path, "n;zip\n1,5;007\n")) == [[1], [1.5]]
    assert read(schema, csv_file(tmp_path, "n,zip")) == [[], []]
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(schema, csv_file(tmp_path, "n;zip\n1.500;007\n"))


def test_commas_in_text_survive_a_csv(tmp_path):
    answers = pd.DataFrame({"ticked": ["1,2", "1,2,3", "2,3", "1"] * 3, "n": range(12)})
    answers.to_csv(tmp_path / "t.csv", index=False)
    assert detect(tmp_path / "t.csv")[0].fields == detect(answers)[0].fields


def test_a_declared_decimal_mark_overrules_the_file(tmp_path):
    source = open_source(csv_file(tmp_path, 'a,b\n"1,234",0.5\n7,1.5\n'))
    assert detect(source)[1][0] == [1234, 7]
    assert read(Schema.of([detect_column("a", source, 0, "numeric:decimal-comma")]), source) == [[1.234, 7]]


def test_unreadable_files_are_named(tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(BODY.encode())[:30])
    for name in ("cut.parquet", "cut.csv.gz", "absent.csv"):
        with pytest.raises((ValueError, FileNotFoundError), match=name):
            detect(tmp_path / name)


def test_files_are_read_and_written_without_pandas(table, tmp_path):
    table.to_csv(tmp_path / "t.csv", sep=";")
    table.to_feather(tmp_path / "t.feather")
    pq.write_table(pa.Table.from_pandas(table), tmp_path / "t.parquet")
    script = """
import sys
from ordboost.frames import Schema, TableWriter, detect_column, open_source
for path in sys.argv[1:]:
    source = open_source(path)
    schema = Schema.from_state(*Schema.of(detect_column(n, source, i) for i, n in enumerate(source.names)).to_state())
    with TableWriter(path + "-out." + (path.partition(".")[2] or "csv")) as writer:
        for batch in source.batches(50):
            schema.read(batch)
            writer.write(batch.to_arrow(["city", "price"]))
print(sorted({"pandas", "scipy.sparse", "sklearn"} & set(sys.modules)))
"""
    paths = [as_folder(table, tmp_path), *tmp_path.glob("t.*")]
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
