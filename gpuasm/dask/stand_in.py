"""What a client's `Graph` has in place of the rows and the backend that are on the workers."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from ..backends import to_host
from ..backends.interface import Array


class Elsewhere:
    """Refuses every use."""

    def _refuse(self) -> NoReturn:
        raise MemoryError(
            "this needs the graph's edges in this process, but they lie in row blocks on the Dask cluster. "
            "If they fit here, make the Graph without client="
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __iter__(self) -> NoReturn:
        self._refuse()


class RemoteBackend(Elsewhere):
    """Good for arrays by node, on the host. `name` is that of the driver's backend."""

    xp = np

    def __init__(self, name: str) -> None:
        self.name = name

    def asarray(self, array: Array) -> Array:
        return to_host(array)
