"""CPU kernels compiled ahead of time, for any user and any machine that can run them.

Numba's own cache cannot serve an image: it reads only from folders that it can write to, and only on the CPU model
that filled it. This module lies outside `cpu/` because a target has to be chosen before Numba is imported.
"""

import os
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

FOLDER_VARIABLE = "GPUASM_PRECOMPILED"

_X86_64_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}

# LLVM's names for portable CPUs, fastest first, with the features that each needs.
TARGETS: dict[str, set[str]] = {
    "x86-64-v3": _X86_64_V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"},
    "generic": set(),
}


def runnable_targets(features: str) -> list[str]:
    """The targets that a CPU can run, fastest first. `features` is in LLVM's form: "+avx2,-avx512f"."""
    present = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    return [target for target, needed in TARGETS.items() if needed <= present]


def save(kernel: Any, folder: Path) -> None:
    """Store what this process has compiled of a kernel. Numba must be aiming at one of `TARGETS`."""
    from numba.core.serialize import dumps

    _, target, extra_features = kernel.targetctx.codegen().magic_tuple()
    if target not in TARGETS or extra_features:
        raise RuntimeError(f"kernels compiled for {target} are not portable; choose a target before importing Numba")
    path = _path(kernel, folder, target)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(dumps([result._reduce() for result in kernel.overloads.values()]))


def load(kernel: Any) -> None:
    """Give a kernel its stored machine code, if there is any for this CPU. Otherwise it compiles as usual."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return
    from numba.core.compiler import CompileResult
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.runtime import rtsys

    context = kernel.targetctx
    _, _, features = context.codegen().magic_tuple()
    for target in runnable_targets(features):
        path = _path(kernel, Path(folder), target)
        try:
            stored = pickle.loads(path.read_bytes())
        except FileNotFoundError:
            continue
        except Exception as error:  # unpickling rubbish raises anything
            warnings.warn(f"ignoring the precompiled kernel {path}: {error}", RuntimeWarning, stacklevel=1)
            continue
        with global_compiler_lock:
            rtsys.initialize(context)  # defines the runtime's symbols, which the code links against
            for parts in stored:
                kernel.add_overload(CompileResult._rebuild(context, *parts))
        return


def _path(kernel: Any, folder: Path, target: str) -> Path:
    """Names all that the code depends on, so that a stale file is never found. The kernel's name covers our sources."""
    import numba

    platform, _, _ = kernel.targetctx.codegen().magic_tuple()
    toolchain = f"{platform}-{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}-numba-{numba.__version__}"
    return folder / toolchain / target / f"{kernel.py_func.__module__}.{kernel.py_func.__qualname__}.pickle"
