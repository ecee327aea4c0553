"""How much each column, and each pair of columns, moves the trees' outputs. It takes no data."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ordboost.explain.players import Players, alike_trees, input_names, players_of
from ordboost.features.definitions import WEIGHTED_SUM
from ordboost.model.model import Model
from ordboost.model.record import Pair


def _alike_trees(model: Model, players: Players) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield trees of one depth: players (trees, levels), covers (trees, leaves) and means (trees, leaves, outputs)."""
    forest = model.forest
    # Boosting cuts an effect into small steps whose squares add up to less than its own, by about this much.
    as_if_boosted = np.mean([own.weight * own.settings.get("learning_rate", 1) for own in model.members] or 1) ** 0.5
    sizes = np.where(model.holds_effects(), as_if_boosted, 1)
    for trees, _, covers, means in alike_trees(model):
        levels = players.of_splits[forest.first_splits[trees, None] + np.arange(forest.depths[trees[0]])]
        yield levels, covers, means * sizes[trees, None, None]


def _lost_by_merging(masks: np.ndarray, covers: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each tree's sum of squares among the leaves that differ only in the bits of its mask."""
    merged = (np.arange(covers.size).reshape(covers.shape) & ~masks[:, None]).ravel()
    weights, lost = np.maximum(np.bincount(merged, covers.ravel()), 1e-300), np.zeros(len(covers))
    for own in np.moveaxis(means, 2, 0):
        pooled = np.bincount(merged, (covers * own).ravel()) / weights
        lost += (covers * (own - pooled[merged].reshape(own.shape)) ** 2).sum(axis=1)
    return lost


def _player_strengths(model: Model, players: Players) -> np.ndarray:
    strengths = np.zeros(len(players.columns))
    for levels, covers, means in _alike_trees(model, players):
        for level in range(levels.shape[1]):
            same = levels == levels[:, level, None]
            first = ~same[:, :level].any(axis=1)
            masks = same[first] @ (1 << np.arange(levels.shape[1]))
            np.add.at(strengths, levels[first, level], _lost_by_merging(masks, covers[first], means[first]))
    return strengths


def importances(model: Model) -> np.ndarray:
    """Each input column's share, as the fit measured it, or else by strength. They sum to 1, unless all are 0."""
    if len(model.record.importances) == len(model.schema.columns):
        return np.array(model.record.importances, np.float64)
    players, shares = players_of(model), np.zeros(len(input_names(model)))
    for columns, strength in zip(players.columns, _player_strengths(model, players), strict=True):
        shares[list(columns)] += strength / len(columns)
    return shares / (shares.sum() or 1)


def _not_additive(upper: int, lower: int, covers: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each tree's sum of squares that separate effects of two levels cannot give, in every 2 x 2 table of leaves."""
    shape = (len(covers), -1, 2, 1 << (upper - lower - 1), 2, 1 << lower)
    corners = means.reshape(*shape, means.shape[2])
    by_upper = corners[:, :, 1] - corners[:, :, 0]
    contrasts = by_upper[:, :, :, 1] - by_upper[:, :, :, 0]
    with np.errstate(divide="ignore"):
        weights = 1 / (1 / covers.reshape(shape)).sum(axis=(2, 4))  # 0 with an empty corner
    return (weights * (contrasts**2).sum(axis=-1)).sum(axis=(1, 2, 3))


def _joint_strengths(model: Model, players: Players) -> dict[tuple[int, int], float]:
    strengths: dict[tuple[int, int], float] = defaultdict(float)
    for levels, covers, means in _alike_trees(model, players):
        for lower, upper in itertools.combinations(range(levels.shape[1]), 2):
            found = _not_additive(upper, lower, covers, means)
            for one, other, strength in zip(*levels[:, [lower, upper]].T.tolist(), found.tolist(), strict=True):
                if one != other:
                    strengths[one, other] += strength
    return strengths


def _share_not_sums(model: Model, players: Players) -> np.ndarray:
    """A combination, a product or a ratio is an interaction of its own columns. A sum or a difference is not."""
    joins = np.array([getattr(feature, "operation", "") not in ("+", "-", WEIGHTED_SUM) for feature in model.features])
    counts = np.bincount(players.of_splits, minlength=len(players.columns))
    return np.bincount(players.of_splits, joins[model.forest.splits[:, 0]], len(counts)) / counts.clip(1)


def strongest_pairs(model: Model, top: int = 10) -> pd.DataFrame:
    """The pairs of columns that act together most, as the fit measured them, or else by strength."""
    if top < 1:
        raise ValueError(f"top must be at least 1, got {top}.")
    pairs = _pairs_by_strength(model) if model.record.pairs is None else model.record.pairs
    return pd.DataFrame(map(vars, pairs[:top]), columns=["column", "other_column", "strength"])


def _pairs_by_strength(model: Model) -> list[Pair]:
    players = players_of(model)
    alone = _player_strengths(model, players)
    pairs: dict[tuple[int, int], float] = defaultdict(float)
    within = alone * _share_not_sums(model, players)
    joint = _joint_strengths(model, players) | {(player, player): own for player, own in enumerate(within)}
    for (one, other), strength in joint.items():
        crossed = itertools.product(players.columns[one], players.columns[other])
        between = {(min(pair), max(pair)) for pair in crossed if pair[0] != pair[1]}
        for pair in between:
            pairs[pair] += strength / len(between)
    names, best = input_names(model), sorted(pairs, key=lambda pair: (-pairs[pair], pair))
    return [Pair(names[a], names[b], pairs[a, b] / alone.sum()) for a, b in best if pairs[a, b] > 0]
