"""Brings clusters up to date with a graph that has changed, and works only where it has.

A cluster is touched if one of its nodes has changed. Only the nodes of touched clusters move, and only along an edge.
So a cluster that is neither touched nor next to a touched one comes back as it was, whatever the rounding.

A few random changes touch every large cluster, so being touched costs little: the changed nodes move if they gain.
The weight that has changed adds up, from one update to the next, as a cluster's wear. Worn clusters are reworked.

Some gains need many clusters to change at once. So from time to time an overhaul reworks the touched clusters and
their neighbours together. It sees no edge to any other cluster, which keeps the promise above.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..backends import to_host
from ..backends.interface import Backend, Partition, Schedule
from ..graph.storage import Local
from ..objectives import Objective
from ..objectives.information import FunctionOfSums
from ..objectives.tracing.formula import trace
from ..progress import Progress
from .leiden import Search, Stage
from .local_optimum import ENTRIES_AT_A_TIME
from .merging import SIZE, VOLUME, WITHIN
from .path import node_totals
from .regions import rework
from .solvers import Request, score

CHEAP = 2**16  # stored entries; touched clusters that have no more between them are all reworked
WORN_OUT = 0.1  # wear as a share of the volume
# A cluster is also reworked if changes pile up on it: this many times its share of them, and this many mean weights.
PILED_UP, BY_CHANCE = 4, 32
# The wear between overhauls, as a share of the graph's volume, is set so that each gains this share of the score.
FIRST_INTERVAL, INTERVALS, TOLERATED = 0.03, (0.004, 0.08), 0.001
WAKINGS = 3
NUDGE = Schedule(iterations=2)
QUANTA = 1024  # to a mean weight. Whole numbers add up alike in any order
PRECISE_BITS = 34  # in a node's mean integer weight, for the totals to stand in for the weights as given


class Revised(NamedTuple):
    """Plain data on the host. Labels from those of the start on are new clusters, and some labels may be unused."""

    moved: np.ndarray  # the nodes whose label has changed
    targets: np.ndarray
    wear: np.ndarray  # by label
    interval: float
    quality: float
    backend: str


def _is_sum(objective: Objective) -> bool:
    return objective.solver == "search" and not isinstance(objective, FunctionOfSums)


def is_local(objective: Objective) -> bool:
    """Whether a cluster's score is free of the graph's volume."""
    return _is_sum(objective) and trace(objective, 1.0, 1.0) == trace(objective, 3.0, 1.0)


@dataclass(frozen=True)
class Revision:
    """The job of `update`. Its arrays are on the host."""

    request: Request
    start: np.ndarray  # int32 labels from 0, without gaps. Each new node is alone
    wear: np.ndarray  # by label, from earlier updates. It is infinite for a new node, and where the changes are unknown
    touched: np.ndarray  # by label
    nodes: np.ndarray  # as in a `Difference`
    amounts: np.ndarray
    free: np.ndarray | None = None  # if old nodes are held, the new ones
    growth: float = 0.0  # the share by which the graph's volume has changed
    interval: float = FIRST_INTERVAL

    def __call__(self, graph: Local, engine: Backend, report: Progress) -> Revised:
        objective, labels, wear, quality = self.request.objective, self.start, self.wear, math.nan
        interval = self.interval
        objective.on(graph.encoded.model)  # refuses a kind of graph that it has no meaning on
        if self.touched.any() or (self.growth and len(labels) and not is_local(objective)):
            if _is_sum(objective) and not any(self.request.limits):
                clusters, interval = self._searched(Search(engine, graph.encoded, objective, self.request.seed))
                labels, wear, quality = clusters.labels, clusters.wear, clusters.quality(graph)
            else:
                labels, wear = self._solved(graph, engine, report), np.zeros(graph.n_nodes)
        if not math.isfinite(quality):
            numbers = np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1
            quality = score(numbers[labels], objective, graph, engine, report)[0]
        moved = np.flatnonzero(labels != self.start)
        return Revised(moved, labels[moved], wear, interval, quality, engine.name)

    def _solved(self, graph: Local, engine: Backend, report: Progress) -> np.ndarray:
        """Limits on sizes, and objectives that are no sum over clusters, take the whole search from the labels on."""
        held = None if self.free is None else np.isin(np.arange(graph.n_nodes), self.free, invert=True)
        if held is None and is_local(self.request.objective):
            held = ~self.touched[self.start]
        return to_host(replace(self.request, start=self.start, held=held)(graph, engine, report).labels)

    def _searched(self, search: Search) -> tuple[_Clusters, float]:
        graph, touched = search.graph, self.touched
        mean_weight = graph.total / graph.level.n_entries if graph.level.n_entries else 1.0
        quanta = np.ceil(self.amounts * (QUANTA / mean_weight))
        changed = np.bincount(self.start[self.nodes], quanta, len(touched)) * (mean_weight / QUANTA)
        clusters = _Clusters(search, self.start, self.wear + changed)
        if self.free is not None:
            clusters.rework(self.free, self.request.effort)
            return clusters, self.interval
        volumes = clusters.totals[:, VOLUME] * graph.unit
        if self.growth and not is_local(search.objective):  # the scale itself has moved under every cluster
            touched, clusters.wear = np.ones_like(touched), clusters.wear + self.growth * volumes
        is_large = int(clusters.totals[touched, VOLUME].sum()) * graph.unit > CHEAP * mean_weight
        # Wear beyond the volume stands for a new node or an unknown change, which is due by itself.
        worn = math.fsum(clusters.wear[touched & (clusters.wear <= volumes)]) / graph.total if is_large else 0.0
        if worn >= self.interval:
            before = clusters.scores()
            clusters.rework(clusters.with_neighbours(touched), self.request.effort, is_closed=True)
            return clusters, _next_interval(worn, before, clusters.scores())
        is_due = touched
        if is_large:
            share = quanta.sum() * (mean_weight / QUANTA) / graph.total
            is_piled_up = changed >= PILED_UP * share * volumes + BY_CHANCE * mean_weight
            is_due = touched & (is_piled_up | (clusters.wear >= WORN_OUT * volumes))
            clusters.nudge(self.nodes, touched)
        clusters.connect(self.start, touched)
        # The clusters that have come about on the way are due as well.
        is_due = np.append(is_due, np.ones(len(clusters.wear) - len(is_due), bool)) & (clusters.totals[:, SIZE] > 0)
        if is_due.any():
            clusters.rework(np.flatnonzero(is_due.take(clusters.labels)), self.request.effort)
        return clusters, self.interval


def _next_interval(worn: float, before: np.ndarray, after: np.ndarray) -> float:
    """From the clusters' scores around an overhaul of so much wear."""
    gain, (least, most) = math.fsum(after) - math.fsum(before), INTERVALS
    return min(most, max(least, worn * TOLERATED * math.fsum(abs(after)) / gain)) if gain > 0 else most


