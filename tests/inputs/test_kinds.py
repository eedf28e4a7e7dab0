"""Directed, signed, bipartite and multiplex graphs and node weights, from every kind of input."""

import io
import json
import pickle
from functools import partial

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from input_support import AWKWARD, SHARED, advice_in, followed, needs_shared, read_text
from kind_graphs import KINDS, random_case

import gpuasm
from gpuasm import Graph

ARCS = [("a", "b", 1.0), ("b", "a", 2.0), ("b", "c", 3.0), ("c", "c", 4.0), ("a", "b", 0.5)]
RATINGS = pd.DataFrame({"userId": [1, 1, 2, 3, 3], "movieId": [1, 2, 1, 2, 7], "rating": [5, 4, 3, 2, 1]})
RATED = {((0, 1), (1, 1)): 5, ((0, 1), (1, 2)): 4, ((0, 2), (1, 1)): 3, ((0, 3), (1, 2)): 2, ((0, 3), (1, 7)): 1}
RELATIONS = pd.DataFrame({"source": [*"aabc"], "target": [*"bbcd"], "relation": ["work", "kin", "work", "kin"]})
MODULARITY = gpuasm.Modularity()


def ties(graph, layer=0):
    """A layer as {(id, id): weight}, with (side, id) in a bipartite graph."""
    ids = graph.nodes.tolist()
    ids = ids if graph.sides is None else list(zip(graph.sides.tolist(), ids, strict=True))
    return {(ids[a], ids[b]): weight for (a, b), weight in graph.layers.matrices[layer].todok().items()}


def by_layer(graph):
    return {name: {a + b for a, b in ties(graph, at) if a < b} for at, name in enumerate(graph.layers.names)}


def refusal(call):
    with pytest.raises((ValueError, TypeError)) as caught:
        call()
    return str(caught.value)


def saved(graph, format, folder):
    path = folder / f"graph.{format}"
    if format == "json":
        path.write_text(json.dumps(nx.node_link_data(graph, edges="links")))
    else:
        getattr(nx, f"write_{format}")(graph, path)
    return path


def test_arcs_keep_their_direction_and_a_loop_counts_once():
    right = {("a", "b"): 1.5, ("b", "a"): 2, ("b", "c"): 3, ("c", "c"): 4}
    text = "".join(f"{a} {b} {weight}\n" for a, b, weight in ARCS)
    multi = nx.MultiDiGraph()
    multi.add_weighted_edges_from(ARCS)
    frame = pd.DataFrame([[0, 1.5, 0], [2, 0, 3], [0, 0, 4]], [*"abc"], [*"abc"])
    graphs = [Graph(data, directed=True) for data in (ARCS, frame, pd.DataFrame(ARCS))]
    graphs += [Graph.from_edges(*zip(*ARCS, strict=True), directed=True), read_text(text, directed=True)]
    graphs += [Graph(multi), Graph(igraph.Graph.TupleList(ARCS, directed=True, weights=True))]
    for graph in [*graphs, read_text("% asym positive\n" + text)]:
        assert (graph.kinds, ties(graph), graph.volume, graph.n_edges) == (("directed",), right, 21, 2)
    assert Graph(ARCS).kinds == read_text(text).kinds == ()
    for options in ({"directed": False}, {"symmetrize": "max"}):
        plain = Graph(ARCS, **options).to_scipy()
        assert all((Graph(data, **options).to_scipy() != plain).nnz == 0 for data in (multi, graphs[0]))


@pytest.mark.parametrize("layout", [sp.csr_array, sp.csc_array, sp.coo_array, np.asarray])
@pytest.mark.parametrize("kind", ["directed", "signed", "bipartite"])
def test_every_layout_of_a_matrix(kind, layout):
    case = random_case(kind, n=200, whole=False)
    matrix = case.layers[0][:80, 80:] if kind == "bipartite" else case.layers[0]
    np.testing.assert_array_equal(Graph(layout(matrix), **{kind: True}).layers.matrices[0].toarray(), case.layers[0])


