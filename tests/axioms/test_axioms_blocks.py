"""The exact optimum, the two-cliques map and the other building blocks, against brute force and closed forms."""

import math

import networkx as nx
import numpy as np
import pytest

import gpuasm
from gpuasm import AdaptiveScaleModularity as ASM
from gpuasm import axioms

# Each with its formula written out afresh, for brute force.
OBJECTIVES = {
    gpuasm.Modularity(): lambda w, v, n, total: w / total - (v / total) ** 2,
    ASM(0, 2): lambda w, v, n, total: w / (2 * v) - 1 / 4 if v else 0,
    ASM(3, 2): lambda w, v, n, total: w / (3 + 2 * v) - (v / (3 + 2 * v)) ** 2,
    gpuasm.CPM(0.3): lambda w, v, n, total: w - 0.3 * n * n,
    gpuasm.objective(lambda w, v, n: w / math.sqrt(v)): lambda w, v, n, total: w / v**0.5 if v else 0,
}


def partitions(nodes):
    if not nodes:
        yield []
        return
    for rest in partitions(nodes[1:]):
        yield [[nodes[0]], *rest]
        yield from ([*rest[:i], [nodes[0], *cluster], *rest[i + 1 :]] for i, cluster in enumerate(rest))


def score(formula, matrix, clusters):
    return sum(formula(matrix[c][:, c].sum(), matrix[c].sum(), len(c), matrix.sum()) for c in clusters)


def is_connected(matrix, cluster):
    return nx.is_connected(nx.from_numpy_array(matrix[cluster][:, cluster]))


def clusters_of(labels):
    return [np.flatnonzero(np.equal(labels, label)).tolist() for label in range(max(labels) + 1)]


def random_matrix(seed, n_nodes):
    random = np.random.default_rng(seed)
    upper = np.triu(random.lognormal(size=(n_nodes, n_nodes)) * (random.random((n_nodes, n_nodes)) < 0.4))
    upper[0, 0] = 1
    return upper + np.triu(upper, 1).T


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_optimum_matches_brute_force(objective):
    for seed in range(12):
        matrix = random_matrix(seed, 1 + seed % 6)
        everything = list(partitions(list(range(len(matrix)))))
        allowed = {False: everything, True: [p for p in everything if all(is_connected(matrix, c) for c in p)]}
        for connected, candidates in allowed.items():
            labels, quality = axioms.optimum(matrix, objective, connected=connected)
            clusters = clusters_of(labels)
            assert sorted(clusters) in map(sorted, candidates)
            assert clusters == sorted(clusters, key=lambda cluster: (-len(cluster), cluster))
            assert quality == pytest.approx(score(OBJECTIVES[objective], matrix, clusters))
            assert quality == pytest.approx(max(score(OBJECTIVES[objective], matrix, p) for p in candidates))


def test_the_unrestricted_optimum_can_be_disconnected():
    matrix = np.diag([0.0, 8, 8, 8, 100])
    for i, j in [(0, 1), (0, 2), (0, 3), (1, 4)]:
        matrix[i, j] = matrix[j, i] = 1
    for objective in (ASM(0, 2), lambda graph, labels: gpuasm.quality(graph, labels, ASM(0, 2))):
        best = axioms.optimum(matrix, objective)
        assert (best.labels.tolist(), best.quality) == ([0, 1, 2, 3, 0], pytest.approx(1801 / 2340))
        assert axioms.optimum(matrix, objective, connected=True).quality == pytest.approx(9082 / 11817)


