"""The estimators that fit on a cluster. They differ from the local ones only in where the rows are."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Self

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import get_client
from sklearn.utils import check_random_state

from ordboost.boosting.loop import Control
from ordboost.boosting.training import Fitted
from ordboost.dask import tables
from ordboost.dask.cluster import crew_for
from ordboost.dask.steering import Brief
from ordboost.dask.training import ClusterFit
from ordboost.estimators import OrdBoostClassifier, OrdBoostRegressor
from ordboost.estimators.base import OrdBoost
from ordboost.estimators.loading import ESTIMATORS
from ordboost.estimators.task import Task
from ordboost.explain.giveaways import warn_of_giveaways
from ordboost.frames import open_source, read_numbers
from ordboost.model.model import Model
from ordboost.model.predictions import output_names

_LOCAL_ONLY = {"warm_start": False, "intervals": False}  # with the one value that each may have


@dataclass(frozen=True)
class _Predicted:
    """Stands for a table in `score`, which calls `predict` on it."""

    values: np.ndarray


class _OnCluster(OrdBoost):
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, eval_set: Any = None, callbacks: Any = None
    ) -> Self:
        """Fit on a Dask DataFrame or a parquet path, on the current `distributed.Client`.

        `y` and `sample_weight` are names of columns, or Dask Series partitioned like `X`. If a worker is lost, the
        trees grown so far stay in place and `WorkerLost` is raised.
        """
        try:
            with ExitStack() as self._resources:
                return super().fit(X, y, sample_weight, eval_set, callbacks)
        finally:
            for name in ("_resources", "_fit"):
                self.__dict__.pop(name, None)

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None) -> Task:
        deadline = time.monotonic() + (self.time_limit or np.inf)
        for name, usual in _LOCAL_ONLY.items():
            if getattr(self, name, usual) not in (usual, None):
                raise ValueError(f"{name}={getattr(self, name)!r} is not available on Dask. Use {self._NAME}.")
        if self.n_jobs is not None and self.n_jobs < -1:
            raise ValueError(f"On Dask, n_jobs counts each worker's threads, and cannot be {self.n_jobs}.")
        learning = tables.labelled(X, y, sample_weight)
        parts = [learning] if eval_set is None else [learning, tables.held_out(eval_set, y, sample_weight, learning)]
        crew = self._resources.enter_context(crew_for(_client(), parts, None if self.n_jobs == -1 else self.n_jobs))
        seed = self.random_state
        seed = int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(1 << 30))
        reader = self._local(random_state=seed, eval_metric=None)
        brief = Brief(reader, learning.targets, learning.weight, len(parts) > 1, seed, deadline - time.monotonic())
        self._fit = ClusterFit(crew, brief)
        return self._fit.task

    def _train(self, task: Task, control: Control) -> Fitted:
        return self._fit.train(control)

    def _adopt(self, model: Model, task: Task, facts: dict[str, Any]) -> None:
        if facts["held_out"] and not self._fit.brief.has_eval_set:
            facts["held_out"]["on"] = "folds"
        super()._adopt(model, task, facts)
        self.model_ = replace(self.model_, info=self.model_.info | {"n_rows": self._fit.n_rows})
        warn_of_giveaways(self._fit.plan.giveaways)

    def _local(self, **changes: Any) -> Any:
        return ESTIMATORS[self._NAME](**self.get_params(deep=False) | changes)

    def to_local(self) -> Any:
        """The same fitted model as an ordinary estimator, which needs no Dask."""
        local = self._local()
        local.model_ = self._model
        return local

    @property
    def traffic_(self) -> dict[str, float]:
        """The bytes and round trips between one worker and its parent: to set up, and for a tree of every member."""
        return self._model.info["traffic"]

    def predict(self, X: Any) -> Any:
        """For a Dask DataFrame or a parquet path, a lazy Series, or a frame where there are several outputs."""
        return X.values if isinstance(X, _Predicted) else self._by_partition("predict", X, "prediction")

    def explain(self, X: Any) -> Any:
        """For a Dask DataFrame or a parquet path, a lazy frame."""
        return self._by_partition("explain", X)

    def shap_values(self, X: Any) -> Any:
        """For a Dask DataFrame or a parquet path, what `explain` gives."""
        return self.explain(X) if tables.is_lazy(X) else super().shap_values(X)

    def _by_partition(self, method: str, X: Any, prefix: str = "") -> Any:
        if not tables.is_lazy(X):
            return getattr(self.to_local(), method)(X)
        frame, local = self._for_partitions(X)
        meta = _on_partition(frame._meta, self.to_local(), method, prefix)
        return frame.map_partitions(_on_partition, local, method, prefix, meta=meta, enforce_metadata=False)

    def _for_partitions(self, X: Any) -> tuple[dd.DataFrame, Any]:
        """The frame, and the model as one task that all its partitions share."""
        frame, local = tables.as_frame(X), self.to_local()
        self._model.schema.match(open_source(frame._meta))
        local.set_params(n_jobs=1, eval_metric=None)  # Dask runs partitions side by side
        return frame, dask.delayed(local, traverse=False)

    def _named_target(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        if not tables.is_lazy(X):
            return super()._named_target(X, y, sample_weight)
        table = tables.labelled(X, y, sample_weight)
        frame, local = self._for_partitions(table.frame)
        each = dask.compute(
            *(dask.delayed(_scored)(own, local, table.targets, table.weight) for own in frame.to_delayed())
        )
        if not any(each):
            raise ValueError("The data has no rows to score.")
        predicted, targets, weights = map(np.concatenate, zip(*filter(None, each), strict=True))
        return _Predicted(predicted), targets, weights


def _client() -> Any:
    try:
        return get_client()
    except ValueError:
        raise ValueError("There is no Dask client. Create a distributed.Client before fitting.") from None


def _on_partition(frame: pd.DataFrame, local: OrdBoost, method: str, prefix: str) -> pd.Series | pd.DataFrame:
    values = getattr(local, method)(frame)
    if isinstance(values, pd.DataFrame):
        return values
    if values.ndim == 1:
        return pd.Series(values, frame.index, name=prefix)
    return pd.DataFrame(values, frame.index, [f"{prefix}_{name}" for name in output_names(local.model_)])


def _scored(frame: pd.DataFrame, local: OrdBoost, targets: list[str], weight: str | None) -> tuple[np.ndarray, ...]:
    if not len(frame):
        return ()
    source = open_source(frame)
    _, values, _ = local._named_target(source, source.to_arrow(targets) if len(targets) > 1 else targets[0], None)
    weights = np.ones(len(frame)) if weight is None else read_numbers(source.column(weight), weight, "weight")
    return local.predict(source), values, weights


class DaskOrdBoostClassifier(_OnCluster, OrdBoostClassifier):
    """`OrdBoostClassifier`, trained on the rows of all workers of a dask.distributed cluster. See docs/dask.md."""

    def predict_proba(self, X: Any) -> Any:
        """For a Dask DataFrame or a parquet path, a lazy frame with a column `probability_<label>` for each class."""
        return self._by_partition("predict_proba", X, "probability")

    def decision_function(self, X: Any) -> Any:
        return self._by_partition("decision_function", X, "score")


class DaskOrdBoostRegressor(_OnCluster, OrdBoostRegressor):
    """`OrdBoostRegressor`, trained on the rows of all workers of a dask.distributed cluster. See docs/dask.md."""
