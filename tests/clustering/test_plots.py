"""What the pictures hold, and that nothing in them covers anything else."""

import random
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from kind_graphs import KINDS, random_case
from sample_graphs import planted, ring_of_cliques
from test_inspection import TRIVIAL, pyplot  # noqa: F401

import gpuasm
from gpuasm.clustering import layout, plots

pytestmark = [pytest.mark.usefixtures("pyplot"), pytest.mark.filterwarnings("error")]
CLIQUES = gpuasm.CPM(0.5)


def texts(axes):
    axes.figure.canvas.draw()
    assert not any(a.overlaps(b) for a, b in combinations([text.get_window_extent() for text in axes.texts], 2))
    return [text.get_text() for text in axes.texts]


def test_every_node_and_edge_is_drawn_and_the_central_ones_named():
    result = gpuasm.cluster(nx.les_miserables_graph(), gpuasm.Modularity())
    state, axes = random.getstate(), result.plot()
    discs, edges, nodes, _ = axes.collections
    assert len(edges.get_segments()) == result.graph.n_edges
    gaps = np.linalg.norm(nodes.get_offsets() - discs.get_offsets()[result.labels], axis=1)
    assert (gaps < discs.get_widths()[result.labels] / 2).all()
    assert len(np.unique(np.c_[result.labels, nodes.get_facecolors()], axis=0)) == result.n_clusters
    assert texts(axes) == [f"{number}: {name}" for number, (name,) in result.describe(top=1).central.items()]
    assert random.getstate() == state
    np.testing.assert_array_equal(result.plot().collections[2].get_offsets(), nodes.get_offsets())


def test_chosen_clusters():
    result = gpuasm.cluster(ring_of_cliques(7), CLIQUES)
    assert sorted(texts(axes := result.plot(2))) == ["10", "11", "12", "13", "14"]
    assert axes.get_title() == "Cluster 2: 5 nodes"
    assert len(result.plot([0, 1]).collections[1].get_segments()) == 21
    with pytest.raises(ValueError, match="there is no cluster 7 among the 7"):
        result.plot(7)


def test_a_sample_keeps_its_edges(monkeypatch):
    monkeypatch.setattr(plots, "MOST_NODES", 100)
    axes = gpuasm.cluster(
        sp.block_diag([nx.to_scipy_sparse_array(nx.grid_graph([30, 30]))] * 2), gpuasm.ConnectedComponents()
    ).plot()
    _, edges, nodes, _ = axes.collections
    assert 100 <= len(nodes.get_offsets()) < 120 < len(edges.get_segments())
    assert axes.get_title() == f"2 clusters: a sample of {len(nodes.get_offsets())} of 1,800 nodes"


@pytest.mark.parametrize("seed", range(3))
def test_discs_never_overlap(seed):
    generator = np.random.default_rng(seed)
    radii, links = 0.01 + generator.random(60) ** 3, generator.random((60, 60)) ** 20 * seed
    centres = layout.pack_discs(radii, links)
    assert all(abs(centres[a] - centres[b]) > 0.99 * (radii[a] + radii[b]) for a, b in combinations(range(60), 2))


def test_72_clusters_can_all_be_read():
    assert texts(gpuasm.cluster(ring_of_cliques(72), CLIQUES).plot_clusters()) == list(map(str, range(72)))


def test_the_matrix_of_many_clusters_shows_the_largest():
    matrix = ring_of_cliques(2000)
    axes = gpuasm.cluster(matrix, CLIQUES).plot_matrix()
    np.testing.assert_array_equal(axes.images[0].get_array(), matrix[:100, :100].toarray())
    assert axes.get_title() == "The largest 20 of 2,000 clusters"


def test_a_comparison_has_its_matches_on_the_diagonal():
    axes = gpuasm.cluster(ring_of_cliques(3), CLIQUES).compare(list("zzzzzaaaazmmmmm")).plot()
    np.testing.assert_array_equal(axes.images[0].get_array(), [[1, 0, 0], [0.2, 0.8, 0], [0, 0, 1]])
    assert [label.get_text() for label in axes.get_xticklabels()] == ["z", "a", "m"]


def test_names_are_not_formulas():
    name = "$5_to_$10"
    result = gpuasm.update({name: name, "b\n": name}, gpuasm.Graph([(name, "b\n")]), CLIQUES)
    assert texts(result.plot()) == [name, "b\\n"] and texts(result.plot_clusters()) == [name]
    assert texts(result.plot_matrix()) == texts(result.compare(result).plot()) == []


@pytest.mark.parametrize("graph", [*TRIVIAL, *(random_case(kind, n=40).graph() for kind in KINDS)])
def test_trivial_graphs_and_every_kind(graph):
    result = gpuasm.cluster(graph, gpuasm.Modularity())
    assert bool(texts(result.plot())) == bool(result.n_clusters) and len(result.describe()) == result.n_clusters


def test_the_gpu_shows_the_same(cuda, tmp_path):
    matrix, kinds = planted(150, weights="float64"), list("abc") * 50
    results = gpuasm.cluster(gpuasm.Graph(matrix).to_cupy()), gpuasm.cluster(matrix, backend="cpu")

    def seen(result):
        gpuasm.write_graph(result, tmp_path / "out.gexf")
        tables = result.describe({"kind": kinds}), result.compare(results[0].labels).table, result.compare(kinds).table
        drawn = result.plot(results[0].labels[:1]).collections[2].get_offsets().tolist()
        edges = nx.to_dict_of_dicts(result.to_networkx())
        return [table.to_dict() for table in tables], drawn, edges, (tmp_path / "out.gexf").read_bytes()

    assert results[0].backend == cuda and seen(results[0]) == seen(results[1])
