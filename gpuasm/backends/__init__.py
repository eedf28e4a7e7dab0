"""Picks the backend. Neither CuPy nor Numba is imported until its backend is chosen."""

import ctypes
import os
import sys
import warnings
from contextlib import suppress
from functools import cache

from .faults import BackendError
from .interface import Array, Backend, Engine, Level, Rows, array_module, on_gpu, to_gpu, to_host

__all__ = ["Array", "Backend", "BackendError", "Level", "Rows", "array_module", "on_gpu", "select", "to_gpu", "to_host"]

NAMES = ("auto", "cuda", "cpu")
MIN_CAPABILITY = 75

# Stored entries from which to use the GPU: once CUDA runs, and counting its start.
# benchmarks/README.md has the measurements.
WARM_CROSSOVER = 20_000
COLD_CROSSOVER = 2_000_000

_cuda_pid: int | None = None  # the process in which we started CUDA


def device_of(name: str) -> str:
    """The backend that holds a graph for the one named. cuGraph has a solver but no backend of its own."""
    return "cuda" if name == "cugraph" else name


def check_usable(name: str) -> None:
    if name != "auto":
        select(name, 0)


def select(name: str, n_entries: int, data_on_gpu: bool = False) -> Engine:
    """The backend called `name`, or for "auto" the faster one for a graph with so many stored entries."""
    name = device_of(name)
    if name not in NAMES:
        raise ValueError(f"backend must be one of {', '.join(map(repr, NAMES))}, not {name!r}")
    if name == "auto":
        crossover = WARM_CROSSOVER if "cupy" in sys.modules else COLD_CROSSOVER
        if (data_on_gpu or n_entries >= crossover) and _gpu_is_usable():
            with suppress(MemoryError, RuntimeError):  # other programs have filled the card, or own it
                return select("cuda", n_entries)
        name = "cpu"
    if name == "cpu":
        from .cpu import CpuBackend

        return CpuBackend()
    if problem := cuda_problem():
        raise BackendError(f"the CUDA backend cannot run: {problem}")
    from .cuda import CudaBackend

    return CudaBackend()


def forked_after_cuda() -> bool:
    """CUDA does not survive a fork."""
    return _cuda_pid not in (None, os.getpid())


def cuda_problem() -> str | None:
    """Why the CUDA backend cannot run, or None if it can."""
    if forked_after_cuda():
        return "this process was forked after CUDA started; use the 'spawn' start method"
    return _driver_problem() or _cupy_problem()


def _gpu_is_usable() -> bool:
    if forked_after_cuda() or _driver_problem():
        return False
    if _cupy_problem():
        _warn_once()
        return False
    return True


@cache
def _warn_once() -> None:
    warnings.warn(f"using the CPU although there is an NVIDIA GPU: {_cupy_problem()}", RuntimeWarning, stacklevel=5)


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


@cache
def _driver_problem() -> str | None:
    """Ask the driver itself, so that a machine without a GPU never imports CuPy."""
    global _cuda_pid
    try:
        status = _driver().cuInit(0)
    except OSError:
        return "no NVIDIA driver was found"
    if status:
        return f"the NVIDIA driver offers no GPU to this process (CUDA error {status})"
    _cuda_pid = os.getpid()
    return None


@cache
def _cupy_problem() -> str | None:
    try:
        import cupy

        card = cupy.cuda.Device()
        capability, can_cooperate = int(card.compute_capability), card.attributes["CooperativeLaunch"]
        cupy.cuda.nvrtc.getVersion()
    except Exception as error:  # a broken install raises anything from ImportError to a CUDA error
        version = ctypes.c_int()
        _driver().cuDriverGetVersion(ctypes.byref(version))
        package = f"cupy-cuda{13 if version.value >= 13000 else 12}x[ctk]"
        cause = " ".join(str(error).split())
        return f"CuPy is missing or broken ({cause}). Install it with: pip install '{package}'"
    if capability < MIN_CAPABILITY:
        return f"the GPU has compute capability {capability / 10}, and {MIN_CAPABILITY / 10} is the least supported"
    if not can_cooperate:
        return "the GPU or its driver does not support cooperative launches, which every kernel needs"
    return None
