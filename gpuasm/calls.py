"""What every call does first: check the shared options, and place the graph."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from .backends import memory, select
from .backends.interface import Backend
from .graph import Graph, as_graph
from .objectives import Objective

T = TypeVar("T")


def whole_number(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def on_backend(
    run: Callable[[Graph, Backend, Objective], T], data: Any, objective: Objective, backend: str, threads: int | None
) -> T:
    """Check what every call shares and place the graph.

    If the GPU runs out of memory, the graph is streamed. If that fails too, "auto" answers on the CPU.
    """
    if not isinstance(objective, Objective):
        raise TypeError(
            f"objective must be an objective such as gpuasm.Modularity() or a @gpuasm.objective, not {objective!r}"
        )
    if threads is not None and whole_number("threads", threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    graph = as_graph(data, backend)

    def run_on(graph: Graph) -> T:
        return run(graph, graph.backend.with_threads(threads), objective.resolved(graph.encoded.total))

    if graph.backend.name == "cpu":
        return run_on(graph)
    # No handlers here: a traceback would hold on to the search's memory.
    with suppress(MemoryError):
        return run_on(graph)
    with suppress(MemoryError):
        if not graph.in_blocks:
            return run_on(graph._streamed())
    if backend != "auto":
        raise memory.out_of_gpu_memory(select("cuda", 0), graph.encoded.level.n_entries, graph.n_nodes)
    return run_on(as_graph(graph, "cpu"))
