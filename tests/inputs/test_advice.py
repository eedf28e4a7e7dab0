"""Every refusal's advice is copied word for word into the call that met it, and must then give the right graph."""

import csv
import json
import pickle
import shlex
import sys
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from input_support import AWKWARD, advice_in, both_ends, entries, followed

import gpuasm
from gpuasm.cli import main

ANSWERS = [
    row | {"path": folder / row["file"]}
    for folder in (AWKWARD, AWKWARD.with_name("awkward-more"))
    for row in csv.DictReader((folder / "answers.tsv").read_text().splitlines(), delimiter="\t")
]
NOT_READ = {
    "two_networks.paj": "2 networks",
    "hyperedge.graphml": "has a hyperedge",
    "native.mci": "this is MCL",
    "contacts.cool": "this is Cooler",
    "graph.dot": "this is Graphviz DOT",
}

PATH = [(1, 2), (2, 3)]
NAMED = [("a", "b"), ("b", "c")]
RING = [(f"n{letter}", f"n{other}") for letter, other in zip("cdefgh", "defghc", strict=True)]
RING_TEXT = "".join(f"{u},{v}\n" for u, v in RING)

# A file's name and content, and the edges that each piece of advice gives in turn. None is a reading that fails.
REFUSED = {
    "decimal": ("a.csv", "1;2;1,234\n", [[(1, 2, 1.234)], [(1, 2, 1234)]]),
    "comment": ("a.csv", "a,b\n#c,a\n", [[("a", "b")], [("a", "b"), ("#c", "a")]]),
    "title": (
        "a.csv",
        "a,b\nc,d\nfrom,to\ne,f\n",
        [[("e", "f")], [("a", "b"), ("c", "d"), ("from", "to"), ("e", "f")]],
    ),
    "separator": ("a.txt", "1:2\n2:3\n", [PATH]),
    "a count": ("a.txt", "3\n1 2\n2 3\n", [PATH, None]),
    "optional weights": ("a.txt", "1 2\n1 3 4\n2 3\n", [[(1, 2), (1, 3, 4), (2, 3)]]),
    "three counts": ("a.txt", "3 3 2\n1 2\n2 3\n", [PATH]),
    "counts like an edge": ("a.txt", "3 3 2\n1 2 5\n2 3 1\n", [[(1, 2, 5), (2, 3)], [(3, 3, 2), (1, 2, 5), (2, 3)]]),
    "header": ("a.csv", "cat,dog\n" + RING_TEXT, [RING, [("cat", "dog"), *RING]]),
    "pandas' header": ("a.csv", "0,1\n0,1\n1,2\n", [[(0, 1), (1, 2)], [(0, 1, 2), (1, 2)]]),
    "short header": ("a.txt", "source target\n7 2 1\n7 3 4\n", [[(7, 2, 1), (7, 3, 4)]]),
    "ANSI": ("a.csv", "é,b\n".encode("cp1252"), [[("é", "b")], None]),
    "Unicode": ("a.csv", "é,b\n".encode("utf-16"), [None, [("é", "b")]]),
    "text for a weight": ("a.csv", "from,to,weight\n1,2,1\n2,3,high\n", [PATH]),
    "no weight": ("a.csv", "from,to,weight\n1,2,1\n2,3,\n", [PATH]),
    "NaN for a weight": ("a.csv", "from,to,weight\n1,2,1\n2,3,nan\n", [PATH]),
    "odd names": ("a.csv", 'from,to,US$ "net"\n1,2,5\n2,3,6\n', [[(1, 2, 5), (2, 3, 6)], PATH]),
    "a name twice": (
        "a.csv",
        "from,to,2,2\n1,2,5,7\n2,3,6,8\n",
        [[(1, 2, 5), (2, 3, 6)], [(1, 2, 7), (2, 3, 8)], PATH],
    ),
    "a name like a position": ("a.csv", "from,to,3,3\n1,2,5,7\n", [[(1, 2, 5)], [(1, 2, 7)], PATH[:1]]),
    "ids of two things": ("a.csv", "plant_id,bee_id\n1,2\n2,3\n", [[("p1", "b2"), ("p2", "b3")], PATH]),
    "adjacency list": ("a.txt", "1 2 3 4\n2 3\n3\n4 2\n", [[(1, 2), (1, 3), (1, 4), (2, 3), (2, 4)]]),
    "asymmetric": (
        "a.csv",
        ",a,b,c\na,0,1,0\nb,3,0,2\nc,0,0,0\n",
        [[("a", "b", x), ("b", "c", y)] for x, y in ((3, 2), (2, 1), (4, 2), (4, 2))],
    ),
    "no METIS": ("a.graph", "a,b\nb,c\n", [NAMED]),
    "no SIF": ("a.sif", "a b\nb c\n", [NAMED]),
    "weights in SIF": ("a.sif", "a b 0.5\nb c 2\n", [[("a", "b", 0.5), ("b", "c", 2)]]),
    "weights in an adjacency list": ("a.adjlist", "a b 0.5\nb c 2\n", [[("a", "b", 0.5), ("b", "c", 2)]]),
    "no sizes": ("a.mtx", "%%MatrixMarket matrix coordinate pattern symmetric\n2 1\n3 2\n", [PATH]),
    "suffix": ("a.xls", "a\tb\nb\tc\n", [NAMED]),
}


