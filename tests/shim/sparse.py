"""The matrices of `cupyx.scipy.sparse`."""

from __future__ import annotations

from typing import Any

import scipy.sparse

from .arrays import asarray, ndarray
from .names import NotModelled


class spmatrix:
    """Holds its arrays on the device, and does no more than convert them."""

    __module__ = "cupyx.scipy.sparse"
    format, ndim = "", 2
    _arrays = ("data", "indices", "indptr")

    def __init__(self, arg1: Any, shape: Any = None) -> None:
        if scipy.sparse.issparse(arg1):
            given = arg1.asformat(self.format)
            arg1, shape = [asarray(getattr(given, name)) for name in self._arrays], given.shape
        elif self.format == "coo":
            arg1 = arg1[0], *arg1[1]
        if not all(isinstance(array, ndarray) and array.ndim == 1 for array in arg1):
            raise ValueError("data, indices, and indptr should be 1-D")
        if arg1[0].dtype.char not in "?fdFD":
            raise ValueError("Only bool, float32, float64, complex64 and complex128 are supported")
        vars(self).update(zip(self._arrays, [arg1[0], *(a.astype("i", copy=False) for a in arg1[1:])], strict=True))
        self.shape, self.dtype, self.nnz = tuple(shape), arg1[0].dtype, arg1[0].size

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(scipy.sparse.csr_matrix, name):
            raise NotModelled(f"cupyx.scipy.sparse.{self.format}_matrix.{name}")
        raise AttributeError(name)

    def get(self) -> Any:
        data, *indices = (getattr(self, name).get() for name in self._arrays)
        arrays = (data, tuple(indices)) if self.format == "coo" else (data, *indices)
        return getattr(scipy.sparse, f"{self.format}_matrix")(arrays, shape=self.shape)

    def tocoo(self) -> spmatrix:
        return coo_matrix(self.get())

    def tocsr(self) -> spmatrix:
        return csr_matrix(self.get())

    def __getitem__(self, index: Any) -> spmatrix:
        return type(self)(self.get()[index])


class csr_matrix(spmatrix):
    format = "csr"


class csc_matrix(spmatrix):
    format = "csc"


class coo_matrix(spmatrix):
    format, _arrays = "coo", ("data", "row", "col")
