"""Prediction beside CatBoost: a DataFrame at equal tree count, and one row.

    python benchmarks/predict_speed.py DATA_FOLDER [--learners ordboost catboost] [--threads 2]

DATA_FOLDER holds adult.parquet. Each figure is the best of several calls, which the learners take turns at.
On one thread it is processor time, which other programs disturb less.
"""

import argparse
import time
import timeit
from functools import partial
from pathlib import Path

import pandas as pd
import synthetic
from fit_speed import build


def best_seconds(calls, n_threads, number, turns):
    clock = time.process_time if n_threads == 1 else time.perf_counter
    timers = {own: timeit.Timer(call, timer=clock) for own, call in calls.items()}
    seconds = [{own: timer.timeit(number) / number for own, timer in timers.items()} for _ in range(turns)]
    return {own: min(turn[own] for turn in seconds) for own in calls}


def on_threads(learner, n_threads):
    """CatBoost predicts on every core, whatever it was fitted on."""
    return {"thread_count": n_threads} if learner.startswith("catboost") else {}


def report(label, seconds, unit, scale):
    ours = next(iter(seconds.values()))
    figures = (f"{learner} {took * scale:8.2f} {unit} ({took / ours:.1f}x)" for learner, took in seconds.items())
    print(f"{label:46}", *figures, flush=True)


def batches(name, X, y, args):
    for n_trees in args.trees:
        models = {own: build(own, X, args.threads, n_trees).fit(X[:20_000], y[:20_000]) for own in args.learners}
        for n_rows in (1000, len(X)):
            calls = {
                own: partial(model.predict_proba, X[:n_rows], **on_threads(own, args.threads))
                for own, model in models.items()
            }
            seconds = best_seconds(calls, args.threads, number=max(1, 10_000 // n_rows), turns=9)
            report(f"{name}, {n_trees} trees, {n_rows} rows", seconds, "ms", 1e3)


def single_rows(X, y, learners):
    """Default models. CatBoost gets a list and one thread, its quickest form."""
    record, models = X.iloc[:1].to_dict("records")[0], {}
    if "ordboost" in learners:
        from ordboost import OrdBoostClassifier

        ours = OrdBoostClassifier().fit(X, y)
        models["ordboost"] = (ours.predict_one, ours.predict_proba_one, record)
    if "catboost" in learners:
        from catboost import CatBoostClassifier

        peer = CatBoostClassifier(cat_features=list(X.select_dtypes("category")), verbose=0, allow_writing_files=False)
        models["catboost"] = (peer.fit(X, y).predict, peer.predict_proba, list(record.values()))
    for index, label in enumerate(("label", "probabilities")):
        calls = {own: partial(model[index], model[2], **on_threads(own, 1)) for own, model in models.items()}
        seconds = best_seconds(calls, 1, number=50, turns=60)
        report(f"adult, default model, one row's {label}", seconds, "us", 1e6)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--learners", nargs="+", default=["ordboost", "catboost"])
    parser.add_argument("--trees", nargs="+", type=int, default=[200, 1000])
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    X, y = synthetic.numeric(200_000, 28)
    batches("28 numbers", pd.DataFrame(X).add_prefix("x"), y, args)
    adult = pd.read_parquet(args.data / "adult.parquet")
    y = pd.factorize(adult.pop("income"))[0]
    for name in adult.select_dtypes(exclude="number"):
        adult[name] = adult[name].astype("string").fillna("?").astype("category")
    batches("adult", adult, y, args)
    single_rows(adult[:32_561], y[:32_561], args.learners)


if __name__ == "__main__":
    main()
