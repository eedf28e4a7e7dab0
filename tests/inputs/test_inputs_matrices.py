import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from input_support import entries, same_rows, symmetric_matrix

import gpuasm
from gpuasm import Graph
from gpuasm.graph import as_graph

MATRIX = symmetric_matrix()


def dense(data, **options):
    return Graph(data, **options).to_scipy().toarray()


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_scipy_format(layout, kind):
    graph = Graph(getattr(sp, f"{layout}_{kind}")(MATRIX))
    assert (graph.to_scipy().toarray() == MATRIX).all()
    assert (graph.n_nodes, graph.n_edges) == (9, np.count_nonzero(np.triu(MATRIX, 1)))
    assert graph.nodes.tolist() == list(range(9))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "i4", "u8", "f2", "f4", "f8", ">f8", "g"])
def test_every_weight_type(dtype):
    csr = sp.csr_array(MATRIX)
    assert (dense(MATRIX.astype(dtype)) == MATRIX.astype(dtype)).all()
    assert (dense((csr.data.astype(dtype), csr.indices, csr.indptr)) == MATRIX.astype(dtype)).all()


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", ">i4", "u4", "i8", "u8"])
def test_every_index_type(dtype):
    csr = sp.csr_array(MATRIX)
    assert (dense((csr.data, csr.indices.astype(dtype), csr.indptr.astype(dtype))) == MATRIX).all()


