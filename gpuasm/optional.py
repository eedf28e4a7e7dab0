"""Libraries that only some inputs and options need, or that are slow to import."""

import importlib
from types import ModuleType
from typing import Any

_EXTRAS = {"distributed": "dask", "sklearn": "sklearn", "matplotlib": "plot"}  # these need more than the one module
_PACKAGES = {module: f"'gpuasm[{extra}]'" for module, extra in _EXTRAS.items()}
_PACKAGES["pylibcugraph"] = "'gpuasm[cugraph]' (or pylibcugraph-cu12 for CUDA 12)"
_PACKAGES["cupy"] = "'cupy-cuda13x[ctk]' (or cupy-cuda12x for CUDA 12)"


def require(module: str, purpose: str, failure: type[Exception] = ImportError) -> Any:
    """Import `module`, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        command = f"pip install {_PACKAGES.get(module.partition('.')[0], module)}"
        raise failure(f"{purpose} needs {module} ({error}). Install it with: {command}") from error


class _Deferred(ModuleType):
    """A module that is imported when it is first used."""

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(require(self.__name__, "this call"), name))
        return found


# Importing any of these takes longer than clustering a small graph.
pa, pc, pq, arrow_csv = map(_Deferred, ("pyarrow", "pyarrow.compute", "pyarrow.parquet", "pyarrow.csv"))
pd, sparse, csgraph = map(_Deferred, ("pandas", "scipy.sparse", "scipy.sparse.csgraph"))
pyplot, shapes, colors = map(_Deferred, ("matplotlib.pyplot", "matplotlib.collections", "matplotlib.colors"))
