"""Stands in for the GPU: g++ compiles the real kernel source, and the real launch code runs it on NumPy arrays."""

import ctypes
import hashlib
import os
import re
import subprocess
import threading
from functools import cache
from pathlib import Path

import numpy as np

from gpuasm.backends.cuda.device import MAILBOX_WORDS
from gpuasm.backends.cuda.source import BLOCK

HEADER = Path(__file__).with_name("cuda_on_host.h")
BUILD = Path(__file__).with_name("__pycache__")
COMPILE = "g++ -std=c++17 -O1 -ffp-contract=off -fno-strict-aliasing -U_FORTIFY_SOURCE -fno-gnu-unique -w -shared -fPIC"
MOST_BLOCKS = 3


def attributes_of(architecture):
    """What a multiprocessor holds, as the driver reports it."""
    shared_kb = {75: 64, 80: 164, 86: 100, 87: 164, 89: 100, 90: 228, 100: 228, 110: 228, 120: 100}[architecture]
    return {
        "MaxSharedMemoryPerMultiprocessor": shared_kb << 10,
        "ReservedSharedMemoryPerBlock": 0 if architecture == 75 else 1024,
        "MaxThreadsPerMultiProcessor": {75: 1024, 80: 2048, 90: 2048, 100: 2048}.get(architecture, 1536),
        "MaxRegistersPerMultiprocessor": 65536,
    }


class PoisonedNumPy:
    """NumPy, except that fresh memory is rubbish, as it is on a device."""

    def __getattr__(self, name):
        return getattr(np, name)

    def empty(self, shape, dtype=float):
        array = np.empty(shape, dtype)
        array.reshape(-1).view(np.uint8)[:] = 0x5B
        return array

    def empty_like(self, array):
        return self.empty(array.shape, array.dtype)


@cache
def build(kernel):
    source = HEADER.read_text() + kernel.source
    for name in re.findall(r"^KERNEL\((\w+),", source, flags=re.MULTILINE):
        source += f"""
            extern "C" int launch_{name}(const char* packed, int n_bytes, int n_blocks) {{
                return shim::launch({name}, packed, n_bytes, n_blocks, {BLOCK}, {kernel.shared_bytes});
            }}"""
    library = BUILD / f"{kernel.file}-{hashlib.sha256((COMPILE + source).encode()).hexdigest()[:16]}.so"
    if not library.exists():
        BUILD.mkdir(exist_ok=True)
        partial = library.with_suffix(f".{os.getpid()}")
        subprocess.run([*COMPILE.split(), "-o", partial, "-xc++", "-"], input=source, text=True, check=True)
        partial.rename(library)
    return ctypes.CDLL(library)


class HostDevice:
    number = 0
    attributes = attributes_of(90)
    has_timeout = False
    xp = PoisonedNumPy()
    _one_launch_at_a_time = threading.Lock()

    def address(self, array):
        assert array.flags.c_contiguous
        return array.ctypes.data

    def mailbox(self):
        letters = self.xp.empty(MAILBOX_WORDS, np.int64)
        return letters, letters

    def wait(self):
        pass

    def free_bytes(self):
        return 1 << 40

    def idle_bytes(self, wanted):
        return 0

    def launch(self, kernel, n_blocks, arguments):
        kernel, name = kernel.fitted(self.attributes), kernel.name
        with self._one_launch_at_a_time:
            status = getattr(build(kernel), f"launch_{name}")(arguments, len(arguments), min(n_blocks, MOST_BLOCKS))
        assert status >= 0, f"the launcher's fields do not match the struct of {name}"
        assert status == 0, f"{status} threads of {name} wait for ever"
