"""A pool of threads for each thread count. Kernels release the GIL, so plain threads run them side by side."""

import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from ordboost.memory import free_memory

_CALLS_A_THREAD = 16
_ROWS_A_SLICE = 1 << 16  # whose temporary arrays stay in the cache
_CELLS_ALWAYS_AFFORDED = 32_000_000  # a cell at work takes up to 32 bytes, so these take 1 GB...
_FREE_BYTES_A_CELL = 320  # ...and more may take a tenth of the free memory


@functools.cache
def _cores() -> int:
    import joblib  # it honours CPU affinity and container quotas

    return joblib.cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that the process may use, -2 all but one, and so on."""
    if n_jobs is None:
        return _cores()
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else min(n_jobs, 4 * _cores())


def column_threads(n_threads: int, n_rows: int) -> int:
    """Threads for work that holds a few whole columns each: one where they are short, and what memory affords."""
    if n_rows < 20_000:
        return 1
    if n_rows * n_threads <= _CELLS_ALWAYS_AFFORDED:
        return n_threads
    return max(1, min(n_threads, max(_CELLS_ALWAYS_AFFORDED, free_memory() // _FREE_BYTES_A_CELL) // n_rows))


@functools.cache
def _pool(n_threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by the process, since a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(n_threads, thread_name_prefix="ordboost")


def run_all[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int, abort: Callable[[], None] | None = None
) -> list[Result]:
    """Map on the pool, in order. After an error or Ctrl-C, `abort` tells the running calls to return early.

    `function` must not call this again: the pool's threads would wait for each other.
    """
    items = list(items)
    if abort is None and (n_threads == 1 or len(items) <= 1):
        return [function(item) for item in items]
    if abort is None and len(items) > 2 * _CALLS_A_THREAD * n_threads:  # handing each item over would cost more
        size = len(items) // (_CALLS_A_THREAD * n_threads) + 1
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        results = run_all(lambda batch: [function(item) for item in batch], batches, n_threads)
        return [result for batch in results for result in batch]
    futures = []
    try:
        for item in items:
            futures.append(_pool(n_threads, os.getpid()).submit(function, item))
        done, _ = wait(futures, return_when="FIRST_EXCEPTION")
        for future in done:
            future.result()
        return [future.result() for future in futures]
    except BaseException:
        for future in futures:
            future.cancel()
        if abort is not None:
            abort()
            wait(futures)
        raise


def in_slices(function: Callable[[slice], object], n_rows: int, n_threads: int) -> None:
    """Call the function on consecutive slices of so many rows."""
    starts = range(0, n_rows, _ROWS_A_SLICE)
    run_all(function, (slice(start, min(start + _ROWS_A_SLICE, n_rows)) for start in starts), n_threads)


def taken(values: np.ndarray, rows: np.ndarray, n_threads: int) -> np.ndarray:
    """`values[rows]`, which on a long table mostly waits for memory."""
    out = np.empty((len(rows), *values.shape[1:]), values.dtype)
    in_slices(lambda own: values.take(rows[own], 0, out[own], "clip"), len(rows), n_threads)
    return out
