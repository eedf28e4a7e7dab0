"""All that the CUDA backend asks of CuPy and the driver."""

import ctypes
import threading
from contextlib import suppress
from functools import cache
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...progress import announce_compiling
from .layout import Kernel
from .source import BLOCK, OPTIONS

SLOW_LOAD_SECONDS = 0.5  # CuPy does not say whether it found a kernel in its cache, but the clock does
PIECES_OF_A_CARD = 256
MAILBOX_CLUSTERS = 4096
MAILBOX_WORDS = 1 + 3 * MAILBOX_CLUSTERS


class Device:
    """One GPU."""

    address = attrgetter("data.ptr")

    def __init__(self, number: int) -> None:
        import cupy

        self.xp: Any = cupy
        self.number = number
        self.attributes = cupy.cuda.Device(number).attributes
        self.has_timeout = bool(self.attributes["KernelExecTimeout"])
        self._kernels: dict[Kernel, tuple[Any, int, int, int]] = {}
        self._of_thread = threading.local()

    def mailbox(self) -> tuple[np.ndarray, Any]:
        """This thread's words of host memory, and the same for a kernel to write to. That spares a copy."""
        if not hasattr(self._of_thread, "mailbox"):
            memory = self.xp.cuda.alloc_pinned_memory(8 * MAILBOX_WORDS)
            like_an_array = SimpleNamespace(data=memory, size=MAILBOX_WORDS)
            self._of_thread.mailbox = np.frombuffer(memory, np.int64, MAILBOX_WORDS), like_an_array
        return self._of_thread.mailbox

    def wait(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()

    def _cupy_pool(self) -> Any:
        """The pool that CuPy allocates from, if that is one of its own."""
        pool = getattr(self.xp.cuda.get_allocator(), "__self__", None)
        return pool if isinstance(pool, self.xp.cuda.MemoryPool) else None

    def free_bytes(self) -> int:
        free = self.xp.cuda.runtime.memGetInfo()[0]
        if (pool := self._cupy_pool()) is None:
            return free
        free += pool.free_bytes()
        return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

    def idle_bytes(self, wanted: float) -> int:
        """What another library's pool holds unused, counted up to `wanted`. The driver reports that as taken.

        RMM cannot be asked. So this borrows pieces from the pool until it refuses, or turns to the driver for more.
        """
        if self._cupy_pool() is not None:
            return 0
        free, total = self.xp.cuda.runtime.memGetInfo()
        piece, borrowed = total // PIECES_OF_A_CARD, list[Any]()
        with suppress(MemoryError):
            while len(borrowed) * piece < min(wanted, total - free - piece):
                memory = self.xp.cuda.alloc(piece)
                if self.xp.cuda.runtime.memGetInfo()[0] < free - piece // 2:
                    break
                borrowed.append(memory)
        return len(borrowed) * piece

    def _load(self, kernel: Kernel) -> tuple[Any, int, int, int]:
        fitted, notice = kernel.fitted(self.attributes), threading.Timer(SLOW_LOAD_SECONDS, announce_compiling, ["GPU"])
        notice.start()
        try:
            function = self.xp.RawModule(code=fitted.source, options=OPTIONS).get_function(kernel.name)
        finally:
            notice.cancel()
        function.max_dynamic_shared_size_bytes = fitted.shared_bytes
        handle = function.kernel.ptr
        resident = self.xp.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(handle, BLOCK, fitted.shared_bytes)
        most_blocks = resident * self.attributes["MultiProcessorCount"]
        return self._kernels.setdefault(kernel, (function, handle, most_blocks, fitted.shared_bytes))

    def launch(self, kernel: Kernel, n_blocks: int, arguments: bytes) -> None:
        """Start a kernel on the current stream, with no more blocks than can run at once."""
        _, handle, most_blocks, shared_bytes = self._kernels.get(kernel) or self._load(kernel)
        parameters = ctypes.c_char_p(arguments)
        cuda = self.xp.cuda
        cuda.driver.launchCooperativeKernel(
            handle, min(n_blocks, most_blocks), 1, 1, BLOCK, 1, 1, shared_bytes,
            cuda.get_current_stream().ptr, ctypes.addressof(parameters),
        )  # fmt: skip


_device = cache(Device)


def current_device() -> Device:
    import cupy

    return _device(cupy.cuda.runtime.getDevice())
