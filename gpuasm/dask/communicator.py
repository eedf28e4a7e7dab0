"""The `Communicator` of a Dask cluster: the driver's way to take a step on every worker."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ..backends.blocks.shard import Communicator
from .errors import WorkerLost
from .messages import Message
from .worker import WorkerState

T = TypeVar("T")

SHARD = "shard"  # the session that prepares the shards. Each search works on copies of their state


class Session:
    """One communicator's state on one worker. `subject` takes the steps."""

    def __init__(self, state: WorkerState, name: str, subject: Any) -> None:
        self.state, self.name, self.subject, self.n_steps = state, name, subject, 0
        self.parcels: dict[int, Any] = {}  # by the rank that will fetch them
        state.sessions[name] = self

    def run(self, step: Message) -> Any:
        return step(self.subject)

    def hold(self, step: Message) -> None:
        self.parcels = {0: step(self.subject)}

    def give(self, step: Message) -> None:
        self.parcels = dict(enumerate(step(self.subject)))

    def take(self, take: Callable[..., T], *arguments: Any) -> T:
        return take(self.subject, self.state.ask_all(_fetch, self.name, self.state.rank, at_once=True), *arguments)


class ActorCommunicator(Communicator):
    """Steps the sessions of this name."""

    def __init__(self, state: WorkerState, name: str) -> None:
        self.state, self.name, self.n_steps = state, name, 0
        self.size, self.cores = len(state.peers), state.me.cores

    def with_threads(self, threads: int | None) -> ActorCommunicator:
        self.state.ask_all(_begin_search, name := uuid.uuid4().hex, threads)
        return ActorCommunicator(self.state, name)

    def _step(self, action: Callable[..., T], *arguments: Any) -> list[T]:
        self.n_steps += 1
        return self.state.ask_all(_in_turn, self.name, self.n_steps, Message(action, *arguments))

    def each(self, step: Callable[..., T], *arguments: Any) -> list[T]:
        return self._step(Session.run, Message(step, *arguments))

    def stream(self, step: Callable[..., T], *arguments: Any) -> Iterator[T]:
        self._step(Session.hold, Message(step, *arguments))
        for rank in range(self.size):
            yield from self.state.ask({rank: Message(_fetch, self.name, 0)}, at_once=True)

    def shuffle(self, give: Callable[..., list[Any]], take: Callable[..., T], *arguments: Any) -> list[T]:
        self._step(Session.give, Message(give, *arguments))
        return self._step(Session.take, take, *arguments)


def _in_turn(state: WorkerState, name: str, number: int, action: Message) -> Any:
    """A step that came twice, or after a missing one, would give wrong labels without any sign."""
    session = state.sessions.get(name)
    if session is None or session.n_steps != number - 1:
        raise WorkerLost(f"worker {state.me.address} is out of step with the search")
    session.n_steps = number
    return action(session)


def _fetch(state: WorkerState, name: str, rank: int) -> Any:
    return state.sessions[name].parcels.pop(rank)


def _begin_search(state: WorkerState, name: str, threads: int | None) -> None:
    Session(state, name, state.sessions[SHARD].subject.with_threads(threads or state.me.cores))


def end_sessions(state: WorkerState) -> None:
    """Free what a task has left on the workers. They are told even if it has been cancelled."""
    if names := state.sessions.keys() - {SHARD}:
        state.ask_all(_forget, names)


def _forget(state: WorkerState, names: set[str]) -> None:
    for name in names:
        state.sessions.pop(name, None)
