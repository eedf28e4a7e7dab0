"""Labels that come with the names of their nodes, and labels with gaps."""

import random

import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sample_graphs import planted, same_clusters

import gpuasm
from gpuasm.inputs.labels import encode_labels, encode_start
from gpuasm.search.solvers import Request

EDGES = [("f", "a"), ("f", "c"), ("a", "c"), ("c", "d"), ("d", "e"), ("e", "b"), ("d", "b")]
GROUPS = {"f": "x", "a": "x", "c": "x", "d": "y", "e": "y", "b": "y"}
MODULARITY = gpuasm.Modularity()
Q = pytest.approx(5 / 14)


def path(*nodes):
    return gpuasm.Graph(nx.path_graph(nodes))


def start(initial, graph):
    return encode_start(initial, None, graph)[0].tolist()


def test_a_result_fits_the_same_graph_in_another_order():
    result = gpuasm.cluster(EDGES)
    assert gpuasm.quality(nx.Graph(EDGES), result) == pytest.approx(result.quality)
    assert gpuasm.quality(result.graph.to_scipy(), result) == pytest.approx(result.quality)


NAMED = {
    "dict": dict,
    "series": pd.Series,
    "categorical": lambda labels: pd.Series(labels, dtype="category"),
    "nullable": lambda labels: pd.Series(labels, dtype="string"),
    "dask": lambda labels: dd.from_pandas(pd.Series(labels), 2),
    "result": lambda labels: gpuasm.cluster(nx.Graph(EDGES), MODULARITY),
}


@pytest.mark.parametrize("kind", NAMED)
def test_a_renamed_node_is_named_or_starts_alone(kind):
    labels = NAMED[kind](GROUPS)
    assert gpuasm.quality(EDGES, labels, MODULARITY) == Q
    renamed = gpuasm.Graph([tuple(node.replace("a", "z") for node in edge) for edge in EDGES])
    with pytest.raises(ValueError, match="labels has no label for node 'z'"):
        gpuasm.quality(renamed, labels)
    assert same_clusters(start(labels, renamed), [GROUPS.get(node) for node in renamed.nodes])
    for function in (gpuasm.cluster, gpuasm.label_propagation):
        assert set("fzc") in function(renamed, MODULARITY, initial=labels).communities()


def test_many_missing_names_are_counted():
    with pytest.raises(ValueError, match=r"no label for 7 nodes: 13, 14, 15, 16, 17, \.\.\."):
        gpuasm.quality(path(*range(10, 20)), {10: 0, 11: 0, 12: 1})


def test_labels_for_other_nodes_altogether_are_refused_and_the_advice_holds():
    series = pd.Series([GROUPS[node] for node in "abcdef"], list("uvwxyz"))
    for call in (lambda: gpuasm.quality(EDGES, series), lambda: gpuasm.cluster(EDGES, initial=series)):
        with pytest.raises(ValueError, match=r"none of the graph's nodes: it has 'u', .* series.to_numpy\(\)"):
            call()
    assert gpuasm.quality(EDGES, series.to_numpy(), MODULARITY) == Q


def test_a_repeated_name_must_repeat_its_label():
    series = pd.Series(GROUPS)
    assert gpuasm.quality(EDGES, pd.concat([series, series[:2]]), MODULARITY) == Q
    with pytest.raises(ValueError, match="two different values for node 'f'"):
        gpuasm.quality(EDGES, pd.concat([series, pd.Series({"f": "y"})]))


def test_nodes_that_are_named_like_attributes_or_not_at_all():
    graph = path("columns", "compute", "to_pylist")
    series = pd.Series(["b", "a", "a", "c"], pd.Index(["to_pylist", "columns", "compute", pd.NA], object))
    assert start(series, graph) == start(series[1:], graph) == [0, 0, 1]


def test_ids_that_differ_only_in_type():
    assert start({"9": "b", "7": "a", "8": "a"}, path(7, 8, 9)) == [0, 0, 1]
    assert start(pd.Series([1, 0, 0], [9, 7, 8]), path("7", "8", "9")) == [0, 0, 1]
    assert start({"7": "a", 8: "b", 7: "b"}, path(7, 8, "7")) == [0, 0, 1]
    assert start({7: "b", 8: "b"}, path(7, 8, "7")) == [0, 0, 1]  # 7 is a node itself, so "7" is new


