import csv
import gzip
import io
import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse as sp
from input_support import EDGES, SHARED, both_ends, entries, needs_shared, read_text, symmetric_matrix

import gpuasm
from gpuasm.inputs.checks import BYTES_PER_NODE

MATRIX = symmetric_matrix()


def dense(graph):
    return graph.to_scipy().toarray()


def public_graphs():
    if not SHARED.is_dir():
        return []
    rows = csv.DictReader((SHARED / "index.tsv").read_text().splitlines(), delimiter="\t")
    return [row for row in rows if not row["file"].endswith(("actor.dat.gz", "road-NY.gr.xz", "Hamrle1.mtx"))]


@needs_shared
@pytest.mark.parametrize("row", public_graphs(), ids=lambda row: row["file"])
def test_public_graphs_read_to_their_counts(row):
    if row["format"] in ("GML", "GraphML", "Pajek"):
        pytest.importorskip("igraph")
    graph = gpuasm.read(SHARED / row["file"])
    counts = (graph.n_nodes, graph.n_edges, np.count_nonzero(graph.to_scipy().diagonal()))
    assert counts == (int(row["nodes"]), int(row["undirected_edges"]), int(row["self_loops"]))
    if row["weighted"].startswith("yes") and row["directed"] == "no":
        extremes = [float(weight) for weight in row["weighted"][5:-1].split("..")]
        assert [float(graph.storage.rows.weights.min()), float(graph.storage.rows.weights.max())] == pytest.approx(
            extremes, rel=1e-3
        )


@needs_shared
@pytest.mark.parametrize(
    ("name", "message"), [("formats/Hamrle1.mtx", "not negative"), ("large/actor.dat.gz", "column")]
)
def test_public_files_that_are_no_graphs(name, message):
    with pytest.raises(ValueError, match=message):
        gpuasm.read(SHARED / name)


def test_parquet_file_and_folder(tmp_path):
    table = pa.table(dict(zip(("dst", "src", "weight"), zip(*EDGES, strict=True), strict=True)))
    (tmp_path / "parts.parquet").mkdir()
    for name, part in {"whole": table, "parts.parquet/0": table[3:], "parts.parquet/1": table[:3]}.items():
        pq.write_table(part, tmp_path / name)
    assert entries(gpuasm.read(tmp_path / "whole")) == both_ends(EDGES)
    assert entries(gpuasm.Graph(tmp_path / "parts.parquet")) == both_ends(EDGES)
    with pytest.raises(ValueError, match="cannot read this as Parquet"):
        read_text((tmp_path / "whole").read_bytes()[:-20])
    (tmp_path / "notes.txt").write_text("1 2\n")
    with pytest.raises(ValueError, match="this is a folder"):
        gpuasm.read(tmp_path)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_npz(layout, tmp_path):
    sp.save_npz(tmp_path / "graph.npz", sp.coo_array(MATRIX).asformat(layout))
    assert (dense(gpuasm.read(tmp_path / "graph.npz")) == MATRIX).all()


@pytest.mark.parametrize("convert", [np.array, np.asfortranarray, np.int8, sp.csc_array])
def test_npy_and_mat(convert, tmp_path):
    matrix, labels = convert(MATRIX), np.ones((9, 2))
    scipy.io.savemat(tmp_path / "one.mat", {"A": matrix, "local_info": labels, "name": "x"}, do_compression=True)
    scipy.io.savemat(tmp_path / "struct.mat", {"Problem": {"title": "x", "A": matrix}})
    scipy.io.savemat(tmp_path / "two.mat", {"A": matrix, "B": 2 * MATRIX})
    np.save(tmp_path / "a.npy", MATRIX if sp.issparse(matrix) else matrix)
    for name in ("one.mat", "struct.mat", "a.npy"):
        data = (tmp_path / name).read_bytes()
        assert (dense(read_text(data)) == MATRIX).all() and (dense(read_text(gzip.compress(data))) == MATRIX).all()
        with pytest.raises(ValueError, match="cannot read this as"):
            read_text(data[:-20])
    with pytest.raises(ValueError, match=r'2 matrices.*key="A".*key="B"'):
        gpuasm.read(tmp_path / "two.mat")
    assert (dense(gpuasm.read(tmp_path / "two.mat", key="B")) == 2 * MATRIX).all()
    assert gpuasm.read(tmp_path / "one.mat", key="local_info", bipartite=True).n_edges == 18


