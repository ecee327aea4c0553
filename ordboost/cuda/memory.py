"""Arrays in the GPU's memory."""

from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike

from ordboost.memory import NotEnoughMemory, size

_TRIFLE = 1 << 20  # not worth the look


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> Any:
    n_bytes, context = int(np.prod(shape)) * np.dtype(dtype).itemsize, cuda.current_context()
    if n_bytes > _TRIFLE and n_bytes > context.get_memory_info().free:
        context.deallocations.clear()  # Numba frees in batches
        if n_bytes > (free := context.get_memory_info().free):
            raise NotEnoughMemory(
                f"This fit needs another {size(n_bytes)} or more on the GPU, and {size(free)} is free. "
                "Fit with a lower n_members or max_depth, on fewer rows or columns, or with device='cpu'."
            )
    return cuda.device_array(shape, dtype)


def send(array: np.ndarray, remote: Any, stream: Any) -> None:
    if array.size:
        remote.copy_to_device(np.ascontiguousarray(array), stream)


def fetch(remote: Any, array: np.ndarray, stream: Any) -> None:
    """Wait for the stream's work, and copy its outcome into `array`."""
    remote.copy_to_host(array, stream)
    stream.synchronize()


def uploaded(value: Any, stream: Any) -> Any:
    """The same value with its arrays, and those in its tuples, on the GPU."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(uploaded(own, stream) for own in value)
    if not isinstance(value, np.ndarray):
        return value
    send(value, remote := empty(value.shape, value.dtype), stream)
    return remote
