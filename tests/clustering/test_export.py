"""What we write, as NetworkX, igraph and our own readers see it."""

import gzip

import igraph
import networkx as nx
import numpy as np
import pytest
from kind_graphs import KINDS, random_case
from sample_graphs import planted

import gpuasm
from gpuasm.clustering import export

READERS = {"gexf": nx.read_gexf, "graphml": nx.read_graphml}
NAMES = ["007", "1e5", "=1+1", "<a>&amp;", 'it\'s "so"', "two\nlines\r\t", " Zoë 北京 😀 ", "{0}", "]]>", "NaN"]


def edges_of(graph):
    def ends(*nodes):
        return tuple(map(str, nodes)) if graph.is_directed() else tuple(sorted(map(str, nodes)))

    return sorted((ends(u, v), data["weight"], str(data.get("layer"))) for u, v, data in graph.edges(data=True))


def assert_same(found, expected):
    assert found.is_directed() == expected.is_directed() and edges_of(found) == edges_of(expected)
    assert list(found) == list(map(str, expected))
    assert all(data.items() <= found.nodes[str(node)].items() for node, data in expected.nodes(data=True))


def graph_of(kind):
    if kind != "plain":
        return random_case(kind, n=40, whole=False).graph()
    return gpuasm.Graph(planted(60, weights="float32", loops=True), node_weights=np.arange(60) + 0.5)


@pytest.mark.parametrize("kind", ["plain", *KINDS])
def test_to_networkx_is_the_same_graph(kind):
    graph = graph_of(kind)
    result = gpuasm.cluster(graph, gpuasm.Modularity())
    found = result.to_networkx()
    assert [label for _, label in found.nodes(data="cluster")] == result.labels.tolist()
    options = {"layer": "layer", "layer_weights": [1, 2, 0.5]} if "multiplex" in kind else {}
    again = gpuasm.Graph(found, signed="signed" in kind, **options)
    assert again.kinds == graph.kinds and (again.to_scipy() != graph.to_scipy()).nnz == 0


def test_to_networkx_gives_back_what_came_in():
    given = nx.DiGraph([((1, 2), "a", {"weight": 2.5}), ("a", "a", {"weight": 1}), ("a", (1, 2), {"weight": 3})])
    given.add_node(7)
    found = gpuasm.cluster(given).to_networkx()
    assert list(found) == list(given) and nx.to_dict_of_dicts(found) == nx.to_dict_of_dicts(given)


@pytest.mark.parametrize("format", READERS)
@pytest.mark.parametrize("kind", ["plain", *KINDS])
def test_files_round_trip(kind, format, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "ROWS_PER_WRITE", 50)
    graph, path = graph_of(kind), tmp_path / f"out.{format}"
    result = gpuasm.cluster(graph, gpuasm.Modularity())
    gpuasm.write_graph(result, path)
    assert_same(READERS[format](path), result.to_networkx())
    if format == "graphml":  # igraph reads no GEXF
        assert_same(igraph.Graph.Read_GraphML(str(path)).to_networkx(vertex_attr_hashable="id"), result.to_networkx())
    options = {"layer": "layer", "layer_weights": [1, 2, 0.5]} if "multiplex" in kind else {}
    again = gpuasm.read(path, signed="signed" in kind, **options)
    assert again.kinds == graph.kinds and (again.to_scipy() != graph.to_scipy()).nnz == 0


@pytest.mark.parametrize("format", READERS)
def test_names_labels_and_layers_stay_text(format, tmp_path):
    ring = nx.relabel_nodes(nx.cycle_graph(len(NAMES)), dict(enumerate(NAMES)))
    graph, path = gpuasm.Graph.from_layers({NAMES[3]: ring, NAMES[4]: ring}), tmp_path / f"out.{format}"
    result = gpuasm.update(dict(zip(NAMES, NAMES, strict=True)), graph, gpuasm.CPM(9))
    gpuasm.write_graph(result, path)
    assert_same(found := READERS[format](path), result.to_networkx())
    assert dict(found.nodes(data="cluster")) == {name: name for name in NAMES}
    assert gpuasm.read(path).nodes.tolist() == graph.nodes.tolist()
    if format == "graphml":
        assert igraph.Graph.Read_GraphML(str(path)).vs["name"] == graph.nodes.tolist()


def test_compression_and_a_named_format(tmp_path):
    result = gpuasm.cluster([("a", "b")])
    gpuasm.write_graph(result, tmp_path / "out.GEXF.gz")
    gpuasm.write_graph(result, tmp_path / "out.xml", format="gexf")
    assert gzip.decompress((tmp_path / "out.GEXF.gz").read_bytes()) == (tmp_path / "out.xml").read_bytes()


@pytest.mark.parametrize(
    ("graph", "name", "message"),
    [
        (nx.Graph([("a\0", "b")]), "out.gexf", "XML cannot hold"),
        (gpuasm.Graph.from_layers({"\x1b": [("a", "b")]}), "out.graphml", "XML cannot hold"),
        (nx.Graph([(7, "7")]), "out.gexf", "same name as text"),
        (nx.Graph([(1, 2)]), "out.csv", "end it in .gexf or .graphml"),
    ],
)
def test_a_refusal_leaves_the_earlier_file(graph, name, message, tmp_path):
    (path := tmp_path / name).write_text("earlier")
    with pytest.raises(ValueError, match=message):
        gpuasm.write_graph(gpuasm.cluster(graph), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_a_graph_without_clusters_and_an_unknown_format_are_refused(tmp_path):
    result = gpuasm.cluster([("a", "b")])
    with pytest.raises(TypeError, match="not a Graph"):
        gpuasm.write_graph(result.graph, tmp_path / "out.gexf")
    with pytest.raises(ValueError, match="as 'gml'"):
        gpuasm.write_graph(result, tmp_path / "out.gexf", format="gml")
