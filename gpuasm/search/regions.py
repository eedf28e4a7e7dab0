"""Searches a few clusters afresh at the cost of their own edges, while the rest of the graph stays as it is."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Level
from ..graph.subgraphs import induced_level, level_with_surroundings
from ..objectives import Modularity, Objective
from ..objectives.tracing.formula import Formula
from .efforts import REWORKING, plan_for
from .evolution import optimise
from .guiding import guide_for
from .leiden import Search
from .overlaps import Overlaps
from .recombination import better_of

# Many clusterings score nearly alike. One that takes a share of the nodes elsewhere must gain this much of that share.
WORTH_MOVING = 0.005


class Reworked(NamedTuple):
    """The clusters that the nodes are in, or were next to. First come those that had other nodes, in order."""

    around: np.ndarray  # their labels
    totals: np.ndarray
    places: np.ndarray  # for each of the nodes, its cluster's


def rework(
    search: Search, labels: np.ndarray, totals: np.ndarray, nodes: np.ndarray, effort: str, is_closed: bool
) -> Reworked:
    """Split, merge and reshape the clusters of these ascending nodes. Others can gain nodes, unless `is_closed`.

    `nodes` holds each cluster wholly or not at all, and `totals` has a row for each label. All are on the host.
    """
    backend, level, xp = search.backend, search.graph.level, search.backend.xp
    around, region = np.empty(0, np.int64), search
    if len(nodes) < level.n_nodes:
        if is_closed:
            level = induced_level(backend, level, backend.asarray(nodes))
        else:
            level, around = level_with_surroundings(backend, level, nodes, labels, totals)
        region = Search(backend, search.graph._replace(level=level), search.objective, search.random.getrandbits(32))
        region.held = xp.arange(level.n_nodes) < len(around)

    def among_the_others(own: Array) -> Array:
        return xp.concatenate([xp.arange(len(around)), len(around) + own]).astype(np.int32)

    found = among_the_others(backend.asarray(np.unique(labels[nodes], return_inverse=True)[1]))
    if level.n_entries:
        inside = induced_level(backend, level, xp.arange(len(around), level.n_nodes)) if len(around) else level
        fresh = _afresh(search, inside, effort) if inside.n_entries else None
        found = _improved(region, found, None if fresh is None else among_the_others(fresh))
    names, totals = region.totals(found)
    return Reworked(around, totals, np.searchsorted(names, to_host(found[len(around) :])))


def _afresh(whole: Search, level: Level, effort: str) -> Array:
    """The clusters that a run on the whole graph might find among these nodes."""
    search, plan = whole if level is whole.graph.level else _Part(whole, level), plan_for(effort, level.n_entries)
    if search is whole or plan.runs > 1 or guide_for(whole):
        return optimise(search, plan, None, lambda fraction: None)
    stage = search.start()
    for cycle in plan.cycles:  # to a small part any scale seems so coarse that it would call for a guide
        stage = search.cycle(stage, cycle, search.objective)
    return search.connected(stage)


def _improved(search: Search, start: Array, fresh: Array | None) -> Array:
    """Go on from `start`, and take from the `fresh` clusters what is worth the upheaval."""

    def cycled(labels: Array, groups: Array = None) -> Array:
        return search.connected(search.cycle(search.start(labels), REWORKING, search.objective, groups))

    start = search.pieces(start)
    best = better_of(search, start, cycled(start))
    if fresh is None:
        return best
    # No move of a node or a small group splits a cluster down the middle, but the fresh borders show where to.
    groups = Overlaps.of(best, fresh).pairs
    best = better_of(search, best, cycled(best, groups))
    rival = better_of(search, best, cycled(fresh))
    return rival if _is_worth_moving(search, best, rival) else best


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
