"""Makes the last moves and merges that gain, one at a time on the host.

The kernels move many nodes at once and know nothing of connectivity, so they cannot promise that none is left.
"""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from ..backends import Array, to_host
from ..backends.arrays import compact
from ..optional import sparse
from .leiden import Search
from .merging import WITHIN, ClusterGraph, any_merge
from .path import node_totals

ENTRIES_AT_A_TIME = 2**21
ROUNDING = 1e-13  # of the scores that a gain is the difference of


def local_optimum(search: Search, labels: Array) -> Array:
    """From connected clusters, ones that no merge improves, nor any move that keeps them connected."""
    while True:
        clusters = ClusterGraph(search, labels)
        count, least = clusters.count, ROUNDING * search.scorer.magnitude(clusters.totals)
        while (clusters.gains()[clusters.is_border] > least).any():
            clusters.merge(any_merge, clusters.count - 1, search.max_size)
        if clusters.count < count:
            labels = clusters.merged_labels()
        elif (moved := _Mover(clusters, least).move_all()) is not None:
            labels = search.pieces(search.backend.asarray(moved))
        else:
            return labels


class _Mover:
    """One round of single moves. Clusters go by their index, and `vacancy` is one that is empty."""

    def __init__(self, clusters: ClusterGraph, least_gain: float) -> None:
        self.search, self.least_gain, level = clusters.search, least_gain, clusters.search.graph.level
        self.labels, self.vacancy = clusters.numbers(), clusters.count
        self.nodes = node_totals(level, slice(None))
        self.totals = np.zeros((len(self.labels) + clusters.count + 1, self.nodes.shape[1]), np.int64)
        self.totals[: clusters.count] = clusters.totals
        self.scorer = self.search.scorer
        self.sums = self.scorer.sums(self._parts(self.totals[: clusters.count]))

    def move_all(self) -> np.ndarray | None:
        """The labels after the moves, or None if there was none."""
        movers = self._find_movers()
        if not len(movers):
            return None
        owners, neighbours, weights = self.search.edges_of(movers)
        # Without the movers the clusters fall into pieces. Those and the movers make a small graph of who holds whom.
        apart = self.labels.copy()
        apart[movers] = self.vacancy + movers
        pieces = to_host(self.search.pieces(self.search.backend.asarray(compact(apart))))
        touching = defaultdict(set)
        for node, piece in zip(owners[weights > 0].tolist(), pieces[neighbours[weights > 0]].tolist(), strict=True):
            touching[node].add(piece)
            touching[piece].add(node)
        n_moved = 0
        for node, row in zip(movers.tolist(), pairwise([*np.searchsorted(owners, movers), len(owners)]), strict=True):
            span = slice(*row)
            _, targets, changes, links, own_links = self._offers(owners[span], neighbours[span], weights[span])
            gains = self.scorer.gains(changes, self.sums)
            if gains[best := gains.argmax()] > self.least_gain and self._stays_connected(touching, node):
                self._move(node, targets[best], links[best], own_links[best])
                self.sums, n_moved = self.sums + changes[..., best], n_moved + 1
        return compact(self.labels) if n_moved else None

    def _find_movers(self) -> np.ndarray:
        level = self.search.graph.level
        parts = np.cumsum(to_host(level.ends - level.starts)) // ENTRIES_AT_A_TIME
        found = []
        for nodes in np.split(np.arange(len(parts)), np.flatnonzero(np.diff(parts)) + 1):
            owners, _, changes, _, _ = self._offers(*self.search.edges_of(nodes))
            found.append(np.unique(owners[self.scorer.gains(changes, self.sums) > self.least_gain]))
        return np.concatenate(found)

    def _offers(self, owners: np.ndarray, neighbours: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each move of these rows: the node, the target, the change in the parts, and the links to target and home."""
        nodes, rows = np.unique(owners, return_inverse=True)
        coordinates, shape = (rows, self.labels[neighbours]), (len(nodes), len(self.totals))
        links = sparse.coo_array((weights.astype(np.int64), coordinates), shape).tocsr().tocoo()
        at_home, own_links = links.col == self.labels[nodes[links.row]], np.zeros(len(nodes), np.int64)
        own_links[links.row[at_home]] = links.data[at_home]
        is_open = ~at_home
        if self.search.graph.level.signed:  # only a positive edge connects a node to its new cluster
            is_open &= sparse.coo_array((weights > 0, coordinates), shape).tocsr().data
        rows = np.concatenate([links.row[is_open], np.arange(len(nodes))])
        targets = np.concatenate([links.col[is_open], np.full(len(nodes), self.vacancy)])
        to_targets = np.concatenate([links.data[is_open], np.zeros(len(nodes), np.int64)])
        homes, abroad = self.totals[self.labels[nodes]], self.totals[targets]
        leaving = self._parts(homes - self._share(nodes, own_links)) - self._parts(homes)
        joining = self._parts(abroad + self._share(nodes[rows], to_targets)) - self._parts(abroad)
        return nodes[rows], targets, leaving[..., rows] + joining, to_targets, own_links[rows]

    def _parts(self, totals: np.ndarray) -> np.ndarray:
        return np.where(totals[:, 2] > 0, self.scorer.parts(totals), 0.0)

    def _share(self, nodes: Array, links: Array) -> np.ndarray:
        """What nodes add to the totals of clusters that they have these links to."""
        return self.nodes[nodes] + np.multiply.outer(links, 2 * (np.arange(self.nodes.shape[1]) == WITHIN))

    def _stays_connected(self, touching: dict[int, set[int]], node: int) -> bool:
        home = self.labels[node]
        missing = {other for other in touching[node] if other != node and self.labels[other] == home}
        waiting = [missing.pop()] if missing else []
        seen = {node, *waiting}
        while waiting and missing:
            reached = {other for other in touching[waiting.pop()] - seen if self.labels[other] == home}
            seen, missing, waiting = seen | reached, missing - reached, [*waiting, *reached]
        return not missing

    def _move(self, node: int, target: int, link: int, own_link: int) -> None:
        self.totals[self.labels[node]] -= self._share(node, own_link)
        self.totals[target] += self._share(node, link)
        self.labels[node] = target
        self.vacancy += target == self.vacancy
