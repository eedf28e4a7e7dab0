"""Makes clusters meet the limits exactly, and keeps them connected."""

from __future__ import annotations

import numpy as np

from ..backends import to_host
from ..backends.interface import Array
from ..hierarchy import by_lowest_node, nested_groups
from .auction import auction
from .balancing import balance
from .constrained import ConstrainedSearch
from .merging import ClusterGraph, first_of_each

ROUNDS = 24
BALANCING_ROUNDS = (16, 19, 21, 23)  # it cuts more edges than the other steps, so it comes late


def meets_limits(clusters: ClusterGraph) -> bool:
    search = clusters.search
    fits = clusters.sizes.max(initial=0) <= search.max_size and not clusters.too_small().any()
    return bool(fits) and search.limits.n_clusters in (None, clusters.count)


def repair(search: ConstrainedSearch, labels: Array) -> Array | None:
    """Clusters near the search's `labels` that meet every constraint, or None if none turn up."""
    labels, count = search.united(labels), search.limits.n_clusters
    if not any(search.limits):
        return labels
    for attempt in range(ROUNDS):
        noise = attempt / ROUNDS / 2  # breaks out of cycles
        clusters = fit_sizes(search, labels, count or 0, noise)
        if count and clusters.count < count:
            clusters = fit_sizes(search, _split(search, clusters.merged_labels(), clusters.count), count)
        if count:
            clusters.merge(_any_merge, count, search.max_size)
        if meets_limits(clusters):
            return clusters.merged_labels()
        if attempt == 0 and (evened := _even_out(search, labels)) is not None:
            return evened
        # Whole clusters no longer fit together. Break one limit to meet another, and so pass nodes along.
        if count:
            clusters.merge(_any_merge, count, len(labels))
        if search.max_size < len(labels) and attempt % 4 == 3:
            _merge_small(clusters, count or 0, len(labels))
        labels = balance(clusters) if attempt in BALANCING_ROUNDS else _grow(search, clusters, noise)
    return labels if meets_limits(ClusterGraph(search, labels)) else None


def _even_out(search: ConstrainedSearch, labels: Array) -> Array | None:
    """Reach the right count first, whatever the sizes, and then pass nodes between the clusters."""
    count, n_nodes = search.limits.n_clusters or 0, len(labels)
    clusters = ClusterGraph(search, labels)
    # A fragment that is walled in by full clusters must not use up one of the count.
    viable = max(search.min_size, n_nodes // (4 * count) if count else 0)
    for limit in (search.max_size, n_nodes):
        clusters.merge(lambda sources, gains: clusters.sizes[sources] < viable, count, limit)
    if clusters.count < count:
        clusters = ClusterGraph(search, _split(search, clusters.merged_labels(), clusters.count))
    if count:
        clusters.merge(_any_merge, count, search.max_size)
        # What is left over is absorbed, the smallest first, since as many nodes will have to be passed on.
        clusters.merge(
            lambda sources, gains: clusters.sizes[sources] <= np.sort(clusters.sizes)[-count - 1], count, n_nodes
        )
        clusters.merge(_any_merge, count, n_nodes)
    if count not in (0, clusters.count) or clusters.count * search.max_size < n_nodes:
        return None
    for step in (auction, balance):
        labels = step(clusters)
        if meets_limits(clusters := ClusterGraph(search, labels)):
            return labels
    return None


def fit_sizes(search: ConstrainedSearch, labels: Array, down_to: int, noise: float = 0.0) -> ClusterGraph:
    """Shed nodes from the clusters that are too large and merge those too small, but leave `down_to` clusters."""
    capped = search.max_size < len(labels)
    clusters = ClusterGraph(search, _shed(search, labels, noise) if capped else labels)
    if capped and search.min_size == 1:
        clusters.merge(lambda sources, gains: gains > 0, down_to, search.max_size)
    if search.min_size > 1:
        _merge_small(clusters, down_to, search.max_size)
    return clusters


def _any_merge(sources: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return np.ones(len(sources), bool)


def _merge_small(clusters: ClusterGraph, down_to: int, max_size: int) -> None:
    clusters.merge(lambda sources, gains: clusters.sizes[sources] < clusters.search.min_size, down_to, max_size)


def _split(search: ConstrainedSearch, labels: Array, n_clusters: int) -> Array:
    """Parts of the clusters, more than are wanted, so that merging can choose which borders to keep."""
    xp, enough = search.backend.xp, (search.limits.n_clusters or 0) + n_clusters
    parts = xp.arange(len(labels), dtype=np.int32)
    for count, groups in nested_groups(search, search.backend.components(search.graph.level, labels)):
        if count < enough:
            break
        tied = search.united(by_lowest_node(xp, groups))
        if int((tied == xp.arange(len(tied))).sum()) >= enough:
            parts = tied
    return search.united(parts)


def _settle(search: ConstrainedSearch, labels: np.ndarray) -> Array:
    return search.united(search.pieces(search.backend.asarray(labels.astype(np.int32))))


def _shed(search: ConstrainedSearch, labels: Array, noise: float) -> Array:
    """Set the least attached free nodes of each cluster that is too large on their own."""
    clusters, n_nodes = to_host(labels).astype(np.int64), len(labels)
    excess = np.bincount(clusters) - search.max_size
    movable = excess[clusters] > 0
    movable[search.fixed] = False
    if not len(nodes := np.flatnonzero(movable)):
        return labels
    owners, neighbours, weights = search.edges_of(nodes)
    inner = np.bincount(owners, weights * (clusters[owners] == clusters[neighbours]), n_nodes)[nodes]
    volumes = np.bincount(owners, weights, n_nodes)[nodes]
    # A node on the border may find another home. Inside, a light one leaves the smallest hole.
    attachment = np.where(inner < volumes, inner / np.maximum(volumes, 1), 1 + volumes / max(volumes.max(), 1))
    shed = nodes[first_of_each(clusters[nodes], attachment + noise * search.draws(len(nodes)), excess)]
    clusters[shed] = n_nodes + shed
    return _settle(search, np.unique(clusters, return_inverse=True)[1])


def _grow(search: ConstrainedSearch, clusters: ClusterGraph, noise: float) -> Array:
    """Let each cluster that is too small take neighbouring free nodes, first from those that can spare them."""
    merged = clusters.merged_labels()
    if not (small := clusters.too_small()).any():
        return merged
    labels = clusters.numbers()
    owners, neighbours, weights = search.edges_of(np.flatnonzero(small[labels]))
    open_to = (labels[owners] != labels[neighbours]) & ~np.isin(neighbours, search.fixed)
    offers, inverse = np.unique(labels[owners[open_to]] * len(labels) + neighbours[open_to], return_inverse=True)
    takers, nodes = np.divmod(offers, len(labels))
    shares = np.bincount(inverse, weights[open_to]) / to_host(search.graph.level.volumes)[nodes]
    costs = noise * search.draws(len(nodes)) - shares
    # Half of what a cluster can spare, since nodes that hang on a taken one will follow it.
    costs[first_of_each(labels[nodes], costs, (clusters.sizes - search.min_size + 1) // 2)] -= 2
    taken = first_of_each(takers, costs, search.min_size - clusters.sizes)
    taken = taken[np.unique(nodes[taken], return_index=True)[1]]
    labels[nodes[taken]] = takers[taken]
    return _settle(search, labels)
