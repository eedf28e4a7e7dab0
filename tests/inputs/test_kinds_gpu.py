"""Graphs of every kind are built on the GPU, and the GPU's scalars serve as names and labels."""

import pickle

import numpy as np
import pytest
from input_support import both_ends, entries
from kind_graphs import KINDS, random_case
from shim import counting

import gpuasm
from gpuasm import Graph

pytestmark = pytest.mark.gpu

TRIANGLES = np.array([(10, 20), (20, 30), (30, 10), (40, 50), (50, 60), (60, 40)]).T


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def assert_same_bits(graph, other):
    assert (graph.kinds, graph.notes, graph.nodes.tolist()) == (other.kinds, other.notes, other.nodes.tolist())
    assert (graph.to_scipy() != other.to_scipy()).nnz == 0
    for name, value in vars(other.kind).items():
        assert np.array_equal(getattr(graph.kind, name), value), name
    for ours, theirs in zip(graph.layers.matrices, other.layers.matrices, strict=True):
        assert (ours != theirs).nnz == 0


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_a_small_matrix_stays_on_the_gpu_and_gives_the_hosts_graph(cupy, kind, whole):
    case = random_case(kind, n=60, whole=whole)
    graph = case._replace(layers=list(map(cupy.asarray, case.layers))).graph("auto")
    for each in (graph, Graph(graph), Graph(graph, node_weights=[2] * 60), Graph(graph, loops=True)):
        assert (each.backend.name, each.from_gpu) == ("cuda", True)
    assert_same_bits(graph, case.graph())
    assert_same_bits(pickle.loads(pickle.dumps(graph)), case.graph())


@pytest.mark.parametrize("weights", ["none", "whole", "float32", "float64"])
@pytest.mark.parametrize(
    "options", [{"directed": True}, {"bipartite": True}, {"signed": True}, {"layer": "tie"}], ids=str
)
def test_edges_on_the_gpu_are_not_copied_to_the_host(host_shim, options, weights):
    random, n_edges = np.random.default_rng(0), 30_000
    table = {"source": random.integers(0, 300, n_edges), "target": random.integers(0, 300, n_edges)}
    if weights != "none":
        values = random.uniform(-1 if "signed" in options else 0.01, 4, n_edges)
        table["weight"] = np.ceil(values) if weights == "whole" else values.astype(weights)
    table |= {"tie": random.integers(0, 3, n_edges)} if "layer" in options else {}
    on_gpu = {name: host_shim.xp.asarray(column) for name, column in table.items()}
    with counting() as counts:
        graph = Graph(on_gpu, **options)
    if weights != "float64":  # sums that round are taken on the host, in one order
        assert counts["bytes down"] + counts["bytes up"] < 3 * n_edges
    assert_same_bits(graph, Graph(table, "cpu", **options))


def test_without_room_on_the_gpu_the_layers_are_built_on_the_host(cupy):
    case = random_case("directed")
    graph = Graph(cupy.asarray(case.layers[0]), directed=True, gpu_memory=10_000)
    assert graph.backend.name == "cpu"
    assert_same_bits(graph, case.graph())


def test_the_gpus_scalars_are_labels(cupy):
    graph = Graph.from_edges(*cupy.asarray(TRIANGLES))
    result = gpuasm.cluster(graph, gpuasm.Modularity())
    by_name = dict(zip(result.nodes, result.labels, strict=True))
    for labels in (by_name, list(result.labels), result.labels.astype(np.float32)):
        assert gpuasm.quality(graph, labels, result.objective) == pytest.approx(0.5)
        again = gpuasm.cluster(graph, initial=labels, fixed=list(result.labels == 0))
        assert (
            again.labels.tolist() == gpuasm.update(labels, graph, result.objective).labels.tolist() == [0] * 3 + [1] * 3
        )
    weights = dict(zip(result.nodes, cupy.arange(1, 7), strict=True))
    assert Graph(graph, node_weights=weights).kind.node_weights.tolist() == [1, 2, 3, 4, 5, 6]
    assert graph.edited(node_weights=weights).kind.node_weights.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("dtype", ["i1", "u4", "i8", "u8", "f4"])
def test_the_gpus_arrays_and_scalars_are_names(cupy, dtype):
    sources, targets = ends = cupy.asarray(TRIANGLES.astype(dtype))
    graph, pairs = Graph.from_edges(sources, targets), list(map(tuple, TRIANGLES.T.tolist()))
    for names in (sources[:3], list(sources[:3])):
        assert graph.edited(remove_nodes=names).nodes.tolist() == [40, 50, 60]
        assert Graph([(5, 10)], nodes=names).nodes.tolist() == [5, 10, 20, 30]
    for edges in (ends.T[:3], list(ends.T[:3]), list(zip(sources[:3], targets[:3], strict=True))):
        assert entries(graph.edited(remove=edges)) == both_ends(pairs[3:])
    for made in (Graph(list(zip(*ends, strict=True))), Graph.from_edges(list(sources), targets, list(cupy.ones(6)))):
        assert entries(made) == both_ends(pairs)
    sided = Graph.from_edges(sources, targets, bipartite=True)
    assert sided.edited(remove_nodes=[(1, sources[0]), (cupy.asarray(0), 20)]).n_nodes == 10
    layered = Graph.from_layers([pairs[:3], pairs[3:]], cupy.asarray([1, 2]))
    assert layered.edited([(10, 40)], layer=cupy.asarray(1)).volume == layered.volume + 4 == 22
