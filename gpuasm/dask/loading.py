"""One worker's steps from the parts of a table to its row blocks. In between, the edges wait on its disk."""

from __future__ import annotations

import os
import pickle
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .. import backends
from ..backends.blocks import Block
from ..inputs.checks import MIN_WEIGHT
from ..inputs.diagonal import Tally, tally
from ..inputs.forms import Entries, Meaning
from ..inputs.placing import place
from . import budget
from .desk import Desk
from .numbering import Edges, Ids, batches, numbered
from .tables import Assignment


class Span(NamedTuple):
    """The nodes of one block, and the worker that gets it."""

    first: int
    end: int
    rank: int


class Census(NamedTuple):
    """What the workers count in their rows."""

    degrees: np.ndarray  # with repeats
    n_zeros: int
    suspects: list[tuple[int, Edges]]  # by row: every edge that an error about the weights could name
    tally: Tally
    sides: np.ndarray  # if asked for: whether each node is some row's source, and some row's target

    def united(self, other: Census) -> Census:
        return Census(
            self.degrees + other.degrees,
            self.n_zeros + other.n_zeros,
            self.suspects + other.suspects,
            self.tally.united(other.tally),
            self.sides | other.sides,
        )


class Verdict(NamedTuple):
    """What a worker's blocks say on the questions that only the whole table decides."""

    mutual: bool  # every edge is listed in both directions, with equal weight
    narrow: bool  # float32 holds every weight
    n_arcs: int  # distinct ordered pairs, counted only under a rule


class Loading:
    """The state between the steps."""

    def __init__(self, desk: Desk, assignments: list[Assignment]) -> None:
        self.assignments, self.folder, self.lock = assignments, Path(desk.folder), threading.Lock()
        self.spans: dict[int, Span] = {}  # its own, by their number among all
        self.blocks: dict[int, Block] = {}
        self.mutual: list[int] = []

    def keep(self, name: int | str, edges: Edges) -> None:
        with self.lock, (self.folder / f"edges-{name}").open("ab") as file:
            pickle.dump(edges, file, protocol=5)

    def kept(self, name: int | str) -> Iterator[Edges]:
        if (path := self.folder / f"edges-{name}").exists():
            with path.open("rb") as file:
                while file.peek(1):
                    yield pickle.load(file)

    def discard(self, pattern: str) -> None:
        for path in self.folder.glob(pattern):
            os.remove(path)


def assign(desk: Desk, assignments: list[Assignment]) -> None:
    desk.loading = Loading(desk, assignments)
    desk.loading.discard("edges-*")


def find_ids(desk: Desk) -> Ids:
    ids = Ids()
    for batch in batches(desk.loading.assignments):
        desk.check_wanted()
        ids.see(batch)
    return ids.compacted()


def number_edges(desk: Desk, nodes: Any, two_sides: bool) -> Census:
    degrees, n_zeros, suspects = np.zeros(len(nodes), np.int64), 0, []
    counts, sides = Tally(), np.zeros((len(nodes) * two_sides, 2), bool)
    for first_row, edges in numbered(batches(desk.loading.assignments), nodes):
        desk.check_wanted()
        if two_sides:
            sides[edges.ends, [0, 1]] = True
        if (weights := edges.weights) is not None:
            faults = ~np.isfinite(weights) | (weights < 0), weights, (weights > 0) & (weights < MIN_WEIGHT)
            rows = {int(fault.argmax()) for fault in faults}
            suspects += [(first_row + row, edges.take(np.array([row]))) for row in rows]
            with np.errstate(over="ignore"):
                narrow = weights.astype(np.float32)
            edges = edges._replace(weights=narrow if (narrow == weights).all() else weights)
            if not (positive := weights > 0).all():
                edges, n_zeros = edges.take(np.flatnonzero(positive)), n_zeros + int((~positive).sum())
        counts = counts.united(tally(np, edges.ends[:, 0] == edges.ends[:, 1], edges.weights))
        np.add.at(degrees, edges.ends.ravel(), 1)
        desk.loading.keep("read", edges)
    desk.loading.discard("tmp*")  # the partitions of a DataFrame
    pa.default_memory_pool().release_unused()
    return Census(degrees, n_zeros, suspects, counts, sides)


