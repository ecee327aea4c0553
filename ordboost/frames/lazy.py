"""An attribute that is computed on first use."""

from collections.abc import Callable
from typing import Any


class lazy[T]:
    """Like `functools.cached_property`, but threads that race all get the first value, which may be a lock."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return instance.__dict__.setdefault(self.compute.__name__, self.compute(instance))
