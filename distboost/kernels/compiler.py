"""How kernels are compiled: serial, without the GIL, without fastmath, and cached on disk."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# Numba's cache notices edits only in a kernel's own file, and kernels inline code from other files.
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls."""
    function.__qualname__ += f"_{_SOURCES:08x}"  # names the cache file
    try:
        return njit(function, nogil=True, cache=True, error_model="numpy", no_cfunc_wrapper=True)
    except RuntimeError:  # no folder is writable
        return njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, into its callers."""
    return njit(function, forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
