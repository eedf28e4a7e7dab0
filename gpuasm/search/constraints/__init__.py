"""Leads the one search to clusters that meet a user's constraints."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...backends import to_host
from ...backends.interface import Array
from ...progress import Progress, share_of
from ..improving import improve
from ..memetic import optimise, restart
from ..merging import ClusterGraph
from ..presets import REWORKING, Preset
from ..runs import run
from .constrained import ConstrainedSearch
from .count import find_scale
from .limits import Limits
from .repair import meets_limits, repair

__all__ = ["ConstrainedSearch", "Limits", "constrain"]

RETRIES = 2  # fresh runs, when no repair succeeds


def constrain(search: ConstrainedSearch, preset: Preset, initial: Array | None, report: Progress) -> Array:
    """Clusters that meet the constraints, labelled by lowest node. `search.objective` becomes the one reached."""
    if not search.graph.level.n_entries:  # the checks have shown that the only clustering there is will do
        return search.backend.asarray(search.components)

    def free(start: float, end: float) -> Array:
        part = share_of(report, start, end)
        return optimise(search, preset, part) if initial is None else restart(search, preset, initial, part)

    count, given = search.limits.n_clusters, search.objective
    starts = [free(0.0, 0.3 if count else 0.8)]
    if count:
        search.objective, finer = find_scale(search, preset, starts[0])
        if search.objective != given:
            starts = [*finer, free(0.6, 0.8)]
    found = [labels for start in starts if (labels := repair(search, start)) is not None]
    if initial is not None:
        labels = search.united(search.pieces(initial))
        found = [labels] * meets_limits(search, ClusterGraph(search, labels)) + found
    for _ in range(RETRIES):
        if not found:
            labels = repair(search, run(search, preset))
            found = [] if labels is None else [labels]
    if not found:
        raise search.limits.none_found()
    best = max(found, key=search.score)
    return improve(search, best, preset.least_gain, partial(_polish, search)) if any(search.limits) else best


def _polish(search: ConstrainedSearch, labels: Array) -> Array | None:
    """Smooth the borders that a repair has left. To keep the count, each cluster's heaviest node stays put."""
    held = search.held
    if search.limits.n_clusters:
        clusters = to_host(labels)
        heaviest = np.zeros(len(clusters), np.int64)
        np.maximum.at(heaviest, clusters, volumes := to_host(search.graph.level.volumes).astype(np.int64))
        tops = np.flatnonzero(volumes == heaviest[clusters])
        anchors = np.zeros(len(clusters), bool)
        anchors[tops[np.unique(clusters[tops], return_index=True)[1]]] = anchors[search.fixed] = True
        search.held, search.may_found = search.backend.asarray(anchors), False
    labels = search.cycled(search.pieces(labels), REWORKING)
    search.held, search.may_found = held, True
    return repair(search, labels)
