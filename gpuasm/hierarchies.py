"""`hierarchy`: clusters within clusters, down to a given size."""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from .backends import Array, to_host
from .calls import Call
from .clustering import Clustering
from .graph.kinds import Layers
from .graph.storage import Local
from .graph.subgraphs import induced_level, layers_inside
from .inputs.forms import plural
from .objectives import Modularity, Objective
from .optional import pd
from .progress import Progress, reporting, share_of
from .search.dividing import as_own_graphs
from .search.memetic import optimise
from .search.presets import preset_for
from .search.solvers import Request, whole_number

NO_PARENT = -1
_MODULARITY = Modularity()
_TOP_SHARE = 0.4  # of the progress bar, and then of what is left of it for each further level


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchy:
    """A tree of clusters. They are numbered level by level, and within a level by parent and then by size.

    Its arrays are NumPy's.
    """

    top: Clustering  # level 0
    labels: np.ndarray  # each node's smallest cluster
    parents: np.ndarray  # by cluster; −1 at level 0
    levels: np.ndarray  # by cluster
    sizes: np.ndarray  # by cluster, its count of nodes
    undivided: np.ndarray  # the clusters above `max_size` that no division improves, such as cliques and stars
    max_size: float

    @property
    def nodes(self) -> np.ndarray:
        """The node ids, in the order of `labels`."""
        return self.top.nodes

    @property
    def n_clusters(self) -> int:
        """On all levels together."""
        return len(self.parents)

    @property
    def n_levels(self) -> int:
        return int(self.levels.max(initial=0)) + 1

    def at(self, level: int) -> np.ndarray:
        """Each node's cluster at this level, or its smallest if it has none so deep.

        Example:
            >>> tree = gpuasm.hierarchy("examples/towns.csv", max_size=10)
            >>> len(set(tree.at(0)))
            6
        """
        if whole_number("level", level) < 0:
            raise ValueError(f"level must be at least 0, not {level}")
        above = np.arange(self.n_clusters, dtype=np.int32)
        while (is_deeper := self.levels[above] > level).any():
            above[is_deeper] = self.parents[above[is_deeper]]
        return above[self.labels]

    def columns(self) -> dict[str, np.ndarray]:
        """Those of `to_frame`, with no need of pandas."""
        depths, places, clusters = self.levels[self.labels], [], []
        for level in range(self.n_levels):
            places.append(np.flatnonzero(depths >= level))
            clusters.append(self.at(level)[places[-1]])
        nodes, numbers = np.concatenate(places), np.concatenate(clusters)
        side = {} if self.top.sides is None else {"side": self.top.sides[nodes]}
        by_cluster = {"level": self.levels[numbers], "cluster": numbers, "parent": self.parents[numbers]}
        return {"node": self.nodes[nodes], **by_cluster, **side}

    def to_frame(self) -> Any:
        """A pandas table of `node`, `level`, `cluster` and `parent`, with a row for each cluster that a node is in."""
        return pd.DataFrame(self.columns())

    def table(self) -> Any:
        """A pandas table of each cluster's level, parent, size and count of children, and whether it is `undivided`."""
        children = np.bincount(self.parents[self.parents != NO_PARENT], minlength=self.n_clusters)
        columns = {"level": self.levels, "parent": self.parents, "size": self.sizes, "children": children}
        undivided = np.isin(np.arange(self.n_clusters), self.undivided)
        return pd.DataFrame(columns | {"undivided": undivided}).rename_axis("cluster")

    def cautions(self) -> list[str]:
        """A sentence on the clusters that stay too large, if there are any."""
        if not len(self.undivided):
            return []
        return [
            f"{plural(len(self.undivided), 'cluster')} above max_size={self.max_size:g} could not be divided; "
            f"the largest has {plural(int(self.sizes[self.undivided].max()), 'node')}."
        ]

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,}" for count in np.bincount(self.levels, minlength=1).tolist())
        nodes, levels = plural(len(self.labels), "node"), plural(self.n_levels, "level")
        return "\n".join([f"<Hierarchy of {nodes} in {levels} ({counts} clusters)>", *self.cautions()])


