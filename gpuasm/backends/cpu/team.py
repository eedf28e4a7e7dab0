"""Runs one kernel on several threads, phase by phase, without returning to Python in between.

Threads draw tickets for chunks of work, and a phase ends when its chunks are done, not when every thread has
arrived. So a thread that starts late, or never, holds nobody up, and callers can share one pool. In return,
a kernel's control flow may depend only on values that no later phase changes.
"""

from __future__ import annotations

import os
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model

from .intrinsics import atomic_add, atomic_load
from .jit import compile_for, compiled, helper

# Positions on the board, a cache line or two apart. Each thread's own three follow the shared ones.
LINE = 16
TICKETS, DONE, STOPPED, SHARED = 0, LINE, LINE + 1, 2 * LINE
TICKET, PHASE_START, STATE = 0, 1, 2
NEW, WAITING, WORKING = 0, 1, 2

SPINS_BEFORE_YIELD = 2000
WORK_PER_THREAD = 30_000  # with less, waking a thread costs more than it saves
UNINTERRUPTED_WORK = 2_000_000  # with more, the caller stays in Python to hear Ctrl-C

_yield_processor = types.ExternalFunction("SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32())


def _next_chunk(team: Any, n_chunks: int) -> int:
    """A chunk of the current phase for this thread, or −1 once the whole phase is done."""
    board, rank = team
    own = SHARED + rank * LINE
    if board[own + STATE] == WORKING:
        atomic_add(board, DONE, 1)
    if board[own + STATE] != WAITING:
        board[own + TICKET] = atomic_add(board, TICKETS, 1)
    chunk = board[own + TICKET] - board[own + PHASE_START]
    if chunk < n_chunks and not atomic_load(board, STOPPED):
        board[own + STATE] = WORKING
        return chunk
    board[own + STATE] = WAITING
    board[own + PHASE_START] += n_chunks
    spins = 0
    while atomic_load(board, DONE) < board[own + PHASE_START] and not atomic_load(board, STOPPED):
        spins += 1
        if spins > SPINS_BEFORE_YIELD:
            _yield_processor()
    return -1


class _PhaseType(types.SimpleIteratorType):
    def __init__(self, team: Any) -> None:
        self.team = team
        super().__init__(f"Phase({team})", types.int64)


@register_model(_PhaseType)
class _PhaseModel(models.StructModel):
    def __init__(self, manager: Any, phase_type: Any) -> None:
        super().__init__(manager, phase_type, [("team", phase_type.team), ("n_chunks", types.int64)])


@intrinsic
def phase(typing: Any, team: Any, n_chunks: Any) -> Any:
    """`for chunk in phase(team, n)` shares n chunks among the team, and ends when all of them are done."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, values, context.get_value_type(signature.return_type))

    return _PhaseType(team)(team, types.int64), generate


@lower_builtin("iternext", _PhaseType)
@iternext_impl(RefType.UNTRACKED)
def _iterate_phase(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    state = cgutils.unpack_tuple(builder, values[0], 2)
    chunk = context.compile_internal(builder, _next_chunk, types.int64(signature.args[0].team, types.int64), state)
    result.set_valid(builder.icmp_signed(">=", chunk, chunk.type(0)))
    result.yield_(chunk)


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
