"""The two relations between graphs on which monotonicity and locality are built."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from ..graph import Graph, as_graph
from ..inputs.ids import as_names
from ..inputs.labels import encode_labels
from ..inputs.matching import MISSING, name_nodes, positions_in
from .small_graphs import together


def improved(weights: np.ndarray, towards: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Dense `weights`, with each entry taken from `towards` where that is a consistent improvement."""
    return np.where(together(labels), np.maximum(weights, towards), np.minimum(weights, towards))


def _matrix(graph: Graph) -> sparse.csr_array:
    if graph.kinds:
        raise ValueError(f"the axioms are about plain undirected graphs, and this one is {', '.join(graph.kinds)}")
    return sparse.csr_array(graph.to_scipy(), dtype=np.float64)


def is_consistent_improvement(graph: Any, improvement: Any, labels: Any) -> bool:
    """Whether `improvement` is `graph` with no weight lowered inside a cluster and none raised between two.

    Example:
        >>> gpuasm.axioms.is_consistent_improvement([(0, 1, 1), (1, 2, 1)], [(0, 1, 5), (1, 2, 0.5)], [0, 0, 1])
        True
    """
    graph, improvement = as_graph(graph, "cpu"), as_graph(improvement, "cpu")
    before, after = _matrix(graph), _matrix(improvement)
    if before.shape != after.shape:
        raise ValueError(f"the graphs must have the same nodes, but have {before.shape[0]} and {after.shape[0]}")
    if MISSING not in (order := positions_in(improvement.nodes, graph.nodes)):  # else one is a bare matrix, in order
        after = after[order][:, order]
    clusters = encode_labels(labels, graph, "labels")
    change = (after - before).tocoo()
    return bool(np.where(clusters[change.row] == clusters[change.col], change.data >= 0, change.data <= 0).all())


def consistent_improvement(graph: Any, labels: Any, *, seed: int = 0) -> sparse.csr_array:
    """A random consistent improvement: each edge in a cluster grows up to tenfold, and each other shrinks or goes.

    Example:
        >>> path, labels = [(0, 1), (1, 2)], [0, 0, 1]
        >>> bool(gpuasm.axioms.consistent_improvement(path, labels)[0, 1] >= 1)
        True
    """
    graph = as_graph(graph, "cpu")
    upper = sparse.triu(_matrix(graph), format="coo")
    clusters = encode_labels(labels, graph, "labels")
    draws = np.random.default_rng(seed).random(upper.nnz)
    factors = np.where(clusters[upper.row] == clusters[upper.col], 10**draws, np.maximum(0, 1 - 1.25 * draws))
    changed = sparse.csr_array((upper.data * factors, upper.coords), upper.shape)
    return changed + sparse.triu(changed, 1).T


def agree_on_neighbourhood(graph: Any, other: Any, nodes: Iterable[Any]) -> bool:
    """Whether each of `nodes` has the same neighbours, at the same weights, in both graphs.

    Nodes are matched by name, so in a matrix by number. The graphs may differ in any other way.

    Example:
        >>> gpuasm.axioms.agree_on_neighbourhood([(0, 1), (1, 2)], [(0, 1), (1, 3)], [0])
        True
    """
    chosen = as_names(nodes)

    def edges_in(checked: Graph) -> set[tuple[int, Any, float]]:
        if MISSING in (places := positions_in(checked.nodes, chosen)):
            raise ValueError(f"{name_nodes(chosen[places == MISSING])} must be in both graphs")
        rows = _matrix(checked)[places].tocoo()
        return set(zip(rows.row, checked.nodes[rows.col], rows.data, strict=True))

    return edges_in(as_graph(graph, "cpu")) == edges_in(as_graph(other, "cpu"))