def test_nested_lists_and_csr_arrays_without_weights():
    assert (dense(MATRIX.tolist()) == MATRIX).all()
    assert dense((None, [1, 0], [0, 1, 2, 2])).tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("layout", ["strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_pytorch(layout, dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(MATRIX).to(getattr(torch, dtype))
    if layout != "strided":
        tensor = tensor.to_sparse(layout=getattr(torch, layout), blocksize=(3, 3) if layout == "sparse_bsr" else None)
    assert (dense(tensor.requires_grad_(dtype == "float32")) == MATRIX).all()


def test_unsorted_rows_repeats_and_stored_zeros():
    graph = Graph(([1.0, 0.0, 2.0, 5.0, 3.0, 0.0], [1, 2, 1, 0, 0, 0], [0, 4, 5, 6]))
    assert entries(graph) == {(0, 0): 5, (0, 1): 3, (1, 0): 3}
    assert graph.notes == ("left out 2 zero weights", "added up 1 repeated entry")


@pytest.mark.parametrize("triangle", [sp.triu, sp.tril])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_one_triangle_is_mirrored(triangle, layout):
    graph = Graph(triangle(MATRIX, format=layout))
    assert (graph.to_scipy().toarray() == MATRIX).all()
    assert graph.notes == ("mirrored the one triangle given",)


def test_asymmetry_by_rounding_gives_the_mean():
    noisy = (MATRIX * (1 + 3e-7 * np.random.default_rng(0).random(MATRIX.shape))).astype(np.float32)
    assert (noisy != noisy.T).any()
    assert (dense(sp.csr_array(noisy)) == (noisy.astype(float) + noisy.T) / 2).all()


@pytest.mark.parametrize("convert", [np.array, sp.csr_array, sp.csc_array])
def test_true_asymmetry_names_an_entry_and_the_remedy(convert):
    with pytest.raises(ValueError, match=r'\(1, 2\) is 3 but entry \(2, 1\) is 0.*symmetrize="max".*"mean".*"sum"'):
        Graph(convert([[0, 1, 0], [1, 0, 3], [0, 0, 0]]))


@pytest.mark.parametrize("seed", range(10))
def test_symmetrize_matches_dense_arithmetic(seed):
    random = np.random.default_rng(seed)
    matrix = random.random((8, 8)) * (random.random((8, 8)) < 0.4) if seed else MATRIX
    expected = {"max": np.maximum(matrix, matrix.T), "mean": (matrix + matrix.T) / 2, "sum": matrix + matrix.T}
    for rule, truth in expected.items():
        assert (dense(sp.csr_array(matrix), symmetrize=rule) == truth).all()


@pytest.mark.parametrize("convert", [np.array, sp.csr_array, sp.csc_array, sp.coo_array])
@pytest.mark.parametrize(
    ("weight", "advice"),
    [(np.nan, "finite"), (np.inf, "finite"), (-1.0, "not negative"), (1e101, "heaviest"), (1e-310, "least positive")],
)
def test_bad_weight_names_the_entry(convert, weight, advice):
    matrix = MATRIX.copy()
    matrix[2, 7] = weight
    with pytest.raises(ValueError, match=rf"entry \(2, 7\) has the weight.*{advice}"):
        Graph(convert(matrix))


def test_the_range_of_weights():
    expected = gpuasm.cluster(MATRIX, gpuasm.AdaptiveScaleModularity(0, 2))
    for heaviest in (1e-100, 1e100):
        result = gpuasm.cluster(MATRIX / MATRIX.max() * heaviest, expected.objective)
        assert result.quality == pytest.approx(expected.quality)
    apart = sp.block_diag([MATRIX, MATRIX * 1e-300])
    assert gpuasm.quality(apart, [*expected.labels, *(expected.labels + 9)], expected.objective) == pytest.approx(
        2 * expected.quality
    )
    with pytest.raises(ValueError, match="heaviest weight must lie between"):
        Graph(MATRIX * 1e-120)


@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_subnormal_float32_weights_are_edges(convert):
    matrix = np.array([[0, 1, 1e-42], [1, 0, 0], [1e-42, 0, 0]], np.float32)
    assert (dense(convert(matrix)) == matrix).all()


@pytest.mark.parametrize(
    ("indices", "indptr", "message"),
    [
        ([1, 2], [0, 1, 2], "index 2, which is out of range"),
        (np.array([1, 99], np.int32), [0, 1, 2], "index 99"),
        (np.array([-1, 0], np.int32), [0, 1, 2], "index -1"),
        ([1, 2**32], [0, 1, 2], "index 4294967296"),
        ([1, 0], [0, 3, 2], "must never fall"),
        ([1, 0], np.array([0, 2**63, 2], np.uint64), "must never fall"),
        ([1, 0], [1, 1, 2], "must start at 0"),
        ([1, 0], [0, 1, 5], "indptr ends at 5"),
        ([1, 0, 0], [0, 1, 3], "2 weights for 3 entries"),
        ([1.5, 0], [0, 1, 2], "indices must be integers"),
        ([1, 0], [], "indptr holds one offset more"),
    ],
)
def test_broken_csr_arrays(indices, indptr, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Graph(([1.0, 1.0], indices, indptr))


def test_scipy_matrices_broken_after_they_were_made():
    csr, coo = sp.csr_array(MATRIX), sp.coo_array(MATRIX)
    csr.indptr[-1] = coo.col[0] = 10**6
    with pytest.raises(ValueError, match="indptr ends at 1000000"):
        Graph(csr)
    with pytest.raises(ValueError, match="index 1000000"):
        Graph(coo)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones((5, 2)), {}, "must be square.*from_edges"),
        (np.ones(4), {}, "must be square"),
        (sp.csr_array((2, 3)), {}, "must be square"),
        (sp.coo_array((2**31, 2**31)), {}, "limit is 2,147,483,647"),
        (MATRIX.astype(complex), {}, "real numbers"),
        (sp.csr_array(MATRIX.astype(complex)), {}, "real numbers"),
        (np.ma.masked_equal(MATRIX, 0), {}, "masked"),
        (None, {}, "cannot make a graph from a NoneType"),
        ({0: [1, 2], 1: [0]}, {}, "adjacency lists"),
        (MATRIX, {"symmetrize": "min"}, "symmetrize must be one of"),
        (MATRIX, {"backend": "tpu"}, "backend must be one of"),
        (MATRIX, {"source": "a"}, "columns of a table"),
        (MATRIX, {"weight": "w"}, "has none"),
    ],
)
def test_what_is_no_graph(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Graph(data, **options)


@pytest.mark.parametrize("side", [0, 1, 5])
def test_graphs_without_edges_give_singletons(side):
    stored_zeros = sp.csr_array(np.ones((side, side))) * 0.0
    for data in (np.zeros((side, side)), sp.csr_array((side, side)), stored_zeros, np.eye(side)):
        assert Graph(data).n_edges == 0
        assert gpuasm.cluster(data).labels.tolist() == list(range(side))


def test_the_diagonal_counts_once():
    matrix = [[1, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert gpuasm.quality(matrix, [0, 1, 1], gpuasm.Modularity()) == pytest.approx(2 / 25)


def test_weights_can_be_ignored():
    csr = sp.csr_array(-MATRIX)
    assert (dense(csr, weight=False) == (MATRIX > 0)).all()
    assert (dense(csr, weight=None) == (MATRIX > 0)).all()


@pytest.mark.parametrize("layout", ["csr", "coo"])
def test_the_graph_and_the_user_share_no_memory(layout):
    given = sp.coo_array(MATRIX).asformat(layout)
    before = given.copy()
    graph = Graph(given)
    assert (given != before).nnz == 0
    given.data[:] = 99
    (given.indices if layout == "csr" else given.col)[:] = 0
    graph.to_scipy().data[:] = 77
    assert (graph.matrix.toarray() == MATRIX).all()
    assert np.shares_memory(graph.matrix.data, graph.storage.rows.weights)


def test_pickling_and_copying_keep_nodes_and_notes():
    graph = Graph([("b", "a", 2.0), ("a", "a", 1.0), ("c", "b", 0.1)])
    for copy in (pickle.loads(pickle.dumps(graph)), Graph(graph, "cpu")):
        assert same_rows(copy, graph)
        assert (copy.nodes.tolist(), copy.notes, copy.from_gpu) == (["a", "b", "c"], graph.notes, False)
    assert as_graph(graph) is as_graph(graph, "cpu") is graph
    assert repr(graph) == "<Graph of 3 nodes and 2 edges, on cpu>"


def test_only_the_libraries_that_an_input_needs_are_imported(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target,weight\nAnn,Bob,0.5\n")
    script = """
import sys, gpuasm
print(sorted({"numba", "cupy", "pandas", "pyarrow", "scipy.sparse"} & set(sys.modules)))
gpuasm.read(sys.argv[1])
print(sorted({"cupy", "pandas", "scipy.sparse", "igraph"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "edges.csv"], capture_output=True, text=True)
    assert run.stdout == "[]\n[]\n", run.stderr