@pytest.mark.parametrize("format", ["gml", "graphml", "gexf", "json", "pajek"])
def test_a_file_that_declares_its_kind_is_read_so(format, tmp_path):
    directed = nx.DiGraph([("a", "b"), ("b", "a"), ("b", "c")])
    assert ties(gpuasm.read(saved(directed, format, tmp_path))) == dict.fromkeys(directed.edges, 1)
    assert gpuasm.read(saved(directed, format, tmp_path), directed=False).kinds == ()
    assert gpuasm.read(saved(nx.path_graph("abc"), format, tmp_path)).kinds == ()
    if format != "pajek":
        women = nx.davis_southern_women_graph()
        women.graph.clear()
        graph = gpuasm.read(saved(women, format, tmp_path))
        assert dict(zip(graph.nodes, graph.sides, strict=True)) == dict(women.nodes(data="bipartite"))
        assert ties(graph) == ties(Graph(women))
        layered = nx.from_pandas_edgelist(RELATIONS, edge_attr=True, create_using=nx.MultiGraph)
        graph = gpuasm.read(saved(layered, format, tmp_path), layer="relation")
        assert by_layer(graph) == {"kin": {"ab", "cd"}, "work": {"ab", "bc"}}


def test_an_edge_among_arcs_runs_both_ways():
    graph = read_text("*Vertices 3\n*Arcs\n1 2 5\n*Edges\n2 3 2\n")
    assert ties(graph) == {(1, 2): 5, (2, 3): 2, (3, 2): 2}


def test_declared_sides():
    assert read_text("*Vertices 4 1\n*Edges\n1 2\n3 1\n").sides.tolist() == [0, 1, 1, 1]
    assert Graph(igraph.Graph.Full_Bipartite(2, 3)).sides.tolist() == [0, 0, 1, 1, 1]
    assert ties(read_text("% bip unweighted\n1 1\n1 2\n")) == {((0, 1), (1, 1)): 1, ((0, 1), (1, 2)): 1}
    women = nx.davis_southern_women_graph()
    for options in ({"bipartite": False}, {"directed": False}, {"symmetrize": "max"}):
        assert Graph(women, **options).kinds == ()
    assert Graph(nx.bipartite.projected_graph(women, women.graph["top"])).kinds == ()
    both_ways = women.to_directed()
    assert (Graph(both_ways).kinds, Graph(both_ways, bipartite=True).kinds) == (("directed",), ("bipartite",))


def test_sides_that_a_graph_object_does_not_declare():
    sides = Graph(nx.cycle_graph(6), bipartite=True).sides
    assert (sides[1:] != sides[:-1]).all()
    assert Graph(nx.DiGraph([(0, 1), (3, 2)]), bipartite=True).sides.tolist() == [0, 1, 0, 1]
    assert "odd length" in refusal(lambda: Graph(nx.cycle_graph(5), bipartite=True))
    assert "attribute named bipartite" in refusal(lambda: Graph(nx.Graph([(0, 1), (2, 3)]), bipartite=True))


def test_the_two_sides_have_ids_of_their_own(tmp_path):
    pivot = RATINGS.pivot(index="userId", columns="movieId", values="rating")
    RATINGS.to_parquet(tmp_path / "ratings.parquet")
    for data in (RATINGS, RATINGS[::-1], RATINGS.to_dict("list"), pivot, tmp_path / "ratings.parquet"):
        assert ties(Graph(data, bipartite=True)) == RATED
    assert ties(read_text(RATINGS.to_csv(), bipartite=True)) == RATED
    call = partial(read_text, pivot.to_csv(), bipartite=True)
    assert ties(followed(call, advice_in(refusal(call))[0])) == RATED
    assert ties(Graph.from_edges(*RATINGS.to_numpy().T, bipartite=True)) == RATED
    square = Graph(np.array([[1, 0], [2, 3]]), bipartite=True)
    assert ties(square) == {((0, 0), (1, 0)): 1, ((0, 1), (1, 0)): 2, ((0, 1), (1, 1)): 3}


