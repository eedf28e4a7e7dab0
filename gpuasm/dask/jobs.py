"""A call of the library on a worker, with a copy of the whole graph or as the driver of the blocks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..backends.blocks import Block
from ..backends.blocks.pieces import degrees_of, offsets_of
from ..graph import Graph
from ..inputs.forms import Compressed
from ..objectives import Objective
from .crew import end_searches
from .desk import GLANCE_SECONDS, Desk
from .letters import Letter


class Job(NamedTuple):
    """`function(*arguments, **options)`, in which the client's graph stands for the worker's, and back."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def shared(self, graph: Graph) -> list[Any]:
        """What need not travel back. A custom objective would return as another function."""
        given = (getattr(each, "objective", each) for each in (*self.arguments, *self.options.values()))
        return [graph, graph.nodes, *(each for each in given if isinstance(each, Objective))]


def run(desk: Desk, letter: Letter, on_whole: bool) -> Letter:
    while not desk.one_job.acquire(timeout=GLANCE_SECONDS):
        desk.check_wanted()
    try:
        graph = desk.whole if on_whole else desk.in_blocks
        assert graph is not None
        job = letter.read([graph, graph.nodes])
        options = dict(job.options)
        if "progress" in options:
            options["progress"] = desk.report
        if on_whole and "threads" in options:  # a crew knows each worker's share
            options["threads"] = options["threads"] or desk.me.cores
        return Letter.of(job.function(*job.arguments, **options), job.shared(graph))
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
