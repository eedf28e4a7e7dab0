"""What every call does last: score the clusters, and number them by size."""

from __future__ import annotations

import numpy as np

from .backends import to_gpu, to_host
from .backends.interface import Array, Backend, Clusters
from .clustering import Clustering
from .graph import Graph
from .objectives import ConnectedComponents, Objective


def components(graph: Graph, engine: Backend) -> Array:
    return engine.components(graph.encoded.level, engine.xp.zeros(graph.n_nodes, np.int32))


def quality_of(graph: Graph, engine: Backend, objective: Objective, clusters: Clusters) -> float:
    if isinstance(objective, ConnectedComponents):
        pieces = components(graph, engine)
        none_is_cut = (clusters.labels[pieces] == clusters.labels).all()
        return float(bool(none_is_cut) and len(clusters.sizes) == len(engine.xp.unique(pieces)))
    return float(objective.scores(clusters.within, clusters.volumes, clusters.sizes, graph.encoded.total).sum())


def ranked(graph: Graph, engine: Backend, objective: Objective, labels: Array) -> Clustering:
    """Rank clusters that are labelled by their lowest nodes."""
    clusters = engine.cluster_totals(graph.rows, graph.encoded.level, labels)
    xp = np if isinstance(clusters.sizes, np.ndarray) else engine.xp
    order = xp.argsort(-clusters.sizes, kind="stable")
    ranks = xp.empty(len(order), np.int32)
    ranks[order] = xp.arange(len(order), dtype=np.int32)
    deliver = to_gpu if graph.from_gpu else to_host
    labels, sizes = deliver(engine.asarray(ranks).take(clusters.labels)), deliver(clusters.sizes.take(order))
    score = quality_of(graph, engine, objective, clusters)
    return Clustering(labels, score, sizes, graph.nodes, objective, engine.name, graph)