def test_advice_leads_to_the_kind(tmp_path):
    oblong, stream = np.arange(6.0).reshape(2, 3), io.BytesIO()
    scipy.io.mmwrite(stream, sp.coo_array(oblong))
    sp.save_npz(tmp_path / "oblong.npz", sp.csr_array(oblong))
    for call, kind, volume in [
        (partial(Graph, oblong), "bipartite", 30),
        (partial(Graph, tmp_path / "oblong.npz"), "bipartite", 30),
        (partial(read_text, stream.getvalue()), "bipartite", 30),
        (partial(Graph, RATINGS), "bipartite", 30),
        (partial(gpuasm.read, AWKWARD / "ratings.csv"), "bipartite", 70),
        (partial(gpuasm.read, AWKWARD / "incidence.csv"), "bipartite", 16),
        (partial(Graph, [[0, -1], [-1, 0]]), "signed", 2),
        (partial(read_text, "from,to,sign\na,b,1\nb,c,-1\n"), "signed", 4),
        (partial(Graph.from_edges, [0], [1], [-3]), "signed", 6),
        (partial(Graph.from_layers, [ARCS[:1], ARCS[2:3]], [1, -2]), "signed", 14),
        (partial(Graph, [[0, 1], [2, 0]]), "directed", 6),
    ]:
        graph = followed(call, next(advice for advice in advice_in(refusal(call)) if kind in advice))
        assert (graph.kinds[0], graph.volume) == (kind, volume)
    advice = advice_in(refusal(lambda: gpuasm.cluster(oblong)))[0]
    assert followed(None, advice, data=oblong).kinds == ("bipartite",)


def test_signed_edges_follow_the_usual_rules():
    edges = [(0, 1, -2), (1, 0, -2), (1, 2, 1), (2, 1, 1)]
    assert ties(Graph(edges, signed=True)) == ties(Graph(edges[::2], signed=True)) == {e[:2]: e[2] for e in edges}
    assert ties(Graph([(0, 1, -2), (1, 0, 2), (1, 2, -1)], signed=True)) == {(1, 2): -1, (2, 1): -1}
    assert ties(Graph([(0, 1, -2)], signed=True, symmetrize="max")) == {(0, 1): -2, (1, 0): -2}
    correlations = np.corrcoef(np.random.default_rng(0).normal(size=(8, 20)))
    for matrix in (correlations, sp.csr_array((correlations + correlations.T) / 2)):
        np.testing.assert_allclose(
            Graph(matrix, signed=True).to_scipy().toarray(), correlations - np.eye(8), atol=1e-15
        )


