"""Clusters at many resolutions for little more than the price of one: each starts from those of the last."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Contraction, Level, Partition
from ..objectives import Modularity
from .efforts import MERGING, PATIENT, QUICK, SMOOTHING, Cycle, is_noisy, paced, patiently
from .leiden import Search, Stage

# Borders are smoothed on a base level, which gives way to one that has at most this share of its entries,
SMALLER_BASE = 0.4
# until it has at most this share of the graph's, or so few that only the fixed cost of a step is left.
CHEAP_BASE, SMALL_BASE = 1 / 16, 2**15
FINE_CLUSTER = 128  # nodes; a resolution is fine if it allows no larger clusters
PATIENT_FROM = 16  # at coarser resolutions, faint groups take many iterations to emerge
OPENING = 8  # a resolution that lets groups form, and keeps those of a dense graph from running together


class Rung(NamedTuple):
    """Modularity's clusters at one resolution."""

    resolution: float
    totals: np.ndarray  # a row for each cluster, as from `Search.totals`
    stage: Stage
    trail: tuple[tuple[Stage, Contraction], ...]  # the finer stages, from the first level up

    def labels(self, search: Search) -> Array:
        """The clusters on the first level."""
        stage = self.stage
        for fine, contraction in reversed(self.trail):
            stage = search.project(stage, contraction, fine)
        return stage.partition.labels


def climb(search: Search, resolution: float | None, step: float) -> Iterator[Rung]:
    """Rungs without end, each `step` times coarser than the last.

    Without a `resolution` to start from, the first rung is the smallest groups that nodes form by themselves.
    """
    least_base = max(CHEAP_BASE * search.graph.level.n_entries, SMALL_BASE)
    base = search.start(None, Modularity())
    if resolution is None:
        opening = min(OPENING, max(1, base.level.n_nodes**2 / base.level.n_entries / 2))
        base, (coarse, contraction) = _opened(search, base, Modularity(opening))
    else:
        base = _merged(search, base, resolution, QUICK)
        coarse, contraction = search.contract(base, base.partition.labels)
    trail: tuple[tuple[Stage, Contraction], ...] = ()
    finished = _lone_totals(search, base.level)
    while True:
        totals = np.concatenate([finished, node_totals(coarse.level, slice(None))])
        if resolution is None:
            resolution = math.ldexp(1, math.frexp(max(opening / 2, effective_count(totals) / OPENING))[1])
        yield Rung(resolution, totals, base, trail)
        while True:
            resolution /= step
            merged = _merged(search, coarse, resolution, MERGING)
            if int(search.backend.xp.count_nonzero(merged.partition.totals[:, 0])) < coarse.level.n_nodes:
                break
            yield Rung(resolution, totals, base, trail)
        is_smaller = least_base < base.level.n_entries and coarse.level.n_entries <= SMALLER_BASE * base.level.n_entries
        if is_smaller and 2 * totals[:, 1].sum() > totals[:, 0].sum():  # clusters that are mostly cut may be mixed
            trail, base = (*trail, (base, contraction)), merged
            finished = np.concatenate([finished, _lone_totals(search, base.level)])
        else:
            base = search.project(merged, contraction, base)
            search.move_nodes(base, Modularity(resolution), PATIENT if resolution <= PATIENT_FROM else SMOOTHING)
        coarse, contraction = search.contract(base, base.partition.labels)


def effective_count(totals: np.ndarray) -> float:
    """How many equal clusters would hold two random ends of edges together as often."""
    volumes = totals[:, 0].astype(np.float64)
    return math.fsum(volumes) ** 2 / (math.fsum(volumes * volumes) or 1.0)


def _opened(search: Search, stage: Stage, objective: Modularity) -> tuple[Stage, tuple[Stage, Contraction]]:
    """The first groups, and their contraction. On a noisy graph they take a second level to form."""
    level, schedule = stage.level, QUICK.up[0]
    search.move_nodes(stage, objective, paced(schedule, level))
    coarse, contraction = search.contract(stage, stage.partition.labels)
    if not (schedule and is_noisy(coarse.level, level)):
        return stage, (coarse, contraction)
    search.move_nodes(coarse, Modularity(2), patiently(schedule))
    stage = search.project(coarse, contraction, stage)
    search.move_nodes(stage, objective, SMOOTHING)
    return stage, search.contract(stage, stage.partition.labels)


def _merged(search: Search, stage: Stage, resolution: float, cycle: Cycle) -> Stage:
    """At a fine resolution one level is enough: the next rung merges whatever more levels would."""
    if resolution <= max(PATIENT_FROM, search.graph.level.n_nodes / FINE_CLUSTER):
        return search.cycle(stage, cycle, Modularity(resolution))
    moved = stage._replace(partition=Partition(*(array.copy() for array in stage.partition)))
    search.move_nodes(moved, Modularity(resolution), cycle.up[0])
    return moved


def _lone_totals(search: Search, level: Level) -> np.ndarray:
    """Those of the nodes without neighbours, which contraction leaves behind. Those without any edge are left out."""
    return node_totals(level, search.backend.xp.flatnonzero((level.starts == level.ends) & (level.volumes > 0)))


def node_totals(level: Level, nodes: Array) -> np.ndarray:
    """As from `Search.totals`, with each of these nodes a cluster."""
    columns = (level.volumes, level.loops, level.sizes, *level.columns.T)
    return np.stack([to_host(column[nodes]) for column in columns], 1, dtype=np.int64)
