"""Slow and obviously right twins of the kernels."""

import numpy as np

from ordboost.kernels import state


def derivatives(kind, parameters, targets, scores):
    """Gradients (towards the target) and hessians, all shaped (rows, outputs)."""
    parameters, ones = np.array(parameters), np.ones_like(scores)
    if kind == state.SQUARED:
        return targets - scores, ones
    if kind == state.HUBER:
        return np.clip(targets - scores, -parameters, parameters), ones
    if kind == state.QUANTILE:
        return parameters * (targets > scores) + (parameters - 1) * (targets < scores), ones
    if kind == state.TWEEDIE:
        observed, expected = targets * np.exp((1 - parameters) * scores), np.exp((2 - parameters) * scores)
        return observed - expected, (parameters - 1) * observed + (2 - parameters) * expected
    powers = np.exp(scores)
    shares = powers / (powers.sum(axis=1, keepdims=True) if kind == state.SOFTMAX else 1 + powers)
    return targets - shares, shares * (1 - shares)


def leaves(bins, splits):
    """Each row's leaf. `bins` is (columns, rows), and a split is (column, low, high)."""
    found = np.zeros(bins.shape[1], int)
    for level, (column, low, high) in enumerate(splits):
        found += ((low <= bins[column]) & (bins[column] <= high)) << level
    return found


def split_score(cells, leaf_of_row, reg_lambda, gain_share):
    """`cells` is (rows, pairs, [body gradient, body hessian, tail gradient, tail hessian])."""
    product = norm = 0.0
    for leaf in np.unique(leaf_of_row):
        for body_g, body_h, tail_g, tail_h in cells[leaf_of_row == leaf].sum(axis=0, dtype=np.float64):
            value = body_g / (body_h + reg_lambda)
            product, norm = product + value * tail_g, norm + value**2 * tail_h
    return 0.5 * product * abs(product) / ((1 - gain_share) * norm + gain_share * abs(product))


def leaf_step(gradients, hessians, z, reg_lambda, ridge):
    """The value at z = 0 and the slope of one leaf and output."""
    value = gradients.sum() / (hessians.sum() + reg_lambda)
    if z is None or not len(z):
        return value, 0.0
    centre = np.average(z, weights=hessians)
    slope = (gradients * (z - centre)).sum() / ((hessians * (z - centre) ** 2).sum() + ridge)
    return value - slope * centre, slope


def slope_inputs(bins, origin):
    return np.where(bins > 0, bins.astype(float) - origin, 0)


def forest_sum(forest, bins):
    total = np.zeros((bins.shape[1], forest.values.shape[1]))
    for tree in range(len(forest)):
        own = forest.first_leaves[tree] + leaves(bins, forest.splits[slice(*forest.first_splits[tree : tree + 2])])
        total += forest.values[own]
        if forest.slope_features[tree] >= 0:
            total += (
                forest.slopes[own]
                * slope_inputs(bins[forest.slope_features[tree]], forest.slope_origins[tree])[:, None]
            )
    return total


def bins_of(values, borders):
    return np.array([0 if np.isnan(value) else 1 + (borders < float(value)).sum() for value in values])


def earlier_rows(codes, opens_block, row, n_learning):
    """The learning rows of the same level in strictly earlier blocks."""
    blocks = np.cumsum(opens_block)
    before = blocks < blocks[row] if row < n_learning else np.ones(len(codes), bool)
    return before & (codes == codes[row]) & (np.arange(len(codes)) < n_learning)


def ordered_bins(codes, targets, opens_block, n_learning, grids):
    bins = np.zeros((len(grids), len(codes)), np.uint8)
    for row in range(len(codes)):
        sums = targets[earlier_rows(codes, opens_block, row, n_learning)].sum(axis=0, dtype=np.float64)
        for index, (target, prior, strength) in enumerate(grids.priors):
            mean, grid = (sums[1 + int(target)] + prior * strength) / (sums[0] + strength), grids.bins[index]
            bins[index, row] = grid[min(int(mean * len(grid)), len(grid) - 1)]
    return bins


def residual_z_score(codes, residuals, opens_block, strength):
    products = []
    for row in range(len(codes)):
        sums = residuals[earlier_rows(codes, opens_block, row, len(codes))].sum(axis=0, dtype=np.float64)
        products.append(sums[1:] @ residuals[row, 1:] / (sums[0] + strength))
    return np.sum(products) / np.linalg.norm(products)


def pooled_words(scores):
    return [32 + np.clip(pool([0, *map(int, scores)]), -31, 31) for pool in (sum, min, max)]


def smoothed(observed, noises, variances, damping):
    """The posterior mean of a level's path, and twice its negative log likelihood, from the whole covariance matrix."""
    first, step, tilt, shock = variances
    periods, known = np.arange(len(observed)), np.isfinite(noises)
    earlier = (periods[:, None] > periods).astype(float)
    path = (
        first
        + step * earlier @ earlier.T
        + earlier @ (tilt * damping ** np.abs(periods[:, None] - periods)) @ earlier.T
    )
    covariance = path[np.ix_(known, known)] + np.diag(shock + noises[known])
    pulls = np.linalg.solve(covariance, observed[known])
    return path[:, known] @ pulls, np.linalg.slogdet(covariance)[1] + observed[known] @ pulls
