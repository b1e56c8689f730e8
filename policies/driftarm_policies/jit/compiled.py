"""Compilation of the few loops that run for every decision, where numpy's cost per call would dominate."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba.extending import intrinsic, register_jitable

from driftarm_policies.jit.fingerprint import jitted
from driftarm_policies.jit.locator import ROOT

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}


def compiled(function: Function) -> Function:
    """For a loop that Python calls. It is compiled on first use, and cached on disk if it can be."""
    jitted.add(function)
    return cast(Function, numba.njit(cache=bool(ROOT), **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """For a function that only compiled code calls. It needs no way in from Python, so it compiles sooner."""
    jitted.add(function)
    return register_jitable(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """For a subroutine that inner loops call. It may not make or return arrays, and so need not count
    references to those that it is given, which would cost more than its work.
    """
    jitted.add(function)
    # Despite its underscore, `_nrt` is the option that `register_jitable` documents for this.
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
    return register_jitable(**options, **_OPTIONS)(function)


def _prefetch(typing_context: Any, address: Any) -> Any:
    """LLVM's instruction, which numba has no name for. Its flags mean: to read, into every cache, as data."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        instruction = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(instruction, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])

    return numba.void(address), generate


start_loading: Any = intrinsic(_prefetch)  # from an address, in compiled code, without waiting for it
