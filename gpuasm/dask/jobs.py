"""A call of the library on a worker, with a copy of the whole graph or as the driver of the blocks."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backends.blocks import Block
from ..backends.blocks.pieces import degrees_of, offsets_of
from ..graph import Graph
from ..graph.storage import Job
from ..inputs.forms import Compressed
from .crew import end_searches
from .desk import GLANCE_SECONDS, Desk


def run(desk: Desk, job: Job, on_whole: bool, backend: str, threads: int | None) -> Any:
    while not desk.one_job.acquire(timeout=GLANCE_SECONDS):
        desk.check_wanted()
    try:
        graph = desk.whole if on_whole else desk.in_blocks
        assert graph is not None
        # A communicator knows each worker's share of the cores.
        return graph.run([job], backend, threads or (desk.me.cores if on_whole else None), desk.report)[0]
    finally:
        if not on_whole:
            end_searches(desk)
        desk.one_job.release()


def keep_whole(desk: Desk, source: Compressed, backend: str) -> None:
    desk.whole = Graph(source, backend)


def gather_whole(desk: Desk, n_nodes: int, backend: str) -> None:
    """Copy the graph from the blocks of all the workers."""
    blocks = [block for blocks in desk.ask_all(_own_blocks) for block in blocks]
    neighbours = np.concatenate([np.empty(0, np.int32), *(block.neighbours for block in blocks)])
    weights = np.concatenate([np.empty(0, np.float32), *(block.weights for block in blocks)])
    offsets = offsets_of(degrees_of(blocks, 0, n_nodes))
    del blocks
    keep_whole(desk, Compressed(offsets=offsets, neighbours=neighbours, weights=weights, n_nodes=n_nodes), backend)


def _own_blocks(desk: Desk) -> list[Block]:
    return desk.blocks
