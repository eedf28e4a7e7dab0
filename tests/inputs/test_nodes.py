"""Nodes that are named by several columns, and nodes that have no edge."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from input_support import both_ends, entries, read_text
from scipy.sparse import csr_array
from test_cli_cluster import run  # noqa: F401

import gpuasm
from gpuasm import Graph
from gpuasm.graph.build import source_of
from gpuasm.inputs.reading import Reading

# ruff: noqa: F811

PAIRS = pd.DataFrame(
    {
        "dataset_l": ["shop", "shop", "till"],
        "id_l": [1, 10, 1],
        "dataset_r": "till",
        "id_r": [1, 2, 3],
        "score": [1, 2, 3],
    }
)
ENDS = {"source": ["dataset_l", "id_l"], "target": ["dataset_r", "id_r"]}
FLAGS = "--source dataset_l --source id_l --target dataset_r --target id_r"
LINKED = [(("shop", 1), ("till", 1), 1), (("shop", 10), ("till", 2), 2), (("till", 1), ("till", 3), 3)]


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table, pl.DataFrame, lambda table: table.astype(str)[::-1]])
def test_a_node_is_the_tuple_of_its_columns(convert):
    for graph in (Graph(convert(PAIRS), **ENDS), read_text(PAIRS.to_csv(index=False), source=[0, 1], target=[2, 3])):
        assert entries(graph) == both_ends(LINKED)
        assert graph.nodes.tolist() == [("shop", 1), ("shop", 10), ("till", 1), ("till", 2), ("till", 3)]


def test_such_nodes_serve_wherever_ids_do():
    records = pd.DataFrame({"dataset": ["shop", "web"], "id": [1, 5]})
    result = gpuasm.cluster(Graph(PAIRS, **ENDS, nodes=records), gpuasm.ConnectedComponents())
    assert result.communities()[1:] == [{("shop", 10), ("till", 2)}, {("web", 5)}]
    series = pd.Series(result.labels, pd.MultiIndex.from_tuples(result.nodes))[::-1]
    assert gpuasm.quality(result.graph, series, gpuasm.Modularity()) == pytest.approx(4 / 9)
    more = PAIRS[:1].assign(id_l=7)
    edited = result.graph.edited(more, remove=[(("till", 3), ("till", 1))])
    assert entries(edited) == both_ends([*LINKED[:2], (("shop", 7), ("till", 1), 1)])
    assert entries(gpuasm.update(result, pd.concat([PAIRS[:2], more])).graph) == entries(edited)
    assert Graph(PAIRS, **ENDS, bipartite=True).n_nodes == 6
    with pytest.raises(ValueError, match="source has 2 columns and target 1"):
        Graph(PAIRS, source=ENDS["source"], target="id_r")


@pytest.mark.parametrize("name", ["labels.csv", "labels.parquet", "labels.json"])
def test_the_commands_write_and_match_such_nodes(run, name, recwarn):
    PAIRS.to_csv("pairs.csv", index=False)
    Path("records.csv").write_text("dataset,id\nweb,5\nshop,1\n")
    first = json.loads(run(f"cluster pairs.csv {FLAGS} --nodes records.csv -o {name} --objective modularity --json"))
    assert (first["nodes"], first["n_clusters"]) == (6, 3)
    assert json.loads(run(f"score pairs.csv {name} --json"))["quality"] == pytest.approx(first["quality"])
    assert "3 kept" in run(f"update pairs.csv --previous {name} -o {name}") and not len(recwarn)
    assert "lists the nodes" in run(f"update pairs.csv --previous {name} -o records.csv", fails=True)


@pytest.mark.parametrize("convert", [list, np.array, pd.Series, pd.Index, pl.Series, pa.array, set, iter])
@pytest.mark.parametrize(
    ("edges", "more", "nodes"),
    [
        ([(10, 2)], [7, 2, 7], [2, 7, 10]),
        ([(10, 2)], ["7"], [2, 7, 10]),
        ([(10, 2)], ["x"], ["10", "2", "x"]),
        ([("b", "7")], [7, 8], ["7", "8", "b"]),
        ([], ["b", "a"], ["a", "b"]),
    ],
)
def test_further_nodes_are_sorted_in(convert, edges, more, nodes):
    graph = Graph(pd.DataFrame(edges, columns=["source", "target"]), nodes=convert(more))
    assert graph.nodes.tolist() == nodes
    assert {(str(u), str(v)) for u, v in entries(graph)} == {(str(u), str(v)) for u, v in both_ends(edges)}


@pytest.mark.parametrize(
    "text",
    [
        "Cy Fox\nAnn\n",
        "id\nCy Fox\n",
        "Staff,\n,\nid,age\nCy Fox,3\n",
        "shop,id,price\na,Cy Fox,3\nb,Ann,4\n",
        "record,age\nCy Fox,1\nAnn,2\n",
        '["Cy Fox"]',
    ],
)
def test_a_file_of_nodes(text, tmp_path):
    (path := tmp_path / ("nodes.json" if "[" in text else "nodes.csv")).write_text(text)
    assert Graph([("Ann", "Bob")], nodes=path).nodes.tolist() == ["Ann", "Bob", "Cy Fox"]


def test_further_nodes_in_every_kind_of_graph():
    weights = {1: 2, 2: 2, 9: 5}
    for options in ({"directed": True}, {"signed": True}, {"node_weights": weights}):
        graph = Graph([(2, 1)], nodes=[9], **options)
        assert (graph.nodes.tolist(), entries(graph)) == ([1, 2, 9], both_ends([(1, 2)]))
    assert Graph.from_layers([[(1, 2)], [(2, 3)]], nodes=[0]).nodes.tolist() == [0, 1, 2, 3]
    assert Graph(nx.path_graph("ba"), nodes=["c"]).nodes.tolist() == ["a", "b", "c"]
    sided = Graph([(1, 1)], bipartite=True, nodes=[(1, 5), (0, 7)])
    assert (sided.nodes.tolist(), sided.sides.tolist()) == ([1, 7, 1, 5], [0, 0, 1, 1])
    with pytest.raises(ValueError, match=r"\(side, id\), to tell the side of node 9"):
        Graph([(1, 2)], bipartite=True, nodes=[1, 9])
    with pytest.raises(ValueError, match="a bare matrix has none"):
        Graph(np.ones((2, 2)), nodes=["a", "b"])


def test_the_reader_gives_each_rows_value_of_a_chosen_column(tmp_path):
    """With no limit on how many there are, as a column of times needs."""
    table = pd.DataFrame({"hour": np.arange(100)[::-1] * 2, "u": np.arange(100), "v": 7, "weight": 0.5})
    table.to_csv(tmp_path / "contacts.csv", index=False)
    for data in (table, tmp_path / "contacts.csv"):
        rows = source_of(data, Reading(layer="hour"))
        found = np.array(rows.layer_names)[rows.layers], rows.sources, rows.targets, rows.weights
        assert np.array_equal(found, table.T)


@pytest.mark.parametrize("loop", [np.inf, -3, np.nan])
def test_loops_that_are_left_out_may_have_any_weight(loop):
    matrix = np.where(np.eye(3), loop, 2.0)
    edges = {"source": [0, 0, 0, 1], "target": [0, 1, 2, 2], "weight": [loop, 2, 2, 2]}
    for data in (matrix, csr_array(matrix), csr_array(np.triu(matrix)), edges):
        with pytest.raises(ValueError, match="To leave out self-loops, use loops=False"):
            Graph(data)
        assert entries(Graph(data, loops=False)) == both_ends([(0, 1, 2), (0, 2, 2), (1, 2, 2)])
    assert np.array_equal(matrix.diagonal(), [loop] * 3, equal_nan=True)


def test_none_for_the_weight_is_false_everywhere():
    assert Graph.from_layers([[(0, 1, 5)], [(1, 2, 7)]], weight=None).volume == 4


def test_further_nodes_are_ids_like_the_others():
    edges = [(1, 2), (2, 3)]
    nodes = gpuasm.Graph(edges, nodes=pd.Series([1.0, 9.0])).nodes
    assert (nodes.tolist(), nodes.dtype) == ([1, 2, 3, 9], np.int64)
    with pytest.raises(ValueError, match="nodes has a missing id"):
        gpuasm.Graph(edges, nodes=pd.Series([1, 9, None]))
    with pytest.raises(ValueError, match=r"ids like 1, not \(9, 'Ann'\)"):
        gpuasm.Graph(edges, nodes=pd.DataFrame({"id": [9], "name": ["Ann"]}))
