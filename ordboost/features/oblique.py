"""Learn weighted sums of many numbers, so that a tree can cut across a direction in which the target changes."""

from collections.abc import Sequence

import numpy as np

from ordboost.features.bins import find_borders
from ordboost.features.definitions import WEIGHTED_SUM, Binned
from ordboost.features.operations import centre_and_spread, number_of
from ordboost.kernels.network import BOTTLENECK, HIDDEN, train

N_DIRECTIONS, N_BORDERS = 6, 126
MOST_ROWS = 30_000  # the network has only a few hundred weights
_MOST_STEPS, _ROWS_A_STEP = 1500, 2  # more steps on few rows would learn their noise
_WIDEST = 5.0  # standard deviations, so that no outlier steers the network
_LEAST_WEIGHT = 0.1  # of a sum's largest: smaller ones are mostly noise, and would bring their columns into it
_ROWS_ASKED, _CLUSTERING_ROUNDS = 1000, 8


def learn_sums(fields: Sequence[int], numbers: np.ndarray, targets: np.ndarray, seed: int) -> list[Binned]:
    """`numbers` is (rows, fields), and `targets` is what statistics average in those rows."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(numbers))
    centres, spreads = np.array([centre_and_spread(own) for own in numbers.T]).T
    with np.errstate(over="ignore"):
        inputs = np.nan_to_num((numbers[rows] - centres) / spreads).clip(-_WIDEST, _WIDEST).astype(np.float32)
    sums = []
    for direction in _clustered(_gradients(inputs, targets[rows], rng), rng):
        kept = np.flatnonzero(np.abs(direction) >= _LEAST_WEIGHT * np.abs(direction).max())
        own, weights = tuple(fields[at] for at in kept.tolist()), direction[kept] / spreads[kept]
        unbinned = Binned(own, np.zeros(0), WEIGHTED_SUM, centres[kept], weights)
        borders = find_borders(number_of(unbinned, list(numbers.T[kept])), N_BORDERS + 1)
        # The plan has counted on so many bins. Those that no row needs lie past them all.
        borders = np.pad(borders, (0, N_BORDERS - len(borders)), constant_values=np.finfo(np.float64).max)
        sums.append(Binned(own, borders, WEIGHTED_SUM, centres[kept], weights))
    return sums


def _gradients(inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How a network's prediction of each target changes with the inputs, at some rows: (rows x targets, inputs)."""
    n_inputs, n_targets = inputs.shape[1], targets.shape[1] - 1
    shapes = [(n_inputs, BOTTLENECK), (BOTTLENECK + 1, HIDDEN), (n_targets, 2 * HIDDEN)]
    sizes = [n_rows * width for n_rows, width in shapes]
    parameters = rng.standard_normal(sum(sizes), np.float32)
    first, middle, last = map(np.reshape, np.split(parameters, np.cumsum(sizes[:-1])), shapes, strict=True)
    first *= n_inputs**-0.5
    middle *= np.append(np.full(BOTTLENECK, BOTTLENECK**-0.5), 0)[:, None]
    last *= 0.1 * HIDDEN**-0.5
    means = (targets[:, 1:].sum(axis=0) + 0.5) / (targets[:, 0].sum() + 1)
    last[:, HIDDEN] = np.log(means / np.maximum(1 - means, 1e-6))
    n_steps = min(_MOST_STEPS, len(inputs) // _ROWS_A_STEP)
    train(inputs, targets, n_steps, parameters, np.zeros((4, len(parameters)), np.float32))
    units = _product(first, middle[:-1])
    hidden = np.maximum(_product(inputs[: _ROWS_ASKED // n_targets], units) + middle[-1], 0)
    slopes = 1 - np.tanh((_product(hidden, last[:, :HIDDEN].T) + last[:, HIDDEN]) / 2) ** 2  # of the logistic curve
    return _product((slopes[:, :, None] * last[:, :HIDDEN] * (hidden > 0)[:, None]).reshape(-1, HIDDEN), units.T)


def _clustered(gradients: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A few unit vectors that stand for these, the longer counting more: k-means on the sphere."""
    directions = rng.standard_normal((N_DIRECTIONS, gradients.shape[1]))
    gradients = np.vstack([gradients, 1e-12 * directions])  # so that no cluster is empty at the start
    lengths = np.linalg.norm(gradients, axis=1) + 1e-30
    directions = gradients[rng.choice(len(lengths), N_DIRECTIONS, replace=False, p=lengths / lengths.sum())]
    for _ in range(_CLUSTERING_ROUNDS):
        directions = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300)
        nearest = _product(gradients, directions.T).argmax(axis=1)
        directions = 1e-12 * directions + _product(nearest == np.arange(N_DIRECTIONS)[:, None], gradients)
    return directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300)


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Without BLAS, whose rounding depends on its threads, which then spin on the cores that the trees need."""
    return np.einsum("ij,jk", left, right)