def deal_edges(desk: Desk, spans: list[Span], keep_loops: bool) -> None:
    """Send each edge to the blocks of both its ends."""
    desk.loading.spans = {number: span for number, span in enumerate(spans) if span.rank == desk.rank}
    numbers = np.arange(len(spans), dtype=np.min_scalar_type(len(spans)))  # NumPy sorts short integers by counting
    block_of = np.repeat(numbers, [span.end - span.first for span in spans])
    for edges in desk.loading.kept("read"):
        if not keep_loops:
            edges = edges.take(np.flatnonzero(edges.ends[:, 0] != edges.ends[:, 1]))
        blocks = block_of.take(edges.ends)
        crossing = np.flatnonzero(blocks[:, 0] != blocks[:, 1])
        owners = np.concatenate([blocks[:, 0], blocks[:, 1].take(crossing)])
        rows = np.concatenate([np.arange(len(blocks)), crossing]).take(np.argsort(owners, kind="stable"))
        parcels: list[dict[int, Edges]] = [{} for _ in desk.peers]
        for number, some in enumerate(np.split(rows, np.cumsum(np.bincount(owners))[:-1])):
            if len(some):
                parcels[spans[number].rank][number] = edges.take(some)
        desk.ask([(_receive, parcel) for parcel in parcels])
    desk.loading.discard("edges-read")


def _receive(desk: Desk, parcel: dict[int, Edges]) -> None:
    for number, edges in parcel.items():
        desk.loading.keep(number, edges)


def build_blocks(desk: Desk, n_nodes: int, rule: str | None) -> Verdict:
    """Each block as if its edges were the whole table."""
    loading, n_arcs = desk.loading, 0
    for number in loading.spans:
        desk.check_wanted()
        n_arcs += _build(loading, number, n_nodes, rule, may_be_mutual=True)
        budget.check_fits(desk.me, len(desk.peers), n_nodes, sum(block.n_bytes for block in loading.blocks.values()))
    return _verdict(loading, n_arcs)


def add_up_directions(desk: Desk, n_nodes: int) -> Verdict:
    """Build again the blocks that took their edges for mutual, when those of the whole table are not."""
    doubted, desk.loading.mutual = desk.loading.mutual, []
    for number in doubted:
        desk.check_wanted()
        _build(desk.loading, number, n_nodes, None, may_be_mutual=False)
    return _verdict(desk.loading, 0)


def _verdict(loading: Loading, n_arcs: int) -> Verdict:
    narrow = all(block.weights.dtype == np.float32 for block in loading.blocks.values())
    return Verdict(len(loading.mutual) == len(loading.spans), narrow, n_arcs)


def _build(loading: Loading, number: int, n_nodes: int, rule: str | None, may_be_mutual: bool) -> int:
    """Place a block's edges, and one more between two spare nodes. Returns the arcs from its nodes, under a rule.

    The spare edge weighs 1, so a block of tiny weights is not refused when the table has heavier ones. Listed one
    way, it makes the directions add up. Listed both ways, it comes out as 1 only if all the edges are mutual.
    """
    (first, end, _), pieces = loading.spans[number], list(loading.kept(number))
    spare = np.array([[n_nodes, n_nodes + 1], [n_nodes + 1, n_nodes]][: 1 + may_be_mutual], np.int32)
    weighted = bool(pieces) and pieces[0].weights is not None
    ends, weights = Edges.joined([*pieces, Edges(spare, np.ones(len(spare), np.float32) if weighted else None)])
    del pieces
    n_arcs = 0
    if rule is not None:
        arcs = np.sort(ends[(ends[:, 0] >= first) & (ends[:, 0] < end)].view(np.int64).ravel())
        n_arcs = len(arcs) - int(np.count_nonzero(arcs[1:] == arcs[:-1]))
        del arcs
    edges = Entries(sources=ends[:, 0], targets=ends[:, 1], weights=weights, n_nodes=n_nodes + 2, meaning=Meaning.EDGES)
    rows = place(backends.select("cpu", 0), edges, rule).rows
    if may_be_mutual and rule is None and rows.weights[-1] == 1:
        loading.mutual.append(number)
    loading.blocks[number] = Block(0, *rows).between(first, end).compacted()
    return n_arcs


def finish(desk: Desk, weight_type: Any) -> None:
    loading, desk.loading, desk.blocks = desk.loading, None, []
    loading.discard("edges-*")
    for number in sorted(loading.blocks):
        desk.blocks.append(loading.blocks.pop(number).with_weight_type(weight_type))
