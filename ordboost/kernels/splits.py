"""Score candidate splits on the tails, with leaf values from the bodies, and choose one."""

import numpy as np

from ordboost.kernels.jit import inlined, routine
from ordboost.kernels.sampling import uniform
from ordboost.kernels.simd import (
    absolute,
    add_up,
    evens,
    load,
    maximum,
    multiply_add,
    odds,
    store,
    tile,
    transpose,
    transpose_four,
    where,
)
from ordboost.kernels.state import GROUP, TILE, Candidates, Scratch, Search, Thinned, Trees


@inlined
def clear(values: np.ndarray) -> None:
    for index in range(len(values)):
        values[index] = 0


@routine
def score_group(
    candidates: Candidates,
    thinned: Thinned,
    search: Search,
    trees: Trees,
    scratch: Scratch,
    tree: int,
    level: int,
    group: int,
    lanes: tuple[int, ...],
) -> None:
    cell = len(lanes)
    start, stop = trees.entries[tree, group] * cell, trees.entries[tree, group + 1] * cell
    columns = trees.columns[tree, group * GROUP : (group + 1) * GROUP]
    fits, first = scratch.fits, thinned.first[trees.phases[tree]]
    for row in range(3):
        clear(fits[row, : (stop - start) // 4])
    if search.constrained:
        _spread_signs(candidates, thinned.candidates, first, columns, cell // 4, fits[2])
    parents = (1 << level) >> 1
    for slot in range(parents, 1 << level):
        smaller, larger = search.sums[0, slot, start:stop], search.sums[0, slot - parents, start:stop]
        if level and add_up(absolute(load(smaller, 0, lanes))):
            for at in range(0, stop - start, TILE):
                store(larger, at, load(larger, at, 64) - load(smaller, at, 64))
        for own in range(2 if level else 1):
            _add_fits(larger if own else smaller, lanes, search.reg_lambda, search.constrained, fits)
    _finish_scores(fits, (stop - start) // 4, (stop - start) // cell, search.gain_share)
    seed = np.int64(trees.seeds[tree]) + level + 1
    _keep_best(candidates.sets, first, search, columns, fits[0], group, seed, trees.splits[tree, :level])


@routine
def _spread_signs(
    candidates: Candidates, offered: np.ndarray, first: np.ndarray, columns: np.ndarray, repeats: int, signs: np.ndarray
) -> None:
    at = repeats
    for column in columns:
        for candidate in offered[first[column] : first[column + 1]]:
            for _ in range(repeats):
                signs[at] = candidates.signs[candidate]
                at += 1


@inlined
def _add_fits(sums: np.ndarray, lanes: tuple[int, ...], reg_lambda: float, constrained: bool, fits: np.ndarray) -> None:
    """Add one slot's share of sum(value x tail gradient) and of sum(value^2 x tail hessian).

    Each 16 lanes of `fits` are left transposed, four by four.
    """
    if sums[3] + sums[7] < 1e-9:  # no tail row
        return
    total = tile(load(sums, 0, lanes), 16)
    all_body_g, all_body_h, all_tail_g, all_tail_h = transpose((total, total, total, total))
    penalised_h = maximum(all_body_h, 0) + reg_lambda
    products, norms, signs = fits[0], fits[1], fits[2]
    for at in range(0, len(sums), TILE):
        cells = load(sums, at, 16), load(sums, at + 16, 16), load(sums, at + 32, 16), load(sums, at + 48, 16)
        body_g, body_h, tail_g, tail_h = transpose(cells)
        inside = body_g / (maximum(body_h, 0) + reg_lambda)
        outside = (all_body_g - body_g) / maximum(penalised_h - body_h, reg_lambda)
        if constrained:
            wrong_way = (inside - outside) * transpose_four(load(signs, at >> 2, 16)) < 0
            unsplit = all_body_g / penalised_h
            inside, outside = where(wrong_way, unsplit, inside), where(wrong_way, unsplit, outside)
        product = multiply_add(inside, tail_g, load(products, at >> 2, 16))
        store(products, at >> 2, multiply_add(outside, all_tail_g - tail_g, product))
        norm = multiply_add(inside * inside, tail_h, load(norms, at >> 2, 16))
        store(norms, at >> 2, multiply_add(outside * outside, all_tail_h - tail_h, norm))


@routine
def _finish_scores(fits: np.ndarray, size: int, entries: int, gain_share: float) -> None:
    """Add up each entry's lanes, and leave its score, on the scale of a loss's fall, in fits[0]."""
    products, norms = fits[0], fits[1]
    for sums in (products, norms):
        for at in range(0, size, 16):
            store(sums, at, transpose_four(load(sums, at, 16)))
    while size > entries:
        for sums in (products, norms):
            for at in range(0, size, 16):
                both = load(sums, at, 16)
                store(sums, at >> 1, evens(both) + odds(both))
        size >>= 1
    for at in range(0, entries, 8):
        product, norm = load(products, at, 8), absolute(load(norms, at, 8))
        scale = (1 - gain_share) * norm + gain_share * absolute(product) + 1e-30
        store(products, at, 0.5 * product * (absolute(product) / scale))


@routine
def may_join(sets: np.ndarray, column: int, earlier: np.ndarray) -> bool:
    """Whether some set has this column, and those of the tree's earlier splits."""
    for byte in range(sets.shape[1]):
        common = np.int64(sets[column, byte])
        for level in range(len(earlier)):
            common &= sets[earlier[level, 0], byte]
        if common:
            return True
    return not sets.shape[1]


@routine
def _keep_best(
    sets: np.ndarray,
    first: np.ndarray,
    search: Search,
    columns: np.ndarray,
    scores: np.ndarray,
    group: int,
    seed: int,
    earlier: np.ndarray,
) -> None:
    search.gains[group] = -np.inf
    entry = 1
    for position, column in enumerate(columns):
        own = scores[entry : entry + first[column + 1] - first[column]]
        best, top = 0, np.float32(-np.inf)
        for index in range(len(own)):
            if own[index] > top:
                best, top = index, own[index]
        gain = (top - scores[0]) * (1 + search.score_noise * (2 * uniform(seed, column) - 1))
        if gain > search.gains[group] and may_join(sets, column, earlier):
            search.gains[group] = gain
            search.winners[group, 0] = group * GROUP + position
            search.winners[group, 1] = entry + best
            search.winners[group, 2] = first[column] + best
        entry += len(own)


@routine
def choose_split(thinned: Thinned, search: Search, trees: Trees, tree: int, level: int, cell: int) -> None:
    """Deepen the tree by the best candidate, unless it gains too little or is in the tree already."""
    group = 0
    for other in range(len(search.gains)):
        if search.gains[other] > search.gains[group]:
            group = other
    if not search.gains[group] > search.min_gain:
        return
    position, entry, offered = search.winners[group]
    candidate = thinned.candidates[offered]
    for earlier in range(level):
        if trees.splits[tree, earlier, 1] == candidate:
            return
    split = trees.splits[tree, level]
    split[0], split[1], split[2], split[3] = trees.columns[tree, position], candidate, position, offered
    trees.gains[tree, level] = search.gains[group]
    trees.depths[tree] = level + 1
    total = trees.entries[tree, group] * cell
    inside = total + entry * cell
    for slot in range(1 << level):
        sums = search.sums[0, slot]
        # Hessians stand in for row counts: they are the same on every shard.
        balance = 0.0
        for lane in (1, 3, 7):
            balance += 2 * sums[inside + lane] - sums[total + lane]
        search.inside_is_smaller[slot] = balance < 0


@routine
def choose_slope(candidates: Candidates, trees: Trees, tree: int) -> None:
    """Give the leaves a linear term in one of the tree's own columns, drawn at random."""
    chosen, seen = -1, 0
    for level in range(trees.depths[tree]):
        column = trees.splits[tree, level, 0]
        if candidates.signs[trees.splits[tree, level, 1]] != 0:  # two leaves' lines could cross
            chosen = -1
            break
        if candidates.sloped[column]:
            seen += 1
            if uniform(np.int64(trees.seeds[tree]), -level - 1) * seen < 1:
                chosen = column
    trees.slope_columns[tree] = chosen
