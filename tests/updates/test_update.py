"""What `update` promises."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from kind_graphs import KINDS, random_case
from promises import faults
from sample_graphs import groups, planted, ring_of_cliques, same_clusters

import gpuasm
from gpuasm import CPM, AdaptiveScaleModularity, Graph, Modularity, update
from gpuasm.search import incremental

LOCAL = [AdaptiveScaleModularity(resolution=4), AdaptiveScaleModularity(0, 4), CPM(0.15)]
POTTS = CPM(0.4)


@pytest.fixture(params=["small", "large", "overhaul"])
def regime(request, monkeypatch):
    """Also as on a large graph, where only worn clusters are reworked, or from time to time all near a change."""
    if request.param != "small":
        monkeypatch.setattr(incremental, "CHEAP", 0)
        monkeypatch.setattr(incremental, "WORN_GRAPH", 0 if request.param == "overhaul" else 9)


def clique(nodes):
    return list(combinations(nodes, 2))


def by_name(result):
    return dict(zip(result.nodes.tolist(), result.labels.tolist(), strict=True))


def members(result):
    return dict(zip(result.clusters.tolist(), result.communities(), strict=True))


def told(result):
    return {row.cluster: row.change for row in result.changes().itertuples()}


def random_edit(graph, random, weight=1.0):
    """The edit, and the ids of the nodes that it changes."""
    pairs = graph.nodes[np.transpose(sp.triu(graph.to_scipy()).nonzero())]
    gone = random.choice(graph.nodes, random.integers(2))
    remove, ends = pairs[random.choice(len(pairs), 2)], random.choice(np.setdiff1d(graph.nodes, gone), 3).tolist()
    new = int(graph.nodes.max()) + 1
    add = [(ends[0], ends[1], weight), (ends[2], new, weight), (new, new + 1, weight)]
    changed = {*gone, *remove.ravel(), *ends, *pairs[np.isin(pairs, gone).any(axis=1)].ravel()}
    return {"add": add, "remove": remove, "remove_nodes": gone}, changed


def sheltered(result, changed):
    """The clusters with no changed node in them or in a neighbouring cluster."""
    touched = np.isin(result.labels, result.labels[np.isin(result.nodes, list(changed))])
    near = touched | (abs(result.graph.to_scipy()) @ touched > 0)
    return {label: nodes for label, nodes in members(result).items() if label not in set(result.labels[near].tolist())}


@pytest.mark.parametrize("objective", LOCAL)
@pytest.mark.parametrize("weights", ["unit", "float64"])
def test_clusters_away_from_the_changes_come_back_exactly(objective, weights, regime):
    """The heavier edges change the fixed-point unit of the whole graph."""
    random, n_checked = np.random.default_rng(0), 0
    result = gpuasm.cluster(planted(600, degree=5, block=10, mixing=0.04, weights=weights), objective, effort="fast")
    for step, weight in enumerate([1, 1, 0.3, 1e3, 1, 1e9]):
        edit, changed = random_edit(result.graph, random, weight)
        later = update(result, result.graph.edited(**edit), seed=step)
        safe = sheltered(result, changed)
        assert safe.items() <= members(later).items()
        assert not faults(later.graph.to_scipy(), later.positions)
        assert later.objective == result.objective
        assert later.quality == pytest.approx(gpuasm.quality(later.graph, by_name(later), result.objective), 1e-11)
        result, n_checked = later, n_checked + len(safe)
    assert n_checked > 100


@pytest.mark.parametrize("options", [{"directed": True}, {"signed": True}, {"node_weights": np.arange(1, 301) / 150}])
def test_so_they_do_on_other_kinds_of_graph(options, regime):
    random, matrix = np.random.default_rng(1), planted(300, degree=6, block=10, mixing=0.03)
    if "node_weights" not in options:
        matrix = sp.triu(matrix).tocsr()
        matrix.data[::10] *= -1 if "signed" in options else 3
    result = gpuasm.cluster(Graph(matrix, **options), LOCAL[2 if "node_weights" in options else 0])
    for _ in range(3):
        edit, changed = random_edit(result.graph, random, 0.7)
        later = update(result, result.graph.edited(edit["add"], remove_nodes=edit["remove_nodes"]))
        safe = sheltered(result, changed)
        assert len(safe) > 5
        assert safe.items() <= members(later).items()
        assert not faults(later.graph.to_scipy().maximum(0), later.positions)
        assert later.quality == pytest.approx(gpuasm.quality(later.graph, later), 1e-11)
        result = later


def test_a_poor_or_disconnected_cluster_is_left_alone_too(regime):
    graph, labels = Graph(ring_of_cliques(12)), np.arange(60) // 5
    labels[25:30], labels[42] = 7, 99
    later = update(labels, graph.edited([(0, 60), (1, 60), (2, 60)]), POTTS, since=graph)
    assert later.labels.tolist() == [*labels, 0]


@pytest.mark.parametrize("regime", ["small", "large"], indirect=True)
def test_an_untouched_cluster_in_pieces_can_take_a_node(regime):
    graph = Graph(
        [
            *clique(range(4)),
            *clique(range(4, 8)),
            (
                8,
                0,
            ),
            (8, 1),
            (8, 2),
            (8, 9),
        ]
    )
    later = update([0] * 8 + [1, 1], graph.edited(remove=[(8, 9)]), CPM(0.2), since=graph)
    assert later.labels.tolist() == [0] * 9 + [1]


@pytest.mark.parametrize("objective", [*LOCAL, Modularity(), gpuasm.MapEquation(), gpuasm.ConnectedComponents()])
def test_no_change_changes_nothing(objective):
    matrix = planted(300, mixing=0.5)
    result = gpuasm.cluster(matrix, objective, effort="fast")
    order = np.random.default_rng(0).permutation(300)
    shuffled = pd.DataFrame(matrix.toarray()[order][:, order], order, order)
    for graph in (result.graph, result.graph.edited(), matrix, shuffled):
        later = update(result, graph, seed=5)
        assert by_name(later) == by_name(result)
        assert set(later.changes()["change"]) == {"kept"}
        assert later.quality == pytest.approx(result.quality)


def test_what_became_of_each_cluster(regime):
    a, b, c, d, e, f, g = (range(10 * at, 10 * at + size) for at, size in enumerate([9, 8, 7, 6, 5, 4, 3]))
    result = gpuasm.cluster([edge for nodes in (a, b, c, d, e, f, g) for edge in clique(nodes)], POTTS)
    add = [(x, y) for x in b for y in d] + [(x, 99) for x in c] + clique([70, 71, 72])
    later = update(
        result, result.graph.edited(add, [(x, y) for x in a[:3] for y in a[3:] if (x, y) != (0, 3)], [40, *g])
    )
    assert members(later) == {
        **{0: set(a[3:]), 1: {*b, *d}, 2: {*c, 99}, 4: set(e[1:]), 5: set(f)},
        **{7: set(a[:3]), 8: {70, 71, 72}},
    }
    assert later.changes().to_numpy(na_value="").tolist() == [
        [0, "split", 9, 6, 0, 3, ""],
        [1, "merged", 8, 14, 6, 0, ""],
        [2, "grew", 7, 8, 1, 0, ""],
        [4, "shrank", 5, 4, 0, 1, ""],
        [5, "kept", 4, 4, 0, 0, ""],
        [7, "split", 0, 3, 3, 0, 0],
        [8, "new", 0, 3, 3, 0, ""],
        [3, "merged", 6, 0, 0, 6, 1],
        [6, "ended", 3, 0, 0, 3, ""],
    ]
    ended = pickle.loads(pickle.dumps(update(later, later.graph.edited(remove_nodes=[70, 71, 72]))))
    assert by_name(update(ended, ended.graph.edited([(80, 81)])))[80] == 9


def test_large_clusters_split_and_merge_when_the_changes_pile_up():
    matrix = groups(12_000, 24, 120_000, 0.02)
    result, random = gpuasm.cluster(matrix, AdaptiveScaleModularity(resolution=1 / 4)), np.random.default_rng(0)
    assert result.n_clusters == 24
    bridges = np.unique(random.integers(0, 500, (700, 2)), axis=0) + np.array([0, 500])
    bridges = bridges[matrix[bridges[:, 0], bridges[:, 1]] == 0]
    merged = update(result, result.graph.edited(bridges))
    assert same_clusters(merged.labels, np.maximum(np.arange(12_000) // 500, 1))
    split = update(merged, merged.graph.edited(remove=bridges))
    assert same_clusters(split.labels, result.labels)
    assert np.array_equal(split.labels[1000:], result.labels[1000:])


@pytest.mark.parametrize("objective", [AdaptiveScaleModularity(resolution=1), Modularity()])
def test_a_long_chain_follows_groups_that_dissolve_and_form(objective, monkeypatch):
    monkeypatch.setattr(incremental, "CHEAP", 0)
    random, before = np.random.default_rng(0), groups(480, 6, 3000, 0.15)
    order = random.permutation(480)
    after = groups(480, 8, 3000, 0.15)[order][:, order]
    gone, come = (
        random.permutation(np.argwhere(np.triu((a > b).toarray()))) for a, b in ((before, after), (after, before))
    )
    result = gpuasm.cluster(before, objective)
    for remove, add in zip(np.array_split(gone, 100), np.array_split(come, 100), strict=True):
        result = update(result, result.graph.edited(add, remove))
    assert result.quality >= gpuasm.cluster(after, result.objective).quality - 0.002


def test_under_modularity_a_change_far_away_merges_clusters():
    ring = ring_of_cliques(10)
    grown = sp.block_diag([ring, ring_of_cliques(3, 20)])
    for objective, stays in ((AdaptiveScaleModularity(), True), (Modularity(), False)):
        result = gpuasm.cluster(ring, objective)
        assert result.n_clusters == 10
        assert np.array_equal(update(result, grown).labels[:50], result.labels) == stays


def test_hold_places_only_the_new_nodes():
    graph, labels = Graph(ring_of_cliques(4)), np.array([3, 3, 8, 8] * 5)  # poor on purpose
    add = [(20, node) for node in (0, 1, 4, 5, 8, 9, 12)] + clique(range(21, 26)) + [(21, 2)]
    later = update(labels, graph.edited(add), CPM(0.3), since=graph, hold=True)
    assert later.labels.tolist() == [*labels, 3, *[9] * 5]
    held = update([*labels, *[None] * 6], later.graph, CPM(0.3), hold=True)
    assert update(held, held.graph).labels.tolist() == later.labels.tolist()


def test_a_held_cluster_in_pieces_does_not_swallow_a_new_group():
    cliques = [(a, b) for a in range(30) for b in range(a) if a // 10 == b // 10]
    old = dict.fromkeys(range(10), "a") | dict.fromkeys(range(10, 20), "b") | {30: "a"}
    later = gpuasm.update(old, [*cliques, (30, 20)], gpuasm.Modularity(), hold=True)
    assert later.labels.tolist() == ["a"] * 10 + ["b"] * 10 + ["new-1"] * 10 + ["a"]


@pytest.mark.parametrize(
    ("names", "new"),
    [
        (["T cell", "B cell", "NK"], "new-1"),
        (["new-4", "B cell", "NK"], "new-5"),
        (["0", "9", "10"], "11"),
        ([-1, 5, 10**12], 10**12 + 1),
        ([2.0, 0.0, 1.0], 3),
        ([("a", 1), 2, "c"], "new-1"),
    ],
)
@pytest.mark.parametrize("hold", [False, True])
def test_labels_of_any_type_are_kept(names, new, hold):
    graph, old = Graph(ring_of_cliques(4)), [names[node // 5] for node in range(14)]
    for labels in (dict(enumerate(old)), old + [None] * 6, pd.Series(old, list(range(14))).reindex(range(20))):
        later = update(labels, graph, POTTS, hold=hold)
        assert later.labels.tolist() == [*old, names[2], *[new] * 5]
        assert told(later) == {names[0]: "kept", names[1]: "kept", names[2]: "grew", new: "new"}


def test_a_result_with_text_labels_does_all_that_others_do():
    labels = dict(enumerate(["z"] * 5 + ["a"] * 5 + ["m"] * 5)) | {99: "gone"}
    later = pickle.loads(
        pickle.dumps(update(labels, Graph(ring_of_cliques(3)).edited([(0, 15), (1, 15), (2, 15)]), POTTS))
    )
    assert told(later) == {"a": "kept", "m": "kept", "z": "grew", "gone": "ended"}
    assert later.table()["size"].to_dict() == {"a": 5, "m": 5, "z": 6}
    assert later.to_frame()["cluster"].tolist() == later.labels.tolist()
    assert later.clusters[later.memberships().argmax(axis=1)].tolist() == later.labels.tolist()
    assert later.cluster_graph().to_scipy().diagonal().tolist() == [20, 20, 26]
    assert later.subcluster("z", CPM(9)).n_clusters == 8
    assert (later.stability, later.levels[-1] is later.labels) == (1, True)
    assert gpuasm.quality(later.graph, later) == pytest.approx(later.quality)
    assert "<td>z</td>" in later._repr_html_()
    assert [text.get_text() for text in later.plot_clusters().texts] == ["z", "a", "m"]
    assert later.plot_matrix().images
    assert update(later.to_frame(), later.graph, POTTS).labels.tolist() == later.labels.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_graph(kind, regime):
    case, edited = random_case(kind), random_case(kind)
    result = gpuasm.cluster(case.graph(), AdaptiveScaleModularity())
    swap = np.arange(120)
    swap[[50, 51]] = 51, 50
    edited.layers[:] = [layer[swap][:, swap] for layer in case.layers]
    later = update(result, edited.graph())
    assert later.quality == pytest.approx(edited.score(later.labels, result.objective))
    assert later.quality >= edited.score(result.labels[swap], result.objective) - 1e-9
    assert np.mean(later.labels == result.labels[swap]) > 0.9


def test_node_weights_count_and_carry_over():
    edges = clique(range(4)) + clique(range(4, 8))
    result = gpuasm.cluster(Graph(edges, node_weights=[1] * 7 + [30]), CPM(0.1))
    assert update(result, [*edges, (8, 0), (8, 1)]).labels.tolist() == [*result.labels, 0]
    assert update(result, result.graph.edited(node_weights={7: 1})).labels.tolist() == [0] * 4 + [1] * 4


def test_new_data_is_read_by_the_earlier_rules():
    calls = pd.DataFrame({"cost": 9, "to": [1, 2, 0], "by": [0, 1, 2], "minutes": [2, 3, 4]})
    result = gpuasm.cluster(Graph(calls, source="by", target="to", weight="minutes", directed=True))
    assert (graph := update(result, calls[:2]).graph).kinds == ("directed",)
    assert graph.volume == update(result, [(0, 1, 2), (1, 2, 3)]).graph.volume == 10
    layered = gpuasm.cluster(Graph.from_layers([[(0, 1)], [(1, 2)]], [1, 3]))
    assert update(layered, [[(0, 1)], [(1, 2), (2, 3)]]).graph.volume == 14


def test_size_limits_carry_over():
    result = gpuasm.cluster(ring_of_cliques(8, 6), CPM(0.01), max_size=6)
    later = update(result, result.graph.edited([(48, 0), (48, 1)]))
    assert not faults(later.graph.to_scipy(), later.positions, max_size=6)
    assert np.array_equal(later.labels[12:42], result.labels[12:42])


def test_size_limits_hold_under_another_objective_but_not_for_labels():
    result = gpuasm.cluster(ring_of_cliques(8, 6), CPM(0.01), max_size=6)
    assert update(result, result.graph, CPM(0.001)).sizes.max() == 6
    assert update(result.to_frame(), result.graph, CPM(0.001)).sizes.max() > 6


def test_overlapping_clusters_are_refused():
    graph = Graph(clique("abc"))
    with pytest.raises(ValueError, match="two different values for node 'a'"):
        update(pd.DataFrame({"node": list("aab"), "cluster": [0, 1, 1]}), graph, POTTS)
    tree = gpuasm.hierarchy(graph)
    with pytest.raises(TypeError, match=r"tree\.top"):
        update(tree, graph, POTTS)
    assert update(tree.top, graph, POTTS).n_clusters == 1


def test_a_cluster_with_a_tuple_for_a_label_can_be_divided():
    labels = dict.fromkeys("abc", ("T", 1)) | dict.fromkeys("wxyz", ("T", 2))
    later = update(labels, clique("abc") + clique("wxyz"), POTTS)
    counts = [later.subcluster(chosen, CPM(9)).n_clusters for chosen in (("T", 1), [("T", 2)], later.clusters)]
    assert counts == [4, 5, 7]


@pytest.mark.parametrize("hold", [False, True])
def test_an_objective_that_is_no_sum(hold):
    result = gpuasm.cluster(ring_of_cliques(6), gpuasm.MapEquation())
    later = update(result, result.graph.edited([*clique(range(30, 35)), (30, 0), (35, 6), (35, 7)]), hold=hold)
    assert later.labels.tolist() == [*result.labels, *[6] * 5, 1]


def test_a_graph_that_starts_empty_gets_its_scale_from_its_first_edges():
    empty, graph = gpuasm.cluster([]), ring_of_cliques(6)
    assert update(update(empty, empty.graph), Graph(graph)).objective == gpuasm.cluster(graph).objective


def test_graphs_without_edges_or_nodes():
    result = gpuasm.cluster([(0, 1), (1, 2)], CPM(0.1))
    assert update(result, result.graph.edited(remove=[(0, 1), (1, 2)])).labels.tolist() == [0, 1, 2]
    empty = update(result, result.graph.edited(remove_nodes=[0, 1, 2]))
    assert (told(empty), update(empty, [(5, 6)]).labels.tolist()) == ({0: "ended"}, [1, 1])


@pytest.mark.parametrize(
    ("kind", "regime"),
    [("plain", "large"), ("plain", "overhaul"), ("directed signed multiplex", "large")],
    indirect=["regime"],
)
def test_the_same_labels_everywhere(cuda, kind, regime):
    edit = {"add": [(0, 50, 2.5), (3, 200, 1), (200, 201, 1), (9, 70, 40)], "remove_nodes": [5]}
    outcomes = []
    for backend in ("cpu", cuda):
        graph = Graph(planted(150, weights="float32"), backend) if kind == "plain" else random_case(kind).graph(backend)
        result = gpuasm.cluster(graph, AdaptiveScaleModularity(), effort="fast")
        changed = graph.edited(**edit, layer=None if kind == "plain" else 0)
        runs = [update(result, changed), update(result, Graph(changed, backend)), update(result, changed, hold=True)]
        assert {run.backend for run in runs} == {backend}
        outcomes.append([run.labels.tolist() for run in runs])
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][0] == outcomes[0][1]


@pytest.mark.parametrize("as_labels", [False, True])
def test_a_graph_that_shares_no_node_starts_afresh_under_new_labels(as_labels):
    result = gpuasm.cluster(clique("abc"), POTTS)
    with pytest.warns(UserWarning, match=r"none of the graph's nodes \('x', 'y', 'z'\) had a label"):
        later = update(result.to_frame() if as_labels else result, clique("xyz"), POTTS)
    assert told(later) == {1: "new", 0: "ended"}


def test_a_cluster_that_keeps_its_size_has_not_grown():
    result = gpuasm.cluster(clique(range(20)), POTTS)
    assert update(result, clique(range(1, 21))).changes().to_numpy()[0, :6].tolist() == [0, "changed", 20, 20, 1, 1]


def test_faults():
    result = gpuasm.cluster([("a", "b")])
    with pytest.raises(TypeError, match="needs an objective"):
        update({"a": 0}, result.graph)
    assert update({"a": 0}, result.graph, AdaptiveScaleModularity("auto")).labels.tolist() == [0, 0]
    with pytest.raises(TypeError, match="hold must be True or False"):
        update(result, result.graph, hold=[True, False])
    with pytest.raises(ValueError, match="since is for labels"):
        update(result, result.graph, since=result.graph)


def test_a_streamed_graph_gives_the_same(host_shim, regime):
    matrix, edit = planted(3000, weights="whole"), {"add": [(0, 3000, 1), (0, 70, 30)], "remove_nodes": [9]}
    result = gpuasm.cluster(Graph(matrix, "cpu"), AdaptiveScaleModularity(), effort="fast")
    changed = result.graph.edited(**edit)
    streamed = Graph(changed, "cuda", gpu_memory=900_000)
    assert streamed.in_blocks
    assert np.array_equal(update(result, streamed).labels, update(result, changed).labels)
