"""The decorator for loops that NumPy cannot express, or only with many calls."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use and keep the result on disk. The function runs without the GIL."""
    return cast("Function", numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def compiled_loosely(function: Function) -> Function:
    """The same, but sums may be reordered to use vector instructions. For fitting only: not for what is served."""
    return cast("Function", numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)(function))
