"""Fits on a GPU beside those on all the cores of the same host.

    python benchmarks/gpu.py speed [--learners cuda cpu xgboost catboost lightgbm] [--rows 10000000]
    python benchmarks/gpu.py loss FILE:TARGET ... [--seeds 3]

`speed` grows 1,000 trees of depth 6 at rate 0.1 on 50 generated columns; the peers use their GPU modes.
`loss` takes the log loss or RMSE of default fits on a random fifth of each parquet file.
"""

import argparse
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import synthetic
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.boosting import loop


def build(learner, n_trees):
    shared = {"n_estimators": n_trees, "learning_rate": 0.1, "max_depth": 6}
    if learner == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(device="cuda", **shared)
    if learner == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(device="gpu", num_leaves=64, verbose=-1, **shared)
    if learner == "catboost":
        from catboost import CatBoostClassifier

        return CatBoostClassifier(task_type="GPU", verbose=0, allow_writing_files=False, **shared)
    return OrdBoostClassifier(device=learner, n_members=1, **shared)


def timed(model, X, y):
    """The seconds of the whole fit, and those that ordboost's loop spent on the trees."""
    runs, grow, began = [], loop.grow, time.perf_counter()
    with patch.object(loop, "grow", lambda *arguments: runs.append(grow(*arguments)) or runs[-1]):
        model.fit(X, y)
    return time.perf_counter() - began, runs[-1].seconds if runs else np.nan


def speed(args):
    (X, y), (X_test, y_test) = synthetic.numeric(args.rows, 50), synthetic.numeric(200_000, 50, seed=1)
    for learner in args.learners:
        build(learner, 10).fit(X[:50_000], y[:50_000])  # compilation is measured apart
        whole, trees = timed(model := build(learner, 1000), X, y)
        loss = log_loss(y_test, model.predict_proba(X_test))
        print(f"{learner:10} fit {whole:6.2f} s  trees {trees:6.2f} s  log loss {loss:.4f}", flush=True)


def loss_and_seconds(train, test, target, **params):
    if train[target].dtype.kind == "f":
        seconds, _ = timed(model := OrdBoostRegressor(**params), train, target)
        return root_mean_squared_error(test[target], model.predict(test)), seconds
    seconds, _ = timed(model := OrdBoostClassifier(**params), train, target)
    return log_loss(test[target], model.predict_proba(test)), seconds


def loss(args):
    for path, target in (table.rsplit(":", 1) for table in args.tables):
        frame, results = pd.read_parquet(path), {"cpu": [], "cuda": []}
        for seed in range(args.seeds):
            train, test = train_test_split(frame, test_size=0.2, random_state=seed)
            for device, own in results.items():
                own.append(loss_and_seconds(train, test, target, device=device, random_state=seed))
        cpu, cuda = map(np.array, results.values())
        print(
            f"{Path(path).stem:10} cpu {cpu[:, 0].mean():.5f} in {np.median(cpu[:, 1]):.2f} s  "
            f"cuda {cuda[:, 0].mean():.5f} in {np.median(cuda[:, 1]):.2f} s  by seed",
            *(f"{change:+.3%}" for change in cuda[:, 0] / cpu[:, 0] - 1),
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    (own := commands.add_parser("speed")).set_defaults(run=speed)
    own.add_argument("--learners", nargs="+", default=["cuda", "cpu", "xgboost", "catboost"])
    own.add_argument("--rows", type=int, default=10_000_000)
    (own := commands.add_parser("loss")).set_defaults(run=loss)
    own.add_argument("tables", nargs="+", metavar="FILE:TARGET")
    own.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
