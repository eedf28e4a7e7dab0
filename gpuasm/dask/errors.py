"""What the failures of a Dask cluster raise."""

from ..backends import BackendError


class WorkerError(BackendError):
    """A Dask cluster cannot finish a call: its workers keep dying, or it has none."""


class WorkerLost(WorkerError):
    """A reason to start over on the workers that are left."""
