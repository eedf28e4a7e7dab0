"""Merges neighbouring clusters, the best first. It works on the host, on the graph of clusters."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..backends.arrays import totals_in_runs
from ..backends.interface import Array, Partition, to_host
from ..graph.subgraphs import list_entries
from ..optional import sparse
from .leiden import Search

VOLUME, WITHIN, SIZE = 0, 1, 2

Wanted = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from the smaller cluster of each link, and the link's gain


def any_merge(sources: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return np.ones(len(sources), bool)


def typical(sizes: np.ndarray) -> float:
    """The size of the mean node's cluster."""
    return math.fsum((sizes.astype(np.float64) ** 2).tolist()) / int(sizes.sum())


class ClusterGraph:
    """Clusters with their integer totals and links. One that has joined another keeps its index, with size 0."""

    def __init__(self, search: Search, labels: Array, every_border: bool = True) -> None:
        """Two clusters border if a positive edge joins them.

        Without `every_border`, those whose link adds up to 0 or less do not, which spares a look at the edges.
        """
        backend, level = search.backend, search.graph.level
        self.search, self.labels = search, labels
        self.names, self.totals = search.totals(labels)
        self.count = len(self.names)
        self.leaders = np.arange(self.count)
        self.sizes = self.totals[:, SIZE]
        self.ends, self.weights = np.empty((2, 0), np.int64), np.empty(0, np.int64)
        self.is_border = np.empty(0, bool)
        if level.n_entries:
            coarser = backend.contract(level, labels, Partition(labels, level.volumes.reshape(-1, 1)))
            starts, ends = to_host(coarser.level.starts), to_host(coarser.level.ends)
            entries = backend.asarray(list_entries(np, starts, ends)[0])
            neighbours, weights = to_host(coarser.level.neighbours[entries]), to_host(coarser.level.weights[entries])
            indices = np.searchsorted(self.names, to_host(coarser.origins))
            pairs = np.stack([np.repeat(indices, ends - starts), indices[neighbours]])
            once = pairs[0] < pairs[1]
            pairs, weights = pairs[:, once], weights[once].astype(np.int64)
            is_border = weights > 0
            if level.signed and every_border:
                more = self.numbers()[search.positive_edges]
                more = more[:, more[0] != more[1]]
                padding = (0, more.shape[1])
                pairs, weights = np.hstack([pairs, more]), np.pad(weights, padding)
                is_border = np.pad(is_border, padding, constant_values=True)
            self._set_links(pairs, weights, is_border)

    @cached_property
    def _draws(self) -> np.ndarray:
        return self.search.draws(len(self.names))

    @property
    def borders(self) -> np.ndarray:
        """The ends of the links along which clusters can merge and stay connected."""
        return self.ends[:, self.is_border]

    def _set_links(self, pairs: np.ndarray, weights: np.ndarray, is_border: np.ndarray) -> None:
        """Add up repeated links, and sort them: the backends list them in any order."""
        coordinates, shape = (pairs.min(axis=0), pairs.max(axis=0)), (len(self.names),) * 2
        links = sparse.coo_array((weights, coordinates), shape).tocsr()  # this keeps the zeros
        self.ends, self.weights = np.array(links.tocoo().coords, np.int64), links.data
        self.is_border = np.ones(links.nnz, bool)
        if not is_border.all():
            self.is_border = sparse.coo_array((is_border, coordinates), shape).tocsr().data

    def gains(self) -> np.ndarray:
        """For each link, what merging its two clusters would gain."""
        scorer, (one, other), totals = self.search.scorer, self.ends, self.totals
        joined, parts = totals[one] + totals[other], scorer.parts(totals)
        joined[:, WITHIN] += 2 * self.weights
        return scorer.gains(scorer.parts(joined) - parts[..., one] - parts[..., other], scorer.sums(parts))

    def fold(self, share: float) -> bool:
        """Merge until about this share of the large clusters is left, and say whether any did."""
        volumes, before = self.totals[np.unique(self.borders), VOLUME], self.count
        is_full = self.search.max_size < min(self.search.graph.size, 2 * typical(self.sizes))
        if len(volumes) and not is_full:
            n_left = round(share * int(volumes.sum()) / typical(volumes))
            self.merge(any_merge, self.count - len(volumes) + max(2, n_left), self.search.max_size)
        return self.count < before

    def merge(self, wanted: Wanted, down_to: int, max_size: int) -> None:
        """Make the wanted merges until none is left, or only `down_to` clusters are.

        Gains go stale within a round, so each takes only half of what remains.
        """
        while self.count > down_to and len(self.weights):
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
            self._set_links(pairs[:, ~inner], self.weights[~inner], self.is_border[~inner])
            self.leaders, self.count = step[self.leaders], self.count - len(sources)

    def _choose(self, wanted: Wanted, at_most: int, max_size: int) -> tuple[np.ndarray, np.ndarray]:
        """Clusters, and the larger neighbours that they join."""
        sources, targets = np.where(self.sizes[self.ends[0]] < self.sizes[self.ends[1]], self.ends, self.ends[::-1])
        gains, allowed = self.gains(), self.is_border & (self.sizes[sources] + self.sizes[targets] <= max_size)
        links = np.flatnonzero(wanted(sources, gains) & allowed)
        if (tags := self._tags()) is not None:
            links = links[tags[sources[links]].multiply(tags[targets[links]]).sum(axis=1) == 0]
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
        added_size = totals_in_runs(targets, self.sizes[sources])
        # A cluster that has doubled is no longer the one whose gains were worked out.
        fits = (self.sizes[targets] + added_size <= max_size) & (added_size <= self.sizes[targets])
        if tags is not None:  # only the first to bring a tag to a target may come
            rows, brought = tags[sources].tocoo().coords
            fits[np.delete(rows, np.unique(targets[rows] * tags.shape[1] + brought, return_index=True)[1])] = False
        return sources[fits], targets[fits]

    def _tags(self) -> Any:
        """A sparse array of clusters by tags, or None if there are none."""
        if not (tags := self.search.tags).size:
            return None
        shape = len(self.names), int(tags[1].max()) + 1
        return sparse.coo_array((np.ones(tags.shape[1], bool), (self.numbers()[tags[0]], tags[1])), shape).tocsr()

    def numbers(self) -> np.ndarray:
        """Each node's cluster after the merges, as an index here."""
        return self.leaders[np.searchsorted(self.names, to_host(self.labels))]

    def merged_labels(self) -> Array:
        """The nodes' labels after the merges: the lowest of those that merged."""
        renamed = np.zeros(len(self.labels), np.int32)
        _, lowest, merged = np.unique(self.leaders, return_index=True, return_inverse=True)
        renamed[self.names] = self.names[lowest[merged]]
        return self.search.backend.asarray(renamed)[self.labels]
