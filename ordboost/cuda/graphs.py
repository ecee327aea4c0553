"""Launch a whole tree's kernels at once. One at a time from Python, launching them takes longer than they run."""

import weakref
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver
from numba import cuda


def _checked(outcome: tuple[Any, ...]) -> Any:
    if outcome[0] != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"The GPU's driver reported {outcome[0].name}.")
    return outcome[-1]


class Graph:
    """Records what a function launches on a stream, without running it. A call then launches the same again."""

    def __init__(self, launch: Callable[[], None], stream: Any) -> None:
        self.stream = driver.CUstream(stream.__cuda_stream__()[1])
        with cuda.defer_cleanup():  # freeing memory would wait for the stream, which ends a recording
            relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
            _checked(driver.cuStreamBeginCapture(self.stream, relaxed))
            try:
                launch()
            finally:
                outcome = driver.cuStreamEndCapture(self.stream)
        self.executable = _checked(driver.cuGraphInstantiate(recording := _checked(outcome), 0))
        _checked(driver.cuGraphDestroy(recording))
        weakref.finalize(self, driver.cuGraphExecDestroy, self.executable)

    def __call__(self) -> None:
        _checked(driver.cuGraphLaunch(self.executable, self.stream))
