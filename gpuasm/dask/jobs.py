"""A call of the library on a worker, with a copy of the whole graph or as the driver of the blocks."""

import pickle
from operator import attrgetter

from ..backends import Rows
from ..backends.blocks.pieces import joined, weight_type_of
from ..graph import Graph
from ..graph.kinds import Kind
from ..graph.storage import as_source, store
from .communicator import end_sessions
from .messages import dumps
from .worker import WorkerState


def run(state: WorkerState, jobs: bytes, on_whole: bool, backend: str, threads: int | None) -> bytes:
    with state.one_job:
        state.check_wanted()
        graph = state.whole if on_whole else state.in_blocks
        try:
            return dumps(graph.run(pickle.loads(jobs), backend, threads, state.report))
        finally:
            end_sessions(state)


def keep_whole(state: WorkerState, rows: Rows | None, n_nodes: int, backend: str, kind: Kind) -> str:
    """Keep these rows, or else a copy of all the workers' blocks. Returns the name of the backend that got them."""
    if rows is None:
        blocks = [block for blocks in state.ask_all(attrgetter("blocks"), at_once=True) for block in blocks]
        rows = Rows(*joined(blocks, 0, n_nodes, weight_type_of(blocks))[1:])
        del blocks
    state.whole = Graph.of(store(as_source(rows), backend, kind=kind))
    return state.whole.backend.name
