"""Sparse and dense matrices from SciPy, CuPy, NumPy and PyTorch. Nothing here leaves the device it is on."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..backends import Array, on_gpu
from ..optional import require
from .advice import FEATURES_HINT, TWO_SIDES, InputError
from .checks import check_indices, check_node_count, check_offsets
from .forms import Compressed, Entries, Source, as_rows
from .sides import split_matrix

_EDGES_HINT = "For a list of edges, use Graph.from_edges(sources, targets)"


def library_of(data: Any) -> set[str]:
    """The top-level packages that define `data`'s class and its bases. Asking this way imports none of them."""
    return {cls.__module__.partition(".")[0] for cls in type(data).__mro__}


def as_array(data: Any) -> Array:
    """A CuPy array for data on the GPU, else a NumPy one. It may share memory with `data`."""
    if "torch" in library_of(data):
        tensor = data.detach()
        if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
            tensor = tensor.float()
        # DLPack makes our stream wait for the one that is filling the tensor.
        return require("cupy", "a tensor on the GPU").from_dlpack(tensor) if tensor.is_cuda else tensor.cpu().numpy()
    if on_gpu(data):
        return require("cupy", "an array on the GPU").asarray(data)
    if np.ma.is_masked(data):
        raise ValueError("the array has masked values; fill them first, for example with .filled(0)")
    return np.asarray(data)


def is_nonzero(array: Array) -> Array:
    """CuPy's kernels take float32's subnormal numbers for 0, so those are judged by their bits."""
    return (array.view(np.int32) & (2**31 - 1) if on_gpu(array) and array.dtype == np.float32 else array) != 0


def check_shape(shape: tuple[int, ...], bipartite: bool) -> bool:
    """Whether it is oblong. A square matrix that is bipartite gets its two sides later, as any other source does."""
    if len(shape) != 2 or (shape[0] != shape[1] and not bipartite):
        cause = f"an adjacency matrix must be square, not of shape {tuple(shape)}. {_EDGES_HINT}. {FEATURES_HINT}"
        raise InputError(cause, *[TWO_SIDES] * (len(shape) == 2))
    check_node_count(shape[0] + shape[1] * bipartite)
    return bool(shape[0] != shape[1])


def from_coordinates(rows: Array, columns: Array, weights: Array, shape: tuple[int, ...], first_id: int = 0) -> Entries:
    entries = Entries(sources=rows, targets=columns, weights=weights, n_nodes=int(shape[0]))
    if shape[0] == shape[1] and not first_id:
        return entries
    check_indices(rows, shape[0], first_id)
    check_indices(columns, shape[1], first_id)
    ids = [np.arange(count) + first_id for count in shape]
    return replace(entries, nodes=ids[0]) if shape[0] == shape[1] else split_matrix(entries, *ids)


def from_matrix(matrix: Any, bipartite: bool = False) -> Source:
    """A sparse matrix's own methods trust its indices, so the common formats are read directly."""
    if not (hasattr(matrix, "tocoo") and library_of(matrix) & {"scipy", "cupyx"}):
        return from_dense(matrix, bipartite)
    is_oblong = check_shape(matrix.shape, bipartite)
    if matrix.format in ("csr", "csc"):
        is_csc = matrix.format == "csc"
        if not is_oblong:
            return as_rows(matrix.indptr, matrix.indices, matrix.data, matrix.shape[0], transposed=is_csc)
        check_offsets(matrix.indptr, matrix.shape[is_csc], len(matrix.indices))
    entries = matrix if matrix.format == "coo" else matrix.tocoo()
    return from_coordinates(entries.row, entries.col, entries.data, matrix.shape)


def from_csr_arrays(data: Any, indices: Any, indptr: Any) -> Compressed:
    offsets, neighbours = as_array(indptr), as_array(indices)
    if offsets.ndim != 1 or len(offsets) == 0:
        raise ValueError("in CSR arrays (data, indices, indptr), indptr holds one offset more than there are nodes")
    if len(neighbours) != int(offsets[-1]):
        raise ValueError(
            f"CSR arrays are (data, indices, indptr), but indptr ends at {offsets[-1]} and there are "
            f"{len(neighbours)} indices. {_EDGES_HINT}"
        )
    return as_rows(offsets, neighbours, None if data is None else as_array(data), len(offsets) - 1)


def from_dense(data: Any, bipartite: bool = False) -> Entries:
    matrix = as_array(data)
    matrix = matrix.reshape(0, 0) if matrix.shape == (0,) else matrix
    is_tall = matrix.ndim == 2 and len(matrix) >= 4 and 2 <= matrix.shape[1] <= (5 if len(matrix) > 100 else 3)
    ends = matrix[:, :2] if is_tall and matrix.dtype.kind in "iuf" else None
    if ends is not None and ends.min() >= 0 and ends.max() > 1 and (ends == ends.round()).all():  # they could be ids
        kind = ", bipartite=True" * bipartite
        raise ValueError(
            f"an adjacency matrix must be square, and this array of shape {matrix.shape} may be a list of edges. "
            f"If so, use Graph.from_edges(*numpy.transpose(data)[:3]{kind}). If its rows and its columns are two "
            f"kinds of node, use Graph(scipy.sparse.coo_array(data), bipartite=True). {FEATURES_HINT}"
        )
    check_shape(matrix.shape, bipartite)
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"an adjacency matrix must hold real numbers, not {matrix.dtype}. {_EDGES_HINT}")
    (places,) = is_nonzero(matrix).ravel().nonzero()  # ten times faster than in two dimensions
    rows, columns = places // matrix.shape[1], places % matrix.shape[1]
    return from_coordinates(rows, columns, matrix[rows, columns], matrix.shape)


def from_torch(tensor: Any, bipartite: bool = False) -> Source:
    import torch

    if tensor.layout == torch.strided:
        return from_dense(tensor, bipartite)
    is_oblong, tensor = check_shape(tensor.shape, bipartite), tensor.detach()
    if tensor.dense_dim():
        return from_dense(tensor.to_dense(), bipartite)
    if not is_oblong and tensor.layout in (torch.sparse_csc, torch.sparse_csr):
        is_csc, n_nodes = tensor.layout == torch.sparse_csc, tensor.shape[0]
        offsets = tensor.ccol_indices() if is_csc else tensor.crow_indices()
        neighbours = tensor.row_indices() if is_csc else tensor.col_indices()
        return as_rows(as_array(offsets), as_array(neighbours), as_array(tensor.values()), n_nodes, transposed=is_csc)
    # The public indices() demands coalesce(), which adds repeats in an order of its own.
    tensor = tensor.to_sparse_coo()
    rows, columns = as_array(tensor._indices())
    return from_coordinates(rows, columns, as_array(tensor._values()), tensor.shape)
