"""The result of a clustering."""

from __future__ import annotations

import math
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..backends import Array, to_gpu, to_host
from ..graph import Graph
from ..inputs.labels import by_node
from ..inputs.sides import share_ids, sided
from ..inputs.sorting import stable_order
from ..io.writing import label_columns
from ..objectives import AdaptiveScaleModularity, Objective
from ..optional import pd
from ..search.constraints.limits import ConstraintError
from ..search.overlaps import Overlaps, agreements
from ..search.solvers import Found, Request
from ..stored import stamped, unstamped
from . import description, diagnosis, export, inspection, plots
from .comparison import Comparison
from .notebook import html_table

ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """Clusters numbered from 0, the largest first and ties by lowest node.

    Example:
        >>> result = gpuasm.cluster([("a", "b"), ("c", "d"), ("d", "e"), ("e", "c")])
        >>> result.labels.tolist(), result.sizes.tolist()
        ([1, 1, 0, 0, 0], [3, 2])
    """

    labels: Array  # a CuPy array if the data came from the GPU, else a NumPy one; so is `sizes`
    quality: float
    sizes: Array
    nodes: Any  # the node ids, in the order of `labels`
    objective: Objective  # with its scale filled in
    backend: str
    graph: Graph  # kept, so that levels and tables cost nothing until they are asked for
    asked: Objective | None = field(default=None, kw_only=True)  # the objective before its scale was filled in
    recipe: dict[str, Any] | None = field(default=None, kw_only=True)  # the other options, to run it again
    choice: dict[str, Any] | None = field(default=None, kw_only=True)  # what choosing the scale has shown

    describe = description.describe
    memberships = inspection.memberships
    cluster_graph = inspection.cluster_graph
    to_networkx = export.to_networkx
    plot, plot_clusters, plot_matrix = plots.plot, plots.plot_clusters, plots.plot_matrix

    @classmethod
    def of(cls, graph: Graph, objective: Objective, found: Found, **more: Any) -> Any:
        labels, sizes = (delivered(graph, array) for array in (found.labels, found.sizes))
        reached, more["choice"] = found.objective or objective, found.choice
        return cls(labels, found.quality, sizes, graph.nodes, reached, found.backend, graph, **more)

    @property
    def clusters(self) -> np.ndarray:
        """The labels in use, in the order of `sizes`."""
        return np.arange(self.n_clusters, dtype=np.int32)

    @property
    def positions(self) -> Array:
        """Where each node's label stands in `clusters`. Only after an update does that differ from the label."""
        return self.labels

    def _inspect(self, job: Any, *arguments: Any, progress: Any = False) -> Any:
        jobs = [partial(job, self.positions, self.objective, *arguments)]
        return self.graph.run(jobs, progress=progress, objective=self.objective)[0]

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)

    @property
    def sides(self) -> np.ndarray | None:
        """In a bipartite graph 0 or 1 for each node, in the order of `labels`. Else None."""
        return self.graph.sides

    @cached_property
    def _figures(self) -> diagnosis.Figures:
        return self.graph.run([partial(diagnosis.figures, self.positions)])[0]

    def _other_runs(self) -> list[Array]:
        if self.choice:
            return [self.choice["second"]]
        with suppress(ConstraintError):  # another seed may not meet tight constraints
            if self.recipe is not None:
                objective = self.asked if self.asked and self.asked.is_auto else self.objective
                return [self.graph.run([Request.repeat(objective, self.recipe)], objective=objective)[0].labels]
        return []

    @cached_property
    def _repeats(self) -> list[Overlaps]:
        own = to_host(self.positions)
        return [Overlaps.of(own, to_host(other))._replace(pairs=None) for other in self._other_runs()]

    @property
    def modularity(self) -> float:
        """Newman's, at resolution 1, whatever the objective."""
        return self._figures.modularity

    @property
    def evidence(self) -> float:
        """The bits that the clusters save in describing the graph. At or below 0, they are no better than chance."""
        return self._figures.evidence

    @property
    def stability(self) -> float:
        """The adjusted Rand index with an independent search: 1 if they agree. At a fixed scale this makes one."""
        return self._repeats[0].agreement() if self._repeats else math.nan

    def cautions(self, stability: bool = True) -> list[str]:
        """A sentence for each reason not to trust the clusters. `stability=False` spares the second run."""
        if self.objective.solver != "search":
            return []
        repeats, rival = self.stability if stability else math.nan, (self.choice or {}).get("rival")
        return diagnosis.cautions(self._figures, repeats, self.n_clusters, rival)

    @cached_property
    def levels(self) -> list[Array]:
        """Nested labels from fine to coarse, numbered as `labels` is, which comes last."""
        return [*(delivered(self.graph, labels) for labels in self._inspect(inspection.finer_levels)), self.labels]

    def _node_names(self) -> np.ndarray:
        nodes = to_host(self.nodes)
        return sided(nodes, self.sides) if self.sides is not None and share_ids(nodes, self.sides) else nodes

    def communities(self) -> list[set[Any]]:
        """The node ids of each cluster. Where the sides of a bipartite graph share ids, a node is (side, id)."""
        members = self._node_names()[stable_order(np, to_host(self.positions))].tolist()
        ends = np.cumsum(to_host(self.sizes)).tolist()
        return [set(members[start:end]) for start, end in zip([0, *ends], ends, strict=False)]

    def to_frame(self, style: str = "gpuasm") -> Any:
        """A pandas table with the columns `node` and `cluster`, or in the style "cugraph" `vertex` and `partition`.

        A bipartite graph's also has `side`.
        """
        if style not in ("gpuasm", "cugraph"):
            raise ValueError(f"style must be 'gpuasm' or 'cugraph', not {style!r}")
        table = pd.DataFrame({name: to_host(column) for name, column in label_columns(self).items()})
        return table.rename(columns={"node": "vertex", "cluster": "partition"}) if style == "cugraph" else table

    def compare(self, labels: Any) -> Comparison:
        """The agreement with another result, or with labels as `quality` takes them. Nodes without one are left out.

        Example:
            >>> gpuasm.cluster([("a", "b"), ("x", "y")]).compare({"x": "new", "y": "new", "a": "old", "b": "old"})
            <Comparison of 4 nodes: ARI 1.000, AMI 1.000>
        """
        return Comparison(self.graph.nodes, to_host(self.labels), to_host(by_node(labels, self.graph, "labels")))

    def table(self) -> Any:
        """A pandas table of each cluster's size, volume, within weight, conductance, share of quality and stability.

        A cluster's stability is its Jaccard overlap with the most similar cluster of a second run.
        """
        index = None if self.positions is self.labels else self.clusters
        return pd.DataFrame(self._columns(), index).rename_axis("cluster")

    def _columns(self) -> dict[str, Any]:
        totals = self.graph.run([partial(inspection.columns, self.positions)])[0]
        jaccards = [each.best_jaccard() for each in self._repeats] or [np.full(self.n_clusters, np.nan)]
        return totals | {"quality": self._inspect(inspection.quality_shares), "stability": np.mean(jaccards, axis=0)}

    def subcluster(self, clusters: Any, objective: Objective | None = None, **options: Any) -> Clustering:
        """This clustering with one cluster, or each of a list, divided as if it were a graph of its own.

        `objective`, by default the one that this result was asked for, and the options of `cluster` apply inside
        each. The outcome is numbered afresh, and scored on the whole graph under this result's objective.
        """
        chosen = self._positions_of(clusters)
        if objective is None:
            objective = self.asked if self.asked and _is_relative(self.asked) else self.objective
            if isinstance(objective, AdaptiveScaleModularity) and objective.scale == self.graph.volume:
                objective = replace(objective, scale="volume")  # now that of each cluster
        progress, given = options.pop("progress", False), (self.graph.layers, self.graph.reading)
        found = self._inspect(inspection.divide, chosen.tolist(), objective, options, *given, progress=progress)
        return Clustering.of(self.graph, self.objective, found, asked=self.asked)

    def _positions_of(self, clusters: Any) -> np.ndarray:
        """Of one label or several, from the host or the GPU. After an update a label may be text or a tuple."""
        places = {name: at for at, name in enumerate(self.clusters.tolist())}
        given = clusters.tolist() if hasattr(clusters, "tolist") else clusters
        is_one = not np.iterable(given) or isinstance(given, str | bytes) or (type(given) is tuple and given in places)
        labels = [each.item() if hasattr(each, "dtype") else each for each in ([given] if is_one else given)]
        if unknown := [label for label in labels if not isinstance(label, Hashable) or label not in places]:
            raise ValueError(f"there is no cluster {unknown[0]!r} among the {len(places):,}; `clusters` lists them")
        return np.unique(np.array([places[label] for label in labels], int))

    def _repr_html_(self) -> str:
        shown = {"cluster": self.clusters} | self._columns()
        cells = {name: column[:ROWS_SHOWN].tolist() for name, column in shown.items()}
        if central := description.central_text(self, ROWS_SHOWN):
            cells["central"] = central
        return html_table([self._headline(), *self.cautions()], cells, self.n_clusters - ROWS_SHOWN)

    def __getstate__(self) -> dict[str, Any]:
        return stamped(**{field.name: getattr(self, field.name) for field in fields(self)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state := unstamped(state))
        for name in state.keys() & {"labels", "sizes", "confidence"}:
            if state[name].dtype != object:  # text labels stay on the host
                vars(self)[name] = delivered(self.graph, state[name])

    def _headline(self) -> str:
        sizes = ", ".join(map(str, self.sizes[:5].tolist())) + ", ..." * (self.n_clusters > 5)
        return (
            f"{type(self).__name__} of {len(self.labels):,} nodes into {self.n_clusters:,} clusters (sizes {sizes}), "
            f"quality {self.quality:.6g} under {self.objective}, on {self.backend}"
        )

    def __repr__(self) -> str:
        try:
            cautions = self.cautions()
        except Exception as error:  # the workers or the GPU that hold its graph may be gone
            cautions = [f"It could not be checked: {type(error).__name__}: {error}"]
        return "\n".join([f"<{self._headline()}>", *cautions])


def _is_relative(objective: Objective) -> bool:
    """Whether its scale follows from the graph that it is given."""
    return objective.is_auto or objective.resolved(1.0) != objective


def seeds_agreement(runs: list[Clustering]) -> float:
    """The mean adjusted Rand index between two of the runs. NaN if there is only one."""
    pairs = np.triu_indices(len(runs), 1)
    return float(agreements([run.labels for run in runs])[pairs].mean()) if len(runs) > 1 else math.nan


def delivered(graph: Graph, array: Array) -> Array:
    """`array` where the graph's data came from."""
    return to_gpu(array) if graph.from_gpu else to_host(array)
