"""All that is known of a row besides its features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

Total = Callable[[np.ndarray], np.ndarray]  # adds an array up over all workers, where there are any


def unchanged(sums: np.ndarray) -> np.ndarray:
    """The total where one process has all the rows."""
    return sums


def column_means(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Each column's weighted mean over the rows that have a value there; NaN if none has."""
    if values.shape[1] == 1 or not (missing := np.isnan(values)).any():
        return np.average(values, 0, weights)
    with np.errstate(invalid="ignore"):
        return np.average(np.where(missing, 0, values), 0, weights) / np.average(~missing, 0, weights)


@dataclass(frozen=True)
class Targets:
    values: np.ndarray  # (rows, targets): numbers or places in the classes; NaN if missing; negative if censored
    weights: np.ndarray | None = None
    offsets: np.ndarray | None = None  # (rows, 1)
    times: np.ndarray | None = None  # int64 ranks
    groups: np.ndarray | None = None  # int64 codes

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Targets:
        return Targets(**{name: own[rows] for name, own in vars(self).items() if own is not None})

    @classmethod
    def join(cls, parts: Sequence[Targets]) -> Targets:
        if len(parts) == 1:
            return parts[0]
        names = [name for name, own in vars(parts[0]).items() if own is not None]
        return Targets(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    @property
    def offset(self) -> np.ndarray | float:
        """What is added to the raw scores."""
        return 0.0 if self.offsets is None else self.offsets
