"""Draw flights.png from the sample data. Needs the `plot` extra.

python docs/images/draw_flights.py
"""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ordboost import OrdBoostClassifier

HERE = Path(__file__).parent

flights = pd.read_parquet(HERE.parents[1] / "data" / "flights.parquet")
test = flights.sample(frac=0.2, random_state=0)
model = OrdBoostClassifier().fit(flights.drop(test.index), "late")
likely_late = int(model.predict_proba(test)[:, 1].argsort()[-100])

figure = Figure(figsize=(10.5, 3.5), layout="constrained")
left, right = figure.subplots(1, 2, width_ratios=[4, 5])
model.plot_effect(test, "carrier", ax=left)
model.plot_waterfall(test, likely_late, top=7, ax=right)
figure.savefig(HERE / "flights.png", dpi=90)
