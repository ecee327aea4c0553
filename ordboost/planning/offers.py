"""The features that a table offers."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ordboost.boosting.objective import Objective
from ordboost.dataset import Dataset
from ordboost.dataset.columns import number_spec
from ordboost.features.bins import find_borders, sampled, to_bins
from ordboost.features.bundles import bundled
from ordboost.features.definitions import Binned, Level, Part
from ordboost.features.operations import centre_and_spread, number_of
from ordboost.features.specs import ColumnSpec, FeatureSpec, KeySpec, Splits, WordSpec, thresholds
from ordboost.planning.projections import fixed_spec, linear_spec

_MOST_ONE_HOT, _FEWEST_FOR_STATISTICS = 16, 9  # levels; between the two, a code gets both
_CYCLE_DAYS = {"hour": 1, "weekday": 7, "day": 30, "month": 365, "day_of_year": 365}
_SEASONS = ("month", "weekday", "hour")
_TWICE, _FOR_TREES = 1.9, 2.5  # cycles: two less a step; and two in the part of the span that a backtest learns from


@dataclass(frozen=True)
class Offers:
    dataset: Dataset
    objective: Objective
    seasons: tuple[Binned, ...] = ()  # the parts of the time column's calendar that have come round twice

    def sign(self, index: int) -> int:
        """A field's monotone constraint. A column under one feeds nothing but its own bins."""
        schema, signs = self.dataset.table.schema, self.dataset.roles.monotone_constraints or {}
        return signs.get(schema.columns[schema.fields[index].column].name, 0)

    def time_fields(self) -> dict[str, int]:
        """Those of the time column, by part."""
        schema, name = self.dataset.table.schema, self.dataset.roles.time_column
        return {own.part: index for index, own in enumerate(schema.fields) if schema.columns[own.column].name == name}

    def without_single_cycles(self) -> Offers:
        """A part of the time column's calendar that has not come round twice would only stand in for the trend."""
        fields, table = self.time_fields(), self.dataset.table
        if "trend" not in fields:
            return self
        days = np.ptp(table.numbers(fields["trend"])[: self.dataset.n_learning]) / 86_400
        cycles = {index: days / _CYCLE_DAYS[part] for part, index in fields.items() if part in _CYCLE_DAYS}
        binning = {index: spec for index, spec in table.binning.items() if cycles.get(index, np.inf) >= _FOR_TREES}
        seasons = [
            table.binning.get(fields[part]) for part in _SEASONS if cycles.get(fields.get(part, -1), 0) >= _TWICE
        ]
        dataset = replace(self.dataset, table=replace(table, binning=binning))
        return Offers(dataset, self.objective, tuple(cast(Binned, own.feature) for own in seasons if own))

    def base(self) -> list[FeatureSpec]:
        """All that needs no evidence: bins, one-hot levels, and the statistics of certain codes, terms and vectors."""
        table, specs, sparse = self.dataset.table, list[FeatureSpec](), list[ColumnSpec]()
        for index, field in enumerate(table.schema.fields):
            if number := table.binning.get(index):
                (specs if number.usual_bin is None else sparse).append(number)
            elif field.form in ("words", "vector") and not self.sign(index):
                specs += self.projections(index)
            elif field.form == "code" and not field.tentative and not self.sign(index):
                if field.n_levels <= _MOST_ONE_HOT:
                    present = np.flatnonzero(np.bincount(table.digits(index)[: self.dataset.n_learning]))
                    specs.append(ColumnSpec(Level(index), (Splits(present, present, table.radix(index)),)))
                if field.n_levels >= _FEWEST_FOR_STATISTICS:
                    specs.append(self.key((index,)))
        # Numbers that never clash in a sample may clash on a worker.
        return [*specs, *(sparse if self.dataset.is_distributed else bundled(sparse, table))]

    def projections(self, index: int) -> list[FeatureSpec]:
        """A linear model weighs terms jointly, and trusts a rare one less than its own statistic does: both help."""
        linear = linear_spec(index, self.dataset, self.objective)
        specs: list[FeatureSpec] = [linear, fixed_spec(linear, self.dataset)]
        if self.dataset.table.schema.fields[index].form == "words":
            specs.append(WordSpec.of(index, self.objective.priors))
        return [spec for spec in specs if spec.splits]

    def key(self, parts: tuple[Part, ...]) -> KeySpec:
        """A count takes in later blocks, so it is offered only where blocks are single random rows."""
        targets = self.dataset.targets
        return KeySpec.of(parts, self.objective.priors, counted=targets.times is None and targets.groups is None)

    def cross(self, operation: str, left: int, right: int) -> ColumnSpec:
        operands = [self.dataset.table.numbers(own)[: self.dataset.n_learning] for own in (left, right)]
        feature = Binned((left, right), np.zeros(0), operation, [centre_and_spread(own)[0] for own in operands])
        values = number_of(feature, operands)
        feature = replace(feature, borders=find_borders(values, self.dataset.max_bins))
        spec = number_spec(feature, to_bins(values, feature.borders), len(values))
        return spec or ColumnSpec(feature, thresholds(feature.n_bins))

    def coarse(self, index: int, n_bins: int) -> Binned:
        """A number in a few bins of about equal share, to take part in combinations."""
        fine = self.dataset.table.binning[index].feature
        assert isinstance(fine, Binned)
        bins = self.dataset.table.digits(fine)
        shares = np.cumsum(np.bincount(sampled(bins, 50_000), minlength=fine.n_bins)[1:])
        cuts = np.unique(np.searchsorted(shares, shares[-1] * np.arange(1, n_bins) / n_bins).clip(max=fine.n_bins - 3))
        return Binned((index,), fine.borders if len(fine.borders) < n_bins else fine.borders[cuts])

    def again(self, spec: FeatureSpec) -> FeatureSpec:
        """A derived feature that some of these rows offered, as they all offer it."""
        return self.key(spec.parts) if isinstance(spec, KeySpec) else spec

    def with_codes(self, codes: set[int]) -> Offers:
        """These doubtful codes taken as certain, and their columns no longer taken as numbers."""
        table = self.dataset.table
        columns = {table.schema.fields[index].column for index in codes}
        fields = tuple(replace(own, tentative=False) if own.column in columns else own for own in table.schema.fields)
        binning = {index: spec for index, spec in table.binning.items() if fields[index].column not in columns}
        table = replace(table, schema=replace(table.schema, fields=fields), binning=binning)
        return replace(self, dataset=replace(self.dataset, table=table))
