"""One worker's steps from the parts of a table to its row blocks. In between, the edges wait on its disk."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..backends.blocks import Block
from ..inputs import diagonal, to_csr
from ..inputs.checks import weight_range
from ..inputs.forms import Entries
from ..inputs.ids import as_ids, from_numpy, is_text, to_numpy
from ..inputs.sorting import number_ids, run_heads
from ..inputs.symmetry import SortedEntries, mirror
from ..inputs.tables import as_weights, from_columns, split_ends
from ..optional import pa, pc
from . import budget
from .tables import BATCH_ROWS, TablePart
from .worker import WorkerState


class Span(NamedTuple):
    """The nodes of one block, and the worker that gets it."""

    first: int
    end: int
    rank: int


class RowSums(NamedTuple):
    """What a worker counts in its rows. Each field adds up over the workers."""

    degrees: np.ndarray  # with repeats, but without zero weights
    sides: np.ndarray  # if asked for: whether each node is some row's source, and some row's target
    tally: np.ndarray  # a `diagonal.tally`, which starts with the loops
    heaviest: list[float]  # of each batch


class Loader:
    """Each public method is a step. `parts` come with their first rows. If `is_joined`, one column has both ends."""

    def __init__(self, state: WorkerState, parts: list[tuple[int, TablePart]], is_joined: bool) -> None:
        self.state, self.parts, self.is_joined, self.folder = state, parts, is_joined, Path(state.folder)

    def _batches(self, least_rows: int = 1) -> Iterator[list[Any]]:
        """Lists of consecutive pieces. Each has its sources and its targets, as integers or text, and any weights."""

        def locate(at: int) -> str:
            return f"row {first_row + at}"

        batch, n_rows = [], 0
        for first_row, part in self.parts:
            for sources, targets, *weights in (columns for columns in part.read() if len(columns[0])):
                self.state.check_wanted()
                sources, targets = split_ends(sources, locate) if self.is_joined else (sources, targets)
                batch.append((as_ids(sources, "source", locate), as_ids(targets, "target", locate), *weights))
                first_row, n_rows = first_row + len(sources), n_rows + len(sources)
                if n_rows >= least_rows:
                    yield batch
                    batch, n_rows = [], 0
        if batch:
            yield batch

    def _keep(self, name: int | str, edges: Entries) -> None:
        with (self.folder / f"edges-{name}").open("ab") as file:
            pickle.dump(edges, file, protocol=5)

    def _kept(self, name: int | str) -> Iterator[Entries]:
        with (self.folder / f"edges-{name}").open("a+b") as file:  # which need not exist
            file.seek(0)
            while file.peek(1):
                yield pickle.load(file)

    def discard(self, pattern: str) -> None:
        for path in self.folder.glob(pattern):
            path.unlink()

    def find_ids(self) -> list[Any]:
        return distinct_ids(ids for (piece,) in self._batches() for ids in piece[:2])

    def number_edges(self, nodes: Any, two_sides: bool, loops: bool | None) -> RowSums:
        self.n_nodes, sides = len(nodes), np.zeros((2, len(nodes) * two_sides), bool)
        sums = RowSums(np.zeros(len(nodes), np.int64), sides, np.zeros(4, np.int64), [])
        # Each search goes through all the nodes, so it gets about as many ids at a time.
        for edges in (_numbered(batch, nodes) for batch in self._batches(len(nodes) // 2)):
            if two_sides:
                sides[0, edges.sources] = sides[1, edges.targets] = True
            if edges.weights is not None:
                if loops is False:  # they are left out later, and may have any weight
                    edges = replace(edges, weights=np.where(edges.sources == edges.targets, 1, edges.weights))
                sums.heaviest.append(weight_range(np, edges, lambda at: nodes[at].as_py())[1])
                edges = edges.only(edges.weights != 0)
                edges = replace(edges, weights=to_csr.narrowed(edges.weights)[0])
            sums.tally[:] += diagonal.tally(np, edges.sources == edges.targets, edges.weights)
            for ends in (edges.sources, edges.targets):
                np.add.at(sums.degrees, ends, 1)
            self._keep("read", edges)
        self.discard("partition-*")
        pa.default_memory_pool().release_unused()
        return sums

    def plan_blocks(self, spans: list[Span], keep_loops: bool) -> None:
        self.spans, self.keep_loops, self.undealt = spans, keep_loops, self._kept("read")
        self.unsettled = [number for number, span in enumerate(spans) if span.rank == self.state.rank]
        numbers = np.arange(len(spans), dtype=np.min_scalar_type(len(spans)))  # NumPy sorts short integers by counting
        self.block_of = np.repeat(numbers, [span.end - span.first for span in spans])

    def deal(self) -> list[Any]:
        """For each worker, the next batch's edges with an end in its blocks, by block. None once all are dealt."""
        if (edges := next(self.undealt, None)) is None:
            self.discard("edges-read")
            return [None] * len(self.state.peers)
        edges = edges if self.keep_loops else edges.only(edges.sources != edges.targets)
        first, second = self.block_of.take(edges.sources), self.block_of.take(edges.targets)
        crossing = np.flatnonzero(first != second)
        owners = np.concatenate([first, second.take(crossing)])
        rows = np.concatenate([np.arange(len(first)), crossing]).take(np.argsort(owners, kind="stable"))
        parcels: list[dict[int, Entries]] = [{} for _ in self.state.peers]
        for number, some in enumerate(np.split(rows, np.cumsum(np.bincount(owners))[:-1])):
            if len(some):
                parcels[self.spans[number].rank][number] = edges.only(some)
        return parcels

    def receive(self, parcels: list[dict[int, Entries] | None]) -> bool:
        """Whether any worker was still dealing."""
        for parcel in filter(None, parcels):
            for number, edges in parcel.items():
                self._keep(number, edges)
        return any(parcel is not None for parcel in parcels)

    def build(self, rule: str | None, may_be_mutual: bool) -> tuple[int, bool]:
        """Each block as if its edges were the whole table. One whose edges seem mutual may have to be built again.

        Returns the arcs whose lower ends are in the blocks, and whether all of them seem mutual.
        """
        counts = {number: self._build(number, rule, may_be_mutual) for number in self.unsettled}
        self.unsettled = [number for number, (_, is_mutual) in counts.items() if is_mutual]
        return sum(n_arcs for n_arcs, _ in counts.values()), len(self.unsettled) == len(counts)

    def _build(self, number: int, rule: str | None, may_be_mutual: bool) -> tuple[int, bool]:
        self.state.check_wanted()
        (first, end, _), edges = self.spans[number], _joined(list(self._kept(number)), self.n_nodes)
        grouped, n_below = SortedEntries(np, edges), np.count_nonzero(np.minimum(edges.sources, edges.targets) < first)
        n_arcs = int(np.count_nonzero(grouped.arc_heads[n_below:]))
        pairs, is_mutual = grouped.as_edges(rule, may_be_mutual)
        del edges, grouped
        rows = mirror(np, pairs._replace(weights=to_csr.narrowed(pairs.weights)[0]), self.n_nodes)
        keep_block(self.state, Block(0, *rows).between(first, end), self.n_nodes)
        return n_arcs, is_mutual