def test_the_default_index_only_counts_rows():
    series = pd.Series([0, 0, 1, 1])
    for graph in (path(*"dcba"), path(0, 1, 2, 3), path(4, 1, 3, 2), path(0, 1, 2, 9)):
        assert start(series, graph) == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="each of the 3 nodes, but has 4"):
        start(series, path(0, 1, 3))


def test_any_other_range_names_nodes():
    series = pd.Series(["a", "a", "b", "c"])
    assert start(series[::-1], path(0, 1, 2, 3)) == [0, 0, 1, 2]
    assert start(series[1:], path(3, 2, 0)) == [0, 1, 2]
    assert start(series.rename_axis("node"), path(3, 1, 0, 2)) == [0, 1, 1, 2]


def test_one_set_of_numbers_in_two_orders_is_refused_and_the_advice_holds():
    shuffled, series = path(3, 1, 0, 2), pd.Series([0, 0, 1, 1])
    with pytest.raises(ValueError, match=r"series.to_dict\(\) if equal numbers .* series.to_numpy\(\)"):
        gpuasm.quality(shuffled, series)
    assert start(series.to_dict(), shuffled) == [0, 1, 1, 0]
    assert start(series.to_numpy(), shuffled) == [0, 0, 1, 1]

    result, matrix = gpuasm.cluster(shuffled, MODULARITY), shuffled.to_scipy()
    for graph, labels in ((matrix, series[::-1]), (matrix, result), (shuffled, gpuasm.cluster(matrix))):
        with pytest.raises(ValueError, match="in different orders"):
            gpuasm.quality(graph, labels)
    by_number = nx.to_scipy_sparse_array(nx.path_graph([3, 1, 0, 2]), range(4))
    for graph, labels in ((by_number, dict(zip(result.nodes, result.labels, strict=True))), (matrix, result.labels)):
        assert gpuasm.quality(graph, labels, MODULARITY) == pytest.approx(1 / 6)


def test_a_bare_matrix():
    graph = gpuasm.Graph(path(0, 1, 2, 3).to_scipy())
    assert start(pd.Series(list("aabb"), ["AC", "TG", "GG", "CA"]), graph) == [0, 0, 1, 1]  # a column of AnnData's obs
    assert start(pd.Series(list("aabb"), [8, 0, 3, 5]), graph) == [0, 0, 1, 1]  # of a filtered table
    assert start(pd.Series(["a", "a"], [3, 1]), graph) == start({3: "a", 1: "a"}, graph) == [1, 0, 2, 0]
    for labels in (pd.Series(["a", "a"], [7, 1]), gpuasm.cluster(1 - np.eye(3))):
        with pytest.raises(ValueError, match="each of the 4 nodes"):
            start(labels, graph)


@pytest.mark.parametrize(
    "labels",
    [
        *(["a", gap, gap, "a"] for gap in (None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s"))),
        {0: 5, 1: None, 2: pd.NA, 3: 5},
        np.array([1, np.nan, np.nan, 1]),
        np.ma.masked_equal([1, 0, 0, 1], 0),
        np.array(["2020", "NaT", "NaT", "2020"], "M8[ns]"),
        *(pd.Series([1, None, None, 1], dtype=kind) for kind in ("Int64", "boolean", "category", "int8[pyarrow]")),
        pd.Series(["a", None, None, "a"], dtype="string"),
        pd.Series(pd.to_datetime(["2020", None, None, "2020"])),
        pd.Categorical(["a", None, None, "a"]),
        pl.Series([1, None, None, 1]),
        pl.Series(["a", None, None, "a"], dtype=pl.Categorical),
        pa.array([1.0, None, np.nan, 1.0]),
        pa.chunked_array([["a", None], [None, "a"]]).dictionary_encode(),
    ],
)
def test_a_missing_label_is_no_cluster(labels):
    graph = path(0, 1, 2, 3)
    assert start(labels, graph) == [0, 1, 2, 0]
    with pytest.raises(ValueError, match="no label for 2 nodes: 1, 2"):
        gpuasm.quality(graph, labels)


@pytest.mark.parametrize("kind", [lambda values: pd.Series(values, dtype="Int64"), pl.Series, pa.array])
def test_large_integers_beside_a_gap_stay_apart(kind):
    assert start(kind([2**60, 2**60 + 1, None]), path(0, 1, 2)) == [0, 1, 2]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, lambda table: GROUPS.items()])
