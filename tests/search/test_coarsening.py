"""The shortcuts of large graphs: cheap groups, one contraction of the first level, and borders on the way down."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from promises import faults
from sample_graphs import every_degree, from_pairs, groups, planted, ring_of_cliques
from scipy.sparse.csgraph import connected_components
from test_blocks import spread

import gpuasm
from gpuasm import AdaptiveScaleModularity as ASM
from gpuasm import Graph, Modularity
from gpuasm.backends import to_host
from gpuasm.search import coarsening
from gpuasm.search.leiden import Search

GRID = sp.csr_array(nx.to_scipy_sparse_array(nx.triangular_lattice_graph(40, 40), dtype=float))
SCRAPS = [ring_of_cliques(1, 4), sp.eye_array(2), sp.csr_array((3, 3)), from_pairs(6, np.arange(5), np.arange(1, 6))]
GRAPHS = {
    "stars": planted(1200, degree=24, block=300, mixing=0.02, weights="float32"),
    "trees": GRID,
    "noise": groups(700, 1, 3000, 1),
    "scraps": sp.block_diag([*SCRAPS, planted(900, degree=10, block=100, weights="whole", loops=True), *SCRAPS], "csr"),
}


def search_on(matrix, backend="cpu"):
    graph = Graph(matrix, backend, loops=True)
    return Search(graph.backend, graph.storage.encoded, Modularity(), 0)


@pytest.mark.parametrize("weights", ["unit", "whole", "float32"])
def test_each_node_follows_the_neighbour_with_the_most_weight_for_its_volume(weights):
    matrix = planted(500, weights=weights)
    search, volumes = search_on(matrix), matrix.sum(axis=1)
    targets = np.arange(500) + search.backend.best_neighbours(search.graph.level, np.inf, 7)
    ratings = matrix.toarray() / (volumes + search.graph.unit)
    assert (ratings[np.arange(500), targets] >= ratings.max(axis=1) / 1.021).all()  # ties are broken by 2%


@pytest.mark.parametrize("centre_volume", [np.inf, 1.0])
@pytest.mark.parametrize("name", GRAPHS)
def test_cheap_groups_are_connected_and_few(name, centre_volume):
    matrix = GRAPHS[name]
    labels = coarsening._follow(search_on(matrix), search_on(matrix).graph.level, centre_volume * matrix.data.mean())
    assert faults(matrix, gpuasm.cluster(matrix, initial=labels, fixed=np.ones(len(labels), bool)).labels) == []
    assert len(set(labels)) < 0.6 * len(labels)


def test_a_path_with_rising_weights_is_not_one_tree():
    search = search_on(from_pairs(1000, np.arange(999), np.arange(1, 1000), 1.02 ** np.arange(999) ** 1.1))
    assert np.bincount(search.backend.find_roots(np.r_[np.ones(999), -1].astype(np.int32))).max() < 12


@pytest.mark.parametrize("weights", ["unit", "float32"])
def test_the_gpu_and_row_blocks_take_the_same_steps(cuda, weights):
    matrix = every_degree(weights)
    labels, found = np.random.default_rng(0).integers(0, 3, matrix.shape[0], np.int32), []
    for graph in (Graph(matrix, "cpu"), Graph(matrix, cuda), spread(matrix)):
        backend, encoded = graph.storage.backend, graph.storage.encoded
        steps = [backend.best_neighbours(encoded.level, volume / encoded.unit, 5) for volume in (np.inf, 1.0)]
        outside = backend.outside_degrees(encoded.level, backend.asarray(labels))
        found.append([to_host(each) for each in (outside, *steps, *map(backend.find_roots, steps))])
    rows, columns = matrix.nonzero()
    np.testing.assert_array_equal(found[0][0], np.bincount(rows, labels[rows] != labels[columns], len(labels)))
    np.testing.assert_array_equal(found[1], found[0])
    np.testing.assert_array_equal(found[2], found[0])


def test_splitting_keeps_the_rows_of_each_part():
    matrix = GRAPHS["scraps"]
    search, components = search_on(matrix), connected_components(matrix)[1]
    masks = [components % 2 == 0, components % 2 == 1]
    for mask, level in zip(masks, search.backend.split(search.graph.level, masks), strict=True):
        owners, neighbours, _ = search.on(level).edges_of(np.arange(level.n_nodes))
        np.testing.assert_array_equal([owners, neighbours], matrix[mask][:, mask].nonzero())
        np.testing.assert_array_equal(level.volumes, matrix.sum(axis=1)[mask])


@pytest.mark.parametrize("objective", [Modularity(), ASM("auto")], ids=str)
@pytest.mark.parametrize("name", GRAPHS)
def test_the_same_labels_everywhere(as_if_large, cuda, name, objective):
    matrix, effort = GRAPHS[name], "fast" if name == "noise" else "balanced"
    graphs = Graph(matrix, "cpu"), Graph(matrix, cuda), spread(matrix, whole_entries=2000)
    expected, *others = (gpuasm.cluster(graph, objective, effort=effort) for graph in graphs)
    assert faults(matrix, expected.labels) == []
    for result in others:
        np.testing.assert_array_equal(result.labels, expected.labels)
        assert result.objective == expected.objective
        assert objective == Modularity() or result.stability == expected.stability


@pytest.mark.parametrize("effort", ["fast", "balanced"])
@pytest.mark.parametrize(
    "objective", [Modularity(), Modularity(20), ASM(), ASM(0, 4), gpuasm.CPM(0.05), gpuasm.MapEquation()], ids=str
)
def test_the_shortcuts_lose_little(request, objective, effort):
    matrices = GRID, planted(3000, degree=16, block=150, mixing=0.3, weights="whole")
    thorough = [gpuasm.cluster(matrix, objective).quality for matrix in matrices]
    request.getfixturevalue("as_if_large")
    for matrix, best in zip(matrices, thorough, strict=True):
        quality = gpuasm.cluster(matrix, objective, effort=effort).quality
        assert quality >= best - (0.15 if effort == "fast" else 0.04) * abs(best)


@pytest.mark.parametrize("options", [{"directed": True}, {"bipartite": True}, {"signed": True}], ids=str)
@pytest.mark.parametrize("objective", [Modularity(), ASM("auto")], ids=str)
def test_other_kinds_find_their_groups(as_if_large, cuda, options, objective):
    matrix = groups(800, 4, 8000, 0.1).tocoo()
    if "signed" in options:
        matrix.data[matrix.row // 200 != matrix.col // 200] = -1
    matrix = sp.csr_array(sp.triu(matrix) if "directed" in options else matrix + sp.eye(800) * ("bipartite" in options))
    results = [gpuasm.cluster(Graph(matrix, backend, **options), objective) for backend in ("cpu", cuda)]
    np.testing.assert_array_equal(results[0].labels, results[1].labels)
    assert results[0].compare(np.arange(len(results[0].labels)) % 800 // 200).ari > 0.95
