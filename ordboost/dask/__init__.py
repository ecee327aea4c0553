"""Data-parallel training of one model on a dask.distributed cluster."""

from importlib.util import find_spec

if find_spec("distributed") is None:
    raise ImportError("Training on a cluster needs Dask. Install the extra from the clone: pip install '.[dask]'")

from ordboost.boosting.backend import WorkerLost
from ordboost.dask.estimators import DaskOrdBoostClassifier, DaskOrdBoostRegressor

__all__ = ["DaskOrdBoostClassifier", "DaskOrdBoostRegressor", "WorkerLost"]
