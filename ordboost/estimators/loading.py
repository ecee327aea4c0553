"""Rebuild a fitted estimator from its model."""

import os
from typing import Any

from ordboost.estimators.classifier import OrdBoostClassifier
from ordboost.estimators.parameters import from_plain
from ordboost.estimators.ranker import OrdBoostRanker
from ordboost.estimators.regressor import OrdBoostRegressor
from ordboost.model.file import load_model

ESTIMATORS = {kind.task: kind for kind in (OrdBoostClassifier, OrdBoostRegressor, OrdBoostRanker)}


def load(path: str | os.PathLike[str]) -> Any:
    """Return the fitted estimator that was saved at `path`."""
    model = load_model(path)
    if model.record.task not in ESTIMATORS:
        raise ValueError("The model names no estimator that it came from.")
    estimator, params = ESTIMATORS[model.record.task](), model.record.params
    estimator.set_params(**{name: from_plain(params[name]) for name in estimator.get_params() if name in params})
    estimator.model_ = model
    return estimator