def test_pairs_of_node_and_label_are_not_taken_for_labels(kind):
    with pytest.raises(TypeError, match="a mapping from nodes"):
        gpuasm.quality(EDGES, kind({"who": list(GROUPS), "what": list(GROUPS.values())}))


@pytest.mark.parametrize(
    "fixed",
    [
        pd.Series([node in "fc" for node in "fedcba"], list("fedcba")),
        pd.Series(True, ["f", "c"]),
        {"c": True, "f": np.True_, "a": False},
        pd.Series([None, None, True, False, None, True], dtype="boolean"),
        pl.Series([None, None, True, False, None, True]),
    ],
)
def test_a_mask_goes_by_name_and_frees_what_it_does_not_mention(fixed, cuda):
    known = {"f": "one", "c": "other"}
    assert encode_start(known, fixed, gpuasm.Graph(EDGES))[1].tolist() == [node in "fc" for node in "abcdef"]
    labels = gpuasm.cluster(EDGES, initial=known, fixed=fixed, backend=cuda).to_frame().set_index("node").cluster
    assert labels["f"] != labels["c"]


def test_a_fixed_node_needs_a_label():
    with pytest.raises(ValueError, match="fixed is True for node 'c', for which initial has no label"):
        gpuasm.cluster(EDGES, initial={"f": 0, "c": np.nan}, fixed={"f": True, "c": True})
    with pytest.raises(TypeError, match="mask of True and False"):
        gpuasm.cluster(EDGES, initial=GROUPS, fixed={"f": 1})


def test_a_dask_clusters_workers_get_positions():
    sent = Request.of(MODULARITY).starting(gpuasm.Graph(EDGES), {"f": "x", "a": "x"}, {"f": True})
    assert (sent.start.tolist(), sent.held.tolist()) == ([0, 1, 2, 3, 4, 0], [False] * 5 + [True])


@pytest.mark.parametrize("seed", range(20))
def test_any_order_and_any_gaps(seed):
    rng = random.Random(seed)
    names = rng.sample(range(100, 200), 40)
    graph = gpuasm.Graph(nx.relabel_nodes(nx.from_scipy_sparse_array(planted(40)), dict(enumerate(names))))
    truth = {name: rng.randrange(-2, 90) % 7 * 13 for name in rng.sample(range(100, 200), rng.choice([60, 100]))}
    series = pd.Series(truth).astype(rng.choice(["int64", "Int64", "float64", "category", "str"]))
    if rng.random() < 0.5:
        series.index = series.index.astype(str)
    codes = start(series, graph)
    assert same_clusters(codes, [truth.get(name, -name) for name in names])
    assert 0 <= min(codes) <= max(codes) < 40
    assert codes == start(series.sample(frac=1, random_state=seed), graph)
    if len(truth) == 100:
        assert encode_labels(series, graph, "labels").tolist() == codes


@pytest.mark.parametrize("style", ["gpuasm", "cugraph"])
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("form", ["names", "matrix", "two sides"])
def test_a_results_own_table_serves_as_labels_in_any_order(style, kind, form):
    edges = [(0, 0), (0, 1), (1, 1), (2, 2), (3, 2), (3, 3), (3, 4)]
    graphs = {
        "names": lambda: gpuasm.Graph([(f"n{u}", f"n{v}") for u, v in edges]),
        "matrix": lambda: gpuasm.Graph.from_edges(*zip(*edges, strict=True), n_nodes=5),
        "two sides": lambda: gpuasm.Graph(edges, bipartite=True),
    }
    result = gpuasm.cluster(graphs[form](), gpuasm.Modularity())
    table = kind(result.to_frame(style)[::-1])
    assert result.n_clusters > 1 and result.compare(table).ari == 1
    assert gpuasm.quality(result.graph, table, result.objective) == pytest.approx(result.quality)
    assert gpuasm.update(table, result.graph, objective=result.objective).compare(result).ari == 1
