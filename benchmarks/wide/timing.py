"""Times one call, and stops it if it takes too long."""

import gc
import signal
import statistics
import time
import zlib
from collections.abc import Callable, Iterator, ValuesView
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from gpuasm.backends import to_host

from .data import Data

MOST_RUNS = 5
ENOUGH_SECONDS = 0.4  # a call is not repeated once it has taken so long in all


class Step(NamedTuple):
    """A call on some forms of the data. `run` takes the `Data`."""

    run: Callable[[Data], Any]
    given: str = ""  # the forms to make before the clock starts, between spaces
    cap: float = np.inf  # seconds after which it is stopped, which is safe in Python code but can crash igraph
    most_edges: float = np.inf  # for a call that could be neither awaited nor stopped on a larger graph
    scored: bool = True  # whether labels that it returns belong to the graph's nodes, in their order


class _OutOfTime(BaseException):
    """Not an `Exception`, which the library under the clock might catch."""


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def stop(*_: Any) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds if seconds < np.inf else 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def prepare(step: Step, data: Data) -> None:
    for form in step.given.split():
        getattr(data, form)


def measure(step: Step, data: Data) -> dict[str, Any]:
    """`seconds`, and `stopped` if that is only how long it was given. Labels add their `modularity` and `checksum`."""
    prepare(step, data)
    gc.freeze()  # or a collection during the call would walk all the prepared forms
    times: list[float] = []
    try:
        while len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS:
            result, started = None, time.perf_counter()
            with _time_limit(step.cap):
                result = step.run(data)
            times.append(time.perf_counter() - started)
    except _OutOfTime:
        return {"seconds": step.cap, "stopped": True}
    finally:
        gc.unfreeze()
    figures: dict[str, Any] = {"seconds": float(f"{statistics.median(times):.4g}")}
    if step.scored and (labels := _labels(result, data.n_nodes)) is not None:
        figures |= {"modularity": round(data.modularity(labels), 5), "checksum": zlib.crc32(labels.tobytes())}
    return figures


def _labels(result: Any, n_nodes: int) -> np.ndarray | None:
    """A label for each node, if the result is a clustering in any library's form."""
    if isinstance(result, list | ValuesView) and all(isinstance(members, set) for members in result):
        labels = np.zeros(n_nodes, np.int64)
        for label, members in enumerate(result):
            labels[list(members)] = label
        return labels
    for name in ("labels", "labels_", "membership", "codes"):
        if hasattr(result, name):
            return to_host(getattr(result, name)).astype(np.int64)
    return None
