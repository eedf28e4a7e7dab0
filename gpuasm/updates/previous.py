"""Lines up an earlier result, or earlier labels, with the nodes of the graph as it is now."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..backends import to_host
from ..clustering import Clustering
from ..graph import Graph
from ..graph.difference import difference
from ..inputs.labels import MISSING, label_codes, rows_by_node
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

    @classmethod
    def of_result(cls, result: Clustering) -> Self:
        """On the result's own graph."""
        sizes, clusters = to_host(result.sizes), to_host(result.positions)
        if isinstance(result, Update):
            return cls(result.clusters, sizes, clusters, result.wear, next_number=result.next_number)
        return cls(np.arange(len(sizes), dtype=np.int32), sizes, clusters, np.zeros(len(sizes)))

    @classmethod
    def of_labels(cls, labels: Any, graph: Graph) -> Self:
        """Labels of nodes that are gone count too, so that their clusters are seen to shrink or end."""
        if hasattr(labels, "parents"):
            raise TypeError("update takes one level of a hierarchy, such as tree.top")
        found, rows = rows_by_node(labels, graph, "previous")
        codes = label_codes(values := to_host(found.values), "previous").astype(np.int64)
        used, firsts, sizes = np.unique(codes, return_index=True, return_counts=True)
        used, firsts, sizes = (each[used != MISSING] for each in (used, firsts, sizes))
        order = in_order(names := values[firsts] if values.dtype.kind in "iu" else as_names(values[firsts].tolist()))
        places = np.full(len(codes) + 2, MISSING, np.int32)
        places[used[order]] = np.arange(len(order))
        clusters = places[codes if rows is None else np.append(codes, MISSING)[rows]]
        return cls(names[order], sizes[order], clusters, np.full(len(names), np.inf))

    def carried(self, earlier: Graph, later: Graph) -> Self:
        """From the nodes of the earlier graph to those of the later."""
        origins, nodes, amounts = difference(earlier, later)
        clusters = self.clusters if origins is None else np.append(self.clusters, np.int32(MISSING))[origins]
        return self._replace(clusters=clusters, nodes=nodes, amounts=amounts, volume=earlier.volume)
