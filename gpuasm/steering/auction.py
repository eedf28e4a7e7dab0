"""Evens out sizes by an auction, on the host. The count of clusters never changes, and they stay connected.

A cluster that is too large evicts the border groups that lose least by leaving, and raises its price by their loss,
so that they go on to other clusters rather than return. One that is too small draws groups in, and lowers its price.
Large groups go first, because they cut fewer edges for each node moved, and single nodes last.
"""

from __future__ import annotations

import math

import numpy as np

from ..backends import to_host
from ..backends.interface import Array
from ..hierarchy import by_lowest_node, nested_groups
from ..inputs.sorting import run_heads
from .constrained import ConstrainedSearch
from .merging import ClusterGraph, first_of_each

PATIENCE = 12  # rounds in which the miss does not fall by `PROGRESS`
GROUP_PATIENCE = 2  # the same, while there are smaller groups to go on with
PROGRESS = 0.05
INCREMENT = 0.1  # times the mean weight: what each bid adds, so that ties do not stall the prices


def auction(clusters: ClusterGraph) -> Array:
    """The same number of clusters, with sizes as near to the limits as they would go."""
    search, labels, least = clusters.search, clusters.numbers(), clusters.least_sizes()
    connected = search.backend.components(search.graph.level, clusters.merged_labels())
    nested = [by_lowest_node(np, to_host(groups)) for _, groups in nested_groups(search, connected)]
    for groups in reversed(nested):
        labels = _Auction(search, least, groups).run(labels, GROUP_PATIENCE)
    labels = _Auction(search, least, np.arange(len(labels))).run(labels, PATIENCE)
    return search.backend.asarray(by_lowest_node(np, labels))


class _Auction:
    """Moves connected groups, which lie inside the clusters and are named by one of their nodes."""

    def __init__(self, search: ConstrainedSearch, least: np.ndarray, groups: np.ndarray) -> None:
        self.search, self.least, self.groups = search, least, groups
        self.group_sizes = np.bincount(groups, minlength=len(groups))
        self.prices = np.zeros(len(least))  # for each node, in units of weight
        mean_weight = search.graph.total / search.graph.unit / search.graph.level.n_entries
        # A larger group loses less for each of its nodes.
        self.increment = INCREMENT * mean_weight * math.sqrt(np.count_nonzero(self.group_sizes) / len(groups))

    def run(self, labels: np.ndarray, patience: int) -> np.ndarray:
        count = np.count_nonzero(np.bincount(labels))
        best, best_miss, idle = labels, math.inf, 0
        while np.count_nonzero(sizes := np.bincount(labels, minlength=len(self.least))) == count:
            excess, deficit = (sizes - self.search.max_size).clip(0), (self.least - sizes).clip(0)
            miss = excess.sum() + deficit.sum()
            idle = 0 if miss < (1 - PROGRESS) * best_miss else idle + 1
            best, best_miss = (labels, miss) if miss < best_miss else (best, best_miss)
            if not miss or idle == patience:
                break
            moved = self._bid(labels, excess, deficit)
            if np.array_equal(moved, labels):
                break
            labels = self._adopt_strays(moved)
        return best

    def _bid(self, labels: np.ndarray, excess: np.ndarray, deficit: np.ndarray) -> np.ndarray:
        """The labels after one round of moves, which changes the prices."""
        search, prices = self.search, self.prices
        involved = excess[labels] > 0
        involved[self.groups[search.edges_of(np.flatnonzero(deficit[labels] > 0))[1]]] = True
        involved[self.groups[search.fixed]] = False
        involved &= self.group_sizes <= max(excess.max(), deficit.max())
        groups, targets, weights = self._links(labels, self.groups, np.flatnonzero(involved[self.groups]))
        abroad = targets != labels[groups]
        held_by = np.zeros(len(labels))
        held_by[groups[~abroad]] = weights[~abroad]
        groups, targets, weights = groups[abroad], targets[abroad], weights[abroad]
        homes, sizes = labels[groups], self.group_sizes[groups]
        costs = (held_by[groups] - weights) / sizes + prices[targets] - prices[homes]
        costs += self.increment * search.draws(len(groups))
        moved = labels.copy()
        for bidders, quotas, direction in ((homes, excess, 1), (targets, deficit, -1)):
            offers = np.flatnonzero(sizes <= quotas[bidders])
            offers = offers[_cheapest(groups[offers], costs[offers])]
            offers = offers[first_of_each(bidders[offers], costs[offers], quotas, sizes[offers])]
            moved[groups[offers]] = targets[offers]
            bids = np.zeros(len(prices))
            np.maximum.at(bids, bidders[offers], costs[offers] + self.increment)
            prices += direction * bids
        return moved[self.groups]

    def _adopt_strays(self, labels: np.ndarray) -> np.ndarray:
        """Each cluster keeps one connected piece, and its others join the neighbours that suit them best.

        Every component of the graph keeps some piece, so each stray is reached in the end.
        """
        search = self.search
        pieces = to_host(search.united(search.pieces(search.backend.asarray(labels.astype(np.int32)))))
        sizes = np.bincount(pieces, minlength=len(labels))
        names = np.flatnonzero(sizes)
        merits = sizes[names] + len(labels) * np.isin(names, pieces[search.fixed])
        kept = names[first_of_each(labels[names], -merits, np.ones(len(self.prices)))]
        homes = np.full(len(labels), -1)  # of each piece
        homes[kept] = labels[kept]
        while len(nodes := np.flatnonzero((labels := homes[pieces]) < 0)):
            strays, targets, weights = self._links(labels, pieces, nodes)
            chosen = _cheapest(strays, self.prices[targets] - weights / sizes[strays])
            homes[strays[chosen]] = targets[chosen]
        return labels

    def _links(self, labels: np.ndarray, groups: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The groups of these nodes, each cluster that they touch and the weight to it, sorted. −1 is no cluster."""
        from scipy.sparse import coo_array

        owners, neighbours, weights = self.search.edges_of(nodes)
        owners, targets = groups[owners], labels[neighbours]
        counted = (targets >= 0) & (owners != groups[neighbours])
        entries = weights[counted].astype(np.int64), (owners[counted], targets[counted])
        links = coo_array(entries, shape=(len(labels), len(self.prices))).tocsr().tocoo()
        return links.row, links.col, links.data


def _cheapest(groups: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The position of the first lowest cost in each run of `groups`."""
    heads = run_heads(np, groups)
    runs = np.cumsum(heads) - 1
    lowest = np.flatnonzero(costs == np.minimum.reduceat(costs, np.flatnonzero(heads))[runs])
    return lowest[run_heads(np, runs[lowest])]
