"""From a parquet file to a saved model, and from that to a file of predictions."""

import tempfile
from pathlib import Path

import pandas as pd

import ordboost

flights = Path(__file__).parent.parent / "data" / "flights.parquet"

with tempfile.TemporaryDirectory() as folder:
    model_path, scores_path = Path(folder, "late.ordboost"), Path(folder, "scores.parquet")
    ordboost.OrdBoostClassifier(effort="fast").fit(flights, "late").save(model_path)

    model = ordboost.load(model_path)
    scores = pd.read_parquet(flights, columns=["carrier", "flight", "scheduled"])
    scores["probability_late"] = model.predict_proba(flights)[:, 1]
    scores.to_parquet(scores_path)
    print(pd.read_parquet(scores_path).nlargest(5, "probability_late"))
