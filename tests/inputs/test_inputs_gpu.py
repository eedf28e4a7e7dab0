"""Data on the device gives the rows that the same data gives on the host, bit for bit, and stays there."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from input_support import EDGES, both_ends, entries, random_edges, read_text, same_rows, symmetric_matrix

import gpuasm
from gpuasm import Graph
from gpuasm.graph import as_graph

pytestmark = pytest.mark.gpu

MATRIX = symmetric_matrix()


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def sparse():
    return pytest.importorskip("cupyx.scipy.sparse")


def check_on_device(graph, truth):
    assert (graph.backend.name, graph.from_gpu) == ("cuda", True)
    assert all(hasattr(array, "__cuda_array_interface__") for array in graph.storage.rows)
    assert entries(graph) == entries(truth)
    assert graph.nodes.tolist() == truth.nodes.tolist()


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("part", [np.array, np.triu, np.tril])
def test_cupy_sparse(sparse, layout, dtype, part):
    given = getattr(sparse, f"{layout}_matrix")(sp.coo_matrix(part(MATRIX).astype(dtype)))
    graph = Graph(given)
    given.data[:] = 99
    check_on_device(graph, Graph(MATRIX))


@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "f2", "f4", "f8"])
def test_cupy_dense(cupy, dtype):
    check_on_device(Graph(cupy.asarray(MATRIX.astype(dtype))), Graph(MATRIX.astype(dtype)))


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8"])
def test_csr_arrays(cupy, dtype):
    csr = sp.csr_array(MATRIX)
    arrays = (cupy.asarray(csr.data), cupy.asarray(csr.indices.astype(dtype)), cupy.asarray(csr.indptr.astype(dtype)))
    check_on_device(Graph(arrays), Graph(MATRIX))


@pytest.mark.parametrize("layout", ["strided", "sparse_coo", "sparse_csr", "sparse_csc"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool"])
@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.card
def test_pytorch(layout, dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(MATRIX).to(getattr(torch, dtype))
    tensor = (tensor if layout == "strided" else tensor.to_sparse(layout=getattr(torch, layout))).cuda()
    check_on_device(Graph(tensor.requires_grad_(dtype == "float32")), Graph(MATRIX, weight=dtype != "bool"))


@pytest.mark.card
def test_pytorch_edge_index():
    torch = pytest.importorskip("torch")
    sources, targets, weights = random_edges(0)
    edge_index = torch.tensor(np.stack([sources, targets])).cuda()
    graph = Graph.from_edges(*edge_index, torch.tensor(weights).cuda())
    check_on_device(graph, Graph.from_edges(sources, targets, weights))


@pytest.mark.parametrize("rule", [None, "max", "mean", "sum"])
@pytest.mark.parametrize(("n_nodes", "n_edges"), [(1, 1), (3, 5000), (12, 150), (3000, 40_000)])
@pytest.mark.parametrize(("stride", "shift"), [(1, 0), (2, 1), (10**12, -5)])
def test_edge_arrays(cupy, rule, n_nodes, n_edges, stride, shift):
    sources, targets, weights = random_edges(n_nodes, n_nodes, n_edges)
    ends = [sources * stride + shift, targets * stride + shift]
    order = np.random.default_rng(1).permutation(n_edges)
    for arrays in (ends, [*ends, weights], [*ends, weights.astype(np.float32)]):
        truth = Graph.from_edges(*arrays, symmetrize=rule, backend="cpu")
        graph = Graph.from_edges(*(cupy.asarray(array[order]) for array in arrays), symmetrize=rule)
        assert (graph.backend.name, graph.notes) == ("cuda", truth.notes)
        assert same_rows(graph, truth)
        assert graph.nodes.tolist() == truth.nodes.tolist()


def test_mutual_edges_rounding_and_subnormal_weights(cupy, sparse):
    mutual = cupy.asarray(EDGES + [(target, source, weight) for source, target, weight in EDGES])
    assert entries(Graph.from_edges(*mutual.T)) == both_ends(EDGES)
    noisy = (MATRIX * (1 + 3e-7 * np.random.default_rng(0).random(MATRIX.shape))).astype(np.float32)
    subnormal = np.array([[0, 1, 1e-42], [1, 0, 0], [1e-42, 0, 0]], np.float32)
    for matrix in (noisy, subnormal):
        check_on_device(Graph(sparse.csr_matrix(sp.csr_matrix(matrix))), Graph(matrix))
        check_on_device(Graph(cupy.asarray(matrix)), Graph(matrix))


@pytest.mark.parametrize("side", [0, 1, 4])
def test_no_edges(cupy, side):
    assert gpuasm.cluster(cupy.zeros((side, side))).labels.tolist() == list(range(side))


@pytest.mark.parametrize(
    ("data", "indices", "indptr", "message"),
    [
        ([1.0, 1.0], [1, 99], [0, 1, 2], "index 99"),
        ([1.0, 1.0], [1, 0], [0, 3, 2], "must never fall"),
        ([1.0, np.nan], [1, 0], [0, 1, 2], r"entry \(1, 0\) has the weight nan"),
        ([-1.0, 1.0], [1, 0], [0, 1, 2], r"entry \(0, 1\) has the weight -1"),
        ([1.0, 2.0], [1, 0], [0, 1, 2], "not symmetric"),
    ],
)
def test_bad_input(cupy, data, indices, indptr, message):
    with pytest.raises(ValueError, match=message):
        Graph((cupy.asarray(data), cupy.asarray(indices, np.int32), cupy.asarray(indptr)))


def test_moving_between_backends(cupy):
    on_host = read_text("a,b,0.5\nb,c,2\nc,c,1\n", backend="cpu")
    moved = as_graph(on_host, "cuda")
    assert (moved.backend.name, moved.from_gpu, moved.nodes.tolist()) == ("cuda", False, ["a", "b", "c"])
    assert same_rows(moved, on_host)
    assert same_rows(read_text("a,b,0.5\nb,c,2\nc,c,1\n", backend="cuda"), on_host)
    assert isinstance(gpuasm.cluster(moved).labels, np.ndarray)

    graph = Graph(cupy.asarray(MATRIX))
    assert isinstance(gpuasm.cluster(graph, backend="cpu").labels, cupy.ndarray)
    assert Graph(cupy.asarray(MATRIX), "cpu").from_gpu
    check_on_device(pickle.loads(pickle.dumps(graph)), graph)
    for matrix in (graph.matrix.get(), graph.to_cupy().get(), graph.to_scipy(), Graph(MATRIX, "cpu").to_cupy().get()):
        assert (matrix.toarray() == MATRIX).all()


@pytest.mark.parametrize("name", [int, "n{}".format])
def test_cudf(name):
    cudf = pytest.importorskip("cudf")
    sources, targets, weights = zip(*EDGES, strict=True)
    columns = {"src": list(map(name, sources)), "dst": list(map(name, targets)), "weight": list(weights)}
    check_on_device(Graph(cudf.DataFrame(columns)), Graph(columns))


@pytest.mark.parametrize("directed", [False, True])
def test_cugraph(directed):
    cudf, cugraph = pytest.importorskip("cudf"), pytest.importorskip("cugraph")
    given = cugraph.Graph(directed=directed)
    given.from_cudf_edgelist(cudf.DataFrame(EDGES, columns=["a", "b", "c"]), "a", "b", weight="c")
    check_on_device(Graph(given), Graph(EDGES))
