"""Raw kernels: g++ compiles their real source against `cuda_on_host.h`, and they run on one CPU thread."""

import ctypes
import hashlib
import os
import re
import subprocess
import threading
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from .counts import COUNTS

HEADER = Path(__file__).with_name("cuda_on_host.h")
BUILD = Path(__file__).with_name("__pycache__")
COMPILE = """g++ -std=c++17 -O1 -ffp-contract=off -fno-strict-aliasing -fcf-protection=none -fno-gnu-unique
    -fno-semantic-interposition -fno-ipa-reference -w -shared -fPIC"""

_functions: list["Function"] = []
_one_launch_at_a_time = threading.Lock()


@cache
def _build(code: str) -> ctypes.CDLL:
    launchers = [f"LAUNCHER({name})" for name in re.findall(r"^KERNEL\((\w+),", code, flags=re.MULTILINE)]
    source = "\n".join([HEADER.read_text(), code, *launchers])
    library = BUILD / f"{hashlib.sha256((COMPILE + source).encode()).hexdigest()[:16]}.so"
    if not library.exists():
        BUILD.mkdir(exist_ok=True)
        partial = library.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
        subprocess.run([*COMPILE.split(), "-o", partial, "-xc++", "-"], input=source, text=True, check=True)
        partial.rename(library)
    return ctypes.CDLL(str(library))


class Function:
    def __init__(self, code: str, name: str) -> None:
        self.name, self.run = name, getattr(_build(code), f"launch_{name}")
        self.max_dynamic_shared_size_bytes = 48 << 10
        self.kernel = SimpleNamespace(ptr=len(_functions))
        _functions.append(self)


class RawModule:
    def __init__(self, *, code: str, options: tuple[str, ...] = ()) -> None:
        self.code = code

    def get_function(self, name: str) -> Function:
        return Function(self.code, name)


def run(handle: int, n_blocks: int, n_threads: int, shared_bytes: int, parameters: int) -> None:
    function = _functions[handle]
    assert shared_bytes <= function.max_dynamic_shared_size_bytes, "more shared memory than the kernel was granted"
    COUNTS.update(["launches", f"launches of {function.name}"])
    with _one_launch_at_a_time:
        n_stuck = function.run(ctypes.c_void_p.from_address(parameters), n_blocks, n_threads, shared_bytes)
    assert not n_stuck, f"{n_stuck} threads of {function.name} wait for ever"
