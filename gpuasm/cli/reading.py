"""Gets a command its graph, here or on a Dask cluster."""

from __future__ import annotations

from typing import Any

from typer import Context

from ..dask import WorkerError, check_backend_name, workers_can_read
from ..graph import Graph
from ..graph.reading import read
from ..inputs.advice import GRAPH_OPTIONS
from ..io.options import ReadOptions


def connect(context: Context, scheduler: str | None, n_workers: int | None) -> Any:
    """The client for `--scheduler`, if it is given. It closes when the command ends."""
    if scheduler is None:
        if n_workers is not None:
            raise ValueError("--workers needs --scheduler")
        return None
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(f"--scheduler needs Dask ({error}). Install it with: pip install 'gpuasm[dask]'") from error
    from ..dask.group import patience, running_workers  # which imports Dask

    if not scheduler.strip():  # Dask would start a cluster of its own
        raise ValueError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    try:
        client = context.with_resource(Client(scheduler, set_as_default=False))
    except (OSError, RuntimeError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    if n_workers is not None and (n_found := len(running_workers(client, n_workers))) < n_workers:
        raise WorkerError(f"only {n_found} of {n_workers} workers were running after {patience():g} s")
    return client


def read_graph(file: str, *, backend: str, client: Any = None, threads: int | None = None, **options: Any) -> Graph:
    """`gpuasm.read`. With a client the workers read Parquet, and `backend` is theirs."""
    if client is None:
        return read(file, backend=backend, threads=threads, **options)
    check_backend_name(backend)
    if options["format"] not in (None, "parquet") or not workers_can_read(file):
        return read(file, backend="cpu", threads=threads, **options)
    for name in sorted(options.keys() - {"format", *GRAPH_OPTIONS}):
        if options[name] != getattr(ReadOptions, name):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to the parquet format")
    return Graph(file, backend, client=client, **{name: options[name] for name in GRAPH_OPTIONS})
