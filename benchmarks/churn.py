"""The classic churn experiment: stumps with early stopping, beside each library's defaults.

Usage: python benchmarks/churn.py DATA_FOLDER [--splits N]

Each split has 500 validation and 500 test rows. Stumps stop on the validation rows; defaults train on them too.
"""

import argparse
import time
from pathlib import Path

import lightgbm
import pandas as pd
from catboost import CatBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from ordboost import OrdBoostClassifier

STUMPS = {"max_depth": 1, "learning_rate": 0.01, "n_estimators": 5000, "early_stopping_rounds": 10}
BOOSTERS = {
    "ordboost": lambda **settings: OrdBoostClassifier(n_jobs=1, **settings),
    "catboost": lambda **settings: CatBoostClassifier(verbose=0, thread_count=1, allow_writing_files=False, **settings),
    "lightgbm": lambda **settings: lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, **settings),
    "xgboost": lambda **settings: XGBClassifier(n_jobs=1, **settings),
}


def fits(X, y):
    """Each model with the arguments of its fit. The first 500 rows are the validation rows."""
    usual = {"eval_set": [(X[:500], y[:500])]}
    options = {"xgboost": usual | {"verbose": False}, "lightgbm": {"eval_X": X[:500], "eval_y": y[:500]}}
    for name, make in BOOSTERS.items():
        yield f"{name}, stumps", make(**STUMPS), (X[500:], y[500:]), options.get(name, usual)
        yield f"{name}, defaults", make(), (X, y), {}
    yield "logistic regression", make_pipeline(StandardScaler(), LogisticRegression()), (X, y), {}


def measure(frame, seed):
    X = frame.sample(frac=1, random_state=seed, ignore_index=True)
    y = X.pop("Churn")
    for name, model, data, options in fits(X[500:], y[500:]):
        began = time.process_time()
        model.fit(*data, **options)
        seconds, chances = time.process_time() - began, model.predict_proba(X[:500])[:, 1]
        yield name, accuracy_score(y[:500], chances > 0.5), log_loss(y[:500], chances), seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    args = parser.parse_args()
    frame = pd.read_parquet(args.folder / "iranian_churn.parquet")
    rows = [row for seed in range(args.splits) for row in measure(frame, seed)]
    table = pd.DataFrame(rows, columns=["model", "accuracy", "log loss", "CPU s"]).groupby("model", sort=False)
    print(table.agg({"accuracy": ["mean", "std"], "log loss": "mean", "CPU s": "median"}).round(4).to_string())
