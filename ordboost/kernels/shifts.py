"""How far a forest's mean score moves when some of its questions are answered with no."""

import numpy as np

from ordboost.kernels.jit import kernel


@kernel
def add_shifts(
    cases: np.ndarray, covers: np.ndarray, centres: np.ndarray, values: np.ndarray, slopes: np.ndarray, out: np.ndarray
) -> None:
    """A case is (row of `out`, a tree's first leaf, its leaves, the bits that are cleared, whether its slope stays)."""
    for case in range(len(cases)):
        row, first, n_leaves, bits, keeps_slope = cases[case]
        total = 1e-30
        for leaf in range(first, first + n_leaves):
            total += covers[leaf]
        for leaf in range(first, first + n_leaves):
            moved, share, z = leaf - ((leaf - first) & bits), covers[leaf] / total, centres[leaf]
            if share > 0 and (moved != leaf or not keeps_slope):
                for output in range(values.shape[1]):
                    change = values[moved, output] - values[leaf, output]
                    out[row, output] += share * (
                        change + (slopes[moved, output] * keeps_slope - slopes[leaf, output]) * z
                    )
