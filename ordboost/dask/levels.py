"""Every shard's categories, added to the schema that was decided on the sample."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ordboost.features.table import Table
from ordboost.frames import Schema, Source
from ordboost.frames.cells import sorted_levels
from ordboost.frames.fields import cells_of, encode
from ordboost.frames.raw import take_rows

Levels = dict[int, pa.Array]  # by field


def unseen_levels(schema: Schema, source: Source) -> Levels:
    found = {}
    for index, field in enumerate(schema.fields):
        if field.form == "code" and source.n_rows:
            column = schema.columns[field.column]
            raw = source.column(column.name)
            unseen = np.flatnonzero(np.asarray(encode(column, [field], raw)[0]) > field.n_levels)
            if len(unseen):
                found[index] = cells_of(column.name, take_rows(raw, unseen), "").distinct_names()
    return found


def merge_levels(shards: list[Levels]) -> Levels:
    return {
        index: sorted_levels(pa.concat_arrays([levels[index] for levels in shards if index in levels]))
        for index in sorted(set().union(*shards))
    }


def with_more_levels(table: Table, unseen: Levels) -> Table:
    """The sample's table, coded as the shards will be. Fields with new levels are read again."""
    known = table.schema.fields
    schema = table.schema.with_levels({index: (known[index].known_levels, more) for index, more in unseen.items()})
    return replace(table, schema=schema, stored={part: own for part, own in table.stored.items() if part not in unseen})
