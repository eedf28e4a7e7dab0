"""Graph clustering on NVIDIA GPUs and CPUs, with the same answer on both."""

import importlib
from types import ModuleType

from .api import cluster, label_propagation, quality
from .clustering import Clustering
from .clustering.comparison import Comparison
from .clustering.export import write_graph
from .dask import WorkerError
from .graph import Graph
from .graph.read import read
from .hierarchies import Hierarchy, hierarchy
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
from .objectives.custom import objective
from .objectives.information import MapEquation, Significance, Surprise
from .search.constraints.limits import ConstraintError
from .slices import Temporal, temporal
from .sweeps import Sweep, sweep
from .updates import Update, update
from .version import __version__
from .voting import Consensus, consensus

__all__ = [
    "CPM",
    "AdaptiveScaleModularity",
    "Clustering",
    "Comparison",
    "ConnectedComponents",
    "Consensus",
    "ConstraintError",
    "FixedScaleModularity",
    "Graph",
    "Hierarchy",
    "MapEquation",
    "Modularity",
    "NormalizedCut",
    "Objective",
    "Significance",
    "Surprise",
    "Sweep",
    "Temporal",
    "UnnormalizedCut",
    "Update",
    "WorkerError",
    "__version__",
    "axioms",
    "cluster",
    "consensus",
    "hierarchy",
    "label_propagation",
    "objective",
    "quality",
    "read",
    "sweep",
    "temporal",
    "update",
    "write_graph",
    "write_labels",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("axioms", "scanpy", "sklearn"):  # loaded on first use, to keep `import gpuasm` light
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
