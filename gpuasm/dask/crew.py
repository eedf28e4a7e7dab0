"""The `Communicator` of a Dask cluster: the driver's way to the shards."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..backends.blocks import BlockedBackend, Shard
from . import WorkerLost
from .desk import Desk
from .letters import Letter

T = TypeVar("T")


@dataclass
class _Search:
    """One communicator's state at one shard."""

    shard: Shard
    n_steps: int = 0
    parcels: dict[int, Any] = field(default_factory=dict)  # by the rank that will fetch them


class DaskCommunicator:
    """The communicator without a `name` prepares the shards. Each search then works on copies of their state."""

    def __init__(self, desk: Desk, name: str = "", threads: int | None = None) -> None:
        self.desk, self.name, self.threads, self.size, self.n_steps = desk, name, threads, len(desk.peers), 0

    def with_threads(self, threads: int | None) -> DaskCommunicator:
        return DaskCommunicator(self.desk, uuid.uuid4().hex, threads)

    def _next_step(self) -> tuple[Any, ...]:
        self.n_steps += 1
        return _in_turn, self.name, self.threads, self.n_steps

    def each(self, step: Callable[..., T], *arguments: Any) -> list[T]:
        return self.desk.ask_all(*self._next_step(), _take_step, step, *arguments)

    def stream(self, step: Callable[..., T], *arguments: Any) -> Iterator[T]:
        return self.desk.stream(*self._next_step(), _take_step, step, *arguments)

    def shuffle(self, give: Callable[..., list[Any]], take: Callable[..., T], *arguments: Any) -> list[T]:
        self.desk.ask_all(*self._next_step(), _give, give, *arguments)
        return self.desk.ask_all(*self._next_step(), _fetch_and_take, self.name, take, *arguments)


class DriverBackend(BlockedBackend):
    """Keeps to the worker's share of the cores."""

    communicator: DaskCommunicator

    def with_threads(self, threads: int | None) -> BlockedBackend:
        backend = super().with_threads(threads)
        backend.engine = self.engine.with_threads(threads or self.communicator.desk.me.cores)
        return backend


def end_searches(desk: Desk) -> None:
    """Free what a job has left at the shards. It waits for none of them, since one may be dead."""
    names = [name for name in desk.searches if name]
    letter = Letter.of((_forget, names))
    for rank in range(len(desk.peers)):
        if rank != desk.rank:
            desk.send(rank, letter)
    _forget(desk, names)


def _forget(desk: Desk, names: list[str]) -> None:
    for name in names:
        desk.searches.pop(name, None)


def _in_turn(desk: Desk, name: str, threads: int | None, number: int, action: Callable[..., T], *arguments: Any) -> T:
    """A step that came twice, or after a missing one, would give wrong labels without any sign."""
    if number == 1 and name not in desk.searches and desk.shard is not None:
        desk.searches[name] = _Search(desk.shard.with_threads(threads or desk.me.cores) if name else desk.shard)
    search = desk.searches.get(name)
    if search is None or search.n_steps != number - 1:
        raise WorkerLost(f"worker {desk.me.address} is out of step with the search")
    search.n_steps = number
    return action(desk, search, *arguments)


def _take_step(desk: Desk, search: _Search, step: Callable[..., T], *arguments: Any) -> T:
    return step(search.shard, *arguments)


def _give(desk: Desk, search: _Search, give: Callable[..., list[Any]], *arguments: Any) -> None:
    search.parcels = dict(enumerate(give(search.shard, *arguments)))


def _fetch_and_take(desk: Desk, search: _Search, name: str, take: Callable[..., T], *arguments: Any) -> T:
    return take(search.shard, desk.ask_all(_hand_out, name, desk.rank), *arguments)


def _hand_out(desk: Desk, name: str, rank: int) -> Any:
    return desk.searches[name].parcels.pop(rank)
