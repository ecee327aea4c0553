"""Fit time beside the peers: 200 trees of depth 6 at rate 0.2, one member, the same threads.

    python benchmarks/fit_speed.py [numeric wide classes sparse categorical] [--learners ...] [--scale 0.1]

Each learner keeps its other defaults. `ordboost:600` grows 600 trees instead, to compare at equal loss.
"""

import argparse
import time

import numpy as np
import synthetic
from sklearn.metrics import log_loss

CASES = {
    "numeric": (1_000_000, lambda rows, seed: synthetic.numeric(rows, 28, seed=seed)),
    "wide": (50_000, lambda rows, seed: synthetic.numeric(rows, 1000, seed=seed)),
    "classes": (200_000, lambda rows, seed: synthetic.numeric(rows, 50, 10, seed=seed)),
    "sparse": (100_000, lambda rows, seed: synthetic.one_hot(rows, seed=seed)),
    "categorical": (2_000_000, lambda rows, seed: synthetic.categorical(rows, seed=seed)),
}


def build(learner, X, threads, n_trees=200):
    name, _, count = learner.partition(":")
    shared = {"n_estimators": int(count or n_trees), "learning_rate": 0.2, "max_depth": 6}
    if name == "ordboost":
        from ordboost import OrdBoostClassifier

        return OrdBoostClassifier(n_members=1, n_jobs=threads, **shared)
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(num_leaves=64, n_jobs=threads, verbose=-1, **shared)
    if name == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_jobs=threads, enable_categorical=True, **shared)
    from catboost import CatBoostClassifier

    return CatBoostClassifier(
        boosting_type="Ordered" if name == "catboost-ordered" else "Plain",
        cat_features=list(X.select_dtypes("category")) if hasattr(X, "dtypes") else None,
        thread_count=threads,
        verbose=0,
        allow_writing_files=False,
        **shared,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--learners", nargs="+", default=["ordboost", "lightgbm", "xgboost", "catboost"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1.0, help="a multiple of the rows")
    args = parser.parse_args()
    for case in args.cases:
        n_rows, make = CASES[case]
        X, y = make(int(n_rows * args.scale), 0)
        X_test, y_test = make(min(n_rows, 200_000), 1)
        build("ordboost", X, args.threads, 10).fit(X[:2000], y[:2000])  # compilation is measured apart
        first = None
        for learner in args.learners:
            began, cpu_began = time.perf_counter(), time.process_time()
            model = build(learner, X, args.threads).fit(X, y)
            seconds, cpu = time.perf_counter() - began, time.process_time() - cpu_began
            first = first or seconds
            loss = log_loss(y_test, model.predict_proba(X_test), labels=np.unique(y))
            print(
                f"{case:12}{learner:18}{seconds:8.2f} s {seconds / first:6.1f}x  cpu {cpu:7.1f} s  log loss {loss:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
