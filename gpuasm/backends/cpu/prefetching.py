"""Asks for memory before it is needed."""

from __future__ import annotations

from typing import Any

import numpy as np

from .gains import count_totals, read_totals
from .intrinsics import keep_rolled, prefetch
from .jit import helper

PREFETCHED_ENTRIES = 32
NEAR = 16_384  # nodes; so far apart, their labels and totals are still in the cache together
CACHED_NODES = 150_000  # up to here, labels and totals stay close to the core


@helper
def prefetch_row(level: Any, weighted: bool, node: int) -> None:
    start, last = level.starts[node], level.ends[node] - 1
    for entry in (start, min(start + 16, last), min(start + 32, last)):
        prefetch(level.neighbours, entry)
    if weighted:
        for entry in (start, min(start + 8, last), min(start + 16, last), min(start + 24, last), min(start + 32, last)):
            prefetch(level.weights, entry)


@helper
def prefetch_labels(level: Any, labels: Any, node: int) -> None:
    """Those of the first neighbours. In a long row the later loads overlap by themselves."""
    if level.n_nodes > CACHED_NODES:
        for entry in range(level.starts[node], min(level.starts[node] + PREFETCHED_ENTRIES, level.ends[node])):
            keep_rolled()
            prefetch(labels, level.neighbours[entry])


@helper
def prefetch_cluster(moves: Any, program: Any, cluster: int) -> None:
    prefetch(moves.totals, cluster * count_totals(program))
    if moves.refining:
        prefetch(moves.bounds, cluster)


@helper
def is_scattered(level: Any, queue: Any, count: int) -> bool:
    """Whether some of the queue's nodes have many neighbours, or far ones. If none has, prefetching only costs time."""
    n_far = 0
    for sample in range(min(count, 8)):
        node = queue[sample * count // min(count, 8)]
        n_far += abs(level.neighbours[level.starts[node]] - node) > NEAR
        n_far += abs(level.neighbours[level.ends[node] - 1] - node) > NEAR
        n_far += level.ends[node] - level.starts[node] > PREFETCHED_ENTRIES
    return n_far > 3


@helper
def look_ahead(level: Any, moves: Any, program: Any, queue: Any, index: int, last: int) -> None:
    """Prefetch for the coming nodes, in stages: where their rows are, the rows, the neighbours' labels, their clusters.

    A batch takes every few nodes, and with so many arrays at once the processor does not see that pattern itself.
    """
    farthest, far = queue[min(index + 24, last)], queue[min(index + 14, last)]
    near, nearest = queue[min(index + 7, last)], queue[min(index + 3, last)]
    prefetch(level.starts, farthest)
    prefetch(level.ends, farthest)
    prefetch(moves.labels, farthest)
    prefetch(level.loops, far)
    prefetch(level.volumes, far)
    prefetch(moves.slack, far)
    prefetch(moves.targets, far)
    prefetch_row(level, moves.weighted, far)
    prefetch(moves.totals, moves.labels[far] * count_totals(program))
    prefetch_labels(level, moves.labels, near)
    if level.n_nodes > CACHED_NODES:
        for ahead in range(4):
            neighbour = level.neighbours[min(level.starts[nearest] + ahead, level.ends[nearest] - 1)]
            prefetch_cluster(moves, program, moves.labels[neighbour])
        # While its own cluster is small, so are those around it, and each neighbour's is another.
        if read_totals(program, moves.totals, moves.labels[nearest])[1] < 4 * np.int64(level.volumes[nearest]):
            first = level.starts[nearest]
            for entry in range(first + 4, min(first + PREFETCHED_ENTRIES, level.ends[nearest])):
                keep_rolled()
                prefetch_cluster(moves, program, moves.labels[level.neighbours[entry]])
