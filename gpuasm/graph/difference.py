"""What has changed between two graphs. It compares the weights as given, since their integers differ by graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..inputs.matching import MISSING, are_same, positions_in
from ..optional import sparse
from .kinds import Layers
from .storage import as_matrix

if TYPE_CHECKING:
    from . import Graph


class Difference(NamedTuple):
    """Nodes go by their positions in the later graph. All of this is on the host."""

    origins: np.ndarray | None  # each node's earlier position, or `MISSING`. None if the nodes are the same
    nodes: np.ndarray  # an end of each edge that has come, gone or changed, so a node may be listed many times
    amounts: np.ndarray  # by how much weight


def difference(earlier: Graph, later: Graph) -> Difference:
    """A graph that `edited` made from the earlier one already knows."""
    if later.edit is not None and later.edit[0]() is earlier:
        return later.edit[1]
    none = np.empty(0, np.int64), np.empty(0)
    if later is earlier:
        return Difference(None, *none)
    is_same = all(are_same(getattr(earlier, name), getattr(later, name)) for name in ("n_nodes", "ids", "sides"))
    origins, found = None if is_same else positions_in(earlier.nodes, later.nodes, earlier.sides, later.sides), [none]
    before, after = (named_matrices(layers_of(graph)) for graph in (earlier, later))
    for name in [*after, *(name for name in before if name not in after)]:
        change = _subtract(before.get(name), after.get(name), origins, earlier.n_nodes, later.n_nodes)
        found.append((change.row, abs(change.data)))
        if name[1]:
            found.append((change.col, abs(change.data)))
    nodes, amounts = map(np.concatenate, zip(*found, strict=True))
    kept = nodes < later.n_nodes
    return with_reweighed(Difference(origins, nodes[kept], amounts[kept]), earlier, later)


def with_reweighed(found: Difference, earlier: Graph, later: Graph) -> Difference:
    """With the nodes whose own weight has changed. A node that doubles counts as a typical node's worth of edges."""
    if earlier.kind.node_weights is None and later.kind.node_weights is None:
        return found
    before, after = (
        np.ones(graph.n_nodes) if graph.kind.node_weights is None else graph.kind.node_weights
        for graph in (earlier, later)
    )
    before = before if found.origins is None else np.where(found.origins == MISSING, after, before[found.origins])
    nodes = np.flatnonzero(before != after)
    shares = abs(after - before)[nodes] / np.maximum(after, before)[nodes]
    amounts = shares * ((later.volume or 1.0) / max(later.n_nodes, 1))
    return Difference(found.origins, np.append(found.nodes, nodes), np.append(found.amounts, amounts))


def layers_of(graph: Graph) -> Layers:
    """A plain graph is one layer. Nothing is copied that is on the host already."""
    return graph.layers or Layers((as_matrix(graph.storage.whole_rows().on_host()),))


def named_matrices(layers: Layers) -> dict[tuple[str, bool], Any]:
    """Each layer times its weight, by its name and by whether it holds an edge at one end only."""
    weights = layers.weights or (1,) * len(layers.matrices)
    return {
        (str(name), layers.has_arcs): matrix if weight == 1 else matrix.astype(np.float64) * weight
        for name, matrix, weight in zip(layers.names or ("",), layers.matrices, weights, strict=True)
    }


def _subtract(before: Any, after: Any, origins: np.ndarray | None, n_before: int, n_after: int) -> Any:
    """The entries that differ. The nodes that are gone get positions after the last."""
    before = sparse.csr_array((n_before, n_before)) if before is None else before
    after = sparse.csr_array((n_after, n_after)) if after is None else after
    if origins is not None:
        order = np.append(origins, np.delete(np.arange(n_before), origins[origins != MISSING]))
        places = np.empty(n_before + 1, before.indices.dtype)  # `MISSING` finds the last, which is an empty row
        places[order] = np.arange(len(order))
        arrays = before.data, places[before.indices], np.pad(before.indptr, (0, 1), "edge")
        before, after = sparse.csr_array(arrays, (n_before + 1, len(order)))[order], sparse.csr_array(after)
        after.resize(before.shape)
    return (after.astype(np.float64, copy=False) - before.astype(np.float64, copy=False)).tocoo()
