"""Looks for the scale at which an objective gives about the wanted number of clusters."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...backends import to_host
from ...backends.interface import Array
from ...objectives import Objective
from ...progress import Progress
from ..efforts import Plan
from ..evolution import optimise
from ..merging import sums_by
from .constrained import ConstrainedSearch
from .repair import fit_sizes

PROBE_CYCLES = 2  # one cycle leaves fragments, which would count as clusters
MAX_PROBES = 16
ENOUGH_PROBES = 8  # once there are counts on both sides
MAX_STALLS = 4  # steps in a row that bring the count no nearer
MAX_NARROWINGS = 2  # the count is not monotone, so more would chase noise that merging mends for less
FIRST_STEP, MAX_STEP = 4.0, 16.0


class Probe(NamedTuple):
    factor: float  # on the objective's taste for small clusters
    objective: Objective
    n_clusters: int
    labels: Array


def find_scale(search: ConstrainedSearch, plan: Plan, free: Array, report: Progress) -> tuple[Objective, list[Array]]:
    """The objective at the scale reached, and clusterings near it to repair. `search` is left at any scale.

    `free` is its clustering as given. If that has clusters enough, merging them serves the objective best.
    """
    given, short_plan, wanted = search.objective, Plan(plan.cycles[:PROBE_CYCLES]), search.limits.n_clusters or 0
    if given.finer(2.0) == given:
        return given, []
    below = above = nearest = None
    factor, narrowings, stalls = 1.0, 0, 0
    for index in range(MAX_PROBES):
        search.objective = given.finer(factor) if index else given
        labels = optimise(search, short_plan, None, lambda fraction: None) if index else free
        probe = Probe(factor, search.objective, _count(search, labels, wanted), labels)
        report((index + 1) / MAX_PROBES)
        if wanted <= probe.n_clusters <= (wanted + wanted // 10 if index else math.inf):
            return probe.objective, [labels]
        if nearest is None or abs(probe.n_clusters - wanted) < 0.9 * abs(nearest.n_clusters - wanted):
            nearest, stalls = probe, 0
        else:
            stalls += 1
        below, above = (probe, above) if probe.n_clusters < wanted else (below, probe)
        if below and above:
            factor, narrowings = _between(below, above, wanted), narrowings + (above.n_clusters <= 2 * wanted)
        else:
            factor *= _step(wanted / probe.n_clusters, stalls > 0, MAX_STEP if index else FIRST_STEP)
        is_stuck = stalls >= MAX_STALLS and not (below and above)
        if is_stuck or narrowings > MAX_NARROWINGS or (below and above and index + 1 >= ENOUGH_PROBES):
            break
    if below and above:
        return given.finer(factor), [above.labels]
    assert nearest is not None
    return nearest.objective, [nearest.labels]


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


def _step(ratio: float, stalled: bool, longest: float) -> float:
    """Counts grow about as the root of the resolution. Only exactly rounded operations may decide a scale."""
    size = longest if stalled else min(longest, max(1.5, ratio * ratio, 1 / (ratio * ratio)))
    return size if ratio > 1 else 1 / size


def _between(below: Probe, above: Probe, wanted: int) -> float:
    if above.factor > 3 * below.factor:
        return math.sqrt(below.factor * above.factor)
    low, middle, high = map(math.sqrt, (below.n_clusters, wanted, above.n_clusters))
    share = min(0.85, max(0.15, (middle - low) / (high - low)))
    return below.factor + share * (above.factor - below.factor)
