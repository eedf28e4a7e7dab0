"""`Graph`: any input, checked and placed on a backend."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from .. import backends
from ..backends import Rows, on_gpu
from ..inputs.advice import advising_on, offering
from ..inputs.forms import Compressed, Source, plural
from ..inputs.ids import as_names
from ..inputs.labels import Keyed
from ..inputs.reading import Column, Reading
from ..inputs.tables import from_columns
from ..inputs.to_csr import rows_of
from ..io import is_file
from ..io.streams import blaming, suffix_of
from ..progress import Progress, reporting
from ..stored import stamped, unstamped
from .build import build, in_layer, source_of
from .flow import flows_along, under
from .kinds import Layers
from .layers import as_entries_of, check_count
from .storage import Job, Storage, Stored, as_matrix, as_source, store_layers


class Graph:
    """A checked graph, placed on a backend. It copies the data, but for a read-only memory map.

    Args:
        data: A square matrix (SciPy, CuPy, NumPy or PyTorch, or the CSR arrays `(data, indices, indptr)`),
            a table of edges (pandas, Polars, Arrow, cuDF or Dask, a dict of columns or a list of tuples),
            a NetworkX, igraph or cuGraph graph, an AnnData, or the path of a file or of a folder of Parquet parts.
        backend: "auto", "cuda" or "cpu".
        symmetrize: "max", "mean" or "sum" of each pair's two directions. Without it, edges add up
            and an asymmetric matrix is refused.
        source, target: A table's columns, by name or position, or a list of several that together name a node.
        weight: The column or attribute that holds the weights. True finds it; False or None ignores weights.
        nodes: Ids that are nodes even without an edge, or the path of a file that lists them.
        loops: Whether to keep the entries that link a node to itself. The default keeps them, but for the diagonal
            of ones in a matrix of correlations or similarities.
        directed: Whether to keep the direction of each edge. By default only a graph object or file that declares
            itself directed is read so.
        signed: Whether weights may be negative, to keep nodes apart.
        bipartite: Whether the sources and the targets, or a matrix's rows and columns, are two kinds of node, each
            with its own ids. By default only a graph object or file that declares its sides is read so.
        layer: The column or attribute that names each edge's layer, for a multiplex graph of up to 64.
        layer_weights: What each layer counts for: a list in the order of the layers' names, or a mapping from them.
        node_weights: What each node counts for in a cluster's size: a positive number for each node in turn, a mapping
            or Series by name, a graph object's attribute, or the `Path` of a file of nodes and weights.
        gpu_memory: The most bytes to use on the GPU; by default, what is free. A graph that needs more stays
            on the host: "cuda" streams its rows to the GPU in blocks, and "auto" takes the CPU.
        client: A Dask client. The rows are then spread over its workers, and calls on this graph run there.
            The workers themselves read Parquet and a Dask DataFrame, so no process holds all the edges.

    Attributes:
        n_nodes: The number of nodes.
        n_edges: The number of distinct unordered pairs of different nodes.
        volume: The sum of the matrix: twice the weight of the edges.
        kinds: Those of "directed", "bipartite", "signed" and "multiplex" that it is.
        sides: In a bipartite graph 0 or 1 for each node, else None.
        in_blocks: Whether the rows are streamed to the GPU, or spread over a Dask cluster.
        notes: How the input was read: the columns used, direction dropped, repeats added.
        from_gpu: Whether the data came from the GPU, in which case labels are returned there.

    Example:
        >>> gpuasm.Graph([("a", "b"), ("b", "c"), ("c", "a")], directed=True, backend="cpu")
        <Graph of 3 nodes and 3 edges, directed, on cpu>
    """

    storage: Storage
    edit: Any = None  # from `edited`: a weak reference to the graph that it was made from, and their `Difference`

    def __init__(
        self,
        data: Any,
        backend: str = "auto",
        *,
        symmetrize: str | None = None,
        source: Column | list[Column] | None = None,
        target: Column | list[Column] | None = None,
        weight: Column | bool | None = True,
        nodes: Any = None,
        loops: bool | None = None,
        directed: bool | None = None,
        signed: bool = False,
        bipartite: bool | None = None,
        layer: Column | None = None,
        layer_weights: Mapping[Any, float] | Sequence[float] | None = None,
        node_weights: Any = None,
        gpu_memory: float | None = None,
        client: Any = None,
    ) -> None:
        reading = Reading.among(locals())
        if gpu_memory is not None and not (isinstance(gpu_memory, Real) and gpu_memory > 0):
            raise ValueError(f"gpu_memory must be a positive number of bytes, not {gpu_memory!r}")
        if client is not None and gpu_memory is not None:
            raise ValueError("gpu_memory does not apply with a client: each worker uses what is free on its GPU")
        with advising_on(data, reading.given, client):
            vars(self).update(vars(self.read_by(reading, data, backend, gpu_memory, client)))

    @classmethod
    def read_by(
        cls,
        reading: Reading,
        data: Any,
        backend: str,
        gpu_memory: float | None = None,
        client: Any = None,
        by_layer: bool = False,
    ) -> Graph:
        """What every way to make a graph comes to. With `by_layer`, the data is a list or a mapping of layers."""
        from ..dask import client_for, read_remotely  # the one call to a layer above, which builds on this class

        if isinstance(reading.nodes, str | os.PathLike):
            reading = replace(reading, nodes=os.path.abspath(os.path.expanduser(reading.nodes)))
        elif reading.nodes is not None:
            reading = replace(reading, nodes=as_names(reading.nodes))
        reading = replace(reading, suffix=suffix_of(data)) if is_file(data) else reading
        if (client := client_for(data, client)) is not None:
            return read_remotely(reading, data, backend, client, by_layer)
        backends.check_usable(backend)  # before a large file is read
        if isinstance(data, Graph):
            return data.read_again(reading, backend, gpu_memory)
        sources, from_gpu = {}, False
        for name, each in (_named_layers(data) if by_layer else {None: data}).items():
            with in_layer(name):
                sources[name] = source_of(each.as_source() if isinstance(each, Graph) else each, reading)
            from_gpu |= each.from_gpu if isinstance(each, Graph) else on_gpu(sources[name].indices)
        with blaming(data) if is_file(data) else nullcontext():
            return cls.of(build(sources, reading, backend, gpu_memory, from_gpu, data), reading)

    def read_again(self, newer: Reading, backend: str, gpu_memory: float | None = None) -> Graph:
        """It keeps its kind and its weights, unless the newer options say otherwise."""
        options, weights = newer.given, self.kind.node_weights
        if weights is not None and newer.node_weights is None:
            newer = replace(newer, node_weights=Keyed(weights, self.ids, self.sides))
        if self._layers is not None and newer.layer_weights is None:
            newer = replace(newer, layer_weights=self._layers.weights)
        stored = build({None: source_of(self.as_source(), newer)}, newer, backend, gpu_memory, self.from_gpu, None)
        return Graph.of(stored._replace(notes=(*self.reading.steps, *stored.notes)), self.reading.overridden(**options))

    @classmethod
    def of(cls, stored: Stored, reading: Reading | None = None) -> Graph:
        """A graph around rows that are already checked and stored."""
        graph = cls.__new__(cls)
        graph._adopt(stored, reading or Reading())
        return graph

    def _adopt(self, stored: Stored, reading: Reading) -> None:
        self.storage, self.ids, steps, self.from_gpu, self.kind, self._layers = stored
        self.n_nodes, self.n_edges, self.volume = self.storage.n_nodes, self.storage.n_edges, self.storage.volume
        self.backend, self.in_blocks = self.storage.backend, self.storage.in_blocks
        self.kinds, self.sides = self.kind.names, self.kind.sides
        by_name: Any = reading.layer_weights if hasattr(reading.layer_weights, "keys") else {}
        if stored.layers and stored.layers.names and stored.layers.weights:  # later data may lack some of the layers
            by_name = dict(by_name) | dict(zip(stored.layers.names, stored.layers.weights, strict=True))
        self.reading = replace(
            reading.without("threads", "is_later", *[] if isinstance(reading.node_weights, str) else ["node_weights"]),
            layer_weights={str(name): float(weight) for name, weight in dict(by_name).items()} or None,
            steps=steps,
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return self.reading.notes()

    @cached_property
    def layers(self) -> Layers | None:
        """The edges as they were given, unless the graph is plain. Those built on the GPU leave it only now."""
        self._layers = self._layers and self._layers.on_host()
        return self._layers

    @cached_property
    def _flows(self) -> Graph:
        """A directed graph's copy for the map equation, kept in the same place, with the flows for its weights."""
        assert self.layers is not None
        layers = replace(self.layers, matrices=(flows_along(self.layers.matrices[0]),))
        client, room = (getattr(self.storage, name, None) for name in ("client", "room"))
        stored = store_layers(layers, "cpu" if client else self.backend.name, room, self.kind.node_weights)
        flows = Graph.of(stored._replace(layers=None))
        return Graph(flows, self.backend.name, client=client) if client else flows

    def run(
        self,
        jobs: Sequence[Job],
        backend: str = "auto",
        threads: int | None = None,
        progress: Progress | bool | None = False,
        objective: Any = None,
    ) -> list[Any]:
        """Run the library's own jobs beside the rows, wherever those are. They score clusters by `objective`."""
        graph, jobs = under(objective, self, jobs)
        with reporting(progress) as report:
            return graph.storage.run(jobs, backend, threads, report)

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: Any = None,
        *,
        n_nodes: int | None = None,
        backend: str = "auto",
        **options: Any,
    ) -> Graph:
        """A graph from sequences of equal length, on the host or the GPU.

        The nodes are the ids that occur, sorted. With `n_nodes` they are 0 to `n_nodes` − 1, isolated ones included.
        The options are those of `Graph`, such as `symmetrize`, `loops` or `directed`.

        Example:
            >>> gpuasm.Graph.from_edges([0, 1], [1, 2], n_nodes=4).n_nodes
            4
        """
        n_nodes = None if n_nodes is None else operator.index(n_nodes)
        if n_nodes is not None and options.get("bipartite"):
            raise ValueError("n_nodes does not apply to a bipartite graph; to keep isolated nodes, pass a matrix")
        with offering(signed="signed", loops="loops"):  # it has no columns to choose
            edges = replace(from_columns(sources, targets, weights, n_nodes), loops=None)
            return cls(edges, backend, **options)

    @classmethod
    def from_layers(
        cls,
        layers: Sequence[Any] | Mapping[Any, Any],
        weights: Mapping[Any, float] | Sequence[float] | None = None,
        *,
        backend: str = "auto",
        gpu_memory: float | None = None,
        client: Any = None,
        **options: Any,
    ) -> Graph:
        """A multiplex graph from a list of up to 64 graphs, or from a mapping of names to them.

        A layer is anything that makes a `Graph`, and the options of `Graph` apply to each. Nodes are matched by id.

        Example:
            >>> friends, colleagues = [("a", "b"), ("b", "c")], [("a", "c"), ("c", "d")]
            >>> gpuasm.Graph.from_layers([friends, colleagues], weights=[1, 0.5], backend="cpu")
            <Graph of 4 nodes and 4 edges, multiplex, on cpu>
        """
        reading = Reading(**options) if weights is None else replace(Reading(**options), layer_weights=weights)
        with advising_on(None, reading.given):
            return cls.read_by(reading, layers, backend, gpu_memory, client, by_layer=True)

    def edited(
        self,
        add: Any = None,
        remove: Any = None,
        remove_nodes: Any = None,
        *,
        layer: Any = None,
        node_weights: Any = None,
        symmetrize: str | None = None,
    ) -> Graph:
        """A new graph with these changes, made without sorting the edges again. This graph stays as it is.

        Args:
            add: Edges: tuples, an array of two or three columns, or a table. They are read by this graph's rules, and
                add to the weight of an edge that exists. A new id is a new node. It is sorted in if the ids
                ascend, and else comes last.
            remove: Edges to take out whole, before any are added. Their nodes stay.
            remove_nodes: The ids of nodes to take out with their edges.
            layer: In a multiplex graph, the layer of edges that have no column for it. Without either, `remove`
                applies to every layer.
            node_weights: A mapping from some nodes to their new weights. Other new nodes weigh 1.
            symmetrize: As for `Graph`, for these edges and all later ones.

        Example:
            >>> graph = gpuasm.Graph([("a", "b"), ("b", "c")], backend="cpu")
            >>> graph.edited(add=[("c", "d"), ("a", "d")], remove=[("a", "b")])
            <Graph of 4 nodes and 3 edges, on cpu>
        """
        from .edit import edited

        return edited(self, add, remove, remove_nodes, layer, node_weights, symmetrize)

    @cached_property
    def nodes(self) -> np.ndarray:
        """The node ids as they were given, in the order of the rows and of the labels. Always on the host."""
        return np.arange(self.n_nodes) if self.ids is None else self.ids

    @property
    def matrix(self) -> Any:
        """The symmetric CSR matrix, CuPy's if it is on the GPU, else SciPy's. It shares the graph's memory.

        It adds up the layers, and the two directions. `layers.matrices` holds those apart.
        """
        return as_matrix(self.storage.whole_rows())

    def to_scipy(self) -> Any:
        """A copy of the matrix as a `scipy.sparse.csr_array`."""
        return as_matrix(self.storage.whole_rows().on_host()).copy()

    def to_cupy(self) -> Any:
        """A copy of the matrix as a `cupyx.scipy.sparse.csr_matrix`."""
        return as_matrix(Rows(*map(backends.select("cuda", 0).xp.array, self.storage.whole_rows())))

    def as_source(self) -> Source:
        if self.layers is not None:
            return as_entries_of(self.layers, self.ids)
        return as_source(self.storage.whole_rows(), nodes=self.ids)

    def __getstate__(self) -> dict[str, Any]:
        if self.layers is None:
            edges = self.storage.whole_rows()._asdict()
        else:
            edges = {"layers": vars(self.layers) | {"matrices": [tuple(rows_of(m)) for m in self.layers.matrices]}}
        place = {"backend": self.backend.name, "from_gpu": self.from_gpu}
        facts = {"nodes": self.ids, "reading": self.reading.state(), "node_weights": self.kind.node_weights}
        return stamped(**edges, **place, **facts)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamped(state)
        has_gpu = (state["backend"] == "cuda" or state["from_gpu"]) and backends.cuda_problem() is None
        backend, from_gpu = (state["backend"], state["from_gpu"]) if has_gpu else ("cpu", False)
        layers = state.get("layers") or {"matrices": [[state[name] for name in Rows._fields]]}
        matrices = tuple(as_matrix(Rows(*arrays)) for arrays in layers["matrices"])
        layers = Layers(**layers | {"matrices": matrices})
        stored = store_layers(layers, backend, None, state["node_weights"], nodes=state["nodes"])
        if "reading" in state:
            reading = Reading.from_state(state["reading"])
        else:
            reading = Reading.from_notes(state["rules"], state["notes"], layers.names)
        self._adopt(stored._replace(notes=reading.steps, from_gpu=from_gpu), reading)

    def __repr__(self) -> str:
        place = f"{'in blocks on' if self.in_blocks else 'on'} {self.backend.name}"
        counts = f"{plural(self.n_nodes, 'node')} and {plural(self.n_edges, 'edge')}"
        return f"<Graph of {', '.join([counts, *self.kinds, place])}>"


def as_graph(data: Any, backend: str = "auto") -> Graph:
    """`data` as a `Graph` on the backend named. With "auto", a `Graph` stays where it is."""
    if isinstance(data, Graph) and backends.device_of(backend) in ("auto", data.backend.name):
        return data
    with advising_on(data):
        return Graph(data, backend)


def _named_layers(layers: Any) -> dict[Any, Any]:
    if not isinstance(layers, Mapping | list | tuple):
        raise TypeError(f"layers must be a list of graphs, not {type(layers).__name__}. For one table, use layer=")
    if not check_count(layers):
        raise ValueError("a multiplex graph needs at least one layer")
    return dict(layers) if isinstance(layers, Mapping) else dict(enumerate(layers))


def _unpickle(source: Compressed, backend: str, from_gpu: bool) -> Graph:
    """What pickles of format 1 call."""
    graph, facts = Graph.__new__(Graph), {"nodes": source.nodes, "notes": source.notes, "node_weights": None}
    graph.__setstate__(vars(source) | facts | {"rules": {}, "backend": backend, "from_gpu": from_gpu})
    return graph
