"""SHAP values as the columns of an output table."""

import numpy as np

from ordboost.explain.players import input_names
from ordboost.explain.shapley import expected_value, shap_values
from ordboost.explain.wording import score_names
from ordboost.frames import Source
from ordboost.model.model import Model


def contribution_columns(model: Model, source: Source, n_jobs: int | None = None) -> dict[str, np.ndarray]:
    """`raw_score`, `expected_value` and `contribution_<column>`; with several outputs, each ends in `[<output>]`."""
    values, scores, starts = shap_values(model, source, n_jobs), model.raw_scores(source, n_jobs), expected_value(model)
    columns = {}
    for output, label in enumerate(score_names(model)):
        suffix = f"[{label}]" if len(starts) > 1 else ""
        columns[f"raw_score{suffix}"] = scores[:, output].copy()
        columns[f"expected_value{suffix}"] = np.full(len(scores), starts[output])
        for name, own in zip(input_names(model), values[:, :, output].T.copy(), strict=True):
            columns[f"contribution_{name}{suffix}"] = own
    if len(columns) < (values.shape[1] + 2) * len(starts):
        raise ValueError("Two contributions would get the same name. Rename the columns or classes with brackets.")
    return columns
