"""Leads the one search to clusters that meet a user's constraints."""

from __future__ import annotations

import numpy as np

from ...backends import to_host
from ...backends.interface import Array
from ...progress import Progress
from ..efforts import REWORKING, Plan
from ..evolution import optimise
from ..merging import ClusterGraph
from ..restart import restart
from .constrained import ConstrainedSearch
from .count import find_scale
from .limits import Limits
from .repair import meets_limits, repair

__all__ = ["ConstrainedSearch", "Limits", "constrain"]

RETRIES = 2  # fresh runs, when no repair succeeds
POLISHES = 2  # the most for each run of the plan
SETBACKS = 4  # polishes that bring nothing


def constrain(search: ConstrainedSearch, plan: Plan, initial: Array | None, report: Progress) -> Array:
    """Clusters that meet the constraints, labelled by lowest node. `search.objective` becomes the one reached."""
    if not search.graph.level.n_entries:  # the checks have shown that the only clustering there is will do
        return search.backend.asarray(search.components)

    def run(start: float, end: float) -> Array:
        carry_out = optimise if initial is None else restart
        return carry_out(search, plan, initial, lambda fraction: report(start + (end - start) * fraction))

    count, given = search.limits.n_clusters, search.objective
    starts = [run(0.0, 0.3 if count else 0.8)]
    if count:
        search.objective, finer = find_scale(search, plan, starts[0], lambda fraction: report(0.3 + 0.3 * fraction))
        if search.objective != given:
            starts = [*finer, run(0.6, 0.8)]
    found = [labels for start in starts if (labels := repair(search, start)) is not None]
    if initial is not None:
        labels = search.united(search.pieces(initial))
        found = [labels] * meets_limits(search, ClusterGraph(search, labels)) + found
    for _ in range(RETRIES):
        if not found:
            labels = repair(search, optimise(search, Plan(plan.cycles), None, lambda fraction: None))
            found = [] if labels is None else [labels]
    if not found:
        raise search.limits.none_found()
    best = max(found, key=search.score)
    setbacks = 0
    for _ in range(min(len(plan.cycles), POLISHES) * plan.runs if any(search.limits) else 0):
        polished = _polish(search, best)
        if polished is not None and search.score(polished) > search.score(best):
            best = polished
        elif (setbacks := setbacks + 1) == SETBACKS:
            break
    report(1.0)
    return best


def _polish(search: ConstrainedSearch, labels: Array) -> Array | None:
    """Smooth the borders that a repair has left. To keep the count, each cluster's heaviest node stays put."""
    held = search.held
    search.linearise(labels)
    if search.limits.n_clusters:
        clusters = to_host(labels)
        heaviest = np.zeros(len(clusters), np.int64)
        np.maximum.at(heaviest, clusters, volumes := to_host(search.graph.level.volumes).astype(np.int64))
        tops = np.flatnonzero(volumes == heaviest[clusters])
        anchors = np.zeros(len(clusters), bool)
        anchors[tops[np.unique(clusters[tops], return_index=True)[1]]] = anchors[search.fixed] = True
        search.held, search.may_found = search.backend.asarray(anchors), False
    stage = search.cycle(search.start(search.pieces(labels)), REWORKING, search.objective)
    search.held, search.may_found = held, True
    return repair(search, search.connected(stage))
