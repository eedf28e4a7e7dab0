"""Full grids, streams, the GPU's memory, and forks. The stand-in gets a smaller graph than a card."""

import multiprocessing
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sample_graphs import from_pairs, planted
from typer.testing import CliRunner

import gpuasm
from gpuasm import backends
from gpuasm.backends import memory
from gpuasm.backends.cuda import CudaBackend
from gpuasm.cli import app

pytestmark = pytest.mark.gpu

N_NODES = 1500 if backends.cuda_problem() else 60_000


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(scope="module")
def matrix():
    return planted(N_NODES, degree=16, block=300, mixing=0.4, weights="float32")


@pytest.fixture(scope="module")
def expected(matrix):
    return gpuasm.cluster(matrix, backend="cpu").labels


def skewed(n, weights):
    random = np.random.default_rng(0)
    sources, targets = (n * random.random((2, 12 * n)) ** 4).astype(int)
    return from_pairs(n, sources, targets, random.random(12 * n) + 0.01 if weights else None)


@pytest.mark.card
@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize(
    "objective", [gpuasm.Modularity(), gpuasm.AdaptiveScaleModularity(), gpuasm.AdaptiveScaleModularity(0, 4)], ids=repr
)
def test_a_full_grid_gives_the_cpus_labels_every_time(objective, weights):
    matrix = skewed(100_000, weights)
    expected, graph = gpuasm.cluster(matrix, objective, backend="cpu"), gpuasm.Graph(matrix, backend="cuda")
    for _ in range(5):
        np.testing.assert_array_equal(gpuasm.cluster(graph, objective).labels, expected.labels)


@pytest.mark.parametrize("backend", ["cuda", "cpu"])
def test_labels_return_to_where_the_data_came_from(cupy, matrix, expected, backend):
    from cupyx.scipy.sparse import csr_matrix

    result = gpuasm.cluster(csr_matrix(matrix), backend=backend)
    assert isinstance(result.labels, cupy.ndarray)
    np.testing.assert_array_equal(result.labels.get(), expected)
    score = gpuasm.quality(matrix, result.labels * 10**6, result.objective, backend=backend)
    assert score == pytest.approx(result.quality)
    assert sum(map(len, result.communities())) == len(result.to_frame()) == N_NODES


def test_threads_on_streams_of_their_own(cupy, matrix, expected):
    graph = gpuasm.Graph(matrix, backend="cuda")

    def run(_):
        with cupy.cuda.Stream(non_blocking=True):
            return gpuasm.cluster(graph).labels

    with ThreadPoolExecutor(4) as pool:
        for labels in pool.map(run, range(4 if N_NODES < 60_000 else 12)):
            np.testing.assert_array_equal(labels, expected)


def test_no_two_streams_share_a_barrier(cupy, monkeypatch):
    """Kernels on two streams may run at once, and would then let each other's blocks through."""
    graph, launch = gpuasm.Graph(planted(60), "cuda"), CudaBackend._launch
    barriers = {}  # it keeps them alive, so that no address serves twice

    def noting(self, kernel, n_threads, given):
        launch(self, kernel, n_threads, given)
        stream, barrier = cupy.cuda.get_current_stream().ptr, given["barrier"]
        assert barriers.setdefault(barrier.data.ptr, (stream, barrier))[0] == stream

    monkeypatch.setattr(CudaBackend, "_launch", noting)
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
    for stream in streams:
        with stream:
            gpuasm.cluster(graph.edited(add=[(0, 59, 0.5)]), gpuasm.Modularity(), effort="fast")
    assert {stream for stream, _ in barriers.values()} == {stream.ptr for stream in streams}


