"""What one worker holds of one graph, and how it talks to the other workers.

Their steps change state and come by the thousand, so they are not Dask's tasks, which may run twice, or elsewhere,
or not at all on a paused worker. They are requests on the workers' own connections, which Dask never repeats.
"""

from __future__ import annotations

import asyncio
import os
import shutil
import socket
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import psutil
from distributed import get_worker
from distributed.core import Status
from distributed.system import MEMORY_LIMIT

from ..backends.blocks import Block, Shard
from ..backends.cores import available_cores
from ..graph import Graph
from ..version import __version__
from . import WorkerError, WorkerLost
from .letters import Letter

T = TypeVar("T")

NAME = "gpuasm"  # of our handler and our metric on a worker
GLANCE_SECONDS = 0.2  # how long any wait lasts before it looks for a reason to stop

desks: dict[str, Desk] = {}
_task: ContextVar[Any] = ContextVar("task", default=None)  # the key of the Dask task that this thread runs


class Peer(NamedTuple):
    """A desk, as others know it."""

    address: str
    desk: str  # never used twice, so a worker that restarts at the same address cannot pass for its old self
    machine: tuple[Any, ...]  # equal for workers that share their cores
    cores: int
    memory: float  # in bytes: the worker's limit if it has one, else the machine's
    has_limit: bool
    in_use: int  # bytes, when the desk was opened
    gpu: tuple[Any, ...] = ()  # equal for workers that would use the same one
    gpu_share: float = 1.0


