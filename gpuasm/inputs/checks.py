"""The limits on a graph, and the checks that keep the kernels inside their arrays."""

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends import Array
from .advice import SIGNED, UNWEIGHTED, Fix, InputError
from .forms import Meaning

MAX_NODES = 2**31 - 1
BYTES_PER_NODE = 112  # what even a node without edges costs to cluster

# The objectives square volumes and their inverses, and all of these must stay inside a float64.
MAX_WEIGHT = 1e100
MIN_HEAVIEST = 1e-100
MIN_WEIGHT = 1e-300
_SCALE = f"the heaviest weight must lie between {MIN_HEAVIEST:g} and {MAX_WEIGHT:g}. Scale all the weights"


def check_node_count(n_nodes: int) -> None:
    """Refuse a count before anything of that size is allocated: a header can claim any number."""
    if not 0 <= n_nodes <= MAX_NODES:
        raise ValueError(f"the graph claims {n_nodes:,} nodes, and the limit is {MAX_NODES:,}")
    needed, memory = n_nodes * BYTES_PER_NODE, _physical_memory()
    if needed > memory:
        raise ValueError(
            f"the graph claims {n_nodes:,} nodes, which need {needed / 2**30:.0f} GiB; "
            f"this machine has {memory / 2**30:.0f} GiB"
        )


def _physical_memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf


def check_vector(array: Array, name: str, kinds: str) -> None:
    """Demand one dimension, and a dtype of one of NumPy's `kinds`."""
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not shape {array.shape}")
    if len(array) and array.dtype.kind not in kinds:
        raise TypeError(f"{name} must be {'real numbers' if 'f' in kinds else 'integers'}, not {array.dtype}")


def check_offsets(offsets: Array, n_nodes: int, n_stored: int) -> int:
    """The number of entries in use. Like SciPy, this allows spare room after them."""
    if len(offsets) != n_nodes + 1:
        raise ValueError(f"indptr must hold {n_nodes + 1} offsets for {n_nodes} nodes, not {len(offsets)}")
    if offsets[0] != 0:
        raise ValueError(f"indptr must start at 0, not {offsets[0]}")
    falls = offsets[1:] < offsets[:-1]
    if falls.any():
        at = int(falls.argmax())
        raise ValueError(f"indptr must never fall, but goes from {offsets[at]} to {offsets[at + 1]} at position {at}")
    if int(offsets[-1]) > n_stored:
        raise ValueError(f"indptr ends at {offsets[-1]}, but there are only {n_stored} indices")
    return int(offsets[-1])


def check_indices(indices: Array, n_nodes: int, first_id: int = 0) -> None:
    if len(indices) == 0 or (int(indices.min()) >= 0 and int(indices.max()) < n_nodes):
        return
    at = int(indices.argmin() if int(indices.min()) < 0 else indices.argmax())
    raise ValueError(
        f"entry {at + first_id} has the node index {int(indices[at]) + first_id}, which is out of range: "
        f"the {n_nodes} nodes are numbered from {first_id}"
    )


def weight_range(xp: Any, entries: Any, id_of: Callable[[int], Any]) -> tuple[float, float]:
    """The lightest and heaviest weight of `Entries`, without its sign. They may be part of a table."""
    signed, is_matrix = entries.signed, entries.meaning is not Meaning.EDGES
    weights = abs(entries.weights) if signed else entries.weights
    if len(weights) == 0:
        return 1.0, 1.0
    lightest, heaviest = float(weights.min()), float(weights.max())

    def refuse(faulty: Array, advice: str, *fixes: Fix) -> ValueError:
        at = int(faulty.argmax())
        ends = id_of(entries.sources[at]), id_of(entries.targets[at])
        if ends[0] == ends[1]:
            fixes = (Fix("To leave out self-loops", {"loops": False}), *fixes)
        noun = "entry" if is_matrix else "edge"
        return InputError(f"{noun} {ends!r} has the weight {float(weights[at]):.7g}; {advice}", *fixes)

    if not 0 <= lightest <= heaviest < math.inf:  # NaN fails too
        faulty = ~xp.isfinite(weights) | (weights < 0)
        is_negative = bool(weights[int(faulty.argmax())] < 0)
        remedy = "Set such entries to 0" if is_matrix else "Remove such edges"
        remedy += ", as matrix.clip(0) does, or matrix.maximum(0) if it is sparse" * (is_matrix and is_negative)
        advice = f"weights must be finite{' and not negative' * (not signed)}. {remedy}"
        # Without weights, foes would count as friends, and a full matrix would be one clique.
        raise refuse(faulty, advice, *[SIGNED] if is_negative else [UNWEIGHTED] * (not is_matrix and not signed))
    if heaviest > MAX_WEIGHT:
        raise refuse(weights > MAX_WEIGHT, _SCALE)
    if lightest < MIN_WEIGHT and weights.dtype == np.float64 and (tiny := (weights > 0) & (weights < MIN_WEIGHT)).any():
        raise refuse(tiny, f"the least positive weight is {MIN_WEIGHT:g}. Set smaller ones to 0")
    return lightest, heaviest


def check_heaviest(heaviest: float) -> None:
    if 0 < heaviest < MIN_HEAVIEST:
        raise ValueError(f"no weight is above {heaviest:.7g}; {_SCALE}")
