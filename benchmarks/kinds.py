"""The other kinds of graph and the information objectives, beside their peers: python -m benchmarks.kinds [PART ...]

Needs leidenalg, infomap and pandas. The public graphs are left out where their folder is absent.
"""

import sys
import time
from statistics import geometric_mean, mean, median

import igraph
import infomap
import leidenalg
import numpy as np
import pandas as pd
import scipy.sparse as sp

import gpuasm
from gpuasm import Graph, Modularity
from gpuasm.objectives.information import MapEquation, Significance, Surprise

from .common import table
from .samples import REFERENCE, groups

DATA = REFERENCE / "data"
SEEDS = range(5)
PLANTED = {  # nodes, groups, edges, mixing
    "100 groups": (10_000, 100, 110_000, 0.3),
    "50 groups with hubs": (50_000, 50, 400_000, 0.3, True),
}


def rows_of(name):
    return [line.split("\t") for line in (DATA / name).read_text("utf-8").splitlines()[1:]] if DATA.is_dir() else []


def clustered(graph, objective, seed=0):
    return gpuasm.cluster(graph, objective, seed=seed, progress=False)


def timed(graph, objective):
    """The median of warm runs, and the result."""
    result, seconds = clustered(graph, objective), []
    for seed in SEEDS:
        start = time.perf_counter()
        clustered(graph, objective, seed)
        seconds.append(time.perf_counter() - start)
    return median(seconds), result


def public_graph(file, kind):
    path = DATA / "kinds" / file
    if kind == "signed":
        return Graph(pd.read_csv(path).dropna(), source=0, target=1, weight=2, signed=True)
    if kind.startswith("multiplex"):
        return Graph(pd.read_csv(path, sep=" ", header=None), layer=0, source=1, target=2, weight=3)
    return gpuasm.read(path, **{kind: True})


def scores():
    rows = []
    for file, kind, _, _, theirs, _ in rows_of("kinds/index.tsv"):
        if theirs:
            graph = public_graph(file, kind)
            flat = Graph(graph.to_scipy().maximum(0))
            ours = [clustered(graph, Modularity(), seed).quality for seed in SEEDS]
            flattened = [gpuasm.quality(graph, clustered(flat, Modularity(), s).labels, Modularity()) for s in SEEDS]
            figures = (f"{score:.5f}" for score in (mean(ours), min(ours), float(theirs), mean(flattened)))
            rows.append([file.split("/")[-1], kind, *figures])
    print("Modularity at the default effort, over 5 seeds. Target: at least both of the last columns.\n")
    print(table(["Graph", "Kind", "Mean", "Lowest", "leidenalg", "Flattened, mean"], rows))


def classic():
    objectives, gaps = (MapEquation(), Surprise(), Significance()), []
    for file, *recorded in rows_of("classic_unweighted.tsv"):
        graph = gpuasm.read(DATA / "classic" / file, weight=False)
        ours = np.array([mean(clustered(graph, each, seed).quality for seed in SEEDS) for each in objectives])
        theirs = np.array(recorded, float) * [-1, 1, 1]
        gaps.append((ours - theirs) / abs(theirs))
    if gaps:
        columns = zip(objectives, ("Infomap", "leidenalg", "leidenalg"), np.transpose(gaps), strict=True)
        rows = [[each, peer, f"{gap.mean():+.2%}", f"{gap.min():+.2%}", "0"] for each, peer, gap in columns]
        print(f"Our score above the peer's, on {len(gaps)} classic graphs.\n")
        print(table(["Objective", "Peer", "Mean", "Lowest", "Target for the mean"], rows))


def planted_kinds(matrix, labels):
    """Each kind's layers and options, with the edges of this graph."""
    upper, random = sp.triu(matrix).tocoo(), np.random.default_rng(0)
    (rows, columns), draws, n = upper.coords, random.random(upper.nnz), len(labels)

    def layer(kept=slice(None), ends=(rows, columns), weights=upper.data):
        return sp.csr_array((weights[kept], (ends[0][kept], ends[1][kept])), shape=(n, n))

    arcs = layer(ends=np.where(draws < 0.5, (rows, columns), (columns, rows)))
    yield "directed", [arcs], {"directed": True}
    signed = layer(weights=np.where(draws < np.where(labels[rows] == labels[columns], 0.05, 0.6), -1.0, 1.0))
    yield "signed", [signed + signed.T], {"signed": True}
    yield "bipartite", [arcs], {"bipartite": True}
    layers = [layer((4 * draws).astype(int) == at) for at in range(4)]
    yield "4 layers", [each + each.T for each in layers], {}


