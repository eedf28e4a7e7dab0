"""Matrices in tables, lists of neighbours, workbooks, and formats that declare their nodes."""

import io
import json
import re
import zipfile
from functools import partial

import numpy as np
import pytest
from input_support import EDGES, advice_in, both_ends, entries, followed, read_text, symmetric_matrix

import gpuasm

nx, pd = pytest.importorskip("networkx"), pytest.importorskip("pandas")

NAMED = [("Zoë", "a b", 0.5), ("a b", "R&D <1>", 2.0), ("R&D <1>", "007", 1.5), ("007", "007", 1.0)]


def r_names(frame):
    return frame.rename(columns=lambda name: "X" + str(name).replace("-", "."))


# How a matrix is saved, and whether the nodes keep their names.
MATRICES = {
    "pandas": (lambda frame: frame.to_csv(), True),
    "a named corner": (lambda frame: frame.to_csv(index_label="gene"), True),
    "no corner": (lambda frame: frame.to_csv(sep="\t", index_label=False), True),
    "write.table": (lambda frame: frame.to_csv(sep=" ", index_label=False, quoting=2), True),
    "write.csv2": (lambda frame: frame.to_csv(sep=";", decimal=","), True),
    "columns in another order": (lambda frame: frame.iloc[:, ::-1].to_csv(), True),
    "names that R rewrote": (lambda frame: r_names(frame).to_csv(), True),
    "a lower triangle": (lambda frame: frame.where(np.tri(len(frame), dtype=bool)).to_csv(), True),
    "empty cells": (lambda frame: frame.replace(0, np.nan).to_csv(), True),
    "a title": (lambda frame: "Contacts in 2024\n\n" + frame.to_csv(), True),
    "names last": (lambda frame: frame.assign(gene=frame.index).to_csv(index=False), True),
    "a column of notes": (lambda frame: frame.assign(notes="checked").to_csv(), True),
    "a column of totals": (lambda frame: frame.assign(total=frame.sum(axis=1)).to_csv(), True),
    "a class first": (lambda frame: frame.assign(kind="a").set_index("kind", append=True).to_csv(), True),
    "only a header": (lambda frame: frame.to_csv(index=False), True),
    "only row names": (lambda frame: frame.to_csv(header=False), True),
    "numbered columns": (lambda frame: pd.DataFrame(frame.to_numpy()).to_csv(index=False), False),
    "numbered rows and columns": (lambda frame: pd.DataFrame(frame.to_numpy()).to_csv(), False),
    "bare": (lambda frame: frame.to_csv(sep=" ", index=False, header=False, float_format="%.18e"), False),
}


def frame_of(side, name="g-{}q".format):
    names = [name(at) for at in range(side, 0, -1)]
    return pd.DataFrame(symmetric_matrix(side=side) / 4, names, names)


@pytest.mark.parametrize("side", [6, 40])
@pytest.mark.parametrize("way", MATRICES)
def test_a_matrix_saved_as_text(way, side):
    frame, (save, has_names) = frame_of(side), MATRICES[way]
    graph = read_text(save(frame))
    assert (graph.to_scipy().toarray() == frame.to_numpy()).all()
    assert graph.nodes.tolist() == (list(frame.index) if has_names else list(range(side)))


@pytest.mark.parametrize("way", ["pandas", "a named corner", "no corner", "names that R rewrote"])
def test_a_matrix_with_numbers_for_names(way):
    frame = frame_of(7, lambda at: 11 * at)
    assert entries(read_text(MATRICES[way][0](frame))) == entries(gpuasm.Graph(frame))
    assert read_text(MATRICES[way][0](frame)).nodes.tolist() == list(frame.index)


def test_a_matrix_longer_than_the_sample_and_a_block(monkeypatch):
    monkeypatch.setattr("gpuasm.io.streams.BLOCK_CHARACTERS", 900)
    frame = frame_of(40)
    assert entries(read_text(frame.to_csv())) == entries(gpuasm.Graph(frame))
    with pytest.raises(ValueError, match="must be square, not 39 by 40"):
        read_text(frame[:-1].to_csv())


@pytest.mark.parametrize("side", [3, 50, 1100])
@pytest.mark.parametrize("name", ["g{}".format, int])
def test_a_matrix_read_by_pandas_or_polars(side, name):
    frame = frame_of(side, name)
    frame.iloc[:, :] = frame.to_numpy() * (1 - np.eye(side))
    text = frame.to_csv()
    for table in (
        pd.read_csv(io.StringIO(text)),
        pd.read_csv(io.StringIO(text), index_col=0),
        pytest.importorskip("polars").read_csv(text.encode()),
    ):
        graph = gpuasm.Graph(table)
        assert graph.nodes.tolist() == list(frame.index)
        assert (graph.to_scipy().toarray() == frame.to_numpy()).all()


