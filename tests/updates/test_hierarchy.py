"""`hierarchy` against clusters that are taken out and divided one at a time."""

import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from kind_graphs import KINDS, random_case
from promises import faults
from sample_graphs import groups, planted, ring_of_cliques, same_clusters
from shim import counting

import gpuasm
from gpuasm import CPM, Graph, Modularity, hierarchy
from gpuasm.graph.subgraphs import induced_level, layers_inside
from gpuasm.search.dividing import as_own_graphs


@pytest.mark.parametrize("weights", ["unit", "float64"])
@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_the_tree_is_whole(weights, effort):
    matrix = planted(2000, block=100, weights=weights, loops=True)
    tree = hierarchy(matrix, max_size=8, effort=effort)
    frame, table = tree.to_frame(), tree.table()
    assert list(frame) == ["node", "level", "cluster", "parent"]
    assert tree.n_levels >= 3
    assert np.array_equal(tree.at(0), gpuasm.cluster(matrix, Modularity(), effort=effort).labels)
    assert np.array_equal(frame.groupby("node")["cluster"].last(), tree.labels)
    assert np.array_equal(frame.groupby("cluster").size(), table["size"])
    assert np.array_equal(frame.groupby("node")["cluster"].shift(fill_value=-1), frame["parent"])
    assert np.array_equal(frame.groupby("node").cumcount(), frame["level"])
    inner = table[table["children"] > 0]
    assert np.array_equal(table[table["level"] > 0].groupby("parent")["size"].sum(), inner["size"])
    assert inner["children"].min() > 1
    assert inner["size"].min() > 8
    assert np.array_equal(table["undivided"], (table["size"] > 8) & (table["children"] == 0))
    assert table.sort_values(["level", "parent", "size"], ascending=[True, True, False]).index.is_monotonic_increasing
    for level in range(tree.n_levels):
        assert not faults(matrix, tree.at(level))


def test_each_cluster_is_divided_as_well_as_on_its_own():
    """The clusters' volumes lie far apart, so no one resolution would do for all."""
    parts = [groups(n, 5, 6 * n, 0.3, seed=n) * weight for n, weight in ((50, 1e4), (200, 1), (1000, 1e-3))]
    tree = hierarchy(sp.block_diag(parts), gpuasm.ConnectedComponents(), max_size=40)
    for part, labels in zip(parts, np.split(tree.at(1), [50, 250]), strict=True):
        assert gpuasm.quality(part, labels, Modularity()) >= gpuasm.cluster(part, Modularity()).quality - 0.003


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_keeps_its_null_model_in_each_cluster(kind):
    case, halves = random_case(kind), (np.arange(120) % 10 < 3).astype(np.int32)
    graph, labels = case.graph(), np.arange(120, dtype=np.int32) % 10
    whole, nodes = graph.storage.encoded, np.arange(120)
    level, layers = induced_level(graph.backend, whole.level, nodes, halves), layers_inside(graph.layers, nodes, halves)
    search = as_own_graphs(graph.backend, whole, level, halves, layers, 1.0, 0)
    scores = search.scores(search.totals(labels)[1]) * graph.volume
    for half, found in ((halves == 1, scores[:3]), (halves == 0, scores[3:])):
        within, _, expected = case._replace(layers=[layer[half][:, half] for layer in case.layers]).totals(labels[half])
        assert found == pytest.approx(within - expected)
    tree = hierarchy(graph, Modularity(0.7), max_size=6)
    assert tree.n_levels > 1
    assert ("side" in tree.to_frame()) == ("bipartite" in kind)


def test_it_names_what_it_could_not_divide():
    whole = [nx.complete_graph(14), nx.star_graph(12), nx.complete_bipartite_graph(6, 6), nx.complete_graph(4)]
    tree = pickle.loads(pickle.dumps(hierarchy(nx.disjoint_union_all(whole), gpuasm.ConnectedComponents())))
    assert (tree.undivided.tolist(), tree.n_levels) == ([0, 1, 2], 1)
    assert "3 clusters above max_size=10 could not be divided; the largest has 14 nodes" in repr(tree)


def test_the_limit_counts_node_weights_and_includes_its_own_size():
    ring, cliques = ring_of_cliques(4), np.arange(20) // 5
    assert hierarchy(ring, CPM(0), max_size=20).n_levels == 1
    assert same_clusters(hierarchy(ring, CPM(0), max_size=19).labels, cliques)
    tree = hierarchy(Graph(ring, node_weights=[1] * 19 + [30]), CPM(0), max_size=20)
    assert same_clusters(tree.labels, cliques)
    assert tree.undivided.tolist() == [tree.labels[19]]


def test_graphs_without_edges():
    assert hierarchy(np.zeros((0, 0))).to_frame().shape == (0, 4)
    assert hierarchy(np.eye(3), max_size=0.5).undivided.tolist() == [0, 1, 2]


@pytest.mark.parametrize("kind", ["plain", "directed"])
def test_the_same_tree_everywhere(cuda, kind):
    trees = [
        hierarchy(Graph(planted(300, block=50, weights="float32"), backend, directed=kind == "directed"), max_size=6)
        for backend in ("cpu", cuda)
    ]
    assert (trees[1].top.backend, trees[1].n_levels > 2) == ("cuda", True)
    assert trees[0].to_frame().equals(trees[1].to_frame())


@pytest.mark.parametrize("max_size", [0, float("nan"), "10", None])
def test_a_bad_limit(max_size):
    with pytest.raises((TypeError, ValueError), match="max_size must be"):
        hierarchy([(0, 1)], max_size=max_size)


def test_the_edges_stay_on_the_gpu(host_shim):
    graph = Graph(planted(1500, degree=40, block=100), "cuda")
    with counting() as counts:
        assert hierarchy(graph, max_size=20).n_levels > 2
    assert counts["bytes up"] + counts["bytes down"] < 4 * graph.n_edges


def test_a_streamed_graph_gives_the_same(host_shim):
    streamed = Graph(matrix := planted(3000, weights="whole"), "cuda", gpu_memory=900_000)
    assert streamed.in_blocks
    assert hierarchy(streamed).to_frame().equals(hierarchy(Graph(matrix, "cpu")).to_frame())
