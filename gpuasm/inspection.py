"""What a result works out on demand from its graph: levels, the table, the graph of clusters and sub-clusters."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from . import api
from .backends import to_host
from .backends.interface import Array, Rows
from .clustering import Clustering
from .graph import Graph
from .hierarchy import by_lowest_node, nested_groups
from .inputs.forms import Compressed
from .objectives import AdaptiveScaleModularity, ConnectedComponents, Objective
from .ranking import ranked
from .remote import beside_the_rows
from .search import Search
from .subgraphs import induced_rows


def search_of(result: Clustering) -> tuple[Search, Array]:
    """A search on the result's graph, and the labels on its backend."""
    engine = result.graph.backend.with_threads(None)
    return Search(engine, result.graph.encoded, result.objective, 0), engine.asarray(result.labels)


@beside_the_rows
def levels(result: Clustering) -> list[Array]:
    if isinstance(result.objective, ConnectedComponents) or not result.graph.n_edges:
        return [result.labels]
    search, labels = search_of(result)
    finer, last_count = [], len(labels)
    for count, groups in nested_groups(search, search.pieces(labels)):
        if result.n_clusters < count and 3 * count <= 2 * last_count:  # smaller steps show nothing new
            named = by_lowest_node(search.backend.xp, groups)
            finer.append(ranked(result.graph, search.backend, result.objective, named).labels)
            last_count = count
    return [*finer, result.labels]


@beside_the_rows
def columns(result: Clustering) -> dict[str, np.ndarray]:
    """The table of clusters."""
    graph, (search, labels) = result.graph, search_of(result)
    within, volumes, sizes = map(to_host, search.backend.cluster_totals(graph.rows, graph.encoded.level, labels)[1:])
    # In integers, so that a cluster that nothing leaves has a conductance of exactly 0.
    exact = to_host(search.backend.totals(graph.encoded.level, labels, within=True, size=False)[: len(sizes)])
    smaller_side = np.minimum(exact[:, 0], exact[:, 0].sum() - exact[:, 0])
    if isinstance(result.objective, ConnectedComponents):
        scores = np.full(len(sizes), result.quality) / len(sizes)
    else:
        scores = result.objective.scores(within, volumes, sizes, graph.encoded.total)
    conductance = (exact[:, 0] - exact[:, 1]) / np.maximum(smaller_side, 1)
    return {"size": sizes, "volume": volumes, "within": within, "conductance": conductance, "quality": scores}


def host_rows(graph: Graph) -> Rows:
    """Unlike `to_scipy`, this copies nothing that is on the host already."""
    matrix = graph.matrix
    return Rows(to_host(matrix.indptr), to_host(matrix.indices), to_host(matrix.data))


def cluster_graph(result: Clustering) -> Graph:
    from scipy.sparse import csr_array

    labels, count = to_host(result.labels), result.n_clusters
    offsets, neighbours, weights = host_rows(result.graph)
    members = csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), shape=(len(labels), count))
    links = csr_array((weights, labels.take(neighbours), offsets), shape=members.shape)  # the product adds up repeats
    matrix = members.T.tocsr() @ links
    return Graph((matrix + matrix.T) / 2, loops=True)


@beside_the_rows
def subcluster(result: Clustering, clusters: Any, objective: Objective | None, options: dict[str, Any]) -> Clustering:
    is_one = np.isscalar(clusters) or getattr(clusters, "ndim", 1) == 0
    chosen = np.unique([to_host(cluster) for cluster in ([clusters] if is_one else clusters)])
    if len(chosen) and (chosen.dtype.kind not in "iu" or chosen[0] < 0 or chosen[-1] >= result.n_clusters):
        raise ValueError(f"clusters must be numbers from 0 to {result.n_clusters - 1}, not {clusters!r}")
    graph, (search, labels) = result.graph, search_of(result)
    engine, divided = search.backend, by_lowest_node(search.backend.xp, labels)
    options.setdefault("backend", engine.name)
    if objective is None:
        objective = result.objective
        if isinstance(objective, AdaptiveScaleModularity) and objective.scale == graph.encoded.total:
            objective = replace(objective, scale="volume")  # now that of each cluster
    for number in chosen.tolist():
        nodes = engine.xp.flatnonzero(labels == number)
        offsets, neighbours, weights = induced_rows(engine.xp, graph.rows, graph.encoded.level, nodes)
        source = Compressed(offsets=offsets, neighbours=neighbours, weights=weights, n_nodes=len(nodes))
        parts = api.cluster(source, objective, **options)
        divided[nodes] = nodes[by_lowest_node(engine.xp, engine.asarray(parts.labels))]
    return ranked(graph, engine, result.objective, divided)
