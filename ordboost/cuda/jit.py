"""How GPU kernels are compiled and cached."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import cuda

from ordboost.kernels import jit

_FINGERPRINT = jit.fingerprint(Path(__file__).parent) + jit.fingerprint(Path(jit.__file__).parent)
_REGISTERS = 64  # a thread's share in a block of 1,024, the widest that is launched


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
