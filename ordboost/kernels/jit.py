"""How kernels are compiled and cached."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from ordboost.kernels.linking import RoutineCompiler

# Kernels never allocate, so reference counting is off: it would dominate small calls and the compile time.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def fingerprint(folder: Path) -> str:
    digest = hashlib.sha256(b"checked" if numba.config.BOUNDSCHECK else b"")
    for path in sorted(folder.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_FINGERPRINT = fingerprint(Path(__file__).parent)


class _Notice(event.Listener):
    """Explain the wait, the first time that this process compiles a kernel instead of loading it."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.given and str(compilation.data["dispatcher"].py_func.__module__).startswith("ordboost."):
            self.given = True
            print("ordboost: compiling kernels for this machine. Later runs load them from a cache.", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        """There is nothing to add."""


event.register("numba:compile", _Notice())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk."""
    # Numba names cache files after the function and misses edits to callees in other files.
    function.__qualname__ += f"_{_FINGERPRINT}"
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no source file to key it on: compile in every process
        try:
            from ordboost.kernels.cache import KernelCache

            compiled._cache = KernelCache(function)
        except ImportError, AttributeError, TypeError:  # this Numba lacks the internals that our cache builds on
            compiled.enable_caching()
    return compiled


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, pipeline_class=RoutineCompiler, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function into each of its callers."""
    return numba.njit(no_cpython_wrapper=True, pipeline_class=RoutineCompiler, forceinline=True, **_OPTIONS)(function)
