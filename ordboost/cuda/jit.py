"""How GPU kernels are compiled, cached and launched."""

import threading
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from numba import cuda

from ordboost.kernels import jit
from ordboost.kernels.state import BLOCK

_FINGERPRINT = jit.fingerprint(Path(__file__).parent) + jit.fingerprint(Path(jit.__file__).parent)
_REGISTERS = 64  # a thread's share in a block of 1,024, the widest that is launched
_LAUNCHING = threading.Lock()  # warnings' filters belong to the process, and two threads must not load one kernel


def kernel(function: Callable[..., None]) -> Any:
    """Compile a function that Python launches, and cache it on disk, as `kernels.jit.kernel` does."""
    function.__qualname__ += f"_{_FINGERPRINT}"
    try:
        return cuda.jit(cache=True, max_registers=_REGISTERS)(function)
    except RuntimeError:  # no folder is writable: compile in every process
        return cuda.jit(max_registers=_REGISTERS)(function)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only GPU kernels call."""
    return cuda.jit(device=True)(function)


class Launch(NamedTuple):
    kernel: Any
    grid: tuple[int, ...]
    threads: int
    arguments: tuple[Any, ...] = ()


def for_each(kernel: Any, size: int, across: tuple[int, ...] = (), *arguments: Any) -> Launch:
    """A thread for each of so many items, on a grid with these further dimensions."""
    return Launch(kernel, (-(-size // BLOCK), *across), BLOCK, arguments)


def launch_all(launches: Iterable[Launch], stream: Any, *first_arguments: Any) -> None:
    for kernel, grid, threads, arguments in launches:
        with _LAUNCHING, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Grid size")  # Numba takes every small grid for a mistake
            kernel[grid, threads, stream](*first_arguments, *arguments)
