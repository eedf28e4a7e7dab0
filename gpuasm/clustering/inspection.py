"""The jobs by which a result works out its levels, its table and its sub-clusters, beside the graph's rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Backend, Rows
from ..graph import Graph
from ..graph.storage import Local, as_source
from ..graph.subgraphs import induced_rows
from ..objectives import Objective
from ..progress import Progress
from ..search.leiden import Search
from ..search.nesting import by_lowest_node, nested_groups
from ..search.solvers import SOLVERS, Found, Request, ranked


def finer_levels(labels: Array, objective: Objective, graph: Local, engine: Backend, report: Progress) -> list[Array]:
    if not (SOLVERS[objective.solver].has_levels and graph.n_edges):
        return []
    search, labels = Search(engine, graph.encoded, objective, 0), engine.asarray(labels)
    finer, last_count, n_clusters = [], len(labels), int(labels.max()) + 1
    for count, groups in nested_groups(search, search.pieces(labels)):
        if n_clusters < count and 3 * count <= 2 * last_count:  # smaller steps show nothing new
            finer.append(ranked(graph, engine, objective, by_lowest_node(engine.xp, groups)).labels)
            last_count = count
    return finer


def columns(labels: Array, objective: Objective, graph: Local, engine: Backend, report: Progress) -> dict[str, Any]:
    """The table of clusters."""
    labels, level = engine.asarray(labels), graph.encoded.level
    clusters = engine.cluster_totals(graph.rows, level, labels)
    within, volumes, sizes = map(to_host, clusters[1:])
    # In integers, so that a cluster that nothing leaves has a conductance of exactly 0.
    exact = to_host(engine.totals(level, labels, within=True, size=False)[: len(sizes)])
    smaller_side = np.minimum(exact[:, 0], exact[:, 0].sum() - exact[:, 0])
    conductance = (exact[:, 0] - exact[:, 1]) / np.maximum(smaller_side, 1)
    shares = SOLVERS[objective.solver].shares(graph, engine, objective, clusters)
    return {"size": sizes, "volume": volumes, "within": within, "conductance": conductance, "quality": shares}


def host_rows(graph: Graph) -> Rows:
    """Unlike `to_scipy`, this copies nothing that is on the host already."""
    return Rows(*map(to_host, graph.storage.whole_rows()))


def _links(graph: Graph, labels: np.ndarray, count: int) -> tuple[Any, Any]:
    """Nodes by clusters: a 1 for each node's own, and each of its edges in that of the neighbour, not yet summed."""
    from scipy.sparse import csr_array

    offsets, neighbours, weights = host_rows(graph)
    members = csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), shape=(len(labels), count))
    return members, csr_array((weights, labels.take(neighbours), offsets), shape=members.shape)


def cluster_graph(graph: Graph, labels: np.ndarray, count: int) -> Graph:
    members, links = _links(graph, labels, count)
    matrix = members.T.tocsr() @ links  # a product adds up repeats
    return Graph((matrix + matrix.T) / 2, loops=True)


def memberships(graph: Graph, labels: np.ndarray, count: int) -> Any:
    from scipy.sparse import eye_array

    members, links = _links(graph, labels, count)
    shares = links @ eye_array(count, format="csr")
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
    graph: Local,
    engine: Backend,
    report: Progress,
) -> Found:
    """Cluster each of the chosen clusters as a graph of its own, under `inner` and the options of `cluster`."""
    labels, options = engine.asarray(labels), dict(options)
    backend, threads = options.pop("backend", engine.name), options.pop("threads", None)
    request, divided = Request.of(inner, backend, **options), by_lowest_node(engine.xp, labels)
    for number in chosen:
        nodes = engine.xp.flatnonzero(labels == number)
        part = Graph(as_source(induced_rows(engine.xp, graph.rows, graph.encoded.level, nodes)), backend)
        job = request.starting(part, options.get("initial"), options.get("fixed"))
        parts = engine.asarray(part.run([job], backend, threads)[0].labels)
        divided[nodes] = nodes[by_lowest_node(engine.xp, parts)]
    return ranked(graph, engine, objective, divided)
