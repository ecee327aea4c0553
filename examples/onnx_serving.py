"""Export a model with categoricals and dates, and serve it with onnxruntime. `feed` needs nothing of ordboost."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from pandas.api.types import is_list_like

CONVERSIONS = {
    "number": lambda cells: pd.to_numeric(cells.replace(r"^\s*$", np.nan, regex=True)).to_numpy(
        np.float64, na_value=np.nan
    ),
    "integer": lambda cells: cells.astype("Int64").to_numpy(np.int64, na_value=np.iinfo(np.int64).min),
    "text": lambda cells: cells.astype("string").str.strip().to_numpy(object, na_value=""),
    "datetime": lambda cells: pd.to_datetime(cells, utc=True).to_numpy("M8[us]").view(np.int64),
    "duration": lambda cells: pd.to_timedelta(cells).to_numpy("m8[us]").view(np.int64),
}


def feed(session: onnxruntime.InferenceSession, frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """The graph's inputs from a frame's columns. Dates and vectors written as text should be parsed beforehand."""
    notes = session.get_modelmeta().custom_metadata_map
    forms, separators = json.loads(notes["inputs"]), json.loads(notes["separators"])
    inputs = {}
    for given in session.get_inputs():
        cells, separator = column(frame, given.name), separators.get(given.name, ",")
        if forms[given.name] == "vector":
            missing = np.full(given.shape[1], np.nan)
            rows = [missing if np.all(pd.isna(cell)) else cell for cell in cells]
            inputs[given.name] = np.array(rows, np.float32).reshape(-1, len(missing))
            continue
        if any(map(is_list_like, cells)):
            cells = pd.Series([joined(cell, separator) if is_list_like(cell) else cell for cell in cells])
        inputs[given.name] = CONVERSIONS[forms[given.name]](cells)
    return inputs


def joined(items: list, separator: str) -> str:
    """A list as one string. In pandas, a list of whole numbers that has a gap holds floats."""
    present = (item.decode() if isinstance(item, bytes) else item for item in items if not pd.isna(item))
    return separator.join(str(item) if isinstance(item, str) else str(item).removesuffix(".0") for item in present)


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """A column, or a struct's field such as "address.city"."""
    if name in frame or "." not in name:
        return frame[name]
    struct, _, field = name.rpartition(".")
    return pd.Series([cell.get(field) if isinstance(cell, dict) else None for cell in column(frame, struct)])


def main() -> None:
    from ordboost import OrdBoostClassifier

    flights = pd.read_parquet(Path(__file__).parents[1] / "data" / "flights.parquet")
    model = OrdBoostClassifier(n_estimators=50).fit(flights, "late")
    with tempfile.TemporaryDirectory() as folder:
        model.to_onnx(f"{folder}/flights.onnx")
        session = onnxruntime.InferenceSession(f"{folder}/flights.onnx")
    (served,) = session.run(["probabilities"], feed(session, flights.head()))
    print(pd.DataFrame({"onnxruntime": served[:, 1], "ordboost": model.predict_proba(flights.head())[:, 1]}))


if __name__ == "__main__":
    main()
