"""Changes a few entries or nodes of sorted rows, at the price of one copy and no sort."""

from typing import Any, NamedTuple

import numpy as np

from ..backends import Array, Backend, Rows, to_host
from ..inputs.to_csr import narrowed
from .subgraphs import list_entries, running_total


class Patch(NamedTuple):
    """New weights for some entries, where 0 is no entry. It is on the host, and sorted."""

    owners: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray


def _locate(backend: Backend, rows: Rows, owners: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each entry stands or would stand, and whether it does. All the binary searches run side by side."""
    xp, owners, wanted = backend.xp, backend.asarray(owners), backend.asarray(neighbours)
    low, ends = rows.offsets[owners].astype(np.int64), rows.offsets[owners + 1]
    if not (len(rows.neighbours) and len(owners)):
        return to_host(low), np.zeros(len(owners), bool)
    last = len(rows.neighbours) - 1
    for bit in reversed(range(int((ends - low).max()).bit_length())):
        probe = low + ((1 << bit) - 1)
        low += ((probe < ends) & (rows.neighbours.take(xp.minimum(probe, last)) < wanted)).astype(np.int64) << bit
    return to_host(low), to_host((low < ends) & (rows.neighbours.take(xp.minimum(low, last)) == wanted))


def weights_at(backend: Backend, rows: Rows, owners: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    places, exists = _locate(backend, rows, owners, neighbours)
    weights = np.zeros(len(owners))
    weights[exists] = to_host(rows.weights[backend.asarray(places[exists])])
    return weights


def entries_of(backend: Backend, rows: Rows, nodes: np.ndarray, is_symmetric: bool) -> tuple[np.ndarray, np.ndarray]:
    """Both ends of each entry that has one of these nodes at an end. Some may come twice."""
    xp, chosen = backend.xp, backend.asarray(nodes)
    entries, offsets = list_entries(xp, rows.offsets[chosen], rows.offsets[chosen + 1])
    owners, neighbours = np.repeat(nodes, np.diff(to_host(offsets))), to_host(rows.neighbours[entries])
    if is_symmetric or not len(nodes):
        return np.append(owners, neighbours), np.append(neighbours, owners)
    is_chosen = xp.zeros(rows.n_nodes, bool)
    is_chosen[chosen] = True
    entries = xp.flatnonzero(is_chosen.take(rows.neighbours))
    sources = to_host(xp.searchsorted(rows.offsets, entries, "right")) - 1
    return np.append(owners, sources), np.append(neighbours, to_host(rows.neighbours[entries]))


def patched(backend: Backend, rows: Rows, patch: Patch) -> Rows:
    if not len(patch.owners):
        return rows
    xp, (places, leaves) = backend.xp, _locate(backend, rows, patch.owners, patch.neighbours)
    comes = patch.weights != 0
    shifts = running_total(np, comes.astype(np.int64) - leaves)  # of the entries before each change, and after the last
    filled, count = backend.asarray((places + shifts[:-1])[comes]), len(rows.neighbours) + int(shifts[-1])
    weights = rows.weights.astype(np.result_type(rows.weights.dtype, narrowed(patch.weights[comes])[0]), copy=False)
    arrays = []
    for old, values in ((rows.neighbours, patch.neighbours), (weights, patch.weights)):
        arrays.append(new := xp.empty(count, old.dtype))
        if backend.name == "cpu":
            from ..backends.cpu.copying import copy_rows

            starts = np.append(0, places + leaves)
            copy_rows(old, starts, new, starts + shifts, np.append(places, len(old)) - starts)
        else:
            new[_all_but(xp, filled, count)] = old[_all_but(xp, backend.asarray(places[leaves]), len(old))]
        new[filled] = backend.asarray(values[comes].astype(old.dtype))
    spans = np.diff(patch.owners, prepend=-1, append=rows.n_nodes)
    return Rows(rows.offsets + xp.repeat(backend.asarray(shifts), backend.asarray(spans)), *arrays)


def _all_but(xp: Any, places: Array, count: int) -> Array:
    mask = xp.ones(count, bool)
    mask[places] = False
    return mask


def with_empty_rows(backend: Backend, rows: Rows, is_new: np.ndarray) -> Rows:
    """With new nodes where this mask of all the nodes has them."""
    if len(is_new) == rows.n_nodes:
        return rows
    if not is_new[: rows.n_nodes].any():
        ends = backend.xp.full(len(is_new) - rows.n_nodes, len(rows.neighbours), rows.offsets.dtype)
        return rows._replace(offsets=backend.xp.concatenate([rows.offsets, ends]))
    places = backend.asarray(np.flatnonzero(~is_new).astype(rows.neighbours.dtype))
    return Rows(rows.offsets[backend.asarray(running_total(np, ~is_new))], places[rows.neighbours], rows.weights)


def without_empty_rows(backend: Backend, rows: Rows, is_gone: np.ndarray) -> Rows:
    """Without these nodes, which have no entries."""
    if not is_gone.any():
        return rows
    places = backend.asarray((np.cumsum(~is_gone) - 1).astype(rows.neighbours.dtype))
    return Rows(rows.offsets[backend.asarray(np.append(~is_gone, True))], places[rows.neighbours], rows.weights)
