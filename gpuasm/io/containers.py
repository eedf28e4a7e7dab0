"""Binary files: Parquet tables, SciPy's .npz and AnnData's .h5ad."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import numpy as np

from ..backends.cores import available_cores
from ..inputs.checks import check_node_count
from ..inputs.forms import Compressed, Source
from ..inputs.matrices import from_dense, from_sparse
from ..inputs.tables import from_table
from ..optional import require
from .options import ReadOptions


@contextmanager
def _damage_to(format_name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # on a damaged file these libraries raise anything from KeyError to MemoryError
        raise ValueError(f"cannot read this as {format_name}: {error}") from None


def parquet_table(file: IO[bytes] | str) -> Any:
    """A file, or a folder of them."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    pa.set_cpu_count(min(pa.cpu_count(), available_cores()))  # Arrow knows nothing of a container's quota
    with _damage_to("Parquet"):
        # Arrow's threads must not call back into a Python file.
        table = pq.read_table(file) if isinstance(file, str) else pq.ParquetFile(pa.BufferReader(file.read())).read()
        table.validate(full=True)
    return table


def read_parquet(file: IO[bytes] | str, options: ReadOptions) -> Source:
    edges = from_table(parquet_table(file), options.source, options.target, options.weight)
    return replace(edges, notes=("Parquet", *edges.notes))


def read_npz(stream: IO[bytes], options: ReadOptions) -> Source:
    from scipy.sparse import load_npz

    with _damage_to("a matrix saved by scipy.sparse.save_npz"):
        matrix = load_npz(stream)
    check_node_count(max(matrix.shape))
    return replace(from_sparse(matrix), notes=("SciPy .npz",))


def read_h5ad(stream: IO[bytes], options: ReadOptions) -> Source:
    """Only the graph and the cells' names are read, not the expression matrix."""
    h5py = require("h5py", ".h5ad")
    key = options.key or "connectivities"
    with _damage_to(".h5ad"), h5py.File(stream, "r") as file:
        keys = list(file.get("obsp", ()))
        if key not in keys:
            raise ValueError(
                f"obsp has no {key!r}. "
                + (f"Choose one of {', '.join(keys)} with key=" if keys else "Run scanpy.pp.neighbors before saving")
            )
        stored, cells = file["obsp"][key], file["obs"]
        index = cells[cells.attrs["_index"]]
        index = index["values"] if isinstance(index, h5py.Group) else index
        check_node_count(len(index))
        names = (index.asstr() if h5py.check_string_dtype(index.dtype) else index)[()]
        matrix: Source
        if isinstance(stored, h5py.Group):
            matrix = Compressed(
                offsets=stored["indptr"][()],
                neighbours=stored["indices"][()],
                weights=stored["data"][()],
                n_nodes=int(stored.attrs["shape"][0]),
                transposed=stored.attrs["encoding-type"] == "csc_matrix",
            )
        else:
            matrix = from_dense(stored[()])
    if matrix.n_nodes != len(names):
        raise ValueError(f"obsp[{key!r}] has {matrix.n_nodes} rows, but there are {len(names)} cells")
    return replace(matrix, nodes=np.asarray(names), notes=(f"AnnData, obsp[{key!r}]",))
