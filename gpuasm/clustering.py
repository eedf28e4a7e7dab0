"""The result of a clustering."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .backends import to_host
from .backends.interface import Array
from .inputs.sorting import stable_order
from .notebook import html_table
from .objectives import Objective

if TYPE_CHECKING:
    from .graph import Graph

ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """Clusters numbered from 0, the largest first and ties by lowest node."""

    labels: Array  # a CuPy array if the data came from the GPU, else a NumPy one; so is `sizes`
    quality: float
    sizes: Array
    nodes: Any  # the node ids, in the order of `labels`
    objective: Objective  # with its scale filled in
    backend: str
    graph: Graph  # kept, so that levels and tables cost nothing until they are asked for

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)

    @cached_property
    def levels(self) -> list[Array]:
        """Nested labels from fine to coarse, numbered as `labels` is, which comes last."""
        from .inspection import levels

        return levels(self)

    def communities(self) -> list[set[Any]]:
        """The node ids of each cluster."""
        members = to_host(self.nodes)[stable_order(np, to_host(self.labels))].tolist()
        ends = np.cumsum(to_host(self.sizes)).tolist()
        return [set(members[start:end]) for start, end in zip([0, *ends], ends, strict=False)]

    def to_frame(self, style: str = "gpuasm") -> Any:
        """A pandas table with the columns `node` and `cluster`, or in the style "cugraph" `vertex` and `partition`."""
        import pandas as pd

        if style not in ("gpuasm", "cugraph"):
            raise ValueError(f"style must be 'gpuasm' or 'cugraph', not {style!r}")
        node, cluster = ("vertex", "partition") if style == "cugraph" else ("node", "cluster")
        return pd.DataFrame({node: to_host(self.nodes), cluster: to_host(self.labels)})

    def table(self) -> Any:
        """A pandas table of each cluster's size, volume, within weight, conductance and share of the quality."""
        import pandas as pd

        from .inspection import columns

        return pd.DataFrame(columns(self)).rename_axis("cluster")

    def cluster_graph(self) -> Graph:
        """A graph with a node for each cluster. Edges add up, and the diagonal holds the within weights."""
        from .inspection import cluster_graph

        return cluster_graph(self)

    def subcluster(self, clusters: Any, objective: Objective | None = None, **options: Any) -> Clustering:
        """This clustering with one cluster, or each of a list, divided as if it were a graph of its own.

        `objective`, by default this one, and the options of `cluster` apply inside each. The outcome is numbered
        afresh, and scored on the whole graph under this result's objective.
        """
        from .inspection import subcluster

        return subcluster(self, clusters, objective, options)

    def plot_clusters(self, axes: Any = None) -> Any:
        """Draw the graph of clusters on Matplotlib axes, by default those of a new figure, and return the axes."""
        from .plots import plot_clusters

        return plot_clusters(self, axes)

    def plot_matrix(self, axes: Any = None) -> Any:
        """Draw the matrix with its nodes in the order of their clusters, and return the Matplotlib axes."""
        from .plots import plot_matrix

        return plot_matrix(self, axes)

    def _repr_html_(self) -> str:
        from .inspection import columns

        shown = {"cluster": np.arange(self.n_clusters)} | columns(self)
        cells = {name: column[:ROWS_SHOWN].tolist() for name, column in shown.items()}
        return html_table(repr(self)[1:-1], cells, self.n_clusters - ROWS_SHOWN)

    def __repr__(self) -> str:
        sizes = ", ".join(map(str, self.sizes[:5].tolist())) + ", ..." * (self.n_clusters > 5)
        return (
            f"<{type(self).__name__} of {len(self.labels):,} nodes into {self.n_clusters:,} clusters (sizes {sizes}), "
            f"quality {self.quality:.6g} under {self.objective}, on {self.backend}>"
        )
