"""Each data set's model as a file and as an ONNX graph: their sizes, and how far onnxruntime is from `predict`.

    python benchmarks/shipping.py DATA
    python benchmarks/shipping.py DATA --on adult amazon kick --catboost

Models are fitted on a random four fifths. They are served the other rows as they are, with gaps, with unseen levels,
and with numbers exactly on borders. The error is the largest difference in raw score over the largest raw score.
"""

import argparse
import json
import runpy
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

from ordboost import OrdBoostClassifier, OrdBoostRanker, OrdBoostRegressor
from ordboost.features.definitions import Binned
from ordboost.frames import open_source

feed = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "onnx_serving.py"))["feed"]
MAX_SERVED_ROWS = 3000
TOLERANCE = 1e-5


def with_unseen_levels(rows, model, rng):
    rows = rows.copy()
    for field in model.schema.fields:
        column = model.schema.columns[field.column]
        if field.form != "number" and column.kind != "datetime":
            is_number = column.kind == "numeric"
            cells = rows[column.name].astype(object if is_number else "string")
            rows[column.name] = cells.mask(rng.random(len(rows)) < 0.2, 987_654_321 if is_number else "never seen")
    return rows


def on_borders(rows, model, rng):
    rows = rows.copy()
    for feature in model.features:
        if isinstance(feature, Binned) and not feature.operation and len(feature.borders):
            column = model.schema.columns[model.schema.fields[feature.fields[0]].column]
            if column.kind == "numeric":
                rows[column.name] = rng.choice(feature.borders, len(rows)) + column.origin
    return rows


def onnx_error(path, model, rows, rng):
    session = onnxruntime.InferenceSession(path)
    with_gaps = rows.mask(rng.random(rows.shape) < 0.2)
    errors = []
    for served in (rows, with_gaps, with_unseen_levels(rows, model, rng), on_borders(rows, model, rng)):
        expected = model.raw_scores(open_source(served))
        (found,) = session.run(["raw_score"], feed(session, served))
        errors.append(np.abs(found - expected).max() / np.abs(expected).max())
    return max(errors)


def catboost_bytes(entry, X, y, path):
    import catboost

    levels = [name for name in X if name in entry["categorical"] or not pd.api.types.is_numeric_dtype(X[name])]
    X = X.assign(**{name: X[name].astype("string").fillna("(missing)").astype(object) for name in levels})
    kind = catboost.CatBoostRegressor if entry["task"] == "regression" else catboost.CatBoostClassifier
    kind(cat_features=levels, verbose=0, allow_writing_files=False).fit(X, y).save_model(str(path))
    return path.stat().st_size


def estimator_for(entry, n_estimators):
    if entry["task"] == "ranking":
        return OrdBoostRanker(group_column=entry["group"], n_estimators=n_estimators)
    return (OrdBoostRegressor if entry["task"] == "regression" else OrdBoostClassifier)(n_estimators=n_estimators)


def measure(entry, args, folder):
    rng = np.random.default_rng(0)
    table = pd.read_parquet(args.data / f"{entry['name']}.parquet")
    held_out = rng.random(len(table)) < 0.2
    X, y = table[~held_out].drop(columns=entry["target"]), table[entry["target"]][~held_out]
    estimator = estimator_for(entry, args.n_estimators).fit(X, y)
    estimator.save(folder / "model")
    estimator.to_onnx(folder / "graph")
    error = onnx_error(folder / "graph", estimator.model_, table[held_out][:MAX_SERVED_ROWS], rng)
    sizes = [(folder / name).stat().st_size for name in ("model", "graph")]
    if args.catboost:
        sizes.append(catboost_bytes(entry, X, y, folder / "peer"))
    print(f"{entry['name']:20}{error:10.1e}", *(f"{size / 1e6:12.2f}" for size in sizes), flush=True)
    return error


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of parquet files with a manifest.json")
    parser.add_argument("--on", nargs="+", metavar="SET", help="these sets only")
    parser.add_argument("--n-estimators", type=int, help="fewer trees than the default, for a quick run")
    parser.add_argument("--catboost", action="store_true", help="also fit CatBoost's default model, for its size")
    args = parser.parse_args()
    entries = json.loads((args.data / "manifest.json").read_text())
    headings = ["file, MB", "ONNX, MB", *["CatBoost, MB"] * args.catboost]
    print(f"{'set':20}{'error':>10}", *(f"{heading:>12}" for heading in headings))
    with tempfile.TemporaryDirectory() as folder:
        errors = [
            measure(entry, args, Path(folder)) for entry in entries if entry["name"] in (args.on or [entry["name"]])
        ]
    if not np.max(errors) <= TOLERANCE:
        raise SystemExit(f"The largest error, {np.max(errors):.1e}, is above {TOLERANCE}.")


if __name__ == "__main__":
    main()
