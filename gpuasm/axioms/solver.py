"""The best clustering of a small graph, by exhaustive search."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..clustering.inspection import host_matrix
from ..graph import Graph, as_graph
from ..graph.flow import under
from ..graph.storage import Local, as_matrix, as_source, store
from ..inputs.to_csr import rows_of
from ..objectives import Objective
from ..objectives.information import Significance
from .small_graphs import MAX_ENUMERATED_NODES, all_partitions, bit_masks, members_of, numbered, refuse_beyond, totals
from .subjects import ComponentsIndicator, OfSums, Quality, SumOverClusters, as_subject

MAX_NODES = 18  # the time triples with each node
CHUNK = 2**18  # (set, first cluster) pairs in memory at once


class Optimum(NamedTuple):
    labels: np.ndarray  # as from `cluster`: 0..k−1, largest cluster first, ties by lowest node
    quality: float


def optimum(graph: Any, objective: Any, *, connected: bool = False) -> Optimum:
    """The best of all clusterings, or with `connected` the best of those whose clusters are each connected.

    The graph may have up to 18 nodes, or 9 for `MapEquation`, `Surprise` and a function Q(graph, labels).
    Scores are compared in float64.

    Example:
        >>> gpuasm.axioms.optimum([(0, 1), (1, 2), (2, 3)], gpuasm.Modularity()).labels.tolist()
        [0, 0, 1, 1]
    """
    subject = as_subject(objective)
    if not isinstance(subject, Quality):
        raise TypeError(f"{subject.name} is a clustering function, which has no score to maximise")
    graph, (job,) = under(objective, as_graph(graph, "cpu"), [partial(_solved, subject, connected)])
    on_host = store(as_source(rows_of(host_matrix(graph))), "cpu", kind=graph.kind)
    ((labels, quality),) = Graph.of(on_host).run([job])
    if not np.isfinite(quality):
        raise ValueError(f"{subject.name} has no finite maximum on this graph")
    labels = numbered(labels)
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return Optimum(np.argsort(by_size)[labels].astype(np.int32), float(quality))


def _solved(subject: Quality, connected: bool, graph: Local, *_: Any) -> tuple[np.ndarray, float]:
    """A set of nodes goes by its bit mask."""
    matrix, encoded, objective = as_matrix(graph.rows).astype(np.float64), graph.encoded, subject.given
    if isinstance(subject, ComponentsIndicator):
        return connected_components(matrix > 0, directed=False)[1], 1.0
    is_sum = isinstance(subject, SumOverClusters) or isinstance(objective, Significance)
    if isinstance(objective, Objective):
        objective = objective.on(encoded.model)
    elif encoded.model.kinds:
        raise ValueError(f"a function Q(graph, labels) is given one symmetric matrix, not a {encoded.model} graph")
    name = subject.name if isinstance(subject, OfSums) else "a function Q(graph, labels)"
    limit = (MAX_NODES, "the exact optimum") if is_sum else (MAX_ENUMERATED_NODES, f"the exact optimum of {name}")
    refuse_beyond(graph.n_nodes, *limit)
    matrix, members = matrix.toarray(), members_of(np.arange(2**graph.n_nodes), graph.n_nodes).astype(np.float64)
    is_allowed = _connected_subsets(matrix) | (not connected)
    within, volumes, sizes, total = totals(matrix, members)
    if isinstance(subject, SumOverClusters):
        volumes, sizes, expected = encoded.kind.totals(members.dot, volumes, sizes, objective.counts_pairs)
        scores = objective.scores(within, volumes, sizes, encoded.total if encoded.kind.names else total, expected)
        return _best_sum(np.where(is_allowed, scores, -np.inf))
    if isinstance(subject, OfSums):
        whole, visits = encoded.whole(objective), encoded.visits()
        parts = np.array(objective.parts(within, volumes, sizes, members @ visits, whole))
        if is_sum:
            return _best_sum(np.where(is_allowed, parts[0], -np.inf))
    partitions = all_partitions(graph.n_nodes)
    partitions = partitions[is_allowed[bit_masks(partitions)].all(1)]
    if isinstance(subject, OfSums):
        sums = parts[:, bit_masks(partitions)].sum(-1)
        values = objective.share(sums, sums, whole) + objective.node_terms(visits, whole).sum()
    else:
        values = np.fmax(subject.values(matrix[None], partitions)[0], -np.inf)
    return partitions[values.argmax()], values.max()


def _connected_subsets(matrix: np.ndarray) -> np.ndarray:
    """For each set of nodes, as a bit mask, whether it is connected."""
    neighbours = np.zeros(1, np.int64)
    for row in matrix:
        neighbours = np.concatenate([neighbours, neighbours | ((row > 0) << np.arange(len(row))).sum()])
    subsets = np.arange(len(neighbours))
    reached = subsets & -subsets
    for _ in matrix:
        reached |= neighbours[reached] & subsets
    return reached == subsets


def _best_sum(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """best(S) is the maximum of score(T) + best(S − T), over the subsets T that hold the lowest node of S."""
    n_nodes, subsets = len(scores).bit_length() - 1, np.arange(len(scores))
    members = members_of(subsets, n_nodes)
    best, first_cluster = np.zeros(len(subsets)), np.zeros_like(subsets)
    needed = (subsets & 1 == 0) | (subsets == subsets[-1])  # node 0 leaves with the very first cluster
    sizes = np.bitwise_count(subsets)
    for size in range(1, n_nodes + 1):
        layer = subsets[needed & (sizes == size)]
        for sets in np.array_split(layer, min(len(layer), 1 + (len(layer) << (size - 1)) // CHUNK)):
            bits = 1 << np.nonzero(members[sets])[1].reshape(len(sets), size)
            clusters = bits[:, :1]
            for bit in bits.T[1:]:
                clusters = np.hstack([clusters, clusters | bit[:, None]])
            values = scores[clusters] + best[sets[:, None] ^ clusters]
            winners = np.arange(len(sets)), values.argmax(1)
            best[sets], first_cluster[sets] = values[winners], clusters[winners]
    labels, remaining = np.zeros(n_nodes, np.int64), subsets[-1]
    while remaining:
        labels[members[first_cluster[remaining]] == 1] = remaining
        remaining ^= first_cluster[remaining]
    return labels, best[-1]
