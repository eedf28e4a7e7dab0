"""`backend="cugraph"`: cuGraph's own Leiden in place of our search, for cross-checks and benchmarks."""

from typing import Any

import numpy as np

from ..backends import Array, BackendError
from ..graph.storage import Local
from ..inputs.to_csr import owners_of
from ..objectives import Modularity
from ..optional import require

MAX_LEVELS, THETA = 100, 1.0  # the defaults of cugraph.leiden


def check_request(objective: Any, **options: Any) -> None:
    """Refuse what cuGraph would have to ignore."""
    if not isinstance(objective, Modularity):
        raise ValueError(
            f"the cugraph backend knows only the modularity objective, not {objective!r}. "
            "Choose modularity, or the cuda backend"
        )
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(f"the cugraph backend does not take {' or '.join(given)}; the cuda backend does")
    require("pylibcugraph", "the cugraph backend", BackendError)


def leiden(graph: Local, objective: Any, seed: int) -> Array:
    """cuGraph's clusters of a graph on the GPU, split into connected pieces that are labelled by their lowest nodes."""
    if graph.encoded.model.kinds:
        raise ValueError(f"the cugraph backend does not take a {graph.encoded.model} graph; the cuda backend does")
    xp = graph.backend.xp
    labels = xp.zeros(graph.n_nodes, np.int32)
    if graph.n_edges:
        nodes, parts = _run(graph, objective.resolution, seed)
        labels[nodes] = xp.unique(parts, return_inverse=True)[1]
    return graph.backend.components(graph.encoded.level, labels)


def _run(graph: Local, resolution: float, seed: int) -> tuple[Array, Array]:
    import pylibcugraph as plc

    xp, (_, neighbours, weights) = graph.backend.xp, graph.rows
    index = np.int32 if len(neighbours) < 2**31 else np.int64  # cuGraph counts edges in the type of the node ids
    # The entries of the matrix go as they are: cuGraph too adds a diagonal entry to a node's volume once.
    sources, targets = (ends.astype(index, copy=False) for ends in (owners_of(xp, graph.rows), neighbours))
    nodes = xp.arange(graph.n_nodes, dtype=index)
    # Modularity has no unit, but cuGraph squares volumes in the weights' own type, so bring their mean to 1.
    weights = (weights.astype(np.float64) / (graph.encoded.total / len(weights))).astype(weights.dtype)
    xp.cuda.Device().synchronize()  # cuGraph works on a stream of its own
    handle = plc.ResourceHandle()
    properties = plc.GraphProperties(is_symmetric=True, is_multigraph=False)
    theirs = plc.SGGraph(
        handle, properties, sources, targets, weight_array=weights, renumber=True, vertices_array=nodes
    )
    nodes, parts, _ = plc.leiden(handle, seed, theirs, MAX_LEVELS, float(resolution), THETA, False)
    xp.cuda.Device().synchronize()
    return nodes, parts