@pytest.fixture
def command(monkeypatch, capfd):
    """Runs a command line, and gives its JSON summary or raises its complaint."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["gpuasm", *map(str, words), "--json"])
        with pytest.raises(SystemExit) as stop:
            main()
        if stop.value.code:
            raise ValueError(stop.value.code)
        return json.loads(capfd.readouterr().out)

    return run


def counts(graph):
    return graph.n_nodes, graph.n_edges, pytest.approx(graph.volume / 2)


def readings(path, command):
    """For each of the four calls, the ways to get the graph's counts: as it is, or by each piece of advice."""

    def by_command(*flags):
        summary = command("cluster", path, "--effort", "fast", "--scale", "volume", *flags)
        return summary["nodes"], summary["edges"], pytest.approx(summary["parameters"]["scale"] / 2)

    calls = {
        "read": lambda **options: counts(gpuasm.read(path, **options)),
        "Graph": lambda **options: counts(gpuasm.Graph(path, **options)),
        "cluster": lambda: counts(gpuasm.cluster(path).graph),
        "command": by_command,
    }

    def follow(name, advice):
        if name == "command":
            return by_command(*shlex.split(advice))
        outcome = followed(calls[name], advice)
        return counts(outcome) if isinstance(outcome, gpuasm.Graph) else outcome

    for name, call in calls.items():
        try:
            yield None, [partial(tuple, call())]
        except ValueError as error:
            yield str(error), [partial(follow, name, advice) for advice in advice_in(error)]


@pytest.mark.parametrize("row", ANSWERS, ids=lambda row: row["file"])
def test_awkward_files(row, command):
    for refusal, ways in readings(row["path"], command):
        if row["must"] == "refuse" or row["file"] in NOT_READ:
            assert NOT_READ[row["file"]] in refusal and not ways
        else:
            assert refusal is None or (row["must"] == "either" and "  column  0" in refusal)
            assert ways[0]() == (int(row["nodes"]), int(row["edges"]), float(row["weight"]))


@pytest.mark.parametrize("case", REFUSED)
def test_each_piece_of_advice_gives_the_reading_that_it_names(case, command, tmp_path):
    name, content, expected = REFUSED[case]
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    for refusal, ways in readings(tmp_path / name, command):
        assert refusal is not None
        for way, edges in zip(ways, expected, strict=True):
            if edges is not None:
                assert way() == counts(gpuasm.Graph([(*edge, 1)[:3] for edge in edges]))


def test_advice_for_a_file_keeps_the_options_that_graph_was_given(tmp_path):
    (tmp_path / "a.csv").write_text("1;2;1,500\n2;1;2,500\n")
    with pytest.raises(ValueError, match="decimal") as refusal:
        gpuasm.Graph(tmp_path / "a.csv", symmetrize="max")
    assert entries(followed(None, advice_in(refusal.value)[0])) == both_ends([(1, 2, 2.5)])
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


CALLS = [
    gpuasm.cluster,
    gpuasm.label_propagation,
    gpuasm.sweep,
    gpuasm.consensus,
    partial(gpuasm.quality, labels=[0] * 3),
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("data", "edges"),
    [
        (np.array([[0, 1, 0], [3, 0, 2], [0, 0, 0]]), [(0, 1, 3), (1, 2, 2)]),
        ({"from": [1, 2], "to": [2, 3], "lift": [0.5, 2]}, [(1, 2, 0.5), (2, 3, 2)]),
        ([(1, 2, "likes"), (2, 3, "knows")], PATH),
    ],
)
def test_a_call_without_reading_options_is_told_to_make_a_graph(call, data, edges):
    with pytest.raises(ValueError, match=r"use gpuasm\.Graph\(data, ") as refusal:
        call(data)
    graph = followed(None, advice_in(refusal.value)[0], data=data)
    assert entries(graph) == both_ends(edges)
    assert call(graph) is not None


