"""The driver's steps from a table, or from rows that a client has sent, to a graph in blocks."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import backends
from ..backends import to_host
from ..backends.blocks import Block, Shard
from ..backends.blocks.pieces import even_cuts, merged, offsets_of, ranges_of
from ..graph import Graph
from ..graph.storage import Blocked, Stored
from ..inputs import diagonal
from ..inputs.forms import Entries, Meaning, plural
from ..inputs.ids import from_numpy
from ..inputs.placing import place
from . import budget, loading
from .budget import Settings, Share
from .crew import DaskCommunicator, DriverBackend
from .desk import Desk
from .loading import Census, Span
from .numbering import Edges, Ids
from .tables import Assignment


class Summary(NamedTuple):
    """All that the client learns of a graph, but for its ids."""

    n_nodes: int
    n_edges: int
    n_entries: int
    unit: float
    volume: float
    checksum: int  # of the nodes' volumes
    notes: tuple[str, ...]
    backend: str


def build(
    desk: Desk,
    assignments: Sequence[Assignment],
    rule: str | None,
    loops: bool | None,
    if_shared: ValueError | None,
    notes: tuple[str, ...],
    settings: Settings,
) -> tuple[Summary, np.ndarray]:
    """The graph of a table, and its ids."""
    desk.ask([(loading.assign, [each for each in assignments if each.rank == rank]) for rank in range(len(desk.peers))])
    nodes = reduce(Ids.united, desk.stream(loading.find_ids)).nodes(desk.me.cores)
    n_nodes = len(nodes)
    for peer in desk.peers:
        budget.check_fits(peer, len(desk.peers), n_nodes, 0)
    census = reduce(Census.united, desk.stream(loading.number_edges, from_numpy(nodes), if_shared is not None))
    if if_shared is not None and census.sides.all(1).any():
        raise if_shared
    _check_weights(census, nodes)
    n_rows, n_zeros = int(census.degrees.sum()) // 2, census.n_zeros
    notes += (f"left out {plural(n_zeros, 'zero weight')}",) * bool(n_zeros)
    keep_loops = not census.tally.is_similarity(int(np.count_nonzero(census.degrees))) if loops is None else loops
    if not keep_loops:
        n_rows, notes = n_rows - census.tally.loops, notes + diagonal.note(census.tally.loops, loops)
    desk.ask_all(loading.deal_edges, _spans(desk, offsets_of(census.degrees), settings), keep_loops)
    del census

    verdicts = desk.ask_all(loading.build_blocks, n_nodes, rule)
    mutual, n_arcs = all(verdict.mutual for verdict in verdicts), sum(verdict.n_arcs for verdict in verdicts)
    if not mutual:
        verdicts = desk.ask_all(loading.add_up_directions, n_nodes)
    weight_type = np.float32 if all(verdict.narrow for verdict in verdicts) else np.float64
    desk.ask_all(loading.finish, weight_type)

    summary = assemble(desk, n_nodes, weight_type, settings)
    return summary._replace(notes=notes + _notes(summary, n_rows, rule, mutual, n_arcs)), nodes


def _check_weights(census: Census, nodes: np.ndarray) -> None:
    """The gate finds the same fault among the suspects as it would in the whole table."""
    if census.suspects:
        ends, weights = Edges.joined([edges for _, edges in sorted(census.suspects, key=lambda suspect: suspect[0])])
        named, ends = np.unique(ends, return_inverse=True)
        few: dict[str, Any] = {"n_nodes": len(named), "nodes": nodes[named], "meaning": Meaning.EDGES}
        sources, targets = ends.reshape(-1, 2).T
        place(backends.select("cpu", 0), Entries(sources=sources, targets=targets, weights=weights, **few), None)


def _spans(desk: Desk, offsets: np.ndarray, settings: Settings) -> list[Span]:
    """Blocks that cover all the nodes, with about as many entries on each worker."""
    spans = []
    for rank, (first, end) in enumerate(pairwise(even_cuts(offsets, len(desk.peers)))):
        size = budget.built_entries(desk.peers[rank], settings, len(offsets) - 1)
        ranges = ranges_of(offsets[first : end + 1] - offsets[first], size)
        spans += [Span(first + start, first + stop, rank) for start, stop in ranges]
    return spans


def _notes(graph: Summary, n_rows: int, rule: str | None, mutual: bool, n_arcs: int) -> tuple[str, ...]:
    """What `symmetric_pairs` would say of the whole table."""
    n_loops, notes = graph.n_entries - 2 * graph.n_edges, []
    n_kept = graph.n_edges + n_loops
    if rule is not None and n_rows:
        notes, n_kept = [f"took the {rule} of each pair's two directions"], n_arcs
    elif mutual and graph.n_edges:
        notes, n_kept = ["every edge is listed in both directions: counted each once"], graph.n_entries
    elif graph.n_edges:
        notes = ["dropped direction"]
    notes += [f"added up {plural(n_rows - n_kept, 'repeated edge')}"] * (n_rows > n_kept)
    return (*notes, *[f"counted {plural(n_loops, 'loop')} at both ends"] * bool(n_loops))


def keep_block(desk: Desk, block: Block, n_nodes: int) -> None:
    """Rows from the client, which sends each worker's in their order."""
    desk.blocks = [*(other for other in desk.blocks if other.first != block.first), block.compacted()]
    budget.check_fits(desk.me, len(desk.peers), n_nodes, sum(block.n_bytes for block in desk.blocks))


def assemble(desk: Desk, n_nodes: int, weight_type: Any, settings: Settings) -> Summary:
    """Make one graph of the blocks that the desks hold."""
    whole_entries = desk.ask_all(_open_shard, n_nodes, settings)[desk.rank]
    assert desk.shard is not None
    blocks = DriverBackend(desk.shard.engine, DaskCommunicator(desk), whole_entries, weight_type)
    graph = desk.in_blocks = Graph.of(Stored(storage := Blocked(blocks)))
    level, unit, total = storage.encoded[:3]
    checksum = zlib.crc32(np.ascontiguousarray(to_host(level.volumes)).data)
    return Summary(n_nodes, graph.n_edges, level.n_entries, unit, total, checksum, (), blocks.name)


def _open_shard(desk: Desk, n_nodes: int, settings: Settings) -> int:
    blocks = desk.blocks
    n_entries, n_bytes = sum(len(block.neighbours) for block in blocks), sum(block.n_bytes for block in blocks)
    share = Share(n_entries, n_bytes, not all(block.is_uniform for block in blocks))
    engine, block_entries, resident, whole_entries = budget.plan(desk.me, settings, n_nodes, share)
    engine = engine.with_threads(desk.me.cores)
    desk.blocks = merged(blocks, block_entries)  # each costs some work for every node, in every step
    desk.shard, desk.searches = (
        Shard(engine, desk.blocks, n_nodes, block_entries, resident, desk.rank, len(desk.peers)),
        {},
    )
    return whole_entries
