"""Compares the GPU with the CPU on each kind of row that its kernels treat apart."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..api import cluster, label_propagation
from ..backends.cuda.layout import N_BINS, SEGMENT
from ..graph import Graph
from ..objectives import AdaptiveScaleModularity, Modularity, Objective

N_EDGES = 2**18  # for each bin: enough for a large card to run many blocks at once, where races would show
N_GROUPS = 8
MIXING = 0.3
N_SCATTERED = 64


def degree_bins() -> list[range]:
    """The last is the hubs', with two or three segments a row."""
    limits = [SEGMENT >> shift for shift in reversed(range(N_BINS - 1))]
    return [range(low + 1, high + 1) for low, high in zip([0, *limits], [*limits, 3 * SEGMENT], strict=True)]


def sample_edges(degrees: range) -> tuple[np.ndarray, np.ndarray]:
    """Rows with these degrees, the least and the most among them, which link to noisy groups of light nodes."""
    random = np.random.default_rng(degrees.start)
    counts = np.append([degrees[0], degrees[-1]], random.choice(degrees, N_EDGES // degrees.stop))
    group_size = max(degrees.stop, N_EDGES // 4 // N_GROUPS)
    rows = np.repeat(np.arange(len(counts)), counts)
    # A row takes each place in a group at most once, so no edge repeats.
    places = (np.arange(len(rows)) + random.integers(group_size, size=len(counts))[rows]) % group_size
    groups = np.where(random.random(len(rows)) < MIXING, random.integers(N_GROUPS, size=len(rows)), rows % N_GROUPS)
    return rows, len(counts) + groups * group_size + places


def differences() -> Iterator[tuple[range, list[str]]]:
    """Each bin's degrees, and how the GPU's results differ there from the CPU's."""
    for degrees in degree_bins():
        sources, targets = sample_edges(degrees)
        fractions = np.random.default_rng(0).uniform(0.05, 1, len(sources)).astype(np.float32)
        # These are summed in 32 and in 64 bits.
        cases = {"equal weights": (None, Modularity()), "fractional weights": (fractions, AdaptiveScaleModularity())}
        found = {
            name: _difference(Graph.from_edges(sources, targets, weights, backend="cpu").matrix, objective)
            for name, (weights, objective) in cases.items()
        }
        yield degrees, [f"{difference} with {name}" for name, difference in found.items() if difference]


def _difference(matrix: Any, objective: Objective) -> str | None:
    # From single nodes a hub mostly stays put. Among many random clusters it has a close choice, and an error shows.
    scattered = np.random.default_rng(0).integers(N_SCATTERED, size=matrix.shape[0])
    for run in (partial(cluster, progress=False), partial(label_propagation, initial=scattered)):
        expected, found = (run(matrix, objective, backend=backend) for backend in ("cpu", "cuda"))
        if n_different := np.count_nonzero(found.labels != expected.labels):
            return f"{n_different:,} of {len(found.labels):,} labels differ"
        if not math.isclose(found.quality, expected.quality, rel_tol=1e-9):
            return f"the quality is {found.quality} and not {expected.quality}"
    return None
