"""The one gate through which every input passes."""

from __future__ import annotations

import operator
import os
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from . import backends
from .backends import memory, on_gpu, to_host
from .backends.blocks import BlockedBackend
from .backends.faults import GpuAttempt
from .backends.interface import Backend, Rows
from .dask import client_for, is_dask_frame, workers_can_read
from .fixed_point import Encoded, encode
from .inputs import to_source
from .inputs.advice import advising_on, offering
from .inputs.columns import Column
from .inputs.forms import Compressed, Entries, Meaning, Source, plural
from .inputs.placing import Placed, place
from .inputs.symmetry import RULES
from .inputs.tables import from_columns

if TYPE_CHECKING:
    from .dask.hosting import Host


class Graph:
    """A checked, symmetric graph, placed on a backend. It copies the data, but for a read-only memory map.

    Args:
        data: A square matrix (SciPy, CuPy, NumPy or PyTorch, or the CSR arrays `(data, indices, indptr)`),
            a table of edges (pandas, Polars, Arrow, cuDF or Dask, a dict of columns or a list of tuples),
            a NetworkX, igraph or cuGraph graph, or the path of a file or of a folder of Parquet parts.
        backend: "auto", "cuda" or "cpu".
        symmetrize: "max", "mean" or "sum" of each pair's two directions. Without it, edges add up
            and an asymmetric matrix is refused.
        source, target: A table's columns, by name or position. By default their names and values tell.
        weight: The column or attribute that holds the weights. True finds it; False or None ignores weights.
        loops: Whether to keep the entries that link a node to itself. The default keeps them, but for the diagonal
            of ones in a matrix of correlations or similarities.
        gpu_memory: The most bytes to use on the GPU; by default, what is free. A graph that needs more stays
            on the host: "cuda" streams its rows to the GPU in blocks, and "auto" takes the CPU.
        client: A Dask client. The rows are then spread over its workers, and calls on this graph run there.
            The workers themselves read Parquet and a Dask DataFrame, so no process holds all the edges.

    Attributes:
        n_nodes: The number of nodes.
        n_edges: The number of distinct unordered pairs of different nodes.
        notes: How the input was read: the columns used, direction dropped, repeats added.
        from_gpu: Whether the data came from the GPU, in which case labels are returned there.
    """

    _host: Host | None = None  # if the rows are on a Dask cluster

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
        gpu_memory: float | None = None,
        client: Any = None,
    ) -> None:
        host = data._host if isinstance(data, Graph) else None
        client = client_for(data, client) or (host and host.client)
        check_options(backend if client is None else "auto", symmetrize, loops)
        if gpu_memory is not None and not (isinstance(gpu_memory, Real) and gpu_memory > 0):
            raise ValueError(f"gpu_memory must be a positive number of bytes, not {gpu_memory!r}")
        weight = False if weight is None else weight
        if client is not None and gpu_memory is not None:
            raise ValueError("gpu_memory does not apply with a client: each worker uses what is free on its GPU")
        options: dict[str, Any]
        options = {"symmetrize": symmetrize, "source": source, "target": target, "weight": weight, "loops": loops}
        given = {name: value for name, value in options.items() if value is not (True if name == "weight" else None)}
        with advising_on(data, given, client):
            if client is None:
                self._place(data, backend, gpu_memory, **given)
            else:
                self._spread(client, data, backend, given)

    def _place(
        self,
        data: Any,
        backend: str,
        gpu_memory: float | None,
        symmetrize: str | None = None,
        source: Column | None = None,
        target: Column | None = None,
        weight: Column | bool = True,
        loops: bool | None = None,
    ) -> None:
        if is_dask_frame(data):
            data = data.compute()
        if isinstance(data, str | os.PathLike):
            from .io import ReadOptions, load

            found = load(data, ReadOptions(source=source, target=target, weight=weight))
        else:
            found = to_source(data._as_source() if isinstance(data, Graph) else data, source, target, weight)
        found = found if loops is None else replace(found, loops=loops)
        indices = found.sources if isinstance(found, Entries) else found.neighbours  # type: ignore[attr-defined]
        self.from_gpu: bool = data.from_gpu if isinstance(data, Graph) else on_gpu(indices)
        n_entries = _expected_entries(found, indices.size)
        n_nodes = found.n_nodes or 0
        engine = backends.select(backend, n_entries, on_gpu(indices))
        if engine.name == "cpu":
            self._adopt(engine, place(engine, found, symmetrize))
            return
        with GpuAttempt(backend):
            if memory.fits(engine, n_entries, n_nodes, found.weights, gpu_memory):
                self._adopt(engine, place(engine, found, symmetrize))
                return
        cpu = backends.select("cpu", 0)
        placed = place(cpu, found, symmetrize)
        if backend == "auto":  # the CPU is faster than streaming
            self._adopt(cpu, placed)
            return
        with GpuAttempt(backend):
            self._adopt_blocks(memory.streaming(engine, placed.rows, gpu_memory), placed.nodes, placed.notes)
            self._whole_rows = placed.rows
            return
        raise memory.out_of_gpu_memory(engine, n_entries, placed.rows.n_nodes, gpu_memory)

    def _adopt(self, backend: Backend, placed: Placed, weight_sum: float | None = None) -> None:
        self.encoded = encode(backend, placed.rows, placed.survey, placed.lightest, placed.heaviest, weight_sum)
        self.backend, self.rows, self.notes, self._ids = backend, placed.rows, placed.notes, placed.nodes
        self._whole_rows = placed.rows
        self.n_nodes = placed.rows.n_nodes
        self.n_edges = (len(placed.rows.neighbours) - placed.survey.n_loops) // 2

    def _adopt_blocks(self, blocks: BlockedBackend, nodes: np.ndarray | None, notes: tuple[str, ...]) -> None:
        placed = Placed(blocks.rows, blocks.survey(blocks.rows), blocks.lightest, blocks.heaviest, nodes, notes)
        self._adopt(blocks, placed, blocks.weight_sum)

    def _spread(self, client: Any, data: Any, backend: str, given: dict[str, Any]) -> None:
        """Build the graph on a cluster. This object keeps only what is known by node."""
        from .dask.hosting import Host
        from .dask.stand_in import Elsewhere, RemoteBackend
        from .dask.tables import Table

        check_backend_name(backend)
        origin: Table | Graph
        if workers_can_read(data):  # their working folder may be another
            origin = Table(data if is_dask_frame(data) else os.path.abspath(os.path.expanduser(data)), **given)
        elif isinstance(data, Graph) and not given:
            origin = data._host.origin if data._host else data
        else:
            whole = data._as_source() if isinstance(data, Graph) else data
            origin = Graph(whole, "cpu", **given)
        self._host = host = Host(client, origin, backend)
        try:
            summary = host.spread()
        except BaseException:
            host.close()
            raise
        elsewhere: Any = Elsewhere()
        remote: Any = RemoteBackend(summary.backend)
        self.backend, self.rows, self._whole_rows = remote, elsewhere, elsewhere
        self.encoded, self.notes, self._ids = Encoded(elsewhere, summary.unit, summary.total), summary.notes, host.nodes
        self.n_nodes, self.n_edges, self.from_gpu = summary.n_nodes, summary.n_edges, False

    @classmethod
    def _of_blocks(cls, blocks: BlockedBackend, nodes: np.ndarray | None, notes: tuple[str, ...]) -> Graph:
        """A graph whose checked rows lie with a crew."""
        graph = cls.__new__(cls)
        graph.from_gpu = False
        graph._adopt_blocks(blocks, nodes, notes)
        return graph

    def _streamed(self) -> Graph:
        """This graph of the GPU, streamed within the memory that is still free there."""
        rows = Rows(*map(to_host, self.rows))
        graph = self._of_blocks(memory.streaming(self.backend, rows, None), self._ids, self.notes)
        graph._whole_rows, graph.from_gpu = rows, self.from_gpu
        return graph

    @property
    def in_blocks(self) -> bool:
        """Whether the rows are streamed to the GPU, or spread over a cluster."""
        return self._host is not None or isinstance(self.backend, BlockedBackend)

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: Any = None,
        *,
        n_nodes: int | None = None,
        backend: str = "auto",
        symmetrize: str | None = None,
        loops: bool | None = None,
    ) -> Graph:
        """A graph from sequences of equal length, on the host or the GPU.

        The nodes are the ids that occur, sorted. With `n_nodes` they are 0 to `n_nodes` − 1, isolated ones included.
        """
        n_nodes = None if n_nodes is None else operator.index(n_nodes)
        with offering():  # it has no `weight` option
            edges = replace(from_columns(sources, targets, weights, n_nodes), loops=None)
            return cls(edges, backend, symmetrize=symmetrize, loops=loops)

    @cached_property
    def nodes(self) -> np.ndarray:
        """The node ids as they were given, in the order of the rows and of the labels. Always on the host."""
        return np.arange(self.n_nodes) if self._ids is None else self._ids

    @property
    def matrix(self) -> Any:
        """The CSR matrix, CuPy's if it is on the GPU, else SciPy's. It shares the graph's memory: do not change it."""
        return _as_matrix(self._whole_rows)

    def to_scipy(self) -> Any:
        """A copy of the matrix as a `scipy.sparse.csr_array`."""
        return _as_matrix(Rows(*(array.get() if on_gpu(array) else np.array(array) for array in self._whole_rows)))

    def to_cupy(self) -> Any:
        """A copy of the matrix as a `cupyx.scipy.sparse.csr_matrix`."""
        return _as_matrix(Rows(*map(backends.select("cuda", 0).xp.array, self._whole_rows)))

    def _as_source(self, rows: Rows | None = None) -> Compressed:
        offsets, neighbours, weights = rows or self._whole_rows
        return Compressed(
            offsets=offsets,
            neighbours=neighbours,
            weights=weights,
            n_nodes=self.n_nodes,
            nodes=self._ids,
            notes=self.notes,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._as_source(Rows(*map(to_host, self._whole_rows))), self.backend.name, self.from_gpu)

    def __repr__(self) -> str:
        place = "in blocks on" if self.in_blocks else "on"
        return (
            f"<Graph of {plural(self.n_nodes, 'node')} and {plural(self.n_edges, 'edge')}, {place} {self.backend.name}>"
        )


