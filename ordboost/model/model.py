"""A fitted model: everything that a prediction needs, and what the fit found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ordboost.features.definitions import EFFECT, NEW_SIDE, USUAL_SIDE, Feature, Statistic
from ordboost.frames import Schema, Source, SparseNumbers
from ordboost.frames.lazy import lazy
from ordboost.frames.levels import match_headers
from ordboost.frames.targets import offset_roles, read_offsets
from ordboost.kernels.evaluator import BLOCK
from ordboost.model.binner import Binner
from ordboost.model.evaluator import Evaluator
from ordboost.model.forest import Forest
from ordboost.model.links import LINKS, Link
from ordboost.model.record import FitRecord, MemberRecord
from ordboost.threads import run_all, thread_count

BATCH_ROWS = 1 << 18  # read at once
_CELLS_AT_ONCE = 1 << 19  # rows x features that a thread bins and evaluates at once: they stay in the shared cache
_FEWEST_ROWS = 1024  # in such a part: each part reads all the leaves again...
_FEWEST_SPARSE_ROWS = 4096  # ...and looks for its rows in each sparse column
_WORK_WORTH_THREADS = 2_000_000  # rows x trees


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    features: tuple[Feature, ...]
    forest: Forest
    bias: np.ndarray  # float64 (outputs)
    link: str  # a key of LINKS
    classes: np.ndarray | None = None
    offset_column: str | None = None  # added to the raw score
    exposure_column: str | None = None  # whose log is added to the raw score
    gate: int | None = None  # the feature whose NEW_SIDE, a later date or a new customer, picks other trees
    outputs: list[str] = field(default_factory=list)  # the targets' or the quantiles' names
    members: list[MemberRecord] = field(default_factory=list)
    record: FitRecord = field(default_factory=FitRecord)
    spread: Model | None = None  # for intervals: predicts the size of this model's errors
    conformal_scores: np.ndarray | None = None  # float64, increasing: held-out errors, each divided by its spread

    def without_unread_levels(self) -> Model:
        read = {index for feature in self.features for index in feature.fields}
        return replace(self, schema=self.schema.without_levels(set(range(len(self.schema.fields))) - read))

    def holds_effects(self) -> np.ndarray:
        """For each tree, whether it is a stump that holds level effects."""
        is_effect = [isinstance(feature, Statistic) and feature.measure == EFFECT for feature in self.features]
        return np.array([*is_effect, False])[self.forest.slope_features]

    @lazy
    def binner(self) -> Binner:
        return Binner(self.features)

    @lazy
    def evaluator(self) -> Evaluator:
        return Evaluator(self.forest, self.binner.rows)

    @lazy
    def sides(self) -> list[Evaluator]:
        """An evaluator for each side of the gate, so that a row costs only the trees that it reaches."""
        if self.gate is None:
            return [self.evaluator]
        return [
            Evaluator(self.forest.given(self.gate, its_bin), self.binner.rows) for its_bin in (USUAL_SIDE, NEW_SIDE)
        ]

    def _sum(self, bins: np.ndarray, n_rows: int) -> np.ndarray:
        if self.gate is None:
            return self.evaluator.sum(bins, n_rows)
        (usual, new), is_new = self.sides, bins[self.binner.rows[self.gate], :n_rows, None] == NEW_SIDE
        if (n_new := np.count_nonzero(is_new)) in (0, n_rows):
            return (new if n_new else usual).sum(bins, n_rows)
        return np.where(is_new, new.sum(bins, n_rows), usual.sum(bins, n_rows))

    def raw_scores(self, source: Source, n_jobs: int | None = None) -> np.ndarray:
        """Scores before the link: float64 (rows, outputs)."""
        return self._predict(source, LINKS["identity"], n_jobs)

    def responses(self, source: Source, n_jobs: int | None = None) -> np.ndarray:
        """`respond(raw_scores(source))`, with the link shared among the threads."""
        return self._predict(source, LINKS[self.link], n_jobs)

    def _predict(self, source: Source, link: Link, n_jobs: int | None) -> np.ndarray:
        parts = [part for batch in source.batches(BATCH_ROWS) for part in self._predict_batch(batch, link, n_jobs)]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts) if parts else link(np.empty((0, len(self.bias))))

    def _predict_batch(self, batch: Source, link: Link, n_jobs: int | None) -> list[np.ndarray]:
        values, n_rows = self.schema.read(batch, self.binner.fields, thread_count(n_jobs)), batch.n_rows
        n_threads = thread_count(n_jobs) if n_rows * len(self.forest) * len(self.bias) > _WORK_WORTH_THREADS else 1
        n_parts = n_threads * (n_rows * len(self.features) // (n_threads * _CELLS_AT_ONCE) + 1)
        fewest = _FEWEST_SPARSE_ROWS if any(isinstance(own, SparseNumbers) for own in values.values()) else _FEWEST_ROWS
        step, offsets = max(fewest, -(-n_rows // (n_parts * BLOCK)) * BLOCK), self.offsets(batch).values()

        def predict(start: int) -> np.ndarray:
            stop = min(start + step, n_rows)
            scores = self._sum(self.binner.bins(values, start, stop), stop - start) + self.bias
            for own in offsets:
                scores += own[start:stop]
            return link(scores)

        return run_all(predict, range(0, n_rows, step), n_threads)

    @lazy
    def offset_columns(self) -> dict[str, str]:
        """The offset and exposure columns that there are, each with its role."""
        return offset_roles(self.offset_column, self.exposure_column)

    def offsets(self, batch: Source) -> dict[str, np.ndarray]:
        """What each of those columns adds to the raw scores: (rows, 1)."""
        return {
            name: read_offsets(batch.column(_header(name, role, batch.positions)), name, role)
            for name, role in self.offset_columns.items()
        }

    def raw_score_of(self, record: Mapping[str, Any]) -> np.ndarray:
        """The same as `raw_scores` for one row, with less work around it: (1, outputs)."""
        bins = self.binner.bins_of_record(self.schema.read_record(record, self.binner.fields))
        scores = self._sum(bins, 1) + self.bias
        for name, role in self.offset_columns.items():
            scores += read_offsets([record[_header(name, role, record)]], name, role)
        return scores

    def respond(self, raw_scores: np.ndarray) -> np.ndarray:
        """Probabilities or values: (rows, classes or outputs)."""
        return LINKS[self.link](raw_scores)


def _header(name: str, role: str, names: Mapping[Any, Any]) -> Any:
    given = {str(own): own for own in names}
    if not (found := match_headers([name], given)):
        raise ValueError(f"The {role} {name!r} is missing. The model needs it to predict.")
    return given[found.popitem()[1]]
