"""What a fitted estimator shows and does. All of it comes from `model_`."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from ordboost.frames import open_source
from ordboost.model.file import save_model
from ordboost.model.model import Model
from ordboost.model.predictions import decide, staged_scores


class FittedMixin:
    model_: Model
    n_jobs: int | None

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    def _raw_scores(self, X: Any) -> np.ndarray:
        return self._model.raw_scores(open_source(X), self.n_jobs)

    def _responses(self, X: Any) -> np.ndarray:
        return self._model.responses(open_source(X), self.n_jobs)

    def _decide(self, raw_scores: np.ndarray) -> np.ndarray:
        model = self.model_
        return decide(model.respond(raw_scores), model.link, model.classes)

    def predict(self, X: Any) -> np.ndarray:
        """Labels or values, in the order of the rows: (rows), or (rows, outputs) where there are several."""
        return decide(self._responses(X), self.model_.link, self.model_.classes)

    def predict_one(self, record: Mapping[str, Any]) -> Any:
        """The label or value for one row, given as a dict from column names to cells."""
        return self._decide(self._model.raw_score_of(record))[0]

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        return staged_scores(self._model, open_source(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """What `predict` gives after each boosting iteration."""
        return map(self._decide, self._staged_scores(X))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `ordboost.load` reads."""
        save_model(self._model, path)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the model as an ONNX graph."""
        from ordboost.model.onnx import export_onnx

        export_onnx(self._model, path)

    @property
    def schema_(self) -> Any:
        """A data frame of each input column, how it is read, and why."""
        return self._model.schema.describe()

    @property
    def n_features_in_(self) -> int:
        return len(self._model.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._model.schema.named:
            raise AttributeError("The training data had no column names.")
        return np.array([column.name for column in self._model.schema.columns], object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: None) -> None:
        """shap sets None, so that it may pass arrays. Those are always taken, and matched by position."""
        if names is not None:
            raise AttributeError("A fitted model's columns cannot be renamed. Rename those of the data.")

    @property
    def settings_(self) -> dict[str, Any]:
        """The value that each parameter left to the data took."""
        return dict(self._model.record.settings)

    @property
    def n_estimators_(self) -> int:
        """The number of trees in each member."""
        return self._model.forest.n_stages

    @property
    def held_out_(self) -> dict[str, Any] | None:
        """The held-out `score`, its `metric`, its number of `rows` and what it was measured `on`; or None."""
        held_out = self._model.record.held_out
        return None if held_out is None else held_out.as_dict()

    @property
    def best_score_(self) -> float | None:
        return self.held_out_["score"] if self.held_out_ else None

    @property
    def evals_result_(self) -> dict[str, list[Any]]:
        """Each metric's held-out curve, and under `trees` the tree counts at which it was taken."""
        return self._model.record.curves
