"""The decorators that compile hot loops with Numba.

A kernel is a compiled function that Python calls. Kernels in turn call helpers, which are marked
`scalar` or `subroutine`. All are ordinary Python: set NUMBA_DISABLE_JIT=1 to debug them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable, typeof_impl

from sightbullet.support.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model makes division by zero give inf instead of raising. No kernel is called
# from C, so leaving out Numba's C wrapper saves compile time.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def scalar(function: Function) -> Function:
    """Mark a helper that is inlined into kernels, and that runs uncompiled when Python calls it.

    The helper may not allocate or return an array, because its reference counting is turned off
    to make calls cheap.
    """
    return register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """Mark a helper that kernels call without inlining, since long code is slow to inline.

    As with `scalar`, the helper may not allocate or return an array.
    """
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Make Numba compile a function on first use, and cache the machine code on disk."""
    return _compile_lazily(function, releases_gil=False)


def threaded_kernel(function: Function) -> Function:
    """Make a `kernel` that releases the GIL, so that threads can run it at the same time.

    This is only for kernels that run for long. Getting the GIL back from a busy Python thread takes
    up to 5 ms, which would dwarf a short kernel.
    """
    return _compile_lazily(function, releases_gil=True)


def _compile_lazily(function: Function, releases_gil: bool) -> Function:
    compiled = numba.njit(nogil=releases_gil, **_OPTIONS)(function)
    compiled._cache = KernelCache(f"{function.__module__}.{function.__qualname__}")
    return cast(Function, _InterruptibleKernel(compiled))


@contextmanager
def compile_timer() -> Iterator[list[float]]:
    """Give a list that, after the block, holds the seconds spent compiling or loading kernels."""
    durations: list[float] = []
    with event.install_timer("numba:compiler_lock", durations.append):
        yield durations


class _InterruptibleKernel:
    """A wrapper round a compiled function that makes Ctrl-C raise `KeyboardInterrupt` as usual.

    Without it, a Ctrl-C while Numba converts the results to Python objects raises `SystemError`.
    """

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


# Give the wrapper the Numba type of the function inside, so that one kernel can call another.
typeof_impl.register(
    _InterruptibleKernel, lambda kernel, context: typeof_impl(kernel.compiled, context)
)
