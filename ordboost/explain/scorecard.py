"""A model without interactions, read as a table of points for each column."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordboost.explain.shapley import expected_value
from ordboost.explain.wording import question, score_names
from ordboost.features.definitions import Binned, Level, Statistic
from ordboost.frames.fields import encode
from ordboost.model.binner import Binner
from ordboost.model.evaluator import Evaluator
from ordboost.model.model import Model

Line = tuple[str, float, float, np.ndarray]  # a condition, the ends of its range if it is one, and its points
_NO_RANGE = (np.nan, np.nan)


def scorecard(model: Model) -> pd.DataFrame:
    """The base points, then a line for each range or level. Each table's points average 0 over the training rows."""
    rows = [["(base)", "always", *_NO_RANGE, *expected_value(model)]]
    for (column, _), trees in sorted(_trees_by_table(model).items()):
        lines = _Table(replace(model, forest=model.forest.take(np.array(trees)), gate=None)).lines()
        rows += [[model.schema.columns[column].name, *line, *points] for *line, points in lines]
    names = ["points"] if len(model.bias) == 1 else [f"points_{name}" for name in score_names(model)]
    return pd.DataFrame(rows, columns=["column", "condition", "above", "up_to", *names])


def _trees_by_table(model: Model) -> dict[tuple[int, int], list[int]]:
    """A column has one table, but a date has one for each of its parts."""
    schema, forest, tables = model.schema, model.forest, dict[tuple[int, int], list[int]]()

    def table_of(index: int) -> tuple[int, int]:
        field = schema.fields[index]
        is_part = schema.columns[field.column].kind == "datetime" and field.form == "number"
        return field.column, index if is_part else schema.fields_of[field.column][0]

    of_features = [set(map(table_of, feature.fields)) for feature in model.features]
    for tree, features in enumerate(np.split(forest.splits[:, 0], forest.first_splits[1:-1])):
        if len(asked := set().union(*(of_features[feature] for feature in features.tolist()))) > 1:
            names = list(dict.fromkeys(repr(schema.columns[column].name) for column, _ in sorted(asked)))
            joined = " and ".join(names[:2]) if names[1:] else f"the parts of the date {names[0]}"
            raise ValueError(f"The model is no scorecard: {joined} interact. Fit it with interaction_constraints=[].")
        for table in asked:
            tables.setdefault(table, []).append(tree)
    return tables


class _Table:
    """The trees of one column, tried on a made-up row for each case that they can tell apart."""

    def __init__(self, model: Model) -> None:
        used = np.unique(model.forest.splits[:, 0])
        self.schema, self.features = model.schema, [model.features[at] for at in used]
        self.binner, rows = Binner(self.features), np.zeros(len(model.features), np.int64)
        rows[used] = self.binner.rows
        self.evaluator, self.mean = Evaluator(model.forest, rows), expected_value(model) - model.bias
        place = self.schema.fields[self.binner.fields[0]].column
        self.column, asked = self.schema.columns[place], self.schema.fields_behind(place, self.binner.fields)
        self.fields = {index: self.schema.fields[index] for index in asked}
        self.number = next((index for index, own in self.fields.items() if own.form == "number"), None)
        self.code = next((index for index, own in self.fields.items() if own.form == "code"), None)
        forms = [own.form for own in self.fields.values()]
        if len(set(forms)) < len(forms) or not {"number", "code"} >= set(forms):
            how = "through its words" if "words" in forms else f"as {self.column.kind}"
            raise ValueError(
                f"The column {self.column.name!r} is read {how}, which no table of points can list. "
                "In column_types, ignore it, or declare it categorical if its values repeat."
            )

    def lines(self) -> Iterator[Line]:
        if self.code is not None:
            yield from self._levels(self.code)
        if self.number is not None:
            yield from self._ranges(self.number)
        if self.code is not None and (self.number is None or self.column.kind != "numeric"):
            others = self._points([np.nan], self.fields[self.code].n_levels + 1)[0]
            yield f"{self.column.name} is any other {'value' if self.number is None else 'word'}", *_NO_RANGE, others
        if self.number is None or self.fields[self.number].part != "present":
            is_missing = question(self.schema, Binned((min(self.fields),), np.zeros(0)), 0, 0)
            yield is_missing, *_NO_RANGE, self._points([np.nan], 0)[0]

    def _levels(self, code: int) -> Iterator[Line]:
        levels = self.fields[code].known_levels
        values = dict(zip(self.fields, encode(self.column, list(self.fields.values()), levels), strict=True))
        for level, points in enumerate(self._sum(values, len(levels)), 1):
            yield question(self.schema, Level(code), level, level), *_NO_RANGE, points

    def _ranges(self, number: int) -> Iterator[Line]:
        """Neighbours with the same points share a line. A level that has a line of its own is no part of them."""
        parts = [part for own in self.features for part in (own.key.parts if isinstance(own, Statistic) else [own])]
        borders = np.unique(np.concatenate([own.borders for own in parts if isinstance(own, Binned)]))
        is_coded = self.code is not None and self.fields[self.code].part != "label"
        unlisted = self.fields[self.code].n_levels + 1 if self.code is not None and is_coded else 0
        points = self._points([*borders, np.inf], unlisted)
        ends = np.flatnonzero(np.diff(points, axis=0).any(axis=1))
        merged, origin = Binned((number,), borders[ends]), self.column.origin
        edges = np.array([-np.inf, *merged.borders, np.inf]) + origin
        for place, end in enumerate([*ends, -1]):
            condition = question(self.schema, merged, place + 1, place + 1) + ", if not listed above" * is_coded
            above, up_to = edges[place : place + 2] if self.fields[number].part == "value" else _NO_RANGE
            yield condition, above, up_to, points[end]

    def _points(self, numbers: list[float], code: int) -> np.ndarray:
        n_rows = len(numbers)
        by_form = {"number": np.array(numbers, np.float64), "code": np.full(n_rows, code, np.int32)}
        return self._sum({index: by_form[own.form] for index, own in self.fields.items()}, n_rows)

    def _sum(self, values: dict[int, Any], n_rows: int) -> np.ndarray:
        return self.evaluator.sum(self.binner.bins(values, 0, n_rows), n_rows) - self.mean
