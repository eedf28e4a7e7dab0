"""Brings clusters up to date with a graph that has changed, and works only where it has.

A cluster is touched if one of its nodes has changed. Only the nodes of touched clusters ever move, and only along an
edge. So a cluster that is neither touched nor next to a touched one comes back as it was, whatever the rounding.

A few random changes touch every large cluster, so being touched costs little: the changed nodes move if they gain.
The weight that has changed adds up, from one update to the next, as a cluster's wear. Worn clusters are reworked.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Backend, Schedule
from ..graph.storage import Local
from ..objectives import Objective
from ..objectives.information import FunctionOfSums
from ..objectives.tracing.formula import trace
from ..progress import Progress
from .leiden import Search, Stage
from .nesting import by_lowest_node
from .regions import rework
from .solvers import Request

CHEAP = 2**16  # stored entries; touched clusters that have no more between them are all reworked
WORN_OUT = 0.1  # wear as a share of the volume
# So is a cluster on which changes pile up: this many times its share of them, and this many mean weights more.
PILED_UP, BY_CHANCE = 4, 8
WAKINGS = 4
NUDGE = Schedule(iterations=2)
QUANTA = 1024  # to a mean weight. Whole numbers add up alike in any order


class Revised(NamedTuple):
    """Clusters in the order of their lowest nodes, as plain data on the host."""

    labels: np.ndarray
    quality: float
    sizes: np.ndarray
    wear: np.ndarray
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
    start: np.ndarray  # int32 labels below the node count. Each new node is alone
    wear: np.ndarray  # by label, from earlier updates. It is infinite for a new node, and where the changes are unknown
    touched: np.ndarray  # by label
    nodes: np.ndarray  # as in a `Difference`
    amounts: np.ndarray
    free: np.ndarray | None = None  # if old nodes are held, the new ones
    growth: float = 0.0  # the share by which the graph's volume has changed

    def __call__(self, graph: Local, engine: Backend, report: Progress) -> Revised:
        objective, labels, wear = self.request.objective, engine.asarray(self.start), self.wear
        objective.on(graph.encoded.model)  # refuses a kind of graph that it has no meaning on
        if not self.touched.any():
            labels, wear = _by_lowest_node(engine, labels, wear)
        elif not _is_sum(objective) or any(self.request.limits):
            labels, wear = self._solved(graph, engine, report), np.zeros(graph.n_nodes)
        else:
            labels, wear = self._searched(Search(engine, graph.encoded, objective, self.request.seed))
        clusters = engine.cluster_totals(graph.rows, graph.encoded.level, labels)
        quality = self.request.solver.quality(graph, engine, objective, clusters)
        numbers, worn = to_host(clusters.labels), np.flatnonzero(wear)
        wear = np.bincount(numbers[worn], wear[worn], len(clusters.sizes))
        return Revised(numbers, quality, to_host(clusters.sizes), wear, engine.name)

    def _solved(self, graph: Local, engine: Backend, report: Progress) -> Array:
        """Limits on sizes, and objectives that are no sum over clusters, take the whole search from the labels on."""
        held = None if self.free is None else np.isin(np.arange(graph.n_nodes), self.free, invert=True)
        if held is None and is_local(self.request.objective):
            held = ~self.touched[self.start]
        request = replace(self.request, start=self.start, held=held)
        return by_lowest_node(engine.xp, engine.asarray(request(graph, engine, report).labels))

    def _searched(self, search: Search) -> tuple[Array, np.ndarray]:
        """Clusters labelled by their lowest nodes, and wear by node, which counts for the node's cluster."""
        backend, graph, xp = search.backend, search.graph, search.backend.xp
        labels, touched, wear = backend.asarray(self.start), self.touched, self.wear
        mean_weight = graph.total / graph.level.n_entries if graph.level.n_entries else 1.0
        quantum = mean_weight / QUANTA
        quanta = np.ceil(self.amounts / quantum)
        changed = quantum * np.bincount(self.start[self.nodes], quanta, len(wear))
        if self.free is not None:
            labels, wear = _by_lowest_node(backend, labels, wear + changed)
            wear[self.free] = 0
            if len(self.free):
                labels = by_lowest_node(xp, rework(search, labels, backend.asarray(self.free), self.request.effort))
            return labels, wear

        stage = search.start(labels)
        volumes = to_host(stage.partition.totals[: len(wear), 0])
        if self.growth and not is_local(search.objective):  # the scale itself has moved under every cluster
            touched, wear = np.ones_like(touched), wear + self.growth * graph.unit * volumes
        wear, is_due = wear + changed, touched
        if int(volumes[touched].sum()) * graph.unit > CHEAP * mean_weight:
            volumes, share = volumes * graph.unit, quantum * quanta.sum() / graph.total
            is_piled_up = changed >= PILED_UP * share * volumes + BY_CHANCE * mean_weight
            is_due = touched & (is_piled_up | (wear >= WORN_OUT * volumes))
            self._nudge(search, stage, touched)
        labels, nodes, wear = self._connected(search, stage.partition.labels, touched, is_due, wear)
        if len(nodes):
            labels = by_lowest_node(xp, rework(search, labels, nodes, self.request.effort))
        return labels, wear

    def _connected(
        self, search: Search, labels: Array, touched: np.ndarray, is_due: np.ndarray, wear: np.ndarray
    ) -> tuple[Array, Array, np.ndarray]:
        """The clusters in connected pieces, the nodes to rework, and the wear of the other pieces at their roots."""
        backend, xp, pieces = search.backend, search.backend.xp, search.pieces(labels)
        roots = xp.flatnonzero(pieces == xp.arange(len(pieces), dtype=np.int32))
        owners, roots = to_host(labels[roots]), to_host(roots)
        # A node that has left for a cluster of its own has taken a label that was free.
        touched, is_due = (np.append(flags, True)[owners.clip(None, len(flags))] for flags in (touched, is_due))
        wear = np.append(wear, 0.0)[owners.clip(None, len(wear))]
        if len(broken := np.flatnonzero(np.bincount(owners)[owners] > 1)):
            sizes = to_host(xp.bincount(pieces)[backend.asarray(roots[broken])])
            is_whole = np.zeros(len(pieces), bool)  # an untouched cluster stays whole, even if it never was connected
            if not touched[broken].all():
                is_whole[to_host(pieces)[~self.touched[self.start]]] = True
            is_whole = is_whole[roots[broken]] & ~touched[broken]
            order = np.lexsort((np.where(is_whole, -len(pieces) - 1, -sizes), owners[broken]))
            broken, is_whole = broken[order], is_whole[order]
            mains = broken[np.searchsorted(owners[broken], owners[broken])]
            is_due[broken[(broken != mains) & ~is_whole]] = True
            wear[broken[broken != mains]] = 0
            if (is_whole & (broken != mains)).any():
                joined = np.arange(len(pieces), dtype=np.int32)
                joined[roots[broken[is_whole]]] = roots[mains[is_whole]]
                pieces = backend.asarray(joined)[pieces]
        is_reworked, by_node = np.zeros(len(pieces), bool), np.zeros(len(pieces))
        is_reworked[roots[is_due]], by_node[roots[~is_due]] = True, wear[~is_due]
        return pieces, xp.flatnonzero(backend.asarray(is_reworked).take(pieces)), by_node

    def _nudge(self, search: Search, stage: Stage, touched: np.ndarray) -> None:
        """Move the changed nodes, then the neighbours of those that moved, and so on."""
        backend, labels, awake = search.backend, stage.partition.labels, self.nodes
        for _ in range(WAKINGS):
            awake = backend.asarray(np.unique(awake[touched[self.start[awake]]]))
            if not len(awake):
                return
            held, before = backend.xp.ones(len(labels), bool), labels[awake]
            held[awake] = False
            search.move_nodes(stage._replace(held=held), search.objective, NUDGE)
            awake = search.edges_of(to_host(awake[labels[awake] != before]))[1]


def _by_lowest_node(backend: Backend, labels: Array, wear: np.ndarray) -> tuple[Array, np.ndarray]:
    """The labels anew, and each cluster's wear at its lowest node."""
    lowest, by_node = by_lowest_node(backend.xp, labels), np.zeros(len(labels))
    roots = backend.xp.flatnonzero(lowest == backend.xp.arange(len(labels), dtype=np.int32))
    by_node[to_host(roots)] = wear[to_host(labels[roots])]
    return lowest, by_node
