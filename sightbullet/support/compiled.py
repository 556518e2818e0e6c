"""The decorators through which hot loops reach Numba.

All these functions are ordinary Python. Set NUMBA_DISABLE_JIT=1 to debug them.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable, typeof_impl

from sightbullet.support.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives inf, not an error. No kernel is called from C, so it needs no wrapper.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def scalar(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it. From Python it runs uncompiled.

    It may not make or return an array. That spares counting references at each call.
    """
    return register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """Like `scalar`, but called rather than inlined. A long helper compiles sooner this way."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Compile a loop at its first call with each set of argument types, and cache the result."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = KernelCache(f"{function.__module__}.{function.__qualname__}")
    return cast(Function, _Kernel(compiled))


class _Kernel:
    """Ctrl-C, while Numba is making a kernel's results, would arrive as a SystemError."""

    def __init__(self, compiled: Callable[..., Any]) -> None:
        self.compiled = compiled

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.compiled(*arguments)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


# So that one kernel can call another.
typeof_impl.register(_Kernel, lambda kernel, context: typeof_impl(kernel.compiled, context))
