"""Looks for the scale at which an objective gives about the wanted number of clusters."""

from __future__ import annotations

import math

from ...backends import to_host
from ...backends.interface import Array
from ...objectives import Objective
from ..merging import sums_by
from ..path import distinct_steps, finest_resolution, node_totals
from ..presets import Preset
from ..scale import preferring
from .constrained import ConstrainedSearch
from .repair import fit_sizes

FACTORS = tuple(math.sqrt(2.0**power) for power in range(1, 33))


def find_scale(search: ConstrainedSearch, preset: Preset, free: Array) -> tuple[Objective, list[Array]]:
    """The objective at a scale that gives clusters enough, and those of the resolution path there.

    `free` is its clustering as given. If that has clusters enough, merging them serves the objective best.
    """
    given, wanted = search.objective, search.limits.n_clusters or 0
    if given.finer(2.0) == given or _count(search, free, wanted) >= wanted:
        return given, []
    steps = distinct_steps(search, preset, finest_resolution(search), 1 / 2)
    for step in reversed(steps):
        labels = search.pieces(search.backend.asarray(step.labels))
        if len(step.totals) >= wanted and _count(search, labels, wanted) >= wanted:
            break
    objectives = [given.finer(factor) for factor in FACTORS]
    rivals = [node_totals(search.graph.level, slice(None)), *(each.totals for each in steps)]
    return preferring(search, objectives, step.totals, rivals)[0], [labels]


def _count(search: ConstrainedSearch, labels: Array, wanted: int) -> int:
    """About how many clusters the size limits will leave."""
    labels = search.united(labels)
    grain = search.graph.size // 2**31 + 1  # so that a square of node weights fits in an int64
    sizes, total = sums_by(to_host(labels), search.node_sizes) // grain, search.graph.size // grain
    # If no cluster is far above the mean size, few can be far below it.
    least = max(1, search.min_size // grain, 2 * total // wanted - search.max_size // grain)
    # A cluster that is too small may grow or pair up, but a fragment will be absorbed.
    n_viable = int(sizes[4 * sizes >= least].clip(0, least).sum()) // least
    # Where the mean node's cluster is itself too small, none may be viable, and yet the scale is too fine.
    if (typical := max(1, int((sizes * sizes).sum()) // total)) < least:
        n_viable = total // typical
    return max(n_viable, fit_sizes(search, labels, 0).count if search.min_size > 1 else 1)
