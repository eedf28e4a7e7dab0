"""The jobs by which a result works out its levels, its table and its sub-clusters, beside the graph's rows."""

from typing import Any

import numpy as np

from ..backends import Array, to_host
from ..graph import Graph
from ..graph.difference import layers_of
from ..graph.kinds import Layers
from ..graph.storage import Local, as_matrix, as_source, store_layers
from ..graph.subgraphs import induced_rows, layers_inside
from ..inputs.reading import Reading
from ..objectives import Objective
from ..optional import sparse
from ..search.leiden import Search
from ..search.nesting import by_lowest_node, nested_groups
from ..search.solvers import Found, Request, clusters_of, own_totals, ranked, shares


def finer_levels(labels: Array, objective: Objective, graph: Local) -> list[Array]:
    if objective.solver != "search" or not graph.n_edges:
        return []
    search, labels = Search(graph.backend, graph.encoded, objective, 0), graph.backend.asarray(labels)
    finer, last_count, n_clusters = [], len(labels), int(labels.max()) + 1
    for count, groups in nested_groups(search, search.pieces(labels)):
        if n_clusters < count and 3 * count <= 2 * last_count:  # smaller steps show nothing new
            finer.append(ranked(graph, objective, by_lowest_node(graph.backend.xp, groups)).labels)
            last_count = count
    return finer


def columns(labels: Array, graph: Local) -> dict[str, Any]:
    """The table of clusters."""
    clusters = clusters_of(graph, labels)
    within, volumes, weights, _ = own_totals(graph, clusters)
    sizes = to_host(clusters.sizes)
    # In integers, so that a cluster that nothing leaves has a conductance of exactly 0.
    exact = to_host(graph.backend.totals(graph.encoded.level, clusters.labels, within=True, size=False)[: len(sizes)])
    smaller_side = np.minimum(exact[:, 0], exact[:, 0].sum() - exact[:, 0])
    conductance = (exact[:, 0] - exact[:, 1]) / np.maximum(smaller_side, 1)
    table = {"size": sizes} | ({} if graph.encoded.kind.node_weights is None else {"node_weight": weights})
    table |= {"volume": volumes, "within": within}
    return table | ({} if graph.encoded.kind.is_signed else {"conductance": conductance})


def quality_shares(labels: Array, objective: Objective, graph: Local) -> np.ndarray:
    return shares(graph, objective, clusters_of(graph, labels))


def host_matrix(graph: Graph) -> Any:
    """Unlike `to_scipy`, this copies nothing that is on the host already."""
    return as_matrix(graph.storage.whole_rows().on_host())


def _members(result: Any) -> Any:
    """Nodes by clusters, with a 1 for each node's own."""
    labels = to_host(result.positions)
    return sparse.csr_array(
        (np.ones(len(labels)), labels, np.arange(len(labels) + 1)), (len(labels), result.n_clusters)
    )


def _links(matrix: Any, members: Any) -> Any:
    """Nodes by clusters, with each of a node's edges in the cluster of its neighbour. A product adds up the repeats."""
    return type(matrix)((matrix.data, members.indices.take(matrix.indices), matrix.indptr), members.shape)


def cluster_graph(result: Any) -> Graph:
    """A graph with a node for each cluster. Edges add up, and the diagonal holds the within weights.

    It keeps the layers, signs and directions. A bipartite graph's becomes directed, from side 0 to side 1.
    """
    graph, members = result.graph, _members(result)
    layers, clusters = layers_of(graph), members.T.tocsr()
    sums = [clusters @ _links(matrix, members) for matrix in layers.matrices]
    sums = sums if layers.has_arcs else [(matrix + matrix.T) / 2 for matrix in sums]
    options: dict[str, Any] = {"loops": True, "directed": layers.has_arcs, "signed": layers.signed}
    if graph.kind.node_weights is not None:
        options["node_weights"] = clusters @ graph.kind.node_weights
    if layers.names is None:
        return Graph(sums[0], **options)
    return Graph.from_layers(dict(zip(layers.names, sums, strict=True)), layers.weights, **options)


def memberships(result: Any) -> Any:
    """A SciPy sparse array of nodes by clusters, with each node's share of its weight in each. Rows sum to 1."""
    matrix, members = host_matrix(result.graph), _members(result)
    matrix = matrix.maximum(0) if result.graph.kind.is_signed else matrix
    shares = _links(matrix, members) @ sparse.eye_array(result.n_clusters, format="csr")
    degrees = shares.sum(axis=1)
    shares.data /= np.repeat(degrees, np.diff(shares.indptr))
    members.data[degrees > 0] = 0  # a node without edges belongs wholly to its own cluster
    return (shares + members).sorted_indices()


def divide(
    labels: Array,
    objective: Objective,
    chosen: list[int],
    inner: Objective,
    options: dict[str, Any],
    layers: Layers | None,
    reading: Reading,
    graph: Local,
) -> Found:
    """Cluster each of the chosen clusters as a graph of its own, under `inner` and the options of `cluster`."""
    engine, labels, options = graph.backend, graph.backend.asarray(labels), dict(options)
    backend, threads = options.pop("backend", engine.name), options.pop("threads", None)
    request, divided = Request.of(inner, backend, **options), by_lowest_node(engine.xp, labels)
    for number in chosen:
        nodes = engine.xp.flatnonzero(labels == number)
        weights = graph.encoded.kind.node_weights
        weights = None if weights is None else weights[to_host(nodes)]
        if layers is None:
            rows = induced_rows(engine.xp, graph.rows, graph.encoded.level, nodes)
            part = Graph(as_source(rows), backend, node_weights=weights)
            part.reading = reading  # which says how its loops count
        else:
            part = Graph.of(store_layers(layers_inside(layers, to_host(nodes)), backend, None, weights))
        job = request.starting(part, *map(options.get, ("initial", "fixed", "apart")))
        parts = engine.asarray(part.run([job], backend, threads, objective=inner)[0].labels)
        divided[nodes] = nodes[by_lowest_node(engine.xp, parts)]
    return ranked(graph, objective, divided)
