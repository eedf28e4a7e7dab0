"""The random walk that the map equation describes, where it is not simply that on the symmetric matrix.

A directed graph is replaced by one whose weights are the flows along its arcs. After that, the flow across a cut is
its weight on any graph, and all else follows from one column by node: how often the walk visits it.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..objectives.information import MapEquation
from .storage import Job, Local

TELEPORTATION = 0.15
MAX_STEPS, SETTLED = 200, 1e-13  # so many steps shrink any error below that


def under(objective: Any, graph: Any, jobs: Sequence[Job]) -> tuple[Any, Sequence[Job]]:
    """The `Graph` on which to run jobs that score clusters by this objective, and the jobs to run there."""
    if not isinstance(objective, MapEquation):
        return graph, jobs
    has_doubled_loops = any(each.loops == "kept" and each.noun == "edge" for each in graph.reading.decisions)
    if graph.kinds in (("directed",), ("bipartite",)) or (has_doubled_loops and not graph.kinds):
        jobs = [partial(_with_visits, job) for job in jobs]
    return graph._flows if graph.kinds == ("directed",) else graph, jobs


def _with_visits(job: Job, graph: Local) -> Any:
    graph.encoded = graph.encoded.walked(graph.backend)
    return job(graph)


def flows_along(arcs: Any) -> Any:
    """Infomap's default: PageRank that teleports to a random arc's source, and whose jumps are not recorded.

    SciPy's product may fuse multiplying with adding, on some processors only. These sums are the same everywhere.
    """
    n_nodes, degrees, targets = arcs.shape[0], np.diff(arcs.indptr), arcs.indices.astype(np.intp)
    strengths = np.bincount(np.repeat(np.arange(n_nodes), degrees), arcs.data, n_nodes)
    chances = arcs.data / np.repeat(strengths, degrees)
    ranks = landings = strengths / (strengths.sum() or 1)
    for _ in range(MAX_STEPS):
        flows = np.repeat(ranks, degrees) * chances
        stepped = (1 - TELEPORTATION) * np.bincount(targets, flows, n_nodes)
        earlier, ranks = ranks, stepped + (1 - stepped.sum()) * landings  # from a dead end, the walk always jumps
        if abs(ranks - earlier).sum() < SETTLED:
            break
    return type(arcs)((flows, arcs.indices, arcs.indptr), shape=arcs.shape)
