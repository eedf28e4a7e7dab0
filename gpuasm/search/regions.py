"""Searches a few clusters afresh at the cost of their own edges, while the rest of the graph stays as it is."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..backends import to_host
from ..backends.interface import Array
from ..graph.subgraphs import induced_level, level_with_surroundings
from .improving import better_of
from .leiden import Search
from .memetic import afresh
from .overlaps import Overlaps
from .presets import REWORKING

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
        region = search.on(level)
        region.held = xp.arange(level.n_nodes) < len(around)

    def among_the_others(own: Array) -> Array:
        return xp.concatenate([xp.arange(len(around)), len(around) + own]).astype(np.int32)

    found = among_the_others(backend.asarray(np.unique(labels[nodes], return_inverse=True)[1]))
    if level.n_entries:
        inside = induced_level(backend, level, xp.arange(len(around), level.n_nodes)) if len(around) else level
        fresh = among_the_others(afresh(search, inside, effort)[1])
        found = region.pieces(found)
        found = better_of(region, found, region.cycled(found, REWORKING))
        if inside.n_entries:
            # No move of a node or a small group splits a cluster down the middle, but the fresh borders show where to.
            found = better_of(region, found, region.cycled(found, REWORKING, Overlaps.of(found, fresh).pairs))
            rival = better_of(region, found, region.cycled(fresh, REWORKING))
            found = rival if _is_worth_moving(region, found, rival) else found
    names, totals = region.totals(found)
    return Reworked(around, totals, np.searchsorted(names, to_host(found[len(around) :])))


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
