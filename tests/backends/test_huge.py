"""More than 2^31 stored entries. On the CPU this takes 20 GB and minutes, so it runs only with GPUASM_HUGE=1."""

import os

import numpy as np
import pytest

import gpuasm
from gpuasm.backends import to_host

SIZE, COUNT = 512, 8300
N_ENTRIES = COUNT * SIZE * (SIZE - 1)


def check_cliques(xp, neighbours, backend):
    one = xp.asarray(np.nonzero(1 - np.eye(SIZE))[1], np.int32)
    for clique, rows in enumerate(neighbours.reshape(COUNT, -1)):
        rows[:] = one + clique * SIZE
    offsets = xp.arange(COUNT * SIZE + 1, dtype=np.int64) * (SIZE - 1)
    graph = gpuasm.Graph((None, neighbours, offsets), backend)
    assert 2 * graph.n_edges == N_ENTRIES > 2**31
    result = gpuasm.cluster(graph, gpuasm.Modularity(), effort="fast")
    np.testing.assert_array_equal(to_host(result.labels), np.arange(COUNT * SIZE) // SIZE)
    assert result.quality == pytest.approx(1 - 1 / COUNT, rel=1e-12)


@pytest.mark.skipif(not os.environ.get("GPUASM_HUGE"), reason="set GPUASM_HUGE=1 to run it")
def test_on_the_cpu(tmp_path):
    check_cliques(np, np.memmap(tmp_path / "neighbours", np.int32, "w+", shape=N_ENTRIES), "cpu")


@pytest.mark.card
def test_on_the_gpu():
    cupy = pytest.importorskip("cupy")
    if cupy.cuda.runtime.memGetInfo()[0] < 62e9:
        pytest.skip("needs 62 GB of free GPU memory")
    with cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc):
        check_cliques(cupy, cupy.empty(N_ENTRIES, np.int32), "cuda")
