"""Propose codes, combinations and numeric crosses that predict a pilot model's residuals.

The evidence is held out: a row's residual is predicted from earlier blocks of its level only.
"""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np

from ordboost.boosting.member import Member
from ordboost.features.bins import find_borders, sampled, to_bins
from ordboost.features.definitions import OPERATIONS, Binned, Part, fields_of
from ordboost.features.encoding import dense_codes
from ordboost.features.operations import centre_and_spread, number_of
from ordboost.features.specs import FeatureSpec, KeySpec
from ordboost.kernels.statistics import residual_z_score
from ordboost.planning.interactions import Interactions
from ordboost.planning.offers import Offers
from ordboost.threads import column_threads, run_all

Parts = tuple[Part, ...]
Cross = tuple[str, int, int]

_FOR_A_CODE, _FOR_A_CROSS, _FOR_A_COMBINATION = 2.0, 3.0, 3.0  # the evidence needed, in standard errors
_LEADING_CODES, _LEADING_NUMBERS, _CROSSED_NUMBERS, _SUMMED_NUMBERS = 10, 5, 8, 32
_LIKE_SCALES = 10  # a sum of two numbers whose spreads differ by more is just the wider one
_ROWS_A_SUMMED_NUMBER = 10  # on fewer, its weight would be mostly noise
_MAX_PARTS = 4
_EXTENDED = 3  # the best combinations of one size that the next size builds on
_SHRINKAGE = 5.0  # in rows
_MAX_OUTPUTS = 8
_FEW_LEVELS = 8  # thresholds alone can tell this many values apart


class Residuals(NamedTuple):
    """Of a member's training rows, in its order."""

    rows: np.ndarray
    opens_block: np.ndarray
    values: np.ndarray  # float32 (rows, 1 + outputs): the hessian, then the gradients

    @classmethod
    def of(cls, member: Member) -> Residuals:
        gradients, hessians = member.residuals()
        largest = np.argsort(-np.abs(sampled(gradients, 5000)).sum(axis=0), kind="stable")[:_MAX_OUTPUTS]
        gradients = gradients[:, largest] - gradients[:, largest].mean(axis=0)
        weights = hessians.mean(axis=1) / (hessians.mean() + 1e-30)
        values = np.ascontiguousarray(np.column_stack([weights, gradients]), np.float32)
        return cls(member.order.rows[: len(values)], member.order.opens_block[: len(values)], values)


