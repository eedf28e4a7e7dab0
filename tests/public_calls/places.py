"""Where a call's data lies and which backend it asks for, and the small graphs that it is given."""

from typing import NamedTuple

import numpy as np
import sample_graphs
import scipy.sparse as sp

import gpuasm
from gpuasm.backends import memory, to_gpu

N = 120
GROUPS = np.arange(N) // 20
KINDS = ("directed", "signed", "bipartite", "multiplex", "node_weights")


def planted(n=N, weights="float32", **options):
    """Groups of 20 nodes. The last three nodes have no edges."""
    matrix = sample_graphs.planted(n - 3, weights=weights, **{"degree": 10, "mixing": 0.2} | options)
    matrix.resize(n, n)
    return matrix.astype(np.float32)


class Place(NamedTuple):
    backend: str
    is_on_gpu: bool = False
    is_streamed: bool = False

    def array(self, values):
        return to_gpu(values) if self.is_on_gpu else np.asarray(values)

    def matrix(self, matrix=None):
        matrix = planted() if matrix is None else matrix
        if not self.is_on_gpu:
            return sp.csr_array(matrix)
        from cupyx.scipy.sparse import csr_matrix

        return csr_matrix(sp.csr_matrix(matrix))

    def graph(self, matrix=None, make=gpuasm.Graph, **options):
        """`make` takes the matrix, or a list of them."""
        if self.is_streamed:
            whole = CPU.graph(matrix, make, **options)
            by_node = memory.BYTES_PER_STREAMED_NODE + memory.BYTES_PER_COLUMN * whole.kind.n_columns
            options["gpu_memory"] = by_node * whole.n_nodes + memory.BYTES_PER_WEIGHTED_ENTRY * whole.n_edges
        data = list(map(self.matrix, matrix)) if isinstance(matrix, list) else self.matrix(matrix)
        return make(data, backend=self.backend, **options)

    def of_kind(self, kind):
        if kind == "multiplex":
            return self.graph(
                [planted(), planted(seed=1)], lambda layers, **more: gpuasm.Graph.from_layers(layers, [1, 0.5], **more)
            )
        if kind == "node_weights":
            return self.graph(node_weights=self.array(1 + np.arange(N) % 3 / 2))
        if kind == "bipartite":
            return self.graph(planted(degree=30)[::2][:, 1::2], bipartite=True)
        entries = planted().tocoo()
        rows, columns = entries.row, entries.col
        entries.data *= (
            np.where(rows // 20 == columns // 20, 1, -1) if kind == "signed" else (rows + 2 * columns) % 7 > 1
        )
        return self.graph(entries.tocsr(), **{kind: True})

    def run(self, function, *arguments, matrix=None, **options):
        data = self.graph(matrix) if self.is_streamed else self.matrix(matrix)
        return function(data, *arguments, backend=self.backend, **options)

    def cluster(self, *arguments, **options):
        return self.run(gpuasm.cluster, *arguments, **options)


CPU = Place("cpu")
PLACES = {
    "device": Place("auto", is_on_gpu=True),
    "device to cpu": Place("cpu", is_on_gpu=True),
    "host": Place("cuda"),
    "streamed": Place("cuda", is_streamed=True),
}
