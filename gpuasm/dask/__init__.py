"""Graphs on a Dask cluster. Dask itself is imported only once a client or one of its DataFrames turns up.

In the client's process, `hosting` keeps a graph on a `team` of workers and hands them jobs. On each worker a `desk`
holds what it has of that graph. One worker, the driver, runs the `building` and the search, and asks the others
for their steps through the `crew`.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from ..backends import BackendError


class WorkerError(BackendError):
    """A Dask cluster cannot finish a call: its workers keep dying, or it has none."""


class WorkerLost(WorkerError):
    """A reason to start over on the workers that are left."""


def is_dask_frame(data: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame)


def workers_can_read(data: Any) -> bool:
    """Whether `data` is a table that the workers read in parts. Any other input is read by the client."""
    from ..io.parquet import is_parquet

    return is_parquet(data) if isinstance(data, str | os.PathLike) else is_dask_frame(data)


def client_for(data: Any, client: Any) -> Any:
    """The client given. A Dask DataFrame goes to the current one, if there is one, as its `compute` would."""
    if client is None:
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
