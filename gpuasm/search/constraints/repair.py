"""Makes clusters meet the limits exactly, and keeps them connected."""

from __future__ import annotations

import numpy as np

from ...backends import to_host
from ...backends.interface import Array
from ..merging import ClusterGraph, any_merge, first_of_each, sums_by
from ..nesting import by_lowest_node, nested_groups
from .apart import separate
from .balancing import balance, exact_sum
from .constrained import ConstrainedSearch

ATTEMPTS = 24
PRICES = (1 / 16, 1 / 4, 1.0, 4.0, 16.0, 64.0)  # as multiples of a node's mean share of the score
GREEDY_WORK = 400_000


def meets_limits(search: ConstrainedSearch, clusters: ClusterGraph) -> bool:
    fits = clusters.sizes.max(initial=0) <= search.max_size and search.deficits(clusters).max(initial=0) <= 0
    if (sources := search.limits.apart) is not None:
        fits = fits and not len(sources.clashing(clusters.numbers()))
    return bool(fits) and search.limits.n_clusters in (None, clusters.count)


def repair(search: ConstrainedSearch, labels: Array) -> Array | None:
    """Clusters near the search's `labels`, which keep sources apart, that meet every constraint. Or None."""
    labels, wanted = search.united(labels), search.limits.n_clusters
    if not search.limits.bounds():
        return labels
    if search.limits.apart is not None:
        labels = _pressed(search, labels)
    clusters = fit_sizes(search, labels, wanted or 0)
    if wanted and clusters.count < wanted:
        clusters = fit_sizes(search, _split(search, clusters, _divisible(clusters), wanted), wanted)
    if wanted:
        clusters.merge(any_merge, wanted, search.max_size, GREEDY_WORK + search.graph.level.n_entries // 4)
    if meets_limits(search, clusters):
        return clusters.merged_labels()
    # Whole clusters no longer fit together. Reach a count that leaves room, and then pass nodes between them.
    clusters = ClusterGraph(search, labels)
    _absorb_scraps(search, clusters, wanted or 0)
    count = wanted or _roomy_count(search, clusters)
    for _ in range(ATTEMPTS):
        clusters = balance(search, _with_count(search, clusters, count))
        if meets_limits(search, clusters):
            return clusters.merged_labels()
        clusters, change = _unstuck(search, clusters)
        count = wanted or count + change
    return None


def _pressed(search: ConstrainedSearch, labels: Array) -> Array:
    """Raise the price of a cluster too many, or too small. Merges alone cannot free a node for it from another."""
    wanted = search.limits.n_clusters
    for factor in PRICES:
        clusters = ClusterGraph(search, labels)
        if clusters.count <= wanted if wanted else search.deficits(clusters).max() <= 0:
            break
        labels = separate(search, labels, factor * search.scorer.magnitude(clusters.totals) / len(labels), True)
    return labels


def fit_sizes(search: ConstrainedSearch, labels: Array, down_to: int) -> ClusterGraph:
    """Shed nodes from the clusters that are too large and merge those too small, but leave `down_to` clusters."""
    capped = search.max_size < search.graph.size
    clusters = ClusterGraph(search, _shed(search, labels) if capped else labels)
    if capped and search.min_size == 1:
        clusters.merge(lambda sources, gains: gains > 0, down_to, search.max_size)
    if search.min_size > 1:
        clusters.merge(lambda sources, gains: clusters.sizes[sources] < search.min_size, down_to, search.max_size)
    return clusters


def _absorb_scraps(search: ConstrainedSearch, clusters: ClusterGraph, wanted: int) -> None:
    """A scrap that is walled in by full clusters must not use up one of the count."""
    viable = max((search.min_size + 1) // 2, search.graph.size // (4 * wanted) if wanted else 0)
    for limit in (search.max_size, search.graph.size):
        clusters.merge(lambda sources, gains: clusters.sizes[sources] < viable, wanted, limit)


def _roomy_count(search: ConstrainedSearch, clusters: ClusterGraph) -> int:
    """The nearest count whose mean size is in the middle half of the range. At its ends, nodes must travel far."""
    sizes = clusters.sizes[np.unique(clusters.borders)]
    margin, n_linked = (search.max_size - search.min_size) / 4, int(sizes.sum())
    fewest, most = (round(n_linked / size) for size in (search.max_size - margin, search.min_size + margin))
    return clusters.count - len(sizes) + min(max(len(sizes), fewest), most)


def _with_count(search: ConstrainedSearch, clusters: ClusterGraph, count: int) -> ClusterGraph:
    if clusters.count < count:
        largest = _ranked_below(-clusters.sizes * _divisible(clusters), count - clusters.count)
        clusters = ClusterGraph(search, _split(search, clusters, largest, count))
    clusters.merge(any_merge, count, search.max_size)

    # What is left over is absorbed, the smallest first, since as many nodes will have to be passed on.
    def is_spare(sources: np.ndarray, gains: np.ndarray) -> np.ndarray:
        smallest = np.sort(clusters.sizes[np.unique(sources[clusters.is_border])])[: clusters.count - count]
        return clusters.sizes[sources] <= smallest.max(initial=0)

    for wanted in (is_spare, any_merge):
        clusters.merge(wanted, count, search.graph.size)
    return clusters


def _unstuck(search: ConstrainedSearch, clusters: ClusterGraph) -> tuple[ClusterGraph, int]:
    """Absorb clusters that could not grow, and split those that could not shrink. Also the change in the count."""
    excess = (clusters.sizes - search.max_size).clip(0)
    deficit = search.deficits(clusters).clip(0)
    n_split, n_absorbed = -(-exact_sum(excess) // search.max_size), -(-exact_sum(deficit) // search.min_size)
    absorbed = _ranked_below(-deficit, n_absorbed)
    clusters.merge(lambda sources, gains: absorbed[sources], clusters.count - n_absorbed, search.graph.size)
    if n_split:
        chosen = _ranked_below(-excess, n_split)
        clusters = ClusterGraph(search, _split(search, clusters, chosen, clusters.count + n_split))
    return clusters, n_split - n_absorbed


def _divisible(clusters: ClusterGraph) -> np.ndarray:
    return np.bincount(clusters.numbers(), minlength=len(clusters.names)) > 1


def _ranked_below(keys: np.ndarray, count: int) -> np.ndarray:
    """A mask of the lowest keys."""
    mask = np.zeros(len(keys), bool)
    mask[np.argsort(keys, kind="stable")[:count]] = True
    return mask


def _split(search: ConstrainedSearch, clusters: ClusterGraph, chosen: np.ndarray, count: int) -> Array:
    """The chosen clusters in parts, more than `count` needs, so that merging can choose which borders to keep."""
    backend, labels = search.backend, clusters.merged_labels()
    is_split, themselves = backend.asarray(chosen[clusters.numbers()]), backend.xp.arange(len(labels), dtype=np.int32)
    parts = search.united(backend.xp.where(is_split, themselves, labels))
    for _, groups in nested_groups(search, backend.components(search.graph.level, labels)):
        coarser = search.united(backend.xp.where(is_split, by_lowest_node(backend.xp, groups), labels))
        if int((coarser == themselves).sum()) < count + int(chosen.sum()):
            break
        parts = coarser
    return parts


def _shed(search: ConstrainedSearch, labels: Array) -> Array:
    """Set the least attached free nodes of each cluster that is too large on their own."""
    clusters, n_nodes = to_host(labels).astype(np.int64), len(labels)
    excess = sums_by(clusters, search.node_sizes) - search.max_size
    movable = excess[clusters] > 0
    movable[search.fixed] = False
    if not len(nodes := np.flatnonzero(movable)):
        return labels
    owners, neighbours, weights = search.edges_of(nodes)
    inner = np.bincount(owners, weights * (clusters[owners] == clusters[neighbours]), n_nodes)[nodes]
    volumes = np.bincount(owners, abs(weights), n_nodes)[nodes]
    # A node on the border may find another home. Inside, a light one leaves the smallest hole.
    attachment = np.where(inner < volumes, inner / np.maximum(volumes, 1), 1 + volumes / max(volumes.max(), 1))
    shed = nodes[first_of_each(clusters[nodes], attachment, search.node_sizes[nodes], excess)]
    clusters[shed] = n_nodes + shed
    return search.connected_anew(clusters)
