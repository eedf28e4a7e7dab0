"""Runs one kernel on several threads, phase by phase, without returning to Python in between.

Threads draw tickets for chunks of work, and a phase ends when its chunks are done, not when every thread has
arrived. So a thread that starts late, or never, holds nobody up, and callers can share one pool. In return,
a kernel's control flow may depend only on values that no later phase changes.
"""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import numpy as np
from numba import types

from .intrinsics import atomic_add, atomic_load
from .jit import compile_for, compiled, helper, routine

# Positions on the board, a cache line or two apart. Each thread's own three follow the shared ones.
LINE = 16
TICKETS, DONE, STOPPED, SHARED = 0, LINE, LINE + 1, 2 * LINE
TICKET, PHASE_START, HAS_TICKET = 0, 1, 2

SPINS_BEFORE_YIELD = 2000
WORK_PER_THREAD = 30_000  # with less, waking a thread costs more than it saves
UNINTERRUPTED_WORK = 2_000_000  # with more, the caller stays in Python to hear Ctrl-C

_yield_processor = types.ExternalFunction("SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32())


@routine
def phase(team: Any, n_chunks: int) -> Iterator[int]:
    """`for chunk in phase(team, n)` shares n chunks among the team, and ends when all of them are done."""
    board, rank = team
    own = SHARED + rank * LINE
    if not board[own + HAS_TICKET]:  # later it has the one that was too high for the phase before
        board[own + TICKET], board[own + HAS_TICKET] = atomic_add(board, TICKETS, 1), 1
    while board[own + TICKET] - board[own + PHASE_START] < n_chunks and not atomic_load(board, STOPPED):
        yield board[own + TICKET] - board[own + PHASE_START]
        atomic_add(board, DONE, 1)
        board[own + TICKET] = atomic_add(board, TICKETS, 1)
    board[own + PHASE_START] += n_chunks
    spins = 0
    while atomic_load(board, DONE) < board[own + PHASE_START] and not atomic_load(board, STOPPED):
        spins += 1
        if spins > SPINS_BEFORE_YIELD:
            _yield_processor()


@helper
def span(chunk: int, chunk_size: int, count: int) -> Any:
    return range(chunk * chunk_size, min((chunk + 1) * chunk_size, count))


@helper
def count_chunks(count: int, chunk_size: int) -> int:
    return (count + chunk_size - 1) // chunk_size


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="gpuasm")  # threads start only when needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class Team:
    """The threads for one kernel call that touches about `work` array elements."""

    def __init__(self, threads: int, work: int) -> None:
        self.size = max(1, min(threads, work // WORK_PER_THREAD))
        self.work = work

    def run(self, function: Any, variant: str, *arguments: Any) -> None:
        """Call `function(board, rank, *arguments)` on every thread."""
        kernel = compiled(function, variant)
        board = np.zeros(SHARED + self.size * LINE, np.int64)
        if not kernel.overloads:  # compile here, where an error or Ctrl-C reaches the caller
            compile_for(kernel, board, 0, *arguments)
        joins_in = self.work <= UNINTERRUPTED_WORK
        try:
            futures = [_pool().submit(kernel, board, rank, *arguments) for rank in range(joins_in, self.size)]
            if joins_in:
                kernel(board, 0, *arguments)
            else:
                wait(futures, return_when="FIRST_COMPLETED").done.pop().result()
        finally:
            board[STOPPED] = 1
