"""Consecutive rows in host memory, and how they are cut and joined."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..interface import Level, to_host


class Block(NamedTuple):
    """The rows from node `first` on. Neighbours are numbered as in the whole graph."""

    first: int
    offsets: np.ndarray  # int64, from 0
    neighbours: np.ndarray  # int32
    weights: np.ndarray  # on the first level the user's floats, of one type in all blocks; then integers

    @property
    def end(self) -> int:
        return self.first + len(self.offsets) - 1

    @property
    def is_uniform(self) -> bool:
        """Whether it stores one weight for all its entries."""
        return self.weights.strides == (0,) or len(self.weights) < 2

    @property
    def n_bytes(self) -> int:
        return self.offsets.nbytes + self.neighbours.nbytes + self.weights.nbytes * (not self.is_uniform)

    def copy(self) -> Block:
        return Block(self.first, self.offsets.copy(), self.neighbours.copy(), self.weights.copy())

    def compacted(self) -> Block:
        """A copy for the first level, which stores equal weights once."""
        return Block(self.first, self.offsets.copy(), self.neighbours.copy(), _stored_once(self.weights.copy()))

    def narrowed(self) -> Block:
        """With its integer weights in the fewest bytes, for rows that only wait or travel."""
        lowest = min(-int(self.weights.max(initial=0)) - 1, int(self.weights.min(initial=0)))
        return self._replace(weights=self.weights.astype(np.min_scalar_type(lowest)))

    def between(self, first: int, end: int) -> Block:
        """A view of its rows within that range of nodes."""
        first, end = (min(max(node, self.first), self.end) for node in (first, end))
        offsets = self.offsets[first - self.first : end - self.first + 1]
        entries = slice(offsets[0], offsets[-1])
        return Block(first, offsets - offsets[0], self.neighbours[entries], self.weights[entries])

    def cut(self, most_entries: int) -> list[Block]:
        return [self.between(self.first + a, self.first + b) for a, b in ranges_of(self.offsets, most_entries)]


def offsets_of(degrees: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(degrees) + 1, np.int64)
    np.cumsum(degrees, out=offsets[1:])
    return offsets


def even_cuts(offsets: np.ndarray, n_parts: int) -> list[int]:
    """Where ranges of rows with about as many entries each begin, and where the last ends."""
    inner = np.searchsorted(offsets, [int(offsets[-1]) * part // n_parts for part in range(1, n_parts)])
    return [0, *inner.tolist(), len(offsets) - 1]


def ranges_of(offsets: np.ndarray, most_entries: int) -> list[tuple[int, int]]:
    """Ranges that cover the rows. Each has at most so many entries, apart from its last row."""
    cuts = even_cuts(offsets, -(-int(offsets[-1]) // most_entries))
    return [(first, end) for first, end in pairwise(cuts) if end > first]


def degrees_of(blocks: Sequence[Block], first: int, end: int) -> np.ndarray:
    """Added up over blocks that lie within that range of nodes."""
    degrees = np.zeros(end - first, np.int64)
    for block in blocks:
        if len(block.neighbours):
            degrees[block.first - first : block.end - first] += np.diff(block.offsets)
    return degrees


def _copy_rows(source: Block, starts: np.ndarray, target: Block, places: np.ndarray, lengths: np.ndarray) -> None:
    from ..cpu.copying import copy_rows  # Numba, which a graph that fits its GPU never needs

    copy_rows(source.neighbours, starts, target.neighbours, places, lengths)
    if len(target.weights):
        copy_rows(np.ascontiguousarray(source.weights, target.weights.dtype), starts, target.weights, places, lengths)


def _gathered(source: Block, starts: np.ndarray, lengths: np.ndarray, weighted: bool = True) -> Block:
    """The rows that begin at `starts`, one after another."""
    offsets = offsets_of(lengths)
    weights = np.empty(offsets[-1] * weighted, source.weights.dtype)
    out = Block(source.first, offsets, np.empty(offsets[-1], np.int32), weights)
    _copy_rows(source, starts, out, offsets[:-1], lengths)
    return out


def chosen(block: Block, nodes: np.ndarray, weighted: bool) -> Block:
    """The rows of these nodes, one after another."""
    starts = block.offsets[nodes - block.first]
    return _gathered(block, starts, block.offsets[nodes - block.first + 1] - starts, weighted)


def packed(level: Level, first: int, end: int) -> Block:
    """A range of a contracted level's rows, which are all that it has."""
    starts, lengths = to_host(level.starts[first:end]), to_host(level.ends[first:end] - level.starts[first:end])
    block = Block(first, offsets_of(lengths), to_host(level.neighbours), to_host(level.weights))
    is_packed = len(block.neighbours) == block.offsets[-1] and np.array_equal(starts, block.offsets[:-1])
    return block if is_packed else _gathered(block, starts, lengths)


def merged(blocks: list[Block], most_entries: int, weight_type: Any) -> list[Block]:
    """Consecutive blocks of the first level as fewer, larger ones. It empties the list, to free each in turn."""
    larger = []
    while blocks:
        count = max(1, int((np.cumsum([len(block.neighbours) for block in blocks]) <= most_entries).sum()))
        group, blocks[:count] = blocks[:count], []
        block = joined(group, group[0].first, group[-1].end, weight_type)
        larger.append(block._replace(weights=_stored_once(block.weights)))
    return larger


def weight_type_of(blocks: Sequence[Block]) -> np.dtype:
    """The type that holds the weights of all these blocks of the first level."""
    return np.result_type(np.float32, *{block.weights.dtype for block in blocks})


def _stored_once(weights: np.ndarray) -> np.ndarray:
    """Equal weights need no array."""
    if len(weights) == 0 or weights.min() < weights.max():
        return weights
    return np.broadcast_to(weights[:1].copy(), len(weights))


def joined(blocks: Sequence[Block], first: int, end: int, dtype: np.dtype) -> Block:
    """One block whose rows hold the entries of all these, which lie within that range of nodes."""
    offsets = offsets_of(degrees_of(blocks, first, end))
    out = Block(first, offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], dtype))
    cursors = offsets[:-1].copy()
    for block in blocks:
        if len(block.neighbours):
            places, lengths = cursors[block.first - first : block.end - first], np.diff(block.offsets)
            _copy_rows(block, block.offsets[:-1], out, places, lengths)
            places += lengths
    return out
