"""Stack and vote with a random forest. The forest needs its strings encoded, and ordboost takes them as they are."""

from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from ordboost import OrdBoostClassifier

X = pd.read_parquet(Path(__file__).parent.parent / "data" / "flights.parquet")
y = X.pop("late")
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=4000, test_size=4000, random_state=0)

encoder = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["carrier", "origin"]),
    ("passthrough", X.select_dtypes("number").columns),
)
forest = make_pipeline(encoder, RandomForestClassifier(40, min_samples_leaf=10, random_state=0))
members = [("ordboost", OrdBoostClassifier(effort="fast")), ("forest", forest)]
ensembles = [("voting", VotingClassifier(members, voting="soft")), ("stacking", StackingClassifier(members, cv=3))]

for name, model in members + ensembles:
    print(f"{name}: log loss {log_loss(y_test, model.fit(X_train, y_train).predict_proba(X_test)):.4f}")