def test_an_npy_file_of_objects_is_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", MATRIX.astype(object))
    with pytest.raises(ValueError, match="allow_pickle=False"):
        gpuasm.read(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("data", "title"),
    [
        (b"// drawn\ndigraph {\n a -> b\n}\n", "Graphviz DOT"),
        (b"(mclheader\nmcltype matrix\n", "MCL"),
        (b"nodedef>name VARCHAR\na\n", "GDF"),
        (b"DL n=5\nformat = edgelist1\n", "UCINET"),
        (b'<?xml version="1.0"?>\n<graph label="a">\n', "XML other than"),
        (b"MATLAB 7.3 MAT-file" + bytes(500), "MATLAB 7.3"),
        (b"\xd0\xcf\x11\xe0" + bytes(500), "Excel 97"),
        (b"PK\x03\x04" + bytes(500), "ZIP"),
        (gzip.compress(b"X\n\0\0\0\3"), "R data"),
        (pickle.dumps([(1, 2)]), "Python pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named_whatever_the_suffix(data, title):
    with pytest.raises(ValueError, match=f"this is {title}.*as CSV or Parquet$"):
        read_text(data)


def test_npz_without_a_sparse_matrix(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=MATRIX)
    with pytest.raises(ValueError, match=r"arrays\.npz: cannot read this as a matrix saved by"):
        gpuasm.read(tmp_path / "arrays.npz")


@pytest.mark.parametrize("convert", [sp.coo_array, np.array])
@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("field", ["real", "integer"])
def test_matrix_market_as_scipy_writes_it(convert, symmetry, field):
    file = io.BytesIO()
    scipy.io.mmwrite(
        file, convert(MATRIX.astype(field.replace("real", "f8").replace("integer", "i8"))), symmetry=symmetry
    )
    for text in (file.getvalue(), b"\xef\xbb\xbf" + file.getvalue().replace(b"\n", b" \r\n\r\n")):
        graph = read_text(text)
        assert (dense(graph) == MATRIX).all()
        assert graph.nodes.tolist() == list(range(1, 10))


GENERAL = "%%MatrixMarket matrix coordinate real general\n"


def test_asymmetric_matrix_market_is_directed_edges():
    text = GENERAL + "% note\n4 4 4\n1 2 1,5\n2 1 2\n3 2 1\n3 3 1\n"
    assert entries(read_text(text)) == both_ends([(1, 2, 3.5), (3, 2, 1), (3, 3, 1)])
    assert entries(read_text(text, symmetrize="max")) == both_ends([(1, 2, 2), (3, 2, 1), (3, 3, 1)])
    assert read_text(text).n_nodes == 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4 2\n2\n1 4\n\n2\n", [(1, 2), (2, 4)]),
        ("% c\r\n 4 1 0\r\n% c\r\n2 \r\n1\r\n\r\n", [(1, 2)]),
        ("4 1\n2\n1\n\n\n\n\n", [(1, 2)]),
        ("4 2 1\n2 0.5\n1 0.5\t4 7\n\n2 7", [(1, 2, 0.5), (2, 4, 7)]),
        ("4 1 010 2\n9 9 2\n9 9 1\n9 9\n9 9\n", [(1, 2)]),
        ("4 1 111\n8 9 2 3\n8 9 1 3\n8 9\n8 9\n", [(1, 2, 3)]),
        ("4 0\n\n\n\n\n", []),
    ],
)
@pytest.mark.parametrize("block_characters", [1, 1000])
def test_metis(text, expected, block_characters, monkeypatch):
    monkeypatch.setattr("gpuasm.io.streams.BLOCK_CHARACTERS", block_characters)
    graph = read_text(text, format="metis")
    assert entries(graph) == both_ends(expected)
    assert graph.nodes.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("mtx", GENERAL + f"{10**12} {10**12} 1\n1 2 1\n", "claims 1,000,000,000,000 nodes"),
        ("mtx", GENERAL + f"2 2 {10**12}\n1 2 1\n", "promises 1,000,000,000,000 entries"),
        ("mtx", GENERAL + "2 3 1\n1 2 1\n", "square"),
        ("mtx", GENERAL + "2 2 1\n1 3 1\n", "index 3, which is out of range"),
        ("mtx", GENERAL + "2 2 1\n0 1 1\n", "index 0.*numbered from 1"),
        ("mtx", GENERAL + "2 2 1\n1.5 1 1\n", "line 3 has the index '1.5'"),
        ("mtx", GENERAL + "2 2 1\n1 2 1x\n", "line 3 has the weight '1x'"),
        ("mtx", GENERAL.replace("real", "complex") + "2 2 0\n", "complex"),
        ("mtx", "1 2\n", "first line"),
        ("metis", f"{10**12} 1\n2\n1\n", "claims 1,000,000,000,000 nodes"),
        ("metis", "5 1\n2\n1\n", "promises 5 nodes"),
        ("metis", "3 2\n2\n1\n\n", "promises 2 edges"),
        ("metis", "2 1\n3\n1\n", "node 1 has the neighbour 3"),
        ("metis", "2 1\n2\nx\n", "node 2 has 'x'"),
        ("metis", "2 1 1\n2\n1 1\n", "node 1 has 1 numbers"),
        ("metis", "2 1 1\n2 1\n1 5\n", "not symmetric"),
        ("metis", "a,b\n", 'format="edges"'),
        ("pajek", f"*Vertices {10**12}\n*Edges\n1 2\n", "claims 1,000,000,000,000 nodes"),
    ],
)
def test_a_bad_file_names_the_cause(format, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text, format=format)


