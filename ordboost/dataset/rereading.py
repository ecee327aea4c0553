"""Read a training table as an earlier fit did, instead of detecting its columns afresh."""

from dataclasses import replace

from ordboost.frames import Column, Field, Schema, Source, Values, detect_column, from_strings
from ordboost.frames.fields import encode


def names_for(schema: Schema, source: Source) -> list[str]:
    """The source's name for each of the schema's columns."""
    matched = schema.match(source)
    return [matched.get(index, column.name) for index, column in enumerate(schema.columns)]


def reread(
    schema: Schema, name: str, source: Source, index: int, kind: str | None
) -> tuple[Column, list[Field], list[Values]]:
    """Stands in for `detect_column`. Levels that a model forgot, since no tree used them, are found again."""
    column, fields = schema.columns[index], [schema.fields[field] for field in schema.fields_of[index]]
    if any(map(_lacks_levels, fields)):
        fresh = {field.part: field for field in detect_column(name, source, index, kind)[1]}
        fields = [
            fresh.get(field.part, replace(field, levels=from_strings([]), n_levels=0))
            if _lacks_levels(field)
            else field
            for field in fields
        ]
    return column, fields, encode(column, fields, source.column(name)) if fields else []


def _lacks_levels(field: Field) -> bool:
    return field.form != "number" and field.levels is None
