"""Graphs on a Dask cluster. Dask itself is imported only once a client or one of its DataFrames turns up.

In the client's process, `hosting` keeps a graph on a `team` of workers and hands them jobs. On each worker a `desk`
holds what it has of that graph. One worker, the driver, runs the `building` and the search, and asks the others
for their steps through the `communicator`.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..backends import NAMES, BackendError
from ..graph import Graph, as_graph
from ..graph.storage import Stored
from ..inputs import is_dask_frame
from ..inputs.advice import advising_on


class WorkerError(BackendError):
    """A Dask cluster cannot finish a call: its workers keep dying, or it has none."""


class WorkerLost(WorkerError):
    """A reason to start over on the workers that are left."""


def workers_can_read(data: Any) -> bool:
    """Whether `data` is a table that the workers read in parts. Any other input is read by the client."""
    from ..io.parquet import is_parquet

    return is_parquet(data) if isinstance(data, str | os.PathLike) else is_dask_frame(data)


def client_for(data: Any, client: Any) -> Any:
    """The client given, or the graph's own. A Dask DataFrame goes to the current one, as its `compute` would."""
    if client is None:
        if isinstance(data, Graph):
            return getattr(data.storage, "client", None)
        if is_dask_frame(data) and "distributed" in sys.modules:
            from dask.base import get_scheduler

            current = getattr(get_scheduler(collections=[data]), "__self__", None)
            return current if isinstance(current, sys.modules["distributed"].Client) else None
        return None
    if "distributed" not in sys.modules or not isinstance(client, sys.modules["distributed"].Client):
        raise TypeError(f"client must be a dask.distributed.Client, such as Client(address), not {client!r}")
    if client.asynchronous:
        raise TypeError("client must not be asynchronous, since gpuasm's calls block")
    return client


def check_backend_name(backend: str) -> None:
    """For a backend that is to run on a cluster's workers, not here."""
    if backend not in NAMES:
        raise ValueError(f"on a Dask cluster, backend must be one of {', '.join(map(repr, NAMES))}, not {backend!r}")


def graph_for(data: Any, backend: str, client: Any) -> Graph:
    """The graph of a call on a cluster. What the workers cannot read stays here, where it needs no GPU."""
    check_backend_name(backend)
    held_by = client_for(data, None) if isinstance(data, Graph) else None
    if held_by is client:
        return as_graph(data, backend)
    if held_by is None and not workers_can_read(data):
        return data if isinstance(data, Graph) else as_graph(data, "cpu")
    with advising_on(data, client=client):
        return Graph(data, backend, client=client)


@contextmanager
def lent(graph: Graph, backend: str, client: Any) -> Iterator[Graph]:
    """The graph on the client's cluster for the length of one call, unless it is there already."""
    if client is None or client_for(graph, None) is client:
        yield graph
        return
    from .hosting import Remote

    storage = Remote(client, graph, backend, is_lent=True)
    try:
        yield Graph.of(Stored(storage))
    finally:
        storage.close()


def _store_remotely(data: Any, backend: str, options: dict[str, Any], client: Any) -> Stored | None:
    if (client := client_for(data, client)) is None:
        return None
    from .hosting import Remote
    from .tables import Table

    check_backend_name(backend)
    origin: Table | Graph
    if workers_can_read(data):  # their working folder may be another
        origin = Table(data if is_dask_frame(data) else os.path.abspath(os.path.expanduser(data)), **options)
    elif isinstance(data, Graph) and not options:
        origin = getattr(data.storage, "origin", data)
    else:
        origin = Graph(data.as_source() if isinstance(data, Graph) else data, "cpu", **options)
    storage = Remote(client, origin, backend)
    return Stored(storage, storage.nodes, storage.notes)


Graph.store_remotely = _store_remotely
