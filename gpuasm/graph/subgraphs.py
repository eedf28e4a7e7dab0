"""Takes chosen rows out of a graph, on its own backend."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backends.interface import Array, Backend, Level, Rows


def list_entries(xp: Any, starts: Array, ends: Array) -> tuple[Array, Array]:
    """The entries of some rows, one row after another, and the offsets at which each row begins in that list."""
    offsets = running_total(xp, ends - starts)
    return xp.arange(int(offsets[-1])) + xp.repeat(starts - offsets[:-1], ends - starts), offsets


def running_total(xp: Any, values: Array) -> Array:
    """0, then the sum up to each value."""
    return xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(values, dtype=np.int64)])


def _induce(xp: Any, level: Level, nodes: Array) -> tuple[Array, Array, Array]:
    """The offsets and neighbours of the subgraph on these ascending nodes, and the entries that it keeps."""
    entries, offsets = list_entries(xp, level.starts[nodes], level.ends[nodes])
    numbers = xp.full(level.n_nodes, -1, np.int32)
    numbers[nodes] = xp.arange(len(nodes), dtype=np.int32)
    neighbours = numbers.take(level.neighbours.take(entries))
    kept = neighbours >= 0
    return running_total(xp, kept)[offsets], neighbours[kept], entries[kept]


def induced_rows(xp: Any, rows: Rows, level: Level, nodes: Array) -> Rows:
    """The subgraph on `nodes`, as a graph in its own right."""
    offsets, neighbours, entries = _induce(xp, level, nodes)
    return Rows(offsets, neighbours, rows.weights.take(entries))


def induced_level(backend: Backend, level: Level, nodes: Array) -> Level:
    """The subgraph on `nodes`. They keep their volumes, so its clusters score as they do in the whole graph."""
    offsets, neighbours, entries = _induce(backend.xp, level, nodes)
    bare = Rows(offsets, neighbours, backend.xp.empty(0, np.float32))
    return backend.first_level(bare, 1.0, level.volumes.dtype, uniform=True)._replace(
        weights=level.weights.take(entries) if len(level.weights) else level.weights,
        volumes=level.volumes[nodes],
        loops=level.loops[nodes],
        sizes=level.sizes[nodes],
        columns=level.columns[nodes] if level.columns.size else level.columns,
        signed=level.signed,
    )
