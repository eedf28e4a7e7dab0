"""Makes clusters better, and never worse. All labels here are of connected clusters, each named by its lowest node."""

from collections.abc import Callable

import numpy as np

from ..backends import Array
from ..objectives.information import FunctionOfSums
from ..optional import csgraph, sparse
from .leiden import Search
from .overlaps import Overlaps
from .presets import REWORKING, THOROUGH

MAX_ROUNDS = 12


def improve(
    search: Search, labels: Array, least_gain: float, step: Callable[[Array], Array | None] | None = None
) -> Array:
    """Repeat a step, by default a Leiden cycle, for as long as it gains this share of the score."""
    totals = search.totals(labels)[1]
    score = search.scorer.score(totals)
    for _ in range(MAX_ROUNDS):
        search.linearise_at(totals)
        if (trial := step(labels) if step else search.cycled(labels, REWORKING)) is None:
            break
        totals = search.totals(trial)[1]
        if (gain := search.scorer.score(totals) - score) > 0:
            labels, score = trial, score + gain
        if not gain > least_gain * search.scorer.magnitude(totals):
            break
    return labels


def recombine(search: Search, best: Array, other: Array) -> Array:
    """Search on with the nodes on which both agree tied together. That can split a cluster down the middle."""
    best = better_of(search, best, other)
    return better_of(search, best, search.cycled(best, THOROUGH, Overlaps.of(best, other).pairs))


def regrouped(search: Search, labels: Array) -> Array:
    """Cluster afresh from the refined groups. A cycle splits a cluster only if a label is free, and few may be."""
    groups = search.refine(search.start(labels), search.objective, THOROUGH.refine)
    return better_of(search, labels, search.cycled(groups, REWORKING))


def better_of(search: Search, incumbent: Array, challenger: Array) -> Array:
    """The better clustering in each region, where regions are the least sets of nodes that neither one cuts.

    The outcome scores at least as well as both. If Q is not a sum, the search is left with its tangent at `incumbent`.
    """
    overlaps = Overlaps.of(incumbent, challenger)
    (old_labels, old_totals), (new_labels, new_totals) = search.totals(incumbent), search.totals(challenger)
    old = np.searchsorted(old_labels, overlaps.first)
    new = np.searchsorted(new_labels, overlaps.second) + len(old_labels)
    n_clusters = len(old_labels) + len(new_labels)
    links = sparse.coo_array((np.ones(len(old), bool), (old, new)), shape=(n_clusters, n_clusters))
    regions = csgraph.connected_components(links, directed=False)[1]
    search.linearise_at(old_totals)
    gains = np.bincount(regions, np.concatenate([-search.scores(old_totals), search.scores(new_totals)]))
    wins = gains[regions] > 0
    if isinstance(search.objective, FunctionOfSums):  # the tangent only suggests
        both, is_new = np.concatenate([old_totals, new_totals]), np.arange(n_clusters) >= len(old_labels)
        choices = np.zeros_like(wins), wins, np.ones_like(wins)
        wins = max(choices, key=lambda chosen: search.scorer.score(both[chosen == is_new]))
    replaced = search.backend.asarray(wins[old])
    return search.backend.xp.where(replaced[overlaps.pairs], challenger, incumbent)
