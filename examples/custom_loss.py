"""A loss and a metric of your own: here a prediction that is too low costs five times as much."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from ordboost import OrdBoostRegressor


def prices(y_true, predicted):
    return np.where(predicted < y_true, 5.0, 1.0)


def cost(y_true, predicted):
    return np.mean(prices(y_true, predicted) * (predicted - y_true) ** 2 / 2)


def cost_derivatives(y_true, predicted):
    return prices(y_true, predicted) * (predicted - y_true), prices(y_true, predicted)


X_train, X_test, y_train, y_test = train_test_split(*load_diabetes(return_X_y=True), random_state=0)

models = {"squared error": OrdBoostRegressor(), "custom": OrdBoostRegressor(loss=cost_derivatives, eval_metric=cost)}
for name, model in models.items():
    predicted = model.fit(X_train, y_train).predict(X_test)
    print(f"{name}: cost {cost(y_test, predicted):.0f}, too low in {np.mean(predicted < y_test):.0%} of rows")
