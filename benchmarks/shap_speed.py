"""Time SHAP values against CatBoost's, with the same number and depth of trees. Needs catboost.

python benchmarks/shap_speed.py [--rows 20000] [--trees 500] [--threads 2]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import catboost
import numpy as np

from ordboost import OrdBoostClassifier, OrdBoostRegressor

CASES = ((4, 0), (6, 0), (8, 0), (6, 7))  # depth, and classes or 0 for regression


def make_data(n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20)).astype(np.float32)
    y = np.sin(X[:, :10] * 2).sum(axis=1) + (X[:, 10:15] * X[:, 15:]).sum(axis=1) + rng.normal(size=n_rows)
    return X, np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if n_classes else y


def seconds(explain: Callable[[], object]) -> float:
    """The best of up to three runs; one, if it is slow."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        began = time.perf_counter()
        explain()
        times.append(time.perf_counter() - began)
    return min(times)


def compare(depth: int, n_classes: int, n_rows: int, n_trees: int, n_threads: int) -> None:
    X, y = make_data(n_rows, n_classes)
    our_kind = OrdBoostClassifier if n_classes else OrdBoostRegressor
    their_kind = catboost.CatBoostClassifier if n_classes else catboost.CatBoostRegressor
    shared = {"n_estimators": n_trees, "max_depth": depth, "learning_rate": 0.05}
    ours = our_kind(**shared, boosting="plain", n_members=1, linear_leaves=True, n_jobs=n_threads).fit(X, y)
    theirs = their_kind(**shared, thread_count=n_threads, verbose=0, allow_writing_files=False).fit(X, y)
    ours.shap_values(X[:1])  # compile
    task = f"{n_classes} classes" if n_classes else "regression"
    assert ours.model_.forest.depths.mean() > depth - 0.5, "trees that stop short would flatter the ratio"
    for size in (1, n_rows):
        own = seconds(partial(ours.shap_values, X[:size]))
        pool = catboost.Pool(X[:size])
        peer = seconds(partial(theirs.get_feature_importance, pool, type="ShapValues", thread_count=n_threads))
        print(f"| {task} | {depth} | {size:,} | {own * 1000:,.1f} | {peer * 1000:,.1f} | {peer / own:.0f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--trees", type=int, default=500)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    print("| Task | Depth | Rows | ordboost, ms | CatBoost, ms | Ratio |\n|---|---|---|---|---|---|")
    for depth, n_classes in CASES:
        compare(depth, n_classes, options.rows, options.trees, options.threads)


if __name__ == "__main__":
    main()
