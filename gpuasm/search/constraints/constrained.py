"""The search with some nodes fixed, and with a price on clusters that grow too large."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...backends.arrays import compact
from ...backends.interface import Array, Backend, Level, Rows, Schedule, to_host
from ...graph.fixed_point import Encoded
from ...inputs.matching import MISSING
from ...objectives import Objective, Pruning
from ...objectives.model import Model
from ...objectives.tracing.formula import Formula
from ...optional import csgraph, sparse
from ..leiden import Search, Stage
from ..merging import ClusterGraph
from ..nesting import by_lowest_node
from ..presets import LARGE
from .limits import Limits

OVERSHOOT = 0.03  # a cluster this much too large repels even a node that has all its links there
ROOMY = 500  # nodes


@dataclass(frozen=True)
class Capped(Objective):
    """An objective less a price that grows with the square of the excess size.

    A wall would not do: nodes move in batches, and a whole batch would flee a cluster that is one node too large.
    """

    objective: Objective
    max_size: float
    price: float

    @property
    def pruning(self) -> Pruning:  # type: ignore[override]
        return self.objective.pruning  # a convex price only lowers what joining gains

    @property
    def counts_pairs(self) -> bool:  # type: ignore[override]
        return self.objective.counts_pairs

    def on(self, model: Model) -> Objective:
        return replace(self, objective=self.objective.on(model))

    def score(self, within: Any, volume: Any, size: Any, total: Any, expected: Any = None) -> Any:
        excess = size - self.max_size
        return self.objective.term(within, volume, size, total, expected) - self.price * excess * (excess + abs(excess))


class ConstrainedSearch(Search):
    """Keeps fixed nodes exactly and `max_size` roughly; `repair` does the rest.

    Contraction needs every cluster inside one component of the graph. So here fixed nodes are tied within their
    components only, and `united` ties them across.
    """

    def __init__(
        self, backend: Backend, graph: Encoded, objective: Objective, seed: int, limits: Limits, ties: Array | None
    ) -> None:
        """`ties` holds −1 for each free node, and one label for all fixed nodes that belong together."""
        super().__init__(backend, graph, objective, seed)
        xp, n_nodes = backend.xp, graph.level.n_nodes
        self.limits, (self.min_size, self.max_size) = limits, limits.sizes(graph)
        self.node_sizes = to_host(graph.level.sizes).astype(np.int64)
        self.may_found = True  # whether a node may leave to found a cluster
        components = backend.components(graph.level, xp.zeros(n_nodes, np.int32))
        self.fixed = self._ties = self._local_ties = np.empty(0, np.int64)
        if ties is not None:
            self.held = ties >= 0
            self.fixed = to_host(xp.flatnonzero(self.held))
            given = to_host(ties[self.held]).astype(np.int64)
            self._ties = self._lowest_fixed(given)
            self._local_ties = self._lowest_fixed(given * n_nodes + to_host(components[self.held]))
        self.components = to_host(self.united(components))
        self._least = limits.check_against(graph, self.node_sizes, self.components, self.fixed, self._ties)
        self.sources = np.full(n_nodes, MISSING, np.int32) if limits.apart is None else limits.apart.codes
        self.is_fixed = np.zeros(n_nodes, bool) if ties is None else to_host(self.held)
        sourced = np.flatnonzero(self.sources != MISSING)
        self.tags = np.hstack([(self.fixed, np.zeros_like(self.fixed)), (sourced, self.sources[sourced] + 1)])

    def _lowest_fixed(self, keys: np.ndarray) -> np.ndarray:
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return self.fixed[first[inverse]]

    @property
    def is_free(self) -> bool:
        """A limit of many nodes is nothing to the cheap groups of a large graph."""
        is_roomy = self.graph.level.n_entries >= LARGE and self.max_size * len(self.sources) >= ROOMY * self.graph.size
        return self.held is None and not self.tags.size and (is_roomy or self.max_size == self.graph.size)

    @contextmanager
    def holding(self, nodes: np.ndarray, may_found: bool = True) -> Iterator[None]:
        """Meanwhile these nodes stay put too."""
        held, mask = self.held, self.is_fixed.copy()
        mask[nodes] = True
        self.held, self.may_found = self.backend.asarray(mask) if len(nodes) else held, may_found
        yield
        self.held, self.may_found = held, True

    def formula(self, objective: Objective) -> Formula:
        graph, size, total, objective = self.graph, self.graph.size, self.graph.total, self.as_sum(objective)
        if self.max_size == size or not total:
            return super().formula(objective)
        volume, cap = total / size * self.max_size, self.max_size * graph.model.size_unit
        linked, unlinked = objective.scores(np.array([volume, volume / 2]), np.full(2, volume), cap, total)
        worth = abs(linked - unlinked) / cap * 4  # of an average node's links to a full cluster, for each unit of size
        half_a_node = graph.model.size / graph.level.n_nodes / 2
        price = worth / (4 * (OVERSHOOT * cap + half_a_node)) if math.isfinite(worth) else 0.0
        return super().formula(Capped(objective, cap, price))

    def start(self, labels: Array = None, objective: Objective | None = None, level: Level | None = None) -> Stage:
        if labels is None and len(self.fixed):
            labels = self._tie(self.backend.xp.arange(self.graph.level.n_nodes, dtype=np.int32), self._local_ties)
        return super().start(labels, objective, level)

    def move_nodes(self, stage: Stage, objective: Objective, schedule: Schedule | None) -> None:
        if self.may_found:
            return super().move_nodes(stage, objective, schedule)
        volumes = stage.partition.totals[:, 0]
        is_vacant = volumes == 0
        volumes += is_vacant  # a node leaves only for a label that has no volume
        super().move_nodes(stage, objective, schedule)
        volumes -= is_vacant

    def pieces(self, labels: Array) -> Array:
        return self._tie(super().pieces(labels), self._local_ties)

    def united(self, labels: Array) -> Array:
        """Clusters that are labelled by their lowest nodes, joined wherever fixed nodes demand it."""
        return self._tie(labels, self._ties)

    def connected_anew(self, labels: np.ndarray) -> Array:
        """The connected pieces of clusters that have any numbers, united."""
        return self.united(self.pieces(self.backend.asarray(compact(labels))))

    def setting_alone(self, labels: Array, nodes: np.ndarray) -> Array:
        """The clusters with these nodes on their own, unless they are tied."""
        labels = to_host(labels).astype(np.int64)
        labels[nodes] = len(labels) + nodes
        return self.connected_anew(labels)

    def deficits(self, clusters: ClusterGraph) -> np.ndarray:
        """How far each cluster is below `min_size`, or negative above it. One that has joined another has 0."""
        return (self._least[self.components[clusters.names]] - clusters.sizes) * (clusters.sizes > 0)

    @cached_property
    def host_rows(self) -> Rows:
        """With the integer weights."""
        level, xp = self.graph.level, self.backend.xp
        entries = slice(None) if isinstance(level.neighbours, xp.ndarray) else xp.arange(level.n_entries)  # in blocks
        weights = to_host(level.weights[entries]) if len(level.weights) else np.ones(level.n_entries, np.int64)
        offsets = np.append(to_host(level.starts), level.n_entries)
        return Rows(offsets, to_host(level.neighbours[entries]), weights.astype(np.int64, copy=False))

    def _tie(self, labels: Array, ties: np.ndarray) -> Array:
        if not len(ties):
            return labels

        labels, n_nodes = to_host(labels), len(labels)
        links = sparse.coo_array(
            (np.ones(len(ties), bool), (labels[self.fixed], labels[ties])), shape=(n_nodes, n_nodes)
        )
        return self.backend.asarray(by_lowest_node(np, csgraph.connected_components(links, directed=False)[1][labels]))