def test_a_node_count_beyond_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr("gpuasm.inputs.checks._physical_memory", lambda: 8 * 2**30)
    with pytest.raises(ValueError, match="this machine has 8 GiB"):
        read_text(GENERAL + "2000000000 2000000000 0\n")


def test_an_xml_entity_bomb_is_refused():
    entities = "".join(f'<!ENTITY e{at} "{f"&e{at - 1};" * 10 if at else "ha"}">' for at in range(10))
    bomb = f'<?xml version="1.0"?><!DOCTYPE graphml [{entities}]><graphml><graph><node id="&e9;"/></graph></graphml>'
    with pytest.raises(ValueError, match="XML entities"):
        read_text(bomb)


@pytest.mark.parametrize("writer", ["write_gml", "write_graphml", "write_pajek"])
@pytest.mark.parametrize("kind", ["Graph", "DiGraph", "MultiGraph"])
def test_graph_formats_as_networkx_writes_them(writer, kind, tmp_path):
    pytest.importorskip("igraph")
    nx = pytest.importorskip("networkx")
    edges = [("Zoë", "a b", 0.5), ("a b", "R&D <1>", 2.0), ("R&D <1>", "007", 1.5), ("007", "007", 1.0)]
    edges += [("a b", "Zoë", 4.0)] * (kind != "Graph")
    given = getattr(nx, kind)()
    given.add_node("alone")
    given.add_weighted_edges_from(edges)
    getattr(nx, writer)(given, tmp_path / "graph")
    text = (tmp_path / "graph").read_bytes()
    for saved in (text, gzip.compress(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))):
        graph = read_text(saved)
        assert graph.nodes.tolist() == list(given)
        assert entries(graph) == both_ends(edges)
    if writer != "write_pajek":  # which has no mark for its end
        with pytest.raises(ValueError, match="not valid"):
            read_text(text[: len(text) * 3 // 4])


def gml(*edges):
    return (
        "graph [ directed 0 node [ id 5 ] node [ id 3 ] node [ id 4 ] " + "".join(f"edge [ {e} ] " for e in edges) + "]"
    )


def test_graph_formats_keep_the_rules_for_edges():
    pytest.importorskip("igraph")
    once = both_ends([(5, 3, 2), (3, 4, 1)])
    assert entries(read_text(gml("source 5 target 3 value 2", "source 3 target 4"))) == once
    assert entries(read_text(gml("source 5 target 3", "source 3 target 5"))) == both_ends([(5, 3)])
    assert entries(read_text("*Vertices 3\n*Edges\n1 2 4\n2 1 4\n")) == both_ends([(1, 2, 4)])
    assert entries(read_text("*Vertices 3\n*Arcs\n1 2 4\n*Edges\n2 3 1\n", directed=False)) == both_ends(
        [(1, 2, 4), (2, 3, 1)]
    )
    assert entries(read_text("*Vertices 3\n*Edgeslist\n1 2 3\n")) == both_ends([(1, 2), (1, 3)])
    with pytest.raises(ValueError, match=r"edge \(5, 3\) has the weight nan"):
        read_text(gml("source 5 target 3 weight NAN"))


def write_h5ad(file, matrix):
    """The layout of AnnData's on-disk format."""
    with pytest.importorskip("h5py").File(file, "w") as data:
        data["obs/barcode"] = [f"cell-{9 - at}" for at in range(9)]
        data["obs"].attrs["_index"] = "barcode"
        for name in ("data", "indices", "indptr"):
            data[f"obsp/connectivities/{name}"] = getattr(matrix, name)
        data["obsp/connectivities"].attrs.update({"encoding-type": f"{matrix.format}_matrix", "shape": matrix.shape})
        data["obsp/dense"] = 2 * matrix.toarray()


@pytest.mark.parametrize("convert", [sp.csr_array, sp.csc_array])
def test_h5ad(convert, tmp_path):
    path = tmp_path / "cells.h5ad"
    write_h5ad(path, convert(MATRIX.astype(np.float32)))
    graph = gpuasm.read(path)
    assert (dense(graph) == MATRIX).all()
    assert graph.nodes.tolist() == [f"cell-{9 - at}" for at in range(9)]
    assert (dense(gpuasm.read(path, key="dense")) == 2 * MATRIX).all()
    with pytest.raises(ValueError, match=r'key="connectivities".*key="dense"'):
        gpuasm.read(path, key="knn")
    with pytest.raises(ValueError, match=r"cannot read this as \.h5ad"):
        read_text(path.read_bytes()[:1000])


@pytest.mark.parametrize(("module", "format"), [("igraph", "gml"), ("h5py", "h5ad")])
def test_a_missing_library_gives_the_install_command(module, format, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {module}"):
        read_text(gml(), format=format)


def test_h5ad_follows_the_key_that_scanpy_recorded(tmp_path):
    path = tmp_path / "cells.h5ad"
    write_h5ad(path, sp.csr_array(MATRIX))
    with pytest.importorskip("h5py").File(path, "a") as data:
        data["uns/neighbors/connectivities_key"] = "dense"
    assert (dense(gpuasm.read(path)) == 2 * MATRIX).all()
    assert (dense(gpuasm.read(path, key="connectivities")) == MATRIX).all()


@pytest.mark.parametrize("threads", [1, 2, 64])
def test_reading_parquet_leaves_arrows_threads_alone(threads, tmp_path, monkeypatch):
    monkeypatch.setattr("gpuasm.io.parquet.available_cores", lambda: threads)
    table = pa.table(dict(zip(("src", "dst", "w"), zip(*EDGES, strict=True), strict=True)))
    pq.write_table(table, tmp_path / "whole", row_group_size=2)
    pq.write_table(table[:0], tmp_path / "empty")
    pq.write_to_dataset(table, tmp_path / "parts", ["src"])
    before = pa.cpu_count()
    pa.set_cpu_count(5)
    try:
        assert entries(gpuasm.read(tmp_path / "whole")) == entries(gpuasm.read(tmp_path / "parts")) == both_ends(EDGES)
        assert gpuasm.read(tmp_path / "empty").n_nodes == 0
        assert pa.cpu_count() == 5
    finally:
        pa.set_cpu_count(before)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory in /proc")
def test_the_node_limit_allows_what_isolated_nodes_take_to_cluster():
    script = """
import scipy.sparse as sp, gpuasm
def peak(n):
    gpuasm.cluster(sp.coo_array(([1.0], ([0], [1])), shape=(n, n)), backend="cpu", effort="fast")
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print((-peak(3_000_000) + peak(6_000_000)) / 3_000_000)
"""
    subprocess.check_output([sys.executable, "-c", script.replace("_000_000", "00_000")])  # compiling takes memory too
    used = float(subprocess.check_output([sys.executable, "-c", script]))
    assert 0.6 * BYTES_PER_NODE < used < 1.25 * BYTES_PER_NODE


def test_a_parsed_table_is_freed_without_a_collection(tmp_path):
    import gc

    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"source": np.arange(10**5), "target": np.arange(10**5) // 2}), tmp_path / "edges.parquet")
    gc.collect()
    before = pa.total_allocated_bytes()
    gc.disable()
    try:
        assert gpuasm.read(tmp_path / "edges.parquet").n_nodes == 10**5
        assert pa.total_allocated_bytes() - before < 10**5
    finally:
        gc.enable()


NAMES = {1: "Ann", 2: "Bob", 10: "Cy", 30: "Dee", 4: "Eve", 5: "Flo"}
NAMED = [(NAMES[source], NAMES[target], weight) for source, target, weight in EDGES]


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("| source | target |\n|:---|---:|", "| {} | {} |"),
        ("source  target\n------  ------", "{:6}  {}"),
        ("source,target\n------,------", "{},{}"),
        (" source | target\n--------+-------", " {:6} | {}"),
    ],
    ids=["Markdown", "SQLite", "SQL Server", "psql"],
)
@pytest.mark.parametrize("edges", [EDGES, NAMED], ids=["numbers", "names"])
def test_a_rule_below_the_header_is_no_edge(top, row, edges):
    graph = read_text("\n".join([top, *(row.format(*edge) for edge in edges)]))
    assert entries(graph) == both_ends(edge[:2] for edge in edges)


@pytest.mark.parametrize("edges", [EDGES, NAMED], ids=["numbers", "names"])
def test_pairs_as_pandas_stacks_and_prints_them(edges):
    pd = pytest.importorskip("pandas")
    stacked = pd.Series({(source, target): weight for source, target, weight in edges})
    frame, named = stacked.reset_index(), pd.DataFrame(edges, columns=["source", "target", "weight"])
    for text in (stacked.to_csv(), frame.to_csv(), frame.to_csv(index=False), named.to_string()):
        assert entries(read_text(text)) == both_ends(edges), text
    assert entries(gpuasm.Graph(frame)) == both_ends(edges)


def test_json_lines_and_rows():
    lines = "".join(f'{{"source": {u}, "target": {v}, "weight": {w}}}\r\n' for u, v, w in EDGES)
    assert entries(read_text(lines)) == both_ends(EDGES)
    assert entries(read_text(str(list(map(list, EDGES))), format="json")) == both_ends(EDGES)


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("roads.gr", "c roads\np sp 3 2\nc arcs\na 1 2 5\na 2 3 7\n", "DIMACS"),
        ("map.col", "p edge 3 2\ne 1 2\ne 2 3\n", "DIMACS"),
        ("graph.lgl", "# a\nb 0.5\nc 2\n# b\nc 1\n", "LGL"),
        ("graph.txt", ">>graph6<<Bw\n", "graph6"),
    ],
)
def test_formats_of_lines_that_are_no_tables_are_named(name, text, title, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{title}.*not read"):
        gpuasm.read(tmp_path / name)


def test_a_long_or_empty_graphml_value():
    name, keys = "x" * 20_000, '<key id="n" for="node" attr.name="name"/><key id="w" for="edge" attr.name="weight"/>'
    nodes = f'<node id="n0"><data key="n">{name}&amp;</data>\n</node><node id="n1"><data key="n">b</data></node>'
    edges = '<edge source="n1" target="n0"><data key="w"/> </edge>'
    edges += '<edge source="n0" target="n1"><data key="w">2</data></edge>'
    graph = read_text(f"<graphml>{keys}<graph>{edges}{nodes}</graph></graphml>")
    assert graph.nodes.tolist() == [f"{name}&", "b"] and graph.volume == 6
