"""Propose codes, combinations and numeric crosses, and keep those that foretell a pilot model's residuals.

The evidence is held out: a row's residual is foretold from earlier rows of its level only.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ordboost.boosting.member import Member
from ordboost.features.bins import find_borders, to_bins
from ordboost.features.definitions import OPERATIONS, Binned, Part, operate
from ordboost.features.ingredients import Fixed, dense_codes
from ordboost.features.table import Table
from ordboost.kernels.statistics import foresight
from ordboost.tune import T

Parts = tuple[Part, ...]
Cross = tuple[str, int, int]
_MAX_PARTS = 4
_MAX_OUTPUTS = 8


@dataclass
class Screen:
    table: Table
    rows: np.ndarray
    residuals: np.ndarray  # float32 (rows, 1 + outputs): the hessian, then the gradients
    opens_block: np.ndarray
    importances: np.ndarray  # of the fields

    @classmethod
    def of(cls, table: Table, member: Member, importances: np.ndarray) -> "Screen":
        gradients, hessians = member.residuals()
        largest = np.argsort(-np.abs(gradients[:5000]).sum(axis=0), kind="stable")[:_MAX_OUTPUTS]
        gradients = gradients[:, largest] - gradients[:, largest].mean(axis=0)
        residuals = np.ascontiguousarray(np.column_stack([hessians.mean(axis=1) / hessians.mean(), gradients]))
        n_training = member.order.n_training
        return cls(table, member.order.rows[:n_training], residuals, member.order.opens_block[:n_training], importances)

    def __post_init__(self) -> None:
        self._digits: dict[Part, np.ndarray] = {}

    def _evidence(self, codes: np.ndarray, n_levels: int) -> float:
        sums = np.zeros((n_levels, self.residuals.shape[1]))
        return foresight(codes.astype(np.int32), self.residuals, self.opens_block, T("screen_strength", 5.0), sums)

    def _key_evidence(self, parts: Parts) -> float:
        radices = tuple(map(self.table.radix, parts))
        if math.prod(radices) >= 1 << 62:
            return 0.0
        for part in parts:
            if part not in self._digits:
                self._digits[part] = self.table.digits(part).take(self.rows)
        codes, cells = dense_codes([self._digits[part] for part in parts], radices)
        return self._evidence(codes, len(cells))

    def _ranked(self, form: str) -> list[int]:
        """The usable fields of one form, those of the most important columns first."""
        fields = self.table.schema.fields
        by_column = np.bincount([field.column for field in fields], self.importances)
        usable = [
            index
            for index, field in enumerate(fields)
            if field.form == form
            and self.table.fields[index] is not None
            and field.column not in self.table.constrained
        ]
        return sorted(usable, key=lambda i: -(by_column[fields[i].column] if form == "code" else self.importances[i]))

    def codes(self, threshold: float) -> dict[Parts, float]:
        """Whole-number columns that behave as codes."""
        fields = self.table.schema.fields
        doubtful = [index for index in self._ranked("code") if fields[index].tentative and fields[index].n_levels > 8]
        scores: dict[Parts, float] = {(index,): self._key_evidence((index,)) for index in doubtful[:200]}
        return {parts: score for parts, score in scores.items() if score > threshold}

    def combinations(self, codes: set[int], n_parts: int, beam: int, threshold: float) -> dict[Parts, float]:
        """Pairs among the leading parts, then the best extended by one more part at a time."""
        fields = self.table.schema.fields
        parts: list[Part] = [i for i in self._ranked("code") if not fields[i].tentative or i in codes][:n_parts]
        coded = {fields[index].column for index in parts if isinstance(index, int)}
        numbers = [i for i in self._ranked("number") if fields[i].column not in coded and self.importances[i] > 0]
        parts += [self.table.coarse(index, T("coarse", 8)) for index in numbers[: T("num_parts", n_parts // 2)]]
        found: dict[tuple[int, ...], float] = {}
        proposed = set(itertools.combinations(range(len(parts)), 2))
        for _ in range(2, T("max_parts", _MAX_PARTS) + 1):
            scores = {
                places: self._key_evidence(tuple(parts[place] for place in places))
                for places in sorted(proposed)
                if T("num_only", True) or isinstance(parts[places[0]], int)
            }
            passed = [places for places in sorted(scores, key=lambda key: -scores[key]) if scores[places] > threshold]
            found |= {places: scores[places] for places in passed}
            proposed = {
                tuple(sorted((*places, place)))
                for places in passed[:beam]
                for place in range(len(parts))
                if place not in places
            }
        return {tuple(parts[place] for place in places): score for places, score in found.items()}

    def crosses(self, n_numbers: int, threshold: float) -> dict[Cross, float]:
        """Sums, differences, products and ratios of the leading numbers."""
        fine = [
            index
            for index in self._ranked("number")
            if isinstance(own := self.table.fields[index], Fixed)
            and isinstance(own.feature, Binned)
            and own.feature.n_bins > 8
            and self.importances[index] > 0
        ]
        numbers = {index: self.table.numbers(index).take(self.rows) for index in sorted(fine[:n_numbers])}
        found = {}
        for left, right in itertools.combinations(numbers, 2):
            for operation in T("ops", OPERATIONS):
                values = operate(operation, (numbers[left], numbers[right]))
                borders = find_borders(values[:1000], min(T("cross_bins", 64), 4 + len(values) // 100))
                found[operation, left, right] = self._evidence(to_bins(values, borders), len(borders) + 2)
        return {cross: score for cross, score in found.items() if score > threshold}
