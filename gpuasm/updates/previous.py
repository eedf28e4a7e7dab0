"""Lines up an earlier result, or earlier labels, with the nodes of the graph as it is now."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..backends import to_host
from ..clustering import Clustering
from ..graph import Graph
from ..graph.difference import difference
from ..inputs.labels import MISSING, by_node, is_missing, listed_labels, name_nodes
from ..search.revising import FIRST_INTERVAL
from .naming import as_names, in_order
from .result import Update

NO_CHANGES = np.empty(0, np.int64), np.empty(0)


class Previous(NamedTuple):
    """The earlier clusters go by their positions in `names`, which ascend. All of this is on the host."""

    names: np.ndarray
    sizes: np.ndarray
    clusters: np.ndarray  # for each of today's nodes, or `MISSING`
    wear: np.ndarray  # infinite for a cluster that may have changed in any way
    nodes: np.ndarray = NO_CHANGES[0]  # as in a `Difference`
    amounts: np.ndarray = NO_CHANGES[1]
    volume: float | None = None  # of the earlier graph
    next_number: int = 0  # for a new cluster, so that the labels of those that have ended are not used again
    interval: float = FIRST_INTERVAL

    @classmethod
    def of_result(cls, result: Clustering) -> Previous:
        """On the result's own graph."""
        sizes, clusters = to_host(result.sizes), to_host(result.positions)
        if isinstance(result, Update):
            return cls(
                result.clusters, sizes, clusters, result.wear, next_number=result.next_number, interval=result.interval
            )
        return cls(np.arange(len(sizes), dtype=np.int32), sizes, clusters, np.zeros(len(sizes)))

    @classmethod
    def of_labels(cls, labels: Any, graph: Graph) -> Previous:
        """Labels of nodes that are gone count too, so that their clusters are seen to shrink or end."""
        if hasattr(labels, "parents"):
            raise TypeError("update takes one level of a hierarchy, such as tree.top")
        if hasattr(labels, "columns") and {"node", "cluster"} <= set(labels.columns):
            labels = _as_mapping(labels)
        found = to_host(by_node(labels, graph, "previous"))
        listed = to_host(listed_labels(labels, "previous"))
        if listed.dtype.kind in "iu" and found.dtype != object:
            names, sizes = np.unique(listed, return_counts=True)
            return cls(names, sizes, np.searchsorted(names, found), np.full(len(names), np.inf))
        try:
            counts = Counter(listed.tolist())
        except TypeError as error:
            raise TypeError(f"each label in previous must be hashable: {error}") from None
        distinct = [name for name in counts if not is_missing(name)]
        order = in_order(names := as_names(distinct)).tolist()
        places = {distinct[at]: place for place, at in enumerate(order)}
        clusters = np.fromiter((places.get(name, MISSING) for name in found.tolist()), np.int32, len(found))
        sizes = np.array([counts[name] for name in places], np.int64)
        return cls(names[order], sizes, clusters, np.full(len(names), np.inf))

    def carried(self, earlier: Graph, later: Graph) -> Previous:
        """From the nodes of the earlier graph to those of the later."""
        origins, nodes, amounts = difference(earlier, later)
        if (
            origins is not None
            and earlier.n_nodes
            and later.edit is None
            and later.n_nodes
            and (origins == MISSING).all()
        ):
            raise ValueError(
                f"the two graphs share no node: the earlier has {name_nodes(earlier.nodes)}, and this one has "
                f"{name_nodes(later.nodes)}. To go by position, pass result.labels and result.objective"
            )
        clusters = self.clusters if origins is None else np.append(self.clusters, np.int32(MISSING))[origins]
        return self._replace(clusters=clusters, nodes=nodes, amounts=amounts, volume=earlier.volume)


def _as_mapping(table: Any) -> dict[Any, Any]:
    """From a table like that of `to_frame`."""
    nodes = table["node"].to_list()
    nodes = zip(table["side"].to_list(), nodes, strict=True) if "side" in table.columns else nodes
    labels: dict[Any, Any] = {}
    for node, label in zip(nodes, table["cluster"].to_list(), strict=True):
        if not is_missing(label) and labels.setdefault(node, label) != label:
            raise ValueError(f"previous has two labels for node {node!r}; clusters may not overlap")
    return labels
