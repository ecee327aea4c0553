"""Rebuild a fitted estimator from its model."""

import os
from typing import Any

from ordboost.estimators.classifier import OrdBoostClassifier
from ordboost.estimators.parameters import from_plain
from ordboost.estimators.ranker import OrdBoostRanker
from ordboost.estimators.regressor import OrdBoostRegressor
from ordboost.model.model import Model

ESTIMATORS = {kind.__name__: kind for kind in (OrdBoostClassifier, OrdBoostRegressor, OrdBoostRanker)}


def from_model(model: Model) -> Any:
    """Return the fitted estimator that `model` came from."""
    name, params = model.info.get("estimator"), model.info.get("params")
    if not isinstance(name, str) or name not in ESTIMATORS or not isinstance(params, dict):
        raise ValueError(f"The model names no known estimator with its parameters: {name!r}.")
    estimator = ESTIMATORS[name]()
    estimator.set_params(**{name: from_plain(params[name]) for name in estimator.get_params() if name in params})
    estimator.model_ = model
    return estimator


def load(path: str | os.PathLike[str]) -> Any:
    """Return the fitted estimator that was saved at `path`."""
    from ordboost.model.file import load_model

    return from_model(load_model(path))
