"""Sends a call to the Dask cluster that holds its graph, or that the caller names."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

from .backends import to_gpu
from .clustering import Clustering
from .dask import client_for, workers_can_read
from .graph import Graph, as_graph, check_backend_name
from .inputs.advice import advising_on
from .progress import Report, reporting

Function = TypeVar("Function", bound=Callable[..., Any])


def is_remote(data: Any, client: Any) -> bool:
    return client_for(data, client) is not None or (isinstance(data, Graph) and data._host is not None)


def graph_for(data: Any, backend: str, client: Any) -> Graph:
    """The graph of a call. With a client, `backend` is the workers': this process needs no GPU."""
    if (client := client_for(data, client)) is None:
        return as_graph(data, backend)
    check_backend_name(backend)
    if workers_can_read(data):
        with advising_on(data, client=client):
            return Graph(data, backend, client=client)
    if not isinstance(data, Graph):
        return as_graph(data, "cpu")
    if data._host is None:
        return data
    return as_graph(data, backend) if data._host.client is client else Graph(data, backend, client=client)


def run_remotely(
    graph: Graph,
    calls: Iterable[tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]],
    client: Any = None,
    backend: str = "auto",
    progress: Report | bool | None = False,
) -> list[Any]:
    """Each call's outcome. In its arguments and its outcome `graph` stands for the workers' own."""
    from .dask.hosting import Host
    from .dask.jobs import Job

    jobs, host = [Job(*call) for call in calls], graph._host or Host(client, graph, backend)
    try:
        with reporting(progress) as report:
            outcomes = host.run(graph, jobs, report, prefer_whole=len(jobs) > 1 or graph._host is None)
    finally:
        if host is not graph._host:
            host.close()
    return [_delivered(outcome) for outcome in outcomes]


def _delivered(outcome: Any) -> Any:
    if isinstance(outcome, Clustering) and outcome.graph.from_gpu:
        return replace(outcome, labels=to_gpu(outcome.labels), sizes=to_gpu(outcome.sizes))
    return outcome


def beside_the_rows(function: Function) -> Function:
    """Run a function on the cluster if its first argument, a graph or a clustering, has its rows there."""

    @wraps(function)
    def run(subject: Graph | Clustering, *arguments: Any) -> Any:
        graph = subject if isinstance(subject, Graph) else subject.graph
        if graph._host is None:
            return function(subject, *arguments)
        if isinstance(subject, Clustering):  # without what it has cached, or the runs of a consensus
            subject = Clustering(*(getattr(subject, name) for name in Clustering.__dataclass_fields__))
        return run_remotely(graph, [(run, (subject, *arguments), {})])[0]

    return cast(Function, run)
