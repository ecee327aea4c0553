"""What a grid search adds to the defaults on california_housing.

Usage: python benchmarks/grid_search.py DATA_FOLDER [--rows N]
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split

from ordboost import OrdBoostRegressor

GRID = {"max_depth": [4, 6, 8], "learning_rate": [0.05, 0.15], "reg_lambda": [1, 10]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=20_640)
    args = parser.parse_args()
    X = pd.read_parquet(args.folder / "california_housing.parquet").sample(args.rows, random_state=0)
    y = X.pop("MedHouseVal")
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=0)
    OrdBoostRegressor().fit(X_train[:200], y_train[:200])  # loads the kernels
    search = GridSearchCV(OrdBoostRegressor(), GRID, cv=3, scoring="neg_root_mean_squared_error")
    models = {"defaults": OrdBoostRegressor(), 'effort="best"': OrdBoostRegressor(effort="best"), "grid search": search}
    for name, model in models.items():
        began = time.process_time()
        model.fit(X_train, y_train)
        seconds = time.process_time() - began
        print(f"{name:14} RMSE {root_mean_squared_error(y_test, model.predict(X_test)):.4f} {seconds:7.1f} CPU s")
    print("The search chose", search.best_params_)
