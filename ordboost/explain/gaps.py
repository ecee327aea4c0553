"""What a table lacks, and what it has that training never saw."""

import numpy as np

from ordboost.frames import Schema, Source, SparseNumbers
from ordboost.frames.cells import Cells


def missing_and_unseen(schema: Schema, source: Source, column: int) -> tuple[float | None, float | None]:
    """A column's shares of rows. The first is None if it is not read, and the second if the model keeps no levels."""
    fields = {index: schema.fields[index] for index in schema.fields_of[column]}
    if not fields:
        return None, None
    codes = [index for index, field in fields.items() if field.form == "code" and field.levels is not None]
    numbers = [index for index, field in fields.items() if field.part in ("value", "trend")]
    values = schema.read_column(source, column, codes + numbers)
    unseen = [np.asarray(values[index]) > fields[index].n_levels for index in codes]
    if not numbers:
        cells = Cells(schema.columns[column].name, source.column(schema.match(source)[column]))
        missing = cells.spread(cells.counts == 0)
    elif isinstance(own := values[numbers[0]], SparseNumbers):
        missing = np.isnan(own.values)
    else:
        missing = np.isnan(np.asarray(own))
    if codes:  # a word among numbers is not missing, and a marker such as "n/a" among levels may be
        uncoded = np.all([np.asarray(values[index]) == 0 for index in codes], axis=0)
        missing = missing & uncoded if numbers else uncoded
    return missing.sum() / source.n_rows, float(np.any(unseen, axis=0).mean()) if codes else None
