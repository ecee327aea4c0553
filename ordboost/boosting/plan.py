"""Everything that is decided before the trees are grown. A plan is immutable, and holds no rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ordboost.boosting.objective import Objective
from ordboost.boosting.thinning import thinned
from ordboost.features.specs import BundleSpec, EffectSpec, FeatureSpec, KeySpec
from ordboost.frames import Schema
from ordboost.frames.lazy import lazy
from ordboost.kernels import state

type Blocks = Literal["rows", "groups", "time"]  # rows or groups in random order, or timestamps in theirs


@dataclass(frozen=True)
class Settings:
    """How a member's trees are grown."""

    learning_rate: float
    max_depth: int
    ordered: bool = True
    linear_leaves: bool = False
    reg_lambda: float = 3.0
    reg_alpha: float = 0.0
    min_split_gain: float = 0.0
    subsample: float = 1.0
    max_columns: int = 1 << 30  # drawn for each tree
    bins_offered: int = 256  # of a column, to each tree
    gain_share: float = 0.0  # of a split's score; see `kernels.state.Search`
    score_noise: float = 0.0


@dataclass(frozen=True)
class MemberPlan:
    features: tuple[FeatureSpec, ...]
    settings: Settings
    order_by: Blocks = "rows"
    fold: int = 0  # that it holds out. Members with the same fold are scored together, by their weighted mean
    weight: float = 1.0  # with none, it only scores its fold
    seed: int = 0
    view: int = 0  # members with the same differ only by chance
    effects: tuple[KeySpec | EffectSpec, ...] = ()  # those of its features whose levels get effects
    half_life: float | None = None  # a row's weight halves with each such share of the rows that is later
    sets: tuple[frozenset[int], ...] = ()  # if there are any, a tree reads the fields of only one

    @lazy
    def candidates(self) -> state.Candidates:
        columns = [splits for spec in self.features for splits in spec.splits]
        return state.Candidates(
            first=np.cumsum([0, *(len(column.low) for column in columns)]),
            low=np.concatenate([[], *(column.low for column in columns)]).astype(np.uint8),
            high=np.concatenate([[], *(column.high for column in columns)]).astype(np.uint8),
            signs=np.concatenate([[], *(column.signs() for column in columns)]).astype(np.float32),
            n_bins=np.array([column.n_bins for column in columns], np.int64),
            sloped=np.array([self.settings.linear_leaves and column.sloped for column in columns], np.bool_),
            sets=np.packbits(self._is_within_sets(), axis=1),
        )

    @lazy
    def thinned(self) -> state.Thinned:
        is_ordinal = [splits.is_ordinal for spec in self.features for splits in spec.splits]
        return thinned(self.candidates, np.array(is_ordinal, np.bool_), self.settings.bins_offered)

    @property
    def most_entries(self) -> int:
        """Of one tree's split search: its candidates, and for each group a total and padding."""
        return int(np.sort(np.diff(self.thinned.first).max(axis=0))[::-1][: self.n_drawn].sum()) + 8 * self.n_groups

    def _is_within_sets(self) -> np.ndarray:
        within = np.zeros((len(self.features), len(self.sets)), np.bool_)
        for row, spec in zip(within, self.features if self.sets else (), strict=False):
            assert not isinstance(spec, BundleSpec)
            row[:] = list(map(frozenset(spec.fields).issubset, self.sets))
        return within.repeat([len(spec.splits) for spec in self.features] or 0, axis=0)

    @property
    def n_columns(self) -> int:
        return len(self.candidates.n_bins)

    @property
    def n_drawn(self) -> int:
        return min(self.n_columns, self.settings.max_columns)

    @property
    def n_groups(self) -> int:
        """Of drawn columns, whose histograms are filled together."""
        return -(-self.n_drawn // state.GROUP)


@dataclass(frozen=True)
class Validation:
    hold_out: Blocks | Literal["eval_set", "nothing"]  # by time, fold 0 is the latest
    n_folds: int = 5
    scored: Literal["all", "new groups"] = "all"  # which of the held-out rows count
    n_judging: int | None = None  # the first so many folds give the loss, so that it does not depend on the members

    @property
    def refits(self) -> bool:
        """Whether the trees are grown again on all rows. Random folds need not be: they hold nothing new."""
        return self.hold_out == "time"


@dataclass(frozen=True)
class Stopping:
    max_trees: int  # of each member
    patience: int | None = None  # trees without a better validation loss before stopping; None grows them all
    overshoot: float = 1.0  # trees kept for each that the best validation loss took
    every_tree: bool = False  # take the validation loss after each tree, and not a few times a round
    enough_trees: int | None = None  # past these, go on only while the validation loss falls steeply


@dataclass(frozen=True)
class FitPlan:
    schema: Schema
    objective: Objective
    members: tuple[MemberPlan, ...]
    validation: Validation
    stopping: Stopping
    seed: int = 0  # of the rows' orders

    @property
    def features(self) -> list[FeatureSpec]:
        """Of all members, each once."""
        return list(dict.fromkeys(spec for member in self.members for spec in member.features))
