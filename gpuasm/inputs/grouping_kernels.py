"""The two passes of the counting sort on the CPU. They stand apart because Numba is slow to import."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..backends.cpu.intrinsics import pointers, prefetch
from ..backends.cpu.jit import compiled, read_only

AHEAD = 16  # entries; on a large graph each one's counter and place are cache misses

_SOURCE = Path(__file__).read_text("utf-8")  # in each variant's name, so that no stored kernel goes stale


def count(owners: np.ndarray, n_rows: int) -> np.ndarray:
    """How many entries each row gets."""
    counts = np.zeros(n_rows, np.int64)
    compiled(count_entries, _SOURCE)(read_only(owners.view(np.uint32)), counts)
    return counts


def deal(owners: np.ndarray, ids: np.ndarray, weights: np.ndarray, *out: np.ndarray) -> None:
    """Put each entry at its owner's next place. `out` is those places, which move on, then the ids and the weights."""
    kernel = compiled(deal_entries, f"{_SOURCE}{ids.dtype}{weights.dtype}")
    kernel(*map(read_only, (owners.view(np.uint32), ids, weights)), *out)


def count_entries(owner_array: Any, count_array: Any) -> None:
    owners, counts = pointers(owner_array), pointers(count_array)
    for entry in range(len(owner_array)):
        counts[owners[entry]] += 1


def deal_entries(
    owner_array: Any, id_array: Any, weight_array: Any, next_places: Any, ids_out: Any, weights_out: Any
) -> None:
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
