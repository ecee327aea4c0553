"""Read a training table as an earlier fit did, instead of detecting its columns afresh."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ordboost.frames import Column, Field, Schema, Source, Values, from_strings
from ordboost.frames.fields import encode, unseen_names
from ordboost.frames.raw import take_rows
from ordboost.frames.words import learn_vocabulary


def names_for(schema: Schema, source: Source) -> list[str]:
    """The source's name for each of the schema's columns."""
    matched = schema.match(source)
    return [matched.get(index, column.name) for index, column in enumerate(schema.columns)]


def reread(
    schema: Schema, name: str, source: Source, index: int, kind: str | None
) -> tuple[Column, list[Field], list[Values]]:
    """Stands in for `detect_column`. New levels and words go behind the known ones, which keep their codes."""
    column, fields = schema.columns[index], [schema.fields[field] for field in schema.fields_of[index]]
    if not fields:
        return column, [], []
    raw, words = source.column(name), None
    if any(field.form == "words" for field in fields):
        cells = column.cells(raw)
        words = learn_vocabulary(name, cells.names, cells.counts, column.tokenizer).terms

    def extended(field: Field) -> Field:
        if field.levels is None:  # no tree used them, so the model forgot them
            field = replace(field, levels=from_strings([]), n_levels=0)
        known = field.known_levels
        found = words
        if field.form == "code":  # another spelling of a known level is no new one
            unseen = np.flatnonzero(np.asarray(encode(column, [field], raw)[0]) > field.n_levels)
            found = unseen_names(column, field, take_rows(raw, unseen)) if len(unseen) else None
        if found is not None:
            known = pa.concat_arrays([known, found.filter(pc.invert(pc.is_in(found, known))).cast(known.type)])
        return replace(field, levels=known, n_levels=len(known))

    fields = [field if field.form in ("number", "vector") else extended(field) for field in fields]
    return column, fields, encode(column, fields, raw)
