"""Libraries that only some inputs and options need."""

from __future__ import annotations

import importlib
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
        command = f"pip install {_PACKAGES.get(module, module)}"
        raise failure(f"{purpose} needs {module} ({error}). Install it with: {command}") from error
