"""The CUDA kernels and their launch code give exactly the CPU's answers."""

import numpy as np
import pytest
import scipy.sparse as sp
from sample_graphs import every_degree, from_pairs, planted, ring_of_cliques

import gpuasm
from gpuasm.backends import to_host
from gpuasm.backends.interface import Rows
from gpuasm.search import leiden

ASM, MODULARITY = gpuasm.AdaptiveScaleModularity(), gpuasm.Modularity()


def assert_same(function, matrix, objective, cuda, **options):
    expected = function(matrix, objective, backend="cpu", **options)
    found = function(matrix, objective, backend=cuda, **options)
    assert (found.backend, expected.backend) == ("cuda", "cpu")
    np.testing.assert_array_equal(found.labels, expected.labels)
    np.testing.assert_array_equal(found.sizes, expected.sizes)
    assert found.quality == pytest.approx(expected.quality, rel=1e-11)
    assert found.objective == expected.objective


@pytest.mark.parametrize(("objective", "weights"), [(MODULARITY, "unit"), (ASM, "whole"), (ASM, "float32")])
def test_every_degree_bin(cuda, objective, weights):
    matrix = every_degree(weights)
    census = gpuasm.Graph(matrix, backend=cuda).storage.encoded.level.degrees
    assert min(np.diff(census.bin_starts)) > 0
    assert census.n_segments == 2 + 2 + 3
    assert_same(gpuasm.cluster, matrix, objective, cuda)


@pytest.mark.parametrize(
    "objective",
    [
        gpuasm.AdaptiveScaleModularity(0, 4),
        gpuasm.Modularity(3),
        gpuasm.FixedScaleModularity(300),
        gpuasm.NormalizedCut(0.3),
        gpuasm.UnnormalizedCut(),
        gpuasm.CPM(0.1),
        gpuasm.ConnectedComponents(),
    ],
    ids=repr,
)
def test_every_objective(cuda, objective):
    assert_same(gpuasm.cluster, planted(400, weights="whole", loops=True), objective, cuda, effort="fast", seed=5)


def test_best_effort(cuda):
    assert_same(gpuasm.cluster, planted(40, block=8), MODULARITY, cuda, effort="best")


@pytest.mark.parametrize("objective", [gpuasm.UnnormalizedCut(), ASM], ids=repr)
def test_label_propagation(cuda, objective):
    assert_same(gpuasm.label_propagation, every_degree(seed=1), objective, cuda)


@pytest.mark.parametrize("objective", [ASM, gpuasm.CPM(0.2)], ids=repr)
def test_initial_labels(cuda, objective):
    initial = np.arange(600) // 150
    assert_same(gpuasm.cluster, planted(600, loops=True), objective, cuda, initial=initial, effort="fast")


@pytest.mark.parametrize(
    "matrix",
    [
        sp.csr_array((0, 0)),
        sp.csr_array((3, 3)),
        sp.csr_array(np.eye(4)),
        sp.csr_array(np.ones((2, 2)) - np.eye(2)),
        ring_of_cliques(30),
        ring_of_cliques(1, 150),
        from_pairs(5000, np.zeros(4999, int), np.arange(1, 5000)),
        from_pairs(3000, np.arange(2999), np.arange(1, 3000)),
    ],
    ids=["no nodes", "no edges", "only loops", "one edge", "ring", "clique", "star", "path"],
)
def test_extreme_shapes(cuda, matrix):
    assert_same(gpuasm.cluster, matrix, MODULARITY, cuda)


def test_hubs_on_a_coarse_level(cuda):
    # At this resolution the pairs merge but few join the hubs, which stay hubs after contraction.
    pairs = np.arange(2, 9002)
    sources = np.concatenate([pairs[::2], np.zeros(9000, int), np.ones(3000, int)])
    matrix = from_pairs(9002, sources, np.concatenate([pairs[1::2], pairs, pairs[::3]]))
    assert_same(gpuasm.cluster, matrix, gpuasm.CPM(0.3), cuda, effort="fast")


@pytest.mark.parametrize(
    ("n_leaves", "objective"), [(13_000, MODULARITY), pytest.param(2_500_000, ASM, marks=pytest.mark.card)], ids=str
)
def test_a_hub_finds_its_one_best_cluster(cuda, n_leaves, objective):
    # Many light links and a heavy one. The larger hub has more segments than a block has threads.
    leaves, weights = np.arange(1, n_leaves + 1), np.ones(n_leaves * 3 // 2)
    weights[n_leaves // 3] = n_leaves // 4
    weights[n_leaves:] = 50
    sources, targets = np.concatenate([0 * leaves, leaves[::2]]), np.concatenate([leaves, leaves[1::2]])
    matrix = from_pairs(n_leaves + 1, sources, targets, weights)
    labels = gpuasm.label_propagation(matrix, objective, backend="cuda").labels
    assert labels[0] == labels[1 + n_leaves // 3]
    np.testing.assert_array_equal(labels, gpuasm.label_propagation(matrix, objective, backend="cpu").labels)


def test_the_most_batches(cuda, monkeypatch):
    monkeypatch.setattr(leiden, "HUGE", 0)
    assert_same(gpuasm.cluster, planted(300, degree=60, block=100), MODULARITY, cuda, effort="fast")


def test_float32_weights_near_underflow(cuda):
    matrix = planted(200, weights="float32")
    matrix.data[:] *= np.float32(2.0**-120)
    assert_same(gpuasm.cluster, matrix, ASM, cuda, effort="fast")


def test_quality(cuda):
    matrix, labels = every_degree("float64"), np.random.default_rng(0).integers(0, 7, 4600)
    expected = gpuasm.quality(matrix, labels, backend="cpu")
    assert gpuasm.quality(matrix, labels, backend=cuda) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("array", "value", "fault"),
    [
        ("neighbours", -1, "in_range"),
        ("neighbours", 4600, "in_range"),
        ("neighbours", 0, "canonical"),
        ("weights", 9, "symmetric"),
        ("weights", 0.5, "whole"),
    ],
)
def test_validation_finds_a_fault_deep_in_a_hub(cuda, array, value, fault):
    matrix = every_degree("whole")
    for name in ("cpu", cuda):
        graph = gpuasm.Graph(matrix, backend=name)
        assert getattr(graph.backend.validate(graph.storage.rows), fault)
        rows = Rows(*(part.copy() for part in graph.storage.rows))
        offsets = to_host(rows.offsets)
        getattr(rows, array)[int(offsets[np.diff(offsets).argmax()]) + 3000] = value
        assert not getattr(graph.backend.validate(rows), fault)
