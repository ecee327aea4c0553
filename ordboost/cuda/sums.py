"""Sums that a block's threads take together, in the memory that they share."""

import numpy as np
from numba import cuda

from ordboost.cuda.jit import routine
from ordboost.kernels.state import BLOCK

SHARED_WORDS = 12_288  # 48 KB, which every card gives a block
_RUN = 16  # the root of BLOCK
SCAN_WORDS = BLOCK + _RUN


@routine
def whole(steps: float) -> np.int64:
    return np.int64(round(steps))


@routine
def add(words: np.ndarray, word: int, totals: np.ndarray, total: int, steps: int) -> None:
    """Add to a shared word, and to its 64-bit total whatever the word cannot hold.

    Shared memory adds 32-bit integers in hardware, but floats and wider integers only by retrying.
    """
    low = np.int32(steps)
    before = cuda.atomic.add(words, word, low)
    spilled = steps + before - np.int32(np.int64(before) + low)
    if spilled:
        cuda.atomic.add(totals, total, spilled)


@routine
def clear(words: np.ndarray, size: int) -> None:
    for word in range(cuda.threadIdx.x, size, cuda.blockDim.x):
        words[word] = 0
    cuda.syncthreads()


@routine
def flush(words: np.ndarray, copies: int, totals: np.ndarray, size: int) -> None:
    """Add the shared words to their totals. Each total has so many words in a row."""
    cuda.syncthreads()
    for total in range(cuda.threadIdx.x, size, cuda.blockDim.x):
        steps = np.int64(0)
        for word in range(total * copies, (total + 1) * copies):
            steps += words[word]
        if steps:
            cuda.atomic.add(totals, total, steps)


@routine
def scan(words: np.ndarray, value: float) -> tuple[float, float]:
    """The sum of the values of BLOCK threads up to this one, and of them all."""
    thread = cuda.threadIdx.x
    at = thread + thread // _RUN  # a spare word a run spreads the runs over the memory's banks
    words[at] = value
    cuda.syncthreads()
    if thread < _RUN:
        for step in range(1, _RUN):
            words[thread * (_RUN + 1) + step] += words[thread * (_RUN + 1) + step - 1]
    cuda.syncthreads()
    if thread == 0:  # a run's spare word gets the sum of the runs before it
        words[_RUN] = 0
        for run in range(1, _RUN):
            words[run * (_RUN + 1) + _RUN] = words[run * (_RUN + 1) - 1] + words[run * (_RUN + 1) - 2]
    cuda.syncthreads()
    sums = words[at] + words[thread // _RUN * (_RUN + 1) + _RUN], words[SCAN_WORDS - 1] + words[SCAN_WORDS - 2]
    cuda.syncthreads()
    return sums
