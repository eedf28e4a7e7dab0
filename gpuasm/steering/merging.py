"""Merges neighbouring clusters, the best first. It works on the host, on the graph of clusters."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..backends import to_host
from ..backends.interface import Array, Partition
from ..hierarchy import by_lowest_node
from ..subgraphs import list_entries, running_total
from .constrained import ConstrainedSearch

VOLUME, WITHIN, SIZE, FIXED = range(4)

Wanted = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from the smaller cluster of each link, and the link's gain


class ClusterGraph:
    """Clusters with their integer totals and links. One that has joined another keeps its index, with size 0."""

    def __init__(self, search: ConstrainedSearch, labels: Array) -> None:
        backend, level = search.backend, search.graph.level
        totals = backend.totals(level, labels, within=True, size=True)
        used = backend.xp.flatnonzero(totals[:, SIZE])
        self.search, self.labels, self.names = search, labels, to_host(used)
        self.count = len(self.names)
        self.leaders = np.arange(self.count)
        self.totals = np.zeros((self.count, 4), np.int64)
        self.totals[:, :FIXED] = to_host(totals[used])
        self.totals[np.searchsorted(self.names, to_host(labels[backend.asarray(search.fixed)])), FIXED] = 1
        self.sizes = self.totals[:, SIZE]
        self._draws = search.draws(self.count)
        self.ends, self.weights = np.empty((2, 0), np.int64), np.empty(0, np.int64)
        if level.n_entries:
            coarser = backend.contract(level, labels, Partition(labels, totals))
            starts, ends, neighbours, weights = map(to_host, coarser.level[:4])
            entries = list_entries(np, starts, ends)[0]
            indices = np.searchsorted(self.names, to_host(coarser.origins))
            pairs = np.stack([np.repeat(indices, ends - starts), indices[neighbours[entries]]])
            once = pairs[0] < pairs[1]
            self._set_links(pairs[:, once], weights[entries[once]].astype(np.int64))

    def _set_links(self, pairs: np.ndarray, weights: np.ndarray) -> None:
        """Add up repeated links, and sort them: the backends list them in any order."""
        keys, inverse = np.unique(pairs.min(axis=0) * len(self.names) + pairs.max(axis=0), return_inverse=True)
        self.ends, self.weights = np.stack(np.divmod(keys, len(self.names))), np.zeros(len(keys), np.int64)
        np.add.at(self.weights, inverse, weights)

    def _scores(self, totals: np.ndarray) -> np.ndarray:
        return self.search.scores_of(totals[:, :FIXED])

    def too_small(self) -> np.ndarray:
        """Which clusters break `min_size`. A smaller component is one cluster, unless fixed nodes divide it."""
        small = np.zeros(len(self.names), bool)
        small[self.ends] = self.sizes[self.ends] < self.search.min_size
        if (anchored := small & (self.totals[:, FIXED] > 0)).any():
            components = self.search.components
            small[anchored] = np.bincount(components)[components[self.names[anchored]]] >= self.search.min_size
        return small

    def least_sizes(self) -> np.ndarray:
        """The size below which each cluster would break `min_size`."""
        return np.where(self.too_small(), self.search.min_size, np.minimum(self.sizes, self.search.min_size))

    def merge(self, wanted: Wanted, down_to: int, max_size: int) -> None:
        """Make the wanted merges until none is left, or only `down_to` clusters are."""
        while self.count > down_to and len(self.weights):
            # Gains go stale within a round, so each takes only half of what remains, and the last go one by one.
            sources, targets = self._choose(wanted, max(1, (self.count - down_to) // 2), max_size)
            if not len(sources):
                return
            step = np.arange(len(self.names))
            step[sources] = targets
            np.add.at(self.totals, targets, self.totals[sources])
            self.totals[sources] = 0
            pairs = step[self.ends]
            inner = pairs[0] == pairs[1]
            np.add.at(self.totals[:, WITHIN], pairs[0, inner], 2 * self.weights[inner])
            self._set_links(pairs[:, ~inner], self.weights[~inner])
            self.leaders, self.count = step[self.leaders], self.count - len(sources)

    def _choose(self, wanted: Wanted, at_most: int, max_size: int) -> tuple[np.ndarray, np.ndarray]:
        """Clusters, and the larger neighbours that they join."""
        sources, targets = np.where(self.sizes[self.ends[0]] < self.sizes[self.ends[1]], self.ends, self.ends[::-1])
        joined = self.totals[sources] + self.totals[targets]
        joined[:, WITHIN] += 2 * self.weights
        scores = self._scores(self.totals[np.concatenate([sources, targets])]).reshape(2, -1)
        gains = self._scores(joined) - scores[0] - scores[1]
        links = np.flatnonzero(wanted(sources, gains) & (joined[:, SIZE] <= max_size) & (joined[:, FIXED] <= 1))
        links = links[np.lexsort((self._draws[sources[links]], -gains[links]))]
        links = links[np.sort(np.unique(sources[links], return_index=True)[1])][:at_most]
        sources, targets, ranks = sources[links], targets[links], np.arange(len(links))

        # A cluster either leaves or receives, whichever gains more.
        leaving, receiving = np.full((2, len(self.names)), len(links))
        leaving[sources] = ranks
        np.minimum.at(receiving, targets, ranks)
        clear = np.flatnonzero((ranks < receiving[sources]) & (ranks < leaving[targets]))
        clear = clear[np.argsort(targets[clear], kind="stable")]
        sources, targets = sources[clear], targets[clear]
        size, fixed = (
            self.totals[targets, column] + totals_in_runs(targets, self.totals[sources, column])
            for column in (SIZE, FIXED)
        )
        fits = (size <= max_size) & (fixed <= 1)
        return sources[fits], targets[fits]

    def numbers(self) -> np.ndarray:
        """Each node's cluster after the merges, as an index here."""
        return self.leaders[np.searchsorted(self.names, to_host(self.labels))]

    def merged_labels(self) -> Array:
        """The nodes' labels after the merges, still by lowest node."""
        renamed = np.zeros(len(self.labels), np.int32)
        renamed[self.names] = self.names[by_lowest_node(np, self.leaders)]
        return self.search.backend.asarray(renamed)[self.labels]


def totals_in_runs(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The running total of `values`, begun anew at each change in the ascending `keys`."""
    totals = running_total(np, values)
    return totals[1:] - totals[np.searchsorted(keys, keys)]


def first_of_each(keys: np.ndarray, costs: np.ndarray, quotas: np.ndarray, sizes: Array = None) -> np.ndarray:
    """The positions of the cheapest items with each key, up to a total size of `quotas[key]`. The default size is 1."""
    order = np.lexsort((costs, keys))
    totals = totals_in_runs(keys[order], np.ones(len(keys), np.int64) if sizes is None else sizes[order])
    return order[totals <= quotas[keys[order]]]