def test_optimum_at_sixteen_nodes_and_past_its_limit():
    best = axioms.optimum(nx.ring_of_cliques(4, 4), gpuasm.Modularity())
    assert best.labels.tolist() == [node // 4 for node in range(16)]
    assert best.quality == pytest.approx(4 * (12 / 56 - 1 / 16))
    with pytest.raises(ValueError, match="limited to 18 nodes, and this has 19"):
        axioms.optimum(nx.path_graph(19), gpuasm.Modularity())
    with pytest.raises(ValueError, match="limited to 9 nodes"):
        axioms.optimum(nx.path_graph(10), lambda graph, labels: 0)
    pieces = axioms.optimum(nx.disjoint_union(nx.path_graph(5), nx.path_graph(30)), gpuasm.ConnectedComponents())
    assert pieces.labels.tolist() == [1] * 5 + [0] * 30


def test_optimum_of_trivial_graphs_is_singletons():
    for n_nodes in (0, 1, 3):
        best = axioms.optimum(np.zeros((n_nodes, n_nodes)), ASM())
        assert (best.labels.tolist(), best.quality) == (list(range(n_nodes)), 0)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_a_richness_witness_has_the_partition_as_its_only_optimum(objective):
    for labels in ([0, 1, 0, 2, 1], [0, 0, 0, 0], [0, 1, 2]):
        matrix = axioms.richness_witness(objective, labels)
        ranked = sorted((score(OBJECTIVES[objective], matrix, p), sorted(p)) for p in partitions([*range(len(labels))]))
        assert ranked[-1][1] == clusters_of(labels) and ranked[-1][0] > ranked[-2][0] + 1e-9


def test_no_witness_where_there_is_none():
    assert axioms.richness_witness(ASM(0, 1), "ab") is None
    assert axioms.richness_witness(gpuasm.Modularity(1.5), "aaa") is None
    with pytest.raises(ValueError, match="limited to 9 nodes"):
        axioms.richness_witness(ASM(), range(10))


def test_consistent_improvements():
    for seed in range(10):
        matrix, labels = random_matrix(seed, 8), np.arange(8) % 3
        better = axioms.consistent_improvement(matrix, labels, seed=seed).toarray()
        inside = labels[:, None] == labels
        assert (better == better.T).all() and (better != matrix).any()
        assert (better >= matrix)[inside].all() and (better <= matrix)[~inside].all()
        assert axioms.is_consistent_improvement(matrix, better, labels)
        assert not axioms.is_consistent_improvement(better, matrix, labels)
        assert not axioms.is_consistent_improvement(matrix, better + ~inside * 99, labels)
        assert gpuasm.quality(better, labels, ASM(1, 2)) >= gpuasm.quality(matrix, labels, ASM(1, 2))
    with pytest.raises(ValueError, match="same nodes"):
        axioms.is_consistent_improvement(np.eye(2), np.eye(3), [0, 1])


def test_named_nodes_are_matched_by_name():
    path, labels = nx.Graph(["ab", "bc", "cd"]), {"a": 0, "b": 0, "c": 1, "d": 1}
    assert axioms.is_consistent_improvement(path, nx.Graph(["cd", "ab"]), labels)
    assert not axioms.is_consistent_improvement(path, nx.Graph(["ac", "bd"]), labels)
    assert axioms.agree_on_neighbourhood(path, nx.Graph(["xc", "cb", "ba"]), "ab")
    assert not axioms.agree_on_neighbourhood(path, nx.Graph(["xb", "cb", "ba"]), "ab")
    assert not axioms.agree_on_neighbourhood(path, [("a", "b", 1), ("b", "c", 2)], "ab")
    with pytest.raises(ValueError, match="'d' must be in both"):
        axioms.agree_on_neighbourhood(path, nx.Graph(["ab"]), "d")


WEIGHTS = np.geomspace(0.013, 97, 41)


@pytest.mark.parametrize(("m", "g"), [(0, 1.5), (0, 2), (0, 4), (1, 0), (10, 0), (1, 1), (1, 2), (10, 4)])
def test_two_cliques_regions_match_the_closed_form(m, g):
    winner = axioms.two_cliques(ASM(m, g), WEIGHTS, WEIGHTS * 1.01).winner
    w, b = np.meshgrid(WEIGHTS, WEIGHTS * 1.01)
    s = w + b
    numerator = (g + 1) * m**2 + 3 * g**2 * m * s + 2 * g**2 * (g - 1) * s**2
    two_beats_one = b < s**2 * numerator / ((m + g * s) * (m + 2 * g * s) ** 2)
    cut_up = (s**2 > m * w) & (2 * s > m) & (g == 0)
    np.testing.assert_array_equal(np.isin(winner, ["split", "mixed"]), cut_up)
    np.testing.assert_array_equal(winner == "two", two_beats_one & ~cut_up)


def test_two_cliques_under_modularity_and_components():
    winner = axioms.two_cliques(gpuasm.Modularity(), WEIGHTS, WEIGHTS * 1.01).winner
    np.testing.assert_array_equal(winner, np.where(WEIGHTS[:, None] * 1.01 < WEIGHTS, "two", "one"))
    winner = axioms.two_cliques(gpuasm.ConnectedComponents(), [0, 1], [0, 1]).winner
    assert winner.tolist() == [["split", "two"], ["one", "one"]]


@pytest.mark.parametrize("objective", [*OBJECTIVES, ASM(1, 0), ASM(), gpuasm.NormalizedCut(0.2)], ids=repr)
def test_two_cliques_matches_the_exact_optimum(objective):
    within, between = [0.07, 0.9, 13], [0.011, 0.4, 6, 50]
    for size in (2, 3, 4):
        result = axioms.two_cliques(objective, within, between, clique_size=size)
        for (i, j), winner in np.ndenumerate(result.winner):
            matrix = axioms.two_cliques_graph(within[j], between[i], size)
            assert result.quality[i, j] == pytest.approx(axioms.optimum(matrix, objective).quality)
            simple = {"one": [0] * 2 * size, "two": [0] * size + [1] * size}
            optimal = [
                name
                for name, labels in simple.items()
                if gpuasm.quality(matrix, labels, objective) == pytest.approx(result.quality[i, j])
            ]
            assert winner in (optimal or ["split", "mixed"])


def test_two_cliques_refuses_bad_input():
    for options in ({"within": [-1]}, {"between": [np.nan]}, {"within": []}, {"clique_size": 0}, {"clique_size": 99}):
        with pytest.raises(ValueError, match=next(iter(options))):
            axioms.two_cliques(ASM(), **options)


def test_the_plots_draw_each_outcome_in_its_legend_colour():
    pytest.importorskip("matplotlib").use("agg")
    axes = axioms.two_cliques(ASM(0, 2), WEIGHTS, WEIGHTS).plot()
    axes.figure.canvas.draw()
    pixels, legend = np.asarray(axes.figure.canvas.buffer_rgba())[::-1], axes.figure.legends[0]
    colours = {text.get_text(): p.get_facecolor() for text, p in zip(legend.texts, legend.legend_handles, strict=True)}
    for point, outcome in [((10, 0.1), "the two cliques"), ((0.1, 10), "one cluster")]:
        x, y = axes.transData.transform(point).astype(int)
        assert pixels[y, x] / 255 == pytest.approx(colours[outcome], abs=0.01)
    figure = axioms.plot_two_cliques([0, 1], [0, 2], within=WEIGHTS, between=WEIGHTS)
    assert [len(axes.collections) for axes in figure.axes] == [0, 1, 1, 1]
