"""Rank the rows of each group."""

from dataclasses import dataclass
from typing import Any

from ordboost.boosting.losses.ranking import ndcg
from ordboost.dataset import Roles, read_rows
from ordboost.dataset.arguments import warn_if_reordered
from ordboost.estimators.base import OrdBoost
from ordboost.frames import open_source


@dataclass(kw_only=True, repr=False, eq=False)
class OrdBoostRanker(OrdBoost):
    """LambdaMART by ordered boosting. `group_column` says which rows compete, and the target is their relevance.

    `predict` gives scores: within a group, higher ranks first. docs/parameters.md describes every parameter.
    """

    task = "ranking"

    loss: Any = "lambdamart"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Mean NDCG@10 over the groups. `y` and `sample_weight` may be names of columns."""
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        roles = Roles(self.task, group_column=self._model.record.roles["group_column"])
        rows = read_rows(open_source(X).without_empty_records(), y, sample_weight, roles)
        return ndcg(rows.targets, self.predict(rows.source))
