"""Reaching a GPU through CuPy. This is the only `cuda` module that can be imported without the extra."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from distboost.types.errors import DistboostError


def require_gpu() -> str:
    """Name the first visible GPU, which is the one that this process trains on, or say why there is none."""
    try:
        import cupy
    except ImportError as error:
        missing = error.name == "cupy"
        cause = "CuPy: install distboost with its extra, as 'distboost[cuda]'" if missing else "a CuPy that loads"
        raise DistboostError(f"--device cuda needs {cause}" + ("" if missing else f" ({_gist(error)})")) from error
    try:
        return str(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    except RuntimeError as error:
        raise DistboostError(f"--device cuda found no NVIDIA GPU with a driver for CUDA 13 ({_gist(error)})") from error


def require_gpu_memory(needed: int) -> None:
    """Refuse a job that needs more bytes than the card has free."""
    import cupy

    with gpu_errors():
        free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
    if needed > free:
        raise DistboostError(
            f"--device cuda needs {needed / 1e6:,.0f} MB of GPU memory for this data, but {free / 1e6:,.0f} MB are free"
        )


@contextmanager
def gpu_errors() -> Iterator[None]:
    """Turn a failure of the card into one line: it may be too old, or lose its memory to another process."""
    import cupy

    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise DistboostError(f"--device cuda has too little GPU memory ({_gist(error)})") from error
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
        raise DistboostError(f"--device cuda: the GPU failed ({_gist(error)})") from error
    except (cupy.cuda.compiler.CompileException, cupy.cuda.nvrtc.NVRTCError) as error:
        raise DistboostError(
            f"--device cuda cannot compile for this GPU, which may be too old for CUDA 13 ({_gist(error)}); "
            "use --device cpu"
        ) from error


def _gist(error: Exception) -> str:
    """Shorten CuPy's message to one line, without the rules that it draws around it."""
    return " ".join(str(error).replace("=", "").split())[:200]


def rawkernel(device: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile a kernel, or a `device` function that kernels call. Literals in them are int32 and float32."""
    from cupyx import jit

    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # cupyx.jit calls itself experimental
        return jit.rawkernel(device=device)
