"""The estimators that fit on a cluster. They differ from the local ones only in where the rows are."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import get_client

from ordboost.boosting.backend import Backend
from ordboost.boosting.objective import Objective
from ordboost.dask import tables
from ordboost.dask.backend import ClusterBackend
from ordboost.dask.cluster import workers_for
from ordboost.dask.partitions import Partitions
from ordboost.dask.targets import TargetReader
from ordboost.dataset import read_rows
from ordboost.estimators import OrdBoostClassifier, OrdBoostRegressor
from ordboost.estimators.base import OrdBoost
from ordboost.estimators.loading import ESTIMATORS
from ordboost.estimators.requests import roles_of
from ordboost.explain.drift import check_baseline, drift_table
from ordboost.frames import open_source, read_numbers
from ordboost.model.model import Model
from ordboost.model.predictions import output_names, time_names
from ordboost.model.record import ESTIMATOR_NAMES
from ordboost.planning.totals import TotalsOf, totals
from ordboost.threads import thread_count


@dataclass(frozen=True)
class _Predicted:
    """Stands for a table in `score`, which calls `predict` on it."""

    values: np.ndarray


class _BackendWithRows(ClusterBackend):
    frame: dd.DataFrame  # the learning rows


class _OnCluster(OrdBoost):
    """`fit` takes a Dask DataFrame or a path, and runs on the current `distributed.Client`.

    `y` and `sample_weight` are names of columns, or Dask Series partitioned like `X`. If a worker is lost, the trees
    grown so far stay in place and `WorkerLost` is raised.
    """

    @contextmanager
    def _backend(self, X: Any, y: Any, sample_weight: Any, eval_set: Any, seed: int) -> Iterator[Backend]:
        for name in ("warm_start", "intervals"):
            if getattr(self, name, False):
                raise ValueError(f"{name}=True is not available on Dask. Use {ESTIMATOR_NAMES[self.task]}.")
        if self.device != "cpu":
            raise ValueError(f"device={self.device!r} is not available on Dask. Use {ESTIMATOR_NAMES[self.task]}.")
        if self.n_jobs is not None and self.n_jobs < -1:
            raise ValueError(f"On Dask, n_jobs counts each worker's threads, and cannot be {self.n_jobs}.")
        learning = tables.labelled(X, y, sample_weight)
        parts = [learning] if eval_set is None else [learning, tables.held_out(eval_set, y, sample_weight, learning)]
        reader = TargetReader(roles_of(self), learning.targets, learning.weight)
        with workers_for(_client(), parts, None if self.n_jobs == -1 else self.n_jobs) as workers:
            backend = _BackendWithRows(workers, reader, self.max_bins, seed, thread_count(self.n_jobs))
            backend.frame = learning.frame
            yield backend

    def _totals_of(self, backend: Backend) -> TotalsOf:
        """The workers have let their rows go, so the frame is computed once more."""
        assert isinstance(backend, _BackendWithRows)

        def totals_of(model: Model, objective: Objective) -> np.ndarray:
            shared = dask.delayed(partial(_partition_totals, backend.reader, model, objective), traverse=False)
            return np.sum(dask.compute(*map(shared, backend.frame.to_delayed())), axis=0)

        return totals_of

    def to_local(self) -> Any:
        """The same fitted model as an ordinary estimator, which needs no Dask."""
        local = ESTIMATORS[self.task](**self.get_params(deep=False))
        local.model_ = self._model
        return local

    @property
    def traffic_(self) -> dict[str, float] | None:
        """The bytes and round trips between one worker and its parent: to set up, and for a tree of every member."""
        return self._model.record.traffic

    def predict(self, X: Any) -> Any:
        """For a Dask DataFrame or a path, a lazy Series, or a frame where there are several outputs."""
        return X.values if isinstance(X, _Predicted) else self._by_partition("predict", X, "prediction")

    def explain(self, X: Any) -> Any:
        """For a Dask DataFrame or a path, a lazy frame."""
        return self._by_partition("explain", X)

    def shap_values(self, X: Any) -> Any:
        """For a Dask DataFrame or a path, what `explain` gives."""
        return self.explain(X) if tables.is_lazy(X) else super().shap_values(X)

    def reasons(self, X: Any, top: int = 3, *, output: Any = None) -> Any:
        """For a Dask DataFrame or a path, a lazy frame."""
        return self._by_partition("reasons", X, top=top, output=output)

    def drift(self, X: Any) -> pd.DataFrame:
        """A Dask DataFrame passes through the client, a partition at a time."""
        if not isinstance(X, dd.DataFrame):
            return super().drift(X)
        check_baseline(self._model)
        batches = (open_source(frame) for own in X.to_delayed() if len(frame := own.compute()))
        return drift_table(self._model, batches, self.n_jobs)

    def _by_partition(self, method: str, X: Any, prefix: str = "", **arguments: Any) -> Any:
        if not tables.is_lazy(X):
            return getattr(self.to_local(), method)(X, **arguments)
        (frame, local), call = self._for_partitions(X), partial(_on_partition, method, prefix, arguments)
        return frame.map_partitions(call, local, meta=call(frame._meta, self.to_local()), enforce_metadata=False)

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


def _on_partition(
    method: str, prefix: str, arguments: dict[str, Any], frame: pd.DataFrame, local: OrdBoost
) -> pd.Series | pd.DataFrame:
    values = getattr(local, method)(frame, **arguments)
    if isinstance(values, pd.DataFrame):
        return values
    if values.ndim == 1:
        return pd.Series(values, frame.index, name=prefix)
    names = time_names(arguments["times"]) if "times" in arguments else output_names(local.model_)
    return pd.DataFrame(values, frame.index, [f"{prefix}_{name}" for name in names])


def _partition_totals(reader: TargetReader, model: Model, objective: Objective, frame: pd.DataFrame) -> np.ndarray:
    source = reader.without_weightless(Partitions([frame], frame[:0]))
    if not source.n_rows:
        return np.zeros((2, len(model.bias)))
    return totals(model, objective, source, reader.of_rows(source), 1)


def _scored(frame: pd.DataFrame, local: OrdBoost, targets: list[str], weight: str | None) -> tuple[np.ndarray, ...]:
    if not len(frame):
        return ()
    source = open_source(frame)
    y = source.to_arrow(targets) if len(targets) > 1 else targets[0]
    rows = read_rows(source, y, None, local._scoring_roles)
    with suppress(ValueError):  # a class that the model lacks stays as it is, and counts as a miss
        rows = rows.with_classes(local.model_.classes, "The data")
    weights = np.ones(len(frame)) if weight is None else read_numbers(source.column(weight), weight, "weight")
    return local.predict(source), rows.given_targets(), weights


class DaskOrdBoostClassifier(_OnCluster, OrdBoostClassifier):
    """`OrdBoostClassifier`, trained on the rows of all workers of a dask.distributed cluster. See docs/dask.md."""

    def predict_proba(self, X: Any) -> Any:
        """For a Dask DataFrame or a path, a lazy frame with a column `probability_<label>` for each class."""
        return self._by_partition("predict_proba", X, "probability")

    def decision_function(self, X: Any) -> Any:
        return self._by_partition("decision_function", X, "score")


class DaskOrdBoostRegressor(_OnCluster, OrdBoostRegressor):
    """`OrdBoostRegressor`, trained on the rows of all workers of a dask.distributed cluster. See docs/dask.md."""

    def predict_survival(self, X: Any, times: Any) -> Any:
        """For a Dask DataFrame or a path, a lazy frame with a column `survival_<time>` for each time."""
        return self._by_partition("predict_survival", X, "survival", times=times)
