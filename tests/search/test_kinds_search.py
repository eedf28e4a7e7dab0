"""The search on directed, bipartite, signed and multiplex graphs, and with node weights."""

import numpy as np
import pytest
import scipy.sparse as sp
from kind_graphs import KINDS, random_case
from promises import faults
from sample_graphs import planted, same_clusters
from scipy.sparse.csgraph import connected_components

import gpuasm
from gpuasm import ConstraintError, Graph, Modularity
from gpuasm.axioms.small_graphs import all_partitions
from gpuasm.objectives import DEFAULT
from gpuasm.search import cugraph
from gpuasm.search.overlaps import Overlaps

each_kind = pytest.mark.parametrize("kind", KINDS)


def positive(graph):
    return sp.csr_array(graph.to_scipy() > 0)


def revealed_by(what, seed=0, n=240):
    """A graph whose groups do not show once it is flattened, that flat graph, and the groups."""
    random, groups = np.random.default_rng(seed), np.arange(n) * (2 if what == "direction" else 4) // n
    same = np.equal.outer(groups, groups)

    def edges(chance):
        return np.triu(random.random((n, n)) < chance, 1) * 1.0

    if what == "direction":  # between the groups, all arcs run one way
        upper = edges(0.3)
        turned = upper * (same & (random.random((n, n)) < 0.5))
        return Graph(upper - turned + turned.T, directed=True), upper + upper.T, groups
    if what == "sign":
        upper = edges(0.1)
        return Graph((upper + upper.T) * np.where(same, 1, -1), signed=True), upper + upper.T, groups
    # Dense layers each link a set of nodes at random, and these sets cut across the groups.
    sets = [np.arange(n) % 3 == at for at in range(3)]
    layers = [edges(np.where(same, 0.25, 0.01)), *(edges(0.6 * np.outer(each, each)) for each in sets)]
    layers = [upper + upper.T for upper in layers]
    return Graph.from_layers(layers), sum(layers), groups


@pytest.mark.parametrize("objective", [Modularity(), DEFAULT], ids=["modularity", "default"])
@pytest.mark.parametrize("what", ["direction", "sign", "layer"])
def test_groups_that_only_the_kind_reveals_are_found(what, objective):
    graph, flat, groups = revealed_by(what)
    assert Overlaps.of(gpuasm.cluster(graph, objective).labels, groups).agreement() > 0.95
    assert Overlaps.of(gpuasm.cluster(flat, objective).labels, groups).agreement() < 0.1


@each_kind
def test_optimum_is_the_best_of_all_partitions(kind):
    case = random_case(kind, 1, n=6)
    scores = [case.score(labels, Modularity()) for labels in all_partitions(6)]
    assert gpuasm.axioms.optimum(case.graph(), Modularity()).quality == pytest.approx(max(scores))


def test_the_axioms_relations_refuse_kinds():
    with pytest.raises(ValueError, match="this one is signed"):
        gpuasm.axioms.consistent_improvement(random_case("signed", n=6).graph(), np.zeros(6))


@each_kind
def test_best_matches_brute_force(kind):
    for seed, objective in enumerate([Modularity(), gpuasm.AdaptiveScaleModularity(60, 2)] * 2):
        graph = random_case(kind, seed, n=11).graph()
        best = gpuasm.axioms.optimum(graph, objective, connected=True).quality
        result = gpuasm.cluster(graph, objective, effort="best")
        assert result.quality == pytest.approx(best) and not faults(positive(graph), result.labels)


@each_kind
def test_constraints(kind):
    graph = random_case(kind).graph()
    n_pieces, start = connected_components(positive(graph))[0], np.arange(120) // 30
    for options in (
        {"n_clusters": n_pieces + 1},
        {"n_clusters": 50},
        {"min_size": 17},
        {"min_size": 7, "max_size": 10},
        {"initial": start, "fixed": np.arange(120) % 17 == 0},
    ):
        assert not faults(positive(graph), gpuasm.cluster(graph, Modularity(), **options).labels, **options)


