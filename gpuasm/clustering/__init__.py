"""The result of a clustering."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..backends import on_gpu, to_gpu, to_host
from ..backends.interface import Array
from ..graph import Graph
from ..inputs.sorting import stable_order
from ..objectives import AdaptiveScaleModularity, Objective
from ..search.solvers import Found
from ..stored import stamped, unstamped
from . import inspection
from .notebook import html_table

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

    @classmethod
    def of(cls, graph: Graph, objective: Objective, found: Found, **more: Any) -> Any:
        labels, sizes = (delivered(graph, array) for array in (found.labels, found.sizes))
        return cls(
            labels, found.quality, sizes, graph.nodes, found.objective or objective, found.backend, graph, **more
        )

    def _inspect(self, job: Any, *arguments: Any, progress: Any = False) -> Any:
        return self.graph.run([partial(job, self.labels, self.objective, *arguments)], progress=progress)[0]

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)

    @cached_property
    def levels(self) -> list[Array]:
        """Nested labels from fine to coarse, numbered as `labels` is, which comes last."""
        return [*(delivered(self.graph, labels) for labels in self._inspect(inspection.finer_levels)), self.labels]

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

        return pd.DataFrame(self._inspect(inspection.columns)).rename_axis("cluster")

    def cluster_graph(self) -> Graph:
        """A graph with a node for each cluster. Edges add up, and the diagonal holds the within weights."""
        return inspection.cluster_graph(self.graph, to_host(self.labels), self.n_clusters)

    def subcluster(self, clusters: Any, objective: Objective | None = None, **options: Any) -> Clustering:
        """This clustering with one cluster, or each of a list, divided as if it were a graph of its own.

        `objective`, by default this one, and the options of `cluster` apply inside each. The outcome is numbered
        afresh, and scored on the whole graph under this result's objective.
        """
        is_one = np.isscalar(clusters) or getattr(clusters, "ndim", 1) == 0
        chosen = np.unique([to_host(cluster) for cluster in ([clusters] if is_one else clusters)])
        if len(chosen) and (chosen.dtype.kind not in "iu" or chosen[0] < 0 or chosen[-1] >= self.n_clusters):
            raise ValueError(f"clusters must be numbers from 0 to {self.n_clusters - 1}, not {clusters!r}")
        if objective is None:
            objective = self.objective
            if isinstance(objective, AdaptiveScaleModularity) and objective.scale == self.graph.volume:
                objective = replace(objective, scale="volume")  # now that of each cluster
        progress = options.pop("progress", False)
        found = self._inspect(inspection.divide, chosen.tolist(), objective, options, progress=progress)
        return Clustering.of(self.graph, self.objective, found)

    def plot_clusters(self, axes: Any = None) -> Any:
        """Draw the graph of clusters on Matplotlib axes, by default those of a new figure, and return the axes."""
        from .plots import plot_clusters

        return plot_clusters(self, axes)

    def plot_matrix(self, axes: Any = None) -> Any:
        """Draw the matrix with its nodes in the order of their clusters, and return the Matplotlib axes."""
        from .plots import plot_matrix

        return plot_matrix(self, axes)

    def _repr_html_(self) -> str:
        shown = {"cluster": np.arange(self.n_clusters)} | self._inspect(inspection.columns)
        cells = {name: column[:ROWS_SHOWN].tolist() for name, column in shown.items()}
        return html_table(repr(self)[1:-1], cells, self.n_clusters - ROWS_SHOWN)

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return stamped(**{name: to_host(value) if on_gpu(value) else value for name, value in state.items()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state := unstamped(state))
        for name in state.keys() & {"labels", "sizes", "confidence"}:
            vars(self)[name] = delivered(self.graph, state[name])

    def __repr__(self) -> str:
        sizes = ", ".join(map(str, self.sizes[:5].tolist())) + ", ..." * (self.n_clusters > 5)
        return (
            f"<{type(self).__name__} of {len(self.labels):,} nodes into {self.n_clusters:,} clusters (sizes {sizes}), "
            f"quality {self.quality:.6g} under {self.objective}, on {self.backend}>"
        )


def delivered(graph: Graph, array: Array) -> Array:
    """`array` where the graph's data came from."""
    return to_gpu(array) if graph.from_gpu else to_host(array)
