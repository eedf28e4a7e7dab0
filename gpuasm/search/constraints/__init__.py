"""Leads the one search to clusters that meet a user's constraints."""

from functools import partial

import numpy as np

from ...backends.interface import Array, Schedule, to_host
from ...objectives import Objective
from ...progress import Progress, share_of
from ..improving import improve
from ..memetic import optimise, restart
from ..merging import ClusterGraph, typical
from ..presets import FACTORS, LARGE, REWORKING, TINY, Preset
from ..runs import run
from .apart import linked, separate, without_clashes
from .constrained import ConstrainedSearch
from .count import find_scale
from .limits import Limits
from .repair import meets_limits, repair

__all__ = ["ConstrainedSearch", "Limits", "constrain"]

POLISH = REWORKING._replace(refine=Schedule(3))  # larger groups make the second level cheaper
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
    for factor in FACTORS[1:]:  # fresh runs, if no repair has succeeded or they cost next to nothing
        if not found or (tries and search.limits.bounds() and search.graph.level.n_entries < TINY):
            labels = repair(search, separate(search, run(search, preset, factor)))
            found += [] if labels is None else [labels]
    if not found:
        raise search.limits.none_found()
    best = max(found, key=search.score) if found[1:] else found[0]
    if not (search.limits.bounds() or (is_multilevel and any(search.limits))):
        return best
    # A polish mostly wins back what the repair has lost. On a large graph each costs more than a run.
    least_gain, score = preset.least_gain, search.score(best)
    if not tries and search.limits.apart is None and search.graph.level.n_entries >= LARGE:
        if search.score(starts[0]) - score < least_gain * abs(score):
            return best
        least_gain *= 4
    return improve(search, best, least_gain, partial(_polish, search))


def _polish(search: ConstrainedSearch, labels: Array) -> Array | None:
    """Smooth the borders that a repair has left. To keep the count, each cluster's heaviest node stays put."""
    anchors = np.empty(0, np.int64)
    if search.limits.n_clusters:
        order = np.argsort(-to_host(search.graph.level.volumes), kind="stable")
        anchors = order[np.unique(to_host(labels)[order], return_index=True)[1]]
    with search.holding(anchors, may_found=not search.limits.n_clusters):
        labels = search.cycled(search.pieces(labels), POLISH)
    return repair(search, separate(search, labels))
