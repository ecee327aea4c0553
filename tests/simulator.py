"""Run the GPU's kernels in Python, one thread at a time. Numba's own simulator polls its threads, and takes minutes.

It checks their logic and their indices, but cannot show a race, nor whether they compile.

    python tests/simulator.py tests/test_gpu_kernels.py -k ...
"""

import functools
import math
import os
import queue
import sys
import threading
import types
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from ordboost.kernels.sampling import uniform


class Array(np.ndarray):
    def copy_to_device(self, source, stream=None):
        self[...] = source

    def copy_to_host(self, target=None, stream=None):
        target = np.empty(self.shape, self.dtype) if target is None else target
        target[...] = self
        return target


def left_over(shape, dtype):
    return np.full(shape, 77, dtype).view(Array)


@functools.cache
def interpreted(function):
    """The function with plain ones for the CPU's routines that it calls, since Python cannot call those."""
    if function is uniform.py_func:  # it wraps negative numbers round, as only NumPy's own integers do
        return lambda seed, stream: function(seed, np.int64(stream))
    called = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    plain = {name: interpreted(own.py_func) for name, own in called.items() if isinstance(own, Dispatcher)}
    return types.FunctionType(function.__code__, function.__globals__ | plain)


def dimensions(sizes, filler=1):
    return types.SimpleNamespace(**dict(zip("xyz", (*sizes, filler, filler), strict=False)))


class Kernel:
    def __init__(self, cuda, function):
        self.cuda, self.py_func = cuda, function

    def __getitem__(self, configuration):
        grid, n_threads = np.atleast_1d(configuration[0]).tolist(), configuration[1]
        return lambda *arguments: self.cuda.launch(
            functools.partial(interpreted(self.py_func), *arguments), grid, n_threads
        )


class Cuda:
    """Stands for the module `numba.cuda`."""

    def __init__(self):
        self.atomic = types.SimpleNamespace(add=self._add)
        self.shared = types.SimpleNamespace(array=self._shared_array)
        self.device_array, self.stream = left_over, lambda: types.SimpleNamespace(synchronize=lambda: None)
        self._pool = ThreadPoolExecutor(1025)

    def jit(self, device=False, **options):
        return lambda function: function if device else Kernel(self, function)

    def current_context(self):
        return types.SimpleNamespace(get_memory_info=lambda: types.SimpleNamespace(free=math.inf))

    def grid(self, _):
        return self.blockIdx.x * self.blockDim.x + self.threadIdx.x

    def gridsize(self, _):
        return self._n_blocks * self.blockDim.x

    def _add(self, array, index, value):
        before = array[index]
        array[index] = before + value
        return before

    def _shared_array(self, shape, dtype):
        caller = sys._getframe(1)
        if (place := (caller.f_code, caller.f_lasti)) not in self._shared:
            self._shared[place] = left_over(shape, dtype)
        return self._shared[place]

    def launch(self, run, grid, n_threads):
        assert math.prod(grid) and 0 < n_threads <= 1024
        self._n_blocks, self.blockDim = grid[0], dimensions([n_threads])
        for block in np.ndindex(*grid):
            self.blockIdx, self._shared, self._run = dimensions(block, 0), {}, run
            self._unstarted, self._waiting, self._outcome = deque(range(n_threads)), deque(), queue.SimpleQueue()
            self._pool.submit(self._work)
            if error := self._outcome.get():
                raise error

    def _work(self):
        """Run threads to their end, until one has to wait at a barrier. Another worker then takes over."""
        try:
            with np.errstate(over="ignore"):
                while self._unstarted:
                    self.threadIdx = dimensions([self._unstarted.popleft()])
                    self._run()
            (self._waiting.popleft().release if self._waiting else functools.partial(self._outcome.put, None))()
        except Exception as error:
            self._outcome.put(error)

    def syncthreads(self):
        own, turn = self.threadIdx, threading.Lock()
        turn.acquire()
        self._waiting.append(turn)
        self._pool.submit(self._work) if self._unstarted else self._waiting.popleft().release()
        turn.acquire()
        self.threadIdx = own


def install():
    """Call this in a process of its own, before any of the GPU's modules is imported."""
    numba.cuda = sys.modules["numba.cuda"] = Cuda()
    sys.modules["numba_cuda"] = types.ModuleType("numba_cuda")
    sys.modules["ordboost.cuda.graphs"] = types.SimpleNamespace(Graph=lambda launch, stream: launch)
    from ordboost.cuda import steps

    steps._WIDE = 32  # threads that wait for each other are slow here


if __name__ == "__main__":
    install()
    status = pytest.main(sys.argv[1:])
    sys.stdout.flush()
    os._exit(status)  # after an error, some threads wait at their barrier for ever
