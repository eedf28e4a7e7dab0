"""Brings clusters up to date with a graph that has changed, and works only where it has.

A cluster is touched if one of its nodes has changed. Only the nodes of touched clusters move, and only along an edge.
So a cluster that is neither touched nor next to a touched one comes back as it was, whatever the rounding.

A few random changes touch every large cluster, so being touched costs little: the changed nodes move if they gain.
The weight that has changed adds up, from one update to the next, as a cluster's wear. Worn clusters are reworked.
Some gains need many clusters to change at once, so once the whole graph is a little worn, all the touched ones are.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..backends.arrays import compact
from ..backends.interface import Array, Partition, to_host
from ..graph.storage import Local
from ..graph.subgraphs import level_with_surroundings
from ..objectives import Objective
from ..objectives.information import FunctionOfSums
from ..objectives.tracing.formula import trace
from .improving import better_of
from .leiden import Search, Stage
from .memetic import afresh
from .merging import SIZE, VOLUME, WITHIN
from .overlaps import Overlaps
from .path import node_totals
from .presets import BY_CHANCE, CHEAP, LARGE, LEIDEN, NUDGE, PILED_UP, REGION, WORN_GRAPH, WORN_OUT, WORTH_MOVING
from .solvers import Request, score

QUANTA = 1024  # to a mean weight. Whole numbers add up alike in any order
PRECISE_BITS = 34  # in a node's mean integer weight, for the totals to stand in for the weights as given


class Revised(NamedTuple):
    """Plain data on the host. Labels from those of the start on are new clusters, and some labels may be unused."""

    moved: np.ndarray  # the nodes whose label has changed
    targets: np.ndarray
    wear: np.ndarray  # by label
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

    def __call__(self, graph: Local) -> Revised:
        objective, labels, wear, quality = self.request.objective, self.start, self.wear, math.nan
        objective.on(graph.encoded.model)  # refuses a kind of graph that it has no meaning on
        if self.touched.any() or (self.growth and len(labels) and not is_local(objective)):
            if _is_sum(objective) and not any(self.request.limits):
                clusters = self._searched(Search(graph.backend, graph.encoded, objective, self.request.seed))
                labels, wear, quality = clusters.labels, clusters.wear, clusters.quality(graph)
            else:
                labels, wear = self._solved(graph), np.zeros(graph.n_nodes)
        if not math.isfinite(quality):
            quality = score(compact(labels), objective, graph)
        moved = np.flatnonzero(labels != self.start)
        return Revised(moved, labels[moved], wear, quality, graph.backend.name)

    def _solved(self, graph: Local) -> np.ndarray:
        """Limits on sizes, and objectives that are no sum over clusters, take the whole search from the labels on."""
        held = None if self.free is None else np.isin(np.arange(graph.n_nodes), self.free, invert=True)
        if held is None and is_local(self.request.objective):
            held = ~self.touched[self.start]
        return to_host(replace(self.request, start=self.start, held=held)(graph).labels)

    def _searched(self, search: Search) -> _Clusters:
        graph, touched = search.graph, self.touched
        mean_weight = graph.total / graph.level.n_entries if graph.level.n_entries else 1.0
        quanta = np.ceil(self.amounts * (QUANTA / mean_weight))
        changed = np.bincount(self.start[self.nodes], quanta, len(touched)) * (mean_weight / QUANTA)
        clusters = _Clusters(search, self.start, self.wear + changed)
        if self.free is not None:  # a held cluster may be in pieces, and only in a copy is it one node
            clusters.rework(np.isin(np.arange(len(touched)), self.start[self.free]), self.request.effort, math.inf)
            return clusters
        volumes = clusters.totals[:, VOLUME] * graph.unit
        if self.growth and not is_local(search.objective):  # the scale itself has moved under every cluster
            touched, clusters.wear = np.ones_like(touched), clusters.wear + self.growth * volumes
        # Wear beyond the volume stands for a new node or an unknown change, which is due by itself.
        is_due, worn = touched, math.fsum(clusters.wear[touched & (clusters.wear <= volumes)]) / (graph.total or 1)
        is_large = int(clusters.totals[touched, VOLUME].sum()) * graph.unit > CHEAP * mean_weight
        if is_large and worn >= WORN_GRAPH:
            is_near = touched | clusters.on_border(touched)
            is_due = touched | (is_near & ~clusters.on_border(is_near))
        elif is_large:
            share = quanta.sum() * (mean_weight / QUANTA) / graph.total
            is_piled_up = changed >= PILED_UP * share * volumes + BY_CHANCE * mean_weight
            is_due = touched & (is_piled_up | (clusters.wear >= WORN_OUT * volumes))
            clusters.nudge(self.nodes)
            clusters.connect(self.start, touched)
        is_due = np.append(is_due, np.ones(len(clusters.wear) - len(is_due), bool))  # so are those that came about
        clusters.rework(is_due & (clusters.totals[:, SIZE] > 0), self.request.effort)
        return clusters


class _Clusters:
    """Labels on the host, with each label's wear and integer totals. One pass over the rows starts those."""

    def __init__(self, search: Search, labels: np.ndarray, wear: np.ndarray) -> None:
        self.search, self.labels, self.wear = search, labels.copy(), wear
        self.totals = search.totals(search.backend.asarray(labels))[1]

    def _with_new(self, labels: np.ndarray) -> np.ndarray:
        """Labels that are not yet in use become the next free ones."""
        count, is_new = len(self.wear), labels >= len(self.wear)
        new, places = np.unique(labels[is_new], return_inverse=True)
        self.wear, self.totals = np.pad(self.wear, (0, len(new))), np.pad(self.totals, ((0, len(new)), (0, 0)))
        labels[is_new] = count + places
        return labels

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

    def nudge(self, nodes: np.ndarray) -> None:
        """Move just these nodes."""
        search, level, engine = self.search, self.search.graph.level, self.search.backend
        program, held = search.formula(search.objective).program, engine.xp.ones(level.n_nodes, bool)
        tracked = [VOLUME] + [WITHIN] * program.tracks_within + [SIZE] * program.tracks_size
        tracked += range(SIZE + 1, SIZE + 1 + program.n_columns)
        totals = engine.xp.zeros((level.n_nodes, len(tracked)), level.volumes.dtype)
        totals[: len(self.totals)] = engine.asarray(self.totals[:, tracked].astype(totals.dtype))
        labels, held[engine.asarray(nodes)] = engine.asarray(self.labels.copy()), False
        search.move_nodes(Stage(level, Partition(labels, totals), held), search.objective, NUDGE)
        moved = np.flatnonzero((labels := to_host(labels)) != self.labels)
        self._move(moved, self._with_new(labels[moved]))

    def connect(self, start: np.ndarray, touched: np.ndarray) -> None:
        """Give each piece of a cluster but the largest a new label. Nodes of untouched clusters keep theirs."""
        pieces = to_host(self.search.pieces(self.search.backend.asarray(self.labels)))
        roots = np.flatnonzero(pieces == np.arange(len(pieces), dtype=np.int32))
        if not (is_broken := np.bincount(self.labels[roots]) > 1).any():
            return
        nodes = np.flatnonzero(is_broken.take(self.labels))
        roots, pieces = roots[is_broken[self.labels[roots]]], compact(pieces[nodes])
        owners, stays = self.labels[roots], np.bincount(pieces, ~touched[start[nodes]]) > 0
        order = np.lexsort((-np.bincount(pieces), ~stays, owners))
        stays[order[np.unique(owners[order], return_index=True)[1]]] = True
        leaves = ~stays[pieces]
        self._move(nodes[leaves], self._with_new(len(self.wear) + pieces[leaves]))

    def on_border(self, chosen: np.ndarray) -> np.ndarray:
        """The clusters with an edge that runs between a chosen cluster and another."""
        engine, sides = self.search.backend, chosen.astype(np.int32).take(self.labels)
        degrees = to_host(engine.outside_degrees(self.search.graph.level, engine.asarray(sides)))
        return np.bincount(self.labels, degrees) > 0

    def rework(self, is_due: np.ndarray, effort: str, copied_below: float = REGION) -> None:
        """Split, merge and reshape the clusters under this mask. The others can only gain nodes."""
        if not is_due.any():
            return
        region, engine, nodes = self.search, self.search.backend, np.flatnonzero(is_due.take(self.labels))
        labels = self.labels
        if int(self.totals[is_due, VOLUME].sum()) * region.graph.unit < copied_below * region.volume:
            level, around = level_with_surroundings(engine, region.graph.level, nodes, labels, self.totals)
            region, labels = region.on(level), np.append(around, labels[nodes])
        held = ~is_due.take(labels)
        found = to_host(_reworked(self.search, region, labels, held, effort))
        names = np.arange(len(found)) + len(is_due)
        names[found[held]] = labels[held]
        names, found = np.flatnonzero(np.bincount(found := names.take(found))), compact(found)
        self.totals[is_due] = 0
        names = self._with_new(names)
        self.labels[nodes], self.totals[names] = names.take(found[~held]), region.totals(engine.asarray(found))[1]

    def quality(self, graph: Local) -> float:
        """NaN if rounding the weights could show in it, or if a pass over the weights as given costs little."""
        level, is_whole = graph.encoded.level, graph.encoded.unit == 1 and graph.volume < 2**53
        is_exact = is_whole or not len(level.weights)
        is_exact = is_exact or (level.volumes >> PRECISE_BITS >= level.ends - level.starts).all()
        if level.n_entries <= CHEAP or not is_exact:
            return math.nan
        return float(self.search.scores(self.totals[self.totals[:, SIZE] > 0]).sum())


