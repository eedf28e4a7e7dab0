"""The peers at their default settings. Each builds its own graph first, untimed, and yields calls that take a seed."""

import shutil
from functools import partial
from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp


def _edges(arrays):
    n = len(arrays[2]) - 1
    return n, sp.triu(sp.csr_array(arrays, shape=(n, n))).tocoo()


def networkit(arrays):
    import networkit as nk

    n, edges = _edges(arrays)
    graph = nk.Graph(n, weighted=bool(np.any(edges.data != 1)))
    graph.addEdges((edges.data.astype(np.float64), (edges.row.astype(np.uint64), edges.col.astype(np.uint64))))
    for name, method in (("networkit-leiden", nk.community.ParallelLeiden), ("networkit-plp", nk.community.PLP)):
        yield name, lambda seed, method=method: method(graph).run().getPartition().getVector()


def igraph(arrays):
    import igraph as ig

    n, edges = _edges(arrays)
    graph, weights = ig.Graph(n, np.column_stack([edges.row, edges.col])), edges.data.tolist()
    yield "igraph-leiden", lambda seed: graph.community_leiden("modularity", weights, n_iterations=2).membership


def pylibcugraph(arrays):
    import cupy
    import pylibcugraph as plc
    import rmm

    if not isinstance(rmm.mr.get_current_device_resource(), rmm.mr.PoolMemoryResource):
        # cuGraph is fastest with a memory pool.
        rmm.reinitialize(pool_allocator=True, initial_pool_size=cupy.cuda.runtime.memGetInfo()[0] >> 21 << 20)
    weights, targets, offsets = arrays
    nodes, handle = cupy.arange(len(offsets) - 1, dtype=np.int32), plc.ResourceHandle()
    sources = cupy.searchsorted(offsets[1:], cupy.arange(len(targets)), side="right").astype(np.int32)
    properties = plc.GraphProperties(is_symmetric=True, is_multigraph=False)
    graph = plc.SGGraph(handle, properties, sources, targets, weight_array=weights, renumber=True, vertices_array=nodes)

    def leiden(seed):
        vertices, clusters, _ = plc.leiden(handle, seed, graph, 100, 1.0, 1.0, False)
        labels = cupy.empty_like(nodes)
        labels[vertices] = clusters
        return labels

    yield "cugraph-leiden", leiden


def gve(module, arrays):
    for method in ("louvain", "leiden"):
        run = module.gve_peer(method, *arrays[::-1])
        yield f"gve-{method}", lambda seed, run=run: run()


def installed(backend, graphs, only=None):
    """GVE is built with g++ from the reference folder."""
    libraries = [pylibcugraph] if backend == "cuda" else [networkit, igraph]
    found = {peer.__name__: peer for peer in libraries if find_spec(peer.__name__)}
    if backend == "cpu" and (graphs.reference / "peers/gve").is_dir() and shutil.which("g++"):
        found["gve"] = partial(gve, graphs.module("peers/gve/__init__.py"))
    return [peer for name, peer in found.items() if only is None or name in only]
