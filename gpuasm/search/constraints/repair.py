"""Makes clusters meet the limits exactly, and keeps them connected."""

import numpy as np

from ...backends import Array, to_host
from ...backends.arrays import totals_in_runs
from ..merging import ClusterGraph, any_merge
from ..nesting import by_lowest_node, nested_groups
from .apart import separate
from .balancing import balance, exact_sum
from .constrained import ConstrainedSearch

ATTEMPTS = 24
STEPS = 1024  # in which the share of a node's neighbours is measured
PRICES = (1 / 16, 1 / 4, 1.0, 4.0, 16.0, 64.0)  # as multiples of a node's mean share of the score


def meets_limits(search: ConstrainedSearch, clusters: ClusterGraph) -> bool:
    fits = clusters.sizes.max(initial=0) <= search.max_size and search.deficits(clusters).max(initial=0) <= 0
    if (sources := search.limits.apart) is not None:
        fits = fits and not len(sources.clashing(clusters.numbers()))
    return bool(fits) and search.limits.n_clusters in (None, clusters.count)


def repair(search: ConstrainedSearch, labels: Array) -> Array | None:
    """Clusters near the search's `labels`, which keep sources apart, that meet every constraint. Or None."""
    labels, wanted = search.united(labels), search.limits.n_clusters or 0
    if not search.limits.bounds():
        return labels
    if search.limits.apart is not None:
        labels = _pressed(search, labels)
    clusters = _fit_sizes(search, labels, wanted)
    if meets_limits(search, clusters := _with_count(search, clusters, wanted or clusters.count, search.max_size)):
        return clusters.merged_labels()
    # Whole clusters no longer fit together. Reach a count that leaves room, and then pass nodes between them.
    clusters = ClusterGraph(search, labels)
    scrap = max((search.min_size + 1) // 2, search.graph.size // (4 * wanted) if wanted else 0)
    for limit in (search.max_size, search.graph.size):  # one that is walled in must not use up one of the count
        clusters.merge(lambda sources, gains: clusters.sizes[sources] < scrap, wanted, limit)
    count = wanted or _roomy_count(search, clusters)
    for _ in range(ATTEMPTS):
        clusters = balance(search, _with_count(search, clusters, count, search.graph.size))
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


def _fit_sizes(search: ConstrainedSearch, labels: Array, down_to: int) -> ClusterGraph:
    """Shed nodes from the clusters that are too large and merge those too small, but leave `down_to` clusters."""
    capped = search.max_size < search.graph.size
    clusters = ClusterGraph(search, _shed(search, labels) if capped else labels)
    if capped and search.min_size == 1:
        clusters.merge(lambda sources, gains: gains > 0, down_to, search.max_size)
    if search.min_size > 1:
        clusters.merge(lambda sources, gains: clusters.sizes[sources] < search.min_size, down_to, search.max_size)
    return clusters


def _roomy_count(search: ConstrainedSearch, clusters: ClusterGraph) -> int:
    """The nearest count whose mean size is in the middle half of the range. At its ends, nodes must travel far."""
    sizes = clusters.sizes[np.unique(clusters.borders)]
    margin, n_linked = (search.max_size - search.min_size) / 4, int(sizes.sum())
    fewest, most = (round(n_linked / size) for size in (search.max_size - margin, search.min_size + margin))
    return clusters.count - len(sizes) + min(max(len(sizes), fewest), most)


def _with_count(search: ConstrainedSearch, clusters: ClusterGraph, count: int, most: int) -> ClusterGraph:
    """Split the largest clusters, or merge: within `max_size` for as long as that will do, and then within `most`."""
    if clusters.count < count:
        is_divisible = np.bincount(clusters.numbers(), minlength=len(clusters.names)) > 1
        clusters = _split(search, clusters, -clusters.sizes * is_divisible, count - clusters.count)
    for limit in (search.max_size, most):
        clusters.merge(any_merge, count, limit)
    return clusters


def _unstuck(search: ConstrainedSearch, clusters: ClusterGraph) -> tuple[ClusterGraph, int]:
    """Absorb clusters that could not grow, and split those that could not shrink. Also the change in the count."""
    excess = (clusters.sizes - search.max_size).clip(0)
    deficit = search.deficits(clusters).clip(0)
    n_split, n_absorbed = -(-exact_sum(excess) // search.max_size), -(-exact_sum(deficit) // search.min_size)
    absorbed = _ranked_below(-deficit, n_absorbed)
    clusters.merge(lambda sources, gains: absorbed[sources], clusters.count - n_absorbed, search.graph.size)
    return _split(search, clusters, -excess, n_split) if n_split else clusters, n_split - n_absorbed


def _ranked_below(keys: np.ndarray, count: int) -> np.ndarray:
    """A mask of the lowest keys."""
    mask = np.zeros(len(keys), bool)
    mask[np.argsort(keys, kind="stable")[:count]] = True
    return mask


def _split(search: ConstrainedSearch, clusters: ClusterGraph, keys: np.ndarray, more: int) -> ClusterGraph:
    """The clusters with the lowest keys in parts: enough for so many `more`, and for merging to choose among."""
    backend, labels, chosen = search.backend, clusters.merged_labels(), _ranked_below(keys, more)
    is_split, themselves = backend.asarray(chosen[clusters.numbers()]), backend.xp.arange(len(labels), dtype=np.int32)
    parts = search.united(backend.xp.where(is_split, themselves, labels))
    for _, groups in nested_groups(search, backend.components(search.graph.level, labels)):
        coarser = search.united(backend.xp.where(is_split, by_lowest_node(backend.xp, groups), labels))
        if int((coarser == themselves).sum()) < clusters.count + more + int(chosen.sum()):
            break
        parts = coarser
    return ClusterGraph(search, parts)


def _shed(search: ConstrainedSearch, labels: Array) -> Array:
    """Set the least attached free nodes of each cluster that is too large on their own."""
    backend, level = search.backend, search.graph.level
    excess = backend.totals(level, labels, within=False, size=True)[:, 1].astype(np.int64) - search.max_size
    is_movable = excess[labels] > 0 if search.held is None else (excess[labels] > 0) & ~search.held
    if not len(nodes := backend.xp.flatnonzero(is_movable)):
        return labels
    outside, degrees = backend.outside_degrees(level, labels)[nodes], (level.ends - level.starts)[nodes]
    attachment = STEPS * (degrees - outside) // backend.xp.maximum(degrees, 1)
    nodes = nodes[backend.xp.argsort(labels[nodes].astype(np.int64) * (STEPS + 1) + attachment, kind="stable")]
    before = totals_in_runs(labels[nodes], level.sizes[nodes], backend.xp) - level.sizes[nodes]
    return search.setting_alone(labels, to_host(nodes[before < excess[labels[nodes]]]))
