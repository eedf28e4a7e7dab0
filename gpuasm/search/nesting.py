"""Finds the finer structure inside given clusters."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..backends.interface import Array, Schedule
from ..objectives import Modularity
from .leiden import MAX_DEPTH, Search
from .warm_start import resolutions_of

GROUPING = Schedule(2)


def nested_groups(search: Search, labels: Array) -> Iterator[tuple[int, Array]]:
    """Ever coarser connected groups inside connected clusters, by Leiden's refinement: their count and labels."""
    aim = Modularity() if resolutions_of(search).needs_warm_start else search.objective  # or pairs may never gain
    backend, stage, count = search.backend, search.start(labels, aim), len(labels)
    # For each node its group and its place on the current level; and for each place, one of its nodes.
    grouped = places = founders = backend.xp.arange(count, dtype=np.int32)
    for _ in range(MAX_DEPTH):
        if not stage.level.n_entries:
            return
        groups = search.refine(stage, aim, GROUPING)
        n_joined = int((groups != backend.xp.arange(stage.level.n_nodes)).sum())
        if not n_joined:
            return
        count -= n_joined
        grouped = backend.xp.where(places < 0, grouped, founders[groups][places])
        if search.graph.level.signed:  # a group may have formed over negative edges
            pieces = backend.components(search.graph.level, grouped)
            yield int((pieces == backend.xp.arange(len(labels))).sum()), pieces
        else:
            yield count, grouped
        stage, coarser = search.contract(stage, groups)
        places = backend.xp.where(places < 0, places, coarser.coarse_nodes[groups][places])
        founders = founders[coarser.origins]


def by_lowest_node(xp: Any, labels: Array) -> Array:
    """The same clusters, each labelled by its lowest node."""
    lowest = xp.full(len(labels), len(labels), np.int32)
    xp.minimum.at(lowest, labels, xp.arange(len(labels), dtype=np.int32))
    return lowest[labels]
