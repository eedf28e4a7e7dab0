"""Compiles and caches the kernels."""

import gc
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from ...progress import announce_compiling
from .. import kernel_store
from ..faults import BackendError

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _Unfinished(JITCodeLibrary):
    """A helper's code, which is only ever linked into kernels.

    Numba would optimise each helper and make machine code of it too, in a fifth of the whole time to compile.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        announce_compiling("CPU")  # helpers are never cached, so one is compiled only when its kernel is
        super().__init__(typing, target, _Unfinished(target.codegen(), "helper"), *others)


INLINED = {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _HelperCompiler, **_OPTIONS}

# Unlike a jitted function, such a one is not compiled again for each literal that it is called with.
helper: Callable[[Any], Any] = register_jitable(**INLINED)

routine: Callable[[Any], Any] = numba.njit(no_cpython_wrapper=True, **_OPTIONS)  # a helper that is not inlined

kernels_in_use: list[Any] = []  # what `gpuasm.precompile` stores


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def _sources_digest() -> str:
    folder = Path(__file__).parent
    return digest(
        "".join(path.read_text("utf-8") for path in [*sorted(folder.glob("*.py")), folder / "../interface.py"])
    )


class _QuickCache(FunctionCache):
    """Numba's own first loads all that it would need to compile, which is a third of a short command's time.

    It also fails for good on a damaged file, such as the empty one that a power cut can leave.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling rubbish raises anything
            try:
                self.flush()  # saving reads the index first
            except OSError:
                self.disable()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk only means compiling again
            super().save_overload(signature, compiled)


@cache
def compiled(function: Any, variant: str) -> Any:
    """`function` as a kernel that releases the GIL, for the argument types that `variant` names.

    Numba's cache goes by name. Naming each variant apart, after all our sources, keeps it from going stale
    when a helper changes, and keeps processes that compile different variants from sharing a file.
    """
    if numba.config.DISABLE_JIT:
        raise BackendError("gpuasm's CPU kernels run only when compiled; unset NUMBA_DISABLE_JIT")
    copy = FunctionType(function.__code__, function.__globals__, function.__name__)
    copy.__qualname__ = f"{function.__name__}_{digest(_sources_digest() + variant)}"
    kernel = numba.njit(nogil=True, **_OPTIONS)(copy)
    with suppress(RuntimeError):  # nowhere to write: compile in each process
        kernel._cache = _QuickCache(copy)
    kernel_store.load(kernel)
    kernels_in_use.append(kernel)
    return kernel


def compile_for(kernel: Any, *arguments: Any) -> None:
    collects = gc.isenabled()
    gc.disable()  # Numba makes so many objects that looking for cycles among them is a tenth of its time
    try:
        kernel.compile(tuple(map(kernel.typeof_pyval, arguments)))
    finally:
        if collects:
            gc.enable()


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile again for each combination of flags that users' arrays come with."""
    view = np.require(array, requirements=["C", "A"]).view()
    view.flags.writeable = False
    return view
