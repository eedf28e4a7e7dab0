"""How two clusterings of the same nodes overlap, and how far they agree."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from ..backends import Array, array_module, to_host


class Overlaps(NamedTuple):
    """Each pair of clusters, one from each clustering, that share nodes. The pairs ascend."""

    first: np.ndarray
    second: np.ndarray
    counts: np.ndarray
    pairs: Array  # int32, where the labels are: each node's pair

    @classmethod
    def of(cls, first: Array, second: Array) -> Self:
        """Both hold numbers below the node count."""
        xp, width = array_module(first), int(second.max()) + 1 if len(second) else 1
        keys = first.astype(np.int64) * width + second
        if xp is np and keys.max(initial=0) < 2 * len(keys):  # few clusters need no sort
            counts = np.bincount(keys)
            used = np.flatnonzero(counts)
            pairs, counts = (np.cumsum(counts > 0, dtype=np.int32) - 1).take(keys), counts[used]
        else:
            used, pairs, counts = xp.unique(keys, return_inverse=True, return_counts=True)
        return cls(*np.divmod(to_host(used), width), to_host(counts), pairs.astype(np.int32, copy=False))

    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """By label, in each clustering."""
        first, second = (np.bincount(labels, self.counts).astype(np.int64) for labels in self[:2])
        return first, second

    def jaccard(self) -> np.ndarray:
        """For each pair, the share of the nodes in either cluster that are in both."""
        first, second = self.sizes()
        return self.counts / (first[self.first] + second[self.second] - self.counts)

    def best_jaccard(self) -> np.ndarray:
        """For each first label, the overlap with the most similar second cluster."""
        best = np.zeros(self.first.max(initial=-1) + 1)
        np.maximum.at(best, self.first, self.jaccard())
        return best

    def mean_jaccard(self) -> float:
        """The mean of that over the nodes."""
        return math.fsum((self.best_jaccard() * self.sizes()[0]).tolist()) / int(self.counts.sum())

    def best_matches(self) -> np.ndarray:
        """For each first cluster, the second one that holds most of it; the lowest, if several do."""
        return self.second[self.best_pairs(self.counts)]

    def best_pairs(self, scores: np.ndarray) -> np.ndarray:
        """For each first cluster, its pair with the highest score; the earliest, if several have it."""
        order = np.lexsort((-scores, self.first))
        return order[np.unique(self.first[order], return_index=True)[1]]

    def agreement(self) -> float:
        """The adjusted Rand index, from exact integers: 1 for equal clusterings, and about 0 for unrelated ones."""
        in_both, in_first, in_second, n_pairs = map(_count_pairs, (self.counts, *self.sizes(), self.counts.sum()))
        if in_first == in_second == in_both:
            return 1.0
        chance = 2 * in_first * in_second
        return (2 * in_both * n_pairs - chance) / ((in_first + in_second) * n_pairs - chance)


def _count_pairs(sizes: Array) -> int:
    return int((sizes * (sizes - 1) // 2).sum())


def agreements(clusterings: Sequence[Array]) -> np.ndarray:
    """The agreement of each clustering with each."""
    matrix = np.ones((len(clusterings), len(clusterings)))
    for one, other in combinations(range(len(clusterings)), 2):
        matrix[one, other] = matrix[other, one] = Overlaps.of(clusterings[one], clusterings[other]).agreement()
    return matrix
