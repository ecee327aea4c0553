"""Peak memory of a fit, each in a process of its own.

python benchmarks/memory.py frame              # above a 1M-row frame in memory, beside CatBoost
python benchmarks/memory.py file --rows 20000000 --folder /tmp      # from parquet, against the table in pandas
"""

import argparse
import multiprocessing
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import synthetic
from fit_speed import build

PIECE = 1_000_000


def megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def mixed(n_rows, seed):
    """Twenty float64 columns and ten of strings, with up to 100,000 levels."""
    numbers, y = synthetic.numeric(n_rows, 20, seed=seed)
    levels, other = synthetic.categorical(n_rows, 10, 100_000, seed=seed)
    frame = pd.DataFrame(numbers.astype(np.float64)).add_prefix("x").join(levels.astype("str"))
    return frame.assign(target=np.where(np.arange(n_rows) % 2, y, other))


def above_frame(learner, kind):
    X, y = synthetic.numeric(PIECE, 28) if kind == "numeric" else synthetic.categorical(PIECE, 20, 100_000)
    build(learner, X, 2, 10).fit(X[:2000], y[:2000])  # libraries and compiled code are loaded apart
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
    before = megabytes("VmRSS")
    build(learner, X, 2).fit(X, y)
    print(f"{kind:12}{learner:10}{megabytes('VmHWM') - before:7.0f} MB above the frame", flush=True)


def from_file(path, n_estimators):
    from ordboost import OrdBoostClassifier

    began = time.perf_counter()
    OrdBoostClassifier(n_estimators=n_estimators, early_stopping_rounds=20).fit(path, "target")
    print(f"fit: {megabytes('VmHWM'):.0f} MB at the peak, the whole process, in {time.perf_counter() - began:.0f} s")


def write_table(path, n_rows):
    first = mixed(PIECE, 0)
    print(f"pandas: {first.memory_usage(deep=True).sum() * (n_rows // PIECE) / 2**20:.0f} MB", flush=True)
    if not path.exists():
        with pq.ParquetWriter(path, pa.Schema.from_pandas(first)) as writer:
            for seed in range(n_rows // PIECE):
                writer.write_table(pa.Table.from_pandas(mixed(PIECE, seed)))


def apart(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", choices=["frame", "file"])
    parser.add_argument("--learners", nargs="+", default=["ordboost", "catboost"])
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--folder", type=Path, default=Path())
    args = parser.parse_args()
    if args.source == "file":
        path = args.folder / f"mixed-{args.rows}.parquet"
        apart(write_table, path, args.rows)
        apart(from_file, path, args.trees)
        return
    for kind in ("numeric", "categorical"):
        for learner in args.learners:
            apart(above_frame, learner, kind)


if __name__ == "__main__":
    main()