def hierarchy(
    graph: Any,
    objective: Objective = _MODULARITY,
    *,
    max_size: float = 10,
    effort: str = "balanced",
    seed: int = 0,
    backend: str = "auto",
    threads: int | None = None,
    progress: Progress | bool | None = None,
    client: Any = None,
) -> Hierarchy:
    """Cluster a graph, then divide each cluster that is too large as a graph of its own, level by level.

    Args:
        graph: A `Graph`, or anything that makes one.
        objective: For level 0. Below that it is modularity, at this objective's resolution if it is `Modularity`.
        max_size: A cluster with more nodes, or more node weight, is divided if any division improves its modularity.
        effort, seed, backend, threads, progress, client: As for `cluster`.

    Example:
        >>> tree = gpuasm.hierarchy("examples/towns.csv", max_size=10)
        >>> list(tree.to_frame())
        ['node', 'level', 'cluster', 'parent']
    """
    check_max_size(max_size)
    request = Request.of(objective, backend, effort=effort, seed=seed)
    call = Call(graph, backend, threads, client)
    with reporting(progress) as report:
        top = call.cluster([request], share_of(report, 0, _TOP_SHARE))[0]
        if call.graph.in_blocks and call.client is None:  # the edges inside the clusters would not fit the GPU either
            call = Call(call.graph, "cpu", threads)
        layers = call.graph.layers if call.graph.kind.strengths is not None else None
        job = partial(_grow, top.labels, layers, max_size, request)
        leaves, parents, sizes = call.run([job], share_of(report, _TOP_SHARE, 1))[0]
    levels = np.repeat(np.arange(len(sizes), dtype=np.int32), list(map(len, sizes)))
    undivided = np.flatnonzero(np.bincount(leaves, call.graph.kind.node_weights) > max_size)
    return Hierarchy(top, leaves, np.concatenate(parents), levels, np.concatenate(sizes), undivided, max_size)


def check_max_size(max_size: Any) -> None:
    if isinstance(max_size, bool) or not isinstance(max_size, Real):
        raise TypeError(f"max_size must be a number, not {max_size!r}")
    if not float(max_size) > 0:
        raise ValueError(f"max_size must be above 0, not {max_size}")


def _grow(top: Array, layers: Layers | None, max_size: float, request: Request, graph: Local) -> tuple[Any, ...]:
    """The job that gives each node's smallest cluster, and level by level the clusters' parents and sizes."""
    engine, level, weights = graph.backend, graph.encoded.level, graph.encoded.kind.node_weights
    xp, objective, seed = engine.xp, request.objective, request.seed
    resolution = objective.resolution if type(objective) is Modularity and not objective.is_auto else 1.0
    if not graph.n_nodes:
        return np.empty(0, np.int32), [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    # The nodes of `level`, and their clusters counted from the `first` of the latest level. The last label is for none.
    nodes, labels, first = xp.arange(graph.n_nodes), engine.asarray(top), 0
    leaves, sizes = labels.copy(), [xp.bincount(labels)]
    parents = [xp.full(len(sizes[0]), NO_PARENT, np.int32)]
    # Small parts need no more than this, and their clusters are too fine for cheap groups.
    preset = preset_for("balanced" if request.effort == "best" else "fast", 0)._replace(resolution=math.inf)
    while count := len(sizes[-1]):
        loads = sizes[-1] if weights is None else np.bincount(to_host(labels), weights[to_host(nodes)])[:count]
        is_large = xp.append(engine.asarray(loads > max_size), False)
        if not len(kept := xp.flatnonzero(is_large[labels])):
            break
        if not (level := induced_level(engine, level, kept, labels)).n_entries:
            break
        layers = layers and layers_inside(layers, to_host(kept), to_host(labels))
        nodes, labels = nodes[kept], labels[kept]
        pieces = optimise(as_own_graphs(engine, graph.encoded, level, labels, layers, resolution, seed), preset)
        counts = xp.bincount(pieces, minlength=len(pieces))
        roots = xp.flatnonzero((counts > 0) & (counts < sizes[-1][labels]))
        roots = roots[xp.lexsort(xp.stack([-counts[roots], labels[roots]]))]
        parents.append(first + labels[roots])
        sizes.append(counts[roots])
        numbers = xp.full(len(pieces), len(roots), np.int32)
        numbers[roots] = xp.arange(len(roots), dtype=np.int32)
        labels, first = numbers[pieces], first + count
        leaves[nodes] = xp.where(labels < len(roots), first + labels, leaves[nodes])
        graph.report(1 - (1 - _TOP_SHARE) ** (len(sizes) - 1))
    return to_host(leaves), list(map(to_host, parents)), list(map(to_host, sizes))
