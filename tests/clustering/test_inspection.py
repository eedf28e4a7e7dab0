"""Levels, the table, the graph of clusters, sub-clusters, and how a result shows itself."""

import pickle
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from promises import faults
from sample_graphs import planted, ring_of_cliques, same_clusters

import gpuasm
from gpuasm import AdaptiveScaleModularity as ASM
from gpuasm import Modularity

MATRIX = sp.block_diag([planted(500, weights="float64", loops=True), sp.csr_array((2, 2)), ring_of_cliques(3)], "csr")
TRIVIAL = [np.zeros((0, 0)), np.zeros((3, 3)), np.eye(2), np.ones((4, 4))]


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


@pytest.mark.parametrize("objective", [ASM(), ASM(0, 2), Modularity(0.1), gpuasm.UnnormalizedCut()], ids=str)
def test_levels_are_nested_connected_and_end_in_the_labels(objective):
    result = gpuasm.cluster(MATRIX, objective)
    assert "levels" not in vars(result)
    assert len(result.levels) >= 2 and result.levels[-1] is result.labels
    for fine, coarse in pairwise(result.levels):
        assert len(set(zip(fine, coarse, strict=True))) == fine.max() + 1 > coarse.max() + 1
        assert faults(MATRIX, fine) == [] and (np.diff(np.bincount(fine)) <= 0).all()


def test_levels_show_the_cliques_inside_merged_clusters():
    result = gpuasm.cluster(ring_of_cliques(300), Modularity())
    cliques = np.arange(1500) // 5
    whole = [
        np.mean([len(set(level[cliques == c])) == 1 == len(set(cliques[level == level[5 * c]])) for c in range(300)])
        for level in result.levels
    ]
    assert max(whole) > 0.3 > whole[-1]


def test_levels_of_a_cluster_that_fixed_nodes_tie_across_components():
    fixed = np.isin(np.arange(517), [0, 500, 510])
    levels = gpuasm.cluster(MATRIX, initial=np.zeros(517, int), fixed=fixed).levels
    assert all(len(set(zip(fine, coarse, strict=True))) == fine.max() + 1 for fine, coarse in pairwise(levels))


def test_the_table_agrees_with_networkx():
    karate = nx.karate_club_graph()
    result = gpuasm.cluster(karate, Modularity())
    table = result.table()
    for number, nodes in enumerate(result.communities()):
        within, volume = 2 * karate.subgraph(nodes).size("weight"), nx.volume(karate, nodes, "weight")
        conductance = nx.conductance(karate, nodes, weight="weight")
        expected = [len(nodes), volume, within, conductance, within / 462 - (volume / 462) ** 2]
        assert table.loc[number, :"quality"].tolist() == pytest.approx(expected)
    assert table.quality.sum() == pytest.approx(result.quality)


def test_the_graph_of_clusters_keeps_the_weights_and_the_score():
    result = gpuasm.cluster(MATRIX)
    members, graph = np.eye(result.n_clusters)[result.labels], result.cluster_graph()
    np.testing.assert_allclose(graph.to_scipy().toarray(), members.T @ MATRIX @ members)
    assert gpuasm.quality(graph, graph.nodes, result.objective) == pytest.approx(result.quality)


@pytest.mark.parametrize("objective", [ASM(), Modularity()], ids=str)
def test_a_subcluster_is_the_clustering_of_its_own_graph(objective):
    result = gpuasm.cluster(MATRIX, objective)
    divided, chosen = result.subcluster([2, 0], seed=3), np.isin(result.labels, [0, 2])
    assert same_clusters(divided.labels[~chosen], result.labels[~chosen])
    for inside in (result.labels == 0, result.labels == 2):
        assert same_clusters(
            divided.labels[inside], gpuasm.cluster(MATRIX[inside][:, inside], objective, seed=3).labels
        )
    assert divided.n_clusters > result.n_clusters + 1 and faults(MATRIX, divided.labels) == []
    assert divided.quality == pytest.approx(gpuasm.quality(MATRIX, divided, objective))
    assert result.subcluster(1, gpuasm.NormalizedCut(1), n_clusters=2).n_clusters == result.n_clusters + 1


@pytest.mark.parametrize("clusters", [-1, [0, 99], "0", [0.5]])
def test_unknown_clusters_are_refused(clusters):
    with pytest.raises(ValueError, match=r"there is no cluster .* among the 3"):
        gpuasm.cluster(ring_of_cliques(3)).subcluster(clusters)


def test_repr_and_notebook_view():
    def score(within, volume, size, total):
        return within / total - (volume / total) ** 2

    score.__name__ = "<script>"
    result = gpuasm.cluster(ring_of_cliques(12), gpuasm.objective(score))
    assert "60 nodes into 12 clusters (sizes 5, 5, 5, 5, 5, ...)" in repr(result)
    page = result._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert page.count("<td>5</td><td>22</td><td>20</td><td>0.09091</td>") == 10 and "2 more" in page


def test_a_pickled_result_still_has_its_levels():
    result = gpuasm.cluster(MATRIX)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).levels, result.levels)


def test_the_matrix_plot_shows_blocks(pyplot):
    order = np.random.default_rng(0).permutation(30)
    blocks = sp.block_diag([np.ones((20, 20)), np.ones((10, 10))]).toarray()
    axes = gpuasm.cluster(blocks[order][:, order], Modularity()).plot_matrix()
    np.testing.assert_array_equal(axes.images[0].get_array(), blocks)


def test_the_cluster_plot_has_each_cluster_and_link(pyplot):
    links, dots = gpuasm.cluster(ring_of_cliques(7)).plot_clusters().collections
    assert len(links.get_segments()) == 7 == len(np.unique(dots.get_offsets().round(1), axis=0))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("matrix", TRIVIAL, ids=["empty", "edgeless", "loops", "clique"])
@pytest.mark.parametrize("objective", [ASM(), gpuasm.ConnectedComponents()], ids=str)
def test_trivial_results_can_be_inspected(matrix, objective, pyplot):
    result = gpuasm.cluster(matrix, objective)
    assert result.levels[-1] is result.labels and result.cluster_graph().n_nodes == result.n_clusters
    assert result.table().conductance.tolist() == [0] * result.n_clusters
    assert result.subcluster(range(result.n_clusters)).n_clusters == result.n_clusters
    assert "<table>" in result._repr_html_() and result.plot_matrix().images and result.plot_clusters().get_title()


def assert_same_inspection(result, on_cpu, to_host):
    np.testing.assert_array_equal([to_host(level) for level in result.levels], on_cpu.levels)
    np.testing.assert_allclose(result.table(), on_cpu.table())
    np.testing.assert_array_equal(to_host(result.subcluster(0).labels), on_cpu.subcluster(0).labels)
    assert (result.cluster_graph().to_scipy() != on_cpu.cluster_graph().to_scipy()).nnz == 0


def test_cuda_gives_the_same(cuda):
    matrix = planted(150, weights="whole")
    on_cuda, on_cpu = (gpuasm.cluster(matrix, Modularity(), effort="fast", backend=name) for name in (cuda, "cpu"))
    assert_same_inspection(on_cuda, on_cpu, np.asarray)


@pytest.mark.gpu
def test_data_on_the_gpu_stay_there(pyplot):
    result = gpuasm.cluster(gpuasm.Graph(MATRIX).to_cupy())
    assert_same_inspection(result, gpuasm.cluster(MATRIX, backend="cpu"), lambda labels: labels.get())
    assert "<table>" in result._repr_html_() and result.plot_matrix().images and result.plot_clusters().collections
