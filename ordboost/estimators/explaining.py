"""The estimators' methods for explaining a fitted model."""

from typing import Any

import numpy as np
import pandas as pd

from ordboost.estimators.fitted import FittedMixin
from ordboost.explain import shapley, strengths, wording
from ordboost.explain.drift import check_baseline, drift_table
from ordboost.explain.players import input_names
from ordboost.explain.reasons import reasons_frame
from ordboost.explain.scorecard import scorecard
from ordboost.frames import open_source
from ordboost.model.model import BATCH_ROWS


def _plots() -> Any:
    """Imported on first use, since matplotlib is an extra."""
    from ordboost.explain import plots

    return plots


class ExplainingMixin(FittedMixin):
    """`output` is a class, a quantile or a target's name. A plot draws on `ax` or a new figure, and returns axes."""

    def shap_values(self, X: Any) -> np.ndarray:
        """Exact SHAP values: (rows, input columns), with a last axis if there are several outputs.

        With `expected_value_` they add up to the raw score.
        """
        values = shapley.shap_values(self._model, open_source(X), self.n_jobs)
        return values[..., 0] if values.shape[2] == 1 else values

    @property
    def expected_value_(self) -> Any:
        """The mean raw score of the training rows, without any offset: a number, or one for each output."""
        values = shapley.expected_value(self._model)
        return float(values[0]) if len(values) == 1 else values

    def explain(self, X: Any) -> pd.DataFrame:
        """`shap_values` with labels. With several outputs, the columns are (output, input column)."""
        values, names = self.shap_values(X), input_names(self._model)
        index = X.index if isinstance(X, pd.DataFrame) else None
        if values.ndim == 2:
            return pd.DataFrame(values, index, names, copy=False)
        model = self._model
        quantiles = model.record.settings.get("quantiles")
        outputs: Any = {"softmax": model.classes, "sorted": quantiles}.get(model.link, model.outputs)
        columns = pd.MultiIndex.from_product([outputs, names], names=["output", "column"])
        return pd.DataFrame(values.transpose(0, 2, 1).reshape(len(values), len(columns)), index, columns, copy=False)

    def reasons(self, X: Any, top: int = 3, *, output: Any = None) -> pd.DataFrame:
        """The columns that raised each row's score most: `reason_1`, `value_1`, `contribution_1`, `reason_2` and so on.

        Without `output`, the score is that of the second of two classes, or of the predicted one among more.
        """
        found = reasons_frame(self._model, open_source(X), top, output, self.n_jobs)
        return found.set_axis(X.index) if isinstance(X, pd.DataFrame) else found

    def drift(self, X: Any) -> pd.DataFrame:
        """How far these rows are from the training rows: a row for the score, then for each column by importance."""
        check_baseline(self._model)
        return drift_table(self._model, open_source(X).batches(BATCH_ROWS), self.n_jobs)

    def scorecard(self) -> pd.DataFrame:
        """A model without interactions as each column's table of points, which add up to the raw score."""
        return scorecard(self._model)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each input column's share of how far shuffling it moves the training rows' scores."""
        return strengths.importances(self._model)

    def strongest_pairs(self, top: int = 10) -> pd.DataFrame:
        """The pairs of columns that act together most, each with its share of the trees' `strength`."""
        return strengths.strongest_pairs(self._model, top)

    def tree_questions(self, tree: int = 0, output: Any = None) -> pd.DataFrame:
        """One tree's questions, the share of training rows that say yes, and what the tree adds either way."""
        model = self._model
        return wording.tree_questions(model, tree, 0 if output is None else wording.find_output(model, output))

    def plot_learning_curve(self, *, ax: Any = None) -> Any:
        """The held-out score against the number of trees."""
        return _plots().plot_learning_curve(self._model, ax)

    def plot_importance(self, X: Any = None, *, top: int = 15, ax: Any = None) -> Any:
        """`feature_importances_`, or given rows, each column's mean absolute SHAP value."""
        return _plots().plot_importance(self._model, None if X is None else open_source(X), top, ax, self.n_jobs)

    def plot_effect(self, X: Any, column: str | int, *, output: Any = None, ax: Any = None) -> Any:
        """A column's SHAP values against its values, levels or words."""
        return _plots().plot_effect(self._model, open_source(X), column, output, ax, self.n_jobs)

    def plot_waterfall(self, X: Any, row: int = 0, *, output: Any = None, top: int = 10, ax: Any = None) -> Any:
        """The way from `expected_value_` to one row's raw score; among several classes, the predicted one's."""
        return _plots().plot_waterfall(self._model, open_source(X), row, output, top, ax)

    def plot_tree(self, tree: int = 0, *, output: Any = None, ax: Any = None) -> Any:
        """`tree_questions` as a picture."""
        return _plots().plot_tree(self._model, tree, output, ax)
