"""Stands in for CuPy and a card. It runs the real kernels and launch code, and refuses what CuPy refuses.

In a test, take the fixture `cuda` or the mark `gpu` for a card if there is one and else the stand-in, or the fixture
`host_shim` for the stand-in alone. `import cupy` inside the test then gives the right one. In a script:

    from tests.shim import counting, plugged_in  # the tests say `from shim import`

    with plugged_in(), counting() as counts:
        gpuasm.cluster(graph, backend="cuda")
    print(counts["launches"], counts["waits"], counts["bytes up"], counts["bytes down"])

`python -m tests.shim MODULE [ARGUMENT ...]` runs a module on it, and prints the counts.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

from gpuasm import backends
from gpuasm.backends.cuda import device

from . import functions, sparse, ufuncs  # noqa: F401 (they fill in NAMES)
from .card import CUDA, attributes_of
from .counts import counting
from .kernels import RawModule
from .memory import POOL
from .names import NAMES, NotModelled, lookup

__all__ = ["NotModelled", "attributes_of", "counting", "plugged_in"]

_MODULES: dict[str, ModuleType] = {}


def _module(name: str, **members: Any) -> ModuleType:
    module = _MODULES[name] = ModuleType(name)
    vars(module).update(members, __path__=[], __spec__=ModuleSpec(name, None))
    return module


NAMES.update(cuda=_module("cupy.cuda", **CUDA), RawModule=RawModule, get_default_memory_pool=lambda: POOL)
_module("cupy", **NAMES, __getattr__=lookup)
_matrices = {name: getattr(sparse, name) for name in ("spmatrix", "csr_matrix", "csc_matrix", "coo_matrix")}
_module("cupyx", scipy=_module("cupyx.scipy", sparse=_module("cupyx.scipy.sparse", **_matrices)))

# gpuasm remembers what it learns of a card. The stand-in has memories of its own, so a real card can be used beside it.
_PROBES = {name: cache(getattr(backends, name).__wrapped__) for name in ("_driver_problem", "_cupy_problem")}
_DRIVER = SimpleNamespace(cuInit=lambda flags: 0)
_device = cache(device.Device)


def _take_out_cupy() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in ("cupy", "cupyx")}


@contextmanager
def plugged_in() -> Iterator[device.Device]:
    """Inside, `cupy` and `cupyx` are the stand-in's, and gpuasm finds a GPU. Gives gpuasm's `Device` for it."""
    earlier = _take_out_cupy()
    sys.modules.update(_MODULES)
    try:
        with patch.multiple(backends, _driver=lambda: _DRIVER, **_PROBES), patch.object(device, "_device", _device):
            yield device.current_device()
    finally:
        _take_out_cupy()
        sys.modules.update(earlier)
