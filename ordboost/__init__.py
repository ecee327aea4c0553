"""Ordered gradient boosting on raw tables."""

from importlib import import_module
from typing import Any

# Imported on first use: scikit-learn would double the command line's start-up.
_HOMES = {
    "OrdBoostClassifier": "ordboost.estimators",
    "OrdBoostRegressor": "ordboost.estimators",
    "OrdBoostRanker": "ordboost.estimators",
    "cross_validate": "ordboost.validation",
    "select_columns": "ordboost.selection",
    "load": "ordboost.estimators",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ordboost' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
