"""Moves the nodes of one process's blocks, phase by phase, and keeps its copy of the state like everyone else's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..interface import Array, Engine, Level, MoveOptions, MoveState, Partition, Phase, to_host
from .cache import BlockCache

NONE = -1


class Delta(NamedTuple):
    """Amounts to add to one array of the state. Integer sums come out the same in any order."""

    field: str
    places: np.ndarray
    amounts: np.ndarray


@dataclass
class Moving:
    """With `company`, other processes hold the other blocks. `revised` replaces some of each level's arrays."""

    engine: Engine
    cache: BlockCache
    partition: Partition
    options: MoveOptions
    revised: dict[str, Array]
    company: bool

    def __post_init__(self) -> None:
        engine, cache, partition, options = self.engine, self.cache, self.partition, self.options
        xp, (n_nodes, n_totals), dtype = engine.xp, partition.totals.shape, partition.totals.dtype
        targets, sources = (xp.full(n_nodes, NONE, np.int32) for _ in range(2))
        inflow = xp.zeros((2 * n_nodes, n_totals), dtype)
        self.state = MoveState(xp.zeros(n_nodes, dtype), targets, sources, inflow, *partition)
        indices = range(len(cache.blocks))
        self.scratches = [engine.move_scratch(cache.outline(engine, index), options) for index in indices]
        self._spare: dict[str, Array] = {}
        self.own = slice(cache.blocks[0].first, cache.blocks[-1].end) if cache.blocks else slice(0, 0)

    def step(self, phase: Phase, iteration: int, batch: int) -> tuple[int, list[Delta]]:
        """How many nodes were scheduled, and what the others must learn."""
        engine, state, options = self.engine, self.state, self.options
        wakes = options.schedule.wakes(iteration) and options.bounds is None
        counts_within = options.formula.program.tracks_within and options.bounds is None
        reads_entries, shared = {
            Phase.SCHEDULE: (False, []),
            Phase.PROPOSE: (True, ["inflow"] + ["targets"] * (options.schedule.crowded or options.bounds is not None)),
            Phase.ADMIT: (options.schedule.crowded, ["labels", "totals"] + ["sources"] * counts_within),
            Phase.APPLY: (wakes or counts_within, ["totals"] + ["slack"] * wakes),
        }[phase]
        if self.company and "slack" in shared:
            # Only a node's owner knows its slack. The rest count down from so far up that it never seems active.
            state.slack[: self.own.start] = state.slack[self.own.stop :] = np.iinfo(state.slack.dtype).max
        before = {field: self._snapshot(field) for field in shared if self.company}

        n_scheduled = 0
        for index, scratch in enumerate(self.scratches):
            level = self._load(index, iteration, batch) if reads_entries else self.cache.outline(engine, index)
            level = level._replace(**self.revised)
            n_scheduled += engine.move_step(level, state, scratch, phase, iteration, batch)
            del level  # before the next is loaded

        if "slack" in before:
            before["slack"][self.own] = state.slack[self.own]
        changes = [self._change(field, old) for field, old in before.items()]
        if phase is Phase.APPLY:
            self._flat("inflow").fill(0)
            state.targets.fill(NONE)
        return n_scheduled, changes

    def _load(self, index: int, iteration: int, batch: int) -> Level:
        """A streamed block brings only the rows that this batch reads."""
        engine, cache, scratch = self.engine, self.cache, self.scratches[index]
        nodes = None if cache.resident else engine.scheduled(cache.degrees(index), scratch, iteration, batch)
        return cache.load(engine, index) if nodes is None else cache.load_some(engine, index, nodes)

    def learn(self, changes: list[Delta]) -> None:
        for field, places, amounts in changes:
            self._flat(field)[self.engine.asarray(places)] += self.engine.asarray(amounts)

    def _flat(self, field: str) -> Array:
        return getattr(self.state, field)[: len(self.state.labels)].reshape(-1)

    def _snapshot(self, field: str) -> Array:
        """In the same memory each time: Dask's workers return large arrays to the system, so fresh ones are slow."""
        if field not in self._spare:
            self._spare[field] = self.engine.xp.empty_like(self._flat(field))
        self._spare[field][...] = self._flat(field)
        return self._spare[field]

    def _change(self, field: str, old: Array) -> Delta:
        new = self._flat(field)
        places = self.engine.xp.flatnonzero(new != old)
        narrow = places.astype(np.min_scalar_type(len(new)))
        amounts = to_host(new[places] - old[places])
        largest = max(-int(amounts.min(initial=0)), int(amounts.max(initial=0)))
        fewest_bytes = np.min_scalar_type(-min(largest + 1, 2**63))
        return Delta(field, to_host(narrow), amounts.astype(fewest_bytes))
