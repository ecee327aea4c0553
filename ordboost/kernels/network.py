"""Train a tiny network, only to see along which directions a target changes.

Inputs pass a linear bottleneck and one layer of rectifiers, and then give each target's log odds. The parameters lie
end to end: (inputs, BOTTLENECK), then (BOTTLENECK + 1, HIDDEN) with the biases last, then (targets, 2 x HIDDEN), where
a target's bias follows its weights.
"""

import math

import numpy as np

from ordboost.kernels.jit import kernel, routine
from ordboost.kernels.simd import add_to, add_up, load, maximum, splat, store, where

BOTTLENECK, HIDDEN = 8, 32
_BATCH = 128
_FIRST_RATE = 0.02  # of Adam, which falls to nothing over the steps
_FORGETTING = (0.1, 0.01)  # of its two running means


@routine
def _add_gradient(
    inputs: np.ndarray, targets: np.ndarray, parameters: np.ndarray, gradient: np.ndarray, narrow: np.ndarray
) -> None:
    """For one row. `targets` has its weight, then its weighted targets."""
    middle = len(inputs) * BOTTLENECK
    biases = middle + BOTTLENECK * HIDDEN
    projected = splat(np.float32(0), 8)
    for at in range(len(inputs)):
        projected += load(parameters, at * BOTTLENECK, 8) * inputs[at]
    store(narrow, 0, projected)
    hidden, errors = load(parameters, biases, 32), splat(np.float32(0), 32)
    for unit in range(BOTTLENECK):
        hidden += load(parameters, middle + unit * HIDDEN, 32) * narrow[unit]
    hidden = maximum(hidden, 0)
    for target in range(1, len(targets)):
        at = biases + (2 * target - 1) * HIDDEN
        weights = load(parameters, at, 32)
        error = targets[0] / (1 + math.exp(-add_up(hidden * weights) - parameters[at + HIDDEN])) - targets[target]
        add_to(gradient, at, hidden * error)
        gradient[at + HIDDEN] += error
        errors += weights * error
    errors = where(hidden > 0, errors, 0)
    add_to(gradient, biases, errors)
    for unit in range(BOTTLENECK):
        add_to(gradient, middle + unit * HIDDEN, errors * narrow[unit])
        narrow[unit] = add_up(errors * load(parameters, middle + unit * HIDDEN, 32))
    for at in range(len(inputs)):
        add_to(gradient, at * BOTTLENECK, load(narrow, 0, 8) * inputs[at])


@kernel
def train(inputs: np.ndarray, targets: np.ndarray, n_steps: int, parameters: np.ndarray, space: np.ndarray) -> None:
    """Cycle through the rows. `space` is four rows of zeros, each as long as the parameters."""
    gradient, means, squares = space[0], space[1], space[2]
    fast, slow = _FORGETTING
    for step in range(n_steps):
        for row in range(step * _BATCH, (step + 1) * _BATCH):
            _add_gradient(inputs[row % len(inputs)], targets[row % len(inputs)], parameters, gradient, space[3])
        rate = _FIRST_RATE * (1 - step / n_steps) * math.sqrt(1 - (1 - slow) ** (step + 1.0))
        rate /= 1 - (1 - fast) ** (step + 1.0)
        for at in range(len(parameters)):
            pull = gradient[at] + 1e-12  # keeps a dead unit's means clear of slow denormal floats
            means[at] += fast * (pull - means[at])
            squares[at] += slow * (pull * pull - squares[at])
            parameters[at] -= rate * means[at] / (math.sqrt(squares[at]) + 1e-6)
            gradient[at] = 0
