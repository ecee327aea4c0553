"""Time whole commands against `import catboost`, and watch prediction's memory: python benchmarks/startup.py data"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ORDBOOST = ["-m", "ordboost"]


def run(arguments: list[str]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes of one Python process."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"Failed: {' '.join(arguments)}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def show(label: str, arguments: list[str], repeats: int = 1) -> None:
    seconds, cpu, megabytes = map(statistics.median, zip(*(run(arguments) for _ in range(repeats)), strict=True))
    print(f"| {label} | {seconds:.2f} | {cpu:.2f} | {megabytes:.0f} |", flush=True)


def write_rows(flights: Path, n_rows: int, path: str) -> None:
    """Run in a process of its own: a child's peak memory is never less than its parent's."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.read_table(flights)
    with pq.ParquetWriter(path, table.schema) as writer:
        for start in range(0, n_rows, 4 * len(table)):
            writer.write_table(pa.concat_tables([table] * 4)[: n_rows - start])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the repository's data folder")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the largest prediction")
    options = parser.parse_args()
    flights = options.folder / "flights.parquet"
    print("| Command | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        fit = [*ORDBOOST, "fit", str(flights), "-t", "late", "-o", f"{work}/model"]
        os.environ["NUMBA_CACHE_DIR"] = f"{work}/first"
        show("The first `fit` of the sample, compilation included", fit)
        os.environ["NUMBA_CACHE_DIR"] = f"{work}/second"
        show("`warmup`", [*ORDBOOST, "warmup"])
        show("A later `fit`", fit)
        show('`python -c "import catboost"`', ["-c", "import catboost"], 7)
        show("`--help`", [*ORDBOOST, "--help"], 7)
        for n_rows, repeats in ((1000, 7), (options.rows // 10, 1), (options.rows, 1)):
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_rows, flights, n_rows, f"{work}/rows.parquet").result()
            predict = ["predict", f"{work}/model", f"{work}/rows.parquet", "-o", f"{work}/scores.parquet"]
            show(f"`predict` on {n_rows:,} rows", [*ORDBOOST, *predict], repeats)


if __name__ == "__main__":
    main()
