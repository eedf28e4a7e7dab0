"""The resolution path: modularity's clusters from fine to coarse, where each step starts from those of the last."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..backends import array_module, to_host
from ..backends.interface import Array, Level
from .coarsening import first_groups
from .leiden import Search, Stage
from .presets import (
    EXACT_FROM,
    GROUPING_RESOLUTION,
    LARGE,
    LEIDEN,
    LOUVAIN,
    OPENING,
    PATIENT,
    PATIENT_FROM,
    SETTLING,
    SMALLER_BASE,
    TINY,
    Preset,
)


class Step(NamedTuple):
    """The clusters at one resolution, on the host."""

    resolution: float
    totals: np.ndarray  # a row for each cluster, as from `Search.totals`
    rows: np.ndarray  # for each node of the base, its cluster's row
    places: np.ndarray  # for each node of the path's first level, its node in the base

    @property
    def labels(self) -> np.ndarray:
        """For each node of the path's first level, its cluster's row."""
        return self.rows.take(self.places)


def resolution_path(search: Search, base: Stage, resolution: float, ratio: float) -> Iterator[Step]:
    """The clusters of `base`, and then steps that each lower the resolution by `ratio`, until no edge is cut.

    A step merges clusters, and smooths their borders on the base. Clusters that make a much smaller level become that.
    """
    places, finished = np.arange(base.level.n_nodes, dtype=np.int32), None
    while True:
        coarse, contraction = search.contract(base, base.partition.labels)
        rows = to_host(contraction.coarse_nodes.take(base.partition.labels))
        totals = node_totals(coarse.level, slice(None))
        # Contraction leaves behind the nodes without neighbours. Their rows come first, after those of earlier bases.
        n_earlier, done = 0 if finished is None else len(finished), totals[:0] if finished is None else finished
        if len(lone := np.flatnonzero(rows < 0)):
            done = np.concatenate([done, node_totals(base.level, search.backend.asarray(lone))])
            rows[lone] = np.arange(-len(lone), 0)
        rows = np.concatenate([np.arange(n_earlier, dtype=np.int32), rows + len(done)])
        yield Step(resolution, np.concatenate([done, totals]), rows, places)
        if not coarse.level.n_entries:
            return
        resolution /= ratio
        objective = search.modularity(resolution)
        search.move_nodes(coarse, objective, OPENING)
        is_smaller = max(4 * TINY, coarse.level.n_entries / SMALLER_BASE) <= base.level.n_entries
        if is_smaller and 2 * totals[:, 1].sum() > totals[:, 0].sum():  # clusters that are mostly cut may be mixed
            base, finished, places = coarse, done, rows.take(places)
        else:
            base = search.project(coarse, base, contraction)
            search.move_nodes(base, objective, PATIENT if resolution <= PATIENT_FROM else SETTLING)
            is_exact = resolution <= EXACT_FROM and search.graph.level.n_entries < LARGE
            if is_exact and not coarse.partition.totals[:, 0].all():  # some have merged
                base = search.cycle(base, LEIDEN, objective)


def distinct_steps(search: Search, preset: Preset, highest: float, lowest: float) -> list[Step]:
    """The path over the first level between these resolutions, without the steps that merge nothing."""
    is_small, steps = search.graph.level.n_entries < LARGE, list[Step]()
    base = first_groups(search, preset, search.modularity(min(highest, GROUPING_RESOLUTION)))[0]
    if is_small or highest <= PATIENT_FROM:
        base = search.cycle(base, LOUVAIN._replace(first=None, is_patient=True), search.modularity(highest))
    for step in resolution_path(search, base, highest, 2 if is_small else 4):
        if not steps or len(step.totals) != len(steps[-1].totals):
            steps.append(step)
        if step.resolution <= lowest:
            break
    return steps


def finest_resolution(search: Search) -> float:
    """At twice this resolution, two average nodes no longer gain by joining."""
    return search.graph.level.n_nodes**2 / max(search.graph.level.n_entries, 1) / 2


def node_totals(level: Level, nodes: Array) -> np.ndarray:
    """As from `Search.totals`, with each of these nodes a cluster."""
    columns = [column[nodes] for column in (level.volumes, level.loops, level.sizes, *level.columns.T)]
    return to_host(array_module(level.volumes).stack(columns, 1, dtype=np.int64))
