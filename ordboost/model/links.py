"""From raw scores, (rows, outputs), to what users see."""

from collections.abc import Callable

import numpy as np

Link = Callable[[np.ndarray], np.ndarray]


def sigmoid(scores: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-scores, 700)))


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _both_classes(scores: np.ndarray) -> np.ndarray:
    if len(scores) == 1:  # the same steps are much quicker on a scalar than on a tiny array
        second = sigmoid(scores[0, 0])
        return np.array([[1 - second, second]])
    both = np.empty((len(scores), 2))
    both[:, 1] = sigmoid(scores[:, 0])
    both[:, 0] = 1 - both[:, 1]
    return both


LINKS: dict[str, Link] = {
    "identity": lambda scores: scores,
    "exp": np.exp,
    "sorted": np.sort,  # quantiles never cross
    "binary": _both_classes,
    "multilabel": sigmoid,
    "softmax": softmax,
}
