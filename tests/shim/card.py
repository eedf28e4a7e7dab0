"""`cupy.cuda`: the driver, runtime and streams of a small H100. Work is done at once, so no stream runs ahead."""

import itertools
import threading
from types import SimpleNamespace
from typing import Any

from . import kernels, memory
from .counts import COUNTS


def attributes_of(architecture: int) -> dict[str, int]:
    """What a multiprocessor holds, as the driver reports it."""
    shared_kb = {75: 64, 80: 164, 86: 100, 87: 164, 89: 100, 90: 228, 100: 228, 110: 228, 120: 100}[architecture]
    return {
        "MaxSharedMemoryPerMultiprocessor": shared_kb << 10,
        "ReservedSharedMemoryPerBlock": 0 if architecture == 75 else 1024,
        "MaxThreadsPerMultiProcessor": {75: 1024, 80: 2048, 90: 2048, 100: 2048}.get(architecture, 1536),
        "MaxRegistersPerMultiprocessor": 65536,
    }


ATTRIBUTES = attributes_of(90) | {
    "CooperativeLaunch": 1,
    "KernelExecTimeout": 0,
    "MultiProcessorCount": 3,  # with one block each: more would only be slower
    "MaxSharedMemoryPerBlockOptin": 227 << 10,
}

_stream_numbers = itertools.count()
_of_thread = threading.local()


class Stream:
    def __init__(self, null: bool = False, non_blocking: bool = False) -> None:
        self.ptr = next(_stream_numbers)

    def __enter__(self) -> "Stream":
        self._earlier, _of_thread.stream = get_current_stream(), self
        return self

    def __exit__(self, *error: object) -> None:
        _of_thread.stream = self._earlier

    def synchronize(self) -> None:
        COUNTS["waits"] += 1


Stream.null = Stream()


def get_current_stream() -> Stream:
    return getattr(_of_thread, "stream", Stream.null)


class Device:
    id, compute_capability, attributes = 0, "90", ATTRIBUTES

    def __init__(self, device: int | None = None) -> None:
        pass

    def __enter__(self) -> "Device":
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def synchronize(self) -> None:
        COUNTS["waits"] += 1


class CUDADriverError(RuntimeError):
    __module__ = "cupy_backends.cuda.api.driver"


class CompileException(Exception):
    __module__ = "cupy.cuda.compiler"


def launch(handle: int, *numbers: int) -> None:
    n_blocks, _, _, n_threads, _, _, shared_bytes, _, parameters = numbers
    assert 0 < n_blocks <= ATTRIBUTES["MultiProcessorCount"], "the blocks of a cooperative launch must all be resident"
    assert shared_bytes <= ATTRIBUTES["MaxSharedMemoryPerBlockOptin"], "more shared memory than the card has"
    kernels.run(handle, n_blocks, n_threads, shared_bytes, parameters)


CUDA: dict[str, Any] = {
    "Device": Device,
    "Stream": Stream,
    "get_current_stream": get_current_stream,
    "MemoryHook": memory.MemoryHook,
    "MemoryPool": memory.MemoryPool,
    "get_allocator": memory.get_allocator,
    "using_allocator": memory.using_allocator,
    "alloc_pinned_memory": memory.PinnedMemoryPointer,
    "compiler": SimpleNamespace(CompileException=CompileException),
    "nvrtc": SimpleNamespace(getVersion=lambda: (13, 0)),
    "driver": SimpleNamespace(
        CUDADriverError=CUDADriverError,
        launchCooperativeKernel=launch,
        occupancyMaxActiveBlocksPerMultiprocessor=lambda *_: 1,
    ),
    "runtime": SimpleNamespace(
        getDevice=lambda: 0,
        getDeviceCount=lambda: 1,
        driverGetVersion=lambda: 13000,
        memGetInfo=lambda: (memory.MEMORY - memory.POOL.used_bytes(), memory.MEMORY),
        getDeviceProperties=lambda number: {"name": b"NVIDIA stand-in", "major": 9, "minor": 0},
    ),
}
