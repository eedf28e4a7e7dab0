"""`backend="cugraph"` and the frame with cuGraph's columns."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from docs_examples import run_page
from sample_graphs import planted, ring_of_cliques
from scipy.sparse.csgraph import connected_components
from typer.testing import CliRunner

import gpuasm
from gpuasm.backends import BackendError, to_host
from gpuasm.cli import app

MODULARITY = gpuasm.Modularity()


def modularity(matrix, labels, resolution=1):
    entries = sp.coo_array(matrix, dtype=float)
    volumes = np.bincount(labels[entries.row], entries.data)
    within = entries.data[labels[entries.row] == labels[entries.col]].sum()
    return within / volumes.sum() - resolution * ((volumes / volumes.sum()) ** 2).sum()


def with_isolated_nodes(matrix):
    """One at the start, one between two copies of the graph, and one at the end."""
    alone = sp.csr_array((1, 1), dtype=matrix.dtype)
    return sp.block_diag([alone, matrix, alone, matrix, alone], format="csr")


def test_the_docs_example():
    pytest.importorskip("pandas")
    names = run_page("cugraph.md")
    assert names["parts"].to_dict("list") == {"vertex": [10, 20, 30, 40, 50, 60], "partition": [0, 0, 0, 1, 1, 1]}
    assert names["score"] == pytest.approx(5 / 14)
    with pytest.raises(ValueError, match="style must be"):
        names["result"].to_frame(style="igraph")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "only the modularity objective"),
        ({"objective": MODULARITY, "initial": [0] * 15}, "does not take initial"),
        ({"objective": MODULARITY, "n_clusters": 2, "max_size": 9}, "does not take n_clusters or max_size"),
    ],
)
def test_what_cugraph_cannot_do_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gpuasm.cluster(ring_of_cliques(3), backend="cugraph", **options)


def test_a_missing_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylibcugraph", None)
    with pytest.raises(BackendError, match=r"pip install 'gpuasm\[cugraph\]'"):
        gpuasm.cluster(ring_of_cliques(3), MODULARITY, backend="cugraph")


@pytest.fixture
def stand_in(host_shim, monkeypatch):
    """In pylibcugraph's place: records what it is given, and answers with `parts` in reverse order of nodes."""
    library = SimpleNamespace(ResourceHandle=object, GraphProperties=dict)

    def graph(handle, properties, sources, targets, *, weight_array, renumber, vertices_array):
        weights, *ends = map(to_host, (weight_array, sources, targets))
        library.matrix = sp.csr_array((weights, tuple(ends)), shape=(len(vertices_array),) * 2)
        return vertices_array

    def leiden(handle, seed, nodes, max_level, resolution, theta, expensive_check):
        library.settings = seed, resolution
        return nodes[::-1], host_shim.xp.array(library.parts)[::-1], -1.0

    library.SGGraph, library.leiden = graph, leiden
    monkeypatch.setitem(sys.modules, "pylibcugraph", library)
    return library


def test_our_promises_hold_whatever_cugraph_answers(stand_in):
    matrix = with_isolated_nodes(sp.csr_array([[3e30, 1e30, 0], [1e30, 0, 2e30], [0, 2e30, 0]]))
    stand_in.parts = [70, 5, 70, 70, 70, 70, 70, 70, 5]  # both clusters are in pieces
    result = gpuasm.cluster(matrix, gpuasm.Modularity(0.5), seed=7, backend="cugraph")
    assert stand_in.settings == (7, 0.5)
    assert stand_in.matrix.toarray() == pytest.approx(matrix.toarray() / matrix.data.mean())
    assert result.labels.tolist() == [2, 3, 1, 1, 4, 0, 0, 0, 5]
    assert result.quality == pytest.approx(modularity(matrix, result.labels, 0.5))
    assert result.backend == "cugraph" and result.levels[-1] is result.labels


def test_the_command_line(stand_in, tmp_path):
    (tmp_path / "edges.csv").write_text("a,b\nc,d\nd,e\n")
    stand_in.parts = [0, 0, 1, 1, 2]
    flags = ["--objective", "modularity", "--backend", "cugraph", "--json", "--no-header"]
    summary = json.loads(CliRunner().invoke(app, ["cluster", str(tmp_path / "edges.csv"), *flags]).stdout)
    assert (summary["backend"], summary["n_clusters"]) == ("cugraph", 3)


@pytest.mark.card
class TestWithCugraph:
    @pytest.fixture(autouse=True)
    def library(self):
        pytest.importorskip("pylibcugraph")

    @pytest.mark.parametrize(("dtype", "unit"), [("f4", 1), ("f4", 1e30), ("f4", 1e-30), ("f8", 1e-50), ("f8", 0.1)])
    def test_cliques_among_isolated_nodes(self, dtype, unit):
        matrix = with_isolated_nodes(ring_of_cliques(4, 8).astype(dtype) * unit)
        result = gpuasm.cluster(matrix, MODULARITY, backend="cugraph")
        cliques = np.repeat(range(8), 8).tolist()
        assert result.labels.tolist() == [8, *cliques[:32], 9, *cliques[32:], 10]
        assert result.backend == "cugraph" and result.quality == pytest.approx(modularity(matrix, result.labels))

    @pytest.mark.parametrize("resolution", [0.5, 1, 3])
    def test_quality_with_weights_and_loops(self, resolution):
        matrix, objective = planted(5000, degree=12, weights="float32", loops=True), gpuasm.Modularity(resolution)
        result = gpuasm.cluster(matrix, objective, seed=-1, backend="cugraph")
        assert result.quality == pytest.approx(modularity(matrix, result.labels, resolution))
        assert result.quality == pytest.approx(gpuasm.cluster(matrix, objective).quality, abs=0.03)
        entries = matrix.tocoo()
        entries.data = result.labels[entries.row] == result.labels[entries.col]
        entries.eliminate_zeros()
        assert connected_components(entries)[0] == result.n_clusters

    @pytest.mark.parametrize(("loop", "labels"), [(0.75, [0, 0]), (1.5, [0, 1])])
    def test_a_diagonal_entry_counts_once(self, loop, labels):
        """Two nodes part when a loop outweighs their edge. Dropped or doubled loops would move that point."""
        matrix = np.array([[loop, 1], [1, loop]])
        assert gpuasm.cluster(matrix, MODULARITY, backend="cugraph").labels.tolist() == labels

    @pytest.mark.parametrize("matrix", [np.zeros((0, 0)), np.zeros((3, 3)), np.eye(3)])
    def test_no_edges(self, matrix):
        assert gpuasm.cluster(matrix, MODULARITY, backend="cugraph").labels.tolist() == list(range(len(matrix)))

    def test_data_on_the_gpu_stays_there_unchanged(self):
        import cupy

        graph = gpuasm.Graph(cupy.asarray(3.0 * ring_of_cliques(4, 8).toarray()))
        before = graph.to_scipy()
        result = gpuasm.cluster(graph, MODULARITY, backend="cugraph")
        assert isinstance(result.labels, cupy.ndarray) and result.n_clusters == 4
        assert (graph.to_scipy() != before).nnz == 0
