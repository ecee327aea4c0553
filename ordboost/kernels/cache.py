"""Numba's disk cache, made safe for many processes at once, for full disks and for read-only installs."""

import contextlib
import hashlib
import operator
import pickle
from typing import Any

from numba.core import caching


class _Files(caching.IndexDataCacheFile):
    """One file for each signature, named by its hash.

    Numba numbers the files through an index, so two processes that compile different signatures at once can both take
    the same number, and a later one then runs the wrong code.
    """

    def _name(self, key: Any) -> str:
        digest = hashlib.sha256(repr((key, self._source_stamp, self._version)).encode())
        return self._data_name(int(digest.hexdigest()[:16], 16))

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name(key), data)

    def load(self, key: Any) -> Any:
        try:
            return self._load_data(self._name(key))
        except OSError, EOFError, pickle.UnpicklingError:  # absent, or cut short by a crash of the machine
            return None


def _read_only(locator: type) -> type:
    return type(locator.__name__, (locator,), {"ensure_cache_path": lambda self: None})


class _Places(caching.CompileResultCacheImpl):
    """Where no folder is writable, still read what was compiled while one was."""

    _writable = caching.CompileResultCacheImpl._locator_classes
    _locator_classes = (*_writable, *map(_read_only, _writable))


class KernelCache(caching.FunctionCache):
    _impl_class = _Places

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())
        # Whatever is missing must show now, while Numba's own cache can still take this one's place.
        operator.attrgetter("_load_overload", "_save_overload")(self)
        operator.attrgetter("_source_stamp", "_version", "_data_name", "_save_data", "_load_data")(self._cache_file)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler and SciPy's BLAS: half the time of a small prediction.
        # Cached code needs neither, as it does not allocate.
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full or read-only disk costs only another compilation
            self._save_overload(signature, compiled)
