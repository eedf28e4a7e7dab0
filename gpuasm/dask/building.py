"""The driver's steps from a table, or from rows that a client has sent, to a graph in blocks."""

import zlib
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, chain, pairwise
from operator import add
from typing import Any

import numpy as np

from ..backends import to_host
from ..backends.blocks import BlockedBackend, Shard
from ..backends.blocks.pieces import even_cuts, merged, offsets_of, ranges_of, weight_type_of
from ..graph import Graph
from ..graph.kinds import PLAIN, Kind
from ..graph.storage import Blocked, Stored
from ..inputs import diagonal
from ..inputs.checks import check_heaviest, check_node_count
from ..inputs.columns import Columns
from ..inputs.forms import Decisions
from ..inputs.ids import from_numpy, is_text, to_numpy
from ..inputs.sorting import number_ids
from ..inputs.symmetry import edge_decisions
from ..inputs.text_ids import number_names
from . import budget
from .budget import Settings
from .communicator import SHARD, ActorCommunicator, Session, end_sessions
from .loading import Loader, RowSums, Span, distinct_ids
from .messages import Message
from .tables import EdgeTable, TablePart, list_row_groups
from .worker import WorkerState

LOADER = "loader"


@dataclass
class Summary:
    """All that the client learns of a table's graph."""

    ids: np.ndarray = field(compare=False)
    notes: tuple[Any, ...]
    n_nodes: int
    n_edges: int
    n_entries: int
    volume: float
    checksum: int  # of the nodes' volumes


def build(
    state: WorkerState, table: EdgeTable, stored: tuple[list[TablePart], Columns] | None, settings: Settings
) -> tuple[Summary, str]:
    """The graph of a Parquet table, or of the partitions that are `stored`, and the name of its backend."""
    parts, chosen = stored or list_row_groups(table, len(state.peers))
    loops, symmetrize = table.reading.loops, table.reading.symmetrize
    loaders = _open_loaders(state, parts, chosen.sources == chosen.targets)
    nodes = _find_nodes(loaders)
    sums = _number_edges(loaders, nodes, chosen.if_shared, loops)
    tally, n_rows = sums.tally.tolist(), int(sums.degrees.sum()) // 2
    decided = Decisions(n_zeros=sum(part.n_rows for part in parts) - n_rows)
    keep_loops = not diagonal.is_similarity(int(np.count_nonzero(sums.degrees)), *tally) if loops is None else loops
    if not keep_loops:
        n_rows -= tally[0]
        decided = decided.with_loops(tally[0], "similarity" if loops is None else "dropped")

    loaders.each(Loader.plan_blocks, _spans(state, offsets_of(sums.degrees), settings), keep_loops)
    del sums
    while any(loaders.shuffle(Loader.deal, Loader.receive)):
        pass
    n_arcs, seem_mutual = zip(*loaders.each(Loader.build, symmetrize, True), strict=True)
    if not (is_mutual := all(seem_mutual)):
        loaders.each(Loader.build, symmetrize, False)
    loaders.each(Loader.discard, "*")
    end_sessions(state)

    backend = assemble(state, len(nodes), settings, PLAIN)
    n_edges, (level, _, volume, *_) = state.in_blocks.n_edges, state.in_blocks.storage.encoded
    n_loops = level.n_entries - 2 * n_edges
    decided = edge_decisions(decided, n_rows, sum(n_arcs), n_edges, n_loops, symmetrize, is_mutual)
    checksum = zlib.crc32(np.ascontiguousarray(to_host(level.volumes)).data)
    notes = (*([] if stored else ["Parquet"]), chosen.note, decided)
    return Summary(nodes, notes, len(nodes), n_edges, level.n_entries, volume, checksum), backend


def _open_loaders(state: WorkerState, parts: list[TablePart], is_joined: bool) -> ActorCommunicator:
    shares: list[list[tuple[int, TablePart]]] = [[] for _ in state.peers]
    for part, end_row in zip(parts, accumulate(part.n_rows for part in parts), strict=True):
        shares[part.rank].append((end_row - part.n_rows, part))
    state.ask({rank: Message(_open_loader, share, is_joined) for rank, share in enumerate(shares)})
    return ActorCommunicator(state, LOADER)


def _open_loader(state: WorkerState, *arguments: Any) -> None:
    Session(state, LOADER, Loader(state, *arguments))


def _find_nodes(loaders: ActorCommunicator) -> np.ndarray:
    """All the ids, in the order of the graph's rows."""
    distinct = distinct_ids(chain.from_iterable(loaders.stream(Loader.find_ids)))
    if any(map(is_text, distinct)):
        nodes = number_names(distinct, loaders.cores)[0]
    else:
        nodes = number_ids(np, to_numpy(distinct[0]), to_numpy(distinct[-1]))[0] if distinct else np.zeros(0, np.int64)
    check_node_count(len(nodes))
    for peer in loaders.state.peers:
        budget.check_fits(peer, loaders.size, len(nodes), 0)
    return nodes


def _number_edges(loaders: ActorCommunicator, nodes: np.ndarray, if_shared: ValueError | None, loops: Any) -> RowSums:
    """Raises what one machine would about the ends and the weights."""
    shares = loaders.stream(Loader.number_edges, from_numpy(nodes), if_shared is not None, loops)
    sums = reduce(lambda one, other: RowSums(*map(add, one, other)), shares)
    if if_shared is not None and sums.sides.all(0).any():
        raise if_shared
    check_heaviest(max(sums.heaviest, default=1))
    return sums


def _spans(state: WorkerState, offsets: np.ndarray, settings: Settings) -> list[Span]:
    """Blocks that cover all the nodes, with about as many entries on each worker."""
    spans = []
    for rank, (first, end) in enumerate(pairwise(even_cuts(offsets, len(state.peers)))):
        size = budget.block_entries(state.peers[rank], settings, len(offsets) - 1, budget.BYTES_PER_BUILT_ENTRY)
        ranges = ranges_of(offsets[first : end + 1] - offsets[first], size)
        spans += [Span(first + start, first + stop, rank) for start, stop in ranges]
    return spans


def assemble(state: WorkerState, n_nodes: int, settings: Settings, kind: Kind) -> str:
    """Make one graph of the blocks that the workers hold, and return the name of its backend."""
    weight_type = np.result_type(*state.ask_all(_weight_type))
    whole_entries = state.ask_all(_open_shard, n_nodes, weight_type, settings)[0]
    engine = state.sessions[SHARD].subject.engine
    blocks = BlockedBackend(engine, ActorCommunicator(state, SHARD), whole_entries, weight_type)
    state.in_blocks = Graph.of(Stored(Blocked(blocks, kind=kind)))
    return blocks.name


def _weight_type(state: WorkerState) -> Any:
    return weight_type_of(state.blocks)


def _open_shard(state: WorkerState, n_nodes: int, weight_type: Any, settings: Settings) -> int:
    engine, size, resident, whole_entries = budget.plan(state.me, settings, n_nodes, budget.Share.of(state.blocks))
    state.blocks = merged(state.blocks, size, weight_type)  # each costs some work for every node, in every step
    engine = engine.with_threads(state.me.cores)
    Session(state, SHARD, Shard(engine, state.blocks, n_nodes, size, resident, state.rank, len(state.peers)))
    return whole_entries
