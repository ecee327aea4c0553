"""The order that statistics and supporting models see the rows in."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Order:
    """A sequence of blocks. A row's statistics use strictly earlier blocks, and no cut divides a block."""

    rows: np.ndarray  # the table's rows, in order
    opens_block: np.ndarray  # bool, for each place in the order
    cuts: tuple[int, ...]  # the ends of the two bodies, and of the training rows; validation rows follow
    spans: tuple[int, ...] = ()  # on a cluster, the edges of the runs of blocks between which statistics are merged

    @property
    def n_training(self) -> int:
        return self.cuts[2]