def test_layers_from_a_column_an_attribute_or_a_list():
    right = {"kin": {"ab", "cd"}, "work": {"ab", "bc"}}
    parts = {name: part[["source", "target"]] for name, part in RELATIONS.groupby("relation")}
    sif = RELATIONS[["source", "relation", "target"]].to_csv(sep="\t", header=False, index=False)
    for graph in (
        Graph(RELATIONS, layer="relation", layer_weights={"kin": 3}),
        read_text(RELATIONS.to_csv(), layer="relation", layer_weights=[3, 1]),
        read_text(sif, format="sif", layer="relation", layer_weights=[3, 1]),
        Graph(igraph.Graph.DataFrame(RELATIONS, False, use_vids=False), layer="relation", layer_weights=[3, 1]),
        Graph.from_layers(parts, {"kin": 3}),
        Graph.from_layers({name: Graph(nx.from_pandas_edgelist(part)) for name, part in parts.items()}, [3, 1]),
    ):
        assert (by_layer(graph), graph.nodes.tolist(), graph.volume) == (right, [*"abcd"], 16)
    assert gpuasm.read(AWKWARD / "multiplex_intra.edges", layer=0).volume == 28
    rated = Graph.from_layers([RATINGS[:2], RATINGS[2:]], bipartite=True)
    assert ties(rated, 0) | ties(rated, 1) == RATED


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Graph(ARCS, directed=True, bipartite=True), "directed or bipartite"),
        (lambda: Graph(ARCS, directed=True, symmetrize="max"), "symmetrize has no meaning"),
        (lambda: Graph(ARCS, signed=True, weight=False), "needs its weights"),
        (lambda: Graph(ARCS, directed="yes"), "directed must be True"),
        (lambda: Graph(nx.path_graph(3), directed=True), "declares itself undirected"),
        (lambda: Graph(nx.to_numpy_array(nx.path_graph(4)), bipartite=True), "block between the sides"),
        (lambda: Graph([(0, 1, np.nan)], signed=True), "must be finite"),
        (lambda: Graph([np.eye(2), np.eye(2)]), "from_layers"),
        (lambda: Graph(np.eye(2), layer="kind"), "from_layers"),
        (lambda: Graph(nx.path_graph(3), layer="kind"), "no attribute"),
        (lambda: Graph(RELATIONS.replace("kin", None), layer="relation"), "row 1 has no layer"),
        (lambda: Graph(RELATIONS, layer="relation", layer_weights={"kith": 1}), "no layer 'kith'"),
        (lambda: Graph(RELATIONS, layer_weights=[1]), "needs layer"),
        (lambda: Graph({"source": [0] * 65, "target": [1] * 65, "at": range(65)}, layer="at"), "limit is 64"),
        (lambda: Graph.from_layers([np.eye(2)] * 65), "limit is 64"),
        (lambda: Graph.from_layers([]), "at least one"),
        (lambda: Graph.from_layers([np.eye(2), np.eye(3)]), "differ in size"),
        (lambda: Graph.from_layers([np.eye(3), ARCS]), "bare matrix"),
        (lambda: Graph.from_layers([np.eye(2)] * 2, [1]), "1 weight for 2 layers"),
        (lambda: Graph.from_layers([np.eye(2)], [np.nan]), "must be 0 or a number"),
        (lambda: Graph(ARCS, node_weights=[1, 2]), "each of the 3 nodes"),
        (lambda: Graph(ARCS, node_weights={"a": 1, "b": 2}), "no weight for node 'c'"),
        (lambda: Graph(ARCS, node_weights=[1, 0, 2]), "has 0 for node 'b'"),
        (lambda: Graph(ARCS, node_weights="size"), "only a NetworkX or igraph"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(call, cause):
    assert cause in refusal(call)


def test_node_weights_by_position_name_attribute_or_file(tmp_path):
    weights, graph = {"c": 4, "a": 1.5, "b": 2}, nx.Graph([arc[:2] for arc in ARCS])
    nx.set_node_attributes(graph, weights, "people")
    pd.Series(weights, name="people").rename_axis("town").to_csv(tmp_path / "people.csv")
    for given in ([1.5, 2, 4], weights, pd.Series(weights), "people", tmp_path / "people.csv"):
        weighed = Graph(graph, node_weights=given)
        assert gpuasm.quality(weighed, [0, 0, 1], gpuasm.CPM(1)) == 4 - 3.5**2 - 4**2
    assert Graph(weighed, "cpu").kind.node_weights.tolist() == [1.5, 2, 4]


@pytest.mark.parametrize("kind", KINDS)
def test_a_graph_keeps_its_kind_when_copied_saved_or_inspected(kind):
    case = random_case(kind, n=60)
    graph = case.graph(node_weights=np.arange(60) % 3 + 1)
    result = gpuasm.cluster(graph, MODULARITY)
    loaded = pickle.loads(pickle.dumps(result))
    for copy in (loaded.graph, Graph(graph), Graph(graph, loops=True)):
        assert (copy.kinds, copy.kind.node_weights.sum()) == (graph.kinds, 120)
        assert gpuasm.quality(copy, result) == pytest.approx(case.score(result.labels, MODULARITY))
    table = result.table()
    np.testing.assert_allclose(table[["within", "volume"]].T, case.totals(result.labels)[:2])
    assert table.quality.sum() == pytest.approx(result.quality) and table.node_weight.sum() == 120
    assert result.memberships().min() >= 0 and np.allclose(result.memberships().sum(axis=1), 1)
    finer = result.subcluster(0, gpuasm.Modularity(4))
    assert finer.n_clusters > result.n_clusters
    assert finer.quality == pytest.approx(case.score(finer.labels, MODULARITY))
    if "signed" not in kind:  # there, opposite signs between two clusters cancel
        alone = np.arange(result.n_clusters)
        assert gpuasm.quality(result.cluster_graph(), alone, MODULARITY) == pytest.approx(result.quality)


def test_labels_tell_apart_sides_that_share_ids():
    graph = Graph(RATINGS, bipartite=True)
    result = gpuasm.cluster(graph, MODULARITY)
    frame = result.to_frame()
    assert frame.side.tolist() == result.sides.tolist() == [0, 0, 0, 1, 1, 1]
    assert set.union(*result.communities()) == {end for pair in RATED for end in pair}
    by_pair = frame.set_index(["side", "node"]).cluster[::-1]
    for labels in (by_pair, by_pair.to_dict(), result):
        assert gpuasm.quality(Graph(RATINGS, bipartite=True), labels, MODULARITY) == result.quality
    assert "(side, id)" in refusal(lambda: gpuasm.quality(graph, dict(zip(frame.node, frame.cluster, strict=True))))
    women = nx.davis_southern_women_graph()
    assert nx.community.is_partition(women, gpuasm.cluster(women, MODULARITY).communities())


@pytest.mark.parametrize("kind", ["directed", "bipartite", "signed", "multiplex"])
def test_scores_equal_leidenalgs(kind):
    leidenalg = pytest.importorskip("leidenalg")
    case, labels = random_case(kind, n=50), np.random.default_rng(0).integers(0, 5, 50).tolist()
    qualities = []
    for layer, weight in zip(case.layers, case.weights, strict=True):
        for sign in (1, -1):
            if (part := (sign * layer).clip(0)).any():
                part = part if case.has_arcs else np.triu(part) - np.diag(part.diagonal()) / 2
                peer = igraph.Graph.Weighted_Adjacency(part, "directed" if case.has_arcs else "upper", loops="once")
                found = leidenalg.RBConfigurationVertexPartition(peer, labels, "weight").quality()
                qualities.append(sign * weight * found * (1 + case.has_arcs))
    graph = case.graph()
    assert gpuasm.quality(graph, labels, MODULARITY) == pytest.approx(sum(qualities) / graph.volume, abs=1e-12)


@needs_shared
@pytest.mark.parametrize(
    ("file", "options", "n_nodes", "n_layers"),
    [
        ("out.moreno_crime_crime.gz", {}, 1380, 1),
        ("CS-Aarhus_multiplex.edges.gz", {"layer": 0}, 61, 5),
        ("EUAirTransportation_multiplex.edges.gz", {"layer": 0}, 417, 37),
    ],
)
def test_public_graphs(file, options, n_nodes, n_layers):
    graph = gpuasm.read(SHARED / "kinds" / file, **options)
    assert (graph.n_nodes, len(graph.layers.matrices)) == (n_nodes, n_layers)


def test_layers_that_differ_only_in_how_an_accent_is_encoded_are_one():
    text = "source,target,layer\na,b,caf\u00e9\nb,c,work\nc,d,cafe\u0301\n"
    graph = gpuasm.read(io.BytesIO(text.encode()), layer="layer")
    assert by_layer(graph) == {"caf\u00e9": {"ab", "cd"}, "work": {"bc"}}
