"""Concordance on scikit-survival's public tables, against XGBoost's and CatBoost's AFT losses on their defaults.

Usage: python benchmarks/survival.py [TABLE ...] [--repeats N]       It needs: pip install scikit-survival
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import xgboost
from catboost import CatBoostRegressor
from sklearn.model_selection import RepeatedStratifiedKFold
from sksurv import datasets
from sksurv.metrics import concordance_index_censored

from ordboost import OrdBoostRegressor

TABLES = ["gbsg2", "whas500", "veterans_lung_cancer", "aids", "flchain"]


def read(name):
    X, y = getattr(datasets, f"load_{name}")()
    events, times = (y[field] for field in y.dtype.names)
    X = X.drop(columns="chapter", errors="ignore")  # flchain's cause of death
    return X[times > 0], times[times > 0], events[times > 0]


def ordboost_times(X, times, events, new):
    return OrdBoostRegressor(loss="aft", event_column="event", n_jobs=1).fit(X.assign(event=events), times).predict(new)


def xgboost_times(X, times, events, new):
    """100 rounds, as its scikit-learn interface has."""
    bounds = {"label_lower_bound": times, "label_upper_bound": np.where(events, times, np.inf)}
    rows = xgboost.DMatrix(X, enable_categorical=True, **bounds)
    booster = xgboost.train({"objective": "survival:aft", "nthread": 1}, rows, 100)
    return booster.predict(xgboost.DMatrix(new, enable_categorical=True))


def catboost_times(X, times, events, new):
    levels = dict.fromkeys(X.select_dtypes("category"), str)
    model = CatBoostRegressor(loss_function="SurvivalAft", verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(X.astype(levels), np.column_stack([times, np.where(events, times, -1)]), cat_features=list(levels))
    return model.predict(new.astype(levels))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--repeats", type=int, default=2, help="of five folds")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.tables:
        (X, times, events), results = read(name), []
        for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=args.repeats, random_state=0).split(X, events):
            for learner in (ordboost_times, xgboost_times, catboost_times):
                began = time.process_time()
                predicted = learner(X.iloc[train], times[train], events[train], X.iloc[test])
                seconds = time.process_time() - began
                score = concordance_index_censored(events[test], times[test], -predicted)[0]
                results.append((learner.__name__.removesuffix("_times"), score, seconds))
        by_learner = pd.DataFrame(results, columns=["learner", "concordance", "cpu_seconds"]).groupby("learner")
        print(f"{name}, {len(X):,} rows\n{by_learner.agg({'concordance': 'mean', 'cpu_seconds': 'median'}).round(3)}")
