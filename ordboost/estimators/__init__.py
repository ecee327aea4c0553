"""The scikit-learn estimators."""

from ordboost.estimators.classifier import OrdBoostClassifier
from ordboost.estimators.loading import load
from ordboost.estimators.ranker import OrdBoostRanker
from ordboost.estimators.regressor import OrdBoostRegressor

__all__ = ["OrdBoostClassifier", "OrdBoostRanker", "OrdBoostRegressor", "load"]
