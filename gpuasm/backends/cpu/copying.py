"""Copies rows from place to place, for graphs that lie in blocks."""

from typing import Any

import numpy as np

from ..cores import available_cores
from .intrinsics import pointers, prefetch
from .jit import read_only
from .team import Team, count_chunks, phase, span

ROWS_PER_CHUNK = 256


def _copy(board: Any, rank: int, source: Any, starts: Any, target: Any, places: Any, lengths: Any) -> None:
    team, read, written, n_rows = (pointers(board), rank), pointers(source), pointers(target), len(lengths)
    for chunk in phase(team, count_chunks(n_rows, ROWS_PER_CHUNK)):
        for row in span(chunk, ROWS_PER_CHUNK, n_rows):
            prefetch(read, starts[min(row + 4, n_rows - 1)])
            start, place = starts[row], places[row]
            for index in range(lengths[row]):
                written[place + index] = read[start + index]


def copy_rows(
    source: np.ndarray, starts: np.ndarray, target: np.ndarray, places: np.ndarray, lengths: np.ndarray
) -> None:
    """`target[place : place + length] = source[start : start + length]` for each row, in arrays of one type."""
    words = source.itemsize // 4  # as 32-bit words, one kernel serves every type
    source = read_only(source.view(np.int32))
    team = Team(available_cores(), int(lengths.sum()) // 16)
    team.run(_copy, "", source, starts * words, target.view(np.int32), places * words, lengths * words)
