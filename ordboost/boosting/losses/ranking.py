"""Learning to rank the rows of each group."""

from collections.abc import Sequence

import numpy as np

from ordboost.boosting.losses.base import Derivatives, Loss
from ordboost.dataset import Targets
from ordboost.kernels.ranking import lambda_gradients

MAX_RELEVANCE = 31
_SHIFTS = 8192  # of one pool of noise, which is quicker than a fresh draw for each tree
_NOISE = 0.7  # on the scores by which pairs are compared, so that a narrow lead does not count as settled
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


def ndcg(targets: Targets, scores: np.ndarray, cutoff: int = 10) -> float:
    """Mean NDCG with gains of 2^relevance - 1. A group weighs its rows' mean, and scores 1 if no row is relevant."""
    relevance, groups, weights = targets.values[:, 0], targets.groups, targets.weights
    assert groups is not None
    check_relevance(relevance)
    order = np.argsort(groups, kind="stable")
    gains, starts = 2.0 ** relevance[order] - 1, _starts(groups[order])
    ideal, reached = _dcg(gains, gains, starts, cutoff), _dcg(gains, scores[order], starts, cutoff)
    group_weights = None if weights is None else np.add.reduceat(weights[order], starts[:-1]) / np.diff(starts)
    return float(np.average(np.divide(reached, ideal, out=np.ones_like(ideal), where=ideal > 0), weights=group_weights))


def check_relevance(relevance: np.ndarray) -> None:
    if (outside := relevance[(relevance < 0) | (relevance > MAX_RELEVANCE)]).size:
        raise ValueError(f"Relevance must be a grade from 0 to {MAX_RELEVANCE}, but the target holds {outside[0]:g}.")


class LambdaMart(Loss):
    name, metric, max_step, is_ranking = "lambdamart", "ndcg@10", 6.0, True

    def check(self, targets: Targets, names: Sequence[str]) -> None:
        if len(names) > 1:
            raise ValueError("A ranker needs a single target.")
        check_relevance(targets.values[:, 0])

    def start(self, targets: Targets) -> np.ndarray:
        return np.zeros(1)

    def mean(self, targets: Targets, scores: np.ndarray) -> float:
        return max(1 - ndcg(targets, scores[:, 0]), 1e-12)

    def quoted(self, mean: float) -> float:
        return 1 - mean

    def derivatives(self, targets: Targets, seed: np.ndarray) -> Derivatives:
        """No cut divides a group, so a row is compared only with rows of its own body or tail."""
        assert targets.groups is not None
        starts, gains, n_rows = _starts(targets.groups), 2.0 ** targets.values[:, 0] - 1, len(targets)
        sizes = np.diff(starts)
        gains /= np.repeat(np.maximum(_dcg(gains, gains, starts, n_rows), 1e-30), sizes)
        discounts, work = 1 / np.log2(np.arange(sizes.max()) + 2), np.empty((4, sizes.max()))
        order, rng = np.arange(n_rows), np.random.default_rng(seed)
        noises = rng.logistic(0, _NOISE, n_rows + _SHIFTS)

        def at(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            out, shift = np.empty((2, n_rows)), rng.integers(_SHIFTS)
            lambda_gradients(starts, gains, scores[:, 0] + noises[shift : shift + n_rows], discounts, order, work, out)
            out *= _STRENGTH
            return out[0, :, None], out[1, :, None]

        return at