def distinct_ids(columns: Iterable[Any]) -> list[Any]:
    """The values of many columns, once each. Text, signed and unsigned integers are kept apart."""
    pools = defaultdict[Any, list[Any]](list)
    for ids in columns:
        kind = pa.large_string() if is_text(ids) else pa.uint64() if ids.type == pa.uint64() else pa.int64()
        (pool := pools[kind]).append(ids.cast(kind))
        if sum(map(len, pool[1:])) > max(2 * len(pool[0]), BATCH_ROWS):  # so that merging takes linear time in all
            pool[:] = [_distinct(pool)]
    return list(map(_distinct, pools.values()))


def _distinct(pool: list[Any]) -> Any:
    if is_text(joined := pa.chunked_array(pool)):
        return joined.unique()
    ids = np.sort(to_numpy(joined))  # a hash table of integers is several times as slow, and as large
    return from_numpy(ids[run_heads(np, ids)])


def _numbered(batch: list[Any], nodes: Any) -> Entries:
    sources, targets, *weights = zip(*batch, strict=True)
    ids = pa.chunked_array([ids.cast(nodes.type) for ids in sources + targets])
    if is_text(nodes):
        known, positions = nodes, to_numpy(pc.index_in(ids, value_set=nodes).fill_null(-1))
    else:
        known, _, positions = number_ids(np, to_numpy(nodes), to_numpy(ids))
    if len(known) > len(nodes) or positions.min() < 0:
        raise ValueError("the table changed while it was being read")
    joined = np.concatenate(list(map(as_weights, weights[0]))) if weights else None
    first, second = np.split(positions.astype(np.int32, copy=False), 2)
    return from_columns(first, second, joined, len(nodes))


def _joined(pieces: Sequence[Entries], n_nodes: int) -> Entries:
    no_ends = np.empty(0, np.int32)
    sources = np.concatenate([no_ends, *(piece.sources for piece in pieces)])
    targets = np.concatenate([no_ends, *(piece.targets for piece in pieces)])
    weights = [piece.weights for piece in pieces if piece.weights is not None]
    return from_columns(sources, targets, np.concatenate(weights) if weights else None, n_nodes)


def keep_block(state: WorkerState, block: Block, n_nodes: int) -> None:
    """It replaces any block of the same rows."""
    others = [other for other in state.blocks if other.first != block.first]
    state.blocks = sorted([*others, block.compacted()], key=lambda each: each.first)
    budget.check_fits(state.me, len(state.peers), n_nodes, sum(block.n_bytes for block in state.blocks))
