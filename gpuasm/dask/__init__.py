"""Graphs on a Dask cluster. Dask itself is imported only once a client or one of its DataFrames turns up.

In the client's process, `remote` keeps a graph on a `group` of workers and hands them jobs as Dask tasks. One worker,
the driver, runs the `building` and the search, and calls the others' actors for their steps through a `communicator`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from ..backends import NAMES
from ..graph import Graph, as_graph
from ..graph.storage import Stored
from ..inputs import is_dask_frame
from ..inputs.advice import advising_on
from ..inputs.reading import Reading, as_columns
from ..io.parquet import is_parquet
from .errors import WorkerError

__all__ = ["WorkerError", "client_for", "graph_for", "lent", "read_remotely"]


def workers_can_read(data: Any) -> bool:
    """Whether `data` is a table that the workers read in parts. Any other input is read by the client."""
    return is_parquet(data) if isinstance(data, str | os.PathLike) else is_dask_frame(data)


def client_for(data: Any, client: Any) -> Any:
    """The client given, or the graph's own. A Dask DataFrame goes to the current one, as its `compute` would."""
    client_type = getattr(sys.modules.get("distributed"), "Client", ())
    if client is None and is_dask_frame(data):
        current = getattr(sys.modules["dask"].base.get_scheduler(collections=[data]), "__self__", None)
        return current if isinstance(current, client_type) else None
    if client is None:
        return getattr(data.storage, "client", None) if isinstance(data, Graph) else None
    if not isinstance(client, client_type):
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
    from .remote import Remote  # which imports Dask

    with closing(Remote(client, graph, backend, is_lent=True)) as storage:
        yield Graph.of(Stored(storage))


def read_remotely(reading: Reading, data: Any, backend: str, client: Any, by_layer: bool) -> Graph:
    """`Graph.read_by` for a graph that is to lie on the client's cluster."""
    from .remote import EdgeTable, Remote  # which imports Dask

    check_backend_name(backend)
    # A null model's sums must be taken in one order, so only a plain graph is built in parts.
    given = {name for name, value in reading.given.items() if value is not False} - {"format"}
    is_plain = given <= {"source", "target", "weight", "symmetrize", "loops"} and len(as_columns(reading.source)) < 2
    origin: Any
    if isinstance(data, Graph):
        origin = data.read_again(reading, "cpu") if reading.given else getattr(data.storage, "origin", data)
    elif is_plain and reading.format in (None, "parquet") and workers_can_read(data):
        origin = EdgeTable(data if is_dask_frame(data) else os.path.abspath(os.path.expanduser(data)), reading)
    else:
        data = data.compute(scheduler=client) if is_dask_frame(data) else data
        origin = Graph.read_by(reading, data, "cpu", by_layer=by_layer)
    storage = Remote(client, origin, backend)
    if table := storage.summary:
        return Graph.of(Stored(storage, table.ids, table.notes), origin.reading)
    from_gpu = isinstance(data, Graph) and data.from_gpu
    stored = Stored(storage, origin.ids, origin.reading.steps, from_gpu, origin.kind, origin.layers)
    return Graph.of(stored, origin.reading)
