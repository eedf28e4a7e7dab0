"""`Graph`: any input, checked and placed on a backend."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from .. import backends
from ..backends.interface import Rows
from ..backends.transfer import on_gpu, to_host
from ..inputs.advice import advising_on, offering
from ..inputs.columns import Column
from ..inputs.forms import Compressed, Source, plural
from ..inputs.tables import from_columns
from ..progress import Progress, reporting
from ..stored import stamped, unstamped
from .build import Rules, build, build_layers
from .kinds import PLAIN, Kind, Layers
from .layers import Layered, as_entries_of, check_count, stacked
from .storage import Job, Storage, Stored, as_matrix, as_source, store, store_layers


class Graph:
    """A checked graph, placed on a backend. It copies the data, but for a read-only memory map.

    Args:
        data: A square matrix (SciPy, CuPy, NumPy or PyTorch, or the CSR arrays `(data, indices, indptr)`),
            a table of edges (pandas, Polars, Arrow, cuDF or Dask, a dict of columns or a list of tuples),
            a NetworkX, igraph or cuGraph graph, an AnnData, or the path of a file or of a folder of Parquet parts.
        backend: "auto", "cuda" or "cpu".
        symmetrize: "max", "mean" or "sum" of each pair's two directions. Without it, edges add up
            and an asymmetric matrix is refused.
        source, target: A table's columns, by name or position. By default their names and values tell.
        weight: The column or attribute that holds the weights. True finds it; False or None ignores weights.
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

    # `(data, backend, options, client)`, or None if the data stays here. `gpuasm.dask`, a layer above, sets it.
    store_remotely: ClassVar[Callable[[Any, str, dict[str, Any], Any], Stored | None]]
    storage: Storage
    rules: Mapping[str, Any]  # the options that it was read with
    edit: Any = None  # from `edited`: a weak reference to the graph that it was made from, and their `Difference`

    def __init__(
        self,
        data: Any,
        backend: str = "auto",
        *,
        symmetrize: str | None = None,
        source: Column | None = None,
        target: Column | None = None,
        weight: Column | bool | None = True,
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
        rules = Rules.among(locals())
        if gpu_memory is not None and not (isinstance(gpu_memory, Real) and gpu_memory > 0):
            raise ValueError(f"gpu_memory must be a positive number of bytes, not {gpu_memory!r}")
        if client is not None and gpu_memory is not None:
            raise ValueError("gpu_memory does not apply with a client: each worker uses what is free on its GPU")
        with advising_on(data, given := rules.given(), client):
            if (stored := Graph.store_remotely(data, backend, given, client)) is None:
                backends.check_usable(backend)  # before a large file is read
                if isinstance(data, Graph):
                    stored = data._read_again(rules, backend, gpu_memory)
                else:
                    stored = build(rules.source_of(data), rules, backend, gpu_memory, data)
        if isinstance(data, Graph):
            stored, given = stored._replace(from_gpu=data.from_gpu), {**data.rules, **given}
        self._adopt(stored, given)

    def _adopt(self, stored: Stored, rules: Mapping[str, Any] | None = None) -> None:
        self.storage, self.ids, self.notes, self.from_gpu, self.kind, self.layers = stored
        self.n_nodes, self.n_edges, self.volume = self.storage.n_nodes, self.storage.n_edges, self.storage.volume
        self.backend, self.in_blocks = self.storage.backend, self.storage.in_blocks
        self.kinds, self.sides = self.kind.names, self.kind.sides
        self.rules = {
            name: value for name, value in (rules or {}).items() if name != "node_weights" or isinstance(value, str)
        }

    def _read_again(self, rules: Rules, backend: str, gpu_memory: float | None) -> Stored:
        """It keeps its kind and its weights, unless the rules say otherwise."""
        if rules.node_weights is None:
            rules = replace(rules, node_weights=self.kind.node_weights)
        if self.layers is not None:
            if rules.given().keys() <= {"node_weights", "layer_weights"}:
                return build_layers(Layered(self.layers, self.ids, self.notes), rules, backend, gpu_memory)
            rules = replace(rules, layer_weights=self.layers.weights) if rules.layer_weights is None else rules
        return build(rules.source_of(self.as_source()), rules, backend, gpu_memory)

    @classmethod
    def of(cls, stored: Stored, rules: Mapping[str, Any] | None = None) -> Graph:
        """A graph around rows that are already checked and stored."""
        graph = cls.__new__(cls)
        graph._adopt(stored, rules)
        return graph

    def run(
        self,
        jobs: Sequence[Job],
        backend: str = "auto",
        threads: int | None = None,
        progress: Progress | bool | None = False,
    ) -> list[Any]:
        """Run the library's own jobs beside the rows, wherever those are."""
        with reporting(progress) as report:
            return self.storage.run(jobs, backend, threads, report)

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
        with offering(signed="signed"):  # it has no columns to choose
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
        if not isinstance(layers, Mapping | list | tuple):
            raise TypeError(f"layers must be a list of graphs, not {type(layers).__name__}. For one table, use layer=")
        named = dict(layers) if isinstance(layers, Mapping) else dict(enumerate(layers))
        rules, parts, from_gpu = Rules(**options), [], False
        rules = rules if weights is None else replace(rules, layer_weights=weights)
        check_count(named)
        for name, data in named.items():
            try:
                with advising_on(None, rules.given()):
                    source = rules.source_of(data.as_source() if isinstance(data, Graph) else data)
                    parts.append(rules.layers_of(source))
                from_gpu |= data.from_gpu if isinstance(data, Graph) else on_gpu(source.indices)
            except (TypeError, ValueError) as error:
                error.add_note(f"This is in layer {name!r}.")
                raise
        stored = build_layers(stacked(parts, list(named)), rules, "cpu" if client else backend, gpu_memory)
        graph = cls.of(stored._replace(from_gpu=from_gpu), rules.given())
        return graph if client is None else cls(graph, backend, client=client)

    def edited(
        self,
        add: Any = None,
        remove: Any = None,
        remove_nodes: Any = None,
        *,
        layer: Any = None,
        node_weights: Any = None,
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

        Example:
            >>> graph = gpuasm.Graph([("a", "b"), ("b", "c")], backend="cpu")
            >>> graph.edited(add=[("c", "d"), ("a", "d")], remove=[("a", "b")])
            <Graph of 4 nodes and 3 edges, on cpu>
        """
        from .edit import edited

        return edited(self, add, remove, remove_nodes, layer, node_weights)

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
        return as_matrix(
            Rows(*(array.get() if on_gpu(array) else np.array(array) for array in self.storage.whole_rows()))
        )

    def to_cupy(self) -> Any:
        """A copy of the matrix as a `cupyx.scipy.sparse.csr_matrix`."""
        return as_matrix(Rows(*map(backends.select("cuda", 0).xp.array, self.storage.whole_rows())))

    def as_source(self) -> Source:
        if self.layers is not None:
            return as_entries_of(Layered(self.layers, self.ids, self.notes))
        return as_source(self.storage.whole_rows(), nodes=self.ids, notes=self.notes)

    def __getstate__(self) -> dict[str, Any]:
        if self.layers is None:
            edges = Rows(*map(to_host, self.storage.whole_rows()))._asdict()
        else:
            arrays = [(matrix.indptr, matrix.indices, matrix.data) for matrix in self.layers.matrices]
            edges = {"layers": vars(self.layers) | {"matrices": arrays}}
        place = {"backend": self.backend.name, "from_gpu": self.from_gpu}
        return stamped(
            **edges, **place, nodes=self.ids, notes=self.notes, rules=self.rules, node_weights=self.kind.node_weights
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamped(state)
        facts, node_weights = {name: state[name] for name in ("nodes", "notes")}, state["node_weights"]
        backend, from_gpu = _place(state["backend"], state["from_gpu"])
        if "layers" in state:
            matrices = tuple(as_matrix(Rows(*arrays)) for arrays in state["layers"]["matrices"])
            stored = store_layers(
                Layers(**state["layers"] | {"matrices": matrices}), backend, None, node_weights, **facts
            )
        else:
            kind = PLAIN if node_weights is None else Kind(node_weights=node_weights)
            stored = store(as_source(Rows(*(state[name] for name in Rows._fields)), **facts), backend, kind=kind)
        self._adopt(stored._replace(from_gpu=from_gpu), state["rules"])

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


def _place(backend: str, from_gpu: bool) -> tuple[str, bool]:
    """A saved graph returns to the GPU only where there is one."""
    has_gpu = (backend == "cuda" or from_gpu) and backends.cuda_problem() is None
    return backend if has_gpu else "cpu", from_gpu and has_gpu


def _unpickle(source: Compressed, backend: str, from_gpu: bool) -> Graph:
    """What pickles of format 1 call."""
    backend, from_gpu = _place(backend, from_gpu)
    return Graph.of(store(source, backend)._replace(from_gpu=from_gpu))
