"""Processor time and peak memory of one-thread fits on made-up text and embeddings, each in a process of its own.

python benchmarks/text.py documents --rows 125000 250000 500000 1000000
python benchmarks/text.py embedding --rows 20000        # as one column, and as 768
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from memory import apart, megabytes
from sklearn.metrics import log_loss

from ordboost import OrdBoostClassifier

N_WORDS, MEAN_LENGTH, VECTOR_LENGTH, N_TESTED = 200_000, 30, 768, 20_000


def labels_of(scores, rng):
    return (3 * (scores - scores.mean()) / scores.std() + rng.logistic(size=len(scores)) > 0).astype(int)


def documents(n_rows):
    """Words follow Zipf's law, and each adds its own weight to the log odds."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (N_WORDS, 8), np.uint8)
    words = pa.array([own[: rng.integers(3, 9)].tobytes().decode() for own in letters])
    weights, shares = rng.normal(size=N_WORDS), 1 / np.arange(3, N_WORDS + 3)
    starts = np.append(0, (1 + rng.poisson(MEAN_LENGTH - 1, n_rows)).cumsum())
    ids = rng.choice(N_WORDS, starts[-1], p=shares / shares.sum())
    texts = pc.binary_join(pa.ListArray.from_arrays(starts, words.take(ids)), " ")
    return pa.table({"text": texts}), labels_of(np.add.reduceat(weights[ids], starts[:-1]), rng)


def vectors(n_rows):
    """As in sentence embeddings, a few directions hold most of the variance."""
    rng = np.random.default_rng(0)
    causes = rng.standard_normal((n_rows, VECTOR_LENGTH), np.float32) / np.sqrt(np.arange(1, VECTOR_LENGTH + 1))
    rotation = np.linalg.qr(rng.normal(size=(VECTOR_LENGTH, VECTOR_LENGTH)))[0]
    return (causes @ rotation).astype(np.float32), labels_of(causes @ rng.normal(size=VECTOR_LENGTH), rng)


def embedding(n_rows):
    matrix, y = vectors(n_rows)
    return pa.table({"vector": pa.FixedSizeListArray.from_arrays(matrix.ravel(), VECTOR_LENGTH)}), y


def measure(make, n_rows):
    X, y = make(n_rows + N_TESTED)
    model = OrdBoostClassifier(n_jobs=1)
    model.fit(X[:5000], y[:5000]).predict(X[:500])  # libraries and compiled code are loaded apart
    pa.default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
    before, began = megabytes("VmRSS"), time.process_time()
    model.fit(X[:n_rows], y[:n_rows])
    fitted, peak = time.process_time(), megabytes("VmHWM") - before
    chances = model.predict_proba(X[n_rows:])
    print(
        f"{make.__name__:10}{n_rows:10,} rows {X[:n_rows].nbytes / 2**20:5.0f} MB   fit {fitted - began:6.1f} s "
        f"{peak:6.0f} MB above the table   predict {N_TESTED / (time.process_time() - fitted):8,.0f} rows/s   "
        f"log loss {log_loss(y[n_rows:], chances):.4f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["documents", "embedding"])
    parser.add_argument("--rows", type=int, nargs="+", required=True)
    args = parser.parse_args()
    for n_rows in args.rows:
        for make in [documents] if args.kind == "documents" else [embedding, vectors]:
            apart(measure, make, n_rows)


if __name__ == "__main__":
    main()
