"""Decorators for loops that NumPy cannot express, or only with many calls."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel:
    """Compiled on first use, kept on disk, and run without the GIL. A command that runs none never loads Numba."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        return numba.njit(cache=True, nogil=True, error_model="numpy", **self._options)(self._function)

    @property
    def _numba_type_(self) -> Any:
        """How Numba recognises it when another kernel calls it."""
        return self._dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)


def compiled(function: Function) -> Function:
    return cast("Function", _Kernel(function, {}))


def compiled_loosely(function: Function) -> Function:
    """For fitting only: sums may be reordered to use vector instructions."""
    return cast("Function", _Kernel(function, {"fastmath": True}))


def compiled_step(function: Function) -> Function:
    """For a step of an inner loop that makes no array: counting references to its arguments would outweigh its work."""
    return cast("Function", _Kernel(function, {"_nrt": False, "forceinline": True}))