class _Clusters:
    """Labels on the host, with each label's wear and integer totals. One pass over the rows starts those."""

    def __init__(self, search: Search, labels: np.ndarray, wear: np.ndarray) -> None:
        self.search, self.labels, self.wear = search, labels.copy(), wear
        self.totals = search.totals(search.backend.asarray(labels))[1]

    def _new_labels(self, count: int) -> np.ndarray:
        self.wear = np.append(self.wear, np.zeros(count))
        self.totals = np.vstack([self.totals, np.zeros((count, self.totals.shape[1]), np.int64)])
        return np.arange(len(self.wear) - count, len(self.wear), dtype=np.int32)

    def _move(self, nodes: np.ndarray, targets: np.ndarray) -> None:
        """The nodes ascend, and each gets another label than it has."""
        owners, neighbours, weights = self.search.edges_of(nodes)
        own = node_totals(self.search.graph.level, self.search.backend.asarray(nodes))
        before = self.labels[nodes], self.labels[owners], self.labels[neighbours]
        self.labels[nodes] = targets
        after = targets, self.labels[owners], self.labels[neighbours]
        links = weights.astype(np.int64) * (1 + (before[2] == after[2]))  # between two that move, it is listed twice
        for sign, (labels, here, there) in ((-1, before), (1, after)):
            np.add.at(self.totals, labels, sign * own)
            np.add.at(self.totals[:, WITHIN], here[here == there], sign * links[here == there])

    def _stage(self) -> Stage:
        search, level = self.search, self.search.graph.level
        program = search.formula(search.objective).program
        tracked = [VOLUME] + [WITHIN] * program.tracks_within + [SIZE] * program.tracks_size
        tracked += range(SIZE + 1, SIZE + 1 + program.n_columns)
        totals = search.backend.xp.zeros((level.n_nodes, len(tracked)), level.volumes.dtype)
        totals[: len(self.totals)] = search.backend.asarray(self.totals[:, tracked].astype(totals.dtype))
        return Stage(level, Partition(search.backend.asarray(self.labels.copy()), totals), None)

    def nudge(self, awake: np.ndarray, touched: np.ndarray) -> None:
        """Move these nodes, then the neighbours of those that moved, and so on. Untouched clusters lose none."""
        search, backend, stage = self.search, self.search.backend, self._stage()
        labels, held = stage.partition.labels, backend.xp.ones(len(self.labels), bool)
        for _ in range(WAKINGS):
            chosen = backend.asarray(awake[touched[self.labels[awake]]])
            if not len(chosen):
                break
            held[chosen], before = False, labels[chosen]
            search.move_nodes(stage._replace(held=held), search.objective, NUDGE)
            held[chosen] = True
            awake = search.edges_of(np.unique(to_host(chosen[labels[chosen] != before])))[1]
        moved = np.flatnonzero((labels := to_host(labels)) != self.labels)
        targets = labels[moved]
        is_vacancy = targets >= len(touched)
        vacancies, places = np.unique(targets[is_vacancy], return_inverse=True)
        targets[is_vacancy] = self._new_labels(len(vacancies))[places]
        self._move(moved, targets)

    def connect(self, start: np.ndarray, touched: np.ndarray) -> None:
        """Give each piece of a cluster but the largest a new label. Nodes of untouched clusters keep theirs."""
        pieces = to_host(self.search.pieces(self.search.backend.asarray(self.labels)))
        roots = np.flatnonzero(pieces == np.arange(len(pieces), dtype=np.int32))
        is_broken = np.bincount(self.labels[roots]) > 1
        if not is_broken.any():
            return
        roots, nodes = roots[is_broken[self.labels[roots]]], np.flatnonzero(is_broken.take(self.labels))
        numbers = np.empty(len(pieces), np.int32)
        numbers[roots] = np.arange(len(roots))
        pieces, owners = numbers[pieces[nodes]], self.labels[roots]
        stays = np.zeros(len(roots), bool)
        stays[pieces[~touched[start[nodes]]]] = True
        order = np.lexsort((-np.bincount(pieces), ~stays, owners))
        stays[order[np.unique(owners[order], return_index=True)[1]]] = True
        owners[~stays] = self._new_labels(int(np.count_nonzero(~stays)))
        leaves = ~stays[pieces]
        self._move(nodes[leaves], owners[pieces[leaves]])

    def with_neighbours(self, chosen: np.ndarray) -> np.ndarray:
        """The nodes of the clusters under this mask, and of those next to them."""
        is_near, nodes = chosen.copy(), np.flatnonzero(chosen.take(self.labels))
        if not chosen.all():
            for part in np.array_split(nodes, 1 + self.search.graph.level.n_entries // ENTRIES_AT_A_TIME):
                is_near[self.labels[self.search.edges_of(part)[1]]] = True
        return np.flatnonzero(is_near.take(self.labels))

    def rework(self, nodes: np.ndarray, effort: str, is_closed: bool = False) -> None:
        if not len(nodes):
            return
        found = rework(self.search, self.labels, self.totals, nodes, effort, is_closed)
        self.totals[self.labels[nodes]] = 0
        labels = np.append(found.around, self._new_labels(len(found.totals) - len(found.around)))
        self.labels[nodes], self.totals[labels] = labels[found.places], found.totals

    def scores(self) -> np.ndarray:
        return self.search.scores(self.totals[self.totals[:, SIZE] > 0])

    def quality(self, graph: Local) -> float:
        """NaN if rounding the weights could show in it, or if a pass over the weights as given costs little."""
        level, is_whole = graph.encoded.level, graph.encoded.unit == 1 and graph.volume < 2**53
        is_exact = is_whole or not len(level.weights)
        if level.n_entries <= CHEAP or not (
            is_exact or bool((level.volumes >> PRECISE_BITS >= level.ends - level.starts).all())
        ):
            return math.nan
        return float(self.scores().sum())
