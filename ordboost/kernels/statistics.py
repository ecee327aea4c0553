"""Ordered target statistics: what the earlier blocks of rows say about each row's level."""

import numpy as np

from ordboost.kernels.jit import inlined, kernel

GRID_STEPS = 1024  # a mean within [0, 1] is rounded down to one of these, and a grid gives each step its bin


@inlined
def _catch_up(codes: np.ndarray, targets: np.ndarray, start: int, stop: int, sums: np.ndarray) -> int:
    for row in range(np.uint64(start), np.uint64(stop)):
        level = np.uint32(codes[row])
        for column in range(sums.shape[1]):
            sums[level, column] += targets[row, column]
    return stop


@inlined
def _bin_of(sums: np.ndarray, prior: tuple[float, float, float], grid: np.ndarray) -> int:
    target, mean, strength = prior
    mean = (sums[np.uint64(target + 1)] + mean * strength) / (sums[0] + strength)
    return grid[np.uint64(min(int(mean * GRID_STEPS), GRID_STEPS - 1))]


@kernel
def ordered_bins(
    codes: np.ndarray,
    targets: np.ndarray,
    opens_block: np.ndarray,
    n_learning: int,
    priors: np.ndarray,
    grids: np.ndarray,
    sums: np.ndarray,
    bins: np.ndarray,
) -> None:
    """Bin each row's level by `sums`, which take in a block only once all its rows have been binned.

    A row of `targets` is its weight, then its weighted targets. One of `priors` is (target, prior, its weight).
    Rows from `n_learning` on add nothing.
    """
    added = 0
    for row in range(len(codes)):
        if row >= n_learning or opens_block[row]:
            added = _catch_up(codes, targets, added, min(row, n_learning), sums)
        for grid in range(len(priors)):
            prior = priors[grid, 0], priors[grid, 1], priors[grid, 2]
            bins[grid, row] = _bin_of(sums[np.uint32(codes[row])], prior, grids[grid])


@kernel
def add_targets(codes: np.ndarray, targets: np.ndarray, sums: np.ndarray) -> None:
    _catch_up(codes, targets, 0, len(codes), sums)


@inlined
def _write_pooled(total: int, lowest: int, highest: int, bins: np.ndarray, first: int, row: int) -> None:
    for pooling, pooled in enumerate((total, lowest, highest)):
        bins[first + pooling, row] = 32 + min(max(pooled, -31), 31)


@kernel
def ordered_word_bins(
    starts: np.ndarray,
    ids: np.ndarray,
    rows: np.ndarray,
    opens_block: np.ndarray,
    targets: np.ndarray,
    priors: np.ndarray,
    grids: np.ndarray,
    sums: np.ndarray,
    bins: np.ndarray,
) -> None:
    """`ordered_bins` for each word of `rows`, then `pool_words`. The first rows, those with `targets`, are learnt."""
    added = 0
    for place in range(len(rows) + 1):
        if place >= len(targets) or opens_block[place]:
            for earlier in range(added, min(place, len(targets))):
                words = ids[starts[rows[earlier]] : starts[rows[earlier] + 1]]
                for column in range(sums.shape[1]):
                    for word in words:
                        sums[np.uint32(word), column] += targets[earlier, column]
            added = place
        for grid in range(len(priors) if place < len(rows) else 0):
            prior, total, lowest, highest = (priors[grid, 0], priors[grid, 1], priors[grid, 2]), 0, 0, 0
            for word in ids[starts[rows[place]] : starts[rows[place] + 1]]:
                score = int(np.int8(_bin_of(sums[np.uint32(word)], prior, grids[grid])))
                total, lowest, highest = total + score, min(lowest, score), max(highest, score)
            _write_pooled(total, lowest, highest, bins, 3 * grid, place)


@kernel
def pool_words(starts: np.ndarray, scores: np.ndarray, bins: np.ndarray) -> None:
    """Give each row the sum, the lowest and the highest of its words' scores, around the neutral bin 32."""
    for row in range(len(starts) - 1):
        total = lowest = highest = 0
        for score in scores[starts[row] : starts[row + 1]]:
            total, lowest, highest = total + score, min(lowest, score), max(highest, score)
        _write_pooled(total, lowest, highest, bins, 0, row)


@kernel
def residual_z_score(
    codes: np.ndarray, residuals: np.ndarray, opens_block: np.ndarray, strength: float, sums: np.ndarray
) -> float:
    """How well a level's earlier blocks predict a row's residual, in standard errors.

    A row of `residuals` is its hessian, then its gradients.
    """
    agreement = variance = 0.0
    added = 0
    for row in range(len(codes)):
        if opens_block[row]:
            added = _catch_up(codes, residuals, added, row, sums)
        level, product = np.uint32(codes[row]), 0.0
        for column in range(1, sums.shape[1]):
            product += sums[level, column] * residuals[row, column]
        product /= sums[level, 0] + strength
        agreement += product
        variance += product * product
    return agreement / np.sqrt(variance + 1e-300)
