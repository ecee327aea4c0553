"""Linear models that weigh a row's terms, or its vector's numbers, jointly. They learn along an order of the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ordboost.frames import Vectors, Words
from ordboost.kernels.online import LANES, Design, ordered_scores
from ordboost.kernels.terms import add_weights

_CELLS_AT_ONCE = 1 << 19  # of vectors, so that their temporary copies stay in the cache
_NO_TERMS = Design(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros((0, 0), np.float32))


def project(rows: Words | Vectors, weights: np.ndarray, centre: np.ndarray, damped: bool) -> np.ndarray:
    """The numbers that projections sort: float64 (rows, projections). `weights` is float64 (inputs, projections)."""
    if isinstance(rows, Vectors):
        return np.concatenate([_centred(block, centre.astype(np.float64)) @ weights for block in _blocks(rows.matrix)])
    sums = np.empty((len(rows.starts) - 1, weights.shape[1]))
    add_weights(*rows, weights, sums)
    return sums / _roots(rows)[:, None] if damped else sums


def _roots(words: Words) -> np.ndarray:
    return np.sqrt(np.maximum(words.starts[1:] - words.starts[:-1], 1))


def _blocks(matrix: np.ndarray) -> list[np.ndarray]:
    step = max(1, _CELLS_AT_ONCE // matrix.shape[1])
    return [matrix[start : start + step] for start in range(0, len(matrix) or 1, step)]


def _centred(matrix: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """A gap is at the centre."""
    centred = matrix - centre
    np.copyto(centred, 0, where=np.isnan(matrix))
    return centred


class TermInputs(NamedTuple):
    """Each of a row's terms is an input of 1, or if `damped` of 1 over the root of their number."""

    damped: bool
    centre: np.ndarray = np.zeros(0, np.float32)

    def design(self, words: Words) -> Design:
        scales = 1 / _roots(words) if self.damped else np.ones(len(words.starts) - 1)
        return Design(*words, scales.astype(np.float32), _NO_TERMS.vectors)

    def weights(self, means: np.ndarray) -> np.ndarray:
        """Half precision is plenty, and makes sums exact in float64, whatever the order of their terms."""
        return means.astype(np.float16).astype(np.float32)


class VectorInputs(NamedTuple):
    """A standardised vector's leading principal components, then what they leave of it.

    The model takes its weights for independent, which is nearly true of these inputs and far from true of the numbers.
    """

    centre: np.ndarray  # float32, as the next two
    scales: np.ndarray
    axes: np.ndarray  # (length, components)
    damped: bool = False

    def standardised(self, matrix: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # a number far beyond the sample's range must not overflow the model
            return (_centred(matrix, self.centre) * self.scales).clip(-100, 100)

    def design(self, vectors: Vectors) -> Design:
        (length, n_components), start = self.axes.shape, 0
        inputs = np.zeros((len(vectors.matrix), -(-(length + n_components) // LANES) * LANES), np.float32)
        for block in map(self.standardised, _blocks(vectors.matrix)):
            own, start = inputs[start : start + len(block)], start + len(block)
            own[:, :n_components] = components = block @ self.axes
            own[:, n_components : n_components + length] = block - components @ self.axes.T
        return _NO_TERMS._replace(vectors=inputs)

    def weights(self, means: np.ndarray) -> np.ndarray:
        """The same model, on the vector's own numbers less the centre."""
        length, n_components = self.axes.shape
        leading, rest = means[:n_components], means[n_components : n_components + length]
        return self.scales * (rest + self.axes @ (leading - rest @ self.axes))


@dataclass(frozen=True)
class Learner:
    """A model for each of the statistics' targets, before it has seen any row."""

    inputs: TermInputs | VectorInputs
    variances: np.ndarray  # float32: of each input's weight
    priors: np.ndarray  # the targets' means
    units: np.ndarray | None  # of their scores. None for classes, whose scores are log odds

    def start(self) -> np.ndarray:
        """(targets, 2, inputs): the means of the weights, and their variances."""
        return np.tile(np.stack([np.zeros_like(self.variances), self.variances]), (len(self.priors), 1, 1))

    def run(
        self,
        state: np.ndarray,
        design: Design,
        rows: np.ndarray,
        values: np.ndarray,
        opens_block: np.ndarray | None = None,
    ) -> np.ndarray:
        """Score `rows` in turn: (targets, rows). `state` learns the first of them, whose targets are `values`."""
        scores, rows = np.empty((len(state), len(rows)), np.float32), rows.astype(np.int32)
        opens_block = np.ones(len(values), np.bool_) if opens_block is None else opens_block
        for target, (prior, (means, variances)) in enumerate(zip(self.priors, state, strict=True)):
            targets = np.ascontiguousarray(values[:, [0, 1 + target]])
            np.divide(targets[:, 1], targets[:, 0], out=targets[:, 1], where=targets[:, 0] > 0)
            intercept = np.log(prior / (1 - prior)) if self.units is None else 0.0
            if self.units is not None:
                targets[:, 1] = (targets[:, 1] - prior) / self.units[target]
            ordered_scores(
                design, rows, opens_block, targets, intercept, self.units is None, means, variances, scores[target]
            )
        return scores
