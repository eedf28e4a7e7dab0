"""Where a graph's rows lie, and how a job gets to run beside them."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import backends
from ..backends import Backend, Rows, memory
from ..backends.blocks import BlockedBackend
from ..backends.faults import GpuAttempt
from ..inputs.forms import Compressed, Source, Steps
from ..inputs.to_csr import Placed, extremes, place, rows_of
from ..inputs.to_csr import as_matrix as as_matrix
from ..progress import Progress
from .fixed_point import encode
from .kinds import PLAIN, Kind, Layers

# It is given the rows, returns plain data, and can be pickled, since it may run on another machine.
Job = Callable[["Local"], Any]


class Storage(Protocol):
    """`Local` and `Blocked` here, and `Remote` on a Dask cluster."""

    backend: Any  # at least its `name`, `xp` and `asarray`
    n_nodes: int
    n_edges: int
    volume: float
    in_blocks: bool

    def whole_rows(self) -> Rows:
        """All the rows, on the host or the GPU."""

    def run(self, jobs: Sequence[Job], backend: str, threads: int | None, report: Progress) -> list[Any]:
        """Each job's outcome. `backend` is the name that the user gave."""


class Local:
    """Rows that this process can search: all on one backend, unless they are `Blocked`."""

    in_blocks = False
    report: Progress  # set, like the backend's threads, on the copy that a job gets
    is_shared = False  # whether other processes hold some of the rows
    room: float | None = None  # what the user's `gpu_memory` leaves for another graph, while this one is idle

    def __init__(self, backend: Backend, placed: Placed, weight_sum: float | None = None, kind: Kind = PLAIN) -> None:
        self.backend, self.rows = backend, placed.rows
        self.encoded = encode(backend, placed, weight_sum, kind)
        self.n_nodes, self.volume = placed.rows.n_nodes, self.encoded.total
        self.n_edges = (len(placed.rows.neighbours) - placed.findings.n_loops) // 2

    def whole_rows(self) -> Rows:
        return self.rows

    def run(self, jobs: Sequence[Job], backend: str, threads: int | None, report: Progress) -> list[Any]:
        """If the GPU fails, "auto" goes on with the CPU. If it runs out of memory, "cuda" streams the rows."""
        outcomes: list[Any] = []

        def report_part(n_done: int, fraction: float) -> None:
            report((n_done + fraction) / len(jobs))

        def run_rest() -> list[Any]:
            for job in jobs[len(outcomes) :]:
                own = copy.copy(self)
                own.backend, own.report = self.backend.with_threads(threads), partial(report_part, len(outcomes))
                outcomes.append(job(own))
                own.report(1.0)
            return outcomes

        if self.backend.name == "cpu" or self.is_shared:
            return run_rest()
        with GpuAttempt(backend):
            return run_rest()
        rows, kind = self.whole_rows().on_host(), self.encoded.kind
        if backend == "auto":
            instead = store(as_source(rows), "cpu", kind=kind).storage
        elif self.in_blocks:
            engine = backends.select("cuda", 0)
            raise memory.out_of_gpu_memory(engine, len(rows.neighbours), self.n_nodes, kind.n_columns)
        else:
            instead = streamed(self.backend, rows, None, kind)
        return outcomes + instead.run(jobs[len(outcomes) :], backend, threads, report)


class Blocked(Local):
    """Row blocks that are streamed from `host_rows` to the GPU, or without those, spread over Dask workers."""

    in_blocks = True

    def __init__(self, blocks: BlockedBackend, host_rows: Rows | None = None, kind: Kind = PLAIN) -> None:
        placed = Placed(blocks.rows, blocks.validate(blocks.rows), blocks.lightest, blocks.heaviest, None, ())
        super().__init__(blocks, placed, blocks.weight_sum, kind)
        self.host_rows, self.is_shared = host_rows, host_rows is None

    def whole_rows(self) -> Rows:
        return self.host_rows or self.rows


