"""Chooses an objective's scale from the graph.

It climbs a ladder of resolutions, and takes the clusters that have much evidence, that persist when the resolution
changes, and that are few. The objective then gets the scale at which it prefers those clusters to the
others.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..objectives import DEFAULT, AdaptiveScaleModularity, Objective
from .evidence import ledger, negative_volume
from .ladder import climb, effective_count
from .leiden import Search

LEAST_EVIDENCE = 1 / 3  # as a share of the most at any resolution
LEAST_DRIFT = 0.05  # a count that changes by less from one resolution to the next is as good as constant
ONE_CLUSTER = 1.3  # the effective count of a giant with scraps
COARSEST = 1 / 8
# An objective's own scale for some clusters lies among these multiples of their resolution.
NEARBY = tuple(math.sqrt(2.0**power) for power in range(-4, 3))


class Candidate(NamedTuple):
    """What the choice needs to know of the clusters at one scale."""

    evidence: float
    cost: float  # the bits that the labels take
    effective: float  # the effective count of clusters
    totals: np.ndarray

    @classmethod
    def of(cls, search: Search, totals: np.ndarray) -> Candidate:
        saved, cost = ledger(search, totals)
        return cls(saved - cost, cost, effective_count(totals), totals)

    @property
    def divides(self) -> bool:
        """Whether there are several clusters, with more inside them than chance would put there."""
        return self.effective > ONE_CLUSTER and self.evidence > -self.cost


def best_scale(candidates: Sequence[Candidate], eligible: int | None = None) -> int:
    """The position of the best of the first `eligible` candidates, which are in the order of their scales."""
    positions = range(eligible or len(candidates))
    most = max(candidates[at].evidence for at in positions)
    split = [at for at, each in enumerate(candidates) if each.divides or each.evidence == most > 0]
    usable = [at for at in split if at in positions] or positions
    if most <= 0:  # the fewest clusters always lose least, so go by the share of their cost that they earn back
        return max(usable, key=lambda at: candidates[at].evidence / (candidates[at].cost or 1.0))

    def merit(at: int) -> float:
        bits, _, count, _ = candidates[at]
        ratios = [count / candidates[other].effective for other in (at - 1, at + 1) if other in split] or [1.0]
        drift = 1 - sum(min(ratio, 1 / ratio) for ratio in ratios) / len(ratios)
        # Evidence alone keeps rising towards small patches of a geometric graph, so the count weighs against it.
        return bits / math.sqrt((LEAST_DRIFT + drift) * math.sqrt(count))

    merits = {at: merit(at) for at in usable if candidates[at].evidence >= LEAST_EVIDENCE * most}
    ties = [at for at in merits if merits[at] == max(merits.values())]
    return ties[len(ties) // 2]


def choose_scale(search: Search, n_clusters: int | None = None) -> Objective:
    """`search.objective` at the scale that suits the graph, or that gives a little over `n_clusters`."""
    if not search.graph.level.n_entries:
        return search.objective.at_resolution(1.0, search.graph.total or 1.0, search.graph.level.n_nodes or 1)
    resolutions: list[float] = []
    candidates: list[Candidate] = []
    for resolution, totals, _, _ in climb(search, None, 2):
        last = candidates[-1] if candidates and totals is candidates[-1].totals else Candidate.of(search, totals)
        resolutions.append(resolution)
        candidates.append(last)
        most = max(each.evidence for each in candidates)
        is_spent = last.effective < n_clusters / 2 if n_clusters else last.evidence < LEAST_EVIDENCE * most > 0
        if is_spent or resolution < COARSEST or last.effective <= ONE_CLUSTER:
            break
    if n_clusters:
        n_isolated = search.graph.level.n_nodes - int(last.totals[:, 2].sum())
        enough = [
            len(each.totals) + n_isolated >= n_clusters and 2 * each.effective >= n_clusters for each in candidates
        ]
        chosen = max([at for at, resolution in enumerate(resolutions) if enough[at] and resolution >= 1], default=0)
    elif _are_cohesive(candidates[0].totals):
        chosen = 0
    else:
        chosen = best_scale(candidates, sum(resolution >= COARSEST for resolution in resolutions))
    rivals = [each.totals for each in candidates[max(0, chosen - 2) : chosen + 3]]
    objective, divides = _preferring(search, resolutions[chosen], candidates[chosen].totals, rivals)
    if divides or n_clusters or search.objective != DEFAULT or not search.graph.model.factors:
        return objective
    # Groups that only direction or layer reveals keep no more weight inside than chance does, and at γ = 2 one
    # cluster beats them at every scale. So the default takes γ = 0, which is modularity.
    return AdaptiveScaleModularity(search.graph.total, gamma=0)


def _are_cohesive(totals: np.ndarray) -> bool:
    """Whether nearly all the groups have over two thirds of their weight inside.

    If the first groups do, they are the clusters, as in a ring of cliques, however dear their labels are in bits.
    """
    volumes, within = totals[:, 0], totals[:, 1]
    return 100 * int(volumes[within <= 2 * (volumes - within)].sum()) < int(volumes.sum())


def _preferring(
    search: Search, resolution: float, totals: np.ndarray, rivals: list[np.ndarray]
) -> tuple[Objective, bool]:
    """The objective amid the scales at which these clusters beat their rivals and one cluster, or come closest.

    Also whether they do beat one cluster there.
    """
    graph, whole = search.graph, totals.sum(axis=0, keepdims=True)
    whole[0, 1] = whole[0, 0] - 2 * round(negative_volume(search, totals) / graph.unit)
    entrants = [totals, whole, *(each for each in rivals if each is not totals)]
    owners, clusters = np.repeat(np.arange(len(entrants)), list(map(len, entrants))), np.concatenate(entrants)
    size = int(whole[0, 2]) * graph.model.size_unit
    objectives = [search.objective.at_resolution(resolution * factor, graph.total, size) for factor in NEARBY]
    # bincount adds in order, so the sums have the same bits everywhere.
    scores = np.array([np.bincount(owners, search.exact_formula(each).scores(clusters)) for each in objectives])
    shortfalls = (scores.max(axis=1) - scores[:, 0]) / abs(scores).max(axis=1).clip(np.finfo(float).tiny)
    closest = np.flatnonzero(shortfalls == shortfalls.min())
    middle = closest[len(closest) // 2]
    return objectives[middle], bool(scores[middle, 0] > scores[middle, 1])
