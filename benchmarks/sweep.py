"""Time every job through every interface on one made-up table, and then with one thing changed at a time.

    python benchmarks/sweep.py [--rows 10000] [--tables rows columns] [--dask]

The first column is in seconds, and the others are multiples of it. Ten times the size should cost under ten times.
"""

import argparse
import contextlib
import io
import runpy
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

import ordboost
from ordboost import cli

feed = runpy.run_path(str(Path(__file__).parents[1] / "examples/onnx_serving.py"))["feed"]
TABLES = {
    "usual": {},
    "rows": {"more_rows": 10},
    "columns": {"n_columns": 120},
    "levels": {"n_levels": 1000},
    "classes": {"n_classes": 30},
    "dated": {"extra": "date"},
    "text": {"extra": "text"},
    "embedding": {"extra": "embedding"},
}


def table(n_rows, more_rows=1, n_columns=12, n_levels=100, n_classes=3, extra=None):
    """A third of the columns are categories."""
    rng, n_rows = np.random.default_rng(0), n_rows * more_rows
    numbers, codes = (
        rng.normal(size=(n_columns * 2 // 3, n_rows)),
        rng.integers(n_levels, size=(n_columns // 3, n_rows)),
    )
    frame = pd.DataFrame({f"x{at}": own for at, own in enumerate(numbers)})
    frame = frame.join(pd.DataFrame({f"c{at}": np.char.add("v", own.astype(str)) for at, own in enumerate(codes)}))
    score = numbers[0] * numbers[1] + np.sin(numbers[2:5]).sum(axis=0) + rng.normal(size=n_levels)[codes[0]]
    if extra == "date":
        frame["date"] = pd.Timestamp("2020") + pd.to_timedelta(days := rng.integers(1000, size=n_rows), "D")
        score += days / 300
    elif extra == "text":
        words = rng.zipf(1.3, size=(n_rows, 15)) % 5000
        frame["text"] = [" ".join(f"w{word}" for word in row) for row in words]
        score += rng.normal(size=5000)[words].sum(axis=1) / 4
    elif extra == "embedding":
        frame["vector"] = list(vectors := rng.standard_normal((n_rows, 256), np.float32))
        score += vectors.sum(axis=1) / 16
    return frame.assign(y=pd.qcut(score + rng.logistic(size=n_rows) / 2, n_classes, labels=False))


def jobs(frame, folder, with_dask):
    """Yield each job's name and the job, in an order in which each has what it needs."""
    data, saved, graph = (str(folder / name) for name in ("data.parquet", "model.ordboost", "model.onnx"))
    model, X = ordboost.OrdBoostClassifier(), frame.drop(columns="y")
    frame.to_parquet(data)
    yield "fit", lambda: model.fit(frame, "y")
    yield "predict", lambda: model.predict_proba(X)
    yield "predict 1,000 rows singly", lambda records=X[:1000].to_dict("records"): list(map(model.predict_one, records))  # noqa: B008
    yield "SHAP values of 1,000 rows", lambda: model.shap_values(X[:1000])
    yield "reasons for 1,000 rows", lambda: model.reasons(X[:1000])
    yield "drift", lambda: model.drift(X)
    yield "save", lambda: model.save(saved)
    yield "load", lambda: ordboost.load(saved)
    yield "ONNX: export", lambda: model.to_onnx(graph)
    session = onnxruntime.InferenceSession(graph)
    inputs = feed(session, X[:1000])
    yield "ONNX: predict 1,000 rows", lambda: session.run(None, inputs)
    for command in (
        ["predict", saved, data, "-o", str(folder / "scores.csv")],
        ["evaluate", saved, data],
        ["report", saved, data, "-o", str(folder / "report.html")],
        ["fit", data, "--target", "y", "--task", "classification", "-o", saved],
    ):
        yield f"command: {command[0]}", lambda command=command: cli.main(command, standalone_mode=False)
    if with_dask:
        from ordboost.dask import DaskOrdBoostClassifier

        yield "Dask: fit", lambda: DaskOrdBoostClassifier().fit(data, "y")


def seconds_of(frame, with_dask):
    seconds = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        for name, job in jobs(frame, Path(folder), with_dask):
            began = time.perf_counter()
            job()
            seconds[name] = time.perf_counter() - began
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--tables", nargs="+", default=list(TABLES)[1:], choices=list(TABLES)[1:])
    parser.add_argument("--dask", action="store_true", help="also fit on two local workers")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with contextlib.ExitStack() as stack:
        if args.dask:
            from distributed import Client

            stack.enter_context(Client(n_workers=2, threads_per_worker=1, dashboard_address=None))
        seconds_of(table(500), args.dask)  # imports and compilation are measured apart
        found = {name: seconds_of(table(args.rows, **TABLES[name]), args.dask) for name in ["usual", *args.tables]}
    found = pd.DataFrame(found)
    print(found.div(found.usual, axis=0).round(1).assign(usual=found.usual.round(3)).to_string())


if __name__ == "__main__":
    main()
