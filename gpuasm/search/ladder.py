"""Clusters at many resolutions for little more than the price of one: each starts from those of the last."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Contraction, Level, Partition
from ..objectives import Modularity
from .efforts import MERGING, PATIENT, QUICK, SMOOTHING, Cycle
from .leiden import Search, Stage

# Borders are smoothed on a base level, which gives way to one that has at most this share of its entries,
SMALLER_BASE = 0.4
# until it has at most this share of the graph's, or so few that only the fixed cost of a step is left.
CHEAP_BASE, SMALL_BASE = 1 / 16, 2**15
FINE_CLUSTER = 128  # nodes; a resolution is fine if it allows no larger clusters
PATIENT_FROM = 16  # at coarser resolutions, faint groups take many iterations to emerge


class Rung(NamedTuple):
    """Modularity's clusters at one resolution."""

    resolution: float
    totals: np.ndarray  # of each cluster: volume, within weight and size
    stage: Stage
    trail: tuple[tuple[Stage, Contraction], ...]  # the finer stages, from the first level up

    def labels(self, search: Search) -> Array:
        """The clusters on the first level."""
        stage = self.stage
        for fine, contraction in reversed(self.trail):
            stage = search.project(stage, contraction, fine)
        return stage.partition.labels


def climb(search: Search, resolution: float, step: float) -> Iterator[Rung]:
    """Rungs without end, from `resolution` down, each `step` times coarser than the last."""
    least_base = max(CHEAP_BASE * search.graph.level.n_entries, SMALL_BASE)
    base = search.start(None, Modularity())
    base = _merged(search, base, resolution, QUICK)
    trail: tuple[tuple[Stage, Contraction], ...] = ()
    finished = _lone_totals(search, base.level)
    while True:
        coarse, contraction = search.contract(base, base.partition.labels)
        totals = np.concatenate([finished, _node_totals(coarse.level, slice(None))])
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


def _merged(search: Search, stage: Stage, resolution: float, cycle: Cycle) -> Stage:
    """At a fine resolution one level is enough: the next rung merges whatever more levels would."""
    if resolution <= max(PATIENT_FROM, search.graph.level.n_nodes / FINE_CLUSTER):
        return search.cycle(stage, cycle, Modularity(resolution))
    moved = stage._replace(partition=Partition(*(array.copy() for array in stage.partition)))
    search.move_nodes(moved, Modularity(resolution), cycle.up[0])
    return moved


def _lone_totals(search: Search, level: Level) -> np.ndarray:
    """Those of the nodes without neighbours, which contraction leaves behind."""
    return _node_totals(level, search.backend.xp.flatnonzero(level.starts == level.ends))


def _node_totals(level: Level, nodes: Array) -> np.ndarray:
    return np.stack([to_host(column[nodes]) for column in (level.volumes, level.loops, level.sizes)], 1, dtype=np.int64)