def _reworked(whole: Search, region: Search, labels: np.ndarray, held: np.ndarray, effort: str) -> Array:
    """No move of a node or a small group splits a cluster down the middle, but a fresh run's borders show where to."""
    engine, xp = region.backend, region.backend.xp
    found, region.held = region.pieces(engine.asarray(compact(labels))), engine.asarray(held)
    takes_several_runs = effort == "best" or (whole.graph.model.factors and whole.graph.level.n_entries < LARGE)
    fresh = xp.where(region.held, 0, afresh(whole, region.graph.level, effort if takes_several_runs else "fast")[1])
    is_alone = (xp.bincount(found) == 1)[found] & ~region.held  # as new nodes are. These start in the fresh clusters
    start = Overlaps.of(xp.where(is_alone, 0, found + 1), fresh * is_alone).pairs
    groups = Overlaps.of(start, fresh).pairs
    found = max(found, region.cycled(start, LEIDEN, groups), key=region.score)
    rival = better_of(region, found, region.cycled(groups, LEIDEN, groups))
    if not (moved := (1 - Overlaps.of(found, rival).mean_jaccard()) * len(held) / np.count_nonzero(~held)):
        return found
    names, totals = region.totals(found)
    least_gain = WORTH_MOVING * moved * math.fsum(abs((scores := region.scores(totals))[~held[names]]))
    return rival if region.score(rival) - math.fsum(scores) > least_gain else found
