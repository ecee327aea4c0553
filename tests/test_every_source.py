"""One table, drawn from a seed, gives the same schema and predictions wherever it is read from."""

import datetime as dt
import os
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.frames import Schema, Vectors, Words, detect_column, open_source
from ordboost.frames.fields import PARTS

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

from ordboost.dask import DaskOrdBoostClassifier, DaskOrdBoostRegressor  # noqa: E402
from ordboost.dask.tables import as_frame  # noqa: E402

SEEDS = range(int(os.environ.get("ORDBOOST_EXAMPLES", 3)))
QUICK = {"effort": "fast", "n_estimators": 12, "learning_rate": 0.3, "n_members": 1, "max_depth": 4, "n_jobs": 1}
START = pd.Timestamp("2019-01-05")
pytestmark = pytest.mark.filterwarnings("ignore::ordboost.explain.giveaways.GiveawayWarning")


def spelt(form):
    return lambda k: pd.Series([form(int(n)) for n in k], dtype=object)


def instants(k):
    return pd.Series(START + pd.to_timedelta(k * 1013, "h"))


# Each makes a column of whole numbers from 0 to 23, and comes with the kind that the column must be read as.
COLUMNS = {
    "float": ("numeric", lambda k: pd.Series(k / 7 - 1)),
    "thousandths": ("numeric", lambda k: pd.Series((1001 + 10 * k) / 1000)),
    "quarters": ("numeric", lambda k: pd.Series(k / 4, dtype="float32")),
    "count": ("numeric", lambda k: pd.Series(k - 3)),
    "long_id": ("numeric", lambda k: pd.Series(2**62 + k, dtype="Int64")),
    "decimal": ("numeric", spelt(lambda n: Decimal(n * 37) / 100)),
    "money": ("numeric", spelt(lambda n: f"${n * 311.5:,.2f}")),
    "unit": ("numeric", spelt(lambda n: f"{n * 2.5} km/h")),
    "version": ("numeric", spelt(lambda n: f"3.{n}")),
    "flag": ("boolean", lambda k: pd.Series(k > 9, dtype="boolean")),
    "truth": ("boolean", spelt(lambda n: "TRUE" if n % 2 else "FALSE")),
    "town": ("categorical", spelt(lambda n: ["São Paulo", "NA", "Oslo", "OSLO", 'a "b", c', "東京"][n % 6])),
    "category": ("categorical", lambda k: pd.Series([f"c{n}" for n in k], dtype="category")),
    "postcode": ("categorical", spelt(lambda n: f"{n * 431:05}")),
    "iccid": ("categorical", spelt(lambda n: f"894400000000000000{n:03}")),
    "band": ("categorical", lambda k: pd.Series(pd.arrays.IntervalArray.from_arrays(k // 4 + 0.5, k // 4 + 1.5))),
    "declared": ("categorical", lambda k: pd.Series(k / 2)),
    "rooms": ("mixed", spelt(lambda n: str(n) if n > 2 else "studio")),
    "note": ("text", lambda k: pd.Series([f"w{n} and v{n // 5} r{row}" for row, n in enumerate(k)], dtype=object)),
    "tags": ("tags", lambda k: pd.Series([[f"t {n}", f"u{row % 19}"] for row, n in enumerate(k)])),
    "vector": ("embedding", spelt(lambda n: [(n * place % 7 + 0.5) / 4 for place in range(8)])),
    "instant": ("datetime", instants),
    "zoned": ("datetime", lambda k: instants(k).dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")),
    "date": ("datetime", lambda k: instants(k).dt.date),
    "day_first": ("datetime", lambda k: instants(k).dt.strftime("%d/%m/%Y")),
    "month": ("datetime", lambda k: instants(k).dt.strftime("%Y %b")),
    "period": ("datetime", lambda k: instants(k).dt.to_period("Q")),
    "wait": ("duration", lambda k: pd.Series(pd.to_timedelta(k * 5000, "s"))),
    "clock": ("duration", spelt(lambda n: dt.time(n, 2 * n))),
    "key": ("identifier", lambda k: pd.Series([f"k{row}x" for row in range(len(k))], dtype=object)),
    "blank": ("constant", spelt(lambda n: None)),
    "ignored": ("ignore", lambda k: pd.Series(k)),
}
DECLARED = {"declared": "categorical", "ignored": "ignore"}
LABELS = [None, [0, 1], ["no", "yes"], [False, True]]  # None stands for amounts


def drawn_table(seed):
    """Each three seeds use every column once. The rows are in the order of `zip`, as a partitioned folder's are."""
    rng, columns = np.random.default_rng(seed), {}
    n_rows = int(rng.integers(200, 400))
    y = rng.normal(0, 0.1, n_rows)
    for name in np.random.default_rng(seed // 3).permutation(list(COLUMNS))[seed % 3 :: 3].tolist():
        k = rng.integers(24, size=n_rows)
        column = COLUMNS[name][1](k)
        columns[name] = column.mask(rng.random(n_rows) < 0.1) if rng.random() < 0.5 else column
        y += k / 24
    region = np.sort(rng.integers(3, size=n_rows))
    y += region / 2
    labels = LABELS[seed % len(LABELS)]
    y = y if labels is None else np.take(labels, (y > np.median(y)).astype(int))
    return pd.DataFrame(columns | {"y": y, "zip": np.array(["01001", "02002", None])[region]})


def stored_copies(table, folder, seed):
    """Every path that holds the table. The folders' files have rows and levels of their own."""
    dialect = [{"sep": ";", "decimal": ","}, {}, {"sep": "\t"}][(seed + 2) % 3]
    if "decimal" in dialect and {"decimal", "money", "unit", "version"} & set(table):
        dialect = {"sep": ";"}  # pandas would leave the points in text, and so write both marks
    savers = {
        "parquet": lambda rows, path: rows.to_parquet(path, index=False, row_group_size=150),
        "csv": lambda rows, path: rows.to_csv(path, index=False, **dialect),
    }
    for suffix, save in savers.items():
        save(table, folder / f"table.{suffix}")
        plain = {f"part-{8 + n}": table[n * 130 : n * 130 + 130] for n in range(-(-len(table) // 130))}
        keys = table["zip"].fillna("__HIVE_DEFAULT_PARTITION__")
        by_zip = {f"zip={key}/part": rows.drop(columns="zip") for key, rows in table.groupby(keys)}
        for layout, parts in {"plain": plain, "partitioned": by_zip}.items():
            for name, rows in parts.items():
                path = folder / f"{layout}_{suffix}" / f"{name}.{suffix}"
                path.parent.mkdir(parents=True, exist_ok=True)
                unused = {name: rows[name].cat.remove_unused_categories() for name in rows.select_dtypes("category")}
                save(rows.assign(**unused), path)
    return {path.name: path for path in sorted(folder.iterdir())}


@pytest.fixture(scope="module")
def client():
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


def outline(model):
    """All of a schema but its wording: a level may be spelt 1 or 1.0, and a zone may go by another name."""
    schema = model.model_.schema
    return (
        [(column.name, column.kind, column.origin, column.unit) for column in schema.columns],
        [(field.column, field.part, field.n_levels) for field in schema.fields],
        repr(getattr(model, "classes_", np.zeros(0)).tolist()),
    )


def scores(model, data):
    values = model.predict_proba(data) if hasattr(model, "classes_") else model.predict(data)
    return np.asarray(values.compute() if hasattr(values, "compute") else values)


def field_values(schema, data):
    def by_row(values):
        if isinstance(values, Words):
            return [sorted(values.take(np.array([row])).ids.tolist()) for row in range(source.n_rows)]
        return list(values.matrix) if isinstance(values, Vectors) else values.tolist()

    source = open_source(data)
    return list(map(by_row, schema.read(source).values()))


def test_every_kind_of_column_is_drawn():
    assert {kind for kind, _ in COLUMNS.values()} == set(PARTS)
    assert {name for seed in range(3) for name in drawn_table(seed)} >= set(COLUMNS)


@pytest.mark.parametrize("seed", SEEDS)
def test_one_table_is_read_alike_from_every_source(client, tmp_path, seed):
    table, rng = drawn_table(seed), np.random.default_rng(seed)
    paths = stored_copies(table, tmp_path, seed)
    is_regression = LABELS[seed % len(LABELS)] is None
    local = OrdBoostRegressor if is_regression else OrdBoostClassifier
    on_dask = DaskOrdBoostRegressor if is_regression else DaskOrdBoostClassifier
    settings = QUICK | {"column_types": {name: kind for name, kind in DECLARED.items() if name in table}}

    model = local(**settings).fit(table, "y")
    expected = scores(model, table)
    assert len(np.unique(expected)) > 20
    kinds = {column.name: column.kind for column in model.model_.schema.columns}
    assert kinds == {name: COLUMNS[name][0] for name in table if name in COLUMNS} | {"zip": "categorical"}
    refits = {name: local(**settings).fit(path, "y") for name, path in paths.items()}
    for name, path in paths.items():
        refitted = refits[name]
        assert outline(refitted) == outline(model), name
        for fitted, data in ((refitted, path), (refitted, table), (model, path)):
            np.testing.assert_array_equal(scores(fitted, data), expected, name)

    # A fit on Dask orders the rows in its own way, so its trees differ. Its schema does not.
    with dask.config.set({"dataframe.convert-string": False}):
        sources = paths | {"frame": dd.from_pandas(table, npartitions=3)}
    for name in ("frame", rng.choice(list(paths)), "partitioned_csv"):
        spread = on_dask(**settings).fit(sources[name], "y")
        assert outline(spread) == outline(model), name
    expected = scores(spread, table)
    for name, data in sources.items():
        np.testing.assert_array_equal(scores(spread, data), expected, name)

    # A record of text is in its file's notation, which only a model fitted on that file knows.
    typed, written = table[:40].to_dict("records"), open_source(paths["table.csv"]).to_arrow()[:40].to_pylist()
    for fitted, records in ((model, typed), (spread.to_local(), written), (refits["table.csv"], written)):
        one = fitted.predict_one if is_regression else fitted.predict_proba_one
        np.testing.assert_allclose(list(map(one, records)), scores(fitted, table[:40]), 1e-5, 1e-6)

    # A few trees do not read every field, so the fields themselves are compared too.
    source = open_source(paths["table.csv"])
    schema = Schema.of(detect_column(name, source, n, DECLARED.get(name)) for n, name in enumerate(table))
    expected = field_values(schema, table)
    for name, path in paths.items():
        for data in (path, as_frame(path).compute()):
            np.testing.assert_equal(field_values(schema, data), expected, name)
    for records in (typed, written):
        by_row = [schema.read_record(record, range(len(schema.fields))) for record in records]
        np.testing.assert_equal(list(zip(*by_row, strict=True)), [values[:40] for values in expected])