def test_the_bytes_of_a_column_are_not_underestimated(host_shim):
    def peak(n_layers):
        pool = host_shim.xp.cuda.MemoryPool()
        with host_shim.xp.cuda.using_allocator(pool.malloc):
            graph = gpuasm.Graph.from_layers([planted(1000, weights="float32")] * n_layers, backend="cuda")
            pool.peak = held = pool.used_bytes()  # the layers' edges are no columns
            gpuasm.cluster(graph, gpuasm.Modularity())
        return pool.peak - held + 8 * n_layers * graph.n_nodes  # the nodes' own columns were held too

    assert memory.BYTES_PER_COLUMN / 2 < (peak(6) - peak(3)) / 3 / 1000 <= memory.BYTES_PER_COLUMN


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("n_nodes", [200, 5000])
def test_many_layers_stay_within_gpu_memory(host_shim, n_nodes, directed):
    random = np.random.default_rng(0)
    sources, targets = np.tile(random.integers(0, n_nodes, (2, 1500)), 12)
    table = {"source": sources, "target": targets, "weight": random.random(18_000), "tie": np.arange(18_000) // 1500}
    for limit in (2.5e6, 3.6e6, 4.5e6, 8e6):
        pool = host_shim.xp.cuda.MemoryPool()
        with host_shim.xp.cuda.using_allocator(pool.malloc):
            graph = gpuasm.Graph(table, "cuda", layer="tie", directed=directed, gpu_memory=limit * (1 + directed))
            gpuasm.cluster(graph, gpuasm.Modularity(), effort="fast")
        assert pool.peak <= limit * (1 + directed)


def test_the_offsets_of_many_sparse_layers_count_against_gpu_memory(host_shim):
    layers = [[(at * 400 + node, at * 400 + node + 200) for node in range(200)] for at in range(60)]
    pool = host_shim.xp.cuda.MemoryPool()
    with host_shim.xp.cuda.using_allocator(pool.malloc), pytest.raises(MemoryError, match="does not fit"):
        gpuasm.Graph.from_layers(layers, backend="cuda", gpu_memory=3e6)
    assert pool.peak <= 3e6


def test_the_memory_that_a_refusal_names_is_enough(host_shim):
    layers = [planted(1000, degree=40, block=100, weights="float32")] * 6
    with pytest.raises(MemoryError) as refusal:
        gpuasm.Graph.from_layers(layers, backend="cuda", gpu_memory=400_000)
    whole, streamed, free = (1e9 * float(figure) for figure in re.findall(r"(\S+) GB", str(refusal.value)))
    assert free < streamed < whole
    for room, in_blocks in ((streamed, True), (whole, False)):
        assert gpuasm.Graph.from_layers(layers, backend="cuda", gpu_memory=1.01 * room).in_blocks == in_blocks


@pytest.mark.parametrize("room", [17, 500], ids=["for the graph", "for the search"])
def test_too_little_memory(cupy, matrix, expected, room):
    """`room` is in bytes a node."""
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(room * N_NODES)
    with cupy.cuda.using_allocator(pool.malloc):
        result = gpuasm.cluster(matrix)
        with pytest.raises(MemoryError, match="does not fit the GPU"):
            gpuasm.cluster(matrix, backend="cuda")
    assert result.backend == "cpu"
    np.testing.assert_array_equal(result.labels, expected)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_uses_the_cpu(cupy, matrix, expected):
    assert gpuasm.cluster(matrix).backend == "cuda"
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    context.Process(target=lambda: sender.send(gpuasm.cluster(matrix).labels), daemon=True).start()
    assert receiver.poll(120)
    np.testing.assert_array_equal(receiver.recv(), expected)


def test_info_names_the_card():
    assert "GPU: usable, NVIDIA" in CliRunner().invoke(app, ["info"]).output


def test_a_cluster_chosen_by_a_value_on_the_gpu(cupy):
    from cupyx.scipy.sparse import csr_matrix

    result = gpuasm.cluster(csr_matrix(planted(400)), gpuasm.Modularity(0.2))
    np.testing.assert_array_equal(
        result.subcluster(result.sizes.argmax()).labels.get(), result.subcluster(0).labels.get()
    )
