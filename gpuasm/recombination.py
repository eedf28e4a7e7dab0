"""Makes one clustering of two, no worse than either."""

from __future__ import annotations

import numpy as np

from .backends import to_host
from .backends.interface import Array
from .search import Search


def overlay(search: Search, first: Array, second: Array) -> tuple[Array, Array, Array]:
    """For each pair of labels that some node has, the first and the second; and each node's pair."""
    n_nodes = search.graph.level.n_nodes
    pairs, groups = search.backend.xp.unique(first.astype(np.int64) * n_nodes + second, return_inverse=True)
    return pairs // n_nodes, pairs % n_nodes, groups.astype(np.int32)


def better_of(search: Search, incumbent: Array, challenger: Array) -> Array:
    """The better clustering in each region, where regions are the least sets of nodes that neither one cuts.

    Q is a sum over clusters, so the outcome scores at least as well as both.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    *pairs, groups = overlay(search, incumbent, challenger)
    (old_labels, old_totals), (new_labels, new_totals) = search.totals(incumbent), search.totals(challenger)
    old = np.searchsorted(old_labels, to_host(pairs[0]))
    new = np.searchsorted(new_labels, to_host(pairs[1])) + len(old_labels)
    n_clusters = len(old_labels) + len(new_labels)
    overlaps = coo_array((np.ones(len(old), bool), (old, new)), shape=(n_clusters, n_clusters))
    regions = connected_components(overlaps, directed=False)[1]
    gains = np.bincount(regions, np.concatenate([-search.scores(old_totals), search.scores(new_totals)]))
    replaced = search.backend.asarray(gains[regions[old]] > 0)
    return search.backend.xp.where(replaced[groups], challenger, incumbent)
