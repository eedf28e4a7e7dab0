"""`apart`, against brute force, exact matchings and planted entities."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from promises import faults, small_problem, within_limits
from sample_graphs import from_pairs, planted, ring_of_cliques, same_clusters, shared_file
from scipy.optimize import linear_sum_assignment

import gpuasm
from benchmarks.linkage import greedy, pair_f1, random_errors
from gpuasm import CPM, ConstraintError, Modularity

PAIRS = [("a1", "b1", 0.9), ("a1", "b2", 0.8), ("a2", "b1", 0.8), ("a3", "b3", 0.7)]
SOURCES = {node: node[0] for pair in PAIRS for node in pair[:2]}


def checked(matrix, *objective, effort="balanced", **constraints):
    result = gpuasm.cluster(matrix, *objective, effort=effort, **constraints)
    assert faults(matrix, result.labels, **constraints) == []
    return result


def groups(result):
    return sorted(map(sorted, result.communities()))


def scores_above(quality, weights, objective, labels):
    members = np.eye(labels.max() + 1)[labels].T
    totals = np.diag(members @ weights @ members.T), members @ weights.sum(axis=1), members.sum(axis=1)
    return objective.scores(*totals, weights.sum()).sum() > quality + 1e-9


@pytest.mark.parametrize("is_alone", [True, False], ids=["alone", "with other constraints"])
def test_small_problems_against_every_partition(is_alone):
    outcomes = []
    for seed in range(40):
        matrix, options = small_problem(seed)
        sources = [source or None for source in np.random.default_rng(seed).integers(0, 4, 6).tolist()]
        options = ({} if is_alone else options) | {"apart": sources}
        objective = [Modularity(), CPM(0.5), gpuasm.AdaptiveScaleModularity()][seed % 3]
        allowed = (labels for labels in within_limits(**options) if not faults(matrix, labels, **options))
        try:
            result = checked(matrix, objective, **options)
        except ConstraintError as error:
            is_possible = next(allowed, None) is not None
            assert not (is_possible and error.impossible), seed
            outcomes.append("missed" if is_possible else "refused")
        else:
            is_better = partial(scores_above, result.quality, matrix.toarray(), result.objective)
            better = filter(is_better, within_limits(**options))
            outcomes.append("best" if all(faults(matrix, labels, **options) for labels in better) else "valid")
    assert "missed" not in outcomes and outcomes.count("valid") <= (0 if is_alone else 2)


def test_two_sources_come_near_the_heaviest_matching():
    matrix, sources, _ = random_errors(500, 2, seed=0)
    weights = matrix[sources == 0][:, sources == 1].toarray()
    heaviest = weights[linear_sum_assignment(weights, maximize=True)].sum()
    assert 0.99 * heaviest < checked(matrix, CPM(0), apart=sources).quality / 2 <= heaviest + 1e-9


def test_two_catalogues_are_matched_with_no_other_option():
    pairs, records = (pd.read_csv(shared_file(f"matching/abtbuy_{name}.csv.gz")) for name in ("pairs", "records"))
    result = gpuasm.cluster(gpuasm.Graph(pairs, nodes=records["node"]), apart=records.set_index("node")["source"])
    assert pair_f1(result.labels, records["entity"].to_numpy()[result.nodes]) > 0.93


@pytest.mark.parametrize("n_sources", [3, 6, 10])
def test_many_sources_are_linked_as_well_as_greedily(n_sources):
    matrix, sources, entities = random_errors(300, n_sources, seed=1)
    result = checked(matrix, apart=sources)
    assert pair_f1(result.labels, entities) >= pair_f1(greedy(matrix, sources), entities)
    assert same_clusters(gpuasm.cluster(matrix, result.objective, apart=sources).labels, result.labels)


def test_more_sources_than_bits_in_a_word():
    ring, cliques = ring_of_cliques(40), np.arange(200) // 5
    sources = 5 * (cliques // 2) + np.arange(200) % 5  # every other bridge joins cliques that could be one cluster
    result = checked(ring, apart=sources)
    assert same_clusters(cliques * 1000 + result.labels, cliques) and result.n_clusters >= 38


def test_a_few_nodes_apart_leave_the_usual_scale_and_divide_a_cluster():
    matrix = planted(400, degree=12, block=50, mixing=0.1)
    result = checked(matrix, apart=["x", "x", *[None] * 398])
    assert result.objective == gpuasm.cluster(matrix).objective and result.n_clusters <= 9
    ring = ring_of_cliques(2)
    assert checked(ring, Modularity(0.1), apart=[None, None, 1] + [None] * 4 + [1, None, None]).sizes.tolist() == [5, 5]


@pytest.mark.parametrize("limits", [{"min_size": 2}, {"n_clusters": 100}, {"n_clusters": 150}], ids=str)
def test_a_perfect_matching_is_found_against_the_weights(limits):
    path = from_pairs(200, np.arange(199), np.arange(1, 200), 1.0 + np.arange(199) % 2)[:20, :20]
    checked(sp.block_diag([path] * 10, "csr"), apart=np.arange(200) % 2, **limits)


@pytest.mark.parametrize(
    "limits", [{"max_size": 3}, {"n_clusters": 400}, {"n_clusters": 230}, {"min_size": 2, "max_size": 4}], ids=str
)
def test_linkage_with_other_limits(limits):
    matrix, sources, entities = random_errors(200, 5, seed=2)
    assert pair_f1(checked(matrix, apart=sources, **limits).labels, entities) > 0.5


@pytest.mark.parametrize("limits", [{"n_clusters": 4}, {"n_clusters": 6, "min_size": 60, "max_size": 70}], ids=str)
def test_a_few_nodes_apart_with_other_limits(limits):
    checked(planted(400, degree=12), Modularity(), apart=[at // 3 if at < 30 else None for at in range(400)], **limits)


@pytest.mark.parametrize("kind", ["directed", "bipartite", "signed"])
def test_kinds_of_graph(kind):
    graph = gpuasm.Graph(PAIRS + [("a3", "b2", -0.5)] * (kind == "signed"), **{kind: True})
    for objective in ([], [Modularity(0.5)]):
        assert groups(gpuasm.cluster(graph, *objective, apart=SOURCES)) == [["a1", "b2"], ["a2", "b1"], ["a3", "b3"]]


def test_a_function_of_sums_at_the_best_effort():
    checked(ring_of_cliques(3), gpuasm.MapEquation(), effort="best", apart=np.arange(15) % 4)


def test_one_free_node_with_a_fractional_loop():
    assert gpuasm.cluster(np.array([[0.3]]), apart=[None]).n_clusters == 1


def test_update_keeps_the_sources_and_takes_new_ones():
    result = pickle.loads(pickle.dumps(gpuasm.cluster(PAIRS, apart=SOURCES)))
    later = gpuasm.update(
        result,
        result.graph.edited(add=[("a4", "b3", 0.95), ("c1", "a1", 0.9), ("c1", "b2", 0.9)]),
        apart={"a4": "a", "c1": "c"},
    )
    assert groups(later) == [["a1", "b2", "c1"], ["a2", "b1"], ["a3"], ["a4", "b3"]]
    assert ["a2", "b1"] in groups(gpuasm.update(later, later.graph.edited(add=[("a2", "a3", 5.0)])))
    assert ["a2", "b1"] not in groups(gpuasm.update(later, later.graph, apart={"a2": "b"}))
    held = gpuasm.update(result, later.graph, apart={"a4": "a", "c1": "c"}, hold=True)
    assert groups(held) == [["a1", "b2", "c1"], ["a2", "b1"], ["a3", "b3"], ["a4"]]
    assert gpuasm.update(result, result.graph.edited(remove_nodes=["a3"]), apart=SOURCES).n_clusters == 3
    with pytest.warns(UserWarning, match="no source for 2 nodes"):
        gpuasm.update(result, later.graph)


def test_update_parts_labels_that_hold_a_source_twice():
    later = gpuasm.update(dict.fromkeys(SOURCES, "all"), PAIRS, gpuasm.AdaptiveScaleModularity("auto"), apart=SOURCES)
    assert groups(later) == groups(gpuasm.cluster(PAIRS, apart=SOURCES))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"apart": SOURCES | {"z9": "a"}}, ValueError, "a source for node 'z9', which the graph lacks"),
        ({"apart": [0, 1]}, ValueError, "apart must hold one label for each of the 6 nodes"),
        ({"apart": "source"}, TypeError, "apart must be a sequence"),
        ({"n_clusters": 2}, ConstraintError, "n_clusters=2, apart is impossible: .* at least 3 clusters"),
        ({"min_size": 3}, ConstraintError, "min_size=3, apart is impossible: a component of 4 nodes"),
        ({"initial": {"a1": 0, "a2": 0}, "fixed": {"a1": True, "a2": True}}, ConstraintError, "the source 'a'"),
        ({"objective": gpuasm.ConnectedComponents()}, ValueError, "no constraints"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        gpuasm.cluster(PAIRS, **{"apart": SOURCES} | options)
