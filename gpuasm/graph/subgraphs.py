"""Takes chosen rows out of a graph, on its own backend."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..backends import Array, Backend, Level, Rows, to_host
from ..backends.arrays import bare_level, running_total, with_nodes
from ..inputs.sorting import run_heads, stable_order
from ..inputs.to_csr import as_matrix
from ..optional import csgraph, sparse
from .kinds import Layers

PRIME, HASHED_HOPS = 2**31 - 1, 4


def list_entries(xp: Any, starts: Array, ends: Array) -> tuple[Array, Array]:
    """The entries of some rows, one row after another, and the offsets at which each row begins in that list."""
    offsets = running_total(xp, ends - starts)
    return xp.arange(int(offsets[-1])) + xp.repeat(starts - offsets[:-1], ends - starts), offsets


def _induce(xp: Any, rows: tuple[Array, ...], nodes: Array, parts: Array, reach: int = 0) -> tuple[Array, ...]:
    """The offsets and neighbours of the subgraph on these ascending nodes, and the entries that it keeps."""
    starts, ends, neighbours = rows[:3]
    entries, offsets = list_entries(xp, starts[nodes], ends[nodes])
    numbers, neighbours = xp.full(len(starts), -1, np.int32), neighbours.take(entries)
    numbers[nodes] = xp.arange(len(nodes), dtype=np.int32)
    if parts is None:
        kept = xp.flatnonzero((numbers >= 0).take(neighbours))
    else:
        kept = xp.flatnonzero(abs(parts.take(neighbours) - xp.repeat(parts[nodes], xp.diff(offsets))) <= reach)
    return xp.searchsorted(kept, offsets), numbers.take(neighbours.take(kept)), entries.take(kept)


def induced_rows(xp: Any, rows: Rows, level: Level, nodes: Array) -> Rows:
    """The subgraph on `nodes`, as a graph in its own right."""
    offsets, neighbours, entries = _induce(xp, level, nodes, None)
    return Rows(offsets, neighbours, rows.weights.take(entries))


def _with_rows(
    backend: Backend, level: Level, nodes: Array, offsets: Array, neighbours: Array, weights: Array
) -> Level:
    rows = bare_level(backend, offsets, neighbours, level.volumes.dtype)
    return with_nodes(rows._replace(weights=weights), level, nodes)


def induced_level(backend: Backend, level: Level, nodes: Array, parts: Array = None, reach: int = 0) -> Level:
    """The subgraph on `nodes`. They keep their volumes, so its clusters score as they do in the whole graph.

    Given a label for each of the level's nodes, `nodes` holds such parts whole. Edges between parts are cut
    if their labels differ by more than `reach`.
    """
    offsets, neighbours, entries = _induce(backend.xp, level, nodes, parts, reach)
    weights = level.weights.take(entries) if len(level.weights) else level.weights
    return _with_rows(backend, level, nodes, offsets, neighbours, weights)


def layers_inside(layers: Layers, nodes: np.ndarray, parts: np.ndarray | None = None) -> Layers:
    """The edges as they were given of what `induced_level` keeps."""
    matrices = []
    for matrix in layers.matrices:
        rows = matrix.indptr[:-1], matrix.indptr[1:], matrix.indices
        offsets, neighbours, entries = _induce(np, rows, nodes, parts)
        matrices.append(as_matrix(Rows(offsets, neighbours, matrix.data.take(entries))))
    return replace(layers, matrices=tuple(matrices), sides=None if layers.sides is None else layers.sides[nodes])


def in_canonical_order(backend: Backend, level: Level) -> tuple[Level, Array]:
    """A small level with its nodes in an order that follows from its edges alone. Also that order.

    Nodes are sorted by a hash of their surroundings. Equal branches tie, so a breadth-first walk then settles it.
    """
    entries, offsets = list_entries(backend.xp, level.starts, level.ends)
    rows = np.ones(len(entries), np.int64), to_host(level.neighbours.take(entries)), to_host(offsets)
    matrix, hashes = sparse.csr_array(rows, (level.n_nodes,) * 2), to_host(level.volumes).astype(np.int64) % PRIME
    for _ in range(HASHED_HOPS):
        hashes = ((48271 * hashes + matrix @ hashes) % PRIME) ** 2 % PRIME
    order = stable_order(np, hashes)
    # The matrix is symmetric, so transposing it renumbers the columns, and leaves them ascending.
    walk = csgraph.breadth_first_order(matrix[order].T.tocsr()[order], 0, return_predecessors=False)
    order = np.concatenate([order[walk], np.delete(order, walk)])
    if len(level.weights):
        matrix.data = to_host(level.weights.take(entries))
    matrix = matrix[order].T.tocsr()[order]
    offsets, neighbours = backend.asarray(matrix.indptr.astype(np.int64)), backend.asarray(matrix.indices.astype("i4"))
    weights, order = backend.asarray(matrix.data) if len(level.weights) else level.weights, backend.asarray(order)
    return _with_rows(backend, level, order, offsets, neighbours, weights), order


def doubled_level(backend: Backend, level: Level) -> Level:
    """Two copies side by side. Their nodes draw other random numbers, so one search of both is as good as two."""
    xp, n_nodes = backend.xp, level.n_nodes
    entries, offsets = list_entries(xp, level.starts, level.ends)
    neighbours = level.neighbours.take(entries)
    weights = xp.concatenate([level.weights.take(entries)] * 2) if len(level.weights) else level.weights
    rows = xp.concatenate([offsets, offsets[1:] + len(entries)]), xp.concatenate([neighbours, neighbours + n_nodes])
    return _with_rows(backend, level, xp.arange(2 * n_nodes) % n_nodes, *rows, weights)


def level_with_surroundings(
    backend: Backend, level: Level, nodes: np.ndarray, labels: np.ndarray, totals: np.ndarray
) -> tuple[Level, np.ndarray]:
    """A level with a node for each cluster next to `nodes`, and after those `nodes` themselves. Also those clusters.

    No cluster may have nodes on both sides. `totals` has each label's volume, within weight, size and columns. Only the
    rows of `nodes` are read, so the links between the surrounding clusters are left out.
    """
    xp, dtype, nodes, labels = backend.xp, level.volumes.dtype, backend.asarray(nodes), backend.asarray(labels)
    entries, offsets = list_entries(xp, level.starts[nodes], level.ends[nodes])
    neighbours = level.neighbours.take(entries)
    weights = level.weights.take(entries) if len(level.weights) else xp.ones(len(entries), dtype)
    clusters, is_around = labels.take(neighbours), xp.zeros(len(totals), bool)
    is_around[clusters] = True
    is_around[labels[nodes]] = False
    around, leaves = xp.flatnonzero(is_around), is_around.take(clusters)
    count, places = len(around) + len(nodes), xp.empty(level.n_nodes, np.int32)
    places[nodes] = xp.arange(len(around), count, dtype=np.int32)

    owners = xp.repeat(xp.arange(len(around), count), xp.diff(offsets))
    others = xp.where(leaves, running_total(xp, is_around).take(clusters), places.take(neighbours))
    keys = xp.concatenate([others[leaves] * count + owners[leaves], owners * count + others])
    order = stable_order(xp, keys)
    keys, sums = keys.take(order), running_total(xp, xp.concatenate([weights[leaves], weights]).take(order))
    heads = xp.flatnonzero(run_heads(xp, keys))
    keys, weights = keys.take(heads), xp.diff(xp.concatenate([sums.take(heads), sums[-1:]])).astype(dtype)
    keys, weights = keys[weights != 0], weights[weights != 0]  # loops, and signs that cancel

    outer = backend.asarray(totals[to_host(around)])
    offsets = xp.searchsorted(keys, xp.arange(count + 1) * count).astype(np.int64)
    near = bare_level(backend, offsets, (keys % count).astype(np.int32), dtype)._replace(
        weights=weights,
        volumes=xp.concatenate([outer[:, 0].astype(dtype), level.volumes[nodes]]),
        loops=xp.concatenate([outer[:, 1].astype(dtype), level.loops[nodes]]),
        sizes=xp.concatenate([outer[:, 2].astype(dtype), level.sizes[nodes]]),
        columns=xp.concatenate([outer[:, 3:], level.columns[nodes]]) if level.columns.size else level.columns,
        signed=level.signed,
    )
    return near, to_host(around)
