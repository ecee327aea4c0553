"""A user's own loss: a Python function that gives each row's gradient and hessian."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordboost.boosting.losses import Derivatives, Loss
from ordboost.boosting.problem import Problem
from ordboost.kernels import state

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(6)


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomLoss(Loss):
    function: Callable[[np.ndarray, np.ndarray], Any]
    usual: Loss  # the built-in loss for the same targets
    origin: np.ndarray  # every row's first raw scores
    size: float = 1.0  # about how far the loss could fall from there

    def take(self, rows: np.ndarray) -> "CustomLoss":
        return replace(self, origin=self.origin[rows])

    def slopes(self, targets: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Call the function, with single columns as vectors, and check its answer."""
        given = [np.array(array[:, 0] if array.shape[1] == 1 else array) for array in (targets, scores)]
        answer = self.function(*given)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise TypeError(f"A custom loss must return (gradient, hessian), got {type(answer).__name__}.")
        for name, values in zip(("gradient", "hessian"), answer, strict=True):
            if np.shape(values) not in ((), given[1].shape):
                raise ValueError(f"The custom loss's {name} has the shape {np.shape(values)}, not {given[1].shape}.")
            if not (np.abs(values) < 1e30).all():
                raise ValueError(f"The custom loss's {name} holds NaN, infinity or a number past 1e30.")
        gradients, hessians = (np.broadcast_to(values, given[1].shape).reshape(scores.shape) for values in answer)
        return gradients, np.maximum(hessians, 0)

    def derivatives_for(self, rows: np.ndarray, opens_block: np.ndarray) -> Derivatives:
        def derivatives(targets: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gradients, hessians = self.slopes(targets, scores)
            return -gradients, hessians

        return derivatives

    def start(self, targets: np.ndarray, weights: np.ndarray | None, offsets: np.ndarray | None) -> np.ndarray:
        """Where the mean gradient changes sign. The score's scale is unknown, so the search widens from zero."""
        if self.link != "identity":
            return self.usual.start(targets, weights, offsets)
        base = np.zeros((len(targets), self.n_outputs)) + (0 if offsets is None else offsets)

        def signs(constant: np.ndarray) -> np.ndarray:
            return np.sign(np.average(self.slopes(targets, base + constant)[0], 0, weights))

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

    def mean(self, rows: np.ndarray, targets: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float:
        """The function gives no value, so integrate its gradient from the start. The result is 1 there, and > 0."""
        start = self.origin[rows]
        path = scores - start
        slope = sum(
            weight / 2 * self.slopes(targets, start + path * (node + 1) / 2)[0]
            for node, weight in zip(_NODES, _NODE_WEIGHTS, strict=True)
        )
        return float(np.exp(min(np.average((slope * path).sum(axis=1), weights=weights) / self.size, 50)))


def custom_loss(function: Callable[[np.ndarray, np.ndarray], Any], usual: Problem) -> CustomLoss:
    """The function as a loss for the same rows and outputs as the usual problem."""
    like, learning = usual.loss, slice(usual.n_learning)
    loss = CustomLoss(
        "custom", state.GIVEN, like.link, like.n_outputs, function=function, usual=like, origin=np.zeros(0)
    )
    weights, offsets = (None if own is None else own[learning] for own in (usual.weights, usual.offsets))
    origin = loss.start(usual.targets[learning], weights, offsets)
    origin = origin + (np.zeros((len(usual), 1)) if usual.offsets is None else usual.offsets)
    gradients, hessians = loss.slopes(usual.targets[learning], origin[learning])
    if not hessians.any():
        raise ValueError("The custom loss's hessian is never positive. Where it has none, return a positive constant.")
    size = float((gradients**2).sum(axis=1).mean() / hessians.mean() / 2)
    return replace(loss, origin=origin, size=size or 1.0)