@each_kind
def test_the_other_calls(kind):
    case = random_case(kind)
    graph = case.graph()
    result = gpuasm.cluster(graph)
    assert result.quality == pytest.approx(case.score(result.labels, result.objective))
    assert result.quality >= case.score(np.arange(120) % 10, result.objective) - 1e-9
    swept, voted = gpuasm.sweep(graph, Modularity(), seeds=1, effort="fast"), gpuasm.consensus(graph, seeds=2)
    assert swept.n_clusters[0] < swept.n_clusters[-1] and swept.best().evidence > 0
    assert voted.quality >= np.mean([run.quality for run in voted.runs]) - 1e-9
    spread = gpuasm.label_propagation(graph, Modularity())
    assert spread.quality > 0.6 * result.modularity
    for labels in (*result.levels, swept[0].labels, swept[-1].labels, voted.labels, spread.labels):
        assert not faults(positive(graph), labels)


def test_only_positive_edges_connect():
    # The friends a and b, and c and d, share the enemy e. Only b and c, who are friends too, can join the pairs.
    edges = [("a", "b", 3), ("c", "d", 3), ("b", "c", 1), ("a", "d", -2), *((node, "e", -1) for node in "abcd")]
    graph = Graph(edges, signed=True)
    assert gpuasm.cluster(graph, Modularity()).labels.tolist() == [0, 0, 1, 1, 2]
    assert gpuasm.label_propagation(graph).labels.tolist() == [0, 0, 1, 1, 2]
    for options in ({"n_clusters": 2}, {"min_size": 3}):
        assert gpuasm.cluster(graph, Modularity(), **options).labels.tolist() == [0, 0, 0, 0, 1]
    with pytest.raises(ConstraintError, match="2 connected components along its positive edges"):
        gpuasm.cluster(graph, Modularity(), n_clusters=1)


def test_cugraph_refuses_kinds():
    with pytest.raises(ValueError, match="cugraph backend does not take a directed graph"):
        cugraph.leiden(random_case("directed").graph().storage, Modularity(), 0)


@pytest.mark.parametrize("whole", [True, False])
def test_size_limits_count_node_weights(whole):
    matrix, random = planted(300), np.random.default_rng(0)
    weights = random.integers(1, 9, 300).astype(float) if whole else random.lognormal(-4, 0.7, 300)
    graph, mean = Graph(matrix, node_weights=weights), weights.mean()
    for least, most, more in (
        (None, 7.5 * mean, {}),
        (33.3 * mean, None, {}),
        (12.2 * mean, 16.2 * mean, {}),
        (None, 80.1 * mean, {"n_clusters": 4}),
        (3.5 * mean, None, {"n_clusters": 40}),
        (None, 20.5 * mean, {"initial": np.arange(300) // 50, "fixed": np.arange(300) % 19 == 0}),
    ):
        labels = gpuasm.cluster(graph, Modularity(), min_size=least, max_size=most, **more).labels
        sizes = np.bincount(labels, weights)
        assert (least or 0) <= sizes.min() and sizes.max() <= (most or np.inf) and not faults(matrix, labels, **more)


def test_a_limit_may_be_met_exactly():
    triangles = sp.block_diag([1 - np.eye(3)] * 2)
    graph = Graph(triangles, node_weights=np.full(6, 0.1))
    assert same_clusters(gpuasm.cluster(graph, Modularity(), min_size=0.3, max_size=0.3).labels, np.arange(6) // 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_size": 4.5}, "one node alone weighs 5"),
        ({"max_size": 6, "initial": [0] * 4, "fixed": np.array([False, True, False, True])}, "nodes of weight 7"),
        ({"min_size": 6.5, "max_size": 7}, "has the weight for only 1"),
    ],
)
def test_impossible_weights(options, message):
    with pytest.raises(ConstraintError, match=message):
        gpuasm.cluster(Graph(1 - np.eye(4), node_weights=[1, 2, 3, 5]), Modularity(), **options)


def test_constraints_give_the_same_labels_on_the_gpu_and_in_blocks(cuda):
    case, weights = random_case("signed", n=120), np.arange(120) % 3 + 1.0
    options = {"objective": Modularity(), "effort": "fast", "min_size": 29.5}
    expected = gpuasm.cluster(case.graph(node_weights=weights), **options).labels.tolist()
    graphs = [case.graph(cuda, node_weights=weights, gpu_memory=room) for room in (None, 55_000)]
    assert [graph.in_blocks for graph in graphs] == [False, True]
    assert all(gpuasm.cluster(graph, **options).labels.tolist() == expected for graph in graphs)
