"""How kernels are compiled: serial, without the GIL, without fastmath, and cached on disk."""

import pickle
import signal
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps

from distboost.types.checksum import source_checksum

# Numba's cache notices edits only in a kernel's own file. Kernels also inline code and freeze constants from the
# other files of these two packages, and the layers let them import from no other.
_SOURCES = source_checksum("kernels", "types")
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls."""
    function.__qualname__ += f"_{_SOURCES}"  # names the cache file
    dispatcher = njit(function, nogil=True, **_OPTIONS)
    if dispatcher is not function:  # as it is under NUMBA_DISABLE_JIT
        dispatcher.compile = _signals_held()(dispatcher.compile)
        with suppress(RuntimeError):  # no folder is writable
            dispatcher._cache = _OptionalCache(function)  # `cache=True` sets this to a plain FunctionCache
    return dispatcher


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, into its callers.

    It cannot allocate. In return it counts no references to its arrays, which would double the time of a short loop.
    """
    return njit(function, forceinline=True, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Do what `inline` does, but leave a long loop in a function of its own, where it has the registers to itself."""
    return njit(function, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)


@contextmanager
def _signals_held() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM. An exception in one of LLVM's callbacks is lost, and leaves it without its code."""
    held: list[int] = []
    try:
        with ExitStack() as undo:
            for number in signal.SIGINT, signal.SIGTERM:
                if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(number)):
                    undo.callback(signal.signal, number, signal.signal(number, lambda got, _: held.append(got)))
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


class _CheckedCode(CompileResultCacheImpl):
    """Stores compiled code with a checksum, as Numba would run it with a bit flipped."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        code = dumps(super().reduce(result))
        return zlib.crc32(code), code

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, code = stored
        return super().rebuild(context, pickle.loads(code)) if zlib.crc32(code) == checksum else None


class _OptionalCache(FunctionCache):
    """A cache whose failures cost only time: what cannot be loaded is compiled, and what cannot be saved is not."""

    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # a damaged pickle may raise anything
            result = super().load_overload(signature, context)
            # The index is written before the code, so after a full disk it may name the code for other types.
            return result if result and result.signature.args == tuple(signature) else None
        with suppress(OSError):
            self.flush()  # empties the index, without which nothing could be saved again
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be emptied
            super().save_overload(signature, result)
