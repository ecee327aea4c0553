"""Find rows that belong together although no column is declared to group them: copies, or one customer's rows."""

from typing import Literal

import numpy as np

from ordboost.dataset.relation import Relation
from ordboost.dataset.targets import Targets
from ordboost.dataset.ties import Key, TiedSample, Ties, ranks
from ordboost.frames import Schema

_BEYOND_CHANCE = 3  # times the twins that independent columns would give
_MOST_STAMPS = 3  # columns in which copies may differ, such as an id, a load time and a batch
_SOME = 0.08  # of the rows, or of a class, that have a copy; fewer move a held-out score by a few percent at most
_MOST = 0.5  # that have a twin where a key stands for customers; in a wide table, a few rows agree in some columns
_NEARLY_ALL = 0.8  # that have a twin where twins' targets may differ; a table's natural twins fall short of this
_FEWEST_GROUPS = 30  # so that each of five folds gets several
_SMALL_GROUP = 50  # rows; a level that has more is likely to be met again
_LARGEST_GROUP = 200  # where the target never varies, and the groups are twice as many as that
_SAME = 0.05  # of their neighbours' disagreement, up to which twins have the same target
_ALIKE = 0.5  # and up to which remembering a twin halves the error
_SMOOTH = 0.3  # of any two rows' disagreement, under which a column's neighbouring values predict each other
_FEWEST_DISAGREEMENTS = 10  # that twins would show as mere neighbours; chance then gives none once in 20,000 times
_MOST_ASKED = 300  # rows whose neighbours are looked for; they give a rate to within 3%
_MOST_VOTES = 5  # of a group's rows, so that no single large one decides

# How twins' targets may differ: hardly ever; where copies are mixed with twins by chance; or as a customer's do.
Leeway = Literal["none", "mixed", "alike"]


def find_relation(sample: TiedSample, schema: Schema, learning: Targets, has_classes: bool) -> Relation | None:
    """Of the keys under which a fit would gain by remembering rows, the one that joins them best."""
    if not sample.columns:
        return None
    judge = _Judge(sample, schema, learning[sample.rows], has_classes)
    best, to_beat = None, -np.inf
    for key in dict.fromkeys([*sample.keys(), *((column,) for column in sorted(sample.columns))]):
        best, to_beat = judge.better(key, to_beat) or (best, to_beat)
    return best or judge.copies_by_target()


