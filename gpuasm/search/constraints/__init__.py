"""Leads the one search to clusters that meet a user's constraints."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...backends import to_host
from ...backends.interface import Array
from ...objectives import Objective
from ...progress import Progress, share_of
from ..improving import better_of, improve
from ..memetic import optimise, restart
from ..merging import ClusterGraph
from ..presets import REWORKING, THOROUGH, TINY, Preset
from ..runs import run
from .apart import linkage_objective, separate, strongest_first
from .constrained import ConstrainedSearch
from .count import find_scale
from .limits import Limits, Sources
from .repair import meets_limits, repair

__all__ = ["ConstrainedSearch", "Limits", "Sources", "constrain"]

RETRIES = 2  # fresh runs, when no repair succeeds
FEW_NODES = 16  # in a tiny cluster
TRIES, LOOSENED = 8, 0.5  # on a tiny graph; and the share of the nodes that each sets alone


def constrain(
    search: ConstrainedSearch, preset: Preset, initial: Array | None, asked: Objective, report: Progress
) -> Array:
    """Clusters that meet the constraints, labelled by lowest node. `search.objective` becomes the one reached."""
    if not search.graph.level.n_entries:  # the checks have shown that the only clustering there is will do
        return search.backend.asarray(search.components)

    def free(start: float, end: float) -> Array:
        part = share_of(report, start, end)
        labels = optimise(search, preset, part) if initial is None else restart(search, preset, initial, part)
        return _without_clashes(search, preset, labels)

    starts, count = [], search.limits.n_clusters
    tries = max(preset.runs * preset.islands - 1, TRIES if 16 * search.graph.level.n_entries < TINY else 0)
    if search.limits.is_linkage:
        starts.append(_linked(search, tries, initial, asked))
    # Single moves find tiny clusters as well as the levels do, which know nothing of sources.
    if is_multilevel := not starts or tries > 0 or _typical_count(starts[0]) > FEW_NODES:
        starts.append(free(0.0, 0.3 if count else 0.8))
    if count and is_multilevel:
        given, (search.objective, finer) = search.objective, find_scale(search, preset, starts[-1])
        if search.objective != given:
            starts = [*(separate(search, labels) for labels in finer), free(0.6, 0.8)]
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


def _typical_count(labels: Array) -> float:
    """Of the nodes in the mean node's cluster."""
    counts = np.bincount(to_host(labels))
    return int((counts * counts).sum()) / len(labels)


def _linked(search: ConstrainedSearch, tries: int, initial: Array | None, asked: Objective) -> Array:
    """Tiny clusters, from the strongest edges on. Each further try sets some nodes alone."""
    greedy, singles = strongest_first(search), np.arange(len(search.node_sizes), dtype=np.int32)
    if asked.is_auto:
        search.objective = linkage_objective(search, asked, greedy)
    if len(search.fixed):
        greedy = search.connected_anew(np.where(to_host(search.held), len(singles) + singles, to_host(greedy)))
    if search.sources.max() > 2 or search.sources.min() < 0:  # one edge may have joined two entities
        groups = search.refine(search.start(search.pieces(greedy)), search.objective, THOROUGH.refine)
        greedy = better_of(search, greedy, search.united(search.pieces(groups)))
    best = separate(search, greedy)
    if initial is not None:
        best = better_of(search, separate(search, search.pieces(initial)), best)
    for _ in range(tries):
        is_loose = search.draws(len(singles)) < LOOSENED
        start = search.connected_anew(np.where(is_loose, len(singles) + singles, to_host(best)))
        best = better_of(search, best, separate(search, start, shuffle=True))
    return best


def _without_clashes(search: ConstrainedSearch, preset: Preset, labels: Array) -> Array:
    """Two nodes of a source in one cluster may show that it is two. So a run in which they are held competes."""
    if search.limits.apart is None or not len(clashing := search.limits.apart.clashing(to_host(search.united(labels)))):
        return labels
    with search.holding(clashing):
        divided = run(search, preset)
    return better_of(search, separate(search, labels), separate(search, divided))


def _polish(search: ConstrainedSearch, labels: Array) -> Array | None:
    """Smooth the borders that a repair has left. To keep the count, each cluster's heaviest node stays put."""
    anchors = np.empty(0, np.int64)
    if search.limits.n_clusters:
        order = np.argsort(-to_host(search.graph.level.volumes), kind="stable")
        anchors = order[np.unique(to_host(labels)[order], return_index=True)[1]]
    with search.holding(anchors, may_found=not search.limits.n_clusters):
        labels = search.cycled(search.pieces(labels), REWORKING)
    return repair(search, separate(search, labels))
