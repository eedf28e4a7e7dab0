"""Finds the two sides of a bipartite graph. The sides themselves are always on the host."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends import to_host
from ..optional import csgraph, sparse
from .forms import Entries, Meaning, node_id
from .ids import as_objects


def with_declared_sides(edges: Entries, marks: Sequence[Any]) -> Entries:
    """With a side for each node, if `marks` holds a 0 or 1 for each and every edge runs between the two."""
    spelled = {0: 0, 1: 1, "0": 0, "1": 1, "false": 0, "true": 1, "False": 0, "True": 1}
    if edges.sides is not None or len(marks) != edges.n_nodes or not len(edges.sources):
        return edges
    try:
        sides = np.fromiter(map(spelled.__getitem__, marks), np.int8, len(marks))
    except (KeyError, TypeError):
        return edges
    if (within := sides[edges.sources] == sides[edges.targets]).any():
        return replace(edges, within_side=int(within.argmax())) if np.ptp(sides) else edges
    return replace(edges, sides=sides)


def split_matrix(entries: Entries, rows: np.ndarray, columns: np.ndarray) -> Entries:
    """The entries of a matrix with these ids, as edges from its rows to its columns."""
    nodes = np.concatenate([rows, columns] if rows.dtype == columns.dtype else [rows.astype(object), columns])
    sides = np.repeat(np.arange(2, dtype=np.int8), [len(rows), len(columns)])
    targets = entries.targets.astype(np.int64) + len(rows)
    return replace(entries, targets=targets, n_nodes=len(nodes), nodes=nodes, sides=sides, directed=True)


def with_sides(xp: Any, entries: Entries, ids: np.ndarray) -> Entries:
    """For checked entries, between nodes with these ids, that the user says are bipartite."""
    if entries.sides is not None:
        return entries
    if (at := entries.within_side) is not None:
        edge = tuple(node_id(entries, ends[at]) for ends in (entries.sources, entries.targets))
        raise ValueError(f"this graph is not bipartite: edge {edge} joins two nodes that are marked as on one side")
    if entries.lists_nodes:
        return replace(entries, sides=_sides_of_graph(entries))
    if entries.meaning is not Meaning.EDGES:
        _refuse_adjacency(xp, entries)
        return split_matrix(entries, ids, ids)
    return split_edges(xp, entries, ids)


def split_edges(xp: Any, entries: Entries, ids: np.ndarray) -> Entries:
    """With the sources as one side and the targets as the other."""
    in_use = xp.zeros((2, len(ids)), bool)
    in_use[0][entries.sources] = in_use[1][entries.targets] = True
    places, used = xp.cumsum(in_use, 1, np.int32) - 1, to_host(in_use)
    entries = replace(entries, sources=places[0][entries.sources], targets=places[1][entries.targets])
    return split_matrix(entries, ids[used[0]], ids[used[1]])


def _sides_of_graph(entries: Entries) -> np.ndarray:
    """By the arcs if all run one way, else by whether the way from the first node is odd."""
    sides, sources, targets = (
        np.zeros(entries.n_nodes or 0, np.int8),
        to_host(entries.sources),
        to_host(entries.targets),
    )
    sides[targets] = 1
    if not len(sources) or (entries.directed and not sides[sources].any()):
        return sides
    links, first = (
        sparse.csr_array((np.ones(len(sources)), (sources, targets)), sides.shape * 2),
        np.min([sources, targets]),
    )
    steps = csgraph.dijkstra(links, directed=False, indices=first, unweighted=True)
    if np.isinf(steps[sources]).any():
        raise ValueError(
            "cannot tell the two sides, since the graph has several components. "
            "Give each node an attribute named bipartite, of 0 or 1"
        )
    if (steps[sources] == steps[targets]).any():
        raise ValueError("this graph is not bipartite: it has a cycle of odd length")
    return (np.nan_to_num(steps, posinf=0) % 2).astype(np.int8)


def _refuse_adjacency(xp: Any, entries: Entries) -> None:
    """A square matrix that holds both sides in its rows, and again in its columns, would be read as two copies."""
    sources, targets, n_nodes = entries.sources.astype(np.int64), entries.targets.astype(np.int64), entries.n_nodes
    is_symmetric = not entries.directed or xp.array_equal(
        xp.sort(sources * n_nodes + targets), xp.sort(targets * n_nodes + sources)
    )
    if is_symmetric and len(sources) and not (sources == targets).any():
        raise ValueError(
            "a bipartite graph's matrix has one side in its rows and the other in its columns, and this symmetric "
            "one has all nodes in both. Pass the block between the sides, such as matrix[:n_users, n_users:]"
        )


def sided(ids: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """(side, id) for each node."""
    return as_objects(list(zip(sides.tolist(), ids.tolist(), strict=True)))


def share_ids(ids: np.ndarray, sides: np.ndarray | None) -> bool:
    return sides is not None and len(np.unique(ids) if ids.dtype != object else set(ids.tolist())) < len(ids)
