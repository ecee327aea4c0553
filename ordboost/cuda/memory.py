"""Arrays in the GPU's memory."""

from typing import Any, TypeVar

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike

from ordboost.memory import NotEnoughMemory, size

Arrays = TypeVar("Arrays", bound=tuple)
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


def send(array: np.ndarray, remote: Any, stream: Any = 0) -> None:
    if array.size:
        remote.copy_to_device(np.ascontiguousarray(array), stream)


def fetch(remote: Any, array: np.ndarray, stream: Any) -> None:
    """Wait for the stream's work, and copy its outcome into `array`."""
    remote.copy_to_host(array, stream)
    stream.synchronize()


def uploaded(array: np.ndarray) -> Any:
    send(array, remote := empty(array.shape, array.dtype))
    return remote


def all_uploaded(arrays: Arrays) -> Arrays:
    """The same named tuple, with the arrays that were on the host now on the GPU."""
    return type(arrays)(*(uploaded(own) if isinstance(own, np.ndarray) else own for own in arrays))
