"""How kernels are compiled: serial, without the GIL, without fastmath, and cached on disk."""

from collections.abc import Callable
from typing import Any

from numba import njit

from distboost.types.checksum import source_checksum

# Numba's cache notices edits only in a kernel's own file. Kernels also inline code and freeze constants from the
# other files of these two packages, and the layers let them import from no other.
_SOURCES = source_checksum("kernels", "types")
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls."""
    function.__qualname__ += f"_{_SOURCES}"  # names the cache file
    try:
        return njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # no folder is writable
        return njit(function, nogil=True, **_OPTIONS)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, into its callers.

    It cannot allocate. In return it counts no references to its arrays, which would double the time of a short loop.
    """
    return njit(function, forceinline=True, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)