def as_graph(data: Any, backend: str = "auto") -> Graph:
    """`data` as a `Graph` on the backend named. With "auto", a `Graph` stays where it is."""
    if isinstance(data, Graph) and backend in ("auto", data.backend.name):
        return data
    with advising_on(data):
        return Graph(data, backend)


def check_options(backend: str, symmetrize: str | None, loops: bool | None) -> None:
    """Refuse a bad option before a large file is read."""
    if backend != "auto":
        backends.select(backend, 0)
    if symmetrize is not None and symmetrize not in RULES:
        raise ValueError(f"symmetrize must be one of {', '.join(map(repr, RULES))}, not {symmetrize!r}")
    if loops is not None and not isinstance(loops, bool):
        raise TypeError(f"loops must be True, False or None, not {loops!r}")


def check_backend_name(backend: str) -> None:
    """For a backend that is to run on a cluster's workers, not here."""
    if backend not in backends.NAMES:
        raise ValueError(
            f"on a Dask cluster, backend must be one of {', '.join(map(repr, backends.NAMES))}, not {backend!r}"
        )


def _expected_entries(source: Source, n_given: int) -> int:
    return 2 * n_given if source.meaning is Meaning.EDGES else n_given


def _as_matrix(rows: Rows) -> Any:
    if on_gpu(rows.offsets):
        from cupyx.scipy.sparse import csr_matrix as csr
    else:
        from scipy.sparse import csr_array as csr
    # Both libraries want one index type, and narrowing the offsets is cheaper than widening the neighbours.
    offsets = rows.offsets.astype(np.int32) if len(rows.neighbours) < 2**31 else rows.offsets
    matrix = csr((rows.weights, rows.neighbours, offsets), shape=(rows.n_nodes, rows.n_nodes))
    matrix.has_canonical_format = True
    return matrix


def _unpickle(source: Compressed, backend: str, from_gpu: bool) -> Graph:
    """A graph returns to the GPU only where there is one."""
    has_gpu = (backend == "cuda" or from_gpu) and backends.cuda_problem() is None
    graph = Graph(source, backend if has_gpu else "cpu")
    graph.from_gpu = from_gpu and has_gpu
    return graph
