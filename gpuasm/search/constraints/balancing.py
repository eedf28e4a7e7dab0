"""Evens out sizes on the host. The count of clusters never changes, and they stay connected.

A cluster that is too large passes nodes to the neighbours that are nearer to a cluster with room, and those pass
others on. One that is too small takes nodes in the same way.
"""

import math

import numpy as np

from ...backends import Array, to_host
from ...optional import csgraph, sparse
from ..merging import ClusterGraph
from ..nesting import by_lowest_node
from .constrained import ConstrainedSearch

PATIENCE = 6  # rounds in which the miss does not fall by `PROGRESS`
PROGRESS = 0.02
ONWARD = 2**-10  # a slope away from the need, for what the nearest room cannot take


def balance(search: ConstrainedSearch, clusters: ClusterGraph) -> ClusterGraph:
    """The same number of clusters, with sizes as near to the limits as they would go."""
    best, best_miss, idle = clusters, math.inf, 0
    while True:
        excess, deficit = clusters.sizes - search.max_size, search.deficits(clusters)
        miss = exact_sum(excess.clip(0)) + exact_sum(deficit.clip(0))
        idle = 0 if miss < (1 - PROGRESS) * best_miss else idle + 1
        best, best_miss = (clusters, miss) if miss < best_miss else (best, best_miss)
        if not miss or idle == PATIENCE:
            return best
        clusters = ClusterGraph(search, _passed(search, clusters, idle))


def exact_sum(sizes: np.ndarray) -> int:
    """Shortfalls in node weights can add up beyond an int64."""
    return sum(sizes[sizes != 0].tolist())


def _passed(search: ConstrainedSearch, clusters: ClusterGraph, idle: int) -> Array:
    """The labels after one round of giving and one of taking. While nothing helps, branches may grow."""
    from ...backends.cpu.exchanging import table_of
    from ...backends.cpu.passing import passed

    labels, sizes, least = clusters.numbers(), clusters.sizes.copy(), clusters.sizes + search.deficits(clusters)
    mean_size, leeway = search.graph.size // len(labels), search.max_size - search.min_size
    overshoot = min(leeway, search.graph.size // clusters.count) * (1 + idle) // PATIENCE + idle // 2 * mean_size
    given = dict(node_sizes=search.node_sizes, mean_size=mean_size, sizes=sizes, least=least, most=search.max_size)
    for pushing in (True, False):
        needs = sizes - search.max_size if pushing else least - sizes
        if needs.max() > 0:
            given["heights"] = _heights(search, clusters, needs * (sizes > 0))
            given["depths"] = _root_depths(search, labels)
            labels = passed(table_of(search.host_rows, search.sources), labels, overshoot, pushing=pushing, **given)
    return search.backend.asarray(by_lowest_node(np, labels))


def _heights(search: ConstrainedSearch, clusters: ClusterGraph, needs: np.ndarray) -> np.ndarray:
    """Each cluster's distance from one that can help. The noise finds a way round borders that pass nothing."""
    ends = clusters.borders.astype(np.int32)
    borders = sparse.coo_array((1 + search.draws(ends.shape[1]), tuple(ends)), shape=(len(needs),) * 2).tocsr()
    if not (needs < 0).any():
        return np.zeros(len(needs))
    to_help, to_need = (
        csgraph.dijkstra(borders, directed=False, indices=np.flatnonzero(chosen), min_only=True)
        for chosen in (needs < 0, needs > 0)
    )
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(to_help - ONWARD * to_need, posinf=0.0, neginf=0.0)


def _root_depths(search: ConstrainedSearch, labels: np.ndarray) -> np.ndarray:
    """0 for the nodes that stay in this round: the fixed ones, and a heavy one in each other cluster."""
    merits = to_host(search.graph.level.volumes) * (1 + search.draws(len(labels))) + search.draws(len(labels))
    tops = np.zeros(labels.max() + 1)
    np.maximum.at(tops, labels, merits)
    tops[labels[search.fixed]] = math.inf
    depths = np.where(merits == tops[labels], 0, -1)
    depths[search.fixed] = 0
    return depths
