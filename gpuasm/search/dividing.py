"""Divides many clusters in one run, each by the modularity that it has as a graph of its own.

Without the edges between them, the clusters differ from one graph only in their null models: each has its own volume.
A null model is made of columns by node, so dividing those by the root of that volume gives each cluster its own.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..backends import to_host
from ..backends.interface import Backend, Rows
from ..graph.kinds import Kind, Layers
from ..graph.storage import Local, Stored, as_source, store
from ..objectives import Modularity
from ..progress import Progress
from .leiden import Search
from .presets import LEIDEN, LOUVAIN, THOROUGH

NO_CLUSTER = np.iinfo(np.int32).min
TIES_STAY_WHOLE = 1 - 2.0**-30  # rounding must not make a gain of a division that gains nothing


@dataclass(frozen=True, eq=False)
class _SideBySide(Kind):
    scaled: np.ndarray | None = None

    def columns(self) -> np.ndarray | None:
        return self.scaled


def inside(layers: Layers, labels: np.ndarray, is_kept: np.ndarray) -> Layers:
    """The nodes under a mask that takes whole clusters, with only the edges inside those."""
    places, matrices = np.cumsum(is_kept, dtype=np.int32) - 1, []
    for matrix in layers.matrices:
        owners = np.repeat(np.where(is_kept, labels, NO_CLUSTER), np.diff(matrix.indptr))
        kept = np.flatnonzero(labels.take(matrix.indices) == owners)
        offsets = np.searchsorted(kept, matrix.indptr[np.append(is_kept, True)]).astype(matrix.indptr.dtype)
        arrays = matrix.data.take(kept), places.take(matrix.indices.take(kept)), offsets
        matrices.append(type(matrix)(arrays, shape=(len(offsets) - 1,) * 2))
    return replace(layers, matrices=tuple(matrices), sides=None if layers.sides is None else layers.sides[is_kept])


def side_by_side(layers: Layers, labels: np.ndarray, backend: str) -> Stored:
    """Clusters with no edge between them as one graph, on which modularity judges each as if it were alone."""
    kind = layers.kind()
    matrix = layers.summed() if kind.names else layers.matrices[0]
    strengths = (matrix @ np.ones(len(labels)))[:, None] if kind.strengths is None else kind.strengths
    scaled, step = strengths.copy(), 1 + layers.has_arcs
    for at in range(0, strengths.shape[1], step):
        # The model divides by the column's sum, which this makes the square of the common factor.
        roots = np.sqrt(np.bincount(labels, strengths[:, at]))
        scaled[:, at : at + step] *= (math.fsum(roots) / np.where(roots > 0, roots, 1.0))[labels, None]
    own = _SideBySide(kind.names, strengths, kind.signs or (1,), kind.n_entries, scaled=scaled)
    return store(as_source(Rows(matrix.indptr, matrix.indices, matrix.data)), backend, kind=own)


def divide(resolution: float, effort: str, seed: int, graph: Local, engine: Backend, report: Progress) -> np.ndarray:
    """The job for a graph from `side_by_side`: connected clusters, each labelled by its lowest node."""
    search = Search(engine, graph.encoded, Modularity(resolution * TIES_STAY_WHOLE), seed)
    stage = search.start()
    for cycle in (
        (LOUVAIN, LEIDEN, THOROUGH, THOROUGH) if effort == "best" else (LOUVAIN,)
    ):  # small clusters need no more
        stage = search.cycle(stage, cycle, search.objective)
    return to_host(search.connected(stage))