class Stored(NamedTuple):
    """All that makes a `Graph`."""

    storage: Storage
    ids: np.ndarray | None = None  # None if the nodes have only their positions
    notes: Steps = ()
    from_gpu: bool = False
    kind: Kind = PLAIN
    layers: Layers | None = None  # None if the symmetric matrix is all that was given


def store(
    source: Source, backend: str, symmetrize: str | None = None, gpu_memory: float | None = None, kind: Kind = PLAIN
) -> Stored:
    """Check a graph, and keep it on the backend named if it fits there. If `kind` has names, it is `Layers.summed`."""
    placing = _as_given if kind.names else partial(place, rule=symmetrize)
    from_gpu = backends.on_gpu(source.indices)
    n_entries = source.n_entries
    engine, cpu = backends.select(backend, n_entries, from_gpu), partial(backends.select, "cpu", 0)
    if engine.name != "cpu":
        with GpuAttempt(backend):
            if memory.fits(engine, n_entries, source.n_nodes or 0, source.weights, gpu_memory, kind.n_columns):
                placed = placing(engine, source)
                resident = Local(engine, placed, kind=kind)
                resident.room = gpu_memory and gpu_memory - 2 * sum(array.nbytes for array in placed.rows)
                return Stored(resident, placed.nodes, placed.notes, from_gpu, kind)
    placed = placing(cpu(), source)
    is_streamed = engine.name != "cpu" and backend != "auto"  # the CPU is faster than streaming
    storage = streamed(engine, placed.rows, gpu_memory, kind) if is_streamed else Local(cpu(), placed, kind=kind)
    return Stored(storage, placed.nodes, placed.notes, from_gpu, kind)


def store_layers(
    layers: Layers, backend: str, gpu_memory: float | None = None, node_weights: np.ndarray | None = None, **facts: Any
) -> Stored:
    """`store` for a graph of any kind, whose layers have been checked. `facts` are the `nodes` and the `notes`."""
    if layers.names is None and not (layers.has_arcs or layers.signed):
        kind = PLAIN if node_weights is None else Kind(node_weights=node_weights)
        return store(as_source(rows_of(layers.matrices[0]), **facts), backend, None, gpu_memory, kind)
    rows, kind = rows_of(layers.summed()), layers.kind(node_weights)
    stored = store(as_source(rows, **facts), backend, None, gpu_memory, kind)
    # No search needs the layers, so they stay on the GPU only where there is room for them besides.
    if stored.from_gpu and (engine := stored.storage.backend).name != "cpu" and not stored.storage.in_blocks:
        n_bytes = sum(array.nbytes for matrix in layers.matrices for array in rows_of(matrix))
        n_entries = len(rows.neighbours) + n_bytes // memory.BYTES_PER_ENTRY
        if memory.fits(engine, n_entries, rows.n_nodes, rows.weights, gpu_memory, kind.n_columns):
            return stored._replace(layers=layers)
    return stored._replace(layers=layers.on_host())


def _as_given(backend: Backend, source: Any) -> Placed:
    """For rows that the library has made itself. Their weights may be negative."""
    arrays = source.offsets.astype(np.int64, copy=False), source.neighbours.astype(np.int32, copy=False), source.weights
    rows = Rows(*map(backend.asarray, arrays))
    return Placed(rows, backend.validate(rows), *extremes(source.weights), source.nodes, source.notes)


def streamed(engine: Any, rows: Rows, gpu_memory: float | None, kind: Kind = PLAIN) -> Blocked:
    with GpuAttempt("cuda"):
        blocked = Blocked(memory.streaming(engine, rows, gpu_memory, kind.n_columns), rows, kind)
        blocked.room = gpu_memory
        return blocked
    raise memory.out_of_gpu_memory(engine, len(rows.neighbours), rows.n_nodes, kind.n_columns, gpu_memory)


def as_source(rows: Rows, **facts: Any) -> Compressed:
    return Compressed(**rows._asdict(), n_nodes=rows.n_nodes, **facts)
