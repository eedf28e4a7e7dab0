"""Tells a GPU's failures from mistakes in a call, so that "auto" can go on without it."""

import traceback
import warnings
from contextlib import AbstractContextManager
from typing import Any

_GPU_CODE = ("cupy", "gpuasm.backends.cuda")


class BackendError(RuntimeError):
    """A backend that was asked for by name cannot run."""


class GpuError(BackendError):
    """The GPU did not compile or run a kernel."""

    def warn(self) -> None:
        warnings.warn(f"using the CPU, because {self}", RuntimeWarning, stacklevel=2)


def as_gpu_error(error: BaseException) -> GpuError | None:
    """By where it was raised: CuPy's errors share no base class, and some are a plain RuntimeError or OSError."""
    if isinstance(error, GpuError):
        return error
    if not isinstance(error, Exception) or isinstance(error, MemoryError | ValueError | TypeError):
        return None
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not any(module.startswith(_GPU_CODE) for module in [type(error).__module__, *modules]):
        return None
    return GpuError(f"the GPU failed ({type(error).__name__}: {' '.join(str(error).split())})")


class GpuAttempt(AbstractContextManager):
    """Lets the code after the block run if the GPU lacks memory, or under "auto" if it fails in any way.

    Unlike in an `except` clause, no traceback then holds on to the attempt's arrays.
    """

    def __init__(self, backend: str) -> None:
        self.backend = backend

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> bool:
        if error is None or (failure := as_gpu_error(error)) is None:
            return isinstance(error, MemoryError)
        if self.backend != "auto":
            failure.add_note('The backends "auto" and "cpu" give the same labels without it.')
            raise failure from error
        failure.warn()
        return True
