import numpy as np
import pyarrow as pa
import pytest
from input_support import EDGES, both_ends, entries, random_edges, same_rows, symmetric_matrix

import gpuasm
from gpuasm import Graph
from gpuasm.inputs import grouping

SOURCES, TARGETS, WEIGHTS = map(list, zip(*EDGES, strict=True))


def library(name):
    return pytest.importorskip(name)


TABLES = {
    "dict": dict,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "pandas": lambda columns: library("pandas").DataFrame(columns),
    "pandas nullable": lambda columns: library("pandas").DataFrame(columns).convert_dtypes(),
    "pandas categories": lambda columns: library("pandas").DataFrame(columns).astype("category"),
    "polars": lambda columns: library("polars").DataFrame(columns),
}
each_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


@pytest.mark.parametrize("seed", range(25))
def test_edges_add_up_the_same_in_any_order_and_direction(seed):
    sources, targets, weights = random_edges(seed, n_nodes=2 + seed)
    graph = Graph.from_edges(sources, targets, weights)
    assert entries(graph) == pytest.approx(both_ends(zip(sources, targets, weights, strict=True)), rel=1e-14)
    random = np.random.default_rng(seed)
    order, flipped = random.permutation(len(sources)), random.random(len(sources)) < 0.5
    first, second = np.where(flipped, targets, sources), np.where(flipped, sources, targets)
    assert same_rows(graph, Graph.from_edges(first[order], second[order], weights[order]))
    counts = np.ceil(weights) * (1 + seed % 3 * 10)  # some fit in 31 bits, and some do not
    assert entries(Graph.from_edges(sources, targets, counts)) == both_ends(zip(sources, targets, counts, strict=True))
    assert entries(Graph.from_edges(sources, targets)) == both_ends(zip(sources, targets, strict=True))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rule", ["max", "mean", "sum"])
def test_symmetrize_combines_the_directions_of_edges(rule, seed):
    sources, targets, weights = random_edges(seed)
    arcs = np.zeros((12, 12))
    np.add.at(arcs, (sources, targets), weights)
    truth = {"max": np.maximum(arcs, arcs.T), "mean": (arcs + arcs.T) / 2, "sum": arcs + arcs.T}[rule]
    np.fill_diagonal(truth, 2 * arcs.diagonal())
    graph = Graph.from_edges(sources, targets, weights, n_nodes=12, symmetrize=rule)
    np.testing.assert_allclose(graph.to_scipy().toarray(), truth, rtol=1e-14)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, None])
@pytest.mark.parametrize("rule", [None, "max"])
def test_many_edges_are_grouped_by_kernels_on_several_threads(dtype, rule, monkeypatch):
    monkeypatch.setattr(grouping, "ENTRIES_PER_THREAD", 1000)
    monkeypatch.setattr(grouping, "available_cores", lambda: 5)
    random = np.random.default_rng(3)
    sources, targets = (300 * random.random((2, 30_000)) ** 2).astype(int)  # hubs, repeats and loops
    weights = None if dtype is None else (random.integers(1, 64, 60_000) / 8).astype(dtype)[::2]
    arcs = np.zeros((301, 301))
    np.add.at(arcs, (sources, targets), 1 if weights is None else weights)
    expected = arcs + arcs.T if rule is None else np.maximum(arcs, arcs.T) + np.diag(arcs.diagonal())
    graph = Graph.from_edges(sources, targets, weights, n_nodes=301, symmetrize=rule)
    assert entries(graph) == {(row, column): expected[row, column] for row, column in np.argwhere(expected).tolist()}


def test_edges_listed_in_both_directions_count_once():
    loop = [(4, 4, 7.0)]
    twice = EDGES + [(target, source, weight) for source, target, weight in EDGES] + loop
    graph = Graph(twice)
    assert entries(graph) == both_ends(EDGES + loop)
    assert graph.notes == ("every edge is listed in both directions: counted each once", "counted 1 loop at both ends")
    assert entries(Graph(twice, symmetrize="sum")) == both_ends(twice)
    assert entries(Graph(twice[1:])) == both_ends(twice[1:])
    assert Graph(twice[1:]).notes[:2] == ("dropped direction", "added up 6 repeated edges")
    assert entries(Graph([(1, 2, 1.0), (2, 1, 3.0)])) == {(1, 2): 4, (2, 1): 4}


