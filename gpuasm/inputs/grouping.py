"""Groups entries into rows: a counting sort, which takes time in proportion to the entries and little memory."""

from __future__ import annotations

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ..backends.cores import available_cores
from ..backends.interface import Array
from .threads import in_threads

WORTH_A_KERNEL = 2**13  # entries; with fewer, loading one takes far longer than a sort
ENTRIES_PER_THREAD = 2**17  # with fewer, starting a thread costs more than it saves


class Part(NamedTuple):
    """Some entries."""

    owners: Array  # 32 bits wide: the row that each belongs in
    ids: Array
    weights: Array  # may be empty


def group_by_owner(xp: Any, n_rows: int, *parts: Part) -> tuple[Array, Array, Array]:
    """The offsets of the rows, and the ids and weights of all the parts. Within a row they keep their order."""
    n_entries = sum(len(part.owners) for part in parts)
    if xp is not np or n_entries < WORTH_A_KERNEL:  # on the GPU, a hub's counter would be contended
        owners, ids, weights = map(xp.concatenate, zip(*parts, strict=True))
        order = xp.argsort(owners, kind="stable")
        offsets = xp.searchsorted(owners[order], xp.arange(n_rows + 1, dtype=owners.dtype))
        return offsets.astype(np.int64), ids[order], weights[order] if len(weights) else weights
    from .grouping_kernels import count, deal

    # Each part has a counter for every row, so a thread must have more entries than there are rows.
    threads = max(1, min(available_cores(), n_entries // max(ENTRIES_PER_THREAD, 2 * n_rows)))
    parts = tuple(piece for part in parts for piece in _cut(part, -(-threads // len(parts))))
    counts = in_threads(lambda part: count(part.owners, n_rows), parts, threads)
    offsets = xp.zeros(n_rows + 1, np.int64)
    offsets[1:] = xp.cumsum(sum(counts))
    starts = list(accumulate(counts[:-1], initial=offsets[:-1].copy()))
    ids = xp.empty(n_entries, parts[0].ids.dtype)
    weights = xp.empty(sum(len(part.weights) for part in parts), parts[0].weights.dtype)
    in_threads(lambda at: deal(*parts[at], starts[at], ids, weights), range(len(parts)), threads)
    return offsets, ids, weights


def _cut(part: Part, n_pieces: int) -> list[Part]:
    columns = (np.array_split(column, n_pieces) for column in part)
    return [Part(*piece) for piece in zip(*columns, strict=True)]
