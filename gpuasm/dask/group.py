"""The client's view of the workers that hold a graph. No wait here outlasts a worker's death or pause."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import dask
from dask.sizeof import sizeof
from dask.utils import parse_timedelta
from distributed import KilledWorker

from ..version import __version__
from .budget import Peer, with_share
from .errors import WorkerError, WorkerLost
from .messages import Message
from .worker import POLL_SECONDS, PROGRESS, Lease, inbox_on, open_state, run_task

LARGE_MESSAGE = 2**20  # bytes. The scheduler keeps what is inside a task, so more is scattered instead

_tasks: WeakValueDictionary[str, Task] = WeakValueDictionary()  # by name, for their progress


def patience() -> float:
    """How many seconds to wait for a worker to join, or to resume."""
    return parse_timedelta(dask.config.get("gpuasm.patience", "60s"))


def check_connected(client: Any) -> None:
    if client.status != "running":
        raise WorkerError(f"the Dask client is closed, or has lost its scheduler (its status is {client.status!r})")


def workers_of(client: Any) -> dict[str, Any]:
    """What the scheduler knows of each worker."""
    for _ in range(3):  # Dask may answer from a cache that lists only some of them
        check_connected(client)
        info = client.scheduler_info(n_workers=-1)
        if len(info["workers"]) >= info.get("n_workers", 0):
            return info["workers"]
    raise WorkerError("the Dask scheduler does not answer")


def running_workers(client: Any, wanted: int) -> dict[str, Any]:
    """Those that can start a task, once there are so many or patience runs out."""
    deadline, demand = time.monotonic() + patience(), list[Task]()
    with dropping(demand):
        while True:
            workers = workers_of(client)
            running = {address: info for address, info in sorted(workers.items()) if info["status"] == "running"}
            if len(running) >= wanted or time.monotonic() > deadline:
                return running
            if not workers and not demand:  # an adaptive cluster starts a worker only for a waiting task
                demand.append(Task(client.submit(int, pure=False)))
            time.sleep(POLL_SECONDS)


class Task:
    """A future, with the actors that last as long. `address` is the worker that must run it, if only one can."""

    def __init__(self, future: Any, address: str | None = None, *actors: Any) -> None:
        self.future, self.address, self.actors, self.fraction = future, address, actors, 0.0
        # Dask's own wait for a result may go on for ever once a worker has died, so it gets a thread.
        self.outcome = futures.ThreadPoolExecutor(1).submit(future.result)

    def result(self) -> Any:
        # Our own tasks have an address and raise nothing, so their RuntimeError is Dask's, about a lost actor.
        losses = (KilledWorker, futures.CancelledError, *[RuntimeError] * bool(self.address))
        if isinstance(error := self.outcome.exception(), losses):
            raise WorkerLost(f"Dask gave up a task on {self.address or 'a worker'} ({type(error).__name__})")
        return self.outcome.result().result() if self.address else self.outcome.result()

    def drop(self) -> None:
        """A task that is still running notices, and stops."""
        if self.actors and not self.outcome.done() and self.future.client.status == "running":
            self.actors[0].cancel()  # its lease. A worker that is a thread of this process may hold that future too
        for future in (self.future, *self.actors):
            future.release()


@contextmanager
def dropping(tasks: Collection[Task]) -> Iterator[None]:
    """After Ctrl-C a traceback would hold on to the tasks, and so keep them running."""
    try:
        yield
    finally:
        for task in tasks:
            task.drop()


def _note_progress(event: tuple[float, tuple[str, float]]) -> None:
    name, fraction = event[1]
    if task := _tasks.get(name):
        task.fraction = fraction


class WorkerGroup:
    """A state on each of the workers that are running. The first of the `peers`, the driver, has the most room."""

    def __init__(self, client: Any) -> None:
        self.client, self.name, self.workers = client, uuid.uuid4().hex, running_workers(client, 1)
        if not self.workers:
            are = "all paused, as Dask does when their memory is nearly full" if workers_of(client) else "missing"
            raise WorkerError(f"the Dask cluster's workers are {are}; waited {patience():g} s for one")
        client.subscribe_topic(PROGRESS, _note_progress)
        self.has_blocks, self.has_whole = False, set[Peer]()  # of the graph
        self._idle_since: dict[str, float] = {}
        self._next_check = 0.0
        self._openings = [self._open(address) for address in self.workers]
        try:
            peers = self._results(self._openings)
        except BaseException:
            self.close()
            raise
        peers = [with_share(peer, peers, self.workers[peer.address]["memory_limit"]) for peer in peers]
        self.peers = sorted(peers, key=lambda peer: peer.in_use - peer.memory)

    def close(self) -> None:
        for task in self._openings:
            task.drop()

    def _submit(self, title: str, address: str, function: Any, *arguments: Any, actor: bool = False) -> Any:
        key = f"gpuasm-{title}-{uuid.uuid4().hex}"
        return self.client.submit(function, *arguments, key=key, workers=[address], actor=actor)

    def _open(self, address: str) -> Task:
        inbox = inbox_on(self.client, self.name, address)
        lease = self._submit("lease", address, Lease, self.name, actor=True)
        return Task(self._submit("open", address, open_state, self.name, __version__, lease), address, lease, inbox)

    def start(self, title: str, peers: Sequence[Peer], function: Callable[..., Any], *arguments: Any) -> list[Task]:
        """Have each peer run `function(state, *arguments)`. Large arguments leave this process once."""
        message, tasks = Message(function, *arguments), []
        if sizeof(arguments) > LARGE_MESSAGE:
            try:
                message = self.client.scatter(message, workers=[peers[0].address], hash=False, timeout=patience())
            except (OSError, KeyError) as error:
                raise WorkerLost(f"worker {peers[0].address} took no data ({error})") from None
        for address, *_ in peers:
            lease = self._submit("lease", address, Lease, name := uuid.uuid4().hex, actor=True)
            tasks.append(Task(self._submit(title, address, run_task, self.name, name, message, lease), address, lease))
            _tasks[name] = tasks[-1]
        return tasks

    def call(self, title: str, peers: Sequence[Peer], function: Callable[..., Any], *arguments: Any) -> list[Any]:
        with dropping(tasks := self.start(title, peers, function, *arguments)):
            return self._results(tasks)

    def compute(self, delayed: Any) -> Any:
        with dropping(tasks := [Task(self.client.compute(delayed, workers=list(self.workers)))]):
            return self._results(tasks)[0]

    def _results(self, tasks: list[Task]) -> list[Any]:
        results: dict[Task, Any] = {}
        while waiting := [task for task in tasks if task not in results]:
            results |= {task: task.result() for task in self.poll(waiting)}
        return [results[task] for task in tasks]

    def poll(self, tasks: Collection[Task], need_everyone: bool = True) -> list[Task]:
        """Wait a moment, and return those that are done."""
        done, _ = futures.wait([task.outcome for task in tasks], POLL_SECONDS, futures.FIRST_COMPLETED)
        if len(done) < len(tasks) and time.monotonic() >= self._next_check:
            self._check_workers({task.address for task in tasks if task.outcome not in done}, need_everyone)
            self._next_check = time.monotonic() + POLL_SECONDS
        return [task for task in tasks if task.outcome in done]

    def _check_workers(self, busy: set[Any], need_everyone: bool) -> None:
        workers, now = workers_of(self.client), time.monotonic()
        for address in self.workers if need_everyone else busy:
            if address not in workers:
                raise WorkerLost(f"worker {address} died or left")
            # A paused worker finishes what it has begun, and serves its peers, but starts no task.
            status, counts = workers[address]["status"], workers[address]["metrics"].get("task_counts", {})
            if status == "running" or counts.get("executing") or not busy & {address, None}:
                self._idle_since.pop(address, None)
            elif now - self._idle_since.setdefault(address, now) > patience():
                raise WorkerLost(f"worker {address} has been {status} for {patience():g} s")
