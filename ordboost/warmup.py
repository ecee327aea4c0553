"""Compile every kernel by small fits and predictions that between them take every path."""

from typing import Any

import numpy as np

from ordboost.boosting.losses.survival import concordance
from ordboost.dataset import Targets
from ordboost.estimators import OrdBoostClassifier, OrdBoostRanker, OrdBoostRegressor
from ordboost.features.oblique import learn_sums
from ordboost.kernels.lookup import index_keys

_N_ROWS = 600


def compile_kernels() -> None:
    table, signal = _sample()
    few_trees: dict[str, Any] = {"n_estimators": 12, "n_members": 1, "learning_rate": 0.5}
    narrow = {"number": signal.astype(np.float32)}
    fits = [
        (OrdBoostRegressor(early_stopping_rounds=4, **few_trees), table, signal),
        (OrdBoostRegressor(time_column="number", **few_trees), table, signal),
        (OrdBoostRegressor(**few_trees), narrow, signal),
        *((OrdBoostClassifier(**few_trees), table, signal.argsort().argsort() * n // _N_ROWS) for n in (3, 12)),
        (OrdBoostRanker(group_column="few", **few_trees), table, (signal > 0).astype(int)),
    ]
    for estimator, X, y in fits:
        estimator.fit(X, y).predict(X)
        estimator.predict_one({name: column[0] for name, column in X.items()})
        if hasattr(estimator, "shap_values"):
            estimator.shap_values({name: column[:1] for name, column in X.items()})
    concordance(Targets(signal[:, None]), signal)
    learn_sums([0], signal[:, None], np.ones((_N_ROWS, 2), np.float32), seed=0)
    index_keys(np.zeros(0, np.int64), np.full((2, 2), -1, np.int64))  # only large combinations are hashed


def _sample() -> tuple[dict[str, Any], np.ndarray]:
    """A column of each kind, and a target that needs them all."""
    rng = np.random.default_rng(0)
    number, (few, many, word) = rng.normal(size=_N_ROWS), rng.integers([[3], [40], [4]], size=(3, _N_ROWS))
    table = {
        "number": number,
        "few": [f"level{code}" for code in few],
        "many": [f"level{code}" for code in many],
        "text": [f"word{code} row{row}" for row, code in enumerate(word)],
    }
    return table, number + few % 2 + 2 * (many % 2) + 2 * (word % 2) - 2.5
