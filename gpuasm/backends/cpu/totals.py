"""Totals of clusters: in integers for the search, and on the user's own weights for the result.

An edge counts twice from its higher end, as on the GPU, which halves the labels to fetch.
"""

from typing import Any

import numpy as np

from .intrinsics import pointers, prefetch
from .team import count_chunks, phase, span

NODES_PER_CHUNK = 1024


def inner_links(board: Any, rank: int, arrays: Any, label_array: Any, out: Any) -> None:
    """Each node's share of its cluster's within weight."""
    team, level, labels = (pointers(board), rank), pointers(arrays), pointers(label_array)
    weighted = len(arrays.weights) > 0
    for chunk in phase(team, count_chunks(level.n_nodes, NODES_PER_CHUNK)):
        for node in span(chunk, NODES_PER_CHUNK, level.n_nodes):
            within = np.int64(level.loops[node])
            for entry in range(level.starts[node], level.ends[node]):
                weight = level.weights[entry] if weighted else 1
                lower = min(level.neighbours[entry], node)
                within += 2 * weight * ((lower < node) & (labels[lower] == labels[node]))
            out[node] = within


def cluster_totals(board: Any, rank: int, arrays: Any, label_array: Any, scratch: Any, out: Any, count: Any) -> None:
    team, rows, labels = (pointers(board), rank), pointers(arrays), pointers(label_array)
    (number_array, sum_array), clusters = scratch, pointers(out)
    numbers, sums, n_nodes = pointers(number_array), pointers(sum_array), len(label_array)
    last = rows.offsets[n_nodes] - 1
    for chunk in phase(team, count_chunks(n_nodes, NODES_PER_CHUNK)):
        for node in span(chunk, NODES_PER_CHUNK, n_nodes):
            within, volume, label = 0.0, 0.0, labels[node]
            for entry in range(rows.offsets[node], rows.offsets[node + 1]):
                prefetch(labels, rows.neighbours[min(entry + 32, last)])
                weight = np.float64(rows.weights[entry])
                neighbour = rows.neighbours[entry]
                counts = (neighbour <= node) & (labels[min(neighbour, node)] == label)
                within += weight * (counts * (1 + (neighbour < node)))
                volume += weight
            sums[2 * node], sums[2 * node + 1] = within, volume
            if not numbers[label]:  # reading first spares the threads a fight over the cache line
                numbers[label] = 1
    for _ in phase(team, 1):  # in node order, so that the sums do not depend on the threads
        n_clusters = 0
        for label in range(n_nodes):
            if numbers[label]:
                numbers[label] = n_clusters
                clusters.within[n_clusters], clusters.volumes[n_clusters], clusters.sizes[n_clusters] = 0.0, 0.0, 0
                n_clusters += 1
        count[0] = n_clusters
        for node in range(n_nodes):
            cluster = clusters.labels[node] = numbers[labels[node]]
            clusters.within[cluster] += sums[2 * node]
            clusters.volumes[cluster] += sums[2 * node + 1]
            clusters.sizes[cluster] += 1