class _Judge:
    def __init__(self, sample: TiedSample, schema: Schema, targets: Targets, has_classes: bool) -> None:
        self.sample, self.schema, self.has_classes = sample, schema, has_classes
        self.drawn = len(sample.rows) / sample.n_all_rows
        self.target, *others = map(Ties.of, np.ascontiguousarray(targets.values.T))
        for other in others:
            self.target = self.target.within(other)
        self.ranks = None if has_classes else ranks(targets.values[:, 0])
        self.has_times = targets.times is not None

    def better(self, key: Key, to_beat: float) -> tuple[Relation, float] | None:
        """The key's relation and its merit, if it has one whose merit is higher. The cheapest tests come first."""
        ties = self.sample.joint(key)
        if not _FEWEST_GROUPS <= len(ties.counts) < len(ties.codes) - max(to_beat, 0):
            return None
        twins, is_lone = ties.twins, len(key) == 1
        least = _SOME if self._are_copies(key) else _MOST
        leeway: Leeway = "none" if is_lone else self._leeway(key, ties)
        if not (self._are_small(twins, _MOST) or self._spare_a_class(twins)):
            if leeway != "alike" and not self._are_small(twins, _MOST, min(len(ties.counts) // 2, _LARGEST_GROUP)):
                return None
            leeway = "none"
        if self._share(twins) < least:
            return None
        # A lone column repeats just as often as its own frequencies say, so only the target can tell.
        expected = np.zeros(len(twins)) if is_lone else self.sample.chance_twins(key) * self.drawn
        is_rare = expected <= self.drawn
        is_related = is_rare | (twins > _BEYOND_CHANCE * expected)
        if twins[is_rare].sum() <= _BEYOND_CHANCE * expected[is_rare].sum():
            return None
        if (share := self._share(twins * is_related)) < least:
            return None
        leeway = leeway if share >= _NEARLY_ALL else "none"
        agreeing = ties.within(self.target).twins
        is_kept, mistakes = is_related, 0.0
        if leeway != "alike":  # a large group that disagrees is something like a block of blank rows
            is_kept = is_related & ((twins < _SMALL_GROUP) | (agreeing == twins))
            mistakes = (1 / (agreeing + 1) - 1 / (twins + 1))[is_kept].sum()
        # Too few columns join more rows than the right ones do, but some of them have different targets.
        merit = (twins / (twins + 1))[is_kept].sum() - mistakes / _SAME
        rows = np.flatnonzero(twins * is_related)
        if merit <= to_beat or not self._share_a_target(key, ties, rows, agreeing, leeway):
            return None
        return Relation(key, self.sample.rows[~is_kept]), merit

    def copies_by_target(self) -> Relation | None:
        """Among a few coarse columns every row has twins by chance. Only a continuous target tells copies from them."""
        if self.has_classes or not self._are_small(self.target.twins, _NEARLY_ALL):
            return None
        for key in self.sample.keys_of(self.target)[:1]:
            cells = self.sample.joint(key)
            copies = cells.within(self.target)
            is_noisy = copies.chance <= _NEARLY_ALL * cells.chance  # else the target is a function of the cell
            are_many = len(cells.counts) >= _FEWEST_GROUPS and self._share(copies.twins) >= _SOME
            if self._are_copies(key) and is_noisy and are_many:
                return Relation(key, self.sample.rows[:0], by_target=True)
        return None

    def _are_copies(self, key: Key) -> bool:
        """Whether the key leaves out only a few columns."""
        return len(self.sample.columns) + len(self.sample.all_distinct) - len(key) <= min(_MOST_STAMPS, len(key))

    def _are_small(self, twins: np.ndarray, share: float, size: int = _SMALL_GROUP) -> bool:
        return bool((twins < size * self.drawn).mean() >= share)

    def _spare_a_class(self, twins: np.ndarray) -> bool:
        """Oversampling may make groups of any size, but leaves the largest class as it was."""
        alone, counts = np.bincount(self.target.codes, twins == 0), self.target.counts
        return self.has_classes and bool(((alone >= _MOST * counts) & (counts >= _SOME * len(twins))).any())

    def _share(self, twins: np.ndarray) -> float:
        """Of the whole table's rows, or of a class if that is more, that have a twin. A sample shows fewer."""
        if not (has_twin := twins > 0).any():
            return 0.0
        shares = np.bincount(self.target.codes, has_twin) / np.maximum(self.target.counts, _FEWEST_GROUPS)
        in_sample = max(has_twin.mean(), shares.max() if self.has_classes else 0)
        in_table = 1 + (twins[has_twin].mean() - 1) / self.drawn  # about so many twins has a row that has any
        return float(in_sample / (1 - (1 - self.drawn) ** in_table))

    def _leeway(self, key: Key, ties: Ties) -> Leeway:
        """None where the groups may be shops or series, whose rows should teach each other.

        Those have a column that names them, or dates that tell their rows apart.
        """
        schema, columns = self.schema, self.sample.columns
        told_apart = {index: len(columns[index].counts) / len(ties.counts) for index in key}
        numbers = [index for index in key if schema.columns[index].kind == "numeric"]
        measurements = [index for index in numbers if len(schema.fields_of[index]) == 1]  # which cannot be codes
        if any(told_apart[index] > _NEARLY_ALL for index in key if index not in measurements):
            return "none"
        dates = {index for index, column in enumerate(schema.columns) if column.kind == "datetime"}
        if sum(told_apart[index] > _MOST for index in numbers) > 1 and dates <= set(key) and not self.has_times:
            return "alike"
        return "mixed" if len(key) == len(columns) else "none"

    def _share_a_target(self, key: Key, ties: Ties, rows: np.ndarray, agreeing: np.ndarray, leeway: Leeway) -> bool:
        """Whether twins agree far better than neighbours do, which have the columns' real signal in common too."""
        target, twins, groups = self.target, ties.twins[rows], ties.codes[rows]
        weights = np.minimum(twins, _MOST_VOTES) / (twins + 1)
        by_rank = self.ranks if leeway == "alike" or len(key) == 1 else None
        unequal = apart = 1 - np.average(agreeing[rows] / twins, weights=weights)
        any_two = 1 - target.chance
        if by_rank is not None:  # mean squared differences
            errors = by_rank[rows] - np.bincount(groups, by_rank[rows])[groups] / (twins + 1)
            apart, any_two = 2 * np.average(errors**2 * (1 + 1 / twins), weights=weights), 2 * by_rank.var()
        if unequal > _SAME and (leeway == "none" or apart > _ALIKE * any_two):
            return False
        # A rare class holds most disagreements, so each class is asked about equally often.
        sizes = np.bincount(target.codes[rows])[target.codes[rows]] if self.has_classes else np.ones(len(rows))
        places = np.random.default_rng(0).choice(len(rows), _MOST_ASKED, p=(odds := weights / sizes) / odds.sum())
        asked = rows[places]
        near = self.sample.neighbours(key, ties, asked)
        near_unequal = near_apart = np.average(target.codes[asked] != target.codes[near], weights=sizes[places])
        if by_rank is not None:
            near_apart = ((by_rank[asked] - by_rank[near]) ** 2).mean()
        if near_unequal * len(np.unique(groups)) < _FEWEST_DISAGREEMENTS:
            return False
        if len(key) == 1 and (near_apart < _SMOOTH * any_two or self.schema.columns[key[0]].kind == "datetime"):
            return False
        return bool(unequal <= _SAME * near_unequal or (leeway != "none" and apart <= _ALIKE * near_apart))
