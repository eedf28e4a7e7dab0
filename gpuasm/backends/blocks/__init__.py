"""The backend for a graph that no one engine holds at once: its rows lie in blocks, with one process or many.

A block is an ordinary level whose other rows are empty, so the engines' own kernels run on it. Arrays by node are
whole everywhere. Once a contracted level is small enough, it is handed to this process's engine.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import count, product
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ...objectives.tracing.formula import Formula
from ..arrays import numbers_within, with_nodes
from ..interface import (
    NO_COLUMNS,
    Array,
    Clusters,
    Contraction,
    Engine,
    Findings,
    Level,
    MoveOptions,
    Partition,
    Phase,
    Rows,
    to_host,
)
from .cache import Nodes, Rounding, level_of
from .pieces import Block, even_cuts, joined, offsets_of
from .shard import FIRST_LEVEL, Communicator, Shard, united

__all__ = ["Block", "BlockedBackend", "Communicator", "Shard"]

_keys = count(FIRST_LEVEL + 1)


class Spread:
    """Stands in `Level.degrees` for a level that lies in blocks."""

    def __init__(self, key: int, nodes: Nodes) -> None:
        self.key, self.nodes = key, nodes


class SpreadArray:
    """The neighbours or weights of rows that lie in blocks. Indexing fetches just the entries named."""

    def __init__(self, backend: BlockedBackend, key: int, field: str, offsets: np.ndarray, dtype: Any) -> None:
        self.communicator, self.engine, self.key, self.field = backend.communicator, backend.engine, key, field
        self.offsets, self.dtype = offsets, np.dtype(dtype)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def take(self, entries: Array) -> Array:
        entries, values = to_host(entries), np.empty(len(entries), self.dtype)
        nodes = np.searchsorted(self.offsets, entries, side="right") - 1
        for found in self.communicator.each(Shard.look_up, self.key, self.field, nodes, entries - self.offsets[nodes]):
            for places, some in found:
                values[places] = some
        return self.engine.asarray(values)

    __getitem__ = take

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        raise MemoryError(f"this needs all {len(self):,} entries of a graph in one place, but they lie in row blocks")


class BlockedBackend:
    """Implements `Backend` over all the shards. `engine` takes over from a level of `whole_entries` or fewer."""

    def __init__(self, engine: Engine, communicator: Communicator, whole_entries: int, weight_type: Any) -> None:
        self.engine, self.communicator, self.whole_entries = engine, communicator, whole_entries
        self.name, self.xp = engine.name, engine.xp
        self._spreads: WeakValueDictionary[int, Spread] = WeakValueDictionary()
        degrees: Any = 0
        figures = []
        for own_degrees, *own_figures in communicator.stream(Shard.describe):
            degrees = degrees + own_degrees
            figures.append(own_figures)
        findings, lightest, heaviest, totals = zip(*figures, strict=True)
        self.lightest, self.heaviest, self.weight_sum = min(lightest), max(heaviest), sum(totals)
        self._findings, offsets = Findings.of(sum(findings)), offsets_of(degrees)
        neighbours = SpreadArray(self, FIRST_LEVEL, "neighbours", offsets, np.int32)
        weights = SpreadArray(self, FIRST_LEVEL, "weights", offsets, weight_type)
        self.rows = Rows(engine.asarray(offsets), neighbours, weights)

    def with_threads(self, threads: int | None) -> BlockedBackend:
        backend = copy.copy(self)
        backend.engine = self.engine.with_threads(threads or self.communicator.cores or None)
        backend.communicator = self.communicator.with_threads(threads)
        return backend

    def asarray(self, array: Array) -> Array:
        return self.engine.asarray(array)

    def _send(self, array: Array) -> Array:
        return to_host(array) if self.communicator.size > 1 and array is not None else array

    def _sum(self, arrays: Iterable[Array]) -> Array:
        return reduce(self.xp.add, map(self.asarray, arrays))

    def validate(self, rows: Rows) -> Findings:
        return self._findings if rows is self.rows else self.engine.validate(rows)

    def first_level(self, rows: Rows, unit: float, dtype: Any, uniform: bool, signed: bool = False) -> Level:
        if rows is not self.rows:
            return self.engine.first_level(rows, unit, dtype, uniform, signed)
        rounding = Rounding(unit, dtype, uniform, signed)
        volumes, loops = self._sum(self.communicator.stream(Shard.weigh, rounding))
        sums = volumes, loops, self.xp.ones_like(loops)
        return self._keep_level(FIRST_LEVEL, rows.neighbours.offsets, sums, rounding)

    def _keep_level(
        self, key: int, offsets: np.ndarray, sums: tuple[Array, Array, Array], rounding: Rounding | None
    ) -> Level:
        nodes, placed = Nodes(*sums, self.asarray(np.diff(offsets) > 0)), self.asarray(offsets)
        self.communicator.each(Shard.keep_level, key, Nodes(*map(self._send, nodes)), rounding)
        spread = self._spreads[key] = Spread(key, nodes)
        neighbours = SpreadArray(self, key, "neighbours", offsets, np.int32)
        weights: Array = SpreadArray(self, key, "rounded", offsets, nodes.volumes.dtype)
        if rounding and rounding.uniform:
            weights = self.xp.empty(0, nodes.volumes.dtype)
        arrays = (placed[:-1], placed[1:], neighbours, weights, nodes.volumes, nodes.loops, nodes.sizes)
        return Level(*arrays, len(offsets) - 1, len(neighbours), spread, signed=bool(rounding and rounding.signed))

    def _local(self, level: Level) -> Level:
        """What this process's engine can see of a level: all of it, or its nodes without their rows."""
        if not _is_spread(level):
            return level
        return level_of(self.engine, None, level.degrees.nodes)._replace(**_revised(level))

    def singletons(self, level: Level, formula: Formula) -> Partition:
        return self.engine.singletons(self._local(level), formula)

    def totals(self, level: Level, labels: Array, within: bool, size: bool) -> Array:
        totals = self.engine.totals(self._local(level), labels, within, size)
        if within and _is_spread(level):
            totals[:, 1] += self._sum(self.communicator.stream(Shard.within, level.degrees.key, self._send(labels)))
        return totals

    def column_sums(self, columns: Array, labels: Array, count: int) -> Array:
        return self.engine.column_sums(columns, labels, count)

    def _by_row(self, method: str, level: Level, *arguments: Any) -> Array:
        """The outcome of an engine's method that gives a number for each row, and 0 for an empty one."""
        if not _is_spread(level):
            return getattr(self.engine, method)(level, *arguments)
        arguments = tuple(self._send(each) if hasattr(each, "shape") else each for each in arguments)
        return self._sum(self.communicator.stream(Shard.by_row, level.degrees.key, method, arguments))

    def best_neighbours(self, level: Level, centre_volume: float, seed: int) -> Array:
        return self._by_row("best_neighbours", level, centre_volume, seed)

    def find_roots(self, steps: Array) -> Array:
        return self.engine.find_roots(steps)

    def outside_degrees(self, level: Level, labels: Array) -> Array:
        return self._by_row("outside_degrees", level, labels)

    def split(self, level: Level, masks: Sequence[Array]) -> list[Level]:
        if not _is_spread(level):
            return self.engine.split(level, masks)
        numbers, parts = to_host(numbers_within(self.xp, masks)), []
        for nodes in map(self.xp.flatnonzero, masks):
            rounding = self.communicator.each(Shard.choose_rows, level.degrees.key, to_host(nodes), numbers)[0]
            part, offsets = with_nodes(level, level, nodes), offsets_of(to_host((level.ends - level.starts)[nodes]))
            kept = self._keep_level(next(_keys), offsets, (part.volumes, part.loops, part.sizes), rounding)
            parts.append(kept._replace(columns=part.columns))
        return parts

    def move_nodes(self, level: Level, partition: Partition | None, options: MoveOptions) -> Partition:
        if not _is_spread(level):
            return self.engine.move_nodes(level, partition, options)
        partition = partition or self.singletons(level, options.formula)
        options = options._replace(held=self._send(options.held), bounds=self._send(options.bounds))
        schedule, n_active = options.schedule, []
        deltas: Any = ()  # each shard's, from the last step

        def step(phase: Phase, iteration: int, batch: int) -> int:
            nonlocal deltas
            counts, deltas = zip(*self.communicator.each(Shard.move, deltas, phase, iteration, batch), strict=True)
            return sum(counts)

        revised = {name: self._send(array) for name, array in _revised(level).items()}
        start = Partition(*map(self._send, partition))
        self.communicator.each(Shard.begin_moves, level.degrees.key, start, options, revised, set(self._spreads))
        for iteration in range(schedule.iterations):
            n_active.append(step(Phase.SCHEDULE, iteration, 0))
            if n_active[-1] <= (n_active[0] // schedule.patience if schedule.patience and iteration else 0):
                break
            for batch, phase in product(range(schedule.batches), (Phase.PROPOSE, Phase.ADMIT, Phase.APPLY)):
                step(phase, iteration, batch)
        moved: Any = self.communicator.each(Shard.end_moves, deltas)[0]
        partition.labels[...], partition.totals[...] = map(self.asarray, moved)
        return partition

    def contract(self, level: Level, groups: Array, partition: Partition) -> Contraction:
        if not _is_spread(level):
            return self.engine.contract(level, groups, partition)
        spread, dtype = level.degrees, level.volumes.dtype
        coarser = self.engine.contract(self._local(level), groups, partition, spread.nodes.linked)
        degrees, loops = np.zeros(coarser.level.n_nodes, np.int64), coarser.level.loops
        partials = self.communicator.stream(Shard.contract, spread.key, self._send(groups), set(self._spreads))
        for own_degrees, inner in filter(None, partials):
            degrees, loops = degrees + own_degrees, loops + self.asarray(inner)
        cuts = even_cuts(offsets_of(degrees), self.communicator.size)
        offsets = offsets_of(np.concatenate(self.communicator.shuffle(Shard.give_rows, Shard.take_rows, cuts, dtype)))
        sums = coarser.level.volumes, loops, coarser.level.sizes
        if offsets[-1] > self.whole_entries:
            return coarser._replace(level=self._keep_level(next(_keys), offsets, sums, None))
        blocks = [block for blocks in self.communicator.each(Shard.hand_over) for block in blocks]
        return coarser._replace(level=level_of(self.engine, joined(blocks, 0, cuts[-1], dtype), Nodes(*sums, None)))

    def project(self, coarser: Contraction, partition: Partition) -> Partition:
        return self.engine.project(coarser._replace(level=self._local(coarser.level)), partition)

    def components(self, level: Level, labels: Array) -> Array:
        if not _is_spread(level):
            return self.engine.components(level, labels)
        pieces = self.communicator.stream(Shard.components, level.degrees.key, self._send(labels))
        return reduce(partial(united, self.engine), map(self.asarray, pieces))

    def cluster_totals(self, rows: Rows, level: Level, labels: Array) -> Clusters:
        if not _is_spread(level):
            return self.engine.cluster_totals(rows, level, labels)
        local = self._local(level)
        no_rows = Rows(self.xp.zeros_like(rows.offsets), local.neighbours, self.xp.empty(0, rows.weights.dtype))
        numbered, _, _, sizes = self.engine.cluster_totals(no_rows, local, labels)
        shares = self.communicator.stream(Shard.cluster_totals, self._send(labels))
        within, volumes = sum(shares, np.zeros((2, len(sizes))))
        return Clusters(numbered, within, volumes, to_host(sizes))


def _revised(level: Level) -> dict[str, Array]:
    """Its arrays by node that are not the ones that the shards keep."""
    kept = level.degrees.nodes
    originals = {"volumes": kept.volumes, "sizes": kept.sizes, "columns": NO_COLUMNS}
    return {name: getattr(level, name) for name, original in originals.items() if getattr(level, name) is not original}


def _is_spread(level: Level) -> bool:
    return isinstance(level.degrees, Spread)
