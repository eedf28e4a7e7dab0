"""`Graph.edited` against graphs that are built from scratch."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from kind_graphs import KINDS, random_case
from sample_graphs import planted

import gpuasm
from gpuasm import Graph
from gpuasm.graph.difference import difference

PATH = [("b", "d"), ("d", "f"), ("f", "h")]


def edges_of(graph):
    """{(layer, source, target): weight}, with each node as (side, id)."""
    layers, sides = graph.layers, np.zeros(graph.n_nodes, int) if graph.sides is None else graph.sides
    nodes = list(zip(sides.tolist(), graph.nodes.tolist(), strict=True))
    matrices = zip(layers.names or [None], layers.matrices, strict=True) if layers else [(None, graph.to_scipy())]
    return {
        (name, nodes[row], nodes[column]): weight
        for name, matrix in matrices
        for (row, column), weight in matrix.todok().items()
    }


def assert_built_alike(graph, other):
    assert graph.nodes.tolist() == other.nodes.tolist()
    assert (graph.n_edges, graph.volume, graph.kinds) == (other.n_edges, other.volume, other.kinds)
    ours, theirs = graph.storage.encoded, other.storage.encoded
    assert (ours.unit, ours.model, ours.level.volumes.dtype) == (theirs.unit, theirs.model, theirs.level.volumes.dtype)
    for name in ("starts", "ends", "neighbours", "weights", "volumes", "loops", "sizes", "columns"):
        assert np.array_equal(getattr(ours.level, name), getattr(theirs.level, name)), name


def assert_knows_the_difference(graph, later):
    known, found = difference(graph, later), difference(graph, pickle.loads(pickle.dumps(later)))
    assert np.array_equal(known.origins, found.origins)
    assert sorted(zip(known.nodes, known.amounts, strict=True)) == sorted(zip(found.nodes, found.amounts, strict=True))


@pytest.mark.parametrize("name", [int, "n{:03}".format])
@pytest.mark.parametrize("weights", [[1], [1, 2, 3], [0.5, 1], [0.1, 1.7]])
def test_a_chain_of_edits_gives_the_graph_that_its_edges_would(name, weights):
    random = np.random.default_rng(len(weights))

    def drawn(count, nodes):
        return [(*map(name, sorted(random.choice(nodes, 2).tolist())), random.choice(weights)) for _ in range(count)]

    truth = nx.Graph()
    truth.add_weighted_edges_from(drawn(80, range(0, 60, 2)))
    graph = Graph([*truth.edges(data="weight")], "cpu", loops=True)
    for _ in range(12):
        before = edges_of(graph)
        gone = random.choice(70, random.integers(3)).tolist()
        remove = [edge[:: random.choice([1, -1])] for edge in truth.edges if random.random() < 0.1]
        add = list({edge[:2]: edge for edge in drawn(random.integers(12), np.setdiff1d(range(70), gone))}.values())
        gone = [node for node in map(name, gone) if node in truth]
        later = graph.edited(add, remove, gone)
        truth.remove_edges_from(remove)
        truth.remove_nodes_from(gone)
        for *ends, weight in add:
            truth.add_edge(*ends, weight=weight + truth.get_edge_data(*ends, {"weight": 0})["weight"])
        ordered = nx.Graph()
        ordered.add_nodes_from(sorted(truth))
        ordered.update(truth)
        assert_built_alike(later, Graph(ordered, "cpu", loops=True))
        assert_knows_the_difference(graph, later)
        assert edges_of(graph) == before
        graph = later


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("whole", [True, False])
def test_every_kind_of_graph(kind, whole):
    graph, random = random_case(kind, n=40, whole=whole).graph(), np.random.default_rng(0)
    is_bipartite, is_symmetric = "bipartite" in kind, not graph.layers.has_arcs
    layer, truth = 1 if "multiplex" in kind else None, edges_of(graph)
    remove = [key for key in truth if key[0] == layer and random.random() < 0.1]
    add = [(1, 2, 3.0), (2, 50, -1.5 if "signed" in kind else 1.5), (45, 4, 2.0)]
    later = graph.edited(add, [(a[1], b[1]) for _, a, b in remove], [(0, 7)] if is_bipartite else [7], layer=layer)

    for _, a, b in remove:
        for key in [(layer, a, b), (layer, b, a)][: 1 + is_symmetric]:
            truth.pop(key, None)
    truth = {key: weight for key, weight in truth.items() if (0, 7) not in key}
    for a, b, weight in add:
        a, b = (0, a), (int(is_bipartite), b)
        for key in [(layer, a, b), (layer, b, a)][: 1 + is_symmetric]:
            truth[key] = truth.get(key, 0) + weight
    assert edges_of(later) == {key: weight for key, weight in truth.items() if weight}
    assert_built_alike(later, Graph(later, "cpu"))  # which adds up the layers afresh
    assert_knows_the_difference(graph, later)


def test_the_gpu_edits_alike(cuda):
    matrix = planted(200, weights="float32", loops=True)
    edit = {
        "add": [(0, 199, 0.1), (-5, 3, 2), (7, 7, 1)],
        "remove": np.transpose(matrix.nonzero())[::9],
        "remove_nodes": [8],
    }
    ours, theirs = (Graph(matrix, backend).edited(**edit) for backend in (cuda, "cpu"))
    assert ours.backend.name == "cuda"
    assert edges_of(ours) == edges_of(theirs)


def test_a_streamed_graph(host_shim):
    matrix = planted(3000)
    graph = Graph(matrix, "cuda", gpu_memory=900_000)
    assert graph.in_blocks
    assert edges_of(graph.edited([(0, 3000)])) == edges_of(Graph(matrix).edited([(0, 3000)]))


@pytest.mark.parametrize(
    "add",
    [
        [(0, 1), (1, 3)],
        [[0, 1], [1, 3]],
        {(0, 1), (1, 3)},
        np.array([[0, 1], [1, 3]]),
        np.array([[0, 1, 1.0], [1, 3, 1.0]]),
        pd.DataFrame({"source": [0, 1], "target": [1, 3]}),
        {"source": [0, 1], "target": [1, 3]},
        nx.Graph([(0, 1), (1, 3)]),
    ],
)
def test_forms_of_edges(add):
    later = Graph(np.zeros((3, 3))).edited(add)
    assert later.ids is None
    assert np.argwhere(np.triu(later.to_scipy().toarray()) == 1).tolist() == [[0, 1], [1, 3]]


def test_where_new_nodes_go():
    assert Graph(PATH).edited([("a", "e")]).nodes.tolist() == list("abdefh")
    assert Graph(nx.Graph(PATH[::-1])).edited([("e", "a")]).nodes.tolist() == list("fhdbae")
    assert Graph([("7", "x")]).edited([(7, 8)]).nodes.tolist() == ["7", "8", "x"]
    assert Graph([(1, 2)]).edited([(2, "x")]).nodes.tolist() == [1, 2, "x"]
    grid = Graph(nx.grid_2d_graph(2, 2)).edited([((1, 1), (1, 2))], remove_nodes=[(0, 0)])
    assert (grid.nodes.tolist(), grid.n_edges) == ([(0, 1), (1, 0), (1, 1), (1, 2)], 3)


def test_no_edit_and_no_graph_left():
    graph = Graph(PATH)
    assert_built_alike(graph.edited([], pd.DataFrame(), ()), graph)
    assert_built_alike(graph.edited({"source": [], "target": []}, np.empty((0, 2))), graph)
    empty = graph.edited(remove_nodes=graph.nodes)
    assert (empty.n_nodes, empty.edited([("x", "y")]).n_edges) == (0, 1)


def test_edges_are_read_by_the_graph_s_rules():
    calls = pd.DataFrame({"cost": [9, 9], "to": ["b", "c"], "by": ["a", "b"], "minutes": [2, 3]})
    named = Graph(calls, source="by", target="to", weight="minutes")
    assert named.edited(calls[:1]).volume == 14
    assert named.edited(remove=calls[["by", "to"]][:1]).volume == 6
    with pytest.raises(ValueError, match="minutes"):
        named.edited(calls.drop(columns="minutes"))
    assert Graph([(0, 1, 5)], weight=False).edited([(1, 2, 5)]).volume == 4
    assert Graph([(0, 1)], loops=False).edited([(1, 1)]).volume == 2
    assert Graph([(0, 1, 2)], symmetrize="max").edited([(1, 0, 3)]).volume == 6
    assert Graph([(0, 1)]).edited([(1, 2), (2, 1)]).volume == Graph([(0, 1), (1, 2), (2, 1)]).volume
    assert Graph([(0, 1), (1, 0)]).edited([(1, 2), (2, 1)]).volume == 4


def test_layers_by_column_or_by_name():
    table = pd.DataFrame({"source": [0, 1], "target": [1, 2], "tie": ["work", "kin"]})
    graph = Graph(table, layer="tie", layer_weights={"kin": 2})
    later = graph.edited(table.assign(target=3, tie=["club", "kin"]), remove=[(0, 1)])
    assert (later.layers.names, later.volume) == (("kin", "work", "club"), 2 * (2 + 2 + 1))
    with pytest.raises(ValueError, match="layer='kin'"):
        graph.edited([(0, 2)])
    assert graph.edited([(0, 2)], layer="kin").volume == graph.volume + 4


def test_declared_sides_turn_an_edge_round():
    graph = Graph(nx.complete_bipartite_graph(2, 2))
    later = graph.edited([(2, 9), (8, 0)])
    assert dict(zip(later.nodes.tolist(), later.sides.tolist(), strict=True)) == {0: 0, 1: 0, 9: 0, 2: 1, 3: 1, 8: 1}
    with pytest.raises(ValueError, match=r"\(0, 1\) does not run between"):
        graph.edited([(0, 1)])


def test_node_weights_follow_their_nodes():
    graph = Graph(PATH, node_weights=[1, 2, 3, 4])
    later = graph.edited([("a", "e")], remove_nodes=["d"], node_weights={"e": 7, "h": 5})
    assert later.kind.node_weights.tolist() == [1, 1, 7, 3, 5]
    assert "gave new nodes the weight 1" in later.notes
    assert gpuasm.quality(later, [0] * 5, gpuasm.CPM(1)) == 4 - 17**2
    assert_knows_the_difference(graph, later)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"remove": [("b", "h")]}, r"the edge \('b', 'h'\), which the graph does not have"),
        ({"remove": [("b", "d"), ("b", "z")]}, r"\('b', 'z'\)"),
        ({"remove_nodes": ["z"]}, "names node 'z'"),
        ({"remove_nodes": "b"}, "must be a list"),
        ({"remove_nodes": ["b"], "add": [("b", "h")]}, "which remove_nodes removes"),
        ({"add": ("b", "h")}, "must be a list of"),
        ({"add": [("b", "h", -1)]}, "negative"),
        ({"add": [("b", "h", float("nan"))]}, r"\('b', 'h'\)"),
        ({"add": [("b", None)]}, "has no target"),
        ({"add": PATH, "layer": "kin"}, "this graph has none"),
        ({"node_weights": {"b": 0}}, "must be positive"),
    ],
)
def test_faults(edit, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Graph(PATH).edited(**edit)
