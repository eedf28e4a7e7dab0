"""All that the CUDA backend asks of CuPy and the driver. The tests put a host shim in its place."""

from __future__ import annotations

import ctypes
import threading
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

from ...progress import announce_compiling
from .layout import MAILBOX_WORDS
from .source import BLOCK, OPTIONS, Variant

SLOW_LOAD_SECONDS = 0.5  # CuPy does not say whether it found a kernel in its cache, but the clock does


class Device:
    """One GPU."""

    address = attrgetter("data.ptr")

    def __init__(self, number: int) -> None:
        import cupy

        self.xp: Any = cupy
        self.number = number
        self.n_multiprocessors = cupy.cuda.Device(number).attributes["MultiProcessorCount"]
        self._kernels: dict[tuple[Variant, str], tuple[Any, int, int]] = {}
        self._of_thread = threading.local()

    def mailbox(self) -> tuple[np.ndarray, int]:
        """This thread's words of host memory that kernels can write to, and their address. That spares a copy."""
        if not hasattr(self._of_thread, "mailbox"):
            memory = self.xp.cuda.alloc_pinned_memory(8 * MAILBOX_WORDS)
            self._of_thread.mailbox = np.frombuffer(memory, np.int64, MAILBOX_WORDS), memory.ptr
        return self._of_thread.mailbox

    def wait(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()

    def free_bytes(self) -> int:
        pool = self.xp.get_default_memory_pool()
        free = self.xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

    def _load(self, variant: Variant, name: str) -> tuple[Any, int, int]:
        notice = threading.Timer(SLOW_LOAD_SECONDS, announce_compiling, ["GPU"])
        notice.start()
        try:
            kernel = self.xp.RawModule(code=variant.source(), options=OPTIONS).get_function(name)
        finally:
            notice.cancel()
        kernel.max_dynamic_shared_size_bytes = variant.shared_bytes
        handle = kernel.kernel.ptr
        resident = self.xp.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(handle, BLOCK, variant.shared_bytes)
        self._kernels[variant, name] = kernel, handle, resident * self.n_multiprocessors
        return self._kernels[variant, name]

    def launch(self, variant: Variant, name: str, n_blocks: int, arguments: bytes) -> None:
        """Start a kernel on the current stream, with no more blocks than can run at once."""
        _, handle, most_blocks = self._kernels.get((variant, name)) or self._load(variant, name)
        parameters = ctypes.c_char_p(arguments)
        cuda = self.xp.cuda
        cuda.driver.launchCooperativeKernel(
            handle, min(n_blocks, most_blocks), 1, 1, BLOCK, 1, 1, variant.shared_bytes,
            cuda.get_current_stream().ptr, ctypes.addressof(parameters),
        )  # fmt: skip


_device = cache(Device)


def current_device() -> Device:
    import cupy

    return _device(cupy.cuda.runtime.getDevice())
