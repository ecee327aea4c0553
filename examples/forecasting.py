"""Forecast a panel of monthly series a year ahead. No lags are built, and predicting needs only the new rows."""

import numpy as np
import pandas as pd

from ordboost import OrdBoostRegressor

rng = np.random.default_rng(0)
months = pd.date_range("2018-01", periods=84, freq="MS")
sales = pd.MultiIndex.from_product([months, [f"shop {n}" for n in range(40)]], names=["month", "shop"]).to_frame(False)
age, shop = np.divmod(np.arange(len(sales)), 40)
size, growth, swing = rng.lognormal(6, 1, 40), rng.normal(0.003, 0.003, 40), rng.uniform(0, 0.2, 40)
noise = rng.normal(0, 0.02, len(sales))
sales["sold"] = size[shop] * np.exp(growth[shop] * age + swing[shop] * np.cos(age * np.pi / 6) + noise)
past, future = sales[sales.month < "2024"], sales[sales.month >= "2024"]

model = OrdBoostRegressor(time_column="month", intervals=True).fit(past, "sold")
forecast = model.predict(future[["month", "shop"]])
lower, upper = model.predict_interval(future, coverage=0.9).T

print("The backtest:", model.held_out_)
print(f"Mean absolute error: {np.abs(forecast - future.sold).mean():.1f}")
print(f"That of last year's value: {np.abs(past.sold[-len(future) :].to_numpy() - future.sold).mean():.1f}")
print(f"Inside the 90% intervals: {future.sold.between(lower, upper).mean():.0%}")
