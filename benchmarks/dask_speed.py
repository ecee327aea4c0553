"""Two one-thread Dask workers on loopback, against the local two-thread fit and the peers' Dask trainers.

    python benchmarks/dask_speed.py speed [--rows 5000000] [--trees 200]
    python benchmarks/dask_speed.py loss DATA_FOLDER [--seeds 3]

Times run from a frame in memory (the workers', for Dask) to a fitted model, after an untimed fit on a few rows.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait
from sklearn.metrics import log_loss, root_mean_squared_error

from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.dask import DaskOrdBoostClassifier, DaskOrdBoostRegressor

COLUMNS, DEPTH, RATE, PARTITIONS = 28, 6, 0.2, 10
TABLES = {
    "kick": ("IsBadBuy", (OrdBoostClassifier, DaskOrdBoostClassifier)),
    "flights": ("arr_delay", (OrdBoostRegressor, DaskOrdBoostRegressor)),
}
Scorer = Callable[[pd.DataFrame, int], np.ndarray]  # probabilities from the first so many trees


def synthetic(n_rows: int, seed: int) -> pd.DataFrame:
    """Normal columns, and a label that depends on gated products of them."""
    rng, shape = np.random.default_rng(seed), np.random.default_rng(0)
    x = rng.standard_normal((COLUMNS, n_rows), np.float32)
    odds = 0.3 * shape.normal(size=8) @ x[:8]
    for (a, b, gate), (size, shift, edge) in zip(
        shape.integers(20, size=(30, 3)), shape.normal(size=(30, 3)), strict=True
    ):
        odds += 0.7 * size * np.tanh(x[a] * x[b] + np.float32(shift)) * (x[gate] > edge)
    labels = rng.logistic(size=n_rows) < odds
    return pd.DataFrame(x.T, columns=[f"x{index}" for index in range(COLUMNS)]).assign(y=labels.astype(np.int8))


def on_workers(client: Client, n_rows: int) -> dd.DataFrame:
    workers = sorted(client.nthreads())
    parts = [
        client.submit(synthetic, n_rows // PARTITIONS, 1 + index, workers=[workers[index % len(workers)]])
        for index in range(PARTITIONS)
    ]
    wait(parts)
    return dd.from_delayed(parts, meta=synthetic(0, 0), verify_meta=False)


def timed(fit: Callable[[Any, int], Any], few: Any, rows: Any, n_trees: int) -> tuple[Any, float]:
    fit(few, 2)
    started = time.perf_counter()
    return fit(rows, n_trees), time.perf_counter() - started


def fit_xgboost(client: Client, frame: dd.DataFrame, n_trees: int) -> Scorer:
    from xgboost import dask as xgb
    from xgboost.collective import Config

    matrix = xgb.DaskQuantileDMatrix(client, frame.drop(columns="y"), frame.y)
    params = {"objective": "binary:logistic", "max_depth": DEPTH, "eta": RATE}
    booster = xgb.train(client, params, matrix, n_trees, coll_cfg=Config(tracker_host_ip="127.0.0.1"))["booster"]
    return lambda rows, first: booster.inplace_predict(rows, iteration_range=(0, first))


def fit_lightgbm(client: Client, frame: dd.DataFrame, n_trees: int) -> Scorer:
    from lightgbm import DaskLGBMClassifier

    model = DaskLGBMClassifier(
        n_estimators=n_trees, learning_rate=RATE, max_depth=DEPTH, num_leaves=2**DEPTH, verbose=-1
    )
    booster = model.set_params(client=client).fit(frame.drop(columns="y"), frame.y).booster_
    return lambda rows, first: booster.predict(rows, num_iteration=first)


def speed(client: Client, options: argparse.Namespace) -> None:
    test, settings = synthetic(200_000, 1000), {"max_depth": DEPTH, "learning_rate": RATE, "n_members": 1}
    few, frame = on_workers(client, 20_000), on_workers(client, options.rows)

    def fit_cluster(rows: dd.DataFrame, n_trees: int) -> Any:
        return DaskOrdBoostClassifier(n_estimators=n_trees, **settings).fit(rows, "y")

    def fit_local(rows: pd.DataFrame, n_trees: int) -> Any:
        return OrdBoostClassifier(n_estimators=n_trees, n_jobs=2, **settings).fit(rows, "y")

    def show(name: str, n_trees: int, seconds: float, loss: float) -> None:
        print(f"{name:28} {n_trees:6} {seconds:8.1f} {loss:9.4f}", flush=True)

    print(f"{options.rows:,} rows x {COLUMNS}\n{'':28} {'trees':>6} {'seconds':>8} {'log loss':>9}")
    local, local_seconds = timed(fit_local, test[:20_000], frame.compute(), options.trees)
    show("ordboost, local, 2 threads", options.trees, local_seconds, log_loss(test.y, local.predict_proba(test)))
    model, seconds = timed(fit_cluster, few, frame, options.trees)
    loss = log_loss(test.y, model.predict_proba(test))
    show("ordboost, Dask", options.trees, seconds, loss)
    ratios, rows = {"the local fit": seconds / local_seconds}, test.drop(columns="y")
    for name in options.peers:  # with the fewest trees that match the loss, but never more than ordboost's

        def fit_peer(data: dd.DataFrame, n_trees: int, name: str = name) -> Scorer:
            return {"xgboost": fit_xgboost, "lightgbm": fit_lightgbm}[name](client, data, n_trees)

        n_trees = options.trees
        scorer, peer_seconds = timed(fit_peer, few, frame, n_trees)
        losses = {first: log_loss(test.y, scorer(rows, first)) for first in range(n_trees, 0, -max(n_trees // 20, 1))}
        enough = min((first for first, own in losses.items() if own <= loss), default=n_trees)
        if enough < n_trees:
            _, peer_seconds = timed(fit_peer, few, frame, enough)
        show(f"{name}, Dask", enough, peer_seconds, losses[enough])
        ratios[name] = seconds / peer_seconds
    print("ordboost on Dask takes", ", ".join(f"{ratio:.2f} x {name}" for name, ratio in ratios.items()))
    print(model.traffic_)


def losses(client: Client, options: argparse.Namespace) -> None:
    """A random fifth is held out. The partitions are sorted by target, the hardest case for ordered statistics."""
    print(f"{'':8} {'local':>9} {'Dask':>9} {'change':>7} {'MB a tree':>10} {'round trips':>12}")
    for name in options.on:
        target, kinds = TABLES[name]
        table = pd.read_parquet(options.data / f"{name}.parquet").sample(frac=1, random_state=0)
        test, train = table[: len(table) // 5], table[len(table) // 5 :].sort_values(target, kind="stable")
        cuts, workers = np.array_split(np.arange(len(train)), 2), sorted(client.nthreads())
        parts = [client.scatter(train.iloc[rows], workers=[own]) for rows, own in zip(cuts, workers, strict=True)]
        frame, scores = dd.from_delayed(parts, meta=train[:0], verify_meta=False), np.zeros((options.seeds, 2))
        for seed, which in np.ndindex(scores.shape):
            model = kinds[which](random_state=seed, n_estimators=options.trees).fit((train, frame)[which], target)
            if name == "kick":
                scores[seed, which] = log_loss(test[target], model.predict_proba(test))
            else:
                scores[seed, which] = root_mean_squared_error(test[target], model.predict(test))
        (local, cluster), traffic = scores.mean(axis=0), model.traffic_
        print(
            f"{name:8} {local:9.5f} {cluster:9.5f} {cluster / local - 1:+7.2%}"
            f" {traffic['bytes_per_tree'] / 1e6:10.2f} {traffic['round_trips_per_tree']:12.1f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("speed")
    command.add_argument("--rows", type=int, default=5_000_000)
    command.add_argument("--trees", type=int, default=200)
    command.add_argument("--peers", nargs="*", choices=["xgboost", "lightgbm"], default=["xgboost", "lightgbm"])
    command.set_defaults(run=speed)
    command = commands.add_parser("loss")
    command.add_argument("data", type=Path, help="a folder with flights.parquet and kick.parquet")
    command.add_argument("--on", nargs="+", choices=list(TABLES), default=list(TABLES))
    command.add_argument("--seeds", type=int, default=1)
    command.add_argument("--trees", type=int, help="n_estimators; by default the fits stop early")
    command.set_defaults(run=losses)
    options = parser.parse_args()
    dask.config.set({"dataframe.convert-string": False})
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        options.run(client, options)


if __name__ == "__main__":
    main()
