"""Cheap first groups, and the borders of clusters. cuda_kernels/grouping.cu takes the same decisions."""

from typing import Any

import numpy as np

from .hashing import WORD, mix
from .intrinsics import pointers
from .team import count_chunks, phase, span

NODES_PER_CHUNK = 2048
JITTER = 0.02 / 2**32  # breaks ties between neighbours alike for all who see them
MAX_HOPS = 8  # a path with rising weights would otherwise be one tree


def best_neighbours(
    board: Any, rank: int, arrays: Any, centre_volume: float, seed: int, scratch: Any, out: Any
) -> None:
    team, level, appeals, steps = (pointers(board), rank), pointers(arrays), pointers(scratch), pointers(out)
    n_chunks, weighted = count_chunks(level.n_nodes, NODES_PER_CHUNK), len(arrays.weights) > 0
    for chunk in phase(team, n_chunks):
        for node in span(chunk, NODES_PER_CHUNK, level.n_nodes):
            draw, volume = np.float64(mix(node, seed)), np.float64(level.volumes[node] + 1)
            appeals[node] = (1 + draw * JITTER) / volume * (draw * volume <= centre_volume * 2.0**32)
    for chunk in phase(team, n_chunks):
        for node in span(chunk, NODES_PER_CHUNK, level.n_nodes):
            best: Any = 0  # a rating's upper bits, and then the neighbour
            for entry in range(level.starts[node], level.ends[node]):
                neighbour = np.int64(level.neighbours[entry])
                rating = np.float64(level.weights[entry] if weighted else 1) * np.float64(appeals[neighbour])
                offer = np.float64(rating).view(np.int64) & ~WORD | neighbour
                best = offer if offer > best else best
            follows = (best > WORD) & ((centre_volume == np.inf) | (appeals[node] == 0))
            steps[node] = ((best & WORD) - node) * follows


def find_roots(board: Any, rank: int, step_array: Any, out: Any) -> None:
    team, steps, roots, n_nodes = (pointers(board), rank), pointers(step_array), pointers(out), len(out)
    for chunk in phase(team, count_chunks(n_nodes, NODES_PER_CHUNK)):
        for node in span(chunk, NODES_PER_CHUNK, n_nodes):
            roots[node], here, there = node, node, node + steps[node]
            for _ in range(MAX_HOPS):
                if there + steps[there] == here:  # a node that stays, or two that follow each other
                    roots[node] = here if here < there else there
                    break
                here, there = there, there + steps[there]


def outside_degrees(board: Any, rank: int, arrays: Any, label_array: Any, out: Any) -> None:
    team, level, labels, degrees = (pointers(board), rank), pointers(arrays), pointers(label_array), pointers(out)
    for chunk in phase(team, count_chunks(level.n_nodes, NODES_PER_CHUNK)):
        for node in span(chunk, NODES_PER_CHUNK, level.n_nodes):
            count = 0
            for entry in range(level.starts[node], level.ends[node]):
                count += labels[level.neighbours[entry]] != labels[node]
            degrees[node] = count
