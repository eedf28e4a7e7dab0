"""`Graph`: any input, checked and placed on a backend."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from .. import backends
from ..backends import on_gpu, to_host
from ..backends.interface import Rows
from ..inputs import to_source
from ..inputs.advice import advising_on, offering
from ..inputs.columns import Column
from ..inputs.forms import Compressed, Source, plural
from ..inputs.symmetry import RULES
from ..inputs.tables import from_columns
from ..io import ReadOptions, load
from ..progress import Progress, reporting
from ..stored import stamped, unstamped
from .storage import Job, Storage, Stored, as_source, store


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
        volume: The sum of the matrix: twice the weight of the edges.
        in_blocks: Whether the rows are streamed to the GPU, or spread over a Dask cluster.
        notes: How the input was read: the columns used, direction dropped, repeats added.
        from_gpu: Whether the data came from the GPU, in which case labels are returned there.
    """

    # `(data, backend, options, client)`, or None if the data stays here. `gpuasm.dask`, a layer above, sets it.
    store_remotely: ClassVar[Callable[[Any, str, dict[str, Any], Any], Stored | None]]
    storage: Storage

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
        check_options(symmetrize, loops)
        if gpu_memory is not None and not (isinstance(gpu_memory, Real) and gpu_memory > 0):
            raise ValueError(f"gpu_memory must be a positive number of bytes, not {gpu_memory!r}")
        if client is not None and gpu_memory is not None:
            raise ValueError("gpu_memory does not apply with a client: each worker uses what is free on its GPU")
        weight = False if weight is None else weight
        options = {"symmetrize": symmetrize, "source": source, "target": target, "weight": weight, "loops": loops}
        given = {name: value for name, value in options.items() if value is not (True if name == "weight" else None)}
        with advising_on(data, given, client):
            if (stored := Graph.store_remotely(data, backend, given, client)) is None:
                backends.check_usable(backend)  # before a large file is read
                found = _source_of(data, source, target, weight)
                stored = store(found if loops is None else replace(found, loops=loops), backend, symmetrize, gpu_memory)
        self._adopt(stored._replace(from_gpu=data.from_gpu) if isinstance(data, Graph) else stored)

    def _adopt(self, stored: Stored) -> None:
        self.storage, self.ids, self.notes, self.from_gpu, self.kind, self.layers = stored
        self.n_nodes, self.n_edges, self.volume = self.storage.n_nodes, self.storage.n_edges, self.storage.volume
        self.backend, self.in_blocks = self.storage.backend, self.storage.in_blocks

    @classmethod
    def of(cls, stored: Stored) -> Graph:
        """A graph around rows that are already checked and stored."""
        graph = cls.__new__(cls)
        graph._adopt(stored)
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
        return np.arange(self.n_nodes) if self.ids is None else self.ids

    @property
    def matrix(self) -> Any:
        """The CSR matrix, CuPy's if it is on the GPU, else SciPy's. It shares the graph's memory: do not change it."""
        return _as_matrix(self.storage.whole_rows())

    def to_scipy(self) -> Any:
        """A copy of the matrix as a `scipy.sparse.csr_array`."""
        return _as_matrix(
            Rows(*(array.get() if on_gpu(array) else np.array(array) for array in self.storage.whole_rows()))
        )

    def to_cupy(self) -> Any:
        """A copy of the matrix as a `cupyx.scipy.sparse.csr_matrix`."""
        return _as_matrix(Rows(*map(backends.select("cuda", 0).xp.array, self.storage.whole_rows())))

    def as_source(self) -> Compressed:
        return as_source(self.storage.whole_rows(), nodes=self.ids, notes=self.notes)

    def __getstate__(self) -> dict[str, Any]:
        rows = Rows(*map(to_host, self.storage.whole_rows()))._asdict()
        return stamped(**rows, nodes=self.ids, notes=self.notes, backend=self.backend.name, from_gpu=self.from_gpu)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamped(state)
        source = as_source(Rows(*(state[name] for name in Rows._fields)), nodes=state["nodes"], notes=state["notes"])
        self._adopt(_restored(source, state["backend"], state["from_gpu"]))

    def __repr__(self) -> str:
        place = "in blocks on" if self.in_blocks else "on"
        return (
            f"<Graph of {plural(self.n_nodes, 'node')} and {plural(self.n_edges, 'edge')}, {place} {self.backend.name}>"
        )


def as_graph(data: Any, backend: str = "auto") -> Graph:
    """`data` as a `Graph` on the backend named. With "auto", a `Graph` stays where it is."""
    if isinstance(data, Graph) and backends.device_of(backend) in ("auto", data.backend.name):
        return data
    with advising_on(data):
        return Graph(data, backend)


def check_options(symmetrize: str | None, loops: bool | None) -> None:
    if symmetrize is not None and symmetrize not in RULES:
        raise ValueError(f"symmetrize must be one of {', '.join(map(repr, RULES))}, not {symmetrize!r}")
    if loops is not None and not isinstance(loops, bool):
        raise TypeError(f"loops must be True, False or None, not {loops!r}")


def _source_of(data: Any, source: Column | None, target: Column | None, weight: Column | bool) -> Source:
    if isinstance(data, str | os.PathLike):
        return load(data, ReadOptions(source=source, target=target, weight=weight))
    return to_source(data.as_source() if isinstance(data, Graph) else data, source, target, weight)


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


def _restored(source: Compressed, backend: str, from_gpu: bool) -> Stored:
    """A graph returns to the GPU only where there is one."""
    has_gpu = (backend == "cuda" or from_gpu) and backends.cuda_problem() is None
    return store(source, backend if has_gpu else "cpu")._replace(from_gpu=from_gpu and has_gpu)


def _unpickle(source: Compressed, backend: str, from_gpu: bool) -> Graph:
    """What pickles of format 1 call."""
    return Graph.of(_restored(source, backend, from_gpu))
