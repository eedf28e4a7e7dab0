"""Graphs on a Dask cluster. Dask itself is imported only once a client or one of its DataFrames turns up.

In the client's process, `hosting` keeps a graph on a `team` of workers and hands them jobs. On each worker a `desk`
holds what it has of that graph. One worker, the driver, runs the `building` and the search, and asks the others
for their steps through the `crew`.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from ..backends import BackendError


class WorkerError(BackendError):
    """A Dask cluster cannot finish a call: its workers keep dying, or it has none."""


class WorkerLost(WorkerError):
    """A reason to start over on the workers that are left."""


def is_dask_frame(data: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(data, frames.DataFrame)


def is_parquet_folder(path: Any) -> bool:
    """Whether the first file that Arrow would read in this folder is Parquet."""
    if not isinstance(path, str | os.PathLike):
        return False
    for folder, folders, files in os.walk(os.fsdecode(path)):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "_")))
        if parts := sorted(name for name in files if not name.startswith((".", "_"))):
            return _starts_as_parquet(Path(folder, parts[0]))
    return False


def _starts_as_parquet(path: Path) -> bool:
    if not path.is_file():  # reading from a pipe would use up its first bytes
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def workers_can_read(data: Any) -> bool:
    """Whether `data` is a table that the workers read in parts. Any other input is read by the client."""
    if not isinstance(data, str | os.PathLike):
        return is_dask_frame(data)
    path = Path(data)
    if path.suffix.lower() in (".parquet", ".pq") and not path.is_file():  # perhaps only the workers see it
        return True
    return _starts_as_parquet(path) or is_parquet_folder(path)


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
