"""What one worker holds of one graph, and how messages reach it: from the client as tasks, from peers by an actor.

Steps change state and come by the thousand. A task may run twice, or not at all on a paused worker, so it is no step.
"""

from __future__ import annotations

import asyncio
import copy
import gc
import os
import shutil
import socket
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from contextvars import ContextVar
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import dask
import psutil
from distributed import Status, get_client, get_worker
from distributed.system import MEMORY_LIMIT

from ..backends.blocks import Block
from ..backends.cores import available_cores
from ..version import __version__
from .budget import Peer
from .errors import WorkerError, WorkerLost
from .messages import Message, Reply

T = TypeVar("T")

POLL_SECONDS = 0.2  # how long any wait lasts before it looks for a reason to stop
CONNECT_TIMEOUT = "distributed.comm.timeouts.connect"
PROGRESS = "gpuasm-progress"  # the topic of our events

# By name and worker address, since workers may be threads of one process.
leases: WeakValueDictionary[tuple[str, str], Lease] = WeakValueDictionary()
_task: ContextVar[str] = ContextVar("task")  # the name of the task that this thread runs


class Lease:
    """An actor that merely exists, until the client drops its future or dies. Then the work of that name ends."""

    state: WorkerState | None = None  # a graph's lease has one, a task's does not

    def __init__(self, name: str) -> None:
        leases[name, get_worker().address] = self

    def __del__(self) -> None:
        if self.state:
            self.state.close()


class Inbox:
    """The actor that peers call."""

    def run(self, name: str, message: Message) -> Reply:
        return _serve(name, message)

    async def run_at_once(self, name: str, message: Message) -> Reply:
        """On the event loop, since the one thread for actors may be in a step that waits for the caller."""
        return _serve(name, message)


def inbox_on(client: Any, name: str, address: str) -> Any:
    """Every client that asks gets a future of the same actor.

    It goes first by priority. A task that depended on it would leave its worker with a future that never finishes.
    """
    return client.submit(Inbox, key=(f"gpuasm-inbox-{name}", address), workers=[address], actor=True, priority=1)


class WorkerState:
    """It lasts as long as the lease of its name. The driver has rank 0."""

    def __init__(self, name: str) -> None:
        self.name, self.worker, self.loop = name, get_worker(), asyncio.get_running_loop()
        self.folder = tempfile.mkdtemp(prefix="gpuasm-", dir=self.worker.local_directory)
        self.one_job = threading.Lock()  # the memory budget allows for one search
        self._clear()

    def _clear(self) -> None:
        self.inboxes: list[Any] = []  # each peer's
        self.futures: list[Any] = []  # of the inboxes
        self.blocks: list[Block] = []
        self.sessions: dict[str, Any] = {}  # each communicator's state here
        self.in_blocks: Any = None  # a `Graph`, on the driver only
        self.whole: Any = None  # a `Graph` with all the rows

    def close(self) -> None:
        if self.inboxes and self.loop.is_running():  # calls leave cycles of references that keep the actors alive
            self.loop.call_soon_threadsafe(gc.collect)
        self._clear()
        shutil.rmtree(self.folder, ignore_errors=True)

    def join(self, peers: Sequence[Peer]) -> None:
        """Only an actor whose future this worker holds raises when a call to it fails. Others would wait for ever."""
        self.peers, self.rank = peers, [peer.address for peer in peers].index(self.worker.address)
        self.me, self.futures = peers[self.rank], [inbox_on(get_client(), self.name, peer.address) for peer in peers]

    def connect(self) -> None:
        """Once all have joined: to hand out an actor gives its worker a future that `submit` would take for its own."""
        try:
            self.inboxes = [future.result(dask.config.get(CONNECT_TIMEOUT)) for future in self.futures]
        except Exception as error:
            raise WorkerLost(f"worker {self.me.address} cannot reach the others ({error!r})") from None

    def check_wanted(self) -> None:
        """A thread cannot be stopped from outside, so long work calls this now and then."""
        is_leased = all((name, self.worker.address) in leases for name in (self.name, _task.get(self.name)))
        if not is_leased or self.worker.status in (Status.closing, Status.closed):
            raise WorkerLost(f"the work on {self.worker.address} was cancelled")

    def report(self, fraction: float) -> None:
        self.check_wanted()
        self.worker.log_event(PROGRESS, (_task.get(), float(fraction)))

    async def _send(self, rank: int, message: Message, at_once: bool) -> Reply:
        try:
            return await getattr(self.inboxes[rank], "run_at_once" if at_once else "run")(self.name, message)
        except Exception as error:  # Dask's, and of another type in each version
            raise WorkerLost(f"worker {self.peers[rank].address} did not answer ({error})") from None
        finally:
            message.arguments = ()  # Dask keeps a call's arguments until some garbage collection

    def ask(self, messages: Mapping[int, Message], at_once: bool = False) -> list[Any]:
        """Have each of these ranks apply its message to its state. This worker's own runs in this thread."""
        pending = {
            rank: asyncio.run_coroutine_threadsafe(self._send(rank, copy.copy(message), at_once), self.loop)
            for rank, message in messages.items()
            if rank != self.rank
        }
        own = messages[self.rank](self) if self.rank in messages else None
        while True:
            self.check_wanted()
            done, waiting = wait(pending.values(), POLL_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            if not waiting:
                return [pending[rank].result().result() if rank in pending else own for rank in messages]

    def ask_all(self, function: Callable[..., T], *arguments: Any, at_once: bool = False) -> list[T]:
        return self.ask(dict.fromkeys(range(len(self.peers)), Message(function, *arguments)), at_once)


async def open_state(name: str, version: str, _lease: Any) -> Reply:
    """The first task on a worker. It is a coroutine so as to find the event loop."""
    address = get_worker().address
    if version != __version__:
        cause = f"worker {address} has gpuasm {__version__} and the client {version}; use one version"
        return Reply.of(WorkerError(cause))
    leases[name, address].state = WorkerState(name)
    machine = socket.gethostname(), frozenset(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    gpu = socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return Reply(Peer(address, machine, available_cores(), MEMORY_LIMIT, psutil.Process().memory_info().rss, gpu))


def state_named(name: str) -> WorkerState:
    if (state := getattr(leases.get((name, get_worker().address)), "state", None)) is None:
        raise WorkerLost("a worker no longer has its part of the graph")
    return state


def _serve(name: str, message: Message) -> Reply:
    try:
        state = state_named(name)
        try:
            return Reply(message(state))
        except Exception:
            state.check_wanted()  # a state that is cleared under a step makes it fail in any way
            raise
    except Exception as error:
        return Reply.of(error)


def run_task(name: str, task: str, message: Message, _lease: Any) -> Reply:
    _task.set(task)
    return _serve(name, message)
