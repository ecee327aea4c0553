"""Tables, models and outputs at addresses. S3 is a mock server on loopback, and no other host is contacted."""

import os
import shlex
import threading
from functools import partialmethod

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from pyarrow import fs

import ordboost
from ordboost import OrdBoostRegressor, locations
from ordboost.cli import main
from ordboost.files import atomic_write
from ordboost.frames import TableWriter, open_source

QUICK = {"n_estimators": 5, "n_members": 1}


class Bucket:
    """The server's bucket, as a client other than the product sees it."""

    def __init__(self, endpoint):
        import boto3

        self.endpoint, self.refuses = endpoint, None
        self.client = boto3.session.Session().client("s3", endpoint_url=endpoint)

    def __setitem__(self, key, data):
        self.client.put_object(Bucket="bucket", Key=key, Body=data)

    def __getitem__(self, key):
        return self.client.get_object(Bucket="bucket", Key=key)["Body"].read()

    def listed(self):
        keys = (entry["Key"] for entry in self.client.list_objects_v2(Bucket="bucket").get("Contents", []))
        return {key for key in keys if not key.endswith("/")}


@pytest.fixture(scope="module")
def server():
    moto = pytest.importorskip("moto.server")
    from werkzeug.serving import make_server

    store = moto.create_backend_app("s3")

    def application(request, respond):
        if bucket.refuses and bucket.refuses(request):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond("403 Forbidden", [("Content-Type", "application/xml")])
            return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]
        return store(request, respond)

    with make_server("127.0.0.1", 0, application, threaded=True) as http, pytest.MonkeyPatch.context() as patch:
        endpoint = f"http://127.0.0.1:{http.server_port}"
        for name in list(os.environ):
            if name.upper().startswith("AWS_") or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": "made-up"}
        settings |= {"EC2_METADATA_DISABLED": "true", "REGION": "us-east-1", "DEFAULT_REGION": "us-east-1"}
        for name, value in (settings | {"CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}).items():
            patch.setenv(f"AWS_{name}", value)
        bucket = Bucket(endpoint)
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        bucket.client.create_bucket(Bucket="bucket")
        yield bucket
        http.shutdown()


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=200).round(3), "zip": np.repeat(["01001", "02002"], 100)})
    return table.assign(y=table["x"] + table.index // 100)


@pytest.fixture(scope="module")
def model(table):
    return OrdBoostRegressor(**QUICK).fit(table, "y")


@pytest.fixture
def bucket(server, table, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.refuses = None
    for key in server.listed():
        server.client.delete_object(Bucket="bucket", Key=key)
    server["t.parquet"] = table.to_parquet(row_group_size=50)
    model.save("s3://bucket/m.ordboost")
    return server


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def put_partitions(bucket, table):
    for code, rows in table.groupby("zip"):
        bucket[f"parts/zip={code}/000000_0"] = rows.drop(columns="zip").to_parquet(index=False)
    bucket["parts/_temporary/0/part.parquet"] = bucket["parts/_SUCCESS"] = b"not a table"


def test_tables_and_models_in_python(bucket, table, model, tmp_path):
    put_partitions(bucket, table)
    for name, save in {"é 100%#.csv.gz": table.to_csv, "t.feather": table.to_feather}.items():
        save(tmp_path / name)
        bucket[name] = (tmp_path / name).read_bytes()
    loaded = ordboost.load("s3://bucket/m.ordboost")
    for key in ("t.parquet", "parts", "parts/", "é 100%#.csv.gz", "t.feather"):
        assert loaded.predict(f"s3://bucket/{key}").tolist() == model.predict(table).tolist()
        fitted = OrdBoostRegressor(**QUICK).fit(f"s3a://bucket/{key}", "y", eval_set="s3://bucket/t.parquet")
        assert fitted.model_.record.n_rows == 200
    for reader in (open_source, ordboost.load):
        with pytest.raises(FileNotFoundError, match="bucket/absent"):
            reader("s3://bucket/absent")


def test_a_delta_table(bucket, table):
    delta = pytest.importorskip("deltalake")
    for rows in (table, table[:30]):
        options = {"mode": "overwrite", "storage_options": {"aws_allow_http": "true"}}
        delta.write_deltalake("s3://bucket/delta", pa.Table.from_pandas(rows), **options)
    assert open_source("s3://bucket/delta").to_arrow(["x"])["x"].to_pylist() == table["x"][:30].tolist()
    with pytest.raises(ValueError, match="in environment variables"):
        open_source("s3://me:hush@bucket/delta")


def test_every_command(bucket, table, model):
    pytest.importorskip("onnx")
    pytest.importorskip("matplotlib")
    saved, data, few = "s3://bucket/m.ordboost", "s3://bucket/t.parquet", "-t y --n-estimators 7 --n-members 1"
    outputs = {
        "m.ordboost": f"fit {data} {few} --eval-set {data} --warm-start {saved}",
        "scores.csv": f"predict {saved} {data}",
        "shap.parquet": f"explain {saved} {data}",
        "folds.feather": f"cv {data} {few} --folds 2",
        "m.onnx": f"export {saved}",
        "page.html": f"report {saved} {data}",
    }
    for name, line in outputs.items():
        run(f"{line} -o s3://bucket/out/{name}")
    assert bucket.listed() == {"t.parquet", "m.ordboost", *(f"out/{name}" for name in outputs)}
    assert ordboost.load("s3://bucket/out/m.ordboost").n_estimators_ == 7
    assert list(map(float, bucket["out/scores.csv"].split()[1:])) == model.predict(table).tolist()
    assert [open_source(f"s3://bucket/out/{name}").n_rows for name in ("shap.parquet", "folds.feather")] == [200, 200]
    model.to_onnx("s3://bucket/again.onnx")
    assert bucket["out/m.onnx"] == bucket["again.onnx"] != b""
    assert b"</html>" in bucket["out/page.html"]
    assert "200" in run(f"evaluate {saved} {data}") and "zip" in run(f"inspect {saved}")


def test_dask(bucket, table):
    distributed = pytest.importorskip("distributed")
    from ordboost.dask import DaskOrdBoostRegressor

    put_partitions(bucket, table)
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
        scheduler = f"--scheduler {client.scheduler.address}"
        run(f"fit s3://bucket/parts -t y --n-estimators 5 {scheduler} -o s3://bucket/d.ordboost")
        model = DaskOrdBoostRegressor(n_estimators=5).fit("s3://bucket/parts", "y")
        assert model.predict("s3://bucket/t.parquet").compute().tolist() == model.predict(table).tolist()
    assert ordboost.load("s3://bucket/d.ordboost").schema_.equals(model.schema_)


def test_mistakes_are_refused_before_any_work(bucket, table, monkeypatch):
    put_partitions(bucket, table)
    monkeypatch.setattr(OrdBoostRegressor, "fit", lambda *_, **__: pytest.fail("The fit began."))
    fit, before = "fit s3://bucket/parts -t y -o", bucket.listed()
    assert "does not exist" in run("fit s3://bucket/absent.csv -t y -o m", 2)
    assert "would overwrite" in run("predict s3://bucket/m.ordboost s3://bucket/t.parquet -o s3://bucket/t.parquet", 1)
    assert "inside the input" in run(f"{fit} s3://bucket/parts/m", 1)
    assert "it is a folder" in run("fit s3://bucket/t.parquet -t y -o s3://bucket/parts", 1)
    assert "Cannot write s3://absent/m" in run(f"{fit} s3://absent/m", 1)
    assert "Cannot reach nowhere://m" in run(f"{fit} nowhere://m", 1)
    bucket.refuses = lambda request: request["REQUEST_METHOD"] in ("PUT", "POST")
    assert "Cannot write s3://bucket/m" in run(f"{fit} s3://bucket/m", 1)
    assert bucket.listed() == before


def test_a_failed_write_leaves_the_earlier_object(bucket):
    bucket["out.csv"] = b"earlier"
    with pytest.raises(KeyboardInterrupt), TableWriter("s3://bucket/out.csv") as writer:
        writer.write(pa.table({"x": [1]}))
        raise KeyboardInterrupt
    bucket.refuses = lambda request: "partNumber=2" in request["QUERY_STRING"]
    with pytest.raises(OSError, match="left as it was"), atomic_write("s3://bucket/out.csv") as file:
        file.write(bytes(25 * 2**20))
    assert bucket["out.csv"] == b"earlier"
    assert bucket.listed() == {"t.parquet", "m.ordboost", "out.csv"}


def test_ctrl_c_saves_beside_the_earlier_model(bucket, monkeypatch):
    def interrupt(progress):
        if progress.n_trees == 3:
            raise KeyboardInterrupt

    earlier = bucket["m.ordboost"]
    monkeypatch.setattr(OrdBoostRegressor, "fit", partialmethod(OrdBoostRegressor.fit, callbacks=[interrupt]))
    said = run("fit s3://bucket/t.parquet -t y --n-estimators 9 -o s3://bucket/m.ordboost", 130)
    assert bucket["m.ordboost"] == earlier
    assert ordboost.load(said.split()[-1]).n_estimators_ == 3


def test_an_address_may_hold_options_and_a_password_which_is_never_shown(bucket):
    options = f"?scheme=http&endpoint_override={bucket.endpoint.removeprefix('http://')}"
    said = run(f"predict s3://bucket/m.ordboost s3://bucket/t.parquet{options} -o s3://me:hush@bucket/p.csv{options}")
    assert said == "Wrote 200 predictions to s3://bucket/p.csv\n"


@pytest.mark.parametrize("root", ["gs://bucket", "abfs://container@account.dfs.core.windows.net"])
def test_other_stores_are_written_through_a_draft(root, model, table, tmp_path, monkeypatch):
    """A folder stands in for the store. Like Azure, it empties a file as soon as that is opened for writing."""
    from ordboost import files

    def stand_in(store):
        assert store == f"{root}/"
        return fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "top/"

    def cut_short(content, target, put=files._put):
        put(content[:9], target)
        raise OSError("connection reset")

    (tmp_path / "top").mkdir()
    monkeypatch.setattr(locations, "_connected", stand_in)
    model.save(f"{root}/m")
    monkeypatch.setattr(files, "_put", cut_short)
    with pytest.raises(OSError, match=f"Cannot write {root}/m, which was left as it was"):
        model.save(f"{root}/m")
    assert ordboost.load(f"{root}/m").predict(table).tolist() == model.predict(table).tolist()
    assert [path.name for path in (tmp_path / "top").iterdir()] == ["m"]
