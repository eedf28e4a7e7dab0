"""Richness is shown by building, for each partition, a graph on which it is the only optimum."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .cases import random_graphs
from .exact import fractions
from .report import NO_WITNESS, WITNESSED, Verdict
from .small_graphs import MAX_ENUMERATED_NODES, all_partitions, clustering_text, numbered, refuse_beyond, together
from .subjects import ClusteringFunction, Quality, Subject, SumOverClusters, as_subject

# Modularity at resolution r keeps n nodes together only if r < n/(n − 1), so small partitions alone would mislead.
LARGE_CLUSTERS = (8, 16, 32, 64, 128)
N_RANDOM_CANDIDATES = 128
N_CONFIRMED_RIVALS = 8


def richness_witness(objective: Any, labels: Iterable[Any], *, seed: int = 0) -> np.ndarray | None:
    """A matrix on which `labels` is the only optimum (or a clustering function's answer), for up to 9 nodes.

    None means that none was found, which does not prove that there is none.

    Example:
        >>> gpuasm.axioms.richness_witness(gpuasm.Modularity(), [0, 0, 1, 1]).shape
        (4, 4)
    """
    target = numbered(labels)
    refuse_beyond(len(target), MAX_ENUMERATED_NODES, "richness_witness, which scores every partition,")
    if not len(target):
        raise ValueError("labels is empty")
    with np.errstate(all="ignore"):
        return _witness(as_subject(objective), target, np.random.default_rng(seed))


def check_richness(subject: Quality | ClusteringFunction, random: np.random.Generator) -> Verdict:
    detail = f"for every partition of up to {subject.richness_nodes} nodes"
    targets = [target for n_nodes in range(1, subject.richness_nodes + 1) for target in all_partitions(n_nodes)]
    if isinstance(subject, SumOverClusters):
        # A sum cannot see the nodes' names, so one partition stands for all with its cluster sizes.
        targets = [each for each in targets if (np.diff(each) >= 0).all() and (np.diff(np.bincount(each)) <= 0).all()]
        targets += [np.zeros(n_nodes, np.int64) for n_nodes in LARGE_CLUSTERS]
        detail += f", and for single clusters of up to {LARGE_CLUSTERS[-1]}"
    witnesses: dict[tuple[int, ...], np.ndarray] = {}
    for target in targets:
        if isinstance(subject, SumOverClusters) and len(target) in LARGE_CLUSTERS:
            name, witness = f"one cluster of {len(target)} nodes", _single_cluster_witness(subject, len(target))
        else:
            name, witness = clustering_text(target), _witness(subject, target, random)
        if witness is None:
            detail = f"for {name}, which does not prove that there is none"
            return Verdict(None, NO_WITNESS, detail, witnesses=witnesses)
        witnesses[tuple(target.tolist())] = witness
    return Verdict(True, WITNESSED, detail, witnesses=witnesses)


def _block_graphs(subject: Subject, target: np.ndarray) -> Iterator[np.ndarray]:
    """A uniform block for each cluster, with and without its diagonal, at many scales."""
    blocks = together(target).astype(np.float64)
    sizes = blocks.sum(1, keepdims=True)
    cliques = blocks - np.diag(sizes.ravel() > 1)  # a node on its own keeps its loop
    shapes = [cliques, blocks / sizes**2, blocks, cliques / np.maximum(1, sizes * (sizes - 1))]
    powers = [10.0**decade for decade in sorted(range(-subject.decades, subject.decades + 1), key=abs)]
    for scale in [*powers, *(weight * factor for weight in subject.critical_weights for factor in (0.5, 2))]:
        yield np.array(shapes) * scale


def _witness(subject: Quality | ClusteringFunction, target: np.ndarray, random: np.random.Generator) -> Any:
    def candidates() -> Iterator[np.ndarray]:
        for graphs in _block_graphs(subject, target):
            yield from graphs
        graphs = random_graphs(random, subject, N_RANDOM_CANDIDATES, len(target))
        yield from np.where(together(target), graphs, graphs * random.choice([0, 0.01, 1], (len(graphs), 1, 1)))

    if isinstance(subject, ClusteringFunction):
        return next((graph for graph in candidates() if np.array_equal(subject.labels(graph), target)), None)
    partitions = all_partitions(len(target))
    clusterings = np.concatenate([[target], partitions[(partitions != target).any(1)]])
    graphs = map(subject.admitted, candidates())
    return next((graph for graph in graphs if _first_wins(subject, graph[None], clusterings)), None)


def _first_wins(quality: Quality, graph: np.ndarray, clusterings: np.ndarray) -> bool:
    """Whether the first clustering beats all the others in floats, and its closest rivals in fractions too."""
    values = quality.values(graph, clusterings)
    rivals = np.where(values[0, 1:] == values[0, 1:], values[0, 1:], -np.inf)
    if not values[0, 0] - quality.tolerance(graph, values)[0] > rivals.max(initial=-np.inf):
        return False
    if graph.dtype == object or not isinstance(quality, SumOverClusters):
        return True
    return _first_wins(quality, fractions(graph), clusterings[[0, *1 + np.argsort(-rivals)[:N_CONFIRMED_RIVALS]]])


def _single_cluster_witness(quality: SumOverClusters, n_nodes: int) -> np.ndarray | None:
    """In a uniform block a cluster's score depends only on its size, so the best split is a knapsack problem."""
    for graphs in _block_graphs(quality, np.zeros(n_nodes, np.int64)):
        scores = quality.scores(graphs, np.tri(n_nodes))  # column k is for k + 1 nodes
        best = np.where(np.isnan(scores), -np.inf, scores)
        for k in range(1, n_nodes):
            split = (best[:, :k] + best[:, k - 1 :: -1]).max(1)
            best[:, k] = np.maximum(best[:, k], split)
        wins = scores[:, -1] - split > n_nodes * quality.tolerance(graphs, scores)
        if wins.any():
            return graphs[wins.argmax()]
    return None
