"""Binary files: NumPy's .npy, SciPy's .npz, MATLAB's .mat and AnnData's .h5ad."""

from dataclasses import replace
from io import BytesIO
from typing import IO

import numpy as np

from ..inputs.advice import Fix, InputError
from ..inputs.checks import check_node_count
from ..inputs.forms import Source, as_rows
from ..inputs.matrices import from_matrix
from ..inputs.reading import Reading
from ..optional import require, sparse
from .streams import damage_to


def read_npz(stream: IO[bytes], options: Reading) -> Source:

    with damage_to("a matrix saved by scipy.sparse.save_npz"):
        matrix = sparse.load_npz(stream)
    return replace(from_matrix(matrix, bool(options.bipartite)), notes=("SciPy .npz",))


def read_npy(stream: IO[bytes], options: Reading) -> Source:
    with damage_to("a matrix saved by numpy.save"):
        matrix = np.lib.format.read_array(BytesIO(stream.read()), allow_pickle=False)
    return replace(from_matrix(matrix, bool(options.bipartite)), notes=("NumPy .npy",))


def read_mat(stream: IO[bytes], options: Reading) -> Source:
    """The one square matrix, among the variables or, as SuiteSparse has it, in a struct."""
    from scipy.io import loadmat

    with damage_to("a MATLAB file"):
        variables = loadmat(BytesIO(stream.read()), simplify_cells=True)
    for name, fields in list(variables.items()):
        variables |= {f"{name}.{key}": each for key, each in fields.items()} if isinstance(fields, dict) else {}
    matrices = {name: each for name, each in variables.items() if getattr(each, "ndim", 0) == 2}
    keys = [name for name, each in matrices.items() if options.bipartite or len({*each.shape}) == 1] or [*matrices]
    if (key := options.key or (keys[0] if len(keys) == 1 else None)) not in matrices:
        cause = f"there is no matrix {key!r}" if key else f"it holds {len(keys)} matrices"
        raise InputError(cause, *(Fix(f"For the variable {name}", {"key": name}) for name in keys))
    return replace(from_matrix(matrices[key], bool(options.bipartite)), notes=(f"MATLAB, variable {key}",))


def read_h5ad(stream: IO[bytes], options: Reading) -> Source:
    """Only the graph and the cells' names are read, not the expression matrix."""
    h5py = require("h5py", ".h5ad")
    with damage_to(".h5ad"), h5py.File(stream, "r") as file:
        if "obs" not in file:
            title = "Cooler" if {"pixels", "resolutions"} & {*file} else "HDF5 other than AnnData"
            raise InputError(f"this is {title}, a format that is not read; save the edges as CSV or Parquet")
        named = file.get("uns/neighbors/connectivities_key")  # where scanpy put the latest neighbours
        key = options.key or ("connectivities" if named is None else named.asstr()[()])
        if key not in (keys := list(file.get("obsp", ()))):
            # Distances fall as a tie grows stronger, so they are no weights.
            fixes = [Fix(f"For obsp[{name!r}]", {"key": name}) for name in keys if "distances" not in name]
            raise InputError(f"obsp has no {key!r}" + ". Run scanpy.pp.neighbors before saving" * (not fixes), *fixes)
        stored, cells = file["obsp"][key], file["obs"]
        index = cells[cells.attrs["_index"]]
        index = index["values"] if isinstance(index, h5py.Group) else index
        check_node_count(len(index))
        names = (index.asstr() if h5py.check_string_dtype(index.dtype) else index)[()]
        matrix: Source
        if isinstance(stored, h5py.Group):
            offsets, neighbours, weights = (stored[name][()] for name in ("indptr", "indices", "data"))
            is_csc = stored.attrs["encoding-type"] == "csc_matrix"
            matrix = as_rows(offsets, neighbours, weights, int(stored.attrs["shape"][0]), transposed=is_csc)
        else:
            matrix = from_matrix(stored[()])
    if matrix.n_nodes != len(names):
        raise ValueError(f"obsp[{key!r}] has {matrix.n_nodes} rows, but there are {len(names)} cells")
    return replace(matrix, nodes=np.asarray(names), notes=(f"AnnData, obsp[{key!r}]",))