@pytest.mark.parametrize("way", ["names last", "a column of notes", "a column of totals", "a class first"])
def test_a_matrix_in_memory_with_further_columns(way):
    table = pd.read_csv(io.StringIO(MATRICES[way][0](frame_of(6))))
    assert entries(gpuasm.Graph(table)) == entries(gpuasm.Graph(frame_of(6)))


@pytest.mark.parametrize("way", ["pandas", "names last", "a column of notes"])
@pytest.mark.parametrize("n_lost", [1, 2, 5])
def test_a_matrix_that_lacks_rows_is_refused(way, n_lost):
    with pytest.raises(ValueError, match="square"):
        read_text(MATRICES[way][0](frame_of(8)[:-n_lost]))


def test_a_matrix_in_parquet(tmp_path):
    frame_of(6).to_parquet(tmp_path / "matrix")
    assert entries(gpuasm.read(tmp_path / "matrix")) == entries(gpuasm.Graph(frame_of(6)))


def test_small_squares():
    assert entries(read_text("0 1 0\n1 0 2\n0 2 0\n")) == both_ends([(0, 1, 1), (1, 2, 2)])
    assert entries(read_text("0 1 2\n1 2 3\n2 3 4\n")) == both_ends([(0, 1, 2), (1, 2, 3), (2, 3, 4)])
    assert entries(read_text("0 5\n5 0\n", format="matrix")) == both_ends([(0, 1, 5)])
    assert entries(read_text(",a,b\na,,2\nb,2,\n")) == both_ends([("a", "b", 2)])
    assert entries(read_text(",a,b\na,NA,2\nb,2,-\n")) == both_ends([("a", "b", 2)])
    with pytest.raises(ValueError, match=r"line 3 has the weight 'NA', which is no number$"):
        read_text(",a,b\na,0,2\nb,NA,0\n")
    with pytest.raises(ValueError, match="no square matrix"):
        read_text(",a,b\nx,0,2\ny,2,0\n", format="matrix")


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
@pytest.mark.parametrize("kind", ["Graph", "DiGraph"])
def test_adjacency_lists_as_networkx_writes_them(kind, delimiter, tmp_path):
    given = nx.gnm_random_graph(30, 40, seed=1, directed=kind == "DiGraph")
    nx.write_adjlist(given, tmp_path / "graph.adjlist", delimiter=delimiter)
    graph = gpuasm.read(tmp_path / "graph.adjlist")
    assert (graph.nodes.tolist(), entries(graph)) == (list(given), both_ends(given.edges))
    nx.write_multiline_adjlist(given, tmp_path / "graph.adjlist", delimiter=delimiter)
    with pytest.raises(ValueError, match="looks like a weight"):
        gpuasm.read(tmp_path / "graph.adjlist")


@pytest.mark.parametrize(
    "text", ["a: b c\nb: a\nc: a\nd:\n", "a: b, c\nd:\n", "a -> b, c\nd\n", '"a";"b";"c"\n"d";;\n', "a : b c\nd\n"]
)
def test_adjacency_lists_as_people_type_them(text):
    graph = read_text(text, format="adjlist")
    assert (graph.nodes.tolist(), entries(graph)) == (list("abcd"), both_ends(["ab", "ac"]))


@pytest.mark.parametrize(
    ("text", "edges", "n_nodes"),
    [
        ("a pp b c\nd\n\na pp b\na pd b\n", [("a", "b", 2), ("a", "c")], 4),
        ("gene a\tinteracts with\tgene b\t\r\n", [("gene a", "gene b")], 2),
        ("1 -1 2\n2 1 3\n", [(1, 2), (2, 3)], 3),
        ("source\tmetaedge\ttarget\nG::1\tGiG\tG::2\n", [("G::1", "G::2")], 2),
        ("PARTICIPANT_A\tINTERACTION_TYPE\tPARTICIPANT_B\tPATHWAY\nA\tbinds\tB\tx;y\n", [("A", "B")], 2),
        ("geneA pp geneB\n", [("geneA", "geneB")], 2),
    ],
)
def test_sif(text, edges, n_nodes):
    graph = read_text(text, format="sif")
    assert (graph.n_nodes, entries(graph)) == (n_nodes, both_ends(edges))


def written(writer, graph):
    file = io.BytesIO()
    writer(graph, file)
    return file.getvalue()


