"""Compile a routine only as far as its callers need, which saves a quarter of the wait.

Numba would optimise each one and generate its machine code, and then do both again within every function above it.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_OVERRIDDEN = ("_optimize_final_module", "_get_module_for_linking")


class _ForCallers(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._copy = self._final_module.clone()
        for module, linkage in (self._copy, "linkonce_odr"), (self._final_module, "available_externally"):
            for function in module.functions:
                if not function.is_declaration and function.linkage != Linkage.internal:
                    function.linkage = linkage

    def _get_module_for_linking(self) -> Any:
        return self._copy


class RoutineCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if all(hasattr(JITCodeLibrary, name) for name in _OVERRIDDEN):  # a later Numba may have other internals
            self.state.library = _ForCallers(self.state.targetctx.codegen(), "routine")
