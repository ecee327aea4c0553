"""Learning to rank the rows of each group."""

from dataclasses import dataclass, replace

import numpy as np

from ordboost.boosting.losses import Derivatives, Loss
from ordboost.kernels import state
from ordboost.kernels.ranking import lambda_gradients

MAX_RELEVANCE = 31
_SHIFTS = 8192  # of one pool of noise, which is quicker than a fresh draw for each tree
_STRENGTH = 10.0  # brings a row's hessian near the log loss's, so that the penalties mean about the same


def _starts(groups: np.ndarray) -> np.ndarray:
    """Where each run of one group starts, and where the last ends."""
    return np.concatenate([[0], np.flatnonzero(np.diff(groups)) + 1, [len(groups)]])


def _dcg(gains: np.ndarray, scores: np.ndarray, starts: np.ndarray, cutoff: int) -> np.ndarray:
    """Each run's discounted cumulative gain. Tied rows share their discounts, so the order of the rows is no hint."""
    runs = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    order = np.lexsort((-scores, runs))
    ranks = np.arange(len(gains)) - starts[runs]
    discounts = np.where(ranks < cutoff, 1 / np.log2(ranks + 2), 0)
    ties = np.cumsum((ranks == 0) | (np.diff(scores[order], prepend=0) != 0)) - 1
    return np.bincount(runs, gains[order] * (np.bincount(ties, discounts) / np.bincount(ties))[ties])


def ndcg(
    relevance: np.ndarray, scores: np.ndarray, groups: np.ndarray, cutoff: int = 10, weights: np.ndarray | None = None
) -> float:
    """Mean NDCG with gains of 2^relevance - 1. A group weighs its rows' mean, and scores 1 if no row is relevant."""
    check_relevance(relevance)
    order = np.argsort(groups, kind="stable")
    gains, starts = 2.0 ** relevance[order] - 1, _starts(groups[order])
    ideal, reached = _dcg(gains, gains, starts, cutoff), _dcg(gains, scores[order], starts, cutoff)
    group_weights = None if weights is None else np.add.reduceat(weights[order], starts[:-1]) / np.diff(starts)
    return float(np.average(np.divide(reached, ideal, out=np.ones_like(ideal), where=ideal > 0), weights=group_weights))


def check_relevance(relevance: np.ndarray) -> None:
    if (outside := relevance[(relevance < 0) | (relevance > MAX_RELEVANCE)]).size:
        raise ValueError(f"Relevance must be a grade from 0 to {MAX_RELEVANCE}, but the target holds {outside[0]:g}.")


@dataclass(frozen=True, eq=False, kw_only=True)
class RankingLoss(Loss):
    groups: np.ndarray  # of every row of the problem
    relevance: np.ndarray
    noise: float = 0.7  # on the scores that pairs are judged by, so that a narrow lead does not count as settled

    @property
    def max_step(self) -> float:
        return 6.0

    def take(self, rows: np.ndarray) -> "RankingLoss":
        return replace(self, groups=self.groups[rows], relevance=self.relevance[rows])

    def start(self, targets: np.ndarray, weights: np.ndarray | None, offsets: np.ndarray | None) -> np.ndarray:
        return np.zeros(1)

    def mean(self, rows: np.ndarray, targets: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float:
        return max(1 - ndcg(targets[:, 0], scores[:, 0], self.groups[rows], 10, weights), 1e-12)

    def derivatives_for(self, rows: np.ndarray, opens_block: np.ndarray) -> Derivatives:
        """No cut divides a group, so a row is compared only with rows of its own body or tail."""
        starts, gains = _starts(self.groups[rows]), 2.0 ** self.relevance[rows] - 1
        sizes = np.diff(starts)
        gains /= np.repeat(np.maximum(_dcg(gains, gains, starts, len(rows)), 1e-30), sizes)
        discounts, work = 1 / np.log2(np.arange(sizes.max()) + 2), np.empty((4, sizes.max()))
        order, rng = np.arange(len(rows)), np.random.default_rng(rows[:8])
        noises = rng.logistic(0, self.noise, len(rows) + _SHIFTS)

        def derivatives(targets: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            out, shift = np.empty((2, len(rows))), rng.integers(_SHIFTS)
            shaken = scores[:, 0] + noises[shift : shift + len(rows)]
            lambda_gradients(starts, gains, shaken, discounts, order, work, out)
            out *= _STRENGTH
            return out[0, :, None], out[1, :, None]

        return derivatives


def lambdamart(relevance: np.ndarray, groups: np.ndarray) -> RankingLoss:
    check_relevance(relevance)
    return RankingLoss("lambdamart", state.GIVEN, "identity", 1, groups=groups, relevance=relevance)
