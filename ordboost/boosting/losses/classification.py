"""The log loss of two classes, of several labels, and of many classes."""

import numpy as np

from ordboost.boosting.losses.base import Loss, Units
from ordboost.dataset import Targets
from ordboost.dataset.targets import column_means
from ordboost.kernels import state


class Logistic(Loss):
    name, metric, kernel, max_step, is_classification = "log_loss", "log_loss", state.LOGISTIC, 6.0, True

    def __init__(self, n_labels: int = 1) -> None:
        self.n_outputs, self.link = n_labels, "binary" if n_labels == 1 else "multilabel"
        self.other_metrics = ("auc", "accuracy") if n_labels == 1 else ("accuracy", "f1_micro")

    def start(self, targets: Targets) -> np.ndarray:
        least = 0.1 / len(targets)
        share = np.clip(column_means(targets.values, targets.weights), least, 1 - least)
        offset = 0 if targets.offsets is None else np.average(targets.offsets, 0, targets.weights)
        return np.log(share / (1 - share)) - offset

    def units(self, targets: Targets) -> Units:
        bias = self.start(targets)
        return Units(bias, np.zeros_like(bias), np.ones_like(bias))

    def kernel_targets(self, values: np.ndarray, units: Units) -> np.ndarray:
        return values

    def of_rows(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0) - values * scores


class Softmax(Logistic):
    """Its targets are class numbers, (rows, 1)."""

    kernel, is_shift_invariant, padding_score = state.SOFTMAX, True, -1e4  # an impossible class

    def __init__(self, n_classes: int) -> None:
        self.n_outputs, self.link, self.other_metrics = n_classes, "softmax", ("accuracy",)

    def start(self, targets: Targets) -> np.ndarray:
        return np.log(np.bincount(targets.values[:, 0], targets.weights, self.n_outputs) / len(targets) + 1e-9)

    def kernel_targets(self, values: np.ndarray, units: Units) -> np.ndarray:
        return values == np.arange(self.n_outputs)

    def statistic_targets(self, targets: Targets, units: Units, most: int) -> tuple[np.ndarray, None]:
        """One column a class. Past the limit, classes share columns, dealt out by frequency."""
        n_columns = min(self.n_outputs, most)
        ranks = np.argsort(np.argsort(-units.bias, kind="stable"))
        return (ranks % n_columns)[targets.values] == np.arange(n_columns), None

    def of_rows(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        below_top = scores - scores.max(axis=1, keepdims=True)
        return np.log(np.exp(below_top).sum(axis=1, keepdims=True)) - np.take_along_axis(below_top, values, 1)
