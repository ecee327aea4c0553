"""Level effects: a step like a tree's, but with a leaf for each level of a key."""

import numpy as np

from ordboost.kernels.derivatives import derive
from ordboost.kernels.jit import kernel
from ordboost.kernels.simd import absolute, add_to, cast, load, maximum, splat, where
from ordboost.kernels.state import BLOCK, HUBER, MODEL_OF_LANE, MODELS, QUANTILE, Rows, Scratch


@kernel
def sum_levels(rows: Rows, scratch: Scratch, codes: np.ndarray, floors: np.ndarray, sums: np.ndarray) -> None:
    """Add each row's gradient, hessian, squared gradient, weight and count to `sums`, (5, levels, width), in the lanes
    of the models that may see its segment.

    Where a loss has no useful hessian, that of reweighted least squares stands in: gradient over error, with errors
    under a lane's floor counted as that.
    """
    gradients, hessians, width = scratch.derivatives[0], scratch.derivatives[1], rows.width
    is_robust = rows.loss == QUANTILE or rows.loss == HUBER
    for chunk in range(len(rows.chunks)):
        first, end, segment, _ = rows.chunks[chunk]
        may_see = load(MODEL_OF_LANE, 0, 4) >= segment
        for start in range(first, end, BLOCK):
            stop = min(start + BLOCK, end)
            derive(rows, start, stop, rows.scores[start * width :], gradients, hessians)
            for row in range(start, stop):
                level, weight = np.int64(codes[row]), rows.weights[row] if rows.weights.size else np.float32(1)
                for lane in range(0, width, MODELS):
                    target = rows.targets[(row * width + lane) // MODELS]
                    if np.isnan(target):
                        continue
                    at = (row - start) * width + lane
                    gradient, hessian = load(gradients, at, 4), load(hessians, at, 4)
                    if is_robust:
                        error = target - load(rows.scores, row * width + lane, 4)
                        hessian = absolute(gradient) / maximum(absolute(error), load(floors, lane, 4))
                    terms = gradient, hessian, gradient * gradient, splat(weight, 4), splat(np.float32(1), 4)
                    for kind, term in enumerate(terms):
                        place = (kind * sums.shape[1] + level) * width + lane
                        add_to(sums, place, cast(where(may_see, term, 0), np.float64))


@kernel
def add_steps(codes: np.ndarray, steps: np.ndarray, scores: np.ndarray) -> None:
    """Move each row's scores by its level's row of `steps`."""
    width = steps.shape[1]
    for row in range(len(codes)):
        level = np.uint32(codes[row])
        for lane in range(0, width, MODELS):
            add_to(scores, row * width + lane, load(steps, level * width + lane, 4))
