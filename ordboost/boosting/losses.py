"""The losses: where each starts, how it is measured, and which kernel gives its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ordboost.kernels import state

Derivatives = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Loss:
    """Targets and raw scores are (rows, outputs), but a softmax's targets are class numbers, (rows, 1)."""

    name: str
    kind: int  # one of the losses in `kernels.state`
    link: str
    n_outputs: int
    parameters: tuple[float, ...] = (0.0,)  # one for all outputs or one each: the quantile, delta or Tweedie power

    @property
    def searches_line(self) -> bool:
        """Whether its hessian says too little for a Newton step."""
        return self.kind in (state.HUBER, state.QUANTILE)

    @property
    def max_step(self) -> float:
        """A bound on a leaf's Newton step, where a small hessian could send it far past the optimum."""
        return {"binary": 6.0, "multilabel": 6.0, "softmax": 6.0, "exp": 2.0}.get(self.link, 1e30)

    def start(self, targets: np.ndarray, weights: np.ndarray | None, offsets: np.ndarray | None) -> np.ndarray:
        """The best constant score."""
        if self.kind == state.SOFTMAX:
            return np.log(np.bincount(targets[:, 0], weights, self.n_outputs) / len(targets) + 1e-9)
        if self.link == "exp":
            power, exposures = self.parameters[0], np.exp(0.0 if offsets is None else offsets) * np.ones_like(targets)
            observed = np.average(targets * exposures ** (1 - power), 0, weights)
            return np.log(np.maximum(observed / np.average(exposures ** (2 - power), 0, weights), 1e-300))
        if self.kind == state.LOGISTIC:
            share = np.clip(np.average(targets, 0, weights), 0.1 / len(targets), 1 - 0.1 / len(targets))
            return np.log(share / (1 - share)) - (0 if offsets is None else np.average(offsets, 0, weights))
        rest = targets if offsets is None else targets - offsets
        if not self.searches_line:
            return np.average(rest, 0, weights)
        levels = self.parameters if self.kind == state.QUANTILE else (0.5,)
        return np.quantile(rest, levels, axis=0, weights=weights, method="inverted_cdf").ravel()

    def of_rows(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each row's loss: (rows, outputs), or (rows, 1) for a softmax. Its slope is minus the kernel's gradient."""
        parameters = np.array(self.parameters)
        if self.kind == state.SOFTMAX:
            below_top = scores - scores.max(axis=1, keepdims=True)
            return np.log(np.exp(below_top).sum(axis=1, keepdims=True)) - np.take_along_axis(below_top, targets, 1)
        if self.kind == state.LOGISTIC:
            return np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0) - targets * scores
        if self.kind == state.TWEEDIE:
            return _half_tweedie_deviance(targets, np.exp(scores), self.parameters[0])
        errors = targets - scores
        if self.kind == state.QUANTILE:
            return np.maximum(parameters * errors, (parameters - 1) * errors)
        if self.kind == state.HUBER:
            clipped = np.clip(errors, -parameters, parameters)
            return clipped * (errors - clipped / 2)
        return errors**2 / 2

    def mean(self, rows: np.ndarray, targets: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float:
        """The loss of some rows of the problem, given their targets, raw scores and weights."""
        return float(np.average(self.of_rows(targets, scores).mean(axis=1), weights=weights))

    def take(self, rows: np.ndarray) -> "Loss":
        """The loss of a problem that has only these rows."""
        return self

    def derivatives_for(self, rows: np.ndarray, opens_block: np.ndarray) -> Derivatives:
        """For the kind GIVEN: a function from these rows' targets and raw scores to their gradients and hessians."""
        raise NotImplementedError(f"{self.name} has its derivatives in a kernel")


def _half_tweedie_deviance(targets: np.ndarray, means: np.ndarray, power: float) -> np.ndarray:
    if power == 1:
        return targets * np.log(np.where(targets > 0, targets, 1) / means) - targets + means
    if power == 2:
        return np.log(means / targets) + targets / means - 1
    return (
        targets ** (2 - power) / ((1 - power) * (2 - power))
        - targets * means ** (1 - power) / (1 - power)
        + means ** (2 - power) / (2 - power)
    )


def log_loss(n_classes: int) -> Loss:
    if n_classes <= 2:
        return Loss("log_loss", state.LOGISTIC, "binary", 1)
    return Loss("log_loss", state.SOFTMAX, "softmax", n_classes)


def squared_error(n_outputs: int = 1) -> Loss:
    return Loss("squared_error", state.SQUARED, "identity", n_outputs)


def multilabel_log_loss(n_labels: int) -> Loss:
    return Loss("log_loss", state.LOGISTIC, "multilabel", n_labels)


def absolute_error(n_outputs: int = 1) -> Loss:
    return Loss("absolute_error", state.QUANTILE, "identity", n_outputs, (0.5,))


def huber(delta: float, n_outputs: int = 1) -> Loss:
    return Loss("huber", state.HUBER, "identity", n_outputs, (delta,))


def quantile(levels: tuple[float, ...], n_targets: int = 1) -> Loss:
    """Several levels of one target, or one level of each target."""
    link = "sorted" if len(levels) > 1 else "identity"
    return Loss("quantile", state.QUANTILE, link, len(levels) * n_targets, levels)


def tweedie(power: float, n_outputs: int = 1) -> Loss:
    return Loss({1.0: "poisson", 2.0: "gamma"}.get(power, "tweedie"), state.TWEEDIE, "exp", n_outputs, (power,))
