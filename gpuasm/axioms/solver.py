"""The best clustering of a small graph, by exhaustive search."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..clustering.inspection import host_matrix
from ..graph import as_graph
from ..graph.fixed_point import Encoded
from ..graph.storage import as_source, store
from ..inputs.to_csr import rows_of
from ..objectives import Objective
from ..objectives.information import Significance
from ..search.scoring import whole_of
from ..search.solvers import totals_on_kind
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
    graph = as_graph(graph, "cpu")
    matrix = host_matrix(graph)
    encoded = store(as_source(rows_of(matrix)), "cpu", kind=graph.kind).storage.encoded  # type: ignore[attr-defined]
    matrix = matrix.astype(np.float64)
    if isinstance(subject, ComponentsIndicator):
        labels, quality = connected_components(matrix > 0, directed=False)[1], 1.0
    elif isinstance(subject, SumOverClusters) or isinstance(objective, Significance):
        refuse_beyond(graph.n_nodes, MAX_NODES, "the exact optimum")
        labels, quality = _best_sum(matrix.toarray(), _subset_scores(matrix.toarray(), encoded, objective), connected)
    else:
        if isinstance(subject, OfSums):
            whole_of(encoded, objective)
        elif graph.kind.names:
            raise ValueError(f"a function Q(graph, labels) is given one symmetric matrix, not a {encoded.model} graph")
        name = subject.name if isinstance(subject, OfSums) else "a function Q(graph, labels)"
        refuse_beyond(graph.n_nodes, MAX_ENUMERATED_NODES, f"the exact optimum of {name}")
        labels, quality = _best_partition(matrix.toarray(), subject, connected)
    if not np.isfinite(quality):
        raise ValueError(f"{subject.name} has no finite maximum on this graph")
    labels = numbered(labels)
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return Optimum(np.argsort(by_size)[labels].astype(np.int32), float(quality))


def _subset_scores(matrix: np.ndarray, encoded: Encoded, objective: Objective) -> np.ndarray:
    """For each set of nodes, as a bit mask, its score as a cluster."""
    members = members_of(np.arange(2 ** len(matrix)), len(matrix)).astype(np.float64)
    within, volumes, sizes, total = totals(matrix, members)
    if isinstance(objective, Significance):
        return objective.parts(within, volumes, sizes, whole_of(encoded, objective))[0]
    objective = objective.on(encoded.model)
    volumes, sizes, expected = totals_on_kind(encoded.kind, members.dot, volumes, sizes, objective.counts_pairs)
    return objective.scores(within, volumes, sizes, encoded.total if encoded.kind.names else total, expected)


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


def _best_partition(matrix: np.ndarray, quality: Quality, connected: bool) -> tuple[np.ndarray, float]:
    partitions = all_partitions(len(matrix))
    if connected:
        partitions = partitions[_connected_subsets(matrix)[bit_masks(partitions)].all(1)]
    values = np.fmax(quality.values(matrix[None], partitions)[0], -np.inf)
    return partitions[values.argmax()], values.max()


def _best_sum(matrix: np.ndarray, scores: np.ndarray, connected: bool) -> tuple[np.ndarray, float]:
    """best(S) is the maximum of score(T) + best(S − T), over the subsets T that hold the lowest node of S."""
    n_nodes = len(matrix)
    subsets = np.arange(2**n_nodes)
    members = members_of(subsets, n_nodes)
    if connected:
        scores[~_connected_subsets(matrix)] = -np.inf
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
