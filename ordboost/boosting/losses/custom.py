"""A user's own loss: a Python function that gives each row's gradient and hessian."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ordboost.boosting.losses.base import Derivatives, Loss, Units
from ordboost.dataset import Targets

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(6)


class CustomLoss(Loss):
    name, metric = "custom", "custom_loss"

    def __init__(self, function: Callable[[np.ndarray, np.ndarray], Any], usual: Loss, learning: Targets) -> None:
        """`usual` is the built-in loss for the same targets."""
        self.function, self.usual = function, usual
        for name in ("link", "n_outputs", "max_step", "other_metrics", "is_classification"):
            setattr(self, name, getattr(usual, name))
        self.bias = self.start(learning)
        gradients, hessians = self.slopes(learning.values, self._first_scores(learning))
        if not hessians.any():
            raise ValueError(
                "The custom loss's hessian is never positive. Where it has none, return a positive constant."
            )
        self.size = float((gradients**2).sum(axis=1).mean() / hessians.mean() / 2) or 1.0  # about how far it can fall

    def _first_scores(self, targets: Targets) -> np.ndarray:
        return self.bias + np.zeros((len(targets), 1)) + targets.offset

    def slopes(self, values: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Call the function, with single columns as vectors, and check its answer."""
        given = [np.array(array[:, 0] if array.shape[1] == 1 else array) for array in (values, scores)]
        answer = self.function(*given)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise TypeError(f"A custom loss must return (gradient, hessian), got {type(answer).__name__}.")
        derivatives, missing = [], np.isnan(values)
        for name, own in zip(("gradient", "hessian"), answer, strict=True):
            if np.shape(own) not in ((), given[1].shape):
                raise ValueError(f"The custom loss's {name} has the shape {np.shape(own)}, not {given[1].shape}.")
            derivatives.append(np.where(missing, 0, np.broadcast_to(own, given[1].shape).reshape(scores.shape)))
            if not (np.abs(derivatives[-1]) < 1e30).all():
                raise ValueError(f"The custom loss's {name} holds NaN, infinity or a number past 1e30.")
        return derivatives[0], np.maximum(derivatives[1], 0)

    def derivatives(self, targets: Targets, seed: np.ndarray) -> Derivatives:
        def at(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gradients, hessians = self.slopes(targets.values, scores)
            return -gradients, hessians

        return at

    def check(self, targets: Targets, names: Sequence[str]) -> None:
        self.usual.check(targets, names)

    def statistic_targets(self, targets: Targets, units: Units, most: int) -> tuple[np.ndarray, np.ndarray | None]:
        return self.usual.statistic_targets(targets, units, most)

    def start(self, targets: Targets) -> np.ndarray:
        """Where the mean gradient changes sign. The score's scale is unknown, so the search widens from zero."""
        if self.is_classification:
            return self.usual.start(targets)
        base = np.zeros((len(targets), self.n_outputs)) + targets.offset

        def signs(constant: np.ndarray) -> np.ndarray:
            return np.sign(np.average(self.slopes(targets.values, base + constant)[0], 0, targets.weights))

        near = np.zeros(self.n_outputs)
        at_zero = signs(near)
        far = -at_zero
        while (short := signs(far) * at_zero > 0).any():
            if np.abs(far).max() > 1e25:
                raise ValueError("The custom loss has no minimum. Its gradient must rise with the score.")
            near, far = np.where(short, far, near), np.where(short, 2 * far, far)
        for _ in range(40):
            middle = (near + far) / 2
            short = signs(middle) == at_zero
            near, far = np.where(short, middle, near), np.where(short, far, middle)
        return far

    def mean(self, targets: Targets, scores: np.ndarray) -> float:
        """The function gives no value, so integrate its gradient from the start. The result is 1 there, and > 0."""
        start = self._first_scores(targets)
        path = scores - start
        slope = sum(
            weight / 2 * self.slopes(targets.values, start + path * (node + 1) / 2)[0]
            for node, weight in zip(_NODES, _NODE_WEIGHTS, strict=True)
        )
        return float(np.exp(min(np.average((slope * path).sum(axis=1), weights=targets.weights) / self.size, 50)))
