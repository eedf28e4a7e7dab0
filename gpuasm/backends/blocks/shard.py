"""One process's share of a graph. Each public method is a step that all shards take together."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ..arrays import bare_level
from ..interface import Array, Engine, MoveOptions, Partition, Phase, to_host
from .cache import BlockCache, Nodes, Rounding, level_of, rows_of
from .moving import Delta, Moving
from .pieces import Block, chosen, degrees_of, joined, offsets_of, packed, ranges_of

T = TypeVar("T")

FIRST_LEVEL = 0


class Communicator:
    """The shards, in the order of their nodes: here just one, in this process. Dask's has one on each worker.

    Arguments and results are never changed, so they may be shared.
    """

    size = 1
    cores = 0  # this process's share of its machine, or 0 for all of it

    def __init__(self, shard: Shard) -> None:
        self.shard = shard

    def each(self, step: Callable[..., T], *arguments: Any) -> list[T]:
        """`step(shard, *arguments)` on every shard, exactly once."""
        return [step(self.shard, *arguments)]

    def stream(self, step: Callable[..., T], *arguments: Any) -> Iterator[T]:
        """Like `each`, for arrays by node: they arrive one by one, so that many shards cost the caller no more room."""
        return iter(self.each(step, *arguments))

    def shuffle(self, give: Callable[..., list[Any]], take: Callable[..., T], *arguments: Any) -> list[T]:
        """`give(shard, *arguments)` makes a parcel for each shard. Then `take(shard, parcels, *arguments)`."""
        return self.each(take, give(self.shard, *arguments), *arguments)

    def with_threads(self, threads: int | None) -> Communicator:
        """The communicator for one call."""
        return Communicator(self.shard.with_threads(threads))


@dataclass
class Shard:
    """Shard `rank` of `n_shards`, with consecutive `blocks` of a symmetric matrix whose rows ascend.

    It cuts every level into blocks of about `block_entries`. If `resident`, they all fit the engine's memory at once.
    """

    engine: Engine
    blocks: Sequence[Block]
    n_nodes: int
    block_entries: int
    resident: bool
    rank: int = 0
    n_shards: int = 1

    def __post_init__(self) -> None:
        self.blocks = [part for block in self.blocks for part in block.cut(self.block_entries)]
        self.has_company, self._caches = self.n_shards > 1, dict[int, BlockCache]()
        self._partial_rows: list[Block] = []  # of the level being contracted

    def with_threads(self, threads: int | None) -> Shard:
        """The same blocks, with a state of its own."""
        shard = copy.copy(self)
        shard.engine, shard._caches = self.engine.with_threads(threads), dict(self._caches)
        return shard

    def _send(self, array: Array) -> Array:
        return to_host(array) if self.has_company else array

    def _receive(self, array: Array) -> Array:
        """On the engine, and free to change."""
        if array is None or not self.has_company:
            return array
        return self.engine.xp.array(array)

    def describe(self) -> tuple[np.ndarray, np.ndarray, float, float, float]:
        """The degrees; the findings of validation; and the lightest, heaviest and total weight."""
        findings = self.engine.xp.zeros(5, np.int64)
        lightest, heaviest, total = np.inf, 0.0, 0.0
        for block in self.blocks:
            self.engine.add_findings(rows_of(self.engine, block, self.n_nodes), findings)
            lightest, heaviest = block.weights.min(initial=lightest), block.weights.max(initial=heaviest)
            total += block.weights.sum(dtype=np.float64)
        degrees = degrees_of(self.blocks, 0, self.n_nodes).astype(np.int32)
        return degrees, to_host(findings), float(lightest), float(heaviest), float(total)

    def weigh(self, rounding: Rounding) -> Array:
        """Its nodes' volumes and loops."""
        sums = self.engine.xp.zeros((2, self.n_nodes), rounding.dtype)
        for block in self.blocks:
            level = self.engine.first_level(rows_of(self.engine, block, self.n_nodes, not rounding.uniform), *rounding)
            sums[0] += level.volumes
            sums[1] += level.loops
        return self._send(sums)

    def keep_level(self, key: int, nodes: Nodes, rounding: Rounding | None) -> None:
        """Keep the first level, or the one just contracted."""
        blocks = list(self.blocks) if key == FIRST_LEVEL else self.hand_over()
        self._caches[key] = BlockCache(blocks, Nodes(*map(self._receive, nodes)), rounding, self.resident)

    def _keep_only(self, in_use: Collection[int]) -> None:
        self._caches = {key: cache for key, cache in self._caches.items() if key == FIRST_LEVEL or key in in_use}

    def begin_moves(
        self, key: int, partition: Partition, options: MoveOptions, revised: dict[str, Array], in_use: Collection[int]
    ) -> None:
        self._keep_only(in_use)
        options = options._replace(held=self._receive(options.held), bounds=self._receive(options.bounds))
        partition = Partition(*map(self._receive, partition))
        revised = {name: self.engine.asarray(array) for name, array in revised.items()}
        self._moving = Moving(self.engine, self._caches[key], partition, options, revised, self.has_company)

    def move(self, deltas: Sequence[list[Delta]], phase: Phase, iteration: int, batch: int) -> tuple[int, list[Delta]]:
        """`deltas` holds each shard's changes in the phase before."""
        self._learn(deltas)
        return self._moving.step(phase, iteration, batch)

    def end_moves(self, deltas: Sequence[list[Delta]]) -> Partition | None:
        self._learn(deltas)
        state = self._moving.state
        del self._moving
        return None if self.rank else Partition(self._send(state.labels), self._send(state.totals))

    def _learn(self, deltas: Sequence[list[Delta]]) -> None:
        for rank, changes in enumerate(deltas):
            if rank != self.rank:
                self._moving.learn(changes)

    def contract(self, key: int, groups: Array, in_use: Collection[int]) -> tuple[np.ndarray, Array] | None:
        """Contract each block by itself. Returns the coarse nodes' degrees, which count repeats, and inner weights."""
        self._keep_only(in_use)
        cache, groups, self._partial_rows, loops = self._caches[key], self._receive(groups), [], 0
        cache.put_away()  # the coarse rows need the room
        for level in cache.without_loops(self.engine):
            coarse = self.engine.contract(level, groups, _any_partition(groups, cache.nodes), cache.nodes.linked).level
            self._partial_rows.append(packed(coarse, 0, coarse.n_nodes).narrowed())
            loops, n_coarse = loops + coarse.loops, coarse.n_nodes
            del level, coarse  # before the next block is loaded
            cache.put_away()
        return (degrees_of(self._partial_rows, 0, n_coarse), self._send(loops)) if cache.blocks else None

    def give_rows(self, cuts: list[int], dtype: Any) -> list[list[Block]]:
        blocks = self.hand_over()
        if not self.has_company:
            return [blocks]
        parcels: list[list[Block]] = [[] for _ in cuts[1:]]
        while blocks:  # copies, so that each parcel's memory is free once it has been taken
            block = blocks.pop()
            for parcel, span in zip(parcels, pairwise(cuts), strict=True):
                parcel.append(block.between(*span).copy())
        return parcels

    def take_rows(self, parcels: list[list[Block]], cuts: list[int], dtype: Any) -> np.ndarray:
        """Add up the repeats in this shard's coarse rows, by contracting each node into itself. Returns the degrees."""
        xp, (first, end), n_nodes = self.engine.xp, cuts[self.rank : self.rank + 2], cuts[-1]
        parts, themselves = [block for parcel in parcels for block in parcel], xp.arange(n_nodes, dtype=np.int32)
        zeros = xp.zeros(n_nodes, dtype)
        nodes = Nodes(zeros, zeros, zeros, xp.ones(n_nodes, bool))
        for start, stop in ranges_of(offsets_of(degrees_of(parts, first, end)), self.block_entries):
            span = first + start, first + stop
            level = level_of(self.engine, joined([part.between(*span) for part in parts], *span, dtype), nodes)
            level = self.engine.contract(level, themselves, _any_partition(themselves, nodes), nodes.linked).level
            self._partial_rows.append(packed(level, *span))
        return degrees_of(self._partial_rows, first, end)

    def hand_over(self) -> list[Block]:
        blocks, self._partial_rows = self._partial_rows, []
        return blocks

    def within(self, key: int, labels: Array) -> Array:
        """For each possible label, the weight of its inner edges in these rows."""
        cache, labels = self._caches[key], self._receive(labels)
        within = self.engine.xp.zeros_like(cache.nodes.loops)
        for level in cache.without_loops(self.engine):
            within += self.engine.totals(level, labels, within=True, size=False)[:, 1]
        return self._send(within)

    def by_row(self, key: int, method: str, arguments: tuple[Any, ...]) -> Array:
        cache, call = self._caches[key], getattr(self.engine, method)
        arguments = tuple(self._receive(each) if hasattr(each, "shape") else each for each in arguments)
        outcomes = (call(cache.load(self.engine, index), *arguments) for index in range(len(cache.blocks)))
        return self._send(sum(outcomes, self.engine.xp.zeros(len(cache.nodes.volumes), np.int32)))

    def choose_rows(self, key: int, nodes: np.ndarray, numbers: np.ndarray) -> Rounding | None:
        """Make ready for `keep_level` the rows of these ascending nodes, with their neighbours renumbered."""
        cache, self._partial_rows = self._caches[key], []
        for block in cache.blocks:
            first, end = np.searchsorted(nodes, [block.first, block.end]).tolist()
            if len((rows := chosen(block, nodes[first:end], cache.is_weighted)).neighbours):
                self._partial_rows.append(rows._replace(first=first, neighbours=numbers[rows.neighbours]))
        return cache.rounding

    def components(self, key: int, labels: Array) -> Array:
        labels, pieces = self._receive(labels), self.engine.xp.arange(len(labels), dtype=np.int32)
        for level in self._caches[key].without_loops(self.engine):
            pieces = united(self.engine, pieces, self.engine.components(level, labels, whole=False))
        return self._send(pieces)

    def cluster_totals(self, labels: Array) -> Any:
        """The within weights and the volumes, or 0 if there are no rows."""
        cache, labels, sums = self._caches[FIRST_LEVEL], self._receive(labels), 0
        for index, block in enumerate(self.blocks):
            rows = rows_of(self.engine, block, self.n_nodes)
            level = cache.outline(self.engine, index)._replace(neighbours=rows.neighbours)
            clusters = self.engine.cluster_totals(rows, level, labels)
            sums = sums + np.stack([to_host(clusters.within), to_host(clusters.volumes)])
        return sums

    def look_up(self, key: int, field: str, nodes: np.ndarray, places: np.ndarray) -> list[tuple[Any, Any]]:
        """Of the entries at these places in these nodes' rows: which ones it holds, and their values."""
        cache, found = self._caches[key], []
        for index, block in enumerate(cache.blocks):
            held = np.flatnonzero((nodes >= block.first) & (nodes < block.end))
            entries = block.offsets[nodes[held] - block.first] + places[held]
            if field != "rounded":
                found.append((held, getattr(block, field)[entries]))
            elif len(held):
                found.append((held, to_host(cache.load(self.engine, index).weights[self.engine.asarray(entries)])))
        return found


def _any_partition(groups: Array, nodes: Nodes) -> Partition:
    """For contracting where only the rows matter."""
    return Partition(groups, nodes.volumes.reshape(-1, 1))


def united(engine: Engine, first: Array, second: Array) -> Array:
    """The finest pieces that cut neither of these. All are labelled by their lowest nodes."""
    xp, n_nodes = engine.xp, len(first)
    neighbours = xp.stack([xp.minimum(first, second), xp.maximum(first, second)], axis=1).ravel()
    level = bare_level(engine, xp.arange(0, 2 * n_nodes + 1, 2, dtype=np.int64), neighbours, np.int32)
    return engine.components(level, xp.zeros_like(first), whole=False)
