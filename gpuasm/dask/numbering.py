"""Gives the ids in a table's parts the positions that one machine would give them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..inputs.forms import Entries
from ..inputs.ids import from_numpy, is_text, to_numpy
from ..inputs.sorting import TABLE_SLOTS_PER_ID, run_heads
from ..inputs.tables import from_columns
from .tables import BATCH_ROWS

TEXT = pa.large_string()


class Batch(NamedTuple):
    """Consecutive rows, with ids that are integers or text."""

    first_row: int
    ends: list[Any]  # the sources and the targets
    weights: np.ndarray | None


def distinct_ids(columns: Iterable[Any]) -> list[Any]:
    """The values of many columns, once each. Text, signed and unsigned integers are kept apart."""
    pools = defaultdict[Any, list[Any]](list)
    for ids in columns:
        kind = TEXT if is_text(ids) else pa.uint64() if ids.type == pa.uint64() else pa.int64()
        (pool := pools[kind]).append(ids.cast(kind))
        if sum(map(len, pool[1:])) > max(2 * len(pool[0]), BATCH_ROWS):  # so that merging takes linear time in all
            pool[:] = [_distinct(pool)]
    return list(map(_distinct, pools.values()))


def _distinct(pool: list[Any]) -> Any:
    joined = pa.chunked_array(pool)
    if is_text(joined):
        return pc.unique(joined)
    ids = np.sort(to_numpy(joined))  # a hash table of integers is several times as slow, and as large
    return from_numpy(ids[run_heads(np, ids)])


def numbered(batches: Iterable[Batch], nodes: Any) -> Iterator[tuple[int, Entries]]:
    """Each batch's first row and edges. `nodes` holds the sorted ids, in Arrow."""
    table, ids = None, np.empty(0, int) if is_text(nodes) else to_numpy(nodes)
    if len(ids) and ids[0] >= 0 and ids[-1] < 2 * TABLE_SLOTS_PER_ID * len(ids):
        table = np.full(int(ids[-1]) + 1, -1, np.int32)
        table[ids] = np.arange(len(ids), dtype=np.int32)
    # Arrow hashes all the nodes anew for each search, so it gets about as many ids at a time.
    for group in _groups(batches, len(nodes) if table is None else 0):
        columns = pa.chunked_array([ids.cast(nodes.type) for batch in group for ids in batch.ends])
        if table is None:
            positions = to_numpy(pc.index_in(columns, value_set=nodes).fill_null(-1))
        else:
            raw = to_numpy(columns)
            positions = table.take(raw) if 0 <= raw.min() <= raw.max() < len(table) else np.array([-1])
        if positions.min() < 0:
            raise ValueError("the table changed while it was being read")
        for first_row, ends, weights in group:
            sources, targets, positions = np.split(positions, [len(ends[0]), 2 * len(ends[0])])
            yield first_row, from_columns(sources, targets, weights, len(nodes))


def _groups(batches: Iterable[Batch], least_ids: int) -> Iterator[list[Batch]]:
    group, n_ids = [], 0
    for batch in batches:
        group.append(batch)
        n_ids += 2 * len(batch.ends[0])
        if n_ids >= least_ids:
            yield group
            group, n_ids = [], 0
    if group:
        yield group
