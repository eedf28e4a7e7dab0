"""Many runs on one resident graph, and how far their clusterings agree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .api import cluster
from .backends import to_host
from .backends.interface import Array
from .calls import check_call, portable
from .clustering import Clustering
from .graph import Graph
from .objectives import Objective
from .progress import Report, reporting
from .remote import is_remote, run_remotely


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    """The seeds that a count or a list stands for."""
    if not isinstance(seeds, int | np.integer | Iterable):
        raise TypeError(f"seeds must be a count or a list of integers, not {seeds!r}")
    listed = list(seeds if isinstance(seeds, Iterable) else range(seeds))
    if not listed:
        raise ValueError(f"seeds must be at least 1, or a list that is not empty, not {seeds!r}")
    return listed


def run_all(
    graph: Graph,
    runs: Sequence[tuple[Objective, int]],
    progress: Report | bool | None,
    options: dict[str, Any],
    client: Any = None,
) -> list[Clustering]:
    """Cluster with each objective and seed. The runs are independent, so they may go in any order or place."""
    if is_remote(graph, client):
        check_call(runs[0][0], options.get("threads"))
        shared = {"threads": None, "progress": False} | portable(graph, options)
        calls = [(cluster, (graph,), shared | {"objective": objective, "seed": seed}) for objective, seed in runs]
        return run_remotely(graph, calls, client, options.get("backend", "auto"), progress)
    results = []
    with reporting(progress) as report:
        for objective, seed in runs:
            results.append(cluster(graph, objective, seed=seed, progress=False, **options))
            report(len(results) / len(runs))
    return results


class Overlaps(NamedTuple):
    """Each pair of clusters, one from each of two clusterings, that share nodes."""

    first: np.ndarray
    second: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, graph: Graph, first: Array, second: Array) -> Overlaps:
        """Both hold numbers below the graph's node count."""
        keys = graph.backend.asarray(first).astype(np.int64) * graph.n_nodes + graph.backend.asarray(second)
        pairs, counts = map(to_host, graph.backend.xp.unique(keys, return_counts=True))
        return cls(*np.divmod(pairs, max(graph.n_nodes, 1)), counts)

    def best_matches(self) -> np.ndarray:
        """For each first cluster, the second one that holds most of it; the lowest, if several do."""
        order = np.lexsort((-self.counts, self.first))
        return self.second[order[np.unique(self.first[order], return_index=True)[1]]]


def agreement(first: Clustering, second: Clustering) -> float:
    """The adjusted Rand index, from exact integers: 1 for equal clusterings, and about 0 for unrelated ones."""

    def count_pairs(sizes: Array) -> int:
        return int((sizes.astype(np.int64) * (sizes - 1)).sum()) // 2

    in_both = count_pairs(Overlaps.of(first.graph, first.labels, second.labels).counts)
    in_first, in_second = count_pairs(first.sizes), count_pairs(second.sizes)
    if in_both == in_first == in_second:
        return 1.0
    n_pairs, chance = len(first.labels) * (len(first.labels) - 1) // 2, 2 * in_first * in_second
    return (2 * in_both * n_pairs - chance) / ((in_first + in_second) * n_pairs - chance)


def agreements(results: Sequence[Clustering]) -> np.ndarray:
    """The agreement of each result with each."""
    matrix = np.ones((len(results), len(results)))
    for one, other in combinations(range(len(results)), 2):
        matrix[one, other] = matrix[other, one] = agreement(results[one], results[other])
    return matrix
