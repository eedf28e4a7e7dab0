"""Inspects a matrix and turns it into the first level."""

from typing import Any

import numpy as np

from .intrinsics import atomic_add, pointers
from .jit import helper
from .team import count_chunks, phase, span

NODES_PER_CHUNK = 1024
OUT_OF_RANGE, UNORDERED, CHECKSUM, FRACTIONAL, LOOPS = range(5)


@helper
def stir(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xD1B54A32D192ED03)
    return bits ^ (bits >> np.uint64(32))


def validate(board: Any, rank: int, arrays: Any, finding_array: Any) -> None:
    team, rows, findings = (pointers(board), rank), pointers(arrays), pointers(finding_array)
    n_nodes = len(arrays.offsets) - 1
    for chunk in phase(team, count_chunks(n_nodes, NODES_PER_CHUNK)):
        out_of_range, unordered, checksum, fractional, loops = 0, 0, 0, 0, 0
        for node in span(chunk, NODES_PER_CHUNK, n_nodes):
            previous = -1
            for entry in range(rows.offsets[node], rows.offsets[node + 1]):
                neighbour, weight = int(rows.neighbours[entry]), np.float64(rows.weights[entry])
                out_of_range += (neighbour < 0) | (neighbour >= n_nodes)
                unordered += neighbour <= previous
                fractional += weight != np.floor(weight)
                loops += neighbour == node
                # An entry and its mirror image hash alike and cancel.
                pair = np.uint64((min(node, neighbour) << 32) | max(node, neighbour))
                digest: Any = np.int64(stir(stir(pair) + weight.view(np.uint64)))
                checksum += digest * (np.int64(neighbour > node) - np.int64(neighbour < node))
                previous = neighbour
        atomic_add(findings, OUT_OF_RANGE, out_of_range)
        atomic_add(findings, UNORDERED, unordered)
        atomic_add(findings, CHECKSUM, checksum)
        atomic_add(findings, FRACTIONAL, fractional)
        atomic_add(findings, LOOPS, loops)


def round_weights(board: Any, rank: int, arrays: Any, per_unit: float, out: Any) -> None:
    team, rows, level = (pointers(board), rank), pointers(arrays), pointers(out)
    for chunk in phase(team, count_chunks(level.n_nodes, NODES_PER_CHUNK)):
        for node in span(chunk, NODES_PER_CHUNK, level.n_nodes):
            volume, loop = 0, 0
            for entry in range(rows.offsets[node], rows.offsets[node + 1]):
                weight = max(1, int(np.rint(rows.weights[entry] * per_unit)))
                is_loop = rows.neighbours[entry] == node
                level.weights[entry] = 0 if is_loop else weight
                volume, loop = volume + weight, loop + weight * is_loop
            level.volumes[node], level.loops[node] = volume, loop
