"""Decorators that compile a loop with Numba, where NumPy cannot express it or would need many calls."""

from collections.abc import Callable
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel:
    """Compiled on first use, kept on disk, and run without the GIL. A command that runs none never loads Numba."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    @cached_property
    def dispatcher(self) -> Any:
        return _numba().njit(cache=True, nogil=True, error_model="numpy", **self._options)(self._function)

    __call__ = property(attrgetter("dispatcher"))  # no method in between, as a prediction makes dozens of calls


@cache
def _numba() -> Any:
    import numba
    from numba.extending import typeof_impl

    # So that one kernel may call another.
    typeof_impl.register(_Kernel)(lambda kernel, context: typeof_impl(kernel.dispatcher, context))
    return numba


def compiled(function: Function) -> Function:
    return cast("Function", _Kernel(function, {}))


def compiled_fastmath(function: Function) -> Function:
    """For fitting only: sums may be reordered to use vector instructions."""
    return cast("Function", _Kernel(function, {"fastmath": True}))


def compiled_inline(function: Function) -> Function:
    """For a step of an inner loop that makes no array, where counting references would outweigh the work.

    `_nrt` is private to Numba, so pyproject.toml bounds its version and a test checks that the option still acts.
    """
    return cast("Function", _Kernel(function, {"_nrt": False, "forceinline": True}))
