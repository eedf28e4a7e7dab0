"""Makes one clustering of two, no worse than either."""

from __future__ import annotations

import numpy as np

from ..backends.interface import Array
from ..objectives.information import FunctionOfSums
from .leiden import Search
from .overlaps import Overlaps


def better_of(search: Search, incumbent: Array, challenger: Array) -> Array:
    """The better clustering in each region, where regions are the least sets of nodes that neither one cuts.

    The outcome scores at least as well as both. If Q is not a sum, the search is left with its tangent at `incumbent`.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    overlaps = Overlaps.of(incumbent, challenger)
    (old_labels, old_totals), (new_labels, new_totals) = search.totals(incumbent), search.totals(challenger)
    old = np.searchsorted(old_labels, overlaps.first)
    new = np.searchsorted(new_labels, overlaps.second) + len(old_labels)
    n_clusters = len(old_labels) + len(new_labels)
    links = coo_array((np.ones(len(old), bool), (old, new)), shape=(n_clusters, n_clusters))
    regions = connected_components(links, directed=False)[1]
    search.linearise_at(old_totals)
    gains = np.bincount(regions, np.concatenate([-search.scores(old_totals), search.scores(new_totals)]))
    wins = gains[regions] > 0
    if isinstance(search.objective, FunctionOfSums):  # the tangent only suggests
        both, is_new = np.concatenate([old_totals, new_totals]), np.arange(n_clusters) >= len(old_labels)
        choices = np.zeros_like(wins), wins, np.ones_like(wins)
        wins = max(choices, key=lambda chosen: search.scorer.score(both[chosen == is_new]))
    replaced = search.backend.asarray(wins[old])
    return search.backend.xp.where(replaced[overlaps.pairs], challenger, incumbent)
