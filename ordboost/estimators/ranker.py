"""Rank the rows of each group."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordboost.boosting.losses import Loss
from ordboost.boosting.problem import Problem
from ordboost.boosting.ranking import lambdamart, ndcg
from ordboost.estimators.base import OrdBoost
from ordboost.estimators.inputs import Rows
from ordboost.estimators.parameters import one_of
from ordboost.frames import open_source


@dataclass(kw_only=True, repr=False, eq=False)
class OrdBoostRanker(OrdBoost):
    """LambdaMART by ordered boosting. `group_column` says which rows compete, and the target is their relevance.

    `predict` gives scores: within a group, higher ranks first. docs/parameters.md describes every parameter.
    """

    _NAME = "OrdBoostRanker"
    _LOSSES = one_of("lambdamart")

    loss: Any = "lambdamart"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Mean NDCG@10 over the groups. `y` and `sample_weight` may be names of columns."""
        roles = {"group_column": self._model.info["roles"]["group_column"]}
        rows = self._read_rows(open_source(X), y, sample_weight, roles)
        assert rows.groups is not None
        return ndcg(rows.targets[:, 0], self.predict(rows.source), rows.groups, 10, rows.weights)

    def _learning_rows(self, rows: Rows) -> Rows:
        rows = rows.weighty()
        if rows.groups is None:
            raise ValueError("A ranker needs group_column: the column that says which rows are ranked together.")
        if rows.times is None:
            return rows
        latest = np.zeros(rows.groups.max() + 1, np.int64)  # a group is one event, so no cut by time may divide it
        np.maximum.at(latest, rows.groups, rows.times)
        return replace(rows, times=latest[rows.groups])

    def _loss_for(self, problem: Problem, learning: Rows) -> Loss:
        if problem.targets.shape[1] > 1:
            raise ValueError("A ranker needs a single target.")
        assert problem.groups is not None
        return lambdamart(problem.targets[:, 0], problem.groups)
