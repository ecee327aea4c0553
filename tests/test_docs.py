"""Run the Python blocks of the README and the docs: each page from top to bottom, on small tables."""

import contextlib
import re
from pathlib import Path

import distributed
import matplotlib.pyplot as plt
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import shap

import ordboost

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(page.read_text("utf-8"))
]


def tables():
    """Those that the pages take for granted."""
    rng, n_rows = np.random.default_rng(0), 150
    flights = pd.read_parquet(ROOT / "data" / "flights.parquet", columns=["carrier", "distance", "late"])[::100]
    train, test = flights[:n_rows], flights[n_rows:]
    x = pd.DataFrame({"age": rng.normal(size=n_rows), "job": rng.choice(list("abc"), n_rows)})
    sales = pd.DataFrame({"month": pd.date_range("2020", periods=25, freq="MS").repeat(6), "shop": list("abcdef") * 25})
    return {
        **dict.fromkeys(["train", "tuesday"], train),
        **dict.fromkeys(["test", "new"], test),
        "X": x,
        "y": (x.age + rng.normal(size=n_rows) > 0).astype(int),
        "policies": x.assign(years=rng.uniform(0.1, 1, n_rows), claims=rng.poisson(np.exp(x.age))),
        "patients": x.assign(days=rng.lognormal(5 - x.age), died=rng.random(n_rows) < 0.7),
        "results": x.assign(query=np.arange(n_rows) // 10, relevance=(x.age > 0).astype(int)),
        "history": sales.assign(sold=np.arange(n_rows) + rng.normal(size=n_rows)),
        "next_year": sales.assign(month=sales.month + pd.DateOffset(years=3)),
    }


@pytest.fixture
def local_services(tmp_path, monkeypatch):
    """Whatever address a page shows, its cluster is in this process, and MLflow's store is a folder."""
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    with contextlib.ExitStack() as stack:

        class LocalClient(distributed.Client):
            def __init__(self, address):
                loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
                super().__init__(n_workers=1, processes=False, **loopback)
                stack.enter_context(self)

        monkeypatch.setattr(distributed, "Client", LocalClient)
        yield
    plt.close("all")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_blocks_run(page, tmp_path, monkeypatch, local_services):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = tables() | {name: getattr(ordboost, name) for name in ordboost.__all__}
    names |= {
        "np": np,
        "pd": pd,
        "ordboost": ordboost,
        "shap": shap,
        "onnxruntime": onnxruntime,
        "contextlib": contextlib,
    }
    names["model"] = ordboost.OrdBoostClassifier(n_estimators=5, n_members=1).fit(names["train"], "late")
    names["model"].save("monday.ordboost")
    Path("data").mkdir()
    Path("requirements.txt").write_text("numpy")
    for path in ("train.parquet", "new.parquet", "data/flights.parquet"):
        names["train"].to_parquet(path)
    text = page.read_text("utf-8").replace('"/data/', '"')  # a cluster's shared folder
    for block in BLOCK.finditer(text):
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec"), names)
