"""Asks for memory before it is needed."""

from typing import Any

from .gains import count_totals
from .intrinsics import keep_rolled, prefetch
from .jit import helper

PREFETCHED_ENTRIES = 32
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
def look_ahead(level: Any, moves: Any, program: Any, queue: Any, index: int, last: int) -> None:
    """Prefetch for the coming nodes, in stages: where their rows are, the rows, and the neighbours' labels.

    A batch takes every few nodes, and with so many arrays at once the processor does not see that pattern itself.
    """
    farthest, far, near = queue[min(index + 24, last)], queue[min(index + 14, last)], queue[min(index + 7, last)]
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
