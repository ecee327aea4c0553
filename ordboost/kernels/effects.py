"""Level effects: a step like a tree's, but with a leaf for each level of a key."""

import numpy as np

from ordboost.kernels.derivatives import derive
from ordboost.kernels.jit import kernel
from ordboost.kernels.state import BLOCK, HUBER, MODELS, QUANTILE, Rows, Scratch

GRADIENT, HESSIAN, SQUARE, WEIGHT, COUNT = range(5)  # what is summed for each level


@kernel
def sum_levels(rows: Rows, scratch: Scratch, codes: np.ndarray, floors: np.ndarray, sums: np.ndarray) -> None:
    """Add each row to `sums`, (5, levels, width), in the lanes of the models that may see its segment.

    Where a loss has no useful hessian, that of reweighted least squares stands in: gradient over error, with errors
    under a lane's floor counted as that.
    """
    gradients, hessians, width = scratch.derivatives[0], scratch.derivatives[1], rows.width
    is_robust = rows.loss == QUANTILE or rows.loss == HUBER
    for chunk in range(len(rows.chunks)):
        first, end, segment, _ = rows.chunks[chunk]
        for start in range(first, end, BLOCK):
            stop = min(start + BLOCK, end)
            derive(rows, start, stop, rows.scores[start * width :], gradients, hessians)
            for row in range(start, stop):
                level, weight = np.uint32(codes[row]), rows.weights[row] if rows.weights.size else np.float32(1)
                for output in range(width // MODELS):
                    target = rows.targets[row * width // MODELS + output]
                    if np.isnan(target):
                        continue
                    for lane in range(output * MODELS + segment, (output + 1) * MODELS):
                        at = np.uint64((row - start) * width + lane)
                        gradient, hessian = gradients[at], hessians[at]
                        if is_robust:
                            error = target - rows.scores[row * width + lane]
                            hessian = abs(gradient) / max(abs(error), floors[lane])
                        sums[GRADIENT, level, lane] += gradient
                        sums[HESSIAN, level, lane] += hessian
                        sums[SQUARE, level, lane] += gradient * gradient
                        sums[WEIGHT, level, lane] += weight
                        sums[COUNT, level, lane] += 1


@kernel
def add_steps(codes: np.ndarray, steps: np.ndarray, scores: np.ndarray) -> None:
    """Move each row's scores by its level's row of `steps`."""
    width = steps.shape[1]
    for row in range(len(codes)):
        level = np.uint32(codes[row])
        for lane in range(width):
            scores[np.uint64(row * width + lane)] += steps[level, lane]
