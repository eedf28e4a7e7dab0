"""One level's row blocks in one process, and how the engine gets to see them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import bare_level
from ..interface import Array, Engine, Level, Rows, to_host
from .pieces import Block, chosen


class Nodes(NamedTuple):
    """What every process knows of all the nodes of a level."""

    volumes: Array
    loops: Array
    sizes: Array
    linked: Array  # whether the node has a row anywhere


class Rounding(NamedTuple):
    """The arguments of `first_level`."""

    unit: float
    dtype: Any
    uniform: bool
    signed: bool


def rows_of(engine: Engine, block: Block, n_nodes: int, weighted: bool = True) -> Rows:
    """A block as a matrix of all the nodes, whose other rows are empty."""
    weights = block.weights if weighted else block.weights[:0]
    weights = engine.asarray(weights.copy() if block.is_uniform else weights)  # the kernels read one for each entry
    return Rows(_all_offsets(engine, block, n_nodes), engine.asarray(block.neighbours), weights)


def _all_offsets(engine: Engine, block: Block, n_nodes: int) -> Array:
    offsets = engine.xp.zeros(n_nodes + 1, np.int64)
    offsets[block.first : block.end + 1] = engine.asarray(block.offsets)
    offsets[block.end + 1 :] = len(block.neighbours)
    return offsets


def level_of(engine: Engine, block: Block | None, nodes: Nodes) -> Level:
    """The level with only this block's rows, whose weights are integers, or with none."""
    block = block or Block(0, np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, nodes.volumes.dtype))
    return _as_level(engine, rows_of(engine, block, len(nodes.volumes)), nodes)


def _as_level(engine: Engine, rows: Rows, nodes: Nodes) -> Level:
    level = bare_level(engine, rows.offsets, rows.neighbours, nodes.volumes.dtype)
    return level._replace(weights=rows.weights, volumes=nodes.volumes, loops=nodes.loops, sizes=nodes.sizes)


class BlockCache:
    """If `resident`, a block stays with the engine until it is put away. Otherwise it is copied there for each use."""

    def __init__(self, blocks: list[Block], nodes: Nodes, rounding: Rounding | None, resident: bool) -> None:
        self.blocks, self.nodes, self.rounding, self.resident = blocks, nodes, rounding, resident
        self.is_weighted = not (rounding and rounding.uniform)
        self._kept: dict[int, Level] = {}

    def load(self, engine: Engine, index: int) -> Level:
        if self.resident and (kept := self._kept.get(index)) is not None:
            return kept
        level = self._level(engine, rows_of(engine, self.blocks[index], len(self.nodes.volumes), self.is_weighted))
        emptied = {name: engine.xp.empty(0, getattr(level, name).dtype) for name in Level._fields[:4]}
        self._kept[index] = level if self.resident else level._replace(**emptied)
        return level

    def load_some(self, engine: Engine, index: int, nodes: Array) -> Level:
        """Only the rows of these ascending nodes, for a block that has been loaded before and is not resident."""
        _, offsets, neighbours, weights = chosen(self.blocks[index], to_host(nodes), self.is_weighted)
        lengths = engine.xp.zeros(len(self.nodes.volumes) + 1, np.int64)
        lengths[nodes + 1] = engine.xp.diff(engine.asarray(offsets))
        rows = Rows(lengths.cumsum(), engine.asarray(neighbours), engine.asarray(weights))
        return self._level(engine, rows)._replace(degrees=self.degrees(index))  # which laid out its queue

    def degrees(self, index: int) -> Any:
        return self._kept[index].degrees

    def _level(self, engine: Engine, rows: Rows) -> Level:
        if self.rounding is None:
            return _as_level(engine, rows, self.nodes)
        # Rounding afresh costs less than to copy, or to keep, a second array of weights.
        volumes, loops, sizes, _ = self.nodes
        return engine.first_level(rows, *self.rounding)._replace(volumes=volumes, loops=loops, sizes=sizes)

    def put_away(self) -> None:
        """Free the engine's copies. Loading once more costs little beside the many steps of moving nodes."""
        if self.resident:
            self._kept = {}

    def outline(self, engine: Engine, index: int) -> Level:
        """A block's level for a kernel that reads none of its entries."""
        if self.resident or index not in self._kept:
            return self.load(engine, index)
        offsets = _all_offsets(engine, self.blocks[index], len(self.nodes.volumes))
        return self._kept[index]._replace(starts=offsets[:-1], ends=offsets[1:])

    def without_loops(self, engine: Engine) -> Iterator[Level]:
        """Each block in turn, for sums over all of them that must count a node's loop only once."""
        no_loops = engine.xp.zeros_like(self.nodes.loops)
        for index in range(len(self.blocks)):
            yield self.load(engine, index)._replace(loops=no_loops)
