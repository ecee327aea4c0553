"""Interaction constraints, as the sets of fields that one tree, or one derived feature, may read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ordboost.dataset import Dataset
from ordboost.features.specs import BundleSpec, FeatureSpec


@dataclass(frozen=True)
class Interactions:
    sets: tuple[frozenset[int], ...]  # none where there is no constraint

    @classmethod
    def of(cls, dataset: Dataset) -> Interactions:
        """A column in no list acts alone. With no lists, so does each part of a date, as a scorecard needs."""
        schema, lists = dataset.table.schema, dataset.roles.interaction_constraints
        if lists is None:
            return cls(())
        fields = {column.name: schema.fields_of[index] for index, column in enumerate(schema.columns)}
        sets = [frozenset(field for name in names for field in fields.get(name, ())) for names in lists]
        for own in fields.values():
            is_date = any(schema.fields[field].part == "trend" for field in own)
            sets += [frozenset([field]) for field in own] if is_date and not lists else [frozenset(own)]
        return cls(tuple(sets))

    def allow(self, fields: Iterable[int]) -> bool:
        return not self.sets or any(map(frozenset(fields).issubset, self.sets))

    def among(self, specs: Sequence[FeatureSpec]) -> tuple[FeatureSpec, ...]:
        """Those that are allowed. Columns that share a byte would share their trees, so bundles are taken apart."""
        if not self.sets:
            return tuple(specs)
        single = [own for spec in specs for own in (spec.members if isinstance(spec, BundleSpec) else [spec])]
        return tuple(spec for spec in single if self.allow(spec.fields))
