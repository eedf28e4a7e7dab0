"""The CPU's counting sort, which takes time in proportion to the entries. Numba is slow to import, so it is apart."""

from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from ..backends.cores import available_cores, in_threads
from ..backends.cpu.intrinsics import pointers, prefetch
from ..backends.cpu.jit import compiled, read_only

AHEAD = 16  # entries; on a large graph each one's counter and place are cache misses
ENTRIES_PER_THREAD = 2**17  # with fewer, starting a thread costs more than it saves

_SOURCE = Path(__file__).read_text("utf-8")  # in each variant's name, so that no stored kernel goes stale


def counting_sort(n_rows: int, parts: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `group_by_owner`. Each piece has a counter for every row, so a thread must have more entries than rows."""
    ids, weights = (np.empty(sum(len(part[at]) for part in parts), parts[0][at].dtype) for at in (1, 2))
    threads = max(1, min(available_cores(), len(ids) // max(ENTRIES_PER_THREAD, 2 * n_rows)))
    cut = [[np.array_split(column, -(-threads // len(parts))) for column in part] for part in parts]
    pieces = [(owners.view(np.uint32), *rest) for columns in cut for owners, *rest in zip(*columns, strict=True)]
    count, deal = compiled(count_entries, _SOURCE), compiled(deal_entries, f"{_SOURCE}{ids.dtype}{weights.dtype}")
    counts, each = np.zeros((len(pieces), n_rows), np.int64), range(len(pieces))
    in_threads(lambda at: count(read_only(pieces[at][0]), counts[at]), each, threads)
    offsets = np.append(0, np.cumsum(counts.sum(0)))
    starts = list(accumulate(counts[:-1], initial=offsets[:-1].copy()))
    in_threads(lambda at: deal(*map(read_only, pieces[at]), starts[at], ids, weights), each, threads)
    return offsets, ids, weights


def count_entries(owner_array: Any, count_array: Any) -> None:
    owners, counts = pointers(owner_array), pointers(count_array)
    for entry in range(len(owner_array)):
        counts[owners[entry]] += 1


def deal_entries(
    owner_array: Any, id_array: Any, weight_array: Any, next_places: Any, ids_out: Any, weights_out: Any
) -> None:
    """Put each entry at its owner's next place, which then moves on."""
    owners, ids, weights = pointers(owner_array), pointers(id_array), pointers(weight_array)
    places, all_ids, all_weights = pointers(next_places), pointers(ids_out), pointers(weights_out)
    n_entries, weighted = len(owner_array), len(weight_array) > 0
    for entry in range(n_entries):
        if entry + 2 * AHEAD < n_entries:
            prefetch(places, owners[entry + 2 * AHEAD])
            coming = places[owners[entry + AHEAD]]
            prefetch(all_ids, coming)
            if weighted:
                prefetch(all_weights, coming)
        place = places[owners[entry]]
        places[owners[entry]] = place + 1
        all_ids[place] = ids[entry]
        if weighted:
            all_weights[place] = weights[entry]
