"""The stand-in's memory: pools that count the bytes of the arrays that are alive, and refuse more than their limit."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

MEMORY = 8 * 10**9
GRAIN = 512  # CuPy rounds each allocation up to this

_of_thread = threading.local()
_hooks: list[Any] = []


class OutOfMemoryError(MemoryError):
    pass


class MemoryHook:
    def __enter__(self) -> None:
        _hooks.append(self)

    def __exit__(self, *error: object) -> None:
        _hooks.remove(self)


class MemoryPool:
    """`peak` is the most that was in use, which CuPy does not tell."""

    def __init__(self) -> None:
        self._used = self._limit = self.peak = 0

    def malloc(self, buffer: np.ndarray) -> None:
        """Charges for `buffer` until it is freed."""
        size = buffer.nbytes + -buffer.nbytes % GRAIN
        if self._used + size > (self._limit or MEMORY):
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        self._count(size)
        weakref.finalize(buffer.base if isinstance(buffer.base, np.ndarray) else buffer, self._count, -size)
        for hook in _hooks:
            hook.malloc_postprocess(size=buffer.nbytes, mem_size=size)

    def _count(self, size: int) -> None:
        self._used += size
        self.peak = max(self.peak, self._used)

    def used_bytes(self) -> int:
        return self._used

    total_bytes = used_bytes

    def free_bytes(self) -> int:
        return 0

    def free_all_blocks(self) -> None:
        pass

    def get_limit(self) -> int:
        return self._limit

    def set_limit(self, size: int) -> None:
        self._limit = size


POOL = MemoryPool()


def get_allocator() -> Any:
    return getattr(_of_thread, "allocator", POOL.malloc)


@contextmanager
def using_allocator(allocator: Any) -> Iterator[None]:
    earlier, _of_thread.allocator = get_allocator(), allocator
    try:
        yield
    finally:
        _of_thread.allocator = earlier


class PinnedMemoryPointer(bytearray):
    @property
    def ptr(self) -> int:
        return np.frombuffer(self, np.uint8).ctypes.data
