"""Fit a raw table, with its strings, dates and gaps, and see what the fit found."""

from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from ordboost import OrdBoostClassifier

flights = pd.read_parquet(Path(__file__).parent.parent / "data" / "flights.parquet")
train, test = train_test_split(flights, random_state=0)

model = OrdBoostClassifier().fit(train, "late")

print(model.schema_.to_string())
print("Chosen:", model.settings_)
print("Held out:", model.held_out_)
print(f"Test AUC: {roc_auc_score(test.late, model.predict_proba(test)[:, 1]):.3f}")
print("Is the first test flight late?", model.predict_one(test.iloc[0].to_dict()))
