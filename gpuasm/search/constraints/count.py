"""Looks for the scale at which an objective gives about the wanted number of clusters."""

import math

import numpy as np

from ...backends import Array
from ..merging import SIZE, typical
from ..path import distinct_steps, finest_resolution, node_totals
from ..presets import Preset
from ..runs import run
from ..scale import preferring
from .constrained import ConstrainedSearch

FACTORS = tuple(math.sqrt(math.sqrt(2.0**power)) for power in range(1, 65))


def find_scale(search: ConstrainedSearch, preset: Preset, free: Array) -> Array | None:
    """Turn the objective to a scale that gives clusters enough, and return its clusters there.

    None if `free`, its clustering as given, has enough: merging those serves the objective best.
    """
    given, wanted = search.objective, search.limits.n_clusters or 0
    if given.finer(2.0) == given or _count(search, search.totals(search.united(free))[1], wanted) >= wanted:
        return None
    steps = distinct_steps(search, preset, finest_resolution(search), 1 / 2)
    step = next((step for step in reversed(steps) if _count(search, step.totals, wanted) >= wanted), steps[0])
    rivals = [node_totals(search.graph.level, slice(None)), *(each.totals for each in steps)]
    objectives = [given.finer(factor) for factor in FACTORS]
    reached, labels = preferring(search, objectives, step.totals, rivals)[0], search.backend.asarray(step.labels)
    # The path's steps are far apart, and merging at too fine a scale makes poor clusters. So runs bisect the rest.
    low, high = -1, min(objectives.index(reached) + 5, len(objectives))
    while high - low > 1:
        search.objective = objectives[middle := (low + high) // 2]
        trial = search.united(run(search, preset))
        if _count(search, search.totals(trial)[1], wanted) < wanted:
            low = middle
        else:
            high, reached, labels = middle, search.objective, trial
    search.objective = reached
    return search.pieces(labels)


def _count(search: ConstrainedSearch, totals: np.ndarray, wanted: int) -> float:
    """About how many of these clusters the size limits will leave."""
    sizes, total = totals[:, SIZE], search.graph.size
    # If no cluster is far above the mean size, few can be far below it.
    least = max(search.min_size, 2 * total // wanted - search.max_size)
    # Where the mean node's cluster is itself too small, none may be viable, and yet the scale is too fine.
    if (usual := typical(sizes)) < least:
        return total / usual
    # A cluster that is too small may grow or pair up, but a fragment will be absorbed.
    return int(sizes[sizes >= least / 4].clip(0, least).sum()) // least
