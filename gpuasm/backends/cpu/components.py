"""Splits clusters into connected pieces with a lock-free union-find."""

from typing import Any

import numpy as np

from .intrinsics import atomic_load, compare_and_swap, pointers, prefetch
from .jit import helper
from .team import count_chunks, phase, span
from .vectors import lowest_bit

NODES_PER_CHUNK = 1024


@helper
def find_root(parents: Any, node: int) -> Any:
    parent = atomic_load(parents, node)
    while True:
        grandparent = atomic_load(parents, parent)
        if grandparent == parent:
            return np.int64(parent)
        parents[node] = grandparent
        node, parent = parent, grandparent


@helper
def unite(parents: Any, first: int, second: int) -> int:
    """Join two trees under the lower root, so that a piece ends up named by its lowest node in any order."""
    while True:
        first, second = find_root(parents, first), find_root(parents, second)
        low, high = min(first, second), max(first, second)
        if low == high or compare_and_swap(parents, high, high, low) == high:
            return low


@helper
def join_row(level: Any, labels: Any, parents: Any, node: int) -> None:
    """Unite a node with its lower neighbours in the same cluster. The first level's rows ascend."""
    root, label, start, end = node, labels[node], level.starts[node], level.ends[node]
    while start < end and level.neighbours[start] < node:
        # A mask of 63 entries at a time, since a branch on each label would keep the loads from overlapping.
        same, count = 0, 0
        while count < min(63, end - start) and level.neighbours[start + count] < node:
            links = not level.signed or level.weights[start + count] > 0
            same |= int((labels[level.neighbours[start + count]] == label) & links) << count
            prefetch(parents, level.neighbours[start + count])
            count += 1
        while same:
            neighbour = level.neighbours[start + lowest_bit(same)]
            same &= same - 1
            if parents[neighbour] != root:
                root = unite(parents, root, neighbour)
        start += count


def components(board: Any, rank: int, arrays: Any, label_array: Any, parent_array: Any, piece_array: Any) -> None:
    team, level = (pointers(board), rank), pointers(arrays)
    labels, parents, pieces = pointers(label_array), pointers(parent_array), pointers(piece_array)
    n_chunks = count_chunks(level.n_nodes, NODES_PER_CHUNK)
    for chunk in phase(team, n_chunks):
        for node in span(chunk, NODES_PER_CHUNK, level.n_nodes):
            join_row(level, labels, parents, node)
    for chunk in phase(team, n_chunks):
        for node in span(chunk, NODES_PER_CHUNK, level.n_nodes):
            pieces[node] = find_root(parents, node)
