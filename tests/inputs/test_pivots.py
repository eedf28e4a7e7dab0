"""Pivot tables and arrays that could be taken for another graph."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gpuasm
from gpuasm import Graph

VISITS = pd.DataFrame({"bee": [10, 10, 20, 30, 30, 40, 50, 60], "plant": [*"abbcdefg"], "n": [1, 2, 3, 4, 5, 6, 7, 8]})
VISITED = {(bee, plant): n for bee, plant, n in VISITS.itertuples(index=False)}
WIDE = VISITS.pivot(index="bee", columns="plant", values="n").fillna(0)
TABLES = {
    "names in a column": WIDE.reset_index(),
    "columns without a name": WIDE.rename_axis(columns=None),
    "both": WIDE.rename_axis(columns=None).reset_index(),
    "sums": VISITS.pivot_table("n", "bee", "plant", "sum", margins=True),
    "means": VISITS.pivot_table("n", "bee", "plant", margins=True),
    "a column of totals": WIDE.assign(Total=WIDE.sum(axis=1)),
}


def ties(graph):
    ids = graph.nodes.tolist()
    return {(ids[a], ids[b]): weight for (a, b), weight in graph.layers.matrices[0].todok().items()}


@pytest.mark.parametrize("name", TABLES)
def test_row_names_and_margins_are_no_nodes(name, tmp_path):
    table = TABLES[name]
    table.to_csv(tmp_path / "wide.csv", index=table.index.name is not None)
    for graph in (Graph(table, bipartite=True), gpuasm.read(tmp_path / "wide.csv", bipartite=True)):
        assert (graph.n_nodes, ties(graph)) == (13, VISITED)


def test_a_column_that_is_only_called_a_total_is_a_node():
    assert Graph(WIDE.rename(columns={"g": "sum"}), bipartite=True).n_nodes == 13


def test_the_margins_of_a_square_crosstab_are_no_node():
    table = pd.crosstab(pd.Series([*"aabc"]), pd.Series([*"bcca"]), margins=True)
    assert ties(Graph(table, directed=True)) == dict.fromkeys(zip("aabc", "bcca", strict=True), 1)


def test_a_narrow_pivot_table_in_a_file_is_offered_as_a_matrix(tmp_path):
    (path := tmp_path / "wide.csv").write_text("user,a,b,c,d\n1,5,4,0,0\n2,4,0,0,1\n3,0,0,3,5\n")
    with pytest.raises(ValueError, match='format="matrix"'):
        gpuasm.read(path, bipartite=True)
    expected = {(1, "a"): 5, (1, "b"): 4, (2, "a"): 4, (2, "d"): 1, (3, "c"): 3, (3, "d"): 5}
    assert ties(gpuasm.read(path, bipartite=True, format="matrix")) == expected
    path.write_text(path.read_text().replace("0", ""))
    assert ties(gpuasm.read(path, bipartite=True)) == expected


@pytest.mark.parametrize("form", [np.array, list])
def test_an_array_of_edges_is_not_taken_for_two_sides(form):
    data = form([[1, 1, 5], [1, 2, 4], [2, 1, 3], [3, 7, 2]])
    with pytest.raises(ValueError, match=r"from_edges\(\*numpy.transpose\(data\)\[:3\], bipartite=True\).*coo_array"):
        Graph(data, bipartite=True)
    edges = Graph.from_edges(*np.transpose(data)[:3], bipartite=True)
    assert ties(edges) == {(1, 1): 5, (1, 2): 4, (2, 1): 3, (3, 7): 2}
    assert Graph(sp.coo_array(data), bipartite=True).n_edges == 12


def test_no_advice_contradicts_the_options_given(tmp_path):
    (path := tmp_path / "trust.csv").write_text("source,target,weight\n1,2,-1\n2,3,\n")
    with pytest.raises(ValueError, match=r"has no weight$"):
        gpuasm.read(path, signed=True)
    with pytest.raises(ValueError, match="must be square") as caught:
        Graph(np.ones((2, 3)), directed=True)
    assert "bipartite" not in str(caught.value)


def test_a_list_of_graph_objects_is_pointed_to_from_layers():
    with pytest.raises(TypeError, match="from_layers"):
        Graph([nx.path_graph(3), nx.path_graph(3)], bipartite=True)


@pytest.mark.parametrize(
    "table",
    [
        VISITS.set_index("bee"),
        VISITS.groupby(["bee", "plant"]).sum(),
        VISITS.set_axis([*"stuvwxyz"]),
        VISITS.pivot(index="bee", columns="plant"),
    ],
)
def test_a_frames_index_does_not_change_the_graph(table):
    assert {(int(bee), plant): n for (bee, plant), n in ties(Graph(table, bipartite=True)).items()} == VISITED


@pytest.mark.parametrize("names", [["user", "film"], ["plant", "bee", "count"]])
def test_numbered_edges_with_row_names_are_no_matrix(names):
    table = pd.DataFrame(np.array([[1, 1, 1], [1, 2, 1], [2, 2, 1]])[:, : len(names)], [*"xyz"], names)
    assert ties(Graph(table, bipartite=True)) == {(1, 1): 1, (1, 2): 1, (2, 2): 1}


def test_a_frame_of_truth_values_is_a_matrix():
    assert ties(Graph(WIDE > 0, bipartite=True)) == dict.fromkeys(VISITED, 1)


def test_signs_beside_the_weights_are_not_dropped(tmp_path):
    table = pd.DataFrame({"source": [0, 1], "target": [1, 2], "weight": [2, 3], "sign": [1, -1]})
    table.to_csv(tmp_path / "signs.csv", index=False)
    for data in (table, tmp_path / "signs.csv", nx.from_pandas_edgelist(table, edge_attr="sign")):
        with pytest.raises(ValueError, match='weight="sign"'):
            Graph(data, signed=True)
        assert Graph(data, signed=True, weight="sign").to_scipy()[1, 2] == -1
    assert Graph(table.assign(weight=[2, -3]), signed=True).to_scipy()[1, 2] == -3


def test_marked_sides_are_not_replaced_by_others():
    graph = nx.Graph([(1, "a"), (2, "b"), (1, 2)])
    nx.set_node_attributes(graph, {1: 0, 2: 0, "a": 1, "b": 1}, "bipartite")
    with pytest.raises(ValueError, match=r"edge \(1, 2\) joins"):
        Graph(graph, bipartite=True)
    assert Graph(graph).kinds == ()
