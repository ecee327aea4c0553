"""What is to be learnt, and the units that the kernels learn it in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ordboost.boosting.losses import Loss
from ordboost.features.statistics import Signal
from ordboost.kernels import state

MAX_STATISTIC_TARGETS = 12


@dataclass(frozen=True)
class Units:
    """A kernel's score is (raw score - centre) / scale, so that float32 keeps its resolution."""

    bias: np.ndarray  # the raw score that boosting starts from
    centre: np.ndarray
    scale: np.ndarray

    def raw(self, scores: np.ndarray) -> np.ndarray:
        return scores * self.scale + self.centre


@dataclass(frozen=True)
class Problem:
    """The learning rows come first. An eval_set's rows follow, and nothing is fitted to them."""

    loss: Loss
    targets: np.ndarray  # (rows, target columns)
    n_learning: int
    weights: np.ndarray | None = None  # positive, with a mean of 1 over the learning rows
    offsets: np.ndarray | None = None  # (rows, 1)
    times: np.ndarray | None = None  # int64 ranks of the learning rows
    groups: np.ndarray | None = None  # int64 codes
    taken_rows: np.ndarray | None = None  # where it is part of a larger problem, its rows in that

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: np.ndarray) -> "Problem":
        """Some of the learning rows, in the same units."""
        names = ("targets", "weights", "offsets", "times", "groups")
        columns = {name: values[rows] for name in names if (values := getattr(self, name)) is not None}
        taken = replace(self, loss=self.loss.take(rows), n_learning=len(rows), taken_rows=rows, **columns)
        vars(taken)["units"] = self.units
        return taken

    def _learning(self, values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else values[: self.n_learning]

    @cached_property
    def units(self) -> Units:
        targets, weights = self.targets[: self.n_learning], self._learning(self.weights)
        bias = self.loss.start(targets, weights, self._learning(self.offsets))
        if self.loss.kind in (state.LOGISTIC, state.SOFTMAX):
            return Units(bias, np.zeros_like(bias), np.ones_like(bias))
        if self.loss.link == "exp" or self.loss.kind == state.GIVEN:
            return Units(bias, bias, np.ones_like(bias))
        errors = targets - bias - (0 if self.offsets is None else self.offsets[: self.n_learning])
        largest = np.maximum(np.abs(errors).max(axis=0), 1e-300)  # so that squaring cannot overflow
        if self.loss.searches_line:  # a typical error, which outliers cannot move
            spread = np.array([np.median(own[own > 0]) if own.any() else 0.0 for own in np.abs(errors).T])
        else:
            spread = largest * np.sqrt(np.average((errors / largest) ** 2, 0, weights))
        return Units(bias, bias, np.where(spread > 0, spread, 1.0))

    def kernel_targets(self, rows: np.ndarray) -> np.ndarray:
        targets = self.targets.take(rows, axis=0)
        if self.loss.kind == state.SOFTMAX:
            return targets == np.arange(self.loss.n_outputs)
        if self.loss.kind == state.LOGISTIC:
            return targets
        if self.loss.link == "exp":
            return targets / np.exp(self.units.centre)
        return (targets - self.units.centre) / self.units.scale

    def kernel_start(self, rows: np.ndarray) -> np.ndarray:
        offsets = 0 if self.offsets is None else self.offsets[rows]
        return (self.units.bias - self.units.centre + offsets) / self.units.scale

    def mean_loss(self, rows: np.ndarray, raw_scores: np.ndarray) -> float:
        weights = None if self.weights is None else self.weights[rows]
        return self.loss.mean(rows, self.targets.take(rows, axis=0), raw_scores, weights)

    @cached_property
    def signal(self) -> Signal:
        weights = np.ones(len(self), np.float32) if self.weights is None else self.weights
        if self.loss.link == "softmax":
            shares = self._class_shares()
        elif self.loss.kind == state.LOGISTIC:
            shares = self.targets[:, :MAX_STATISTIC_TARGETS]
        else:
            values = self.targets[:, :MAX_STATISTIC_TARGETS]
            if self.offsets is not None and self.loss.link == "exp":  # a rate, weighted by its exposure
                exposures = np.exp(self.offsets - self.offsets[: self.n_learning].max())
                values, weights = values / exposures, weights * exposures[:, 0] / exposures[: self.n_learning].mean()
            elif self.offsets is not None:
                values = values - self.offsets
            shares = _squeezed(values, self.n_learning)
        targets = np.empty((len(self), 1 + shares.shape[1]), np.float32)
        targets[:, 0] = weights
        np.multiply(shares, targets[:, :1], out=targets[:, 1:], casting="unsafe")
        totals = np.array([column.sum(dtype=np.float64) for column in targets[: self.n_learning].T])
        priors = np.clip(totals[1:] / totals[0], 1e-4, 1 - 1e-4)
        return Signal(targets, self.n_learning, priors, counted=self.times is None and self.groups is None)

    def _class_shares(self) -> np.ndarray:
        """One column a class. Past the limit, classes share columns, dealt out by frequency."""
        n_columns = min(self.loss.n_outputs, MAX_STATISTIC_TARGETS)
        ranks = np.argsort(np.argsort(-self.units.bias, kind="stable"))
        return (ranks % n_columns)[self.targets] == np.arange(n_columns)


def _squeezed(values: np.ndarray, n_learning: int) -> np.ndarray:
    """Map each column into [0, 1], clipping its extremes so that an outlier cannot own its level."""
    sample = values[: n_learning : n_learning // 100_000 + 1]
    low, high = np.quantile(sample, [0.005, 0.995], axis=0)
    flat = low == high
    low, high = np.where(flat, sample.min(axis=0), low), np.where(flat, sample.max(axis=0), high)
    return np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1)
