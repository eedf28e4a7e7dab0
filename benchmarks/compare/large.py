"""Graphs at the limit of a GPU's memory, and past it."""

import time
from itertools import pairwise

import numpy as np

import gpuasm
from gpuasm.backends import to_host
from gpuasm.backends.cores import available_cores

from .measure import RUNS
from .probes import SEEDS, peak_memory

CARD_BYTES = 83e9  # what an 80 GB card has free; a larger card is held to it
GROUP, DEGREE, MIXING = 1000, 56, 0.3
CHUNKS = 16


def planted(n, cupy):
    """CSR arrays on the host, and each node's group. Made in chunks, so that making it takes less than clustering."""
    random, numbers = cupy.random.default_rng(2027), cupy.asarray(np.random.default_rng(2027).permutation(n))
    bounds, pieces = [n * chunk // CHUNKS for chunk in range(CHUNKS + 1)], []
    for _ in range(CHUNKS):
        count = n * DEGREE // 2 // CHUNKS
        sources, anywhere = random.integers(0, n, count), random.integers(0, n, count)
        targets = cupy.where(random.random(count) < MIXING, anywhere, sources // GROUP * GROUP + anywhere % GROUP)
        sources, targets = numbers[sources[sources != targets]], numbers[targets[sources != targets]]
        keys = cupy.sort(cupy.concatenate([sources * n + targets, targets * n + sources]))
        cuts = cupy.searchsorted(keys, cupy.asarray(bounds) * n).tolist()
        pieces.append([keys[start:end] for start, end in pairwise(cuts)])
    neighbours, offsets = np.empty(n * DEGREE, np.int32), np.zeros(n + 1, np.int64)
    for chunk, (first, end) in enumerate(pairwise(bounds)):
        keys = cupy.unique(cupy.concatenate([piece[chunk] for piece in pieces]))
        offsets[first : end + 1] = offsets[first] + cupy.searchsorted(keys, cupy.arange(first, end + 1) * n).get()
        (keys % n).astype(np.int32).get(out=neighbours[offsets[first] : offsets[end]])
    return (None, neighbours[: offsets[-1]], offsets), cupy.argsort(numbers).get() // GROUP


def _once(cupy, name, arrays, run, **placing):
    """A row of the table, and the labels."""
    cupy.get_default_memory_pool().free_all_blocks()
    with peak_memory(cupy) as peak:
        started = time.perf_counter()
        graph = gpuasm.Graph(arrays, **placing)
        built = time.perf_counter()
        result = RUNS[run](graph, seed=SEEDS[0])
        times = {"build_seconds": built - started, "seconds": time.perf_counter() - built}
    row = {"name": name + ", streamed" * result.graph.in_blocks, "edges": graph.n_edges, "run": run, **times}
    print(row, peak, flush=True)
    return row | {"peak_bytes": peak[0], "quality": result.quality}, to_host(result.labels)


def measure(cupy):
    rows, pool = [], cupy.get_default_memory_pool()
    for options in ({"backend": "cpu"}, {"backend": "cuda"}, {"backend": "cuda", "gpu_memory": 5e6}):
        RUNS["fast"](gpuasm.Graph(planted(10 * GROUP, cupy)[0], **options))  # compiles

    arrays, found = planted(4_000_000, cupy)[0], []
    for name, options in (
        ("GPU", {"backend": "cuda"}),
        ("GPU held to 2 GB", {"backend": "cuda", "gpu_memory": 2e9}),
        (f"CPU, {available_cores()} cores", {"backend": "cpu"}),
    ):
        row, labels = _once(cupy, name, arrays, "fast", **options)
        rows.append(row), found.append(labels)
    assert all(np.array_equal(labels, found[0]) for labels in found), "streaming changed the labels"

    arrays, groups = planted(40_000_000, cupy)
    assert arrays[2][-1] > 2**31
    pool.free_all_blocks()
    pool.set_limit(int(CARD_BYTES))
    try:
        for run in ("fast", "balanced"):
            row, labels = _once(cupy, "GPU", arrays, run, backend="cuda")
            # Modularity joins whole groups at this size, so each should lie within one cluster.
            counts = cupy.unique(cupy.asarray(groups) * len(groups) + cupy.asarray(labels), return_counts=True)[1]
            assert int(counts[counts > GROUP // 2].sum()) > 0.99 * len(groups), "the planted groups were not found"
            rows.append(row)
    finally:
        pool.set_limit(0)
    return rows