@pytest.mark.parametrize(
    ("ids", "nodes"),
    [
        ([10**12, 5, -3], [-3, 5, 10**12]),
        (np.array([2**64 - 1, 0, 2**63], np.uint64), [0, 2**63, 2**64 - 1]),
        (np.array([3.0, 1.0, 2.0]), [1, 2, 3]),
        (["10", "9", "-1"], [-1, 9, 10]),
        (["007", "7", "10"], ["007", "10", "7"]),
        (["0x10", "16", "-0"], ["-0", "0x10", "16"]),
        (["NA", "nan", "None"], ["NA", "None", "nan"]),
        (np.array(["é", "z", "Z"]), ["Z", "z", "é"]),
        ([1, "a", 2.5], ["1", "2.5", "a"]),
        ([10**30, 1, 2], ["1", str(10**30), "2"]),
    ],
)
def test_ids_come_back_as_given_and_sorted(ids, nodes):
    graph = Graph.from_edges(ids[:2], ids[1:])
    assert graph.nodes.tolist() == nodes
    assert list(map(type, graph.nodes.tolist())) == list(map(type, nodes))
    assert graph.n_edges == 2


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("seed", range(4))
def test_many_names_are_numbered_by_bucket(seed, kind, monkeypatch):
    monkeypatch.setattr("gpuasm.inputs.text_ids.PIECE_ROWS", 50)
    random = np.random.default_rng(seed)
    ends = [["".join(random.choice(list("ab1é"), random.integers(5))) for _ in range(330)] for _ in range(2)]
    ends[0][:110] = [""] * 110
    graph = Graph.from_edges(*(pa.array(["unused", *names], kind)[1:] for names in ends))
    assert entries(graph) == both_ends(zip(*ends, strict=True))
    assert graph.nodes.tolist() == sorted({*ends[0], *ends[1]})


def test_n_nodes_keeps_isolated_nodes():
    assert Graph.from_edges([1], [3], n_nodes=5).nodes.tolist() == [0, 1, 2, 3, 4]
    assert Graph.from_edges([], [], n_nodes=2).n_nodes == 2
    assert Graph.from_edges([], []).n_nodes == 0
    assert Graph([("a", "b", 0.0)]).nodes.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 2], [3]), {}, "2 sources but 1 targets"),
        (([1, 2], [3, 4], [1.0]), {}, "1 weights for 2"),
        (([1, None], [3, 4]), {}, "row 1 has no source"),
        ((["a", 1, "c"], ["b", 2, float("nan")]), {}, "row 2 has no target"),
        ((np.array([0.5]), np.array([1.0])), {}, "row 0 has the source 0.5"),
        ((np.array([2.0**60]), np.array([1.0])), {}, "holds exactly"),
        (([0.5], [1.0]), {}, "must hold integers or text"),
        ((["a", "b"], ["b", "c"], [1.0, None]), {}, r"edge \('b', 'c'\) has the weight nan"),
        (([70, 80], [80, 90], [1, -2]), {}, r"edge \(80, 90\) has the weight -2"),
        (([1], [2], ["heavy"]), {}, "weights must be numbers"),
        (([1], [5]), {"n_nodes": 5}, "index 5, which is out of range"),
        ((["a"], ["b"]), {"n_nodes": 5}, "must be integers"),
    ],
)
def test_bad_edges(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Graph.from_edges(*arguments, **options)


@each_table
@pytest.mark.parametrize("name", [int, "n{}".format])
def test_tables(table, name):
    sources, targets = [name(node) for node in SOURCES], [name(node) for node in TARGETS]
    graph = Graph(table({"WEIGHT": WEIGHTS, "kind": ["x"] * 7, "Target": targets, "Source": sources}))
    assert entries(graph) == both_ends(zip(sources, targets, WEIGHTS, strict=True))
    assert graph.nodes.tolist() == sorted({*sources, *targets})
    assert graph.notes[0] == "source is 'Source', target is 'Target', weight is 'WEIGHT'; not used: 'kind'"


@each_table
def test_tables_with_gaps_or_no_rows(table):
    with pytest.raises(ValueError, match="row 1 has no target"):
        Graph(table({"a": ["x", "y"], "b": ["y", None]}))
    with pytest.raises(ValueError, match=r"edge \(2, 3\) has the weight nan"):
        Graph(table({"a": [1, 2], "b": [2, 3], "weight": [0.5, None]}))
    assert Graph(table({"a": [], "b": []})).n_nodes == 0


def test_polars_categories():
    pl = library("polars")
    frame = pl.DataFrame({"a": ["z", "y"], "b": ["y", "x"]}).cast(pl.Categorical)
    assert entries(Graph(frame)) == both_ends([("z", "y"), ("y", "x")])


def test_partitioning_does_not_matter():
    whole = pa.table({"src": list(map("n{}".format, SOURCES)), "dst": list(map("n{}".format, TARGETS)), "w": WEIGHTS})
    assert same_rows(Graph(whole), Graph(pa.concat_tables([whole[4:], whole[:0], whole[:4]])))


@pytest.mark.parametrize(
    ("names", "options", "weighted"),
    [
        (["a", "b", "calls"], {}, True),
        (["from", "to", "timestamp"], {}, False),
        (["from", "to", "edge_id"], {}, False),
        (["a", "b", "time"], {"weight": "TIME"}, True),
        (["a", "b", "time"], {"weight": 2}, True),
        (["a", "b", "weight"], {"weight": False}, False),
        (["a", "b", "source"], {"source": "a", "target": 1, "weight": "source"}, True),
    ],
)
def test_choice_of_columns(names, options, weighted):
    graph = Graph(dict(zip(names, (SOURCES, TARGETS, WEIGHTS), strict=True)), **options)
    assert entries(graph) == both_ends(edge if weighted else edge[:2] for edge in EDGES)


def test_an_edge_id_or_a_weight_is_not_taken_for_a_node():
    assert entries(Graph({"id": range(7), "weight": WEIGHTS, "a": SOURCES, "b": TARGETS})) == both_ends(EDGES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "w"}, "weight=\"w\" is no column: the columns are 'a', 'b'"),
        ({"source": "a", "target": 0}, "different"),
    ],
)
def test_wrong_columns(options, message):
    with pytest.raises(ValueError, match=message):
        Graph({"a": SOURCES, "b": TARGETS}, **options)


