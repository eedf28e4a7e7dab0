"""What every call does first: check the shared options, and place the graph."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar

from .backends import memory, select, to_host
from .backends.faults import GpuAttempt
from .backends.interface import Backend
from .dask import client_for
from .graph import Graph, as_graph
from .labels import encode_labels, encode_start
from .objectives import Objective, check_objective
from .remote import graph_for, run_remotely

T = TypeVar("T")


def whole_number(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def check_call(objective: Objective, threads: int | None) -> None:
    check_objective(objective)
    if threads is not None and whole_number("threads", threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")


def portable(graph: Graph, options: dict[str, Any]) -> dict[str, Any]:
    """A call's options for a cluster's workers, which know the nodes only by their positions."""
    initial, fixed = encode_start(options.get("initial"), options.get("fixed"), graph)
    labels = encode_labels(options["labels"], graph, "labels") if "labels" in options else None
    encoded = {"initial": initial, "fixed": fixed, "labels": labels}
    return options | {name: to_host(array) for name, array in encoded.items() if array is not None}


def on_cluster(
    function: Callable[..., T], data: Any, objective: Objective, client: Any, backend: str, **options: Any
) -> T:
    """Make a public function's call on a Dask cluster."""
    check_call(objective, options.get("threads"))
    client = client_for(data, client)
    graph, progress = graph_for(data, backend, client), options.get("progress", False)
    options = portable(graph, options) | {"objective": objective, "backend": backend}
    if "progress" in options:  # the worker reports to the client, which calls this
        options["progress"] = False
    return run_remotely(graph, [(function, (graph,), options)], client, backend, progress)[0]


def on_backend(
    run: Callable[[Graph, Backend, Objective], T], data: Any, objective: Objective, backend: str, threads: int | None
) -> T:
    """Check what every call shares and place the graph.

    If the GPU fails, "auto" answers on the CPU. If it runs out of memory, "cuda" streams the graph.
    """
    check_call(objective, threads)
    graph = as_graph(data, backend)

    def run_on(graph: Graph) -> T:
        return run(graph, graph.backend.with_threads(threads), objective.resolved(graph.encoded.total))

    if graph.backend.name == "cpu" or (graph.in_blocks and graph._whole_rows is graph.rows):  # a crew has the rows
        return run_on(graph)
    with GpuAttempt(backend):
        return run_on(graph)
    if backend == "auto":
        return run_on(as_graph(graph, "cpu"))
    with GpuAttempt(backend):
        if not graph.in_blocks:
            return run_on(graph._streamed())
    raise memory.out_of_gpu_memory(select("cuda", 0), graph.encoded.level.n_entries, graph.n_nodes)
