"""What travels between processes. Dask pickles it, and the reader may have no GPU."""

import io
import pickle
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import cloudpickle
import numpy as np

from ..backends import BackendError, on_gpu, to_host
from ..backends.faults import as_gpu_error


class Message:
    """A call that lacks its first argument. In a tuple, Dask would search the arguments for tasks."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function, self.arguments = function, arguments

    def __call__(self, subject: Any) -> Any:
        return self.function(subject, *self.arguments)


class Reply(NamedTuple):
    """A value or an error. Raised, an error would fill the worker's log, and could pass for one of Dask's."""

    value: Any = None
    error: bytes | None = None

    @classmethod
    def of(cls, error: Exception) -> Self:
        if isinstance(error, MemoryError):  # CuPy's own kind could not be unpickled on a client without CuPy
            error = MemoryError(str(error) or "a Dask worker ran out of memory")
        error = as_gpu_error(error) or error  # nor could CuPy's other errors
        if not isinstance(error, ValueError | TypeError | OSError | MemoryError | BackendError):  # those say it all
            error.add_note(f"On a Dask worker:\n{traceback.format_exc()}")
        return cls(error=dumps(error))

    def result(self) -> Any:
        if self.error is not None:
            raise pickle.loads(self.error)
        return self.value


class _HostPickler(cloudpickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        if on_gpu(item) and not isinstance(item, type):
            return np.asarray, (to_host(item),)
        return super().reducer_override(item)


def dumps(value: Any) -> bytes:
    """A pickle in which GPU arrays have become NumPy's."""
    _HostPickler(stream := io.BytesIO(), protocol=5).dump(value)
    return stream.getvalue()