@pytest.mark.parametrize("names", [list("ihgfedcba"), [1, 2, 3], ["1", "2"], ["source", "target"], ["a"]])
def test_a_pandas_adjacency_matrix_is_a_matrix(names):
    matrix = symmetric_matrix()[1:, 1:][: len(names), : len(names)] if len(names) < 9 else symmetric_matrix()
    graph = Graph(library("pandas").DataFrame(matrix, names, names))
    assert graph.nodes.tolist() == names
    assert (graph.to_scipy().toarray() == matrix).all()


@pytest.mark.parametrize("kind", ["Graph", "MultiGraph"])
@pytest.mark.parametrize("seed", range(3))
def test_scores_agree_with_networkx(kind, seed):
    nx = library("networkx")
    sources, targets, _ = random_edges(seed, n_edges=40)
    given = getattr(nx, kind)()
    given.add_nodes_from(["alone", (1, 2), *range(11, -1, -1)])
    given.add_weighted_edges_from(zip(sources.tolist(), targets.tolist(), np.arange(40) / 7, strict=True))
    given.add_edge((1, 2), 0)
    assert Graph(given).nodes.tolist() == list(given)
    for weight in ("weight", None):
        result = gpuasm.cluster(Graph(given, weight=weight), gpuasm.Modularity())
        assert result.quality == pytest.approx(nx.community.modularity(given, result.communities(), weight=weight))


@pytest.mark.parametrize("nodes", [[2, 0, 5, 1], [2, -1, 5, 1], [2, 10**12, 5, 1], [2, 10**30, 5, 1], [2, "0", 5, 1]])
def test_networkx_nodes_keep_their_order_whatever_their_ids(nodes):
    graph = library("networkx").empty_graph(nodes)
    edges = [(nodes[1], nodes[3], 2.0), (5.0, np.int64(2), 0.5)]  # equal to nodes, though of other types
    graph.add_weighted_edges_from(edges)
    assert Graph(graph).nodes.tolist() == nodes
    assert entries(Graph(graph)) == both_ends(edges)


def test_networkx_direction_loops_and_attributes():
    nx = library("networkx")
    loop = nx.Graph([("a", "a"), ("a", "b"), ("b", "c")])
    assert gpuasm.quality(loop, [0, 1, 1], gpuasm.Modularity()) == pytest.approx(1 / 6)
    assert entries(Graph(loop.to_directed(), directed=False)) == entries(Graph(loop))
    directed = nx.DiGraph([(1, 2, {"calls": 2}), (2, 1, {"calls": 3}), (2, 3, {"calls": 1})])
    assert entries(Graph(directed, weight="calls")) == both_ends([(1, 2, 5), (2, 3, 1)])
    with pytest.raises(ValueError, match='"cals" is no attribute'):
        Graph(directed, weight="cals")
    with pytest.raises(ValueError, match=r"edge \('a', 'b'\) has the weight nan"):
        Graph(nx.Graph([("a", "b", {"weight": float("nan")})]))
    assert Graph(nx.Graph()).n_nodes == 0


@pytest.mark.parametrize("seed", range(3))
def test_scores_agree_with_igraph(seed):
    sources, targets, _ = random_edges(seed, n_edges=40)
    given = library("igraph").Graph(n=14, edges=list(zip(sources, targets, strict=True)))
    given.es["weight"], given.vs["name"] = np.arange(40) / 7, list("nmlkjihgfedcba")
    result = gpuasm.cluster(given, gpuasm.Modularity())
    assert result.nodes.tolist() == given.vs["name"]
    assert result.quality == pytest.approx(given.modularity(result.labels.tolist(), weights="weight"))
