"""Rows in blocks, streamed or with several shards, give exactly the labels of a whole graph."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from sample_graphs import every_degree, from_pairs, planted, ring_of_cliques

import gpuasm
from gpuasm import backends
from gpuasm.backends import memory, to_host
from gpuasm.backends.blocks import Block, BlockedBackend, Shard
from gpuasm.backends.blocks.pieces import merged
from gpuasm.backends.cuda import CudaBackend
from gpuasm.graph.storage import Blocked, Stored, streamed

ASM, MODULARITY = gpuasm.AdaptiveScaleModularity(), gpuasm.Modularity()


class Strangers:
    """Shards that share nothing: whatever passes between them is pickled."""

    def __init__(self, shards):
        self.shards, self.size, self.cores = shards, len(shards), 0

    def _call(self, shard, step, *arguments):
        return pickle.loads(pickle.dumps(step(shard, *pickle.loads(pickle.dumps(arguments)))))

    def each(self, step, *arguments):
        return [self._call(shard, step, *arguments) for shard in self.shards]

    def stream(self, step, *arguments):
        return iter(self.each(step, *arguments))

    def shuffle(self, give, take, *arguments):
        parcels = zip(*self.each(give, *arguments), strict=True)
        return [self._call(shard, take, list(own), *arguments) for shard, own in zip(self.shards, parcels, strict=True)]

    def with_threads(self, threads):
        return Strangers([shard.with_threads(threads) for shard in self.shards])


def spread(matrix, engines=("cpu",) * 3, n_blocks=5, cuts=None, whole_entries=50):
    whole = gpuasm.Graph(matrix, "cpu")
    n, block = whole.n_nodes, Block(0, *whole.storage.rows)
    cuts = cuts or [n * rank // len(engines) for rank in range(len(engines) + 1)]
    size = len(block.neighbours) // n_blocks + 1
    shards = [
        Shard(backends.select(name, 0), [block.between(*cuts[rank : rank + 2])], n, size, rank % 2, rank, len(engines))
        for rank, name in enumerate(engines)
    ]
    backend = BlockedBackend(backends.select("cpu", 0), Strangers(shards), whole_entries, block.weights.dtype)
    return gpuasm.Graph.of(Stored(Blocked(backend)))


def assert_same(graph, matrix, *arguments, function=gpuasm.cluster, **options):
    assert graph.in_blocks
    found, expected = function(graph, *arguments, **options), function(matrix, *arguments, backend="cpu", **options)
    assert found.graph is graph
    np.testing.assert_array_equal(found.labels, expected.labels)
    np.testing.assert_array_equal(found.sizes, expected.sizes)
    assert found.quality == pytest.approx(expected.quality, rel=1e-11)
    return found, expected


@pytest.mark.parametrize("n_shards", [1, 2, 3])
@pytest.mark.parametrize("weights", ["unit", "whole", "float32"])
@pytest.mark.parametrize("objective", [MODULARITY, ASM], ids=repr)
def test_any_number_of_shards(objective, weights, n_shards):
    matrix = planted(900, weights=weights, loops=weights == "whole", seed=n_shards)
    assert_same(spread(matrix, ["cpu"] * n_shards), matrix, objective, seed=n_shards)


@pytest.mark.parametrize(
    "matrix",
    [
        sp.csr_array((3, 3)),
        sp.csr_array(np.eye(4)),
        from_pairs(9, np.array([0]), np.array([8])),
        ring_of_cliques(1, 60),
        from_pairs(3000, np.zeros(2999, int), np.arange(1, 3000)),
        every_degree(),
    ],
    ids=["no edges", "only loops", "one edge", "clique", "star", "every degree"],
)
def test_extreme_shapes(matrix):
    assert_same(spread(matrix, whole_entries=0), matrix, MODULARITY)


@pytest.mark.parametrize("weights", ["unit", "float32"])
def test_merged_blocks_hold_the_same_rows_and_equal_weights_once(weights):
    whole = Block(0, *gpuasm.Graph(planted(300, weights=weights), "cpu").storage.rows)
    larger = merged([block.compacted() for block in whole.cut(100)], 1000, whole.weights.dtype)
    assert [len(block.neighbours) <= 1000 for block in larger] == [True] * 3
    for block in larger:
        for found, expected in zip(block, whole.between(block.first, block.end), strict=True):
            np.testing.assert_array_equal(found, expected)
        assert block.is_uniform == (weights == "unit")
    assert sum(len(block.neighbours) for block in larger) == len(whole.neighbours)


def test_a_shard_without_rows():
    matrix = planted(300)
    assert_same(spread(matrix, cuts=[0, 0, 200, 300]), matrix, gpuasm.CPM(0.1))


@pytest.mark.parametrize(
    "options",
    [
        {"initial": np.arange(1200) // 20},
        {"initial": np.arange(1200) // 20, "fixed": np.arange(1200) % 50 == 0},
        {"n_clusters": 7},
        {"min_size": 30, "max_size": 70},
    ],
    ids=lambda options: " ".join(options),
)
def test_steering(options):
    matrix = planted(1200, weights="whole")
    assert_same(spread(matrix, ["cpu"] * 2, 2, whole_entries=5000), matrix, ASM, effort="fast", **options)


def test_best_effort_and_label_propagation():
    matrix = planted(8, degree=3, block=4)
    assert_same(spread(matrix, ["cpu"], 1), matrix, MODULARITY, effort="best")
    matrix = planted(500)
    assert_same(spread(matrix), matrix, function=gpuasm.label_propagation)


def test_what_a_result_works_out_later():
    matrix = planted(600, weights="float32")
    found, expected = assert_same(spread(matrix), matrix, effort="fast")
    np.testing.assert_allclose(found.table(), expected.table(), rtol=1e-10)
    np.testing.assert_array_equal(found.levels, expected.levels)
    np.testing.assert_array_equal(found.subcluster(0).labels, expected.subcluster(0).labels)
    with pytest.raises(MemoryError, match="lie in row blocks"):
        found.graph.to_scipy()


def test_shards_on_different_backends(cuda):
    matrix = planted(150, weights="whole", loops=True)
    assert_same(spread(matrix, ["cpu", cuda], 1, whole_entries=400), matrix, ASM)


@pytest.mark.parametrize(("objective", "weights"), [(MODULARITY, "unit"), (ASM, "float32")])
def test_streaming_under_a_budget(cuda, objective, weights):
    matrix = planted(300, degree=12, weights=weights)
    graph = gpuasm.Graph(matrix, cuda, gpu_memory=110_000)
    assert len(graph.backend.communicator.shard.blocks) >= 3
    assert assert_same(graph, matrix, objective, effort="fast")[0].backend == "cuda"
    assert (graph.to_scipy() != matrix).nnz == 0
    assert (pickle.loads(pickle.dumps(graph)).to_scipy() != matrix).nnz == 0


@pytest.mark.card
@pytest.mark.parametrize("weights", ["unit", "float32"])
def test_streaming_keeps_within_the_limit_of_cupys_pool(weights):
    pool = pytest.importorskip("cupy").get_default_memory_pool()
    matrix = planted(100_000, degree=60, block=200, weights=weights)
    matrix = matrix + from_pairs(100_000, np.zeros(9000, int), np.arange(1, 9001)).astype(matrix.dtype)
    pool.free_all_blocks()
    pool.set_limit(pool.total_bytes() + 70 * 10**6)
    try:
        assert_same(gpuasm.Graph(matrix, "cuda"), matrix)
    finally:
        pool.set_limit(0)


def test_streaming_the_rows_of_hubs(cuda):
    matrix = from_pairs(2600, np.repeat([0, 1], 2500), np.tile(np.arange(100, 2600), 2), 1.0 + np.arange(5000) % 3)
    assert_same(
        gpuasm.Graph.of(Stored(streamed(backends.select(cuda, 0), gpuasm.Graph(matrix, "cpu").storage.rows, None))),
        matrix,
        MODULARITY,
        function=gpuasm.label_propagation,
    )


def test_a_memory_map_is_not_copied(host_shim, tmp_path):
    matrix = planted(300, degree=12, weights="float32")
    for name in ("data", "indices", "indptr"):
        np.save(tmp_path / name, getattr(matrix, name).astype(np.float32 if name == "data" else np.int32))
    arrays = tuple(np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in ("data", "indices", "indptr"))
    graph = gpuasm.Graph(arrays, "cuda", gpu_memory=130_000)
    for block in graph.backend.communicator.shard.blocks:
        assert np.shares_memory(block.weights, arrays[0])
        assert np.shares_memory(block.neighbours, arrays[1])
    assert gpuasm.quality(graph, np.arange(300) // 20) == pytest.approx(gpuasm.quality(matrix, np.arange(300) // 20))


def test_a_search_that_runs_out_of_memory_is_streamed(host_shim, monkeypatch):
    matrix, contract = planted(300, degree=12), CudaBackend.contract
    graph = gpuasm.Graph(matrix, "cuda")

    def contract_if_small(self, level, *arguments):
        if level.n_entries > 2500:
            raise MemoryError
        return contract(self, level, *arguments)

    monkeypatch.setattr(CudaBackend, "contract", contract_if_small)
    monkeypatch.setattr(host_shim, "free_bytes", lambda: 160_000)
    found = gpuasm.cluster(graph, MODULARITY, effort="fast", backend="cuda")
    assert found.backend == "cuda"
    np.testing.assert_array_equal(
        to_host(found.labels), gpuasm.cluster(matrix, MODULARITY, effort="fast", backend="cpu").labels
    )


def test_the_budget_decides_before_anything_is_allocated(host_shim, monkeypatch):
    matrix = planted(300, degree=12)
    needed = memory.needed_bytes(matrix.nnz, 300, weighted=False)
    assert [gpuasm.Graph(matrix, "cuda", gpu_memory=room).in_blocks for room in (needed, needed - 1)] == [False, True]
    monkeypatch.setattr(CudaBackend, "asarray", None)
    monkeypatch.setattr(backends, "_gpu_is_usable", lambda: True)
    monkeypatch.setattr(backends, "WARM_CROSSOVER", 0)
    monkeypatch.setattr(backends, "COLD_CROSSOVER", 0)
    assert gpuasm.Graph(matrix, gpu_memory=needed - 1).backend.name == "cpu"
    with pytest.raises(MemoryError, match=r"if streamed, and 5e-05 GB are free"):
        gpuasm.Graph(matrix, "cuda", gpu_memory=50_000)
    with pytest.raises(ValueError, match="positive number of bytes"):
        gpuasm.Graph(matrix, gpu_memory="8GB")
