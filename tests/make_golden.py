"""Write the model files and predictions that every later release must reproduce.

    python tests/make_golden.py

Run it once for each new format version. It never replaces an earlier version's files.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from synthetic import TASKS, drawn_model, nested_frame, with_intervals

from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.frames import open_source
from ordboost.model.file import VERSION, save_model
from ordboost.model.predictions import decide, intervals


def models(frame):
    """Drawn models cover every feature and link, and fitted ones what an estimator records."""
    for seed, link in enumerate(TASKS):
        model = drawn_model(frame, link, seed, n_trees=40, offset_column="exposure" if link == "exp" else None)
        yield link, with_intervals(model, frame) if link == "exp" else model
    signal = frame["number"].fillna(0) + (frame["colour"] == "red") + np.sin(np.arange(len(frame)))
    classifier = OrdBoostClassifier(n_estimators=10, n_members=2, early_stopping_rounds=5)
    yield "classifier", classifier.fit(frame, signal > 0).model_
    regressor = OrdBoostRegressor(n_estimators=10, n_members=1, max_depth=4, intervals=True)
    yield "regressor", regressor.fit(frame, signal).model_
    dated = frame[["number", "colour", "shop"]].assign(
        when=pd.date_range("1990", periods=len(frame), freq="7D", tz="UTC").tz_localize(None)
    )
    rising = np.arange(len(frame)) / 20 + signal + 30 * (frame["shop"].str.len() == 3)
    yield "two_sided", OrdBoostRegressor(effort="fast", max_depth=2, intervals=True).fit(dated, rising).model_


def main():
    folder = Path(__file__).parent / "golden" / f"v{VERSION}"
    folder.mkdir(parents=True)
    frame = nested_frame()
    rows = pd.concat([frame[:100], nested_frame(50, seed=3)], ignore_index=True)
    rows.to_parquet(folder / "rows.parquet")
    for name, model in models(frame):
        save_model(model, folder / f"{name}.ordboost")
        np.savez_compressed(folder / f"{name}.npz", **predictions(model, open_source(rows)))


def predictions(model, source):
    raw_scores = model.raw_scores(source)
    responses = model.respond(raw_scores)
    found = {"raw_scores": raw_scores, "responses": responses}
    if model.classes is not None:
        found["labels"] = np.array(decide(responses, model.link, model.classes).tolist())
    if model.spread is not None:
        found["intervals"] = intervals(model, source, responses, 0.8)
    return found


if __name__ == "__main__":
    main()
