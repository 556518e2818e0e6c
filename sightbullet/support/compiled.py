"""The decorators through which hot loops reach Numba.

All these functions are ordinary Python. Set NUMBA_DISABLE_JIT=1 to debug them.
"""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable, typeof_impl

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives inf, not an error. No kernel is called from C, so it needs no wrapper.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_source_times: dict[str, int] = {}


def _note_source(function: Callable[..., Any]) -> None:
    path = function.__code__.co_filename
    _source_times[path] = os.stat(path).st_mtime_ns


def scalar(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it. From Python it runs uncompiled.

    It may not make or return an array. That spares counting references at each call.
    """
    _note_source(function)
    return register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """Like `scalar`, but called rather than inlined. A long helper compiles sooner this way."""
    _note_source(function)
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """A loop that is compiled at its first call, and cached on disk if a folder is writable."""
    _note_source(function)
    # Numba's cache watches only the kernel's own file. Adding the times of the helpers' files to
    # the cache's name makes an edit to any of them recompile the kernel.
    function.__qualname__ += f"_{zlib.crc32(repr([*_source_times.values()]).encode()):08x}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        compiled = numba.njit(**_OPTIONS)(function)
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


@contextmanager
def watching_compiler(
    on_start: Callable[[], object], on_exit: Callable[[float], object]
) -> Iterator[None]:
    """Neither is called if all is loaded from the cache. `on_exit` gets the seconds in all."""

    pending = [on_start]

    class Listener(event.Listener):
        def on_start(self, event: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, event: Any) -> None:
            pass

    with (
        event.install_listener("numba:compile", Listener()),
        event.install_timer("numba:compile", on_exit),
    ):
        yield