class Screen:
    """Each proposal is made once."""

    def __init__(self, offers: Offers, n_threads: int) -> None:
        self.offers, self.table, self.n_threads = offers, offers.dataset.table, n_threads
        self.about = self.table.schema.fields
        self._digits: dict[Part, np.ndarray] = {}
        self._coarse, self._interactions = functools.cache(offers.coarse), Interactions.of(offers.dataset)
        self._proposed: set[frozenset[Part]] = set()

    def look_at(self, gains: np.ndarray, residuals: Residuals) -> None:
        """Take each field's importance, and the residuals. All runs must share their orders."""
        self._gains, (self._rows, self._opens_block, self._residuals) = gains, residuals

    def crosses(self, needs_a_sign: bool) -> list[Cross]:
        """Sums, differences, products and ratios of the leading numbers; or none, if none shows a sign of use.

        Most of a cross's worth lies in how it acts with other splits, which only trees can find. So all are proposed.
        """
        fine = [index for index in self._dense_numbers() if self.table.binning[index].splits[0].n_bins > _FEW_LEVELS]
        numbers = {index: self.table.numbers(index).take(self._rows) for index in sorted(fine[:_CROSSED_NUMBERS])}
        spreads = {index: centre_and_spread(own)[1] for index, own in numbers.items()}

        def evidence(cross: Cross) -> float:
            values = number_of(Binned(cross[1:], np.zeros(0), cross[0]), (numbers[cross[1]], numbers[cross[2]]))
            borders = find_borders(sampled(values, 1000), min(64, 4 + len(values) // 100))
            return self._evidence(to_bins(values, borders), len(borders) + 2)

        crosses = [
            (operation, left, right)
            for left, right in filter(self._interactions.allow, itertools.combinations(numbers, 2))
            for operation in OPERATIONS
            if operation in "*/" or 1 / _LIKE_SCALES < spreads[left] / spreads[right] < _LIKE_SCALES
        ]
        if not needs_a_sign:
            return crosses
        batches = itertools.batched(crosses, column_threads(self.n_threads, len(self._rows)), strict=False)
        return crosses if any(self._passing(list(batch), evidence, _FOR_A_CROSS) for batch in batches) else []

    def summed(self, most: int) -> tuple[int, ...]:
        """The numbers that weighted sums may read: the leading ones that may all act together, and no date parts."""
        fields = list[int]()
        for index in (own for own in self._dense_numbers() if self.about[own].part == "value"):
            fields += [index] * (
                len(fields) < min(most, _SUMMED_NUMBERS) and self._interactions.allow([*fields, index])
            )
        return (
            tuple(sorted(fields)) if len(fields) > 2 and len(self._rows) >= _ROWS_A_SUMMED_NUMBER * len(fields) else ()
        )

    def _dense_numbers(self) -> list[int]:
        return [index for index in self._ranked("number") if self.table.binning[index].usual_bin is None]

    def codes(self) -> list[Parts]:
        """Whole-number columns that behave as codes."""
        doubtful = [i for i in self._ranked("code") if self.about[i].tentative and self.about[i].n_levels > _FEW_LEVELS]
        passing = self._passing([(index,) for index in doubtful[:200]], self._key_evidence, _FOR_A_CODE)
        return self._new(passing, len(passing))

    def effects(self, features: list[FeatureSpec], combined: bool) -> dict[Parts, float]:
        """The keys that may have effects, with their evidence, strongest first.

        No part may be a number: its effects would take over its trend, and give none of it back to a new value.
        """
        keys = [spec.parts for spec in features if isinstance(spec, KeySpec) and (len(spec.parts) > 1) == combined]
        sure = [key for key in keys if all(isinstance(part, int) and not self.about[part].tentative for part in key)]
        return self._passing(sure, self._key_evidence, -np.inf)

    def combinations(self, most: int) -> list[Parts]:
        """Pairs among the leading parts, then the best of them extended by one part at a time."""
        parts = self._leading_parts()
        found: dict[Parts, float] = {}
        keys: list[Parts] = list(itertools.combinations(parts, 2))
        for _ in range(2, _MAX_PARTS + 1):
            keys = [key for key in keys if self._interactions.allow(fields_of(key))]
            passing = self._passing(keys, self._key_evidence, _FOR_A_COMBINATION)
            found |= passing
            bases = itertools.islice(passing, _EXTENDED)
            keys = [
                tuple(p for p in parts if p in base or p is more)
                for base in bases
                for more in parts
                if more not in base
            ]
        return self._new(sorted(found, key=lambda key: -found[key] / len(key)), most)

    def _new(self, keys: Iterable[Parts], most: int) -> list[Parts]:
        fresh = [key for key in keys if frozenset(key) not in self._proposed][:most]
        self._proposed.update(map(frozenset, fresh))
        return fresh

    def _leading_parts(self) -> list[Part]:
        """Codes, then coarse bins of numbers. A doubtful code needs few levels, or evidence of its own."""
        codes = [
            index
            for index in self._ranked("code")
            if not self.about[index].tentative
            or frozenset([index]) in self._proposed
            or self.about[index].n_levels <= _FEW_LEVELS
        ][:_LEADING_CODES]
        coded = {self.about[index].column for index in codes if self.about[index].part == "level"}
        numbers = [index for index in self._ranked("number") if self.about[index].column not in coded]
        return [*codes, *(self._coarse(index, _FEW_LEVELS) for index in numbers[:_LEADING_NUMBERS])]

    def _ranked(self, form: str) -> list[int]:
        """The usable fields of one form, most important first. A code counts with its whole column."""
        by_column = np.bincount([field.column for field in self.about], self._gains)
        gains = {
            index: by_column[field.column] if form == "code" else self._gains[index]
            for index, field in enumerate(self.about)
            if field.form == form
            and field.part != "trend"  # what is learnt of one period says nothing of a later one
            and (form == "code" or index in self.table.binning)
            and not self.offers.sign(index)
        }
        return sorted((index for index in gains if form == "code" or gains[index] > 0), key=lambda index: -gains[index])

    def _passing[Proposal: Hashable](
        self, proposals: list[Proposal], evidence: Callable[[Proposal], float], threshold: float
    ) -> dict[Proposal, float]:
        """Those whose evidence passes the threshold, strongest first."""
        proposals = list(dict.fromkeys(proposals))
        scores = run_all(evidence, proposals, column_threads(self.n_threads, len(self._rows)))
        ranked = sorted(zip(proposals, scores, strict=True), key=lambda pair: -pair[1])
        return {proposal: score for proposal, score in ranked if score > threshold}

    def _key_evidence(self, parts: Parts) -> float:
        radices = tuple(map(self.table.radix, parts))
        if math.prod(radices) >= 1 << 62:
            return 0.0
        for part in parts:
            if part not in self._digits:
                self._digits[part] = self.table.digits(part).take(self._rows)
        codes, cells = dense_codes([self._digits[part] for part in parts], radices)
        return self._evidence(codes, len(cells))

    def _evidence(self, codes: np.ndarray, n_levels: int) -> float:
        sums = np.zeros((n_levels, self._residuals.shape[1]))
        return residual_z_score(codes.astype(np.int32), self._residuals, self._opens_block, _SHRINKAGE, sums)
