"""While the moves compile, a second process compiles the other phases. A thread would wait for Numba's lock."""

from __future__ import annotations

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba.core import event

from ..cores import available_cores
from ..interface import Partition, Rows
from . import contraction, moves
from .jit import compiled, is_cached

PATIENCE = 5  # seconds. Whatever the other process has not finished by then, this one compiles itself
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as it; it.compile_other_phases(sys.argv[1])"


def compile_other_phases(dtype: str) -> None:
    from . import CpuBackend

    backend, rows = CpuBackend(1), Rows(np.arange(3), np.array([1, 0], np.int32), np.ones(2, np.float32))
    level, labels = backend.first_level(rows, 1.0, dtype, uniform=True), np.zeros(2, np.int32)
    partition = Partition(labels, np.zeros((2, 1), dtype))
    backend.project(backend.contract(level, labels, partition), partition)
    backend.totals(level, labels, within=True, size=True)
    backend.components(level, labels)
    backend.cluster_totals(rows, level, labels)


class _Listener(event.Listener):
    """Numba tells it only of what was not in the cache, and of one kernel at a time."""

    process: subprocess.Popen[bytes] | None = None
    is_enabled = not getattr(sys, "frozen", False) and Path(sys.executable or "").name.lower().startswith("python")

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__code__ is not moves.move_nodes.__code__ or not self.is_enabled:
            return
        level = started.data["args"][2]
        dtype = np.dtype(str(level[level.fields.index("volumes")].dtype)).char
        kernel = compiled(contraction.contract, dtype)
        if available_cores() > 1 and is_cached(kernel) and not kernel.overloads:
            nowhere: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            with suppress(OSError):
                self.process = subprocess.Popen([sys.executable, "-c", _PROGRAM, dtype, *map(str, sys.path)], **nowhere)

    def on_end(self, ended: Any) -> None:
        if self.process and ended.data["dispatcher"].py_func.__code__ is moves.move_nodes.__code__:
            process, self.process = self.process, None
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(PATIENCE)
            finally:
                process.kill()
                process.wait()


listener = _Listener()
event.register("numba:compile", listener)