WRITERS = {
    "GEXF": lambda graph: written(nx.write_gexf, graph),
    "GraphML": lambda graph: written(nx.write_graphml, graph),
    "edges": lambda graph: json.dumps(nx.node_link_data(graph, edges="edges")),
    "links": lambda graph: json.dumps(nx.node_link_data(graph, edges="links"), indent=2, ensure_ascii=False),
    "Cytoscape.js": lambda graph: json.dumps(nx.cytoscape_data(graph)),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("kind", ["Graph", "DiGraph", "MultiGraph"])
@pytest.mark.parametrize("edges", [EDGES, NAMED], ids=["integers", "names"])
def test_a_file_gives_the_graph_that_networkx_saved(writer, kind, edges):
    given = getattr(nx, kind)()
    given.add_node(99 if edges is EDGES else "alone")
    given.graph["score"] = 7
    given.add_weighted_edges_from([*edges, (edges[0][1], edges[0][0], 4)])
    nx.set_edge_attributes(given, 3, "calls")
    text = WRITERS[writer](given)
    assert read_text(text).nodes.tolist() == list(given)
    for options in ({}, {"weight": "calls"}, {"weight": False}, {"symmetrize": "mean"}):
        assert entries(read_text(text, **options)) == entries(gpuasm.Graph(given, **options))
    with pytest.raises(ValueError, match="not valid"):
        read_text(text[: len(text) * 3 // 4])


@pytest.mark.parametrize(
    "data",
    [
        {"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": 0, "target": 1, "value": 2}]},
        {"nodes": [{"id": "b"}, {"id": "a"}], "links": [{"source": {"id": "a"}, "target": {"id": "b"}, "value": 2}]},
        {"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"from": "a", "to": "b", "value": 2}]},
        {"nodes": [{"key": "a"}, {"key": "b"}], "edges": [{"source": "a", "target": "b", "attributes": {"weight": 2}}]},
        {"graph": {"nodes": {"a": {}, "b": {}}, "edges": [{"source": "a", "target": "b", "metadata": {"weight": 2}}]}},
        {"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 0.0, "target": 1.0, "value": 2}]},
        {"nodes": ["a", "b"], "links": [{"source": "a", "target": "b", "weight": "2"}]},
        {
            "elements": [
                {"data": {"id": "a"}},
                {"data": {"source": "a", "target": "b", "weight": 2}},
                {"data": {"id": "b"}},
            ]
        },
        [{"group": "edges", "data": {"id": "e", "source": "a", "target": "b", "count": 2}}],
        {"links": [{"source": "a", "target": "b", "weight": 2}]},
        [{"gene1": "a", "gene2": "b", "score": 2}],
    ],
)
def test_json_as_other_tools_write_it(data):
    assert entries(read_text(json.dumps(data))) == both_ends([("a", "b", 2)])


GRAPHML = '<graphml><key id="w" for="edge" attr.name="weight"><default>5</default></key><graph {}>{}</graph></graphml>'
GEXF = '<gexf><graph {}><attributes class="edge"><attribute id="w" title="weight"/></attributes>{}</graph></gexf>'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"nodes": [{"id": "a"}], "links": [{"source": "a", "target": "b"}]}', "the end 'b', which is not among"),
        ('{"nodes": [{"id": "a"}], "links": [{"source": "a"}]}', "lacks its source or target"),
        ('{"a": ["b"], "b": ["a"]}', 'an object with "nodes"'),
        (GRAPHML.format("", '<node id="a"><graph/></node>'), "nested"),
        (GEXF.format("", '<node id="a"/><edge source="a" target=""/>'), "its source or target"),
        (GRAPHML.format("", '<node id="a"/><edge source="a" target=""/>'), "its source or target"),
        (GEXF.format("", '<node id="a"/><node id="a"/>'), "two nodes have the id 'a'"),
        ('{"nodes": [{"id": 1}, {"id": 2}], "links": [{"source": 0, "target": 1}]}', "the end '0', which is not among"),
        ('{"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": "0", "target": "1"}]}', "the end '0'"),
        ('{"nodes": [{"id": 1}, {"id": 1}], "links": [{"source": 0, "target": 1}]}', "an id of its own"),
        ("*Vertices 2\n*Intra\n1 1 2\n*Inter\n1 1 2 1\n", r"\*Inter links"),
        ("*Vertices 2\n*Multilayer\n1 1 2 2 1\n", r"\*Inter links"),
        ("*Vertices 2\n*States\n1 1\n*Links\n1 1\n", r"\*States"),
        (GRAPHML.format("", '<edge source="a" target="b"><data key="w">1,5</data></edge>'), "must hold numbers"),
        (GEXF.format("", '<nodes><node id="a"><nodes><node id="b"/></nodes></node></nodes>'), "nested"),
        (
            GEXF.format(
                "",
                '<edge source="a" target="b"><attvalues>' + '<attvalue for="w" value="1"/>' * 2 + "</attvalues></edge>",
            ),
            "changes over time",
        ),
        ('<!DOCTYPE gexf [<!ENTITY e "ha">]><gexf/>', "XML entities"),
        ("graph [ node [ id 1 ] ]\ngraph [ node [ id 2 ] ]\n", "several graphs"),
    ],
)
def test_a_bad_file_names_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


