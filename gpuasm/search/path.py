"""The resolution path: modularity's clusters from fine to coarse, where each step starts from those of the last."""

import math
from typing import NamedTuple

import numpy as np

from ..backends import Array, Level, array_module, to_host
from ..progress import Progress, ignore
from .coarsening import first_groups
from .leiden import Search, Stage
from .presets import (
    COARSEST,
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


class _Taken(NamedTuple):
    """A step that is still on the backend."""

    resolution: float
    rows: Array
    totals: Array
    base: Level  # without its edges
    is_next_base: bool


def resolution_path(
    search: Search, base: Stage, resolution: float, ratio: float, lowest: float = 0.0, report: Progress = ignore
) -> list[Step]:
    """The clusters of `base`, and then steps that each lower the resolution by `ratio`, to `lowest` or no cut edge.

    A step merges clusters, and smooths their borders on the base. Clusters that make a much smaller level become that.
    """
    taken: list[_Taken] = []
    while True:
        coarse, contraction = search.contract(base, base.partition.labels)
        level, rows = coarse.level, contraction.coarse_nodes.take(base.partition.labels)
        is_smaller = max(4 * TINY, level.n_entries / SMALLER_BASE) <= base.level.n_entries
        # Clusters that are mostly cut may be mixed.
        is_next_base = is_smaller and bool(2 * level.loops.sum() > level.volumes.sum())
        nodes = base.level._replace(neighbours=None, weights=None, degrees=None)
        taken.append(_Taken(resolution, rows, _stacked(level), nodes, is_next_base))
        if not level.n_entries or resolution <= lowest:
            return _downloaded(taken)
        report(len(taken) / (len(taken) + 1 + math.log(resolution / max(lowest, COARSEST) + 1, ratio)))
        # While most weight is cut, a step costs as much as a run, and finds little.
        is_dear = level.n_entries >= 4 * LARGE and 2 * level.n_entries > search.graph.level.n_entries
        objective = search.modularity(resolution := resolution / (4 if is_dear and resolution > 4 else ratio))
        search.move_nodes(coarse, objective, OPENING)
        base = coarse if is_next_base else search.project(coarse, base, contraction)
        if not is_next_base:
            search.move_nodes(base, objective, PATIENT if resolution <= PATIENT_FROM else SETTLING)
            is_exact = resolution <= EXACT_FROM and search.graph.level.n_entries < LARGE
            if is_exact and not coarse.partition.totals[:, 0].all():  # some have merged
                base = search.cycle(base, LEIDEN, objective)


def _downloaded(taken: list[_Taken]) -> list[Step]:
    """All at once, which spares a GPU two waits a step."""
    _, by_step, totals_by_step, *_ = zip(*taken, strict=True)
    all_rows, all_totals = (
        np.split(to_host(array_module(arrays[0]).concatenate(arrays)), np.cumsum([len(each) for each in arrays]))
        for arrays in (by_step, totals_by_step)
    )
    steps, places, finished = [], np.arange(len(all_rows[0]), dtype=np.int32), all_totals[0][:0]
    for step, rows, totals in zip(taken, all_rows, all_totals, strict=False):
        # Contraction leaves behind the nodes without neighbours. Their rows come first, after those of earlier bases.
        done = finished
        if len(lone := np.flatnonzero(rows < 0)):
            done = np.concatenate([done, node_totals(step.base, array_module(step.rows).asarray(lone))])
            rows[lone] = np.arange(-len(lone), 0)
        rows = np.concatenate([np.arange(len(finished), dtype=np.int32), rows + len(done)])
        steps.append(Step(step.resolution, np.concatenate([done, totals]), rows, places))
        if step.is_next_base:
            finished, places = done, rows.take(places)
    return steps


def distinct_steps(search: Search, preset: Preset, highest: float, lowest: float) -> list[Step]:
    """The path over the first level between these resolutions, without the steps that merge nothing."""
    is_small = search.graph.level.n_entries < LARGE
    base = first_groups(search, preset, search.modularity(min(highest, GROUPING_RESOLUTION)))[0]
    if is_small or highest <= PATIENT_FROM:
        base = search.cycle(base, LOUVAIN._replace(first=None, is_patient=True), search.modularity(highest))
    steps = resolution_path(search, base, highest, 2 if is_small else 4, lowest)
    return list({len(step.totals): step for step in steps}.values())  # the last of equals is the smoothest


def finest_resolution(search: Search) -> float:
    """At twice this resolution, two average nodes no longer gain by joining."""
    return search.graph.level.n_nodes**2 / max(search.graph.level.n_entries, 1) / 2


def node_totals(level: Level, nodes: Array) -> np.ndarray:
    """As from `Search.totals`, with each of these nodes a cluster."""
    return to_host(_stacked(level, nodes))


def _stacked(level: Level, nodes: Array = slice(None)) -> Array:
    columns = [column[nodes] for column in (level.volumes, level.loops, level.sizes, *level.columns.T)]
    return array_module(level.volumes).stack(columns, 1, dtype=np.int64)
