"""Gives the ids in a table's parts the positions that one machine would give them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..inputs.checks import check_node_count
from ..inputs.ids import as_ids, from_numpy, is_text, to_numpy
from ..inputs.names import number_names
from ..inputs.sorting import TABLE_SLOTS_PER_ID, number_ids, run_heads
from ..inputs.tables import as_weights, from_columns
from .tables import BATCH_ROWS, Assignment

HEAD_ROWS = 1000  # from which one machine judges whether both columns spell their ids alike
TEXT = pa.large_string()


class Batch(NamedTuple):
    """Consecutive rows, with ids that are integers or text."""

    first_row: int
    sources: Any
    targets: Any
    weights: Any


def batches(assignments: Sequence[Assignment]) -> Iterator[Batch]:
    for part, _, first_row in assignments:
        for sources, targets, *weights in part.batches():

            def locate(at: int, first_row: int = first_row) -> str:
                return f"row {first_row + at}"

            if len(sources):
                ends = as_ids(sources, "source", locate), as_ids(targets, "target", locate)
                yield Batch(first_row, *ends, as_weights(weights[0]) if weights else None)
            first_row += len(sources)


class Ids:
    """The distinct ids seen so far, by type, and the first rows of the table."""

    def __init__(self) -> None:
        self.pools: dict[Any, list[Any]] = {}
        self.head: list[Batch] = []

    def see(self, batch: Batch) -> None:
        if batch.first_row < HEAD_ROWS:
            ends = (pa.concat_arrays([ids[: HEAD_ROWS - batch.first_row].cast(TEXT)]) for ids in batch[1:3])
            self.head.append(Batch(batch.first_row, next(ends), next(ends), None))
        for ids in (batch.sources, batch.targets):
            self._add(ids.cast(TEXT if is_text(ids) else pa.uint64() if ids.type == pa.uint64() else pa.int64()))

    def _add(self, ids: Any) -> None:
        pool = self.pools.setdefault(ids.type, [])
        pool.append(ids)
        if sum(map(len, pool[1:])) > max(2 * len(pool[0]), BATCH_ROWS):  # so that merging takes linear time in all
            pool[:] = [_distinct(pool)]

    def compacted(self) -> Ids:
        self.pools = {kind: [_distinct(pool)] for kind, pool in self.pools.items()}
        return self

    def united(self, other: Ids) -> Ids:
        self.head += other.head
        for pool in other.pools.values():
            for ids in pool:
                self._add(ids)
        return self.compacted()

    def nodes(self, threads: int) -> np.ndarray:
        """All the ids, in the order of the graph's rows."""
        distinct = [pool[0] for pool in self.compacted().pools.values()]
        if TEXT in self.pools:
            head = sorted(self.head, key=lambda batch: batch.first_row)
            from_columns(*(pa.chunked_array([batch[end] for batch in head], TEXT) for end in (1, 2)))  # may refuse
            nodes = number_names([ids.cast(TEXT) for ids in distinct], threads)[0]
        elif distinct:
            nodes = number_ids(np, to_numpy(distinct[0]), to_numpy(distinct[-1]))[0]
        else:
            nodes = np.zeros(0, np.int64)
        check_node_count(len(nodes))
        return nodes


def _distinct(pool: list[Any]) -> Any:
    joined = pa.chunked_array(pool)
    if is_text(joined):
        return pc.unique(joined)
    ids = np.sort(to_numpy(joined))  # a hash table of integers is several times as slow, and as large
    return from_numpy(ids[run_heads(np, ids)])


class Edges(NamedTuple):
    """Rows of the table, with positions for their ids."""

    ends: np.ndarray  # int32: a source and a target in each row
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> Edges:
        ends = self.ends.view(np.int64).ravel().take(rows).view(np.int32).reshape(-1, 2)  # twice as fast as by rows
        return Edges(ends, None if self.weights is None else self.weights.take(rows))

    @classmethod
    def joined(cls, pieces: Sequence[Edges]) -> Edges:
        weights = [piece.weights for piece in pieces if piece.weights is not None]
        return cls(np.concatenate([piece.ends for piece in pieces]), np.concatenate(weights) if weights else None)


def numbered(all_batches: Iterable[Batch], nodes: Any) -> Iterator[tuple[int, Edges]]:
    """Each batch's first row and edges. `nodes` holds the sorted ids, in Arrow."""
    table = None
    if not is_text(nodes) and len(nodes):
        ids = to_numpy(nodes)
        if ids[0] >= 0 and ids[-1] < 2 * TABLE_SLOTS_PER_ID * len(ids):
            table = np.full(int(ids[-1]) + 1, -1, np.int32)
            table[ids] = np.arange(len(ids), dtype=np.int32)
    # Arrow hashes all the nodes anew for each search, so it gets about as many ids at a time.
    for group in _groups(all_batches, len(nodes) if table is None else 0):
        columns = pa.chunked_array([ids.cast(nodes.type) for batch in group for ids in batch[1:3]])
        if table is None:
            positions = to_numpy(pc.index_in(columns, value_set=nodes).fill_null(-1))
        else:
            raw = to_numpy(columns)
            positions = table.take(raw) if 0 <= raw.min() <= raw.max() < len(table) else np.array([-1])
        if positions.min() < 0:
            raise ValueError("the table changed while it was being read")
        for batch in group:
            ends, positions = np.split(positions, [2 * len(batch.sources)])
            yield batch.first_row, Edges(np.ascontiguousarray(ends.reshape(2, -1).T), batch.weights)


def _groups(all_batches: Iterable[Batch], least_ids: int) -> Iterator[list[Batch]]:
    group, n_ids = [], 0
    for batch in all_batches:
        group.append(batch)
        n_ids += 2 * len(batch.sources)
        if n_ids >= least_ids:
            yield group
            group, n_ids = [], 0
    if group:
        yield group
