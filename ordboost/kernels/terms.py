"""Rows that are sets of terms: words, phrases, stems or tags."""

import numpy as np

from ordboost.kernels.jit import kernel


@kernel
def gather_terms(
    token_starts: np.ndarray, terms_at: np.ndarray, last_rows: np.ndarray, starts: np.ndarray, ids: np.ndarray
) -> None:
    """List each row's terms once. `terms_at` is (kinds, tokens): the term that begins at a token, or -1.

    `last_rows` has an entry for each term, and starts at -1.
    """
    count = starts[0] = 0
    for row in range(len(token_starts) - 1):
        for kind in range(len(terms_at)):
            for term in terms_at[kind, token_starts[row] : token_starts[row + 1]]:
                if term >= 0 and last_rows[term] != row:
                    last_rows[term], ids[count] = row, term
                    count += 1
        starts[row + 1] = count


@kernel
def count_terms(
    starts: np.ndarray, ids: np.ndarray, weights: np.ndarray, last_rows: np.ndarray, totals: np.ndarray
) -> None:
    """Add to `totals`, which is (terms, 2), the rows that hold each term and their weight. `last_rows` starts at -1."""
    for row in range(len(starts) - 1):
        for term in ids[starts[row] : starts[row + 1]]:
            if last_rows[term] != row:
                last_rows[term] = row
                totals[term, 0] += 1
                totals[term, 1] += weights[row]


@kernel
def add_weights(starts: np.ndarray, ids: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Add up each row's terms' weights. `weights` is (terms, projections), and `sums` (rows, projections)."""
    for row in range(len(starts) - 1):
        for projection in range(weights.shape[1]):
            total = 0.0
            for term in ids[starts[row] : starts[row + 1]]:
                total += weights[np.uint32(term), projection]
            sums[row, projection] = total
