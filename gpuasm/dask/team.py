"""The client's view of the workers that hold a graph. No wait here outlasts a worker's death or pause."""

from __future__ import annotations

import asyncio
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import KilledWorker

from ..version import __version__
from . import WorkerError, WorkerLost
from .desk import GLANCE_SECONDS, NAME, Peer, attend, open_desk
from .letters import Letter

LARGE_LETTER = 2**20  # bytes. The scheduler keeps what is inside a task, so more is scattered instead
SCHEDULER_SECONDS = 120


def patience() -> float:
    """How many seconds to wait for a worker to join, or to resume."""
    return parse_timedelta(dask.config.get("gpuasm.patience", "60s"))


def check_connected(client: Any) -> None:
    if client.status != "running":
        raise WorkerError(f"the Dask client is closed, or has lost its scheduler (its status is {client.status!r})")


def roster(client: Any) -> dict[str, Any]:
    """What the scheduler knows of each worker."""
    check_connected(client)
    try:
        return client.sync(client.scheduler.identity, callback_timeout=SCHEDULER_SECONDS)["workers"]
    except OSError as error:
        raise WorkerError(f"the Dask scheduler does not answer ({error})") from None


def running_workers(client: Any, wanted: int) -> list[str]:
    """Their addresses, once there are so many or patience runs out."""
    deadline, summons = time.monotonic() + patience(), None
    try:
        while True:
            workers = roster(client)
            running = sorted(address for address, worker in workers.items() if worker["status"] == "running")
            if len(running) >= wanted or time.monotonic() > deadline:
                return running
            if not workers and summons is None:  # an adaptive cluster starts a worker only for a waiting task
                summons = client.submit(int, key=f"gpuasm-summons-{uuid.uuid4().hex}")
            time.sleep(GLANCE_SECONDS)
    finally:
        if summons is not None:
            summons.release()


class Errand:
    """A task on its way. `address` is the worker that must run it, if only one can."""

    def __init__(self, task: Any, address: str | None) -> None:
        self.task, self.address, self.fraction = task, address, 0.0
        # Dask's own wait for a result would go on for ever if the task's only worker died.
        self.outcome = asyncio.run_coroutine_threadsafe(self._fetch(task), task.client.loop.asyncio_loop)

    @staticmethod
    async def _fetch(task: Any) -> Letter:
        try:
            return await task
        except (KilledWorker, futures.CancelledError) as error:
            raise WorkerLost(f"Dask gave up the task {task.key} ({type(error).__name__})") from None

    def answer(self) -> Any:
        return self.outcome.result().answer()

    def drop(self) -> None:
        """A task that is still running notices, and stops."""
        self.outcome.cancel()
        self.task.release()


class Team:
    """A desk on each of the workers that are running. The first of the `peers`, the driver, has the most room."""

    def __init__(self, client: Any) -> None:
        self.client, self.addresses = client, running_workers(client, 1)
        if not self.addresses:
            state = "are all paused, as Dask does when their memory is nearly full" if roster(client) else "are missing"
            raise WorkerError(f"the Dask cluster's workers {state}; waited {patience():g} s for one")
        self._idle_since: dict[str, float] = {}
        self._next_glance = 0.0
        self._leases = [self._submit("desk", address, open_desk, __version__) for address in self.addresses]
        try:
            peers = self._answers(self._leases)
        except BaseException:
            self.close()
            raise
        self.peers = sorted((_with_share(peer, peers) for peer in peers), key=lambda peer: peer.in_use - peer.memory)

    def close(self) -> None:
        for lease in self._leases:
            lease.drop()

    def _submit(self, title: str, address: str, function: Callable[..., Letter], *arguments: Any) -> Errand:
        key = f"gpuasm-{title}-{uuid.uuid4().hex}"
        return Errand(self.client.submit(function, *arguments, key=key, workers=[address], pure=False), address)

    def start(self, title: str, peers: Sequence[Peer], function: Callable[..., Any], *arguments: Any) -> list[Errand]:
        """Have each peer run `function(desk, *arguments)`. The arguments leave this process once."""
        letter = Letter.of((function, *arguments))
        if letter.n_bytes > LARGE_LETTER:
            try:
                letter = self.client.scatter(letter, workers=[peers[0].address], hash=False, timeout=patience())
            except (OSError, KeyError) as error:
                raise WorkerLost(f"worker {peers[0].address} took no data ({error})") from None
        return [self._submit(title, peer.address, attend, peer.desk, letter) for peer in peers]

    def finish(self, errands: list[Errand]) -> list[Any]:
        with dropping(errands):
            return self._answers(errands)

    def _answers(self, errands: list[Errand]) -> list[Any]:
        waiting = set(errands)
        while waiting:
            for errand in self.glance(waiting):
                errand.outcome.result()
                waiting.remove(errand)
        return [errand.answer() for errand in errands]

    def glance(self, errands: Iterable[Errand], need_everyone: bool = True) -> list[Errand]:
        """Wait a moment, and return those that are done. The others learn their `fraction`."""
        by_outcome = {errand.outcome: errand for errand in errands}
        done, waiting = futures.wait(by_outcome, GLANCE_SECONDS, futures.FIRST_COMPLETED)
        if waiting and time.monotonic() >= self._next_glance:
            self._check_workers([by_outcome[outcome] for outcome in waiting], need_everyone)
            self._next_glance = time.monotonic() + GLANCE_SECONDS
        return [by_outcome[outcome] for outcome in done]

    def _check_workers(self, errands: list[Errand], need_everyone: bool) -> None:
        workers, now = roster(self.client), time.monotonic()
        needed = {errand.address for errand in errands}
        for address in self.addresses:
            if not need_everyone and address not in needed:
                continue
            if address not in workers:
                raise WorkerLost(f"worker {address} died or left")
            # A paused worker finishes what it has begun, and serves its peers, but starts no task.
            status, counts = workers[address]["status"], workers[address]["metrics"].get("task_counts", {})
            if status == "running" or counts.get("executing") or not needed & {address, None}:
                self._idle_since.pop(address, None)
            elif now - self._idle_since.setdefault(address, now) > patience():
                raise WorkerLost(f"worker {address} has been {status} for {patience():g} s")
        for errand in errands:
            if errand.address is not None:
                errand.fraction = workers[errand.address]["metrics"].get(NAME, {}).get(errand.task.key, errand.fraction)


@contextmanager
def dropping(errands: Iterable[Errand]) -> Iterator[None]:
    """After Ctrl-C a traceback would hold on to the tasks, and so keep them running."""
    try:
        yield
    finally:
        for errand in errands:
            errand.drop()


def _with_share(peer: Peer, peers: list[Peer]) -> Peer:
    """Workers on one machine divide its cores, its memory if they have no limits, and a GPU that they all see."""
    n_sharing = sum(other.machine == peer.machine for other in peers)
    memory = peer.memory if peer.has_limit else peer.memory / n_sharing
    gpu_share = 1 / sum(other.gpu == peer.gpu for other in peers)
    return peer._replace(cores=max(1, peer.cores // n_sharing), memory=memory, gpu_share=gpu_share)
