"""What a search needs of a GPU's memory, and how a graph that does not fit is streamed instead."""

import math
from typing import Any

import numpy as np

from .blocks import Block, BlockedBackend, Communicator, Shard
from .interface import Array, Rows

# At the peak of a search, graph included.
BYTES_PER_ENTRY, BYTES_PER_WEIGHTED_ENTRY, BYTES_PER_NODE = 32, 48, 100
BYTES_PER_STREAMED_NODE = 240  # a block's arrays by node come on top of the search's own
BYTES_PER_COLUMN = 48  # of a node: its own, its cluster's, and the coarser levels'. Up to 45 were measured
LEAST_BLOCK_ENTRIES = 256
SURELY_FREE = 2**27  # asking the driver would take longer than clustering so little


def needed_bytes(n_entries: int, n_nodes: int, weighted: bool = True, n_columns: int = 0) -> int:
    by_entry = BYTES_PER_WEIGHTED_ENTRY if weighted else BYTES_PER_ENTRY
    return by_entry * n_entries + (BYTES_PER_NODE + BYTES_PER_COLUMN * n_columns) * n_nodes


def free_bytes(engine: Any, limit: float | None = None) -> float:
    """Counted no further than `limit`."""
    free, limit = engine.device.free_bytes(), math.inf if limit is None else limit
    return min(free + (engine.device.idle_bytes(limit - free) if free < limit else 0), limit)


def fits(engine: Any, n_entries: int, n_nodes: int, weights: Array, limit: float | None, n_columns: int = 0) -> bool:
    needed = needed_bytes(n_entries, n_nodes, True, n_columns)
    if limit is None and needed < SURELY_FREE:
        return True
    room = free_bytes(engine, min(needed, limit or needed))
    if needed <= room:
        return True
    fits_unweighted = needed_bytes(n_entries, n_nodes, False, n_columns) <= room
    return fits_unweighted and (weights is None or weights.min() == weights.max())


def least_block_entries(n_nodes: int) -> int:
    """With fewer, the work by node in each block would swamp all."""
    return max(LEAST_BLOCK_ENTRIES, n_nodes // 4)


def room_for_blocks(free: float, n_nodes: int, n_columns: int = 0) -> float:
    """The bytes that the arrays by node leave."""
    return free - (BYTES_PER_STREAMED_NODE + BYTES_PER_COLUMN * n_columns) * n_nodes


def streaming(engine: Any, rows: Rows, limit: float | None, n_columns: int = 0) -> BlockedBackend:
    """A backend that takes these rows from the host to the GPU in blocks. Raises MemoryError if no block fits."""
    longest_row, least = int(np.diff(rows.offsets).max(initial=0)), least_block_entries(rows.n_nodes)
    room = room_for_blocks(free_bytes(engine, limit), rows.n_nodes, n_columns)
    block_entries = int(room) // BYTES_PER_WEIGHTED_ENTRY - longest_row
    if block_entries < least:
        raise MemoryError
    block_entries = min(block_entries, max(least, len(rows.neighbours) // 3))  # the estimate may be why we are here
    shard = Shard(engine, [Block(0, *rows)], rows.n_nodes, block_entries, resident=False)
    return BlockedBackend(engine, Communicator(shard), block_entries, rows.weights.dtype)


def out_of_gpu_memory(engine: Any, n_entries: int, n_nodes: int, n_columns: int, limit: Any = None) -> MemoryError:
    """The error for a graph that cannot even be streamed."""
    most = needed_bytes(n_entries, n_nodes, True, n_columns)
    least = BYTES_PER_WEIGHTED_ENTRY * least_block_entries(n_nodes) - room_for_blocks(0, n_nodes, n_columns)
    return MemoryError(
        f"the graph does not fit the GPU: it needs up to {most / 1e9:.3g} GB, "
        f"or at least {least / 1e9:.3g} GB if streamed, and {free_bytes(engine, limit) / 1e9:.3g} GB are free; "
        'use backend="auto" or "cpu"'
    )
