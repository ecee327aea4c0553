"""Sums that a block's threads take together, in the memory that they share."""

import numpy as np
from numba import cuda

from ordboost.cuda.jit import routine
from ordboost.kernels.state import BLOCK

SHARED_WORDS = 12_288  # 48 KB, which every card gives a block
_WARP_DOUBLINGS, _WHOLE_WARP = 5, 0xFFFFFFFF
WARP = 1 << _WARP_DOUBLINGS  # threads that run in step
WARPS = BLOCK // WARP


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
    """The sum of the values of BLOCK threads up to this one, and of them all. `words` has one for each warp."""
    warp, lane = cuda.threadIdx.x // WARP, cuda.threadIdx.x % WARP
    for step in range(_WARP_DOUBLINGS):
        earlier = cuda.shfl_up_sync(_WHOLE_WARP, value, 1 << step)
        if lane >= 1 << step:
            value += earlier
    if lane == WARP - 1:
        words[warp] = value
    cuda.syncthreads()
    total = words[0]
    for other in range(1, WARPS):
        if other == warp:
            value += total
        total += words[other]
    cuda.syncthreads()
    return value, total
