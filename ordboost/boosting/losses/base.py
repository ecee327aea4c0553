"""What a loss must say for itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ordboost.dataset import Targets
from ordboost.dataset.targets import column_means
from ordboost.kernels import state

Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # from raw scores to gradients and hessians
MAX_STATISTIC_TARGETS = 12  # each costs a column for every key


@dataclass(frozen=True)
class Units:
    """A kernel's score is (raw score - centre) / scale, so that float32 keeps its resolution."""

    bias: np.ndarray  # the raw score that boosting starts from
    centre: np.ndarray
    scale: np.ndarray

    def raw(self, scores: np.ndarray) -> np.ndarray:
        return scores * self.scale + self.centre


class Loss(ABC):
    """Holds no rows. Raw scores are (rows, outputs)."""

    name: str
    metric: str  # the name under which `quoted` is known
    other_metrics: tuple[str, ...] = ()  # that people quote for such a target
    link = "identity"
    n_outputs = 1
    kernel = state.GIVEN  # the kernels' formula for the derivatives; with GIVEN, they come from `derivatives`
    max_step = 1e30  # a bound on a leaf's Newton step, where a small hessian could send it far past the optimum
    searches_line = False  # its hessian says too little for a Newton step
    most_wild = 0.0  # the share of the targets that may be outliers, and not a part of what is predicted
    is_shift_invariant = False  # moving all outputs together changes nothing
    is_classification = False
    is_ranking = False
    is_censored = False  # its targets are times, some of which the event is only known to follow
    keeps_total = False  # its bias is moved until the predictions add up to the training total
    padding_score = 0.0  # of the outputs that only fill a vector

    @property
    def derives_in_python(self) -> bool:
        return self.kernel == state.GIVEN

    @property
    def settings(self) -> dict[str, Any]:
        """The estimator's parameters that give this loss."""
        return {"loss": self.name}

    def as_fitted(self, settings: dict[str, Any]) -> Loss:
        """The loss with whatever a fit has estimated as a part of its predictions."""
        return self

    def check(self, targets: Targets, names: Sequence[str]) -> None:  # noqa: B027 - most losses take any value
        """Refuse values that the loss cannot take."""

    def additive_offset(self, targets: Targets) -> np.ndarray | float:
        """The offset, where it is in the target's own units."""
        return targets.offset if self.link == "identity" else 0.0

    @abstractmethod
    def start(self, targets: Targets) -> np.ndarray:
        """The best constant score."""

    def units(self, targets: Targets) -> Units:
        bias = self.start(targets)
        return Units(bias, bias, np.ones_like(bias))

    def kernel_targets(self, values: np.ndarray, units: Units) -> np.ndarray:
        return (values - units.centre) / units.scale

    def kernel_parameters(self, units: Units) -> np.ndarray:
        """The quantile, delta or power: one for all outputs, or one each."""
        return np.zeros(1)

    def statistic_targets(self, targets: Targets, units: Units, most: int) -> tuple[np.ndarray, np.ndarray | None]:
        """What target statistics average, (rows, up to `most`), and any exposures that weigh it."""
        values = targets.values[:, :most]
        return values if targets.offsets is None else values - self.additive_offset(targets), None

    def of_rows(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each row's loss: (rows, outputs), or (rows, 1) for a softmax. Its slope is minus the kernel's gradient."""
        raise NotImplementedError(f"The loss {self.name!r} has no value for a single row.")

    def mean(self, targets: Targets, scores: np.ndarray) -> float:
        """Each target counts alike, however many rows have it."""
        means = column_means(self.of_rows(targets.values, scores), targets.weights)
        return float(means.mean(where=~np.isnan(targets.values).all(axis=0)) if len(means) > 1 else means[0])

    def quoted(self, mean: float) -> float:
        """A mean loss in the form of `metric`."""
        return mean

    def derivatives(self, targets: Targets, seed: np.ndarray) -> Derivatives:
        """Unweighted, for rows whose groups stand together."""
        raise NotImplementedError(f"The loss {self.name!r} has its derivatives in a kernel.")