def leidenalg_seconds(graph, layers):
    """Two iterations. Signs are layers of weight 1 and −1, and sides are a direction."""
    directed = "directed" in graph.kinds or "bipartite" in graph.kinds
    weights = [1, -1] if "signed" in graph.kinds else [1] * len(layers)
    parts = [layers[0] > 0, layers[0] < 0] if "signed" in graph.kinds else layers
    edges = [np.transpose((part if directed else sp.triu(part)).nonzero()) for part in parts]
    shift = [0, layers[0].shape[0] * ("bipartite" in graph.kinds)]
    peers = [igraph.Graph(graph.n_nodes, each + shift, directed=directed) for each in edges]
    start, optimiser = time.perf_counter(), leidenalg.Optimiser()
    optimiser.set_rng_seed(0)
    partitions = [leidenalg.RBConfigurationVertexPartition(peer) for peer in peers]
    optimiser.optimise_partition_multiplex(partitions, weights, n_iterations=2)
    return time.perf_counter() - start


def speed():
    rows, ratios = [], []
    for name, recipe in PLANTED.items():
        for kind, layers, options in planted_kinds(*groups(*recipe)):
            graph = Graph.from_layers(layers) if len(layers) > 1 else Graph(layers[0], **options)
            ours, plain = (timed(each, Modularity())[0] for each in (graph, Graph(abs(graph.to_scipy()))))
            theirs = leidenalg_seconds(graph, layers)
            ratios.append((ours / plain, theirs / ours))
            times = (f"{1000 * seconds:,.0f}" for seconds in (ours, plain, theirs))
            rows.append([name, kind, f"{graph.n_edges:,}", *times, f"{ours / plain:.2f}×", f"{theirs / ours:.0f}×"])
    slower, faster = map(geometric_mean, zip(*ratios, strict=True))
    rows += [["Geometric mean", *[""] * 5, f"{slower:.2f}×", f"{faster:.0f}×"], ["Target", *[""] * 5, "1.5×", "20×"]]
    print(table(["Graph", "Kind", "Edges", "ms", "Plain", "leidenalg", "Of plain", "As fast as leidenalg"], rows))


def map_graphs():
    yield from ((name, Graph(groups(*recipe)[0])) for name, recipe in PLANTED.items())
    files = "formats/wiki-Vote.txt.gz", "classic/astro-ph.graph.gz", "large/road-NY.gr.xz", "large/dblp-2010.mtx.gz"
    for file in files * DATA.is_dir():
        yield file.split("/")[1], Graph(gpuasm.read(DATA / file), directed=False, weight=False, loops=False)


def map_equation():
    rows, ratios = [], []
    for name, graph in map_graphs():
        upper, peer = sp.triu(graph.to_scipy()).tocoo(), infomap.Infomap("--two-level --silent")
        peer.add_links(np.transpose([*upper.coords, upper.data]))
        start = time.perf_counter()
        bits = peer.run().codelength
        theirs = time.perf_counter() - start
        ours, result = timed(graph, MapEquation())
        ratios.append(theirs / ours)
        figures = f"{1000 * ours:,.0f}", f"{1000 * theirs:,.0f}", f"{-result.quality:.4f}", f"{bits:.4f}"
        rows.append([name, f"{graph.n_edges:,}", *figures, f"{theirs / ours:.1f}×"])
    rows += [["Geometric mean", *[""] * 5, f"{geometric_mean(ratios):.1f}×"], ["Target", *[""] * 5, "4×"]]
    print(table(["Graph", "Edges", "ms", "Infomap", "Bits", "Infomap's bits", "As fast"], rows))


if __name__ == "__main__":
    for part in (scores, classic, speed, map_equation):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
