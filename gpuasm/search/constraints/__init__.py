"""Leads the one search to clusters that meet a user's constraints."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...backends import to_host
from ...backends.interface import Array
from ...objectives import Objective
from ...progress import Progress, share_of
from ..improving import improve
from ..memetic import optimise, restart
from ..merging import ClusterGraph
from ..presets import REWORKING, TINY, Preset
from ..runs import run
from .apart import linked, separate, without_clashes
from .constrained import ConstrainedSearch
from .count import find_scale, typical
from .limits import Limits
from .repair import meets_limits, repair

__all__ = ["ConstrainedSearch", "Limits", "constrain"]

RETRIES = 4  # fresh runs, when no repair succeeds
FEW_NODES = 16  # in a tiny cluster
TRIES = 8  # to link the records of a tiny graph


def constrain(
    search: ConstrainedSearch, preset: Preset, initial: Array | None, asked: Objective, report: Progress
) -> Array:
    """Clusters that meet the constraints, labelled by lowest node. `search.objective` becomes the one reached."""
    if not search.graph.level.n_entries:  # the checks have shown that the only clustering there is will do
        return search.backend.asarray(search.components)

    starts = []
    tries = max(preset.runs * preset.islands - 1, TRIES if 16 * search.graph.level.n_entries < TINY else 0)
    if search.limits.is_linkage:
        starts.append(linked(search, tries, initial, asked))
    # Single moves find tiny clusters as well as the levels do, which know nothing of sources.
    if is_multilevel := not starts or tries > 0 or typical(np.bincount(to_host(starts[0]))) > FEW_NODES:
        part = share_of(report, 0, 0.8)
        free = optimise(search, preset, part) if initial is None else restart(search, preset, initial, part)
        starts.append(without_clashes(search, preset, free))
        if search.limits.n_clusters and (finer := find_scale(search, preset, starts[-1])) is not None:
            starts = [separate(search, finer)]
    found = [labels for start in starts if (labels := repair(search, start)) is not None]
    if initial is not None and meets_limits(
        search, ClusterGraph(search, labels := search.connected_anew(to_host(initial)))
    ):
        found.insert(0, labels)
    for _ in range(RETRIES):
        if not found:
            labels = repair(search, separate(search, run(search, preset)))
            found = [] if labels is None else [labels]
    if not found:
        raise search.limits.none_found()
    best = max(found, key=search.score) if found[1:] else found[0]
    needs_polish = search.limits.bounds() or (is_multilevel and any(search.limits))
    return improve(search, best, preset.least_gain, partial(_polish, search)) if needs_polish else best


def _polish(search: ConstrainedSearch, labels: Array) -> Array | None:
    """Smooth the borders that a repair has left. To keep the count, each cluster's heaviest node stays put."""
    anchors = np.empty(0, np.int64)
    if search.limits.n_clusters:
        order = np.argsort(-to_host(search.graph.level.volumes), kind="stable")
        anchors = order[np.unique(to_host(labels)[order], return_index=True)[1]]
    with search.holding(anchors, may_found=not search.limits.n_clusters):
        labels = search.cycled(search.pieces(labels), REWORKING)
    return repair(search, separate(search, labels))