def test_a_keys_default_is_the_weight_of_an_edge_without_one():
    edges = '<edge source="a" target="b"/><edge source="b" target="c"><data key="w">2</data></edge>'
    assert entries(read_text(GRAPHML.format("", edges))) == both_ends([("a", "b", 5), ("b", "c", 2)])


def test_graphml_as_yed_and_gephi_write_it():
    text = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml">
    <key for="port" id="d1" yfiles.type="portgraphics"/><key for="graphml" id="d2" yfiles.type="resources"/>
    <key for="node" id="d3" yfiles.type="nodegraphics"/><key attr.name="id" attr.type="string" for="node" id="d4"/>
    <key attr.name="Edge Id" attr.type="string" for="edge" id="edgeid"/>
    <key attr.name="weight" attr.type="double" for="edge" id="weight"/>
    <graph edgedefault="undirected" id="G"><desc>Friends</desc>
    <node id="a"><data key="d3"><y:ShapeNode><y:NodeLabel>A</y:NodeLabel></y:ShapeNode></data><data key="d4">a</data>
    <port name="p"/></node><node id="b"><data key="d4">b</data><data key="size">3</data></node>
    <edge id="e0" source="a" target="b" label="knows"><data key="weight">2</data></edge>
    </graph><data key="d2"><y:Resources/></data></graphml>"""
    assert entries(read_text(text)) == both_ends([("a", "b", 2)])


def test_names_take_the_place_of_the_ids_that_igraph_makes_up(tmp_path):
    given = pytest.importorskip("igraph").Graph.TupleList(NAMED, weights=True)
    given.write_graphml(str(tmp_path / "graph"))
    assert entries(gpuasm.read(tmp_path / "graph")) == both_ends(NAMED)


def test_a_pajek_project_with_one_network():
    text = "*Network a\n*Vertices 3\n*Edges\n1 2 4\n\n*Partition p\n*Vertices 3\n1\n1\n2\n"
    assert entries(read_text(text)) == both_ends([(1, 2, 4)])


def test_an_empty_line_does_not_end_a_pajek_file():
    text = '\n*Vertices 3\n1 "a"\n\n2 "b"\n3 "c"\n\n*Edges\n1 2 4\n \n\n2 3 1\n\n'
    assert entries(read_text(text)) == both_ends([("a", "b", 4), ("b", "c", 1)])


def mixed_file(format, arcs, edges):
    if format == "Pajek":
        lines = [[f"{u} {v} {w}\n" for u, v, w in some] for some in (edges, arcs)]
        return f'*Vertices 4\n*Edges\n{"".join(lines[0])}*Arcs :1 "likes"\n{"".join(lines[1])}'
    template, default, mark, edge = {
        "GraphML of arcs": (GRAPHML, 'edgedefault="directed"', ("", 'directed="false"'), '><data key="w">{}</data>'),
        "GraphML of edges": (GRAPHML, 'edgedefault="undirected"', ('directed="true"', ""), '><data key="w">{}</data>'),
        "GEXF": (GEXF, 'defaultedgetype="directed"', ("", 'type="undirected"'), 'weight="{}">'),
    }[format]
    marked = [(each, mark[0]) for each in arcs] + [(each, mark[1]) for each in edges]
    return template.format(
        default, "".join(f'<edge source="{u}" target="{v}" {m} {edge.format(w)}</edge>' for (u, v, w), m in marked)
    )


@pytest.mark.parametrize("format", ["Pajek", "GraphML of arcs", "GraphML of edges", "GEXF"])
@pytest.mark.parametrize(
    ("rule", "unequal", "equal"), [(None, (6, 9), 4), ("max", (4, 9), 4), ("mean", (3, 5), 4), ("sum", (6, 9), 8)]
)
def test_in_a_file_of_arcs_and_edges_an_edge_keeps_its_weight(format, rule, unequal, equal):
    edges = [(3, 4, 7), (2, 3, 1), (1, 4, 0), (4, 4, 2)]
    text = mixed_file(format, [(1, 2, 4), (2, 1, 2), (3, 2, 8)], edges)
    expected = [(1, 2, unequal[0]), (2, 3, unequal[1]), (3, 4, 7), (4, 4, 2)]
    assert entries(read_text(text, symmetrize=rule, directed=False)) == both_ends(expected)
    text = mixed_file(format, [(1, 2, 4), (2, 1, 4)], edges)
    assert entries(read_text(text, symmetrize=rule, directed=False)) == both_ends([(1, 2, equal), *edges])


def workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("edges", [EDGES, NAMED, [(123456789012, 2.0, 1e-7), (2, 3, 1.234)]])
def test_a_sheet_as_people_lay_it_out(edges):
    header = ("From", "To", "Weight")
    for sheets in (
        {"notes": [("Collected in May",)], "one": edges},
        {"one": [header, *edges], "people": [("id", "name"), (1, "Ann")]},
        {"one": [(None, "Calls in 2024"), (), (None, *header, "Note"), *((None, *edge) for edge in edges), ()]},
    ):
        assert entries(read_text(workbook(**sheets))) == both_ends(edges)


def test_a_matrix_in_a_sheet():
    file = io.BytesIO()
    frame_of(6).to_excel(file)
    assert entries(read_text(file.getvalue())) == entries(gpuasm.Graph(frame_of(6)))


def test_a_workbook_that_is_unclear_or_damaged():
    book = workbook(May=EDGES, June=EDGES[:3])
    with pytest.raises(ValueError, match="which sheet") as refusal:
        read_text(book)
    graphs = [followed(lambda **options: read_text(book, **options), advice) for advice in advice_in(refusal.value)]
    assert list(map(entries, graphs)) == [both_ends(EDGES), both_ends(EDGES[:3])]
    with pytest.raises(ValueError, match="cannot read this as an Excel workbook"):
        read_text(book[:-200])


@pytest.mark.parametrize("row", [(2, 3, "=C2"), ("=B2", "=A2+2", "=C2")])
def test_a_formula_gives_its_saved_value_and_needs_one(row):
    book = workbook(one=[("from", "to", "weight"), (1, 2, 3), row])
    with pytest.raises(ValueError, match=r"formula in .3 has no saved value"):
        read_text(book)
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as written, zipfile.ZipFile(saved, "w") as computed:
        for name in written.namelist():
            part = re.sub(rb"(B2</f>)<v ?(/>|></v>)", rb"\1<v>2</v>", written.read(name))
            computed.writestr(name, re.sub(rb"(</f>)<v ?(/>|></v>)", rb"\1<v>3</v>", part))
    assert entries(read_text(saved.getvalue(), format="xlsx")) == both_ends([(1, 2, 3), (2, 3, 3)])


@pytest.mark.parametrize("writer", [*WRITERS, "GML"])
def test_an_attribute_of_the_edges_is_chosen_as_a_column_is(writer):
    def read_with(**attributes):
        graph = nx.Graph([("a", "b", attributes)])
        return partial(read_text, written(nx.write_gml, graph) if writer == "GML" else WRITERS[writer](graph))

    graph = read_with(count=3, since=2001, note="x")()
    assert (graph.volume, graph.notes[1]) == (6, "weight is 'count'; not used: 'since', 'note'")
    assert read_with(since=2001)().volume == 2
    with pytest.raises(ValueError, match="whether to weigh the edges by 'bytes'") as refusal:
        (read := read_with(bytes=5))()
    assert [followed(read, advice).volume for advice in advice_in(refusal.value)] == [10, 2]


INFOMAP = '# made up\n*Vertices 3\n# id name flow\n1 "a b" 0.5\n2 "c" 0.25\n3 "d" 0.25\n'


@pytest.mark.parametrize(
    ("links", "kinds"),
    [
        ("*Links 2\n1 3 4\n2 3\n", ()),
        ("*Edges\n# source target [weight]\n2 3\n1 3 4\n", ()),
        ("*Bipartite 3\n1 3 4\n3 2\n", ("bipartite",)),
        ("*Intra\n1 1 3 4\n2 2 3\n*Inter\n", ("multiplex",)),
        ("*Multilayer\n1 1 1 3 4\n2 2 2 3 1\n", ("multiplex",)),
    ],
)
def test_infomaps_dialect_of_pajek(links, kinds, tmp_path):
    (tmp_path / "graph.net").write_text(INFOMAP + links)
    result = gpuasm.cluster(tmp_path / "graph.net")
    for graph in (result.graph, gpuasm.update(result, tmp_path / "graph.net").graph):
        assert (entries(graph), graph.kinds) == (both_ends([("a b", "d", 4), ("c", "d", 1)]), kinds)
