"""Graph clustering on NVIDIA GPUs and CPUs, with the same answer on both."""

import importlib
from types import ModuleType

from .api import cluster, label_propagation, quality
from .clustering import Clustering
from .custom import objective
from .dask import WorkerError
from .graph import Graph
from .io import read
from .io.writing import write_labels
from .objectives import (
    CPM,
    AdaptiveScaleModularity,
    ConnectedComponents,
    FixedScaleModularity,
    Modularity,
    NormalizedCut,
    Objective,
    UnnormalizedCut,
)
from .steering.constraints import ConstraintError
from .sweeps import Sweep, sweep
from .voting import Consensus, consensus

__version__ = "0.2.0"

__all__ = [
    "CPM",
    "AdaptiveScaleModularity",
    "Clustering",
    "ConnectedComponents",
    "Consensus",
    "ConstraintError",
    "FixedScaleModularity",
    "Graph",
    "Modularity",
    "NormalizedCut",
    "Objective",
    "Sweep",
    "UnnormalizedCut",
    "WorkerError",
    "axioms",
    "cluster",
    "consensus",
    "label_propagation",
    "objective",
    "quality",
    "read",
    "sweep",
    "write_labels",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("axioms", "scanpy", "sklearn"):  # loaded on first use, to keep `import gpuasm` light
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
