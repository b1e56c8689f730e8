"""Compilation of the few loops that run for every decision, where numpy's cost per call would dominate."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, and cache on disk.

    The cache notices edits to the function's own file only. After editing a function that another file's
    loops call, touch that file too.
    """
    # Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
    options: dict[str, Any] = {"cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    return cast(Function, numba.njit(**options)(function))
