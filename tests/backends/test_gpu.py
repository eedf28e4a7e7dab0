"""What only a real GPU can show: full grids, streams, its memory, and forks."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sample_graphs import from_pairs, planted
from typer.testing import CliRunner

import gpuasm
from gpuasm.cli import app

pytestmark = pytest.mark.card


@pytest.fixture(scope="module")
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(scope="module")
def matrix():
    return planted(60_000, degree=16, block=300, mixing=0.4, weights="float32")


@pytest.fixture(scope="module")
def expected(matrix):
    return gpuasm.cluster(matrix, backend="cpu").labels


def skewed(n, weights):
    random = np.random.default_rng(0)
    sources, targets = (n * random.random((2, 12 * n)) ** 4).astype(int)
    return from_pairs(n, sources, targets, random.random(12 * n) + 0.01 if weights else None)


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
    assert gpuasm.quality(matrix, result.labels * 10**6, backend=backend) == pytest.approx(result.quality)
    assert sum(map(len, result.communities())) == len(result.to_frame()) == 60_000


def test_threads_on_streams_of_their_own(cupy, matrix, expected):
    graph = gpuasm.Graph(matrix, backend="cuda")

    def run(_):
        with cupy.cuda.Stream(non_blocking=True):
            return gpuasm.cluster(graph).labels

    with ThreadPoolExecutor(4) as pool:
        for labels in pool.map(run, range(12)):
            np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("room", [1 << 20, 30 << 20], ids=["for the graph", "for the search"])
def test_too_little_memory(cupy, matrix, expected, room):
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(room)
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
