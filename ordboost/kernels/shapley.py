"""Path-dependent Shapley values of oblivious trees.

A tree is a sum over its leaves. Given a coalition, a leaf counts with a product of one factor a player: `hit` (1 if
the row gives the leaf's answers at the player's levels, else 0) for a player who is in, and `share` (the training
weight that those levels pass on towards the leaf) for one who is out. Player i's Shapley value of such a product is

    (hit_i - share_i) * the integral over t in [0, 1] of the other players' (t * hit + (1 - t) * share),

a polynomial, so Gauss-Legendre quadrature is exact. It depends on the row only through the leaf that the row reaches,
so each tree gets a table with a slot for every leaf reached. Leaves that add nothing are skipped: in a deep tree, most.

A linear leaf adds its mean, value + slope * centre, and with the slope's player in, slope * (z - centre) besides.
That is the same product with this player's share at 0.
"""

from typing import NamedTuple

import numpy as np

from ordboost.kernels.evaluator import LANES_64, leaf_values, leaves_of_rows
from ordboost.kernels.jit import inlined, kernel, routine
from ordboost.kernels.leaves import slope_input
from ordboost.kernels.simd import add_to, add_up, load, splat, store, where

LANES = 32  # leaves at once
_MEANS, _SLOPES, _AT_CENTRE = range(3)


class Game(NamedTuple):
    """A player is a set of columns: all the levels of a tree that ask about that set are in or out together."""

    trees: np.ndarray  # as the evaluator takes them
    splits: np.ndarray
    values: np.ndarray  # this and the next three as in a `Forest`
    slopes: np.ndarray
    covers: np.ndarray
    centres: np.ndarray
    split_players: np.ndarray  # int64 (splits)
    slope_players: np.ndarray  # int64 (trees), or -1
    first_columns: np.ndarray  # int64 (players + 1): where each player starts in `columns`
    columns: np.ndarray  # int64: rows of the result
    quadrature: np.ndarray  # float32 (number of points, point, 2): t, and its weight


class Space(NamedTuple):
    """What one thread knows of the tree at hand. Its players are numbered from 0, by seat."""

    players: np.ndarray  # int64 (seats)
    seat_of_level: np.ndarray  # int64 (depth)
    masks: np.ndarray  # int64 (seats): the bits of each player's levels
    nodes: np.ndarray  # float64 (2 x leaves): each node's share of its parent's weight, level after level
    live: np.ndarray  # uint16 (leaves): those that add something
    shares: np.ndarray  # float32 (seats, live leaves)
    terms: np.ndarray  # float32 (3, outputs, live leaves): mean, slope, slope * centre
    weights: np.ndarray  # float32 (2, seats, live leaves): Shapley values of the products, without and with the slope
    factors: np.ndarray  # float32 (4, seats, LANES): hit, share, the product of earlier seats, the integral
    slot_of_leaf: np.ndarray  # int32 (leaves), all -1 between trees
    reached: np.ndarray  # uint16 (slots)
    slots: np.ndarray  # uint16 (rows)
    table: np.ndarray  # float32 (2, seats, outputs, slots): what a row gets, and how much more for each unit of z


@routine
def _seat_players(game: Game, space: Space, tree: int) -> tuple[int, int]:
    """Return the number of players, and the seat of the slope's player or -1."""
    n_seats, sloped = 0, -1
    for level in range(game.trees[tree, 1]):
        player, seat = game.split_players[game.trees[tree, 0] + level], 0
        while seat < n_seats and space.players[seat] != player:
            seat += 1
        if seat == n_seats:
            space.players[seat], space.masks[seat] = player, 0
            n_seats += 1
        space.seat_of_level[level] = seat
        space.masks[seat] |= 1 << level
        if player == game.slope_players[tree]:
            sloped = seat
    return n_seats, sloped


@routine
def _share_nodes(covers: np.ndarray, first: int, depth: int, nodes: np.ndarray) -> None:
    """Where no training row went, either answer is as likely."""
    for leaf in range(1 << depth):
        nodes[(1 << depth) + leaf] = covers[first + leaf]
    for level in range(depth - 1, -1, -1):
        size = 1 << level
        for node in range(size):
            no, yes = nodes[2 * size + node], nodes[3 * size + node]
            nodes[size + node] = no + yes
            nodes[2 * size + node] = no / (no + yes) if no + yes > 0 else 0.5
            nodes[3 * size + node] = yes / (no + yes) if no + yes > 0 else 0.5


@routine
def _list_live_leaves(game: Game, space: Space, tree: int, n_seats: int, sloped: bool) -> int:
    """Fill `live`, `shares` and `terms`. Return their length, padded to whole vectors with leaves that add nothing."""
    depth, first = game.trees[tree, 1], game.trees[tree, 2]
    _share_nodes(game.covers, first, depth, space.nodes)
    size, leaf = 0, 0
    while leaf < 1 << depth or size % LANES:
        real, adds = leaf < 1 << depth, False
        for output in range(game.values.shape[1]):
            value = game.values[first + leaf, output] if real else 0
            slope = game.slopes[first + leaf, output] if real and sloped else 0
            at_centre = slope * game.centres[first + leaf] if real else 0
            space.terms[_MEANS, output, size] = value + at_centre
            space.terms[_SLOPES, output, size], space.terms[_AT_CENTRE, output, size] = slope, at_centre
            adds |= value != 0 or slope != 0
        if adds or not real:
            space.live[size] = leaf
            for seat in range(n_seats):
                space.shares[seat, size] = 1
            for level in range(depth):
                node = (2 << level) + (leaf & (2 << level) - 1)
                space.shares[space.seat_of_level[level], size] *= space.nodes[node]
            size += 1
        leaf += 1
    return size


