"""What travels between processes: a value pickled once, whatever the number of recipients."""

from __future__ import annotations

import io
import pickle
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np
from distributed.protocol import to_serialize

from ..backends import on_gpu, to_host
from ..backends.faults import as_gpu_error
from . import WorkerError

OWN_FRAME = 2**18  # bytes. Dask receives so large a frame into its own aligned buffer, so an array needs no copy
_PLAIN_ERRORS = (ValueError, TypeError, OSError, WorkerError)  # their messages say it all


class Letter:
    def __init__(self, frames: Sequence[Any]) -> None:
        self.frames = frames

    @classmethod
    def of(cls, value: Any) -> Letter:
        stream, large = io.BytesIO(), []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes >= OWN_FRAME:
                large.append(np.frombuffer(buffer.raw(), np.uint8))
            return buffer.raw().nbytes < OWN_FRAME

        _Pickler(stream, protocol=5, buffer_callback=is_small).dump(value)
        head = stream.getvalue()
        return cls([head if len(head) < OWN_FRAME else np.frombuffer(head, np.uint8), *large])

    def read(self) -> Any:
        return pickle.loads(self.frames[0], buffers=self.frames[1:])

    @property
    def n_bytes(self) -> int:
        return sum(map(len, self.frames))

    def for_wire(self) -> list[Any]:
        return [frame if isinstance(frame, bytes) else to_serialize(frame) for frame in self.frames]

    @classmethod
    def answering(cls, work: Callable[[], Any]) -> Letter:
        """The outcome of `work`, or its error. Raised, that would fill the worker's log and keep its arrays alive."""
        try:
            return cls.of((work(), None))
        except MemoryError as error:  # CuPy's own kind could not be unpickled on a client without CuPy
            return cls.of((None, MemoryError(str(error) or "a Dask worker ran out of memory")))
        except Exception as error:
            if failure := as_gpu_error(error):  # nor could CuPy's other errors
                return cls.of((None, failure))
            if not isinstance(error, _PLAIN_ERRORS):
                error.add_note(f"On a Dask worker:\n{traceback.format_exc()}")
            return cls.of((None, error))

    def answer(self) -> Any:
        outcome, error = self.read()
        if error is not None:
            raise error
        return outcome


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        """The reader may have no GPU."""
        return (
            (np.asarray, (to_host(item),))
            if on_gpu(item) and not isinstance(item, type)
            else super().reducer_override(item)
        )
