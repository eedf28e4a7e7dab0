"""Sizes the scratch memory of a launch. The structs of cuda_kernels/ are laid out here."""

from __future__ import annotations

from itertools import accumulate
from operator import lshift
from typing import NamedTuple

from .source import BLOCK

N_BINS = 11  # the last is the hubs'
SEGMENT = 4 * BLOCK
QUEUE_COUNTS_BYTES = 16 * N_BINS * 4 + 8
HUB_PART_BYTES = 64
ALIGNMENT = 128
MAILBOX_CLUSTERS = 4096
MAILBOX_WORDS = 1 + 3 * MAILBOX_CLUSTERS


class Census(NamedTuple):
    """How a level's rows fall into the degree bins."""

    bins: list[int]
    n_segments: int
    n_rows: int  # without the hubs
    n_threads: int  # to take all rows at once
    queue_fields: list[int]

    @classmethod
    def of(cls, counts: list[int]) -> Census:
        *bins, n_segments = counts
        starts = list(accumulate(bins, initial=0))
        n_threads = sum(map(lshift, bins, range(N_BINS))) + n_segments * BLOCK
        return cls(bins, n_segments, starts[-1], n_threads, [*starts, n_segments])

    def queue_bytes(self, n_batches: int = 1, n_iterations: int = 1) -> list[int]:
        """Those of a queue's three arrays."""
        return [4 * n_batches * self.n_rows, 8 * n_batches * self.n_segments, QUEUE_COUNTS_BYTES * n_iterations]


def table_bytes(n_slots: int, sum_bytes: int) -> int:
    return (n_slots + 1) * (4 + sum_bytes)


def sorted_segment_bytes(sum_bytes: int) -> int:
    return SEGMENT * 2 * sum_bytes + 2 * BLOCK


def offsets(sizes: list[int]) -> list[int]:
    """Where arrays of these sizes start in one allocation, and then its size."""
    return list(accumulate([(size + ALIGNMENT - 1) & -ALIGNMENT for size in sizes], initial=0))