def test_no_call_is_told_of_an_option_that_it_lacks(command, tmp_path):
    with pytest.raises(ValueError, match=r"Remove such edges$"):
        gpuasm.Graph.from_edges([1], [2], [np.nan])
    (tmp_path / "a.csv").write_text("é,b\n")
    (tmp_path / "labels.csv").write_text("é,0\nb,1\n", "cp1252")
    with pytest.raises(ValueError, match=r"another encoding$"):
        command("cluster", tmp_path / "a.csv", "--initial", tmp_path / "labels.csv")
    score = partial(command, "score", tmp_path / "a.csv", tmp_path / "labels.csv")
    with pytest.raises(ValueError, match="--labels-encoding") as refusal:
        score()
    assert score(*shlex.split(advice_in(refusal.value)[0]))["n_clusters"] == 2


def correlations():
    """Of 100 genes in four modules."""
    random = np.random.default_rng(0)
    return np.corrcoef((np.repeat(random.normal(size=(200, 4)), 25, 1) + random.normal(size=(200, 100))).T)


def has_the_modules(data):
    return {frozenset(cluster) for cluster in gpuasm.cluster(data).communities()} == {
        frozenset(range(first, first + 25)) for first in range(0, 100, 25)
    }


@pytest.mark.parametrize(("convert", "remedy"), [(np.array, "matrix.clip(0)"), (sp.csr_array, "matrix.maximum(0)")])
def test_negative_correlations_are_to_be_set_to_zero(convert, remedy):
    matrix = convert(correlations())
    with pytest.raises(ValueError, match="not negative") as refusal:
        gpuasm.cluster(matrix)
    assert remedy in str(refusal.value)
    assert has_the_modules(followed(None, *advice_in(refusal.value), data=matrix))
    assert has_the_modules(eval(remedy))
    with pytest.raises(ValueError, match=r"Remove such edges\. If"):
        gpuasm.cluster([(1, 2, -0.5)])


def as_edges(matrix):
    rows, columns = np.triu(matrix).nonzero()
    return {"gene1": rows, "gene2": columns, "cor": matrix[rows, columns]}


@pytest.mark.parametrize(
    "convert", [np.array, np.float32, sp.csr_array, sp.triu, as_edges, lambda m: sp.csr_array((m + m.T) / 2)]
)
def test_a_diagonal_of_ones_does_not_shatter_the_modules(convert):
    matrix = abs(correlations()) ** 6
    assert has_the_modules(convert(matrix))
    graph, kept = gpuasm.Graph(convert(matrix)), gpuasm.Graph(convert(matrix), loops=True)
    np.testing.assert_allclose(graph.to_scipy().toarray(), matrix * (1 - np.eye(100)), rtol=1e-6)
    assert "left out each node's similarity of 1 to itself" in graph.notes
    assert gpuasm.cluster(kept, gpuasm.AdaptiveScaleModularity()).n_clusters > 50
    for copy in (pickle.loads(pickle.dumps(kept)), gpuasm.Graph(kept), gpuasm.cluster(kept).graph):
        assert entries(copy) == entries(kept)


def test_nor_in_a_file_nor_on_the_gpu(command, cuda, tmp_path):
    matrix = np.pad(abs(correlations()) ** 6, (0, 1))  # with a gene that never varies
    np.savetxt(tmp_path / "matrix.txt", matrix)
    assert command("cluster", tmp_path / "matrix.txt")["n_clusters"] == 5
    assert command("cluster", tmp_path / "matrix.txt", "--loops")["n_clusters"] > 5
    for data in (matrix, sp.csr_array((matrix + matrix.T) / 2)):
        assert (gpuasm.Graph(data, cuda).to_scipy() != gpuasm.Graph(data, "cpu").to_scipy()).nnz == 0


@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    "matrix",
    [
        np.ones((6, 6)),
        np.eye(6),
        np.kron([[1, 0.1], [0.1, 1]], np.ones((3, 3))),  # two cliques
        np.diag([1, 1, 1, 1, 1, 0]) + 0.25 * (1 - np.eye(6)),
        np.eye(6) + 2 * (1 - np.eye(6)),
        np.array([[1, 0.5], [0.5, 1]]),
    ],
)
def test_any_other_diagonal_is_kept_unless_told(convert, matrix):
    assert (gpuasm.Graph(convert(matrix)).to_scipy().toarray() == matrix).all()
    assert (gpuasm.Graph(convert(matrix), loops=False).to_scipy().toarray() == matrix * (1 - np.eye(len(matrix)))).all()