@routine
def _assign_slots(game: Game, space: Space, tree: int, bins: np.ndarray, n_rows: int) -> int:
    """Give a slot to each leaf that some row reaches, and each row its slot. Return the number of slots."""
    slots, slot_of_leaf, n_slots = space.slots, space.slot_of_leaf, 0
    for start in range(0, n_rows, 64):
        store(
            slots, start, leaves_of_rows(bins, start, game.splits, game.trees[tree, 0], game.trees[tree, 1], LANES_64)
        )
    for row in range(n_rows):
        leaf = slots[row]
        if slot_of_leaf[leaf] < 0:
            slot_of_leaf[leaf], space.reached[n_slots] = n_slots, leaf
            n_slots += 1
        slots[row] = slot_of_leaf[leaf]
    for row in range(n_rows, bins.shape[1]):
        slots[row] = 0
    for slot in range(n_slots):
        slot_of_leaf[space.reached[slot]] = -1
    return n_slots


@routine
def _weigh_leaves(game: Game, space: Space, reached: int, n_seats: int, n_live: int, needed: int) -> None:
    """Each player's Shapley value of each live leaf's product. The seat `needed`, unless -1, has a share of 0."""
    factors, stride, plane = space.factors, space.shares.shape[1], space.factors[0].size
    n_points, zero, one = (n_seats + 1) // 2, splat(np.float32(0), LANES), splat(np.float32(1), LANES)
    for start in range(0, n_live, LANES):
        leaves = load(space.live, start, LANES)
        for seat in range(n_seats):
            at, mask = seat * LANES, space.masks[seat]
            store(factors, at, where((leaves & mask) - (reached & mask) < 1, one, zero))
            store(factors, plane + at, zero if seat == needed else load(space.shares, seat * stride + start, LANES))
            store(factors, 3 * plane + at, zero)
        for point in range(n_points):
            t, product = game.quadrature[n_points, point, 0], one
            for at in range(0, n_seats * LANES, LANES):
                store(factors, 2 * plane + at, product)
                product = product * (load(factors, at, LANES) * t + load(factors, plane + at, LANES) * (1 - t))
            product = one * game.quadrature[n_points, point, 1]
            for at in range((n_seats - 1) * LANES, -1, -LANES):
                add_to(factors, 3 * plane + at, load(factors, 2 * plane + at, LANES) * product)
                product = product * (load(factors, at, LANES) * t + load(factors, plane + at, LANES) * (1 - t))
        for seat in range(n_seats):
            at = seat * LANES
            gap = load(factors, at, LANES) - load(factors, plane + at, LANES)
            store(space.weights[int(needed >= 0)], seat * stride + start, gap * load(factors, 3 * plane + at, LANES))


@inlined
def _dot(left: np.ndarray, right: np.ndarray, size: int) -> float:
    total = splat(np.float32(0), LANES)
    for start in range(0, size, LANES):
        total += load(left, start, LANES) * load(right, start, LANES)
    return add_up(total)


@routine
def _fill_slot(game: Game, space: Space, slot: int, n_seats: int, n_live: int, sloped: int) -> None:
    weights, terms, table = space.weights, space.terms, space.table
    _weigh_leaves(game, space, space.reached[slot], n_seats, n_live, np.int64(-1))
    if sloped >= 0:
        _weigh_leaves(game, space, space.reached[slot], n_seats, n_live, sloped)
    for seat in range(n_seats):
        for output in range(terms.shape[1]):
            table[0, seat, output, slot] = _dot(weights[0, seat], terms[_MEANS, output], n_live)
            if sloped >= 0:
                table[0, seat, output, slot] -= _dot(weights[1, seat], terms[_AT_CENTRE, output], n_live)
                table[1, seat, output, slot] = _dot(weights[1, seat], terms[_SLOPES, output], n_live)


@routine
def _pay_rows(game: Game, space: Space, tree: int, seat: int, n_slots: int, bins: np.ndarray, out: np.ndarray) -> None:
    """Look up what one player gets in every row, and divide it evenly among its columns."""
    player, slope_row, origin = space.players[seat], game.trees[tree, 3], game.trees[tree, 4]
    first, end = game.first_columns[player], game.first_columns[player + 1]
    part, bits = np.float32(1 / (end - first)), 0
    while 1 << bits < n_slots:
        bits += 1
    for output in range(out.shape[1]):
        flat, steep = space.table[0, seat, output], space.table[1, seat, output]
        for start in range(0, out.shape[2], 64):
            paid = leaf_values(flat, 0, bits, space.slots, start)
            if slope_row >= 0:
                paid += leaf_values(steep, 0, bits, space.slots, start) * slope_input(
                    load(bins[slope_row], start, 64), origin
                )
            for at in range(first, end):
                add_to(out[game.columns[at], output], start, paid * part)


@kernel
def add_shapley(game: Game, space: Space, first: int, end: int, bins: np.ndarray, n_rows: int, out: np.ndarray) -> None:
    """Add the trees [first, end) to `out`: float32 (columns, outputs, rows padded to 64 as in `bins`)."""
    for tree in range(first, end):
        n_seats, sloped = _seat_players(game, space, tree)
        n_live = _list_live_leaves(game, space, tree, n_seats, sloped >= 0)
        n_slots = _assign_slots(game, space, tree, bins, n_rows)
        for slot in range(n_slots):
            _fill_slot(game, space, slot, n_seats, n_live, sloped)
        for seat in range(n_seats):
            _pay_rows(game, space, tree, seat, n_slots, bins, out)