class Desk:
    """It lasts while the client holds the result of the task `lease`, so a client that dies leaves nothing behind."""

    bytes_sent = 0  # by all the desks of this process

    def __init__(self, worker: Any, lease: str) -> None:
        self.worker, self.lease, self.name = worker, lease, uuid.uuid4().hex
        self.folder = tempfile.mkdtemp(prefix="gpuasm-", dir=worker.local_directory)
        self.threads = ThreadPoolExecutor(1024, "gpuasm-desk")  # a step may wait for requests that come after it
        self.one_job = threading.Lock()  # the memory budget allows for one search
        self.progress: dict[str, float] = {}  # by task
        self.peers: Sequence[Peer] = ()
        self.rank = 0
        self._clear()

    def _clear(self) -> None:
        self.loading: Any = None  # the state of a table on its way to becoming blocks
        self.blocks: list[Block] = []
        self.shard: Shard | None = None
        self.searches: dict[str, Any] = {}  # each communicator's state here
        self.held: dict[str, Any] = {}  # answers that `stream` has yet to fetch
        self.in_blocks: Graph | None = None  # on the driver only
        self.whole: Graph | None = None

    def seat(self, peers: Sequence[Peer]) -> None:
        self.peers, self.rank = peers, [peer.desk for peer in peers].index(self.name)

    @property
    def me(self) -> Peer:
        return self.peers[self.rank]

    def _is_wanted(self, key: Any) -> bool:
        task = self.worker.state.tasks.get(key)
        return task is not None and task.state not in ("cancelled", "released", "forgotten")

    def close_if_unwanted(self) -> None:
        is_over = not self._is_wanted(self.lease) or self.worker.status in (Status.closing, Status.closed)
        if is_over and desks.pop(self.name, None) is not None:
            self.threads.shutdown(wait=False)
            self._clear()
            shutil.rmtree(self.folder, ignore_errors=True)

    async def keep_watch(self) -> None:
        self.worker.metrics[NAME] = _progress_on  # the heartbeat carries it to the scheduler, where the client looks
        while self.name in desks:
            await asyncio.sleep(GLANCE_SECONDS)
            self.close_if_unwanted()

    def check_wanted(self) -> None:
        """A thread cannot be stopped from outside, so long work calls this now and then."""
        if self.name not in desks or not (_task.get() is None or self._is_wanted(_task.get())):
            raise WorkerLost(f"the work on {self.worker.address} was cancelled")

    def report(self, fraction: float) -> None:
        self.check_wanted()
        self.progress[_task.get()] = fraction

    def send(self, rank: int, letter: Letter) -> Future[Letter]:
        """Have a peer carry out a letter that holds `(function, *arguments)`."""
        peer = self.peers[rank]

        async def request() -> Letter:
            Desk.bytes_sent += letter.n_bytes
            try:
                return Letter(
                    await getattr(self.worker.rpc(peer.address), NAME)(name=peer.desk, frames=letter.for_wire())
                )
            except (OSError, RuntimeError) as error:  # the latter once this worker's own connections are closed
                raise WorkerLost(f"worker {peer.address} did not answer ({type(error).__name__})") from None

        return asyncio.run_coroutine_threadsafe(request(), self.worker.loop.asyncio_loop)

    def ask(self, requests: Sequence[tuple[Any, ...]]) -> list[Any]:
        """For each peer its own `(function, *arguments)`, which it runs once as `function(desk, *arguments)`."""
        self.check_wanted()
        others = {rank: request for rank, request in enumerate(requests) if rank != self.rank}
        letters = {key: Letter.of(request) for key, request in {id(each): each for each in others.values()}.items()}
        pending = [self.send(rank, letters[id(request)]) for rank, request in others.items()]
        try:
            function, *arguments = requests[self.rank]
            own = function(self, *arguments)
            answers = [letter.answer() for letter in self._replies(pending)]
        finally:
            for future in pending:
                future.cancel()
        answers.insert(self.rank, own)
        return answers

    def ask_all(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return self.ask([(function, *arguments)] * len(self.peers))

    def stream(self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        """Like `ask_all`, but large answers stay with the peers until it is their turn."""
        ticket = uuid.uuid4().hex
        self.ask_all(_hold, ticket, function, *arguments)
        fetch = Letter.of((_release, ticket))
        for rank in range(len(self.peers)):
            yield _release(self, ticket) if rank == self.rank else self._replies([self.send(rank, fetch)])[0].answer()

    def _replies(self, pending: list[Future[Letter]]) -> list[Letter]:
        while True:
            done, waiting = wait(pending, GLANCE_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            if not waiting:
                return [future.result() for future in pending]
            self.check_wanted()


def _hold(desk: Desk, ticket: str, function: Callable[..., Any], *arguments: Any) -> None:
    desk.held[ticket] = function(desk, *arguments)


def _release(desk: Desk, ticket: str) -> Any:
    return desk.held.pop(ticket)


def open_desk(version: str) -> Letter:
    """The task whose result is the lease."""
    return Letter.answering(lambda: _open(version))


def _open(version: str) -> Peer:
    worker: Any = get_worker()
    if version != __version__:
        raise WorkerError(f"worker {worker.address} has gpuasm {__version__} and the client {version}; use one version")
    for desk in list(desks.values()):  # so that their memory counts as free
        desk.close_if_unwanted()
    desk = Desk(worker, worker.get_current_task())
    desks[desk.name], worker.handlers[NAME] = desk, _serve
    asyncio.run_coroutine_threadsafe(desk.keep_watch(), worker.loop.asyncio_loop)
    machine = socket.gethostname(), frozenset(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    limit, in_use = worker.memory_manager.memory_limit, psutil.Process().memory_info().rss
    gpu = socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return Peer(worker.address, desk.name, machine, available_cores(), limit or MEMORY_LIMIT, bool(limit), in_use, gpu)


def desk_named(name: str | None) -> Desk:
    if name is None or (desk := desks.get(name)) is None:
        raise WorkerLost("a worker no longer has its part of the graph")
    return desk


def _carry_out(name: str, letter: Letter) -> Letter:
    def work() -> Any:
        desk = desk_named(name)
        function, *arguments = letter.read()
        try:
            return function(desk, *arguments)
        except Exception:
            desk.check_wanted()  # a desk that is cleared under a step makes it fail in any way
            raise

    return Letter.answering(work)


def attend(name: str, letter: Letter) -> Letter:
    """The task that carries out a client's letter."""
    key: Any = get_worker().get_current_task()
    token = _task.set(key)
    try:
        return _carry_out(name, letter)
    finally:
        _task.reset(token)
        if desk := desks.get(name):
            desk.progress.pop(key, None)


async def _serve(name: str, frames: Sequence[Any]) -> list[Any]:
    """The handler that carries out a peer's letter, off the event loop so that heartbeats go on."""
    threads = desk.threads if (desk := desks.get(name)) else None
    try:
        reply = await asyncio.get_running_loop().run_in_executor(threads, _carry_out, name, Letter(frames))
    except RuntimeError:  # the desk has just closed, which this reports
        reply = _carry_out("", Letter(frames))
    Desk.bytes_sent += reply.n_bytes
    return reply.for_wire()


def _progress_on(worker: Any) -> dict[str, float]:
    own = [desk for desk in list(desks.values()) if desk.worker is worker]
    return {key: fraction for desk in own for key, fraction in desk.progress.copy().items()}
