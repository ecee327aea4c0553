"""How far a forest's mean score moves when some of its questions have their answers fixed."""

import numpy as np

from ordboost.kernels.jit import kernel


@kernel
def add_shifts(
    cases: np.ndarray, covers: np.ndarray, centres: np.ndarray, values: np.ndarray, slopes: np.ndarray, out: np.ndarray
) -> None:
    """A case is a row of `out`; a tree's first leaf, and its leaves; the bits that are fixed, and what to; whether the
    slope's input stays, and else what it becomes."""
    for case in range(len(cases)):
        row, first, n_leaves, fixed, answers, keeps_z, fixed_z = cases[case]
        total = 1e-30
        for leaf in range(first, first + n_leaves):
            total += covers[leaf]
        for leaf in range(first, first + n_leaves):
            moved, share, z = first + ((leaf - first) & ~fixed | answers), covers[leaf] / total, centres[leaf]
            if share > 0:
                for output in range(values.shape[1]):
                    after = values[moved, output] + slopes[moved, output] * (z if keeps_z else fixed_z)
                    out[row, output] += share * (after - values[leaf, output] - slopes[leaf, output] * z)
