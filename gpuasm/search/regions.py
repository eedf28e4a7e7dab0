"""Searches a few clusters afresh at the cost of their own edges, while the rest of the graph stays as it is."""

from __future__ import annotations

import math

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Level
from ..graph.subgraphs import induced_level, level_with_surroundings
from ..objectives import Modularity, Objective
from ..objectives.tracing.formula import Formula
from .efforts import REWORKING, plan_for
from .evolution import optimise
from .leiden import Search
from .overlaps import Overlaps
from .recombination import better_of

# Many clusterings score nearly alike. One that takes a share of the nodes elsewhere must gain this much of that share.
WORTH_MOVING = 0.005


def rework(search: Search, labels: Array, nodes: Array, effort: str) -> Array:
    """Split, merge and reshape the clusters of these ascending nodes. Other clusters can only gain nodes.

    Clusters are labelled by their lowest nodes, and `nodes` holds each one wholly or not at all. Those that the
    outcome has changed are connected, and each is labelled by one of its nodes.
    """
    backend, level, xp = search.backend, search.graph.level, search.backend.xp
    if len(nodes) == level.n_nodes:
        return _improved(search, labels, _afresh(search, effort)) if level.n_entries else labels
    within = search.exact_formula(search.objective).program.tracks_within  # else it adds the same to every choice
    near, around = level_with_surroundings(backend, level, nodes, labels, within)
    if not near.n_entries:
        return labels
    region, n_around = _beside(search, near), len(around)
    region.held = xp.arange(near.n_nodes) < n_around

    def among_the_others(own: Array) -> Array:
        return xp.concatenate([xp.arange(n_around), n_around + own]).astype(np.int32)

    inside = induced_level(backend, near, xp.arange(n_around, near.n_nodes))
    fresh = among_the_others(_afresh(_Part(search, inside), effort)) if inside.n_entries else None
    found = _improved(region, among_the_others(xp.searchsorted(nodes, labels[nodes])), fresh)
    labels = labels.copy()
    labels[nodes] = xp.concatenate([around, nodes])[found[n_around:]]
    return labels


def _beside(search: Search, level: Level) -> Search:
    return Search(search.backend, search.graph._replace(level=level), search.objective, search.random.getrandbits(32))


def _afresh(search: Search, effort: str) -> Array:
    return optimise(search, plan_for(effort, search.graph.level.n_entries), None, lambda fraction: None)


def _improved(search: Search, start: Array, fresh: Array | None) -> Array:
    """Go on from `start`, and take from the `fresh` clusters what is worth the upheaval."""

    def cycled(labels: Array, groups: Array = None) -> Array:
        return search.connected(search.cycle(search.start(labels), REWORKING, search.objective, groups))

    best = better_of(search, start, cycled(start))
    if fresh is None:
        return search.pieces(best)
    # No move of a node or a small group splits a cluster down the middle, but the fresh borders show where to.
    groups = Overlaps.of(best, fresh).pairs
    best = better_of(search, best, cycled(best, groups))
    rival = better_of(search, best, cycled(fresh))
    if _is_worth_moving(search, best, rival):
        best = rival
    return search.pieces(best)


def _is_worth_moving(search: Search, labels: Array, rival: Array) -> bool:
    overlaps = Overlaps.of(labels, rival)
    if len(overlaps.counts) == len(np.unique(overlaps.first)) == len(np.unique(overlaps.second)):
        return False
    held = np.zeros(len(labels), bool) if search.held is None else to_host(search.held)
    staying = np.zeros((2, len(labels)), np.int64)
    for side, row in zip(overlaps[:2], staying, strict=True):
        np.maximum.at(row, side, overlaps.counts)
    moved = (len(labels) - int(staying.sum(axis=1).min())) / int(np.count_nonzero(~held))
    names, totals = search.totals(labels)
    scores = search.scores(totals)
    return search.score(rival) - math.fsum(scores) > WORTH_MOVING * moved * math.fsum(abs(scores[~held[names]]))


class _Part(Search):
    """The search on some nodes alone, whose clusters score as they do in the whole graph.

    The search judges sizes and resolutions by the graph's volume, so here that is the part's own.
    """

    def __init__(self, whole: Search, level: Level) -> None:
        total, size = int(level.volumes.sum()) * whole.graph.unit, int(level.sizes.sum())
        self.whole, self.share, objective = whole, total / whole.graph.total, whole.objective
        model = whole.graph.model._replace(size=size * whole.graph.model.size_unit)
        if type(objective) is Modularity:
            objective = objective.finer(self.share)
        graph = whole.graph._replace(level=level, total=total, size=size, model=model)
        super().__init__(whole.backend, graph, objective, whole.random.getrandbits(32))

    def exact_formula(self, objective: Objective) -> Formula:
        return self.whole.exact_formula(objective.finer(1 / self.share) if type(objective) is Modularity else objective)
