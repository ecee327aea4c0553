"""The order that statistics and supporting models see the rows in."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Order:
    """A sequence of blocks. A row's statistics use strictly earlier blocks, and no cut divides a block."""

    rows: np.ndarray  # the table's rows, in order
    opens_block: np.ndarray  # bool, for each place in the order
    cuts: tuple[int, int, int]  # the ends of the two bodies, and of the training rows; validation rows follow

    @property
    def n_training(self) -> int:
        return self.cuts[2]

    @property
    def validation_rows(self) -> np.ndarray:
        return self.rows[self.n_training :]

    def of_items(self, starts: np.ndarray) -> "Order":
        """The same blocks and cuts over items, such as words. Place i holds items `starts[i]:starts[i + 1]`."""
        opens_block = np.zeros(starts[-1] + 1, np.bool_)
        opens_block[starts[:-1][self.opens_block]] = True
        first, second, third = starts[list(self.cuts)].tolist()
        return replace(
            self, rows=self.rows.repeat(np.diff(starts)), opens_block=opens_block, cuts=(first, second, third)
        )
